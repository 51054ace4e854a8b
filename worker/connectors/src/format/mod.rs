//! Rows as bytes, with Flink's format names and options.
//!
//! Invariant: what a stream decodes to depends neither on where its chunks are cut, nor on whether
//! it is read in one go or resumed from a [`Position`]. A format knows no file, socket or topic.

mod avro;
mod canal;
mod changelog;
mod column;
mod container;
mod csv;
mod debezium;
mod decoder;
mod encoder;
mod fault;
mod json;
mod parquet;
mod raw;
mod scalar;
#[cfg(test)]
mod tests;
mod view;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use weir_dataflow::{Error, Options, RangeFilter, Result, TaskContext};

use changelog::Events;
pub use container::{Container, FileEncoder, Step};
pub use decoder::{Decoder, Position};
pub use encoder::{Encoder, MessageEncoder};

#[derive(Clone, Debug)]
pub struct Format {
    kind: Kind,
    /// What the keys of its options start with, before the dot.
    prefix: String,
}

#[derive(Clone, Debug)]
enum Kind {
    Json(json::Settings),
    Csv(csv::Dialect),
    Debezium(debezium::Settings),
    Canal(canal::Settings),
    Raw(raw::Settings),
    Avro(avro::Settings),
    Parquet(Box<parquet::Settings>),
}

const NAMES: &str =
    "json, csv, debezium-json, canal-json, raw, avro, avro-confluent, debezium-avro-confluent or parquet";

impl Format {
    /// Takes `format` and that format's own options. Any other is left for [`Options::finish`] to refuse.
    pub fn from_options(options: &mut Options) -> Result<Self> {
        let name = options.require("format")?;
        let kind = match name.as_str() {
            "json" => Kind::Json(json::Settings::from_options(options)?),
            "csv" => Kind::Csv(csv::Dialect::from_options(options)?),
            "debezium-json" => Kind::Debezium(debezium::Settings::from_options(options)?),
            "canal-json" => Kind::Canal(canal::Settings::from_options(options)?),
            "raw" => Kind::Raw(raw::Settings::from_options(options)?),
            "avro" => Kind::Avro(avro::Settings::plain(options)?),
            "avro-confluent" => Kind::Avro(avro::Settings::confluent(false, options)?),
            "debezium-avro-confluent" => Kind::Avro(avro::Settings::confluent(true, options)?),
            "parquet" => Kind::Parquet(Box::new(parquet::Settings::from_options(options)?)),
            other => return Err(Error::invalid(format!("there is no format '{other}'; use {NAMES}"))),
        };
        Ok(Self { kind, prefix: options.full_key(&name) })
    }

