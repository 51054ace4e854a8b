//! INSERT: a query's columns are matched to the table's by position, and cast to their types.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::Expr;
use sqlparser::ast::{self, Ident, SetExpr};
use sqlparser::tokenizer::Location;
use weir_dataflow::types::sql_name;

use super::scalar::Scope;
use super::{Binder, check, query};
use crate::error::{Result, SqlError, suggestion};
use crate::expr;
use crate::parse::ast::Insert;
use crate::rel::{self, Column, RelId, Sink};
use crate::table::Table;

/// The values of a PARTITION clause, by column.
type Fixed = HashMap<String, Expr>;

impl Binder {
    pub(super) fn insert(&mut self, insert: Insert) -> Result<()> {
        let at = insert.table[0].span.start;
        let definition = self.hinted(&insert.table, "INSERT")?;
        let table = self.table(&definition)?;
        let fixed = self.static_partition(&table, &insert.partition)?;
        let written = table.written_schema(&self.connectors, at)?;
        let targets = targets(&table, &insert.columns, &fixed, at)?;
        let query_at = query::start(&insert.query.body);
        let rows = match insert.query.body.as_ref() {
            SetExpr::Values(values)
                if insert.query.with.is_none()
                    && insert.query.order_by.is_none()
                    && insert.query.limit_clause.is_none()
                    && insert.query.fetch.is_none() =>
            {
                check::query(&insert.query)?;
                self.values(values, Some(&targets))?
            }
            _ => self.outermost_query(*insert.query)?,
        };
        let rows = self.assigned((&table, &written), &targets, &fixed, rows, query_at)?;
        self.write(table, written, rows, at, insert.on_conflict);
        Ok(())
    }

    /// The INSERT of a CREATE TABLE AS, which fills the columns `names`.
    pub(super) fn insert_selected(
        &mut self,
        table: Arc<Table>,
        names: &[Ident],
        rows: RelId,
        query_at: Location,
    ) -> Result<()> {
        let (at, fixed) = (table.at, Fixed::new());
        let (written, targets) =
            (table.written_schema(&self.connectors, at)?, targets(&table, names, &fixed, at)?);
        let rows = self.assigned((&table, &written), &targets, &fixed, rows, query_at)?;
        self.write(table, written, rows, at, None);
        Ok(())
    }

    /// Unlike a query's column, such a value may be of any type that can be cast.
    fn static_partition(&self, table: &Table, partition: &[(Ident, ast::Expr)]) -> Result<Fixed> {
        check::distinct(partition.iter().map(|(name, _)| name))?;
        let (session, mut fixed) = (&self.configuration.session, Fixed::new());
        for (name, value) in partition {
            let (at, name) = (name.span.start, &name.value);
            let Some((_, field)) =
                table.schema.fields().find(name).filter(|_| table.partition_keys.contains(name))
            else {
                let message = format!("`{name}` is not in the PARTITIONED BY of table `{}`", table.name);
                return Err(SqlError::new(at, message));
            };
            let value =
                Scope::new(session, "PARTITION", &[])?.scalar(value).map_err(|error| error.within(at))?;
            let value = session.cast(value, field.data_type(), &DFSchema::empty());
            fixed.insert(name.clone(), value.map_err(|error| SqlError::from(error).within(at))?);
        }
        Ok(fixed)
    }

    /// `rows`, whose columns are for `targets`, with exactly the columns that are `written`.
    fn assigned(
        &mut self,
        (table, written): (&Table, &Schema),
        targets: &[Column],
        fixed: &Fixed,
        rows: RelId,
        at: Location,
    ) -> Result<RelId> {
        let types: Vec<_> = self.rels[rows].columns.iter().map(|column| column.data_type.clone()).collect();
        check_assignable(&types, targets, at)?;
        let schema = self.rels[rows].schema()?;
        let (session, metadata) = (&self.configuration.session, written_metadata(table).map(|(_, it)| it));
        let declared = Column::all_of(&table.schema).into_iter().chain(metadata);
        let outputs = declared.zip(written.fields()).map(|(column, field)| {
            let given = targets.iter().position(|target| target.name == column.name).map(rel::column);
            let value = given.or_else(|| fixed.get(&column.name).cloned());
            let value = value.unwrap_or(Expr::Literal(ScalarValue::Null, None));
            let value = session.cast(value, &column.data_type, &schema)?;
            Ok((field.name().clone(), session.cast(value, field.data_type(), &schema)?))
        });
        self.rels.calc(rows, None, outputs.collect::<Result<_>>()?, at)
    }

