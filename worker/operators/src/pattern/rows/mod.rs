//! MATCH_RECOGNIZE: a pattern over rows that are only inserted, with one row of output for each match.
//!
//! Invariant: the rows of a match are consecutive, so the row at any offset is found by its number. As in
//! Flink, a row whose time the watermark has reached is late, and is dropped.
//!
//! State: that of [`Matcher`], with [`Row`]s as events.

mod clause;
mod judge;
mod row;
mod sheet;

use std::sync::Arc;
use std::time::SystemTime;

use arrow::datatypes::SchemaRef;
use weir_dataflow::{
    Batch, Clock, Dropped, Error, EventTime, Operator, OperatorContext, OperatorFactory, Output, Result,
};

pub use self::clause::{Definition, Operand, Position, RowClause};
use self::judge::{RowJudge, Test};
use self::row::Row;
use self::sheet::Reader;
use super::{Arrivals, Automaton, Matcher};
use crate::batches;
use crate::columns::{KeyColumns, check_key_types, check_output, column_types, type_list};
use crate::order::Order;

/// Its input must be partitioned by the clause's keys.
#[derive(Clone, Debug)]
pub struct RowPattern(Arc<Plan>);

#[derive(Debug)]
struct Plan {
    automaton: Arc<Automaton>,
    input: SchemaRef,
    keys: KeyColumns,
    time: Option<usize>,
    ties: Order,
    /// One for each variable that has a definition.
    tests: Vec<Option<Test>>,
    /// The number of aggregates in all definitions.
    sums: usize,
    outputs: Reader,
}

impl RowPattern {
    pub fn new(input: SchemaRef, clause: RowClause, output: SchemaRef) -> Result<Self> {
        let RowClause { pattern, keys, time, ties, definitions, outputs } = clause;
        let has_others = pattern.steps.iter().any(|step| step.negated || step.until);
        let automaton = Arc::new(Automaton::new(pattern)?);
        if automaton.has_gaps || has_others || definitions.len() != automaton.pattern.steps.len() {
            return Err(Error::invalid(
                "a pattern of rows must be strict, and have one condition for each step",
            ));
        }
        check_key_types(&column_types(&input))?;
        let mut sums = 0;
        let tests = definitions.into_iter().enumerate().map(|(step, definition)| {
            definition.map(|definition| Test::new(&input, step, definition, &mut sums)).transpose()
        });
        let tests = tests.collect::<Result<_>>()?;
        let mut outputs = Reader::new(&input, outputs, &mut 0)?;
        check_output(&output, &column_types(&outputs.schema))?;
        outputs.schema = output;
        let (keys, ties) = (KeyColumns::new(&input, keys)?, Order::new(&input, ties)?);
        Ok(Self(Arc::new(Plan { automaton, input, keys, time, ties, tests, sums, outputs })))
    }
}

impl OperatorFactory for RowPattern {
    fn state_schema(&self) -> Option<String> {
        let Plan { automaton, input, keys, time, ties, tests, .. } = &*self.0;
        let sums =
            tests.iter().flatten().flat_map(|test| test.reader.tallies()).map(|tally| tally.describe());
        Some(format!(
            "RowPattern v1 of ({}) by ({}) in order of {} time and ({}): {}; sums: {}",
            type_list(&column_types(input)),
            type_list(&keys.types),
            if time.is_some() { "event" } else { "processing" },
            ties.describe(),
            automaton.pattern.describe(),
            Vec::from_iter(sums).join(", "),
        ))
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Recognizer {
            plan: self.0.clone(),
            matcher: Matcher::new(self.0.automaton.clone(), &context)?,
            watermark: context.watermark,
            clock: context.clock,
            batch_rows: context.task.batch_rows,
            dropped: context.task.dropped,
        }))
    }
}

struct Recognizer {
    plan: Arc<Plan>,
    matcher: Matcher<Row>,
    watermark: EventTime,
    clock: Clock,
    batch_rows: usize,
    dropped: Dropped,
}

impl Recognizer {
    fn feed(&mut self, rows: &Arrivals<Row>, out: &mut dyn Output) -> Result<()> {
        let mut judge = RowJudge::new(&self.plan, rows, self.batch_rows, out)?;
        self.matcher.feed(rows, &mut judge)?;
        judge.emit()
    }

    fn expire(&mut self, now: EventTime, out: &mut dyn Output) -> Result<()> {
        let mut judge = RowJudge::new(&self.plan, &Arrivals::default(), self.batch_rows, out)?;
        self.matcher.expire(now, &mut judge)?;
        judge.emit()
    }
}

impl Operator for Recognizer {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        let (keys, mut arrivals) = (self.plan.keys.encode(&batch)?, Arrivals::default());
        let mut rows = Vec::from_iter(row::encode(&batch, &self.plan.ties)?.enumerate());
        let Some(time) = self.plan.time else {
            // The clock is read once, so the rows of a batch tie.
            let now = self.clock.now();
            rows.sort_by(|a, b| row::compare(&a.1, &b.1));
            rows.into_iter().for_each(|(index, row)| arrivals.push(keys.get(index), now, row));
            return self.feed(&arrivals, out);
        };
        let times = batches::times(&batch, time, "the event time")?;
        rows.retain(|&(index, _)| times[index] > self.watermark.0);
        self.dropped.add_late(batch.len() - rows.len());
        rows.into_iter().for_each(|(index, row)| arrivals.push(keys.get(index), times[index], row));
        self.matcher.hold(arrivals)
    }

    fn advance(&mut self, watermark: EventTime, out: &mut dyn Output) -> Result<EventTime> {
        self.watermark = watermark;
        if self.plan.time.is_some() {
            while let Some(due) = self.matcher.due(watermark, row::compare)? {
                self.feed(&due, out)?;
            }
            self.expire(watermark, out)?;
        }
        Ok(watermark)
    }

    fn alarm(&self) -> Option<SystemTime> {
        self.matcher.alarm().filter(|_| self.plan.time.is_none())
    }

    fn wake(&mut self, _: SystemTime, out: &mut dyn Output) -> Result<()> {
        self.expire(EventTime(self.clock.now()), out)
    }

    fn checkpoint(&mut self) -> Result<()> {
        self.matcher.write_back()
    }
}
