//! A declared table: what its connector needs to read or write it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use sqlparser::ast::Ident;
use sqlparser::tokenizer::Location;
use weir_dataflow::{
    Connector, DEAD_LETTER, Expression, Lookup, Options, RangeFilter, Sink, Source, metadata_name,
};

use crate::error::{Result, SqlError, suggestion};

/// The options of any connector that only tune Flink.
const TUNING_OPTIONS: [&str; 2] = ["scan.parallelism", "sink.parallelism"];

/// Two tables are equal only if one statement declared them, and hints gave them the same options.
pub struct Table {
    pub name: String,
    pub at: Location,
    /// The physical columns.
    pub schema: SchemaRef,
    /// See [`weir_dataflow::Table::declared`].
    pub declared: SchemaRef,
    /// The positions of the physical columns that are `NOT NULL`.
    pub required: Vec<usize>,
    /// Positions among the physical columns. Empty if there is none.
    pub primary_key: Vec<usize>,
    pub metadata: Vec<MetadataColumn>,
    pub partition_keys: Vec<String>,
    pub options: Vec<TableOption>,
}

pub struct MetadataColumn {
    pub name: Ident,
    pub key: String,
    /// Unless it is VIRTUAL: its place among the columns that an INSERT fills, and its type.
    pub written: Option<(usize, DataType)>,
}

#[derive(Clone)]
pub struct TableOption {
    pub at: Location,
    pub key: String,
    /// With its variables filled in.
    pub value: String,
    /// One of those was not set.
    pub stands_in: bool,
}

impl Table {
    pub fn option(&self, key: &str) -> Option<&TableOption> {
        self.options.iter().find(|option| option.key == key)
    }

    /// The filters are those of a [`weir_dataflow::Table`].
    pub fn pruned_source(
        &self,
        connectors: &[Arc<dyn Connector>],
        wanted: SchemaRef,
        partition_filter: Option<Arc<dyn Expression>>,
        range_filter: Option<RangeFilter>,
    ) -> Result<Arc<dyn Source>> {
        self.check_metadata(connectors)?;
        let (connector, table) = self.connect(connectors)?;
        let table = weir_dataflow::Table { partition_filter, range_filter, ..table };
        connector.source(table, wanted).map_err(|error| self.refusal(&error.message))
    }

    /// The keys that the connector can read, with their types. It is asked only if a column wants one.
    pub fn offered_metadata(&self, connectors: &[Arc<dyn Connector>]) -> Result<Vec<(String, DataType)>> {
        if self.metadata.is_empty() {
            return Ok(Vec::new());
        }
        let (connector, table) = self.connect(connectors)?;
        connector.metadata(table).map_err(|error| self.refusal(&error.message))
    }

    fn check_metadata(&self, connectors: &[Arc<dyn Connector>]) -> Result<()> {
        let offered: Vec<_> = self.offered_metadata(connectors)?.into_iter().map(|(key, _)| key).collect();
        // A connector without dead letters refuses their option.
        let is_unknown =
            |column: &&MetadataColumn| column.key != DEAD_LETTER && !offered.contains(&column.key);
        let Some(column) = self.metadata.iter().find(is_unknown) else { return Ok(()) };
        let known = if offered.is_empty() { "none".into() } else { offered.join(", ") };
        let message = format!("table `{}` has no metadata '{}'; it has: {known}", self.name, column.key);
        Err(SqlError::new(column.name.span.start, message))
    }

    /// The keys of the options that have no effect in weir.
    pub fn tuning_options(&self, connectors: &[Arc<dyn Connector>]) -> impl Iterator<Item = &str> {
        let named = self.option("connector");
        let connector = connectors.iter().find(|it| named.is_some_and(|named| named.value == it.name()));
        let own = connector.map_or(&[][..], |connector| connector.tuning_options());
        let keys = self.options.iter().map(|option| option.key.as_str());
        keys.filter(move |key| TUNING_OPTIONS.contains(key) || own.contains(key))
    }

