//! Runs an automaton over the events of many keys, in an operator's keyed state.
//!
//! Invariant: each key's events reach its runs in order, and the deadline of its oldest run has a timer. So
//! what is reported depends neither on where batches are cut nor on how often the watermark moves.
//!
//! State: the tables of [`Waiting`], and then the runs (2), their events (3) and the deadlines (4).

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use weir_dataflow::key::Keys;
use weir_dataflow::{EventTime, OperatorContext, Result};
use weir_state::{Address, Cache, StateTable, Timers, Value};

use super::automaton::Search;
use super::buffer::{Buffer, Record};
use super::partition::{Bench, Partition};
use super::run::Run;
use super::{Automaton, Case, Judge, Trail};
use crate::pending::{Waiting, take_timers};

/// Events, each with its encoded key and its time.
#[derive(Default)]
pub struct Arrivals<E> {
    keys: Keys,
    times: Vec<i64>,
    events: Vec<E>,
}

impl<E> Arrivals<E> {
    pub fn push(&mut self, key: &[u8], time: i64, event: E) {
        self.keys.push(key);
        self.times.push(time);
        self.events.push(event);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&E, i64)> {
        self.events.iter().zip(self.times.iter().copied())
    }

    fn case(&self, index: usize, number: usize) -> Case<'_, E> {
        Case { number, index, event: &self.events[index], time: self.times[index] }
    }
}

/// On event time, [`hold`](Self::hold) the events that are not late. When the watermark moves,
/// [`feed`](Self::feed) all that are [`due`](Self::due), and then [`expire`](Self::expire). On processing
/// time, feed them as they come, and expire at the [`alarm`](Self::alarm).
pub struct Matcher<E> {
    automaton: Arc<Automaton>,
    waiting: Waiting<E>,
    partitions: Cache<Partition>,
    buffer: Buffer<E>,
    deadlines: Timers,
    batch_rows: usize,
}

/// A key that has an event in this round.
struct Lane<'a> {
    key: usize,
    partition: &'a mut Partition,
    /// The event's position among the arrivals.
    index: usize,
}

const PARTITIONS: u16 = 2;
const EVENTS: u16 = 3;

impl<E: Value + Clone> Matcher<E> {
    /// Reads a sample of the stored events, and shows `check` bytes that start with the key of each.
    pub fn sample(context: &OperatorContext, check: impl Fn(&[u8]) -> Result<()>) -> Result<()> {
        StateTable::new(context, EVENTS, 0)?.sample(|address, _: Record<E>| check(address))
    }

    pub fn new(automaton: Arc<Automaton>, context: &OperatorContext) -> Result<Self> {
        let table = |id, eighths| StateTable::new(context, id, context.cache_bytes / 8 * eighths);
        Ok(Self {
            automaton,
            waiting: Waiting::new(context, context.cache_bytes / 4)?,
            partitions: Cache::new(table(PARTITIONS, 2)?),
            buffer: Buffer::new(Cache::new(table(EVENTS, 3)?)),
            deadlines: Timers::new(table(4, 1)?),
            batch_rows: context.task.batch_rows,
        })
    }

    /// Keeps events until the watermark reaches their time.
    pub fn hold(&mut self, Arrivals { keys, times, events }: Arrivals<E>) -> Result<()> {
        self.waiting.add(keys.iter().zip(times.iter().copied()), events.into_iter())
    }

    /// Takes about a batch of the held events whose time has come. Those of one key and time are in the
    /// `order` given, and then in that of their arrival.
    pub fn due(
        &mut self,
        watermark: EventTime,
        order: impl Fn(&E, &E) -> Ordering,
    ) -> Result<Option<Arrivals<E>>> {
        let mut due = Arrivals::default();
        self.waiting.take(watermark, self.batch_rows, |key, time, mut events| {
            events.sort_by(&order);
            events.into_iter().for_each(|event| due.push(key, time, event));
        })?;
        Ok((!due.events.is_empty()).then_some(due))
    }

    /// Matches events. Those of each key are in order, and after all that it has had.
    pub fn feed<J: Judge<E>>(&mut self, arrivals: &Arrivals<E>, judge: &mut J) -> Result<()> {
        self.with_partitions(&arrivals.keys, judge, |partitions, key_of, bench| {
            // Each event leads to the next of its key.
            let (mut firsts, mut following) = (vec![None; partitions.len()], vec![None; key_of.len()]);
            for (index, &key) in key_of.iter().enumerate().rev() {
                following[index] = firsts[key as usize].replace(index);
            }
            let lanes = partitions.iter_mut().zip(firsts.into_iter().flatten()).enumerate();
            let mut lanes =
                Vec::from_iter(lanes.map(|(key, (partition, index))| Lane { key, partition, index }));
            while !lanes.is_empty() {
                round(&mut lanes, arrivals, bench)?;
                lanes.retain_mut(|lane| following[lane.index].map(|next| lane.index = next).is_some());
            }
            Ok(())
        })
    }

