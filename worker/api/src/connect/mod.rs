//! The connectors and formats of SQL, as sources and sinks of records.
//!
//! A record's fields are the table's columns, and the options are those of its `WITH` clause.
//!
//! ```no_run
//! use serde::{Deserialize, Serialize};
//! use weir::connect::Connector;
//! use weir::{Job, Settings, Timestamp, Watermarks};
//!
//! #[derive(Clone, Serialize, Deserialize)]
//! struct Order {
//!     item: String,
//!     note: Option<String>,
//!     at: Timestamp,
//! }
//!
//! # fn main() -> weir::Result<()> {
//! let job = Job::new(Settings::from_args());
//! let topic = Connector::new("kafka")
//!     .option("topic", "orders")
//!     .option("format", "json")
//!     .option("properties.bootstrap.servers", "kafka:9092")
//!     .option("scan.startup.mode", "earliest-offset")
//!     .metadata("at", "timestamp");
//! job.timed_source(topic, Watermarks::new(|order: &Order| order.at))
//!     .filter(|order| order.note.is_some())
//!     .sink(Connector::new("filesystem").option("path", "s3://shop/noted").option("format", "parquet"));
//! job.run()?;
//! # Ok(())
//! # }
//! ```

mod sink;
mod source;
mod table;

use std::collections::BTreeMap;

use crate::SqlType;

/// A table in another system. It is a source of any type whose fields are its columns, and a sink for one.
///
/// It has no `Debug`, since its options may hold secrets.
#[derive(Clone)]
#[must_use]
pub struct Connector {
    kind: String,
    name: String,
    /// With whether the value is known to be a secret.
    options: BTreeMap<String, (String, bool)>,
    primary_key: Vec<String>,
    partition_keys: Vec<String>,
    metadata: Vec<Metadata>,
    types: Vec<(String, SqlType)>,
}

#[derive(Clone)]
struct Metadata {
    field: String,
    key: String,
    is_written: bool,
}

/// A [`Connector`] as a source or a sink of [`Change`](crate::Change)s.
#[derive(Clone)]
#[must_use]
pub struct Changelog(Connector);

impl Connector {
    /// `kind` is what SQL's option `connector` would be, such as `kafka`, `filesystem` or `jdbc`.
    pub fn new(kind: &str) -> Self {
        Self {
            kind: kind.into(),
            name: kind.into(),
            options: BTreeMap::new(),
            primary_key: Vec::new(),
            partition_keys: Vec::new(),
            metadata: Vec::new(),
            types: Vec::new(),
        }
    }

    /// Gives the table a name. That is how `datagen` and `socket` sources find their positions again.
    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets an option. As in SQL, `${NAME}` is filled from the environment, and no message shows that text or
    /// the value of an option whose name tells of a secret.
    pub fn option(mut self, key: &str, value: impl ToString) -> Self {
        self.options.insert(key.into(), (value.to_string(), false));
        self
    }

    /// Sets an option to exactly `value`, which no message shows.
    pub fn secret_option(mut self, key: &str, value: impl Into<String>) -> Self {
        self.options.insert(key.into(), (value.into(), true));
        self
    }

    /// The fields that identify a row, by which a sink such as `upsert-kafka` or `jdbc` upserts.
    pub fn primary_key(self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { primary_key: fields.into_iter().map(Into::into).collect(), ..self }
    }

    /// The fields that name the folders of a `filesystem` table.
    pub fn partitioned_by(self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { partition_keys: fields.into_iter().map(Into::into).collect(), ..self }
    }

    /// Reads `field` from the metadata `key` and writes it there. It is then no part of the format's record.
    pub fn metadata(mut self, field: &str, key: &str) -> Self {
        self.metadata.push(Metadata { field: field.into(), key: key.into(), is_written: true });
        self
    }

    /// The same, but a sink leaves the field out, as SQL's `VIRTUAL` does.
    pub fn read_only_metadata(mut self, field: &str, key: &str) -> Self {
        self.metadata.push(Metadata { field: field.into(), key: key.into(), is_written: false });
        self
    }

    /// Stores `field` as another type than its own, such as an `f64` or a `String` as a DECIMAL, or
    /// milliseconds as a timestamp. A value that does not fit fails the job.
    pub fn column_type(mut self, field: &str, stored_as: SqlType) -> Self {
        self.types.push((field.into(), stored_as));
        self
    }

    /// Reads or writes updates and deletes too.
    ///
    /// A source of upserts keeps each key's row in state, so that every change holds a whole row. A sink with a
    /// primary key applies a key's changes in their order, provided that they all come from one task.
    pub fn changelog(self) -> Changelog {
        Changelog(self)
    }
}