    pub fn lookup(
        &self,
        connectors: &[Arc<dyn Connector>],
        wanted: SchemaRef,
        keys: Vec<usize>,
    ) -> Result<Arc<dyn Lookup>> {
        self.check_metadata(connectors)?;
        let (connector, table) = self.connect(connectors)?;
        connector.lookup(table, wanted, keys).map_err(|error| self.refusal(&error.message))
    }

    /// The columns of a sink's batches: the physical ones, and then the metadata that is not VIRTUAL.
    pub fn written_schema(&self, connectors: &[Arc<dyn Connector>], at: Location) -> Result<SchemaRef> {
        let mut fields = self.schema.fields().to_vec();
        for MetadataColumn { name, key, .. } in self.metadata.iter().filter(|column| column.written.is_some())
        {
            let mut writable = self.connect(connectors)?.0.writable_metadata().into_iter();
            let Some((_, data_type)) = writable.find(|(known, _)| known == key) else {
                let name = &name.value;
                let message = format!(
                    "column `{name}` would write the metadata '{key}', which is read-only; declare it VIRTUAL"
                );
                return Err(SqlError::new(at, message));
            };
            fields.push(Field::new(metadata_name(key), data_type, true).into());
        }
        Ok(Arc::new(Schema::new(fields)))
    }

    pub fn sink(&self, connectors: &[Arc<dyn Connector>]) -> Result<Arc<dyn Sink>> {
        let (connector, table) = self.connect(connectors)?;
        connector.sink(table).map_err(|error| self.refusal(&error.message))
    }

    fn connect<'a>(
        &self,
        connectors: &'a [Arc<dyn Connector>],
    ) -> Result<(&'a dyn Connector, weir_dataflow::Table)> {
        let own =
            self.options.iter().filter(|option| !option.key.starts_with(crate::rel::time::WATERMARK_OPTIONS));
        let mut options: Options = own.map(|option| (&option.key, &option.value)).collect();
        self.options
            .iter()
            .filter(|option| option.stands_in)
            .for_each(|option| options.stands_in(&option.key));
        self.tuning_options(connectors).for_each(|key| _ = options.take(key));
        let wanted = options.require("connector").map_err(|error| self.refusal(&error.message))?;
        let Some(connector) = connectors.iter().find(|connector| connector.name() == wanted) else {
            let names: Vec<_> = connectors.iter().map(|connector| connector.name()).collect();
            let mut remedy = suggestion(&wanted, names.iter().copied());
            if remedy.is_empty() {
                remedy = format!("; the connectors are: {}", names.join(", "));
            }
            return Err(self.refusal(&format!("option 'connector' is '{wanted}', which is unknown{remedy}")));
        };
        let written = self.metadata.iter().filter(|column| column.written.is_some());
        let table = weir_dataflow::Table {
            declared: self.declared.clone(),
            primary_key: self.primary_key.clone(),
            written_metadata: written.map(|column| column.key.clone()).collect(),
            partition_keys: self.partition_keys.clone(),
            ..weir_dataflow::Table::new(self.name.clone(), self.schema.clone(), options)
        };
        Ok((connector.as_ref(), table))
    }

    /// Points at the first option that `message` names, or else at the table.
    fn refusal(&self, message: &str) -> SqlError {
        let named = self
            .options
            .iter()
            .filter_map(|option| Some((message.find(&format!("'{}'", option.key))?, option.at)));
        let at = named.min().map_or(self.at, |(_, at)| at);
        SqlError::new(at, format!("table `{}`: {message}", self.name))
    }
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        let same = |(a, b): (&TableOption, &TableOption)| a.key == b.key && a.value == b.value;
        self.at == other.at
            && self.options.len() == other.options.len()
            && self.options.iter().zip(&other.options).all(same)
    }
}

impl Eq for Table {}

impl Hash for Table {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.at.hash(state);
    }
}
