//! Declares to a connector the table that a Rust type stands for.
//!
//! Invariant: as in SQL, every option is acted on or refused, and no error shows a secret value.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use serde::de::DeserializeOwned;
use weir_dataflow::{DEAD_LETTER, Error, Options, Result, Secrets, Sink, Source, Table, metadata_name};

use super::Connector;
use crate::row::{Origin, Reader, RowType, Writer};

/// The options that the SQL planner acts on, by how they start, and what takes their place.
const PLANNED: [(&str, &str); 2] = [
    ("scan.watermark.", "give the stream a watermark strategy"),
    ("scan.dead-letter.", "declare the table in SQL, or set 'scan.bad-records' = 'skip'"),
];

pub struct Readable<T> {
    pub source: Arc<dyn Source>,
    pub schema: SchemaRef,
    pub reader: Reader<T>,
    pub key: Vec<usize>,
}

pub struct Writable<T> {
    pub sink: Arc<dyn Sink>,
    pub schema: SchemaRef,
    pub writer: Writer<T>,
    pub key: Vec<usize>,
}

/// A column under the name that its connector knows, and under that of its field.
type Column = (String, Field);

impl Connector {
    pub(super) fn readable<T: DeserializeOwned>(&self, secrets: &mut Secrets) -> Result<Readable<T>> {
        self.declare(secrets, |connector, table, row: RowType<T>| {
            let offered =
                if self.metadata.is_empty() { Vec::new() } else { connector.metadata(table.clone())? };
            let (schema, fields) = self.columns(&table, &offered, true)?;
            let (reader, key) = (row.reader(&fields, Origin::Declared)?, table.primary_key.clone());
            Ok(Readable { source: connector.source(table, schema.clone())?, schema, reader, key })
        })
    }

    pub(super) fn writable<T: DeserializeOwned>(&self, secrets: &mut Secrets) -> Result<Writable<T>> {
        self.declare(secrets, |connector, mut table, row: RowType<T>| {
            let (schema, fields) = self.columns(&table, &connector.writable_metadata(), false)?;
            table.written_metadata =
                self.metadata.iter().filter(|it| it.is_written).map(|it| it.key.clone()).collect();
            let (writer, key) = (row.writer(&fields)?, table.primary_key.clone());
            Ok(Writable { sink: connector.sink(table)?, schema, writer, key })
        })
    }

    fn declare<T: DeserializeOwned, R>(
        &self,
        secrets: &mut Secrets,
        then: impl FnOnce(&dyn weir_dataflow::Connector, Table, RowType<T>) -> Result<R>,
    ) -> Result<R> {
        let declared = self.builtin().and_then(|connector| {
            let (options, row) = (self.filled_options(&*connector, secrets)?, RowType::new()?);
            then(&*connector, self.table(&row, options)?, row)
        });
        declared.map_err(|error| Error { message: secrets.hide(&error.message), ..error })
    }

    fn builtin(&self) -> Result<Arc<dyn weir_dataflow::Connector>> {
        let (all, kind) = (weir_connectors::builtin(), &self.kind);
        all.iter().find(|connector| connector.name() == kind).cloned().ok_or_else(|| {
            let remedy = match kind.as_str() {
                "kafka" | "upsert-kafka" => "turn on weir's cargo feature `kafka`".into(),
                _ => format!("there are: {}", Vec::from_iter(all.iter().map(|it| it.name())).join(", ")),
            };
            Error::invalid(format!("there is no connector '{kind}'; {remedy}"))
        })
    }

    fn filled_options(
        &self,
        connector: &dyn weir_dataflow::Connector,
        secrets: &mut Secrets,
    ) -> Result<Options> {
        let mut filled = BTreeMap::new();
        for (key, (value, is_secret)) in &self.options {
            if let Some((_, remedy)) = PLANNED.iter().find(|(start, _)| key.starts_with(start)) {
                return Err(Error::invalid(format!("option '{key}' is only for SQL; {remedy}")));
            }
            if connector.tuning_options().contains(&key.as_str()) {
                return Err(Error::invalid(format!("option '{key}' only tunes Flink; remove it")));
            }
            if *is_secret {
                secrets.add(value, "******");
                filled.insert(key, value.clone());
            } else {
                filled.insert(key, secrets.fill(key, value, |name| std::env::var(name).ok())?);
            }
        }
        Ok(filled.into_iter().collect())
    }

    fn table<T>(&self, row: &RowType<T>, options: Options) -> Result<Table> {
        let (mut held, mut declared) = (row.columns(), row.declared());
        for (field, sql_type) in &self.types {
            let (position, data_type) = (row.position(field)?, sql_type.data_type()?);
            held[position].set_data_type(data_type.clone());
            declared[position].set_data_type(data_type);
        }
        for (index, metadata) in self.metadata.iter().enumerate() {
            row.position(&metadata.field)?;
            let is_earlier = |it: &super::Metadata| it.field == metadata.field || it.key == metadata.key;
            if self.metadata[..index].iter().any(is_earlier) {
                return Err(Error::invalid(format!(
                    "the metadata of field `{}` is given twice",
                    metadata.field
                )));
            }
        }
        let is_physical = |field: &Field| self.metadata.iter().all(|it| it.field != *field.name());
        held.retain(is_physical);
        declared.retain(is_physical);
        if held.is_empty() {
            return Err(Error::invalid("at least one field must be no metadata"));
        }
        let schema = Arc::new(Schema::new(held));
        let position = |name: &String| {
            row.position(name)?;
            schema
                .index_of(name)
                .map_err(|_| Error::invalid(format!("`{name}` is metadata, so it is no key")))
        };
        self.partition_keys.iter().try_for_each(|key| position(key).map(drop))?;
        let primary_key: Vec<_> = self.primary_key.iter().map(position).collect::<Result<_>>()?;
        if let Some(&key) = primary_key.iter().find(|&&key| declared[key].is_nullable()) {
            let name = declared[key].name();
            return Err(Error::invalid(format!("`{name}` is in the primary key, so it cannot be an Option")));
        }
        Ok(Table {
            declared: Arc::new(Schema::new(declared)),
            primary_key,
            partition_keys: self.partition_keys.clone(),
            ..Table::new(self.name.clone(), schema, options)
        })
    }

    /// The physical columns and then the metadata: as batches name them, and as the Rust type does.
    fn columns(
        &self,
        table: &Table,
        offered: &[(String, DataType)],
        reads: bool,
    ) -> Result<(SchemaRef, Fields)> {
        let physical = table.schema.fields().iter().map(|field| (field.name().clone(), (**field).clone()));
        let mut columns: Vec<Column> = physical.collect();
        let offered = || offered.iter().filter(|(key, _)| key != DEAD_LETTER);
        for metadata in self.metadata.iter().filter(|it| reads || it.is_written) {
            let Some((key, data_type)) = offered().find(|(key, _)| *key == metadata.key) else {
                let known = Vec::from_iter(offered().map(|(key, _)| key.as_str())).join(", ");
                let (key, known) = (&metadata.key, if known.is_empty() { "none" } else { &known });
                return Err(Error::invalid(match reads {
                    true => format!("there is no metadata '{key}'; there is: {known}"),
                    false => {
                        format!("metadata '{key}' cannot be written; use `read_only_metadata`")
                    }
                }));
            };
            columns.push((metadata_name(key), Field::new(&metadata.field, data_type.clone(), true)));
        }
        let batches = Vec::from_iter(columns.iter().map(|(name, field)| field.clone().with_name(name)));
        Ok((Arc::new(Schema::new(batches)), columns.into_iter().map(|(_, field)| field).collect()))
    }
}
