//! The aggregate calls that have one frame. Rows that follow each other with the same frame share one result.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_arrays;
use arrow::datatypes::Schema;
use weir_dataflow::{Error, OperatorContext, Result};

use super::places::Place;
use super::retracting::Retracting;
use super::sliding::Sliding;
use super::span::Edge;
use super::{Analytic, AnalyticWindow, Bound, Span};
use crate::aggregate::{Accumulators, Aggregation, Groups};
use crate::order::SortKey;
use crate::spool::Spooled;
use crate::{AggregateCall, AggregateFunction as F};

/// Columns are named by their places among the operands.
#[derive(Clone, Debug)]
pub struct Framed {
    /// Their places among the window's.
    pub calls: Vec<usize>,
    span: Span,
    aggregation: Arc<Aggregation>,
    /// The key of the order, if the span measures by it.
    key: Option<SortKey>,
    /// Present if the calls cannot be merged.
    partition: Option<Vec<usize>>,
    collects: bool,
}

fn merges(call: &AggregateCall) -> bool {
    !call.distinct && !matches!(&call.function, F::User(function) if !function.fold.can_merge())
}

fn measures(span: Span) -> bool {
    [span.start, span.end].iter().any(|bound| matches!(bound, Bound::Range(_)))
}

fn aggregates(window: &AnalyticWindow) -> impl Iterator<Item = (usize, &AggregateCall, Span)> {
    window.calls.iter().enumerate().filter_map(|(index, call)| match call {
        Analytic::Aggregate(call, span) => Some((index, call, *span)),
        _ => None,
    })
}

impl Framed {
    /// The columns of the partition and of the order that must be among the operands.
    pub fn keys_read(window: &AnalyticWindow) -> impl Iterator<Item = usize> {
        let key = window.order.first().filter(|_| aggregates(window).any(|(.., span)| measures(span)));
        let has_state = aggregates(window).any(|(_, call, _)| !merges(call));
        window.partition.iter().copied().filter(move |_| has_state).chain(key.map(|key| key.column))
    }

    /// `place` finds a column of the window among the `operands`.
    pub fn all_of(
        window: &AnalyticWindow,
        operands: &Schema,
        place: impl Fn(usize) -> usize,
    ) -> Result<Vec<Self>> {
        let (mut left, mut all) = (Vec::from_iter(aggregates(window)), Vec::new());
        while let Some(&(_, first, span)) = left.first() {
            let alike =
                Vec::from_iter(left.extract_if(.., |it| it.2 == span && merges(it.1) == merges(first)));
            let calls = alike.iter().map(|it| it.1.moved(|column| Ok::<_, Error>(place(column))));
            let retracts = !merges(first) && span.start != Bound::Unbounded;
            let key = window.order.first().filter(|_| measures(span));
            let lists = |it: &F| matches!(it, F::ListAgg(_) | F::ArrayAgg | F::JsonArrayAgg);
            let bags = |it: &F| matches!(it, F::Collect | F::Percentile(_) | F::JsonObjectAgg);
            all.push(Self {
                calls: alike.iter().map(|it| it.0).collect(),
                span,
                aggregation: Aggregation::for_groups(operands, retracts, calls.collect::<Result<_>>()?)?
                    .into(),
                key: key.map(|key| SortKey { column: place(key.column), ..*key }),
                partition: (!merges(first)).then(|| window.partition.iter().map(|&it| place(it)).collect()),
                collects: alike.iter().any(|it| lists(&it.1.function) || bags(&it.1.function)),
            });
        }
        Ok(all)
    }

    pub fn has_state(&self) -> bool {
        self.partition.is_some()
    }

    /// Whether the accumulators of a frame grow with its rows.
    pub fn collects(&self) -> bool {
        self.collects
    }
}

/// Moves from one frame to the next.
pub trait Slide {
    /// Gives `into` the accumulators of the rows of `frame`, which is that of the row at `place`.
    fn slide(&mut self, place: &Place, frame: Range<usize>, into: &mut Accumulators) -> Result<()>;
}

pub struct Aggregates {
    aggregation: Arc<Aggregation>,
    edges: [Edge; 2],
    slide: Box<dyn Slide>,
    /// Kept for their memory.
    accumulators: Vec<Accumulators>,
    /// The last frame, and its one row of results.
    last: Option<(Range<usize>, Vec<ArrayRef>)>,
}

impl Aggregates {
    pub fn all_of(all: &[Framed], operands: &Spooled, context: &OperatorContext) -> Result<Vec<Self>> {
        let mut tables = 0;
        let open = |Framed { span, aggregation, key, partition, .. }: &Framed| {
            let slide: Box<dyn Slide> = match partition {
                None => Box::new(Sliding::new(aggregation, operands)?),
                Some(partition) => {
                    let (first, bytes) =
                        (tables.try_into().unwrap_or(u16::MAX), context.cache_bytes / 2 / all.len());
                    tables += aggregation.table_count();
                    let groups = Groups::new(aggregation.clone(), context, first, bytes, None)?;
                    Box::new(Retracting::new(aggregation.clone(), groups, partition.clone(), operands)?)
                }
            };
            let edges =
                [Edge::new(span.start, true, *key, operands)?, Edge::new(span.end, false, *key, operands)?];
            Ok(Self { aggregation: aggregation.clone(), edges, slide, accumulators: Vec::new(), last: None })
        };
        all.iter().map(open).collect()
    }

    /// One column for each call, for the next rows, which have these `operands` and `places`.
    pub fn results(&mut self, operands: &RecordBatch, places: &[Place]) -> Result<Vec<ArrayRef>> {
        let (starts, ends) = (self.edges[0].next(operands, places)?, self.edges[1].next(operands, places)?);
        let frames = Vec::from_iter(starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)));
        if let Some((last, results)) = &self.last
            && frames.iter().all(|frame| frame == last)
        {
            return Ok(take_arrays(results, &UInt32Array::from_value(0, frames.len()), None)?);
        }
        self.accumulators.resize_with(self.accumulators.len().max(frames.len()), Accumulators::default);
        let (mut chosen, mut count) = (Vec::with_capacity(frames.len()), 0);
        for same in frames.chunk_by(|a, b| a == b) {
            self.slide.slide(&places[chosen.len()], same[0].clone(), &mut self.accumulators[count])?;
            chosen.resize(chosen.len() + same.len(), count as u32);
            count += 1;
        }
        let results = self.aggregation.finish(&self.accumulators[..count])?;
        let last_results = || results.iter().map(|column| column.slice(count - 1, 1)).collect();
        self.last = frames.last().map(|frame| (frame.clone(), last_results()));
        Ok(if count == frames.len() {
            results
        } else {
            take_arrays(&results, &UInt32Array::from(chosen), None)?
        })
    }
}
