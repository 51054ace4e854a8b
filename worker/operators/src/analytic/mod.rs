//! OVER in batch mode, where a row's results may be of any rows of its partition.
//!
//! The rows are sorted by partition and order, and spooled. So are the columns that the calls read, and the ends
//! of the partitions and of the runs of peers. Then the rows are read once more, and get their results.
//!
//! Invariant: whatever a call needs for a row lies no earlier in the spool than what it needed for the row before.
//! So it reads through cursors that only go forward, and no partition or frame has to fit in memory.

mod aggregates;
mod cursor;
mod places;
mod retracting;
mod sliding;
mod span;
mod window;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, new_null_array};
use arrow::compute::interleave;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use weir_dataflow::{Batch, Error, Operator, OperatorContext, OperatorFactory, Output, Result};

use self::aggregates::{Aggregates, Framed};
use self::cursor::Cursor;
use self::places::{Marks, Place, numbers, shares};
pub use self::span::{Bound, Distance, Span};
pub use self::window::{Analytic, AnalyticWindow, Arrival};
use crate::batches::rows_of;
use crate::columns::{check_output, column_types};
use crate::order::{Order, SortKey};
use crate::sorter::{Sorter, Top};
use crate::spool::{Spool, Spooled};

/// So many rows get their results at once, where one result may be as large as a frame.
const COLLECTING_ROWS: usize = 64;

/// Emits the input's columns, and then one for each call. Its input must be partitioned as the window is.
#[derive(Clone, Debug)]
pub struct SortedOver {
    window: Arc<AnalyticWindow>,
    /// The input's columns and then, if it orders the rows, the number of their arrival.
    sorted: SchemaRef,
    /// The partition's keys come first.
    order: Order,
    /// The columns that calls read of other rows.
    operands: Vec<usize>,
    framed: Vec<Framed>,
    output: SchemaRef,
}

impl SortedOver {
    pub fn new(input: &Schema, window: AnalyticWindow, output: SchemaRef) -> Result<Self> {
        let results = window.calls.iter().map(|call| call.result_type(input));
        let types = column_types(input).into_iter().map(Ok).chain(results);
        check_output(&output, &types.collect::<Result<Vec<_>>>()?)?;

        let key = |column, descending| SortKey { column, descending, nulls_first: !descending };
        let (mut fields, mut keys) = (input.fields().to_vec(), Vec::new());
        keys.extend(window.partition.iter().map(|&column| key(column, false)).chain(window.order.clone()));
        if let Some(arrival) = window.arrival {
            keys.push(key(fields.len(), arrival == Arrival::LatestFirst));
            fields.push(Field::new("arrival", DataType::Int64, false).into());
        }
        let sorted = Arc::new(Schema::new(fields));

        let mut operands = BTreeSet::from_iter(window.calls.iter().flat_map(Analytic::columns));
        operands.extend(Framed::keys_read(&window));
        let operands = Vec::from_iter(operands);
        let framed = Framed::all_of(&window, &input.project(&operands)?, |it| place_among(&operands, it))?;
        Ok(Self {
            order: Order::new(&sorted, keys)?,
            window: window.into(),
            sorted,
            operands,
            framed,
            output,
        })
    }
}

fn place_among(operands: &[usize], column: usize) -> usize {
    operands.partition_point(|&it| it < column)
}

impl OperatorFactory for SortedOver {
    fn state_schema(&self) -> Option<String> {
        self.framed.iter().any(Framed::has_state).then(|| "SortedOver v1".into())
    }

    fn spills(&self) -> bool {
        true
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        let top = match (self.window.last_rank, &self.window.calls[..]) {
            (None, _) => None,
            (Some(last), &[Analytic::Number(numbering)]) => {
                Some(Top { partition_keys: self.window.partition.len(), numbering, last })
            }
            _ => return Err(Error::invalid("a Top-N must have one ranking function")),
        };
        let sorter = Sorter::new(&context, self.order.clone()).keeping(top);
        Ok(Box::new(Running { plan: self.clone(), sorter, arrived: 0, context }))
    }
}

struct Running {
    plan: SortedOver,
    sorter: Sorter,
    arrived: i64,
    context: OperatorContext,
}

impl Operator for Running {
    fn process(&mut self, _: usize, batch: Batch, _: &mut dyn Output) -> Result<()> {
        let (mut columns, first) = (batch.rows().columns().to_vec(), self.arrived);
        self.arrived += batch.len() as i64;
        if self.plan.window.arrival.is_some() {
            columns.push(Arc::new(Int64Array::from_iter_values(first..self.arrived)));
        }
        self.sorter.push(rows_of(&self.plan.sorted, columns, batch.len())?)
    }

