//! Files on local disk, S3 or HDFS, as a source and as an exactly-once sink.
//!
//! One table can be both, so either use checks all of the options.

mod location;
mod partition;
mod remote;
mod sink;
mod source;

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use object_store::aws::AmazonS3Builder;
use regex::bytes::Regex;
use weir_dataflow::{Connector, Lookup, RangeFilter, Result, Sink, Source, Table, units};

use self::location::Location;
use self::partition::Partitioning;
use self::sink::{FileSink, PartitionCommit, Rolling};
use self::source::FileSource;
use crate::format::{FileEncoder, Format};
use crate::indexed::{Caching, Indexed};
use crate::whole_name_pattern;

/// The `filesystem` connector.
pub struct Filesystem {
    s3: AmazonS3Builder,
}

impl Filesystem {
    /// Takes the S3 settings from the `AWS_*` variables. Only an endpoint that is spelled with `http://` is
    /// reached without TLS.
    pub fn from_env() -> Self {
        Self::with_s3(AmazonS3Builder::from_env().with_allow_http(true))
    }

    /// `s3` has every setting but the bucket.
    pub fn with_s3(s3: AmazonS3Builder) -> Self {
        Self { s3 }
    }

    fn files(&self, table: Table) -> Result<Files> {
        let Table { schema, declared, partition_keys, partition_filter, range_filter, mut options, .. } =
            table;
        let is_stored = |field: &&FieldRef| !partition_keys.contains(field.name());
        let path = options.require("path")?;
        let location = Location::parse(&path, &self.s3)
            .map_err(|why| weir_dataflow::Error::invalid(format!("option 'path' has a bad value: {why}")))?;
        let files = Files {
            location,
            format: Format::from_options(&mut options)?,
            partitioning: Partitioning::new(&schema, &partition_keys, partition_filter, &mut options)?,
            declared: Schema::new(Vec::from_iter(declared.fields().iter().filter(is_stored).cloned())),
            range_filter,
            monitor_interval: options.take_with("source.monitor-interval", |text| {
                Some(units::duration(text)?).filter(|time| !time.is_zero()).ok_or("expected more than zero")
            })?,
            paths: options.take_with("source.path.regex-pattern", whole_name_pattern)?,
            caching: Caching::from_options(&mut options)?,
            rolling: Rolling::from_options(&mut options)?,
            partition_commit: PartitionCommit::from_options(&partition_keys, &mut options)?,
        };
        options.finish("connector 'filesystem'")?;
        Ok(files)
    }
}

impl Connector for Filesystem {
    fn name(&self) -> &'static str {
        "filesystem"
    }

    fn tuning_options(&self) -> &'static [&'static str] {
        &[
            "auto-compaction",
            "compaction.file-size",
            "compaction.parallelism",
            "parquet.batch-size",
            "sink.shuffle-by-partition.enable",
            "source.report-statistics",
        ]
    }

    fn metadata(&self, table: Table) -> Result<Vec<(String, DataType)>> {
        Ok(source::metadata::keys().chain(self.files(table)?.format.metadata()).collect())
    }

    fn source(&self, table: Table, wanted: SchemaRef) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(FileSource::new(self.files(table)?, wanted)?))
    }

    fn lookup(&self, table: Table, wanted: SchemaRef, keys: Vec<usize>) -> Result<Arc<dyn Lookup>> {
        let caching = self.files(table.clone())?.caching;
        Ok(Arc::new(Indexed::new(self.source(table, wanted.clone())?, wanted, keys, caching)))
    }

    fn sink(&self, table: Table) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(FileSink::new(self.files(table)?)?))
    }
}

/// A table's checked options.
#[derive(Debug)]
struct Files {
    location: Location,
    format: Format,
    partitioning: Partitioning,
    /// The columns in the files, with their NOT NULL.
    declared: Schema,
    range_filter: Option<RangeFilter>,
    monitor_interval: Option<Duration>,
    /// What the whole path of a file must match, for it to be read.
    paths: Option<Regex>,
    caching: Caching,
    rolling: Rolling,
    partition_commit: Option<PartitionCommit>,
}

impl Files {
    fn encoder(&self) -> Result<Box<dyn FileEncoder>> {
        self.format.file_encoder(&self.declared, &self.partitioning.stored)
    }

    fn identity(&self) -> String {
        format!("filesystem {} {}", self.format.name(), self.location)
    }
}