    pub fn name(&self) -> &'static str {
        match &self.kind {
            Kind::Json(_) => "json",
            Kind::Csv(_) => "csv",
            Kind::Debezium(_) => "debezium-json",
            Kind::Canal(_) => "canal-json",
            Kind::Raw(_) => "raw",
            Kind::Avro(settings) => settings.name(),
            Kind::Parquet(_) => "parquet",
        }
    }

    /// Whether the format carries changes other than inserts, both when read and when written.
    pub fn retracts(&self) -> bool {
        match &self.kind {
            Kind::Debezium(_) | Kind::Canal(_) => true,
            Kind::Avro(settings) => settings.is_debezium,
            Kind::Json(_) | Kind::Csv(_) | Kind::Raw(_) | Kind::Parquet(_) => false,
        }
    }

    /// Whether its [containers](Self::container) skip rows by a [`RangeFilter`].
    pub fn skips_ranges(&self) -> bool {
        matches!(self.kind, Kind::Parquet(_))
    }

    /// The keys of the metadata that a decoder can be asked for, with their types.
    pub fn metadata(&self) -> impl Iterator<Item = (String, DataType)> + use<> {
        let all = match &self.kind {
            Kind::Debezium(settings) => settings.metadata(),
            Kind::Canal(settings) => settings.metadata(),
            _ => Vec::new(),
        };
        all.into_iter().map(|metadata| (metadata.key.into(), metadata.data_type))
    }

    /// Reads lines. `stored` has all the columns that a record holds, as they were declared, and `wanted` those to
    /// decode and then the metadata. The first chunk must start at `from`. Like all that follows, this refuses a
    /// type that the format cannot hold, so call it while planning too.
    pub fn decoder(&self, stored: &Schema, wanted: &SchemaRef, from: Position) -> Result<Decoder> {
        let records: Box<dyn decoder::Records> = match &self.kind {
            Kind::Json(settings) => Box::new(json::Reader::new(settings, wanted.fields())?),
            Kind::Csv(dialect) => Box::new(csv::Reader::new(dialect, stored.fields(), wanted.fields())?),
            Kind::Debezium(events) => {
                Box::new(changelog::Reader::new(events.clone(), &events.json, wanted.fields())?)
            }
            Kind::Canal(events) => {
                Box::new(changelog::Reader::new(events.clone(), &events.json, wanted.fields())?)
            }
            Kind::Raw(settings) => Box::new(raw::Reader::new(*settings, stored.fields(), wanted.fields())?),
            Kind::Avro(_) | Kind::Parquet(_) => return Err(self.misplaced()),
        };
        Ok(Decoder::new(self.prefix.clone(), records, wanted.clone(), from))
    }

    /// For [`Decoder::push_message`]. While planning there is no `context`.
    pub fn message_decoder(
        &self,
        stored: &Schema,
        wanted: &SchemaRef,
        context: Option<&TaskContext>,
    ) -> Result<Decoder> {
        let Kind::Avro(settings) = &self.kind else {
            return self.decoder(stored, wanted, Position::default());
        };
        let records = Box::new(avro::Messages::new(settings, stored.fields(), wanted.fields(), context)?);
        Ok(Decoder::new(self.prefix.clone(), records, wanted.clone(), Position::default()))
    }

    /// Reads a file of `size` bytes. `None` if the format's files are lines.
    pub fn container(
        &self,
        wanted: &SchemaRef,
        filter: Option<&RangeFilter>,
        (size, from): (u64, Position),
        batch_rows: usize,
    ) -> Result<Option<Box<dyn Container>>> {
        Ok(match &self.kind {
            Kind::Avro(settings) if settings.is_plain() => {
                Some(Box::new(avro::FileReader::new(wanted, size, from, batch_rows)?))
            }
            Kind::Parquet(_) => Some(Box::new(parquet::Reader::new(wanted, filter, size, from, batch_rows))),
            _ => None,
        })
    }

    /// Writes lines.
    pub fn encoder(&self, stored: &Schema) -> Result<Encoder> {
        match &self.kind {
            Kind::Json(_) | Kind::Canal(_) => json::check(stored.fields())?,
            Kind::Csv(_) => csv::check(stored.fields())?,
            Kind::Debezium(settings) => settings.check_writable(stored.fields())?,
            Kind::Raw(_) => raw::check(stored.fields())?,
            Kind::Avro(_) | Kind::Parquet(_) => return Err(self.misplaced()),
        }
        Ok(Encoder(self.clone()))
    }

    /// A format with a schema registry uses `subject` unless its options name another.
    pub fn message_encoder(&self, stored: &Schema, subject: Option<String>) -> Result<MessageEncoder> {
        Ok(match &self.kind {
            Kind::Avro(settings) => MessageEncoder::of_avro(avro::MessageWriter::new(
                settings,
                stored.fields(),
                subject,
                &self.prefix,
            )?),
            _ => MessageEncoder::of_lines(self.encoder(stored)?),
        })
    }

    /// Writes one file, whose batches have the columns `schema`.
    pub fn file_encoder(&self, stored: &Schema, schema: &SchemaRef) -> Result<Box<dyn FileEncoder>> {
        Ok(match &self.kind {
            Kind::Avro(settings) if settings.is_plain() => {
                Box::new(avro::FileWriter::new(settings, stored.fields())?)
            }
            Kind::Parquet(settings) => Box::new(parquet::Writer::new(settings, schema)?),
            _ => Box::new(self.encoder(stored)?),
        })
    }

    fn misplaced(&self) -> Error {
        let connectors = match &self.kind {
            Kind::Parquet(_) => "'filesystem'",
            Kind::Avro(settings) if settings.is_plain() => "'filesystem', 'kafka' or 'upsert-kafka'",
            _ => "'kafka' or 'upsert-kafka'",
        };
        Error::invalid(format!("format '{}' is only for the connector {connectors}", self.name()))
    }
}
