//! OVER for rows that are updated, or in an order that is not time's: a new row can come before old ones.
//!
//! Invariant: a row's results are a left fold over its frame, so computing them again gives the very bits
//! that were emitted. A batch computes, for the stretch of each partition that it can affect, the rows
//! before and after, and emits the difference.
//!
//! State: table 0 has each partition's rows in order, those that tie in order of arrival. A partition is
//! one value, as in Flink, so it must fit in memory.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, UInt32Array};
use arrow::compute::interleave;
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, ChangeKind, Error, Operator, OperatorContext, OperatorFactory, Output, Result};
use weir_state::{Address, Cache, ShortBytes, StateTable};

use super::{Frame, OverCall, OverPlan};
use crate::aggregate::{Accumulators, Aggregation};
use crate::batches::decode_rows;

/// One change costs the square of this.
const MAX_REVISED_PRECEDING: usize = 1000;

/// Each row's bytes in the [order](crate::order), and then its own.
type Partition = Vec<ShortBytes>;

#[derive(Clone, Debug)]
pub struct RevisedOver {
    plan: OverPlan,
    aggregation: Arc<Aggregation>,
}

/// Consecutive rows of partitions, each as it was and then as it is.
#[derive(Default)]
struct Stretches {
    ranks: Keys,
    rows: Keys,
    /// A stretch starts with rows that only the later ones' results need, and then has these.
    revised: Vec<Range<usize>>,
}

impl RevisedOver {
    pub fn new(plan: OverPlan) -> Result<Self> {
        const WHEN: &str = " on updating rows, or in an order other than rising time,";
        plan.check_reach(MAX_REVISED_PRECEDING, WHEN)?;
        if matches!(plan.window.frame, Frame::Range(Some(_))) {
            return Err(Error::invalid(format!("OVER{WHEN} cannot have a RANGE with a start; use ROWS")));
        }
        let aggregation = Aggregation::new(&plan.input, plan.window.aggregates().cloned().collect())?;
        if aggregation.has_tables() {
            return Err(Error::invalid(format!("OVER{WHEN} cannot have DISTINCT; use GROUP BY")));
        }
        aggregation.check_merges(&format!("OVER{WHEN} puts its frames together from parts"))?;
        Ok(Self { plan, aggregation: Arc::new(aggregation) })
    }

    /// How many rows before it a row's results need.
    fn reach(&self) -> usize {
        let window = &self.plan.window;
        let is_near = |call: &OverCall| match call {
            OverCall::Aggregate(_) => matches!(window.frame, Frame::Rows(Some(_))),
            OverCall::Lag { .. } => matches!(window.frame, Frame::Rows(_)),
            OverCall::RowNumber | OverCall::Rank | OverCall::DenseRank => false,
        };
        if window.calls.iter().all(is_near) { self.plan.reach() } else { usize::MAX }
    }

    /// Adds the stretches in which two versions of a partition can differ.
    fn compare(&self, versions: [&[[&[u8]; 2]]; 2], stretches: &mut Stretches) {
        let [old, new] = versions;
        let mut same = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let same_after =
            old[same..].iter().rev().zip(new[same..].iter().rev()).take_while(|(a, b)| a == b).count();
        if matches!(self.plan.window.frame, Frame::Range(_)) {
            let first = versions.iter().filter_map(|rows| rows.get(same)).map(|row| row[0]).min();
            same = old[..same].partition_point(|row| Some(row[0]) != first);
        }
        for rows in versions {
            let end = (rows.len() - same_after).saturating_add(self.reach()).min(rows.len());
            for [rank, row] in &rows[same.saturating_sub(self.reach())..end] {
                stretches.ranks.push(rank);
                stretches.rows.push(row);
            }
            stretches.revised.push(stretches.rows.len() - (end - same)..stretches.rows.len());
        }
    }

    /// The rows of the stretches with their results, which are right for those that are revised.
    fn compute(&self, Stretches { ranks, rows, revised }: &Stretches) -> Result<Batch> {
        let batch = Batch::inserts(decode_rows(&self.plan.input, rows)?);
        // For each row: the start of its stretch, its frame, and the number of its run of ties.
        let (mut places, mut start) = (Vec::new(), 0);
        for end in revised.iter().map(|stretch| stretch.end) {
            let stretch = Vec::from_iter(start..end);
            for (number, ties) in stretch.chunk_by(|&a, &b| ranks.get(a) == ranks.get(b)).enumerate() {
                places.extend(ties.iter().map(|&row| {
                    let frame = match self.plan.window.frame {
                        Frame::Rows(preceding) => {
                            row.saturating_sub(preceding.unwrap_or(row)).max(start)..row + 1
                        }
                        Frame::Range(_) => start..ties[0] + ties.len(),
                    };
                    Place { start, frame, first_tie: ties[0], ties_before: number }
                }));
            }
            start = end;
        }
        let mut aggregates = self.aggregate(&batch, &places)?.into_iter();
        let counts = |count: fn((usize, &Place)) -> usize| -> ArrayRef {
            Arc::new(Int64Array::from_iter_values(places.iter().enumerate().map(|it| count(it) as i64 + 1)))
        };
        let mut results = Vec::new();
        for call in &self.plan.window.calls {
            match *call {
                OverCall::Aggregate(_) => results.extend(aggregates.next()),
                OverCall::Lag { value, offset, default } => {
                    let values = batch.rows().column(value);
                    let source = |Place { start, frame, .. }: &Place| match frame.end - 1 {
                        last if last - start >= offset => (0, last - offset),
                        last => (1, last),
                    };
                    let sources = [values, &OverPlan::defaults(&batch, value, default)];
                    results.push(interleave(
                        &sources.map(AsRef::as_ref),
                        &Vec::from_iter(places.iter().map(source)),
                    )?);
                }
                OverCall::RowNumber => results.push(counts(|(row, place)| row - place.start)),
                OverCall::Rank => results.push(counts(|(_, place)| place.first_tie - place.start)),
                OverCall::DenseRank => results.push(counts(|(_, place)| place.ties_before)),
            }
        }
        self.plan.with_results(&batch, results)
    }

