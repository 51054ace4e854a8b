//! Reads operands from runs one at a time, and turns those of many runs into columns at once.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, TimestampMillisecondArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use weir_dataflow::key::{self, Keys};
use weir_dataflow::{Batch, Expression, Result};

use super::row::{self, Row};
use super::{Operand, Position};
use crate::aggregate::{Accumulators, Aggregation};
use crate::batches::rows_of;
use crate::columns::{column_types, type_of};
use crate::pattern::Trail;

/// A list of operands, ready to be read.
#[derive(Debug)]
pub struct Reader {
    /// Has a field for each operand.
    pub schema: SchemaRef,
    pub operands: Vec<Operand>,
    /// Of the operands that are columns.
    cell_types: Vec<DataType>,
    tallies: Vec<Tally>,
}

/// An operand that is an aggregate.
#[derive(Debug)]
pub struct Tally {
    pub variable: Option<usize>,
    /// Its position among a run's sums, if it is in a definition.
    pub slot: usize,
    columns: Vec<usize>,
    column_schema: SchemaRef,
    inputs: Vec<Arc<dyn Expression>>,
    input_schema: SchemaRef,
    aggregation: Aggregation,
}

impl Reader {
    /// `slots` counts the aggregates.
    pub fn new(input: &Schema, operands: Vec<Operand>, slots: &mut usize) -> Result<Self> {
        let (mut types, mut cell_types, mut tallies) = (Vec::new(), Vec::new(), Vec::new());
        for operand in &operands {
            let read = operand.columns().iter().map(|&column| type_of(input, column).cloned());
            let read: Vec<_> = read.collect::<Result<_>>()?;
            match operand {
                Operand::Column { .. } => {
                    types.extend_from_slice(&read);
                    cell_types.extend(read);
                }
                Operand::Aggregate { variable, columns, inputs, call } => {
                    let (inputs, input_types) = inputs.iter().cloned().unzip();
                    let (column_schema, input_schema) = (schema_of(read), schema_of(input_types));
                    let aggregation = Aggregation::new(&input_schema, vec![call.clone()])?;
                    types.extend(aggregation.result_types());
                    let (variable, slot, columns) = (*variable, *slots, columns.clone());
                    tallies.push(Tally {
                        variable,
                        slot,
                        columns,
                        column_schema,
                        inputs,
                        input_schema,
                        aggregation,
                    });
                    *slots += 1;
                }
                Operand::Time(data_type) => types.push(data_type.clone()),
            }
        }
        Ok(Self { schema: schema_of(types), operands, cell_types, tallies })
    }

    pub fn tallies(&self) -> &[Tally] {
        &self.tallies
    }
}

impl Tally {
    /// For a `state_schema`.
    pub fn describe(&self) -> String {
        self.aggregation.describe()
    }
}

fn schema_of(types: Vec<DataType>) -> SchemaRef {
    Arc::new(Schema::new(Vec::from_iter(types.into_iter().map(|data_type| Field::new("", data_type, true)))))
}

/// Whether the rows of `step` are among those that `variable` stands for.
pub fn covers(variable: Option<usize>, step: usize) -> bool {
    variable.is_none_or(|variable| variable == step)
}

/// The aggregates of some runs, and the rows that are still to be added to each.
#[derive(Default)]
pub struct Fold {
    pub groups: Vec<Accumulators>,
    rows: Keys,
    group_of: Vec<u32>,
    bytes: Vec<u8>,
}

impl Fold {
    /// Adds `row` to the last group.
    pub fn push(&mut self, tally: &Tally, row: &Row) {
        self.bytes.clear();
        tally.columns.iter().for_each(|&column| self.bytes.extend_from_slice(row::column(Some(row), column)));
        self.rows.push(&self.bytes);
        self.group_of.push(self.groups.len() as u32 - 1);
    }

