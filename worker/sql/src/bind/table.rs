//! CREATE TABLE. Reading a table is a scan of its physical columns and its metadata, and then the rest.

use std::rc::Rc;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use datafusion_expr::{Expr, ExprSchemable};
use sqlparser::ast::{Ident, Spanned};
use weir_dataflow::types::sql_name;
use weir_dataflow::{DEAD_LETTER, metadata_name};

use super::catalog::Object;
use super::definition::{Definition, filled};
use super::scalar::Scope;
use super::{Binder, check, dead_letters, query};
use crate::error::{Result, SqlError, suggestion};
use crate::limits::MAX_COLUMNS;
use crate::parse::ast::{ColumnDef, ColumnKind, CreateTable, Origin};
use crate::rel::{self, Column, RelId, Scan, Watermark};
use crate::table::{MetadataColumn, Table};
use crate::variables::Variables;

impl Binder {
    pub(super) fn create_table(&mut self, create: CreateTable, variables: &mut Variables) -> Result<()> {
        let CreateTable { creation, elements, partition_keys, options, origin } = create;
        let (name, options) = (creation.name[creation.name.len() - 1].clone(), filled(&options, variables)?);
        let key = self.catalog.place(&creation, false)?;
        check::distinct(elements.columns.iter().map(|column| &column.name))?;
        let mut definition = Definition { name, elements, partition_keys, options };
        match origin {
            Origin::Nothing => {}
            Origin::Like(base, merges) => {
                definition =
                    Definition::clone(&self.catalog.table(&base, "LIKE")?.1).like(definition, &merges)?;
            }
            Origin::Query { query, order } => {
                let (span, query_at) = (definition.name.span, query::start(&query.body));
                let rows = self.outermost_query(*query)?;
                let selected = &self.rels[rows].columns;
                definition.add_selected(selected, &order)?;
                let names: Vec<_> =
                    selected.iter().map(|column| Ident::with_span(span, &column.name)).collect();
                if key.is_some() {
                    let table = self.table(&definition)?;
                    self.insert_selected(table, &names, rows, query_at)?;
                }
            }
        }
        if let Some(key) = key {
            let rows = self.read(&definition)?;
            self.catalog.put(key, Object::Table(Rc::new(definition)), rows);
        }
        Ok(())
    }

    /// What the connector needs to know of a table.
    pub(super) fn table(&mut self, definition: &Definition) -> Result<Arc<Table>> {
        let Definition { name, elements, partition_keys, options } = definition;
        if elements.columns.len() > MAX_COLUMNS {
            let message =
                format!("this has {} columns, and the limit is {MAX_COLUMNS}", elements.columns.len());
            return Err(SqlError::new(name.span.start, message));
        }
        check::distinct(elements.columns.iter().map(|column| &column.name))?;
        let (mut fields, mut required, mut metadata) = (Vec::new(), Vec::new(), Vec::<MetadataColumn>::new());
        let mut declared = Vec::new();
        for ColumnDef { name, kind, .. } in &elements.columns {
            match kind {
                ColumnKind::Physical { data_type, declared: marked, not_null } => {
                    declared.push(Field::new(&name.value, marked.clone(), true));
                    required.extend(not_null.then_some(fields.len()));
                    fields.push(storable(name, data_type)?);
                }
                ColumnKind::Metadata { key, .. } if key == DEAD_LETTER => {
                    let message =
                        format!("dead letters are no column; name their table in '{}'", dead_letters::OPTION);
                    return Err(SqlError::new(name.span.start, message));
                }
                ColumnKind::Metadata { key, .. } if metadata.iter().any(|other| other.key == *key) => {
                    let message =
                        format!("two columns read the metadata '{key}'; compute one from the other");
                    return Err(SqlError::new(name.span.start, message));
                }
                ColumnKind::Metadata { key, is_virtual, data_type } => {
                    let place = fields.len() + metadata.iter().filter(|it| it.written.is_some()).count();
                    let written = (!is_virtual).then(|| (place, data_type.clone()));
                    metadata.push(MetadataColumn { name: name.clone(), key: key.clone(), written });
                }
                ColumnKind::Computed(_) => {}
            }
        }
        let (schema, at) = (Arc::new(Schema::new(fields)), name.span.start);
        if schema.fields().is_empty() {
            return Err(SqlError::new(at, "a table needs at least one physical column"));
        }
        let primary_key =
            positions(&schema, elements.primary_key.as_ref().map_or(&[][..], |key| &key.columns))?;
        required.retain(|position| !primary_key.contains(position));
        let required = [&primary_key[..], &required].concat();
        required.iter().for_each(|&position| declared[position].set_nullable(false));
        let declared = Arc::new(Schema::new(declared));
        if options.iter().any(|option| option.key == dead_letters::OPTION) {
            metadata.push(MetadataColumn { name: name.clone(), key: DEAD_LETTER.into(), written: None });
        }
        positions(&schema, partition_keys)?;
        let partition_keys = partition_keys.iter().map(|key| key.value.clone()).collect();
        let (name, options) = (name.value.clone(), options.clone());
        let table =
            Table { name, at, schema, declared, required, primary_key, metadata, partition_keys, options };
        self.tuning_options.extend(table.tuning_options(&self.connectors).map(String::from));
        Ok(Arc::new(table))
    }

