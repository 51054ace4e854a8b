//! The runs of one key, and what an event or the passing of time does to them.
//!
//! Invariant: between calls, a complete match is held only while a run that began before it goes on, and
//! only if the pattern skips: that run may yet become a match that rules this one out.

use std::mem;

use weir_dataflow::{Error, Result};
use weir_state::Value;

use super::automaton::{DONE, Move, Search};
use super::buffer::Buffer;
use super::queue::Queue;
use super::run::{EventNumber, Place, Run};
use super::{Automaton, Case, Judge, Outcome, Skip, Trail};

#[derive(Default)]
pub struct Partition {
    /// Has one run without events, unless the key has no state.
    pub runs: Queue,
    complete: Queue,
    pub next_event: EventNumber,
}

/// All that a partition works with.
pub struct Bench<'a, E, J> {
    pub automaton: &'a Automaton,
    pub judge: &'a mut J,
    pub buffer: &'a mut Buffer<E>,
    /// The position of the partition's key in the buffer.
    pub key: usize,
    pub search: Search,
    /// An empty list whose memory is used again.
    pub spare: Vec<Run>,
}

impl<E: Value + Clone, J: Judge<E>> Bench<'_, E, J> {
    /// Makes `run` count as `copies` runs in the buffer.
    fn multiply(&mut self, run: &Run, copies: usize) -> Result<()> {
        self.buffer.add_users(self.key, run.last().filter(|_| self.automaton.has_gaps), copies as i64 - 1)
    }

    fn report(&mut self, outcome: Outcome, time: i64, run: &Run) -> Result<()> {
        self.judge.report(outcome, time, &mut Trail { run, buffer: self.buffer, key: self.key })?;
        self.multiply(run, 0)
    }
}

impl Partition {
    /// When the oldest run times out.
    pub fn deadline(&self, automaton: &Automaton) -> Option<i64> {
        self.runs.first()?.deadline(automaton.pattern.within)
    }

    /// Offers the event of `case` to every run, and counts the case's number up for each.
    pub fn offer<E: Value + Clone>(
        &mut self,
        case: &mut Case<E>,
        bench: &mut Bench<E, impl Judge<E>>,
    ) -> Result<()> {
        let (oldest, event, automaton) = (self.oldest(), self.next_event, bench.automaton);
        let (mut runs, mut done) =
            (mem::replace(&mut self.runs.0, mem::take(&mut bench.spare)), Queue::default());
        let mut is_stored = false;
        for mut run in runs.drain(..) {
            let mut trail = Trail { run: &run, buffer: bench.buffer, key: bench.key };
            let holds = |condition| bench.judge.holds(condition, case, &mut trail);
            automaton.moves(run.state, run.marks.len(), &mut bench.search, holds)?;
            case.number += 1;
            let copies = bench.search.moves.len();
            bench.multiply(&run, copies)?;
            for (copy, &Move { step, to }) in (1..).zip(&bench.search.moves) {
                let mut next = if copy == copies { mem::take(&mut run) } else { run.clone() };
                next.state = to;
                if let Some(step) = step {
                    if !mem::replace(&mut is_stored, true) {
                        bench.buffer.insert(bench.key, event, case.event.clone());
                    }
                    let link = if automaton.has_gaps {
                        bench.buffer.link(bench.key, event, next.last())?
                    } else {
                        0
                    };
                    next.take(step, Place { event, link }, case.time);
                }
                if to == DONE { done.push(next) } else { self.runs.push(next) }
            }
        }
        bench.spare = runs;
        self.next_event += 1;
        self.settle(done, case.time, bench)?;
        if !automaton.has_gaps {
            bench.buffer.delete(bench.key, oldest..self.oldest().min(event + i64::from(is_stored)));
        }
        let most = automaton.pattern.max_partial_matches;
        if self.runs.0.len() + self.complete.0.len() > most.saturating_add(1) {
            return Err(Error::invalid(format!(
                "one key has more than {most} partial matches of the pattern {}; give it a time limit with \
                 WITHIN or a shorter one, or let fewer events start or continue a match",
                automaton.pattern
            )));
        }
        Ok(())
    }