    fn write(
        &mut self,
        table: Arc<Table>,
        schema: SchemaRef,
        rows: RelId,
        at: Location,
        on_conflict: Option<Location>,
    ) {
        if let Some((sink, inputs)) = self.sinks.iter_mut().find(|(sink, _)| sink.table == table) {
            sink.inserts.push(at);
            sink.on_conflict = sink.on_conflict.or(on_conflict);
            inputs.push(rows);
            return;
        }
        let waits_for_watermarks = table.sink(&self.connectors).is_ok_and(|sink| sink.waits_for_watermarks());
        self.sinks
            .push((Sink { table, schema, inserts: vec![at], on_conflict, waits_for_watermarks }, vec![rows]));
    }
}

/// The metadata columns that an INSERT fills, with their places among all that it does.
fn written_metadata(table: &Table) -> impl Iterator<Item = (usize, Column)> {
    table.metadata.iter().filter_map(|column| {
        let (place, data_type) = column.written.clone()?;
        Some((place, Column::new(column.name.value.clone(), data_type)))
    })
}

/// The columns that the query must fill: those that are listed, or else all that are written but the `fixed`.
fn targets(table: &Table, listed: &[Ident], fixed: &Fixed, at: Location) -> Result<Vec<Column>> {
    let mut all = Column::all_of(&table.schema);
    written_metadata(table).for_each(|(place, column)| all.insert(place, column));
    all.retain(|column| !fixed.contains_key(&column.name));
    if listed.is_empty() {
        return Ok(all);
    }
    check::distinct(listed)?;
    let find = |Ident { value: name, span, .. }: &Ident| {
        if fixed.contains_key(name) {
            return Err(SqlError::new(
                span.start,
                format!("column `{name}` has its value in PARTITION already"),
            ));
        }
        all.iter().find(|column| column.name == *name).cloned().ok_or_else(|| {
            let remedy = suggestion(name, all.iter().map(|column| column.name.as_str()));
            SqlError::new(
                span.start,
                format!("table `{}` has no physical column `{name}`{remedy}", table.name),
            )
        })
    };
    let targets: Vec<_> = listed.iter().map(find).collect::<Result<_>>()?;
    let mut required = table.required.iter().map(|&position| table.schema.field(position).name());
    match required
        .find(|&name| !fixed.contains_key(name) && targets.iter().all(|target| target.name != *name))
    {
        Some(name) => Err(SqlError::new(at, format!("column `{name}` is NOT NULL, so it must be listed"))),
        None => Ok(targets),
    }
}

pub fn check_assignable(types: &[DataType], targets: &[Column], at: Location) -> Result<()> {
    if types.len() != targets.len() {
        let names: Vec<_> = targets.iter().map(|target| target.name.as_str()).collect();
        let (given, wanted) = (types.len(), targets.len());
        return Err(SqlError::new(
            at,
            format!("this gives {given} columns, but the INSERT needs {wanted}: {}", names.join(", ")),
        ));
    }
    for (position, (given, target)) in types.iter().zip(targets).enumerate() {
        if !expr::may_assign(given, &target.data_type) {
            let (name, wanted, given) = (&target.name, sql_name(&target.data_type), sql_name(given));
            let number = position + 1;
            let message = format!(
                "column `{name}` of the table is {wanted}, but column {number} here is {given}; \
                 columns match by position, so reorder them or add a CAST"
            );
            return Err(SqlError::new(at, message));
        }
    }
    Ok(())
}
