//! How a declared table becomes a source or a sink.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, SchemaRef};

use crate::{Error, Expression, Lookup, Options, Result, Sink, Source};

#[derive(Clone, Debug)]
pub struct Table {
    pub name: String,
    /// The physical columns, typed as [`types`](crate::types) describes.
    pub schema: SchemaRef,
    /// The same, but that each field, at any depth, is nullable only if it was declared so.
    pub declared: SchemaRef,
    /// Positions in `schema`. Empty if there is none.
    pub primary_key: Vec<usize>,
    /// The keys of the metadata that follows the physical columns in a sink's batches.
    pub written_metadata: Vec<String>,
    /// The columns of `PARTITIONED BY`.
    pub partition_keys: Vec<String>,
    /// A condition on the columns of `partition_keys`, in that order. A source may skip the partitions
    /// for which it is not true, as the job would drop their rows.
    pub partition_filter: Option<Arc<dyn Expression>>,
    pub range_filter: Option<RangeFilter>,
    /// Every option but `connector`.
    pub options: Options,
}

impl Table {
    /// A table with no keys, filters or metadata.
    pub fn new(name: String, schema: SchemaRef, options: Options) -> Self {
        Self {
            name,
            declared: schema.clone(),
            schema,
            primary_key: Vec::new(),
            written_metadata: Vec::new(),
            partition_keys: Vec::new(),
            partition_filter: None,
            range_filter: None,
            options,
        }
    }
}

/// Tells from the least and the greatest values in some rows whether the job would drop them all.
#[derive(Clone, Debug)]
pub struct RangeFilter {
    /// Physical columns.
    pub columns: Vec<FieldRef>,
    /// Takes the least and the greatest of the first column, then those of the second, and so on, or NULL
    /// where they are not known. The rows may be skipped only if it is FALSE.
    pub may_pass: Arc<dyn Expression>,
}

/// The key of the metadata in which a source hands on a record that it cannot read. It is a ROW, and NULL
/// for every other record. Such a row is an insert, and its physical columns are NULL.
pub const DEAD_LETTER: &str = "dead-letter";

/// The name of the field that holds the metadata `key`.
pub fn metadata_name(key: &str) -> String {
    format!("METADATA '{key}'")
}

/// The inverse of [`metadata_name`]. `None` for a physical column.
pub fn metadata_key(name: &str) -> Option<&str> {
    name.strip_prefix("METADATA '")?.strip_suffix('\'')
}

/// The methods run while a job is planned, in every process. They check the options, refuse by name
/// those they do not know, and do no I/O.
pub trait Connector: Send + Sync {
    /// The value of the `connector` option that selects this one.
    fn name(&self) -> &'static str;

    /// The options that only tune Flink's connector. The planner takes them out, with a notice.
    fn tuning_options(&self) -> &'static [&'static str] {
        &[]
    }

    /// The keys that a `METADATA` column of `table` can read, with their types.
    fn metadata(&self, _table: Table) -> Result<Vec<(String, DataType)>> {
        Ok(Vec::new())
    }

    /// The same for those that a sink can write.
    fn writable_metadata(&self) -> Vec<(String, DataType)> {
        Vec::new()
    }

    /// `wanted` is the table's schema less the columns, and the fields of nested rows, that the job
    /// does not use, and then the [metadata](metadata_name) that it uses. It may be empty. The source's
    /// batches have exactly that schema.
    fn source(&self, table: Table, wanted: SchemaRef) -> Result<Arc<dyn Source>>;

    /// Finds rows with the `wanted` columns by those of them at `keys`.
    fn lookup(&self, _table: Table, _wanted: SchemaRef, _keys: Vec<usize>) -> Result<Arc<dyn Lookup>> {
        let name = self.name();
        Err(Error::invalid(format!(
            "connector '{name}' cannot look rows up; join without FOR SYSTEM_TIME AS OF"
        )))
    }

    /// The sink's batches have the table's columns, and then its written metadata.
    fn sink(&self, table: Table) -> Result<Arc<dyn Sink>>;
}