    /// Some of the groups, with their rows added.
    pub fn sums(&self, tally: &Tally, groups: Range<usize>) -> Result<Vec<Accumulators>> {
        let row_of = |group| self.group_of.partition_point(|&it| (it as usize) < group);
        let rows = row_of(groups.start)..row_of(groups.end);
        let group_of = Vec::from_iter(self.group_of[rows.clone()].iter().map(|it| it - groups.start as u32));
        let mut sums = self.groups[groups].to_vec();
        tally.aggregation.prepare(&mut sums);
        if !rows.is_empty() {
            let columns =
                key::decode(&column_types(&tally.column_schema), rows.map(|row| self.rows.get(row)))?;
            let columns = rows_of(&tally.column_schema, columns, group_of.len())?;
            let inputs = tally.inputs.iter().map(|input| input.evaluate(&columns)).collect::<Result<_>>()?;
            let inputs = Batch::inserts(rows_of(&tally.input_schema, inputs, group_of.len())?);
            tally.aggregation.insert(&inputs, &group_of, &mut sums)?;
        }
        Ok(sums)
    }
}

/// One line of operands for each run that was read.
pub struct Sheet<'a> {
    reader: &'a Reader,
    cells: Keys,
    times: Vec<i64>,
    folds: Vec<Fold>,
    bytes: Vec<u8>,
}

impl<'a> Sheet<'a> {
    pub fn new(reader: &'a Reader) -> Self {
        let folds = reader.tallies.iter().map(|_| Fold::default()).collect();
        Self { reader, cells: Keys::default(), times: Vec::new(), folds, bytes: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// The number of rows that are held for aggregates.
    pub fn folded_rows(&self) -> usize {
        self.folds.iter().map(|fold| fold.rows.len()).sum()
    }

    /// Adds a line. A definition gives the row that it `tests` with its step, and aggregates go on from the
    /// run's sums. For a match they are computed from its rows.
    pub fn add(
        &mut self,
        time: i64,
        tests: Option<(usize, &Row)>,
        mut run: Option<&mut Trail<Row>>,
    ) -> Result<()> {
        let tested = |variable| tests.filter(|&(step, _)| covers(variable, step)).map(|(_, row)| row);
        self.bytes.clear();
        for operand in &self.reader.operands {
            let Operand::Column { variable, position, column } = *operand else { continue };
            let (span, tested) = (run.as_ref().map_or(0..0, |run| run.span(variable)), tested(variable));
            let number = match position {
                Position::First(offset) => span.start + i64::from(offset),
                Position::Last(offset) => span.end - i64::from(tested.is_none()) - i64::from(offset),
            };
            let row = match &mut run {
                Some(run) if span.contains(&number) => Some(run.get(number)?),
                _ => tested.filter(|_| number == span.end),
            };
            self.bytes.extend_from_slice(row::column(row, column));
        }
        for (tally, fold) in self.reader.tallies.iter().zip(&mut self.folds) {
            let so_far =
                run.as_ref().and_then(|run| run.run.sums.get(tally.slot)).filter(|_| tests.is_some());
            fold.groups.push(so_far.cloned().unwrap_or_default());
            tested(tally.variable).into_iter().for_each(|row| fold.push(tally, row));
            if let (Some(run), None) = (&mut run, tests) {
                run.span(tally.variable).try_for_each(|row| run.get(row).map(|row| fold.push(tally, row)))?;
            }
        }
        self.cells.push(&self.bytes);
        self.times.push(time);
        Ok(())
    }

    /// The operands of some lines.
    pub fn columns(&self, lines: Range<usize>) -> Result<RecordBatch> {
        let Reader { schema, operands, cell_types, tallies } = self.reader;
        let mut cells = key::decode(cell_types, lines.clone().map(|line| self.cells.get(line)))?.into_iter();
        let (mut folds, mut columns) = (tallies.iter().zip(&self.folds), Vec::<ArrayRef>::new());
        for operand in operands {
            if let Operand::Time(data_type) = operand {
                let times = TimestampMillisecondArray::from(self.times[lines.clone()].to_vec());
                columns.push(Arc::new(times.with_data_type(data_type.clone())));
            } else if let Operand::Column { .. } = operand {
                columns.extend(cells.next());
            } else if let Some((tally, fold)) = folds.next() {
                columns.extend(tally.aggregation.finish(&fold.sums(tally, lines.clone())?)?);
            }
        }
        rows_of(schema, columns, lines.len())
    }

    /// Returns the lines so far, and starts again.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.reader))
    }
}
