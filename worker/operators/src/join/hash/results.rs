//! Makes the batches of a hash join from row numbers. None has more rows than the task aims for, or many bytes.

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, take};
use arrow::datatypes::DataType;
use weir_dataflow::{Batch, Error, Output, Result, TaskContext};

use crate::batches::rows_of;
use crate::hashed::BATCH_BYTES;
use crate::join::{Join, Picks};

/// The left row of each pair, and the right one.
pub type Pairs = [Vec<u32>; 2];

pub struct Results<'a> {
    pub join: &'a Join,
    pub task: &'a TaskContext,
    pub out: &'a mut dyn Output,
}

impl Results<'_> {
    pub fn batch_rows(&self, row_bytes: usize) -> usize {
        (BATCH_BYTES / row_bytes.max(1)).clamp(1, self.task.batch_rows)
    }

    /// Returns the pairs that meet the residual condition, and emits them if the join has pairs.
    pub fn pairs(&mut self, sides: [&RecordBatch; 2], pairs: Pairs) -> Result<[UInt32Array; 2]> {
        if self.task.cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        let mut pairs = pairs.map(UInt32Array::from);
        let picked = |picks, pairs: &[UInt32Array; 2]| {
            pick(picks, pairs[0].len(), |side| Some((sides[side], &pairs[side])))
        };
        if let Some((residual, picks)) = self.join.residual.as_ref().filter(|_| !pairs[0].is_empty()) {
            let passes = residual.evaluate(&picked(picks, &pairs)?)?;
            let passes =
                passes.as_boolean_opt().ok_or_else(|| Error::invalid("a condition must be a BOOLEAN"))?;
            for rows in &mut pairs {
                *rows = filter(rows, passes)?.as_primitive().clone();
            }
        }
        if self.join.emits_pairs() && !pairs[0].is_empty() {
            self.out.emit(Batch::inserts(picked(&self.join.output, &pairs)?))?;
        }
        Ok(pairs)
    }

    /// Emits those of the `rows` of input number `side` that are in the result without a partner.
    pub fn alone(&mut self, side: usize, rows: &RecordBatch, matched: &BooleanBuffer) -> Result<()> {
        let Some(if_matched) = self.join.alone_if_matched(side) else { return Ok(()) };
        let chosen = if if_matched { matched.clone() } else { !matched };
        for chunk in Vec::from_iter(chosen.set_indices_u32()).chunks(self.batch_rows(widest_row(rows))) {
            let numbers = UInt32Array::from(chunk.to_vec());
            let own = |from| (from == side).then_some((rows, &numbers));
            self.out.emit(Batch::inserts(pick(&self.join.output, chunk.len(), own)?))?;
        }
        Ok(())
    }
}

/// `from` gives a side's rows and the numbers of those to take, or nothing for NULLs.
fn pick<'a>(
    picks: &Picks,
    count: usize,
    from: impl Fn(usize) -> Option<(&'a RecordBatch, &'a UInt32Array)>,
) -> Result<RecordBatch> {
    let columns =
        picks.columns.iter().zip(picks.schema.fields()).map(|(&(side, column), field)| match from(side) {
            Some((rows, numbers)) => take(rows.column(column), numbers, None),
            None => Ok(new_null_array(field.data_type(), count)),
        });
    rows_of(&picks.schema, columns.collect::<Result<_, _>>()?, count)
}

/// About the most bytes that one row takes. A single wide row may be in every pair.
pub fn widest_row(rows: &RecordBatch) -> usize {
    rows.columns().iter().map(widest_value).sum()
}

fn widest_value(column: &ArrayRef) -> usize {
    let longest =
        |offsets: &[i32]| offsets.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0) as usize;
    let mean = |all: &ArrayRef| all.to_data().get_slice_memory_size().unwrap_or(0) / all.len().max(1);
    match column.data_type() {
        DataType::Utf8 => longest(column.as_string::<i32>().value_offsets()),
        DataType::Binary => longest(column.as_binary::<i32>().value_offsets()),
        DataType::Struct(_) => column.as_struct().columns().iter().map(widest_value).sum(),
        DataType::List(_) => {
            longest(column.as_list::<i32>().value_offsets()) * mean(column.as_list::<i32>().values())
        }
        DataType::Map(..) => {
            let map = column.as_map();
            longest(map.value_offsets()) * (mean(map.keys()) + mean(map.values()))
        }
        other => other.primitive_width().unwrap_or(1),
    }
}
