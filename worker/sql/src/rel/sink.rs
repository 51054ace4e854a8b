//! Writes a table. All the INSERTs into it share one sink, so adding another leaves its id as it was.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::buffer::NullBuffer;
use arrow::datatypes::SchemaRef;
use sqlparser::tokenizer::Location;
use weir_dataflow::{Batch, Error, KeyUse, NodeKind, Operator, OperatorContext, OperatorFactory, Output};

use super::{Column, RelId, Rels, upsert};
use crate::error::{Result, SqlError};
use crate::lower::{Blueprint, Digest, Identity, Lower, Lowering, Needs, Stream};
use crate::table::Table;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Sink {
    pub table: Arc<Table>,
    /// The columns that are written.
    pub schema: SchemaRef,
    /// The place of each input's INSERT.
    pub inserts: Vec<Location>,
    /// The place of an `ON CONFLICT DO DEDUPLICATE`.
    pub on_conflict: Option<Location>,
    pub waits_for_watermarks: bool,
}

impl Rels {
    /// Each input has exactly the sink's columns.
    pub fn sink(&mut self, sink: Sink, inputs: Vec<RelId>) -> Result<RelId> {
        let (columns, at) = (Column::all_of(&sink.schema), sink.inserts[0]);
        self.add(sink, inputs, columns, at)
    }

    /// A batch job commits at its end, so no INSERT can read what an earlier one writes.
    pub fn check_no_staging(&self) -> Result<()> {
        let sinks = Vec::from_iter(self.all().iter().filter_map(|rel| Some((rel, rel.as_step::<Sink>()?))));
        let first_writes: BTreeMap<_, _> = sinks.iter().map(|(_, it)| (it.table.at, it.inserts[0])).collect();
        for (&rows, &at) in sinks.iter().flat_map(|(rel, sink)| rel.inputs.iter().zip(&sink.inserts)) {
            let is_staged = |table: &Table| first_writes.get(&table.at).is_some_and(|&written| written < at);
            if let Some(Table { name, .. }) = self.tables_read_by([rows].into_iter()).find(|it| is_staged(it))
            {
                let message = format!(
                    "this reads table `{name}`, which an earlier statement writes, but a script is one job; make \
                     `{name}` a view, or run the statements one after the other with `weir sql --file`"
                );
                return Err(SqlError::new(at, message));
            }
        }
        Ok(())
    }
}

impl Lower for Sink {
    fn needs(&self, _: &Needs, _: usize, input: &mut Needs) {
        input.watermarks |= self.waits_for_watermarks;
        (0..self.schema.fields().len()).for_each(|position| input.add_column(position));
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        let (name, sink) = (&self.table.name, self.table.sink(step.connectors)?);
        if let Some(updating) =
            step.inputs.iter().position(|input| input.retracts && !sink.accepts_retractions())
        {
            let message = format!(
                "table `{name}` is append-only, but this query updates or deletes rows that it has emitted; \
                 group by a window, write a changelog with 'format' = 'debezium-json', or upsert by a PRIMARY KEY \
                 into 'upsert-kafka' or 'jdbc'"
            );
            return Err(SqlError::new(self.inserts[updating], message));
        }
        if let Some(at) = self.on_conflict.filter(|_| sink.key_use() != KeyUse::Upserted) {
            let message =
                format!("ON CONFLICT is only for an upsert sink, and table `{name}` is none; remove it");
            return Err(SqlError::new(at, message));
        }
        let mut input = step.union(&Vec::from_iter(0..self.schema.fields().len()))?;
        if !self.table.required.is_empty() {
            let drops = step.configuration.drops_nulls;
            let check = RequireValues { table: name.clone(), columns: self.table.required.clone(), drops };
            let names: Vec<_> =
                check.columns.iter().map(|&i| self.table.schema.field(i).name().as_str()).collect();
            let verb = if drops { "drop rows without" } else { "require" };
            let (detail, layout) = (vec![format!("{verb}: {}", names.join(", "))], input.layout.clone());
            let identity = input.identity.stateless(None, Digest::of(("not null", name.as_str())));
            input =
                step.add(Blueprint::after(&input, "NotNull", detail, Arc::new(check), layout, identity))?;
        }
        let (input, edge) = upsert::by_key(step, input, &self.table.primary_key, sink.key_use())?;
        step.add(Blueprint {
            name: format!("Sink {name}"),
            detail: Vec::new(),
            identity: Identity::sink(&sink.identity(), name),
            kind: NodeKind::Sink(sink),
            inputs: vec![edge],
            retracts: input.retracts,
            singleton: input.singleton,
            layout: input.layout,
        })
    }
}

/// Fails the job on a NULL in one of `columns`, unless it `drops` such rows.
#[derive(Clone, Debug)]
struct RequireValues {
    table: String,
    columns: Vec<usize>,
    drops: bool,
}

impl OperatorFactory for RequireValues {
    fn create(&self, _: OperatorContext) -> weir_dataflow::Result<Box<dyn Operator>> {
        Ok(Box::new(self.clone()))
    }
}

impl Operator for RequireValues {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> weir_dataflow::Result<()> {
        let rows = batch.rows();
        match self.columns.iter().find(|&&column| rows.column(column).null_count() > 0) {
            Some(_) if self.drops => {
                let nulls = self.columns.iter().map(|&column| rows.column(column).nulls());
                let whole =
                    nulls.fold(None, |all: Option<NullBuffer>, own| NullBuffer::union(all.as_ref(), own));
                let kept =
                    whole.map(|whole| batch.filter(&BooleanArray::from(whole.into_inner()))).transpose()?;
                kept.filter(|kept| !kept.is_empty()).map_or(Ok(()), |kept| out.emit(kept))
            }
            Some(&column) => Err(Error::invalid(format!(
                "column `{}` of table `{}` is NOT NULL, but the query gave it a NULL; \
                 filter such rows out, or give them a value with COALESCE",
                rows.schema_ref().field(column).name(),
                self.table
            ))),
            None => out.emit(batch),
        }
    }
}