    /// The source itself computes the event time, since it needs that for its watermarks. The other
    /// computed columns come after it, where a filter can run first.
    pub(super) fn read(&mut self, definition: &Definition) -> Result<RelId> {
        let (table, elements) = (self.table(definition)?, &definition.elements);
        let mut scanned = Column::all_of(&table.schema);
        let (mut stored, mut values, mut physical) = (Vec::new(), Vec::new(), 0..);
        // A table that is never read need not have a connector, so the scan is the one to complain.
        let offered = table.offered_metadata(&self.connectors).unwrap_or_default();
        for ColumnDef { name, kind, .. } in &elements.columns {
            let (value, data_type) = match kind {
                ColumnKind::Physical { data_type, .. } => {
                    (rel::column(physical.next().unwrap_or_default()), data_type)
                }
                ColumnKind::Metadata { data_type, key, .. } => {
                    let given =
                        offered.iter().find(|(known, _)| known == key).map_or(data_type, |(_, given)| given);
                    scanned.push(Column::new(metadata_name(key), given.clone()));
                    let (value, schema) = (rel::column(scanned.len() - 1), rel::schema(&scanned)?);
                    let cast = self.configuration.session.cast(value, data_type, &schema);
                    (cast.map_err(|error| SqlError::from(error).within(name.span.start))?, data_type)
                }
                ColumnKind::Computed(_) => continue,
            };
            stored.push(Column::new(name.value.clone(), data_type.clone()));
            values.push(value);
        }
        let letters = table.option(dead_letters::OPTION).map(|option| {
            let offered = offered.iter().find(|(key, _)| key == DEAD_LETTER);
            let data_type = offered.map_or(DataType::Null, |(_, data_type)| data_type.clone());
            scanned.push(Column::new(metadata_name(DEAD_LETTER), data_type));
            (scanned.len() - 1, option.clone())
        });

        let scope = Scope::new(&self.configuration.session, &table.name, &stored)?;
        let schema = rel::schema(&scanned)?;
        let (mut declared, mut outputs, mut next) = (Vec::new(), Vec::new(), 0..);
        for column in &elements.columns {
            let value = match &column.kind {
                ColumnKind::Computed(sql) => {
                    scope.scalar(&sql.expr).map_err(|error| error.within(column.name.span.start))?
                }
                _ => rel::column(next.next().unwrap_or_default()),
            };
            let value = rel::substitute(value, &values)?;
            declared.push(Column::new(column.name.value.clone(), value.get_type(&schema)?));
            outputs.push(value);
        }
        let mut scan = Scan { table: table.clone(), computed_time: None, watermark: None };
        if let Some((name, rule)) = &elements.watermark {
            let time = time_column(&declared, name)?;
            rel::time::check_event_time(&outputs[time], name.span.start)?;
            if !matches!(elements.columns[time].kind, ColumnKind::Physical { .. }) {
                scan.computed_time = Some(std::mem::replace(&mut outputs[time], rel::column(scanned.len())));
                scanned.push(declared[time].clone());
            }
            let rule = self
                .watermark_rule(&table.name, &declared, &rule.expr)
                .map_err(|error| error.within(name.span.start))?;
            let time = rel::position(&outputs[time]).unwrap_or_default();
            scan.watermark = Some(Watermark { time, rule: rel::substitute(rule, &outputs)? });
        }
        let mut scan = self.rels.scan(scan, scanned)?;
        if let Some((column, option)) = letters {
            self.dead_letters.insert(scan, (column, option));
            scan = self.rels.sift(scan, column, false, table.at)?;
        }
        let may_repeat = self.configuration.cdc_events_duplicate;
        let source = (may_repeat || !table.primary_key.is_empty() || self.rels.is_batch())
            .then(|| table.pruned_source(&self.connectors, Arc::new(Schema::empty()), None, None));
        if let Some(Ok(source)) = source {
            if source.emits_upserts() || may_repeat && source.retracts() {
                scan = self.rels.normalize(scan, table.primary_key.clone(), table.at)?;
            }
            if self.rels.is_batch() && (source.emits_upserts() || source.retracts()) {
                scan = self.rels.net(scan, table.clone())?;
            }
        }
        self.rels.calc(
            scan,
            None,
            declared.into_iter().map(|column| column.name).zip(outputs).collect(),
            table.at,
        )
    }