    fn end_input(&mut self, _: usize, out: &mut dyn Output) -> Result<()> {
        let (plan, context, memory) = (&self.plan, &self.context, self.context.cache_bytes);
        let (mut rows, mut operands) = (Spool::new(context, memory / 4), Spool::new(context, memory / 8));
        let mut marks = Marks::new(context, &plan.order, plan.window.partition.len(), memory / 16);
        for sorted in self.sorter.finish()? {
            let sorted = sorted?;
            if context.task.cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            marks.push(&sorted)?;
            operands.push(sorted.project(&plan.operands)?)?;
            rows.push(sorted)?;
        }
        let (mut places, mut calls) = (marks.finish()?, Calls::new(plan, &operands.finish()?, context)?);
        let step = if plan.framed.iter().any(Framed::collects) { COLLECTING_ROWS } else { usize::MAX };
        let width = plan.output.fields().len() - plan.window.calls.len();
        for rows in rows.finish()?.read()? {
            let rows = rows?;
            for start in (0..rows.num_rows()).step_by(step) {
                let rows = rows.slice(start, step.min(rows.num_rows() - start));
                let results = calls.results(plan, &rows, &places.next(rows.num_rows())?)?;
                let columns = [&rows.columns()[..width], &results].concat();
                out.emit(Batch::inserts(rows_of(&plan.output, columns, rows.num_rows())?))?;
            }
        }
        Ok(())
    }
}

/// Where the calls are in the spool of operands.
struct Calls {
    aggregates: Vec<Aggregates>,
    /// One for each LEAD or LAG.
    shifts: Vec<Cursor>,
}

impl Calls {
    fn new(plan: &SortedOver, operands: &Spooled, context: &OperatorContext) -> Result<Self> {
        let shifts = plan.window.calls.iter().filter(|call| matches!(call, Analytic::Shift { .. }));
        Ok(Self {
            aggregates: Aggregates::all_of(&plan.framed, operands, context)?,
            shifts: shifts.map(|_| Cursor::new(operands)).collect::<Result<_>>()?,
        })
    }

    /// One column for each call.
    fn results(&mut self, plan: &SortedOver, rows: &RecordBatch, places: &[Place]) -> Result<Vec<ArrayRef>> {
        let (mut results, mut shifts) = (vec![None; plan.window.calls.len()], self.shifts.iter_mut());
        let operands = rows.project(&plan.operands)?;
        for (aggregates, framed) in self.aggregates.iter_mut().zip(&plan.framed) {
            for (&call, column) in framed.calls.iter().zip(aggregates.results(&operands, places)?) {
                results[call] = Some(column);
            }
        }
        for (call, result) in plan.window.calls.iter().zip(&mut results) {
            *result = match *call {
                Analytic::Aggregate(..) => continue,
                Analytic::Number(numbering) => Some(numbers(places, |place| place.number(numbering))),
                Analytic::Ntile(tiles) => Some(numbers(places, |place| place.tile(tiles))),
                Analytic::PercentRank => Some(shares(places, Place::percent_rank)),
                Analytic::CumeDist => Some(shares(places, Place::cumulative_share)),
                Analytic::Shift { value, offset, default } => {
                    let nulls = || new_null_array(rows.column(value).data_type(), places.len());
                    let defaults = default.map_or_else(nulls, |it| rows.column(it).clone());
                    let value = place_among(&plan.operands, value);
                    shifts
                        .next()
                        .map(|cursor| shifted(cursor, value, offset, defaults, places))
                        .transpose()?
                }
            };
        }
        Ok(results.into_iter().flatten().collect())
    }
}

/// For each of `places`, the column `value` of the row at `offset` from it, or else its own default.
fn shifted(
    cursor: &mut Cursor,
    value: usize,
    offset: isize,
    defaults: ArrayRef,
    places: &[Place],
) -> Result<ArrayRef> {
    let (mut columns, mut chosen) = (vec![defaults], Vec::with_capacity(places.len()));
    for (own, place) in places.iter().enumerate() {
        let Some(row) = place.row.checked_add_signed(offset).filter(|row| place.partition.contains(row))
        else {
            chosen.push((0, own));
            continue;
        };
        if cursor.seek(row)? || columns.len() == 1 {
            columns.push(cursor.batch.column(value).clone());
        }
        chosen.push((columns.len() - 1, row - cursor.rows.start));
    }
    Ok(interleave(&Vec::from_iter(columns.iter().map(AsRef::as_ref)), &chosen)?)
}