    /// Ends the runs whose time is up at `now`. No event up to that time is still to be fed.
    pub fn expire<J: Judge<E>>(&mut self, now: EventTime, judge: &mut J) -> Result<()> {
        loop {
            let (keys, _) = take_timers(&mut self.deadlines, now, self.batch_rows)?;
            if keys.is_empty() {
                return Ok(());
            }
            self.with_partitions(&keys, judge, |partitions, _, bench| {
                partitions.iter_mut().enumerate().try_for_each(|(key, partition)| {
                    bench.key = key;
                    partition.expire(now.0, bench)
                })
            })?;
        }
    }

    /// When a run may next time out, on processing time.
    pub fn alarm(&self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_millis(self.deadlines.earliest()?.0.max(0).cast_unsigned()))
    }

    pub fn write_back(&mut self) -> Result<()> {
        self.waiting.write_back()?;
        self.partitions.write_back()?;
        self.buffer.write_back()?;
        self.deadlines.write_back()
    }

    /// Lends `work` the partitions of the distinct `keys`, with the position of each key's.
    fn with_partitions<J: Judge<E>>(
        &mut self,
        keys: &Keys,
        judge: &mut J,
        work: impl FnOnce(&mut [Partition], &[u32], &mut Bench<E, J>) -> Result<()>,
    ) -> Result<()> {
        let Self { automaton, partitions, buffer, deadlines, .. } = self;
        partitions.update(keys.iter().map(|key| Address { key, part: &[] }), |loaded| {
            buffer.keys = Keys::default();
            loaded.first_address.iter().for_each(|&first| buffer.keys.push(keys.get(first as usize)));
            let timed = Vec::from_iter(loaded.values.iter().map(|partition| partition.deadline(automaton)));
            let mut bench =
                Bench { automaton, judge, buffer, key: 0, search: Search::default(), spare: Vec::new() };
            work(loaded.values, loaded.value_of, &mut bench)?;
            for ((partition, key), timed) in loaded.values.iter_mut().zip(buffer.keys.iter()).zip(timed) {
                if let Some(deadline) = partition.deadline(automaton).filter(|&it| Some(it) != timed) {
                    deadlines.set(EventTime(deadline), key)?;
                }
                // Lists pass from key to key, and a key must not keep one that is far too long for it.
                let runs = &mut partition.runs.0;
                runs.shrink_to(2 * runs.len());
            }
            buffer.close()
        })
    }
}

/// Offers each lane its event.
fn round<E: Value + Clone>(
    lanes: &mut [Lane],
    arrivals: &Arrivals<E>,
    bench: &mut Bench<E, impl Judge<E>>,
) -> Result<()> {
    let (in_rounds, mut number) = (bench.judge.works_in_rounds(), 0);
    for Lane { key, partition, index } in &mut *lanes {
        bench.key = *key;
        partition.expire(arrivals.times[*index], bench)?;
        if partition.runs.0.is_empty() {
            partition.runs.push(Run::unstarted(bench.automaton.start));
        }
        for run in partition.runs.0.iter().filter(|_| in_rounds) {
            let (conditions, case) = (bench.automaton.conditions(run.state), arrivals.case(*index, number));
            bench.judge.foresee(conditions, &case, &mut Trail { run, buffer: bench.buffer, key: *key })?;
            number += 1;
        }
    }
    if in_rounds {
        bench.judge.deliberate();
    }
    let (mut taken, mut number) = (Vec::new(), 0);
    for Lane { key, partition, index } in lanes {
        bench.key = *key;
        let (mut case, event) = (arrivals.case(*index, number), partition.next_event);
        partition.offer(&mut case, bench)?;
        number = case.number;
        let runs = partition.runs.0.iter_mut();
        let takers = runs.filter(|run| in_rounds && run.last().is_some_and(|last| last.event == event));
        taken.extend(takers.map(|run| (run.marks.len() - 1, case.event, &mut run.sums)));
    }
    if in_rounds { bench.judge.add_up(&mut taken) } else { Ok(()) }
}