    /// Ends the runs whose time is up at `now`, in the order of their deadlines.
    pub fn expire<E: Value + Clone>(&mut self, now: i64, bench: &mut Bench<E, impl Judge<E>>) -> Result<()> {
        let (oldest, automaton) = (self.oldest(), bench.automaton);
        while let Some(deadline) = self.deadline(automaton).filter(|&deadline| deadline <= now) {
            let mut runs = mem::replace(&mut self.runs.0, mem::take(&mut bench.spare));
            let mut done = Queue::default();
            for run in runs.drain(..) {
                if run.deadline(automaton.pattern.within).is_none_or(|own| own > deadline) {
                    self.runs.push(run);
                } else if automaton.awaits_timeout(run.state) {
                    done.push(run);
                } else {
                    bench.report(Outcome::TimedOut, deadline, &run)?;
                }
            }
            bench.spare = runs;
            self.settle(done, deadline, bench)?;
        }
        if !automaton.has_gaps {
            bench.buffer.delete(bench.key, oldest..self.oldest());
        }
        Ok(())
    }

    /// The first event that some run has, or else the next.
    fn oldest(&self) -> EventNumber {
        self.runs.first().map_or(self.next_event, |run| run.start.min(self.next_event))
    }

    /// Adds the matches that are `done`, and reports those that need not wait.
    fn settle<E: Value + Clone>(
        &mut self,
        done: Queue,
        time: i64,
        bench: &mut Bench<E, impl Judge<E>>,
    ) -> Result<()> {
        done.0.into_iter().for_each(|run| self.complete.push(Run { sums: Vec::new(), ..run }));
        let skips = bench.automaton.pattern.skip != Skip::Nothing;
        while let Some(found) = self
            .complete
            .pop_if(|found| !skips || self.runs.first().is_none_or(|run| found.start <= run.start))
        {
            let resume = resume_at(&found, bench.automaton)?;
            for skipped in self.runs.remove_before(resume).iter().chain(&self.complete.remove_before(resume))
            {
                bench.multiply(skipped, 0)?;
            }
            bench.report(Outcome::Matched, time, &found)?;
        }
        Ok(())
    }
}

/// The first event with which a match may begin after `found`.
fn resume_at(found: &Run, automaton: &Automaton) -> Result<EventNumber> {
    let pattern = &automaton.pattern;
    let (step, target) = match pattern.skip {
        Skip::Nothing => return Ok(0),
        Skip::ToNext => return Ok(found.start + 1),
        Skip::PastLast => return Ok(found.last().map_or(0, |last| last.event + 1)),
        Skip::ToFirst(step) => (step, found.mark(step).map(|mark| mark.first)),
        Skip::ToLast(step) => (step, found.mark(step).map(|mark| mark.last.event)),
    };
    let problem = match target {
        None if pattern.must_skip => "has no row in a match",
        Some(event) if pattern.must_skip && event == found.start => "has the first row of a match",
        _ => return Ok(target.unwrap_or(0)),
    };
    Err(Error::invalid(format!(
        "could not skip to `{}`, which {problem} of the pattern {pattern}; skip to a later variable that \
         always has a row, or to the next row",
        pattern.steps[step].name
    )))
}

/// A key whose only run has no events is deleted.
impl Value for Partition {
    fn is_empty(&self) -> bool {
        self.runs.first().is_none_or(Run::is_empty)
    }

    fn heap_bytes(&self) -> usize {
        self.runs.0.heap_bytes() + self.complete.0.heap_bytes()
    }

    fn encode(&self, out: &mut Vec<u8>) {
        self.runs.0.encode(out);
        self.complete.0.encode(out);
        self.next_event.encode(out);
    }

    fn decode(input: &mut &[u8]) -> Result<Self> {
        let (runs, complete) = (Queue(Value::decode(input)?), Queue(Value::decode(input)?));
        Ok(Self { runs, complete, next_event: i64::decode(input)? })
    }
}