    fn aggregate(&self, batch: &Batch, places: &[Place]) -> Result<Vec<ArrayRef>> {
        let mut singles = vec![Accumulators::default(); batch.len()];
        self.aggregation.prepare(&mut singles);
        self.aggregation.insert(batch, &Vec::from_iter(0..batch.len() as u32), &mut singles)?;
        let (mut total, mut held) = (Accumulators::default(), usize::MAX..usize::MAX);
        let frames = places.iter().map(|Place { frame, .. }| {
            if frame.start != held.start {
                self.aggregation.reset(&mut total);
                held = frame.start..frame.start;
            }
            singles[held.end..frame.end].iter().for_each(|single| self.aggregation.merge(&mut total, single));
            held.end = frame.end;
            total.clone()
        });
        self.aggregation.finish(&Vec::from_iter(frames))
    }
}

struct Place {
    /// Of the stretch.
    start: usize,
    frame: Range<usize>,
    first_tie: usize,
    ties_before: usize,
}

/// The changes that turn the revised rows of each old stretch into those of the new one.
fn differences(stretches: &Stretches, computed: &Batch) -> Result<Batch> {
    use ChangeKind::{Delete, Insert, UpdateAfter, UpdateBefore};
    let outputs = Keys::encode(computed.rows().columns(), computed.len())?;
    let (mut deleted, mut others) = (Vec::new(), Vec::new());
    for [old, new] in stretches.revised.as_chunks().0 {
        let mut unmatched: HashMap<_, Vec<_>> = HashMap::new();
        old.clone().rev().for_each(|row| unmatched.entry(stretches.rows.get(row)).or_default().push(row));
        for row in new.clone() {
            match unmatched.get_mut(stretches.rows.get(row)).and_then(Vec::pop) {
                Some(was) if outputs.get(was) == outputs.get(row) => {}
                Some(was) => others.extend([(was as u32, UpdateBefore), (row as u32, UpdateAfter)]),
                None => others.push((row as u32, Insert)),
            }
        }
        deleted.extend(unmatched.into_values().flatten());
    }
    deleted.sort_unstable();
    let (rows, kinds): (Vec<_>, Vec<_>) =
        deleted.into_iter().map(|row| (row as u32, Delete)).chain(others).unzip();
    Ok(Batch::changes(computed.take(&UInt32Array::from(rows))?.rows().clone(), kinds))
}

impl OperatorFactory for RevisedOver {
    fn state_schema(&self) -> Option<String> {
        Some(format!("RevisedOver v1 {}", self.plan.describe()))
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        let partitions =
            Cache::new(StateTable::new(&context, 0, context.cache_bytes)?.expiring(self.plan.ttl));
        Ok(Box::new(Running { over: self.clone(), partitions, batch_rows: context.task.batch_rows }))
    }
}

struct Running {
    over: RevisedOver,
    partitions: Cache<Partition>,
    batch_rows: usize,
}

impl Operator for Running {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        let plan = &self.over.plan;
        let (keys, ranks) = (plan.keys.encode(&batch)?, plan.order.encode(&batch)?);
        let (rows, mut stretches) =
            (Keys::encode(batch.rows().columns(), batch.len())?, Stretches::default());
        self.partitions.update(keys.iter().map(|key| Address { key, part: &[] }), |loaded| {
            let mut order = Vec::from_iter(0..batch.len());
            order.sort_by_key(|&row| loaded.value_of[row]);
            for changes in order.chunk_by(|&a, &b| loaded.value_of[a] == loaded.value_of[b]) {
                let partition = &mut loaded.values[loaded.value_of[changes[0]] as usize];
                let old =
                    Vec::from_iter(partition.as_chunks().0.iter().map(|[rank, row]| [&rank[..], &row[..]]));
                let mut new = old.clone();
                for &change in changes {
                    let row = [ranks.get(change), rows.get(change)];
                    let end = new.partition_point(|it| it[0] <= row[0]);
                    if !batch.kind(change).retracts() {
                        new.insert(end, row);
                    } else if let Some(index) =
                        (0..end).rev().take_while(|&it| new[it][0] == row[0]).find(|&it| new[it] == row)
                    {
                        new.remove(index);
                    }
                }
                self.over.compare([&old, &new], &mut stretches);
                *partition = new.into_iter().flatten().map(ShortBytes::from_slice).collect();
            }
            Ok(())
        })?;
        let changes = differences(&stretches, &self.over.compute(&stretches)?)?;
        let mut starts = (0..changes.len()).step_by(self.batch_rows);
        starts
            .try_for_each(|start| out.emit(changes.slice(start, self.batch_rows.min(changes.len() - start))))
    }

    fn checkpoint(&mut self) -> Result<()> {
        self.partitions.write_back()
    }
}