    fn watermark_rule(&self, table: &str, columns: &[Column], sql: &sqlparser::ast::Expr) -> Result<Expr> {
        let rule = Scope::new(&self.configuration.session, table, columns)?.scalar(sql)?;
        match rule.get_type(&rel::schema(columns)?)? {
            DataType::Timestamp(..) => Ok(rule),
            other => Err(SqlError::new(
                sql.span().start,
                format!("a watermark must be a TIMESTAMP, not {}", sql_name(&other)),
            )),
        }
    }
}

fn storable(name: &Ident, data_type: &DataType) -> Result<Field> {
    if matches!(data_type, DataType::Null | DataType::Duration(_) | DataType::Interval(_)) {
        let message = format!(
            "column `{}` has the type {}, which a table cannot hold",
            name.value,
            sql_name(data_type)
        );
        return Err(SqlError::new(name.span.start, message));
    }
    Ok(Field::new(&name.value, data_type.clone(), true))
}

fn positions(schema: &Schema, names: &[Ident]) -> Result<Vec<usize>> {
    check::distinct(names)?;
    let position = |name: &Ident| {
        schema.fields().find(&name.value).map(|(position, _)| position).ok_or_else(|| {
            let remedy = suggestion(&name.value, schema.fields().iter().map(|field| field.name().as_str()));
            SqlError::new(
                name.span.start,
                format!("the table has no physical column `{}`{remedy}", name.value),
            )
        })
    };
    names.iter().map(position).collect()
}

fn time_column(columns: &[Column], name: &Ident) -> Result<usize> {
    let refuse = |message| Err(SqlError::new(name.span.start, message));
    let Some(position) = columns.iter().position(|column| column.name == name.value) else {
        let remedy = suggestion(&name.value, columns.iter().map(|column| column.name.as_str()));
        return refuse(format!("the table has no column `{}`{remedy}", name.value));
    };
    match &columns[position].data_type {
        DataType::Timestamp(TimeUnit::Second | TimeUnit::Millisecond, _) => Ok(position),
        other => refuse(format!(
            "a WATERMARK needs a TIMESTAMP(3) or TIMESTAMP_LTZ(3), but `{}` is {}",
            name.value,
            sql_name(other)
        )),
    }
}
