//! Matches of a pattern of rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::Field;
use datafusion_expr::Expr;
use sqlparser::tokenizer::Location;
use weir_dataflow::{Edge, NodeKind, Partitioning};
use weir_operators::order::SortKey;
use weir_operators::pattern::{Definition, Operand, Position, RowClause, RowPattern};

use super::aggregate::{call_column, call_digest};
use super::sort::{order_digest, show_order};
use super::{Column, RelId, Rels, Role, column_name, replace_columns};
use crate::error::{Result, SqlError};
use crate::expr::show;
use crate::lower::{Blueprint, Digest, Layout, Lower, Lowering, Needs, Stream};

/// Emits a column for each of its outputs.
#[derive(PartialEq, Eq, Hash)]
struct Recognize(RowClause<Expr>);

impl Rels {
    pub fn recognize(&mut self, input: RelId, clause: RowClause<Expr>, at: Location) -> Result<RelId> {
        let step = Recognize(clause);
        let columns = step.0.outputs.iter().map(|output| step.column(output, &self[input].columns));
        let columns = columns.collect::<Result<_>>()?;
        self.add(step, vec![input], columns, at)
    }
}

impl Recognize {
    /// The column that holds `operand`.
    fn column(&self, operand: &Operand<Expr>, input: &[Column]) -> Result<Column> {
        let qualified = |variable: Option<usize>, column: usize| match variable {
            Some(step) => format!("{}.{}", self.0.pattern.steps[step].name, input[column].name),
            None => input[column].name.clone(),
        };
        Ok(match *operand {
            Operand::Column { variable, position, column } => {
                let name = match (position, qualified(variable, column)) {
                    (Position::Last(0), name) => name,
                    (Position::First(0), name) => format!("FIRST({name})"),
                    (Position::First(offset), name) => format!("FIRST({name}, {offset})"),
                    (Position::Last(offset), name) => format!("LAST({name}, {offset})"),
                };
                Column::new(name, input[column].data_type.clone())
            }
            Operand::Aggregate { variable, ref inputs, ref call, .. } => {
                let named = |column| {
                    Ok(datafusion_common::Column::new_unqualified(qualified(variable, column)).into())
                };
                let inputs = inputs.iter().map(|(input, data_type)| {
                    Ok(Column::new(
                        show(&replace_columns(input.clone(), named)?).replace('`', ""),
                        data_type.clone(),
                    ))
                });
                call_column(call, &inputs.collect::<Result<Vec<_>>>()?, Location::empty())?
            }
            Operand::Time(ref data_type) => {
                let role = if self.0.time.is_some() { Role::EventTime } else { Role::Plain };
                Column { name: "MATCH_ROWTIME()".into(), data_type: data_type.clone(), role }
            }
        })
    }

    /// The input's columns that the operator stores.
    fn stored(&self, wanted: &Needs) -> BTreeSet<usize> {
        let RowClause { keys, time, ties, definitions, outputs, .. } = &self.0;
        let tested = definitions.iter().flatten().flat_map(|definition| &definition.operands);
        let read = tested.chain(wanted.columns().map(|output| &outputs[output])).flat_map(Operand::columns);
        read.chain(keys).chain(time).copied().chain(ties.iter().map(|key| key.column)).collect()
    }

    /// The operands at `positions` for the batches of `input`, and the layout of their values.
    fn operands(
        &self,
        operands: &[Operand<Expr>],
        positions: impl Iterator<Item = usize>,
        step: &Lowering,
        input: &Layout,
    ) -> Result<(Vec<Operand>, Layout)> {
        let (mut lowered, mut layout) = (Vec::new(), Layout::default());
        for position in positions {
            let column = self.column(&operands[position], &step.rels[step.rel.inputs[0]].columns)?;
            let (operand, digest) = lower_operand(&operands[position], input)?;
            layout.push(position, Field::new(column.name, column.data_type, true), digest);
            lowered.push(operand);
        }
        Ok((lowered, layout))
    }
}

