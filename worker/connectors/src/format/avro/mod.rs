//! The formats `avro`, `avro-confluent` and `debezium-avro-confluent`.
//!
//! Records are read under the schema that they were written with, straight into the wanted columns, by name.
//! That is all that schema evolution takes, but for the aliases and defaults of a schema in the options.

mod file;
mod input;
mod messages;
mod read;
mod registry;
mod schema;
mod write;

use std::sync::Arc;

use apache_avro::{Codec, DeflateSettings, ZstandardSettings};
use weir_dataflow::{Options, Result};

pub(super) use self::file::{FileReader, FileWriter};
pub(super) use self::messages::{MessageWriter, Messages};
use self::registry::Registry;
use self::schema::Model;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub is_debezium: bool,
    /// Whether TIMESTAMP is written as an instant, and not as a local time.
    legacy_timestamps: bool,
    codec: Codec,
    registry: Option<Arc<Registry>>,
    subject: Option<String>,
    /// Takes the place of the one that the table's columns make.
    schema: Option<Arc<Model>>,
}

impl Settings {
    pub fn plain(options: &mut Options) -> Result<Self> {
        options.take_choice("avro.encoding", &[("binary", ())])?;
        let codecs = [
            ("snappy", Codec::Snappy),
            ("null", Codec::Null),
            ("deflate", Codec::Deflate(DeflateSettings::default())),
            ("zstandard", Codec::Zstandard(ZstandardSettings::default())),
        ];
        Ok(Self {
            is_debezium: false,
            legacy_timestamps: options.take_bool("avro.timestamp_mapping.legacy")?.unwrap_or(true),
            codec: options.take_choice("avro.codec", &codecs)?.unwrap_or(Codec::Snappy),
            registry: None,
            subject: None,
            schema: None,
        })
    }

    pub fn confluent(is_debezium: bool, options: &mut Options) -> Result<Self> {
        let prefix = if is_debezium { "debezium-avro-confluent." } else { "avro-confluent." };
        options.within(prefix, |options| {
            let (subject, schema) = (spelling(options, "subject"), spelling(options, "schema"));
            Ok(Self {
                is_debezium,
                legacy_timestamps: true,
                codec: Codec::Null,
                registry: Some(Arc::new(Registry::from_options(options)?)),
                subject: options.take(&subject),
                schema: options.take_with(&schema, Model::parse)?.map(Arc::new),
            })
        })
    }

    pub fn is_plain(&self) -> bool {
        self.registry.is_none()
    }

    pub fn name(&self) -> &'static str {
        match self.is_debezium {
            _ if self.is_plain() => "avro",
            true => "debezium-avro-confluent",
            false => "avro-confluent",
        }
    }
}

/// The spelling of `key` that the table uses, as Flink also takes an older one.
fn spelling(options: &Options, key: &str) -> String {
    Some(format!("schema-registry.{key}")).filter(|older| options.has(older)).unwrap_or_else(|| key.into())
}