fn lower_operand(operand: &Operand<Expr>, input: &Layout) -> Result<(Operand, Digest)> {
    let rows = |variable: Option<usize>| variable.map_or(0, |step| step + 1);
    Ok(match *operand {
        Operand::Column { variable, position, column } => {
            let place = match position {
                Position::First(offset) => ("FIRST", offset as usize),
                Position::Last(offset) => ("LAST", offset as usize),
            };
            let digest = Digest::of(((place, rows(variable)), input.lineage(column)?));
            (Operand::Column { variable, position, column: input.index(column)? }, digest)
        }
        Operand::Aggregate { variable, ref columns, ref inputs, ref call } => {
            let (mut read, mut computed) = (Layout::default(), Layout::default());
            let mut indices = Vec::new();
            for &column in columns {
                indices.push(input.index(column)?);
                read.push(column, (*input.fields()[input.index(column)?]).clone(), input.lineage(column)?);
            }
            let mut compiled = Vec::new();
            for (position, (expr, data_type)) in inputs.iter().enumerate() {
                let field = Field::new(column_name(position), data_type.clone(), true);
                computed.push(position, field, read.digest(expr)?);
                compiled.push((read.compile(expr)?, data_type.clone()));
            }
            let digest = Digest::of((call_digest(call, &computed)?, rows(variable)));
            (Operand::Aggregate { variable, columns: indices, inputs: compiled, call: call.clone() }, digest)
        }
        Operand::Time(ref data_type) => (Operand::Time(data_type.clone()), Digest::of("MATCH_ROWTIME")),
    })
}

impl Lower for Recognize {
    fn needs(&self, wanted: &Needs, _: usize, input: &mut Needs) {
        self.stored(wanted).into_iter().for_each(|position| input.add_column(position));
        input.watermarks |= self.0.time.is_some();
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        if step.inputs[0].retracts {
            let message = "MATCH_RECOGNIZE cannot consume rows that are updated or deleted; match on a table \
                           that only inserts";
            return Err(SqlError::new(step.rel.at, message));
        }
        let (Self(clause), stored) = (self, self.stored(step.wanted));
        let input = keep_input(step, &stored)?;
        let from = &input.layout;
        let lineages = |positions: Vec<usize>| -> Result<_> {
            Ok(Digest::of(&positions.into_iter().map(|it| from.lineage(it)).collect::<Result<Vec<_>>>()?[..]))
        };
        // The measures are not among these, so one may change if it reads the same columns.
        let mut digests = vec![
            Digest::of(clause.pattern.describe().as_str()),
            lineages(clause.keys.clone())?,
            lineages(clause.time.into_iter().collect())?,
            order_digest(&clause.ties, from)?,
            lineages(stored.into_iter().collect())?,
        ];
        let ties = clause.ties.iter().map(|key| Ok(SortKey { column: from.index(key.column)?, ..*key }));
        let ties: Vec<_> = ties.collect::<Result<_>>()?;
        let time = clause.time.map(|time| from.index(time)).transpose()?;
        let mut order = time.map_or("arrival", |time| from.fields()[time].name()).to_owned();
        order.extend((!ties.is_empty()).then(|| format!(", {}", show_order(&ties, from))));
        let mut detail = vec![format!("order: {order}"), format!("pattern: {}", clause.pattern)];

        let mut definitions = vec![None; clause.definitions.len()];
        for (variable, definition) in clause.definitions.iter().enumerate() {
            let Some(Definition { operands, condition }) = definition else { continue };
            let (operands, values) = self.operands(operands, 0..operands.len(), step, from)?;
            let name = &clause.pattern.steps[variable].name;
            detail.push(format!("define: {name} AS {}", values.show(condition)?.replace('`', "")));
            digests.push(Digest::of((variable, values.digest(condition)?)));
            definitions[variable] = Some(Definition { operands, condition: values.compile(condition)? });
        }
        let identity = input.identity.stateful(Digest::of(("MatchRecognize", &digests[..])), false);
        let (outputs, values) = self.operands(&clause.outputs, step.wanted.columns(), step, from)?;
        let mut layout = Layout::default();
        for position in step.wanted.columns() {
            layout.push(
                position,
                step.field(position),
                Digest::of((identity.upstream(), values.lineage(position)?)),
            );
        }

        let keys: Vec<_> = clause.keys.iter().map(|&key| from.index(key)).collect::<Result<_>>()?;
        let singleton = keys.is_empty();
        let partitioning = if singleton { Partitioning::Forward } else { Partitioning::Keyed(keys.clone()) };
        let clause = RowClause { pattern: clause.pattern.clone(), keys, time, ties, definitions, outputs };
        step.add(Blueprint {
            name: "MatchRecognize".into(),
            detail,
            kind: NodeKind::Operator(Arc::new(RowPattern::new(from.schema(), clause, layout.schema())?)),
            inputs: vec![Edge { from: input.node, partitioning }],
            retracts: false,
            singleton,
            layout,
            identity,
        })
    }
}

/// The step's input with exactly the columns at `positions`, which this step does not share with it.
fn keep_input(step: &mut Lowering, positions: &BTreeSet<usize>) -> Result<Stream> {
    let own = step.rel;
    step.rel = &step.rels[own.inputs[0]];
    let kept = step.keep(step.inputs[0], positions.iter().copied());
    step.rel = own;
    kept
}
