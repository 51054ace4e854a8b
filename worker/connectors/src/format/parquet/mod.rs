//! The format `parquet`. Only the wanted columns are fetched, of the row groups that the job may use.

mod conform;
mod footer;
mod read;

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use weir_dataflow::types::NULL_KEY;
use weir_dataflow::{Batch, Error, Options, Result, units};

use self::conform::conform;
pub(super) use self::read::Reader;
use super::FileEncoder;

/// A row group is built in memory, and a task may have many files open.
const MAX_GROUP_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    properties: WriterProperties,
    /// Of every timestamp that is written. Without it, each has its column's.
    unit: Option<TimeUnit>,
}

impl Settings {
    pub fn from_options(options: &mut Options) -> Result<Self> {
        let codecs = [
            ("SNAPPY", Compression::SNAPPY),
            ("UNCOMPRESSED", Compression::UNCOMPRESSED),
            ("GZIP", Compression::GZIP(Default::default())),
            ("ZSTD", Compression::ZSTD(Default::default())),
            ("LZ4_RAW", Compression::LZ4_RAW),
        ];
        let group_bytes = options.take_with("parquet.block.size", units::size)?.unwrap_or(MAX_GROUP_BYTES);
        let page_bytes = options.take_with("parquet.page.size", units::size)?.unwrap_or(1 << 20);
        let properties = WriterProperties::builder()
            .set_compression(
                options.take_choice("parquet.compression", &codecs)?.unwrap_or(Compression::SNAPPY),
            )
            .set_max_row_group_bytes(Some(group_bytes.clamp(1, MAX_GROUP_BYTES) as usize))
            .set_data_page_size_limit(page_bytes.clamp(1, MAX_GROUP_BYTES) as usize)
            .set_dictionary_enabled(options.take_bool("parquet.enable.dictionary")?.unwrap_or(true))
            .set_coerce_types(true);
        // Without it Flink goes by the zone of its machine, and weir's machines have none but UTC.
        options.take_bool("parquet.utc-timezone")?;
        options.take_choice("parquet.write.int64.timestamp", &[("true", ())])?;
        let units = [
            ("millis", TimeUnit::Millisecond),
            ("micros", TimeUnit::Microsecond),
            ("nanos", TimeUnit::Nanosecond),
        ];
        Ok(Self {
            properties: properties.build(),
            unit: options.take_choice("parquet.timestamp.time.unit", &units)?,
        })
    }

    /// Parquet has no timestamps in whole seconds.
    fn stored(&self, field: &FieldRef) -> FieldRef {
        let data_type = match field.data_type() {
            DataType::Timestamp(unit, zone) => {
                DataType::Timestamp(self.unit.unwrap_or(TimeUnit::Millisecond.max(*unit)), zone.clone())
            }
            DataType::List(item) => DataType::List(self.stored(item)),
            DataType::Map(entry, sorted) => DataType::Map(self.stored(entry), *sorted),
            DataType::Struct(fields) => {
                DataType::Struct(fields.iter().map(|field| self.stored(field)).collect())
            }
            other => other.clone(),
        };
        Arc::new(field.as_ref().clone().with_data_type(data_type))
    }
}

pub(super) struct Writer {
    schema: SchemaRef,
    file: ArrowWriter<Vec<u8>>,
}

impl Writer {
    pub fn new(settings: &Settings, schema: &Schema) -> Result<Self> {
        let schema =
            Arc::new(Schema::new(Vec::from_iter(schema.fields().iter().map(|it| settings.stored(it)))));
        let options = ArrowWriterOptions::new()
            .with_properties(settings.properties.clone())
            .with_skip_arrow_metadata(true);
        let file =
            ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options).map_err(Error::invalid)?;
        Ok(Self { schema, file })
    }
}

fn has_null_key(array: &dyn Array) -> bool {
    match array.data_type() {
        DataType::Struct(_) => array.as_struct().columns().iter().any(|column| has_null_key(column)),
        DataType::List(_) => has_null_key(array.as_list::<i32>().values()),
        DataType::Map(..) => {
            let keys = array.as_map().keys().as_string_opt::<i32>();
            keys.is_some_and(|keys| keys.iter().any(|key| key == Some(NULL_KEY)))
                || has_null_key(array.as_map().entries())
        }
        _ => false,
    }
}

impl FileEncoder for Writer {
    fn write(&mut self, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        let columns = batch.rows().columns().iter().zip(self.schema.fields());
        if let Some((_, field)) = columns.clone().find(|(column, _)| has_null_key(column)) {
            return Err(Error::invalid(format!(
                "column `{}` has a map with a NULL key, which Parquet cannot hold; replace the key with COALESCE",
                field.name()
            )));
        }
        let columns =
            columns.map(|(column, field)| conform(column, field.data_type())).collect::<Result<_>>()?;
        self.file.write(&RecordBatch::try_new(self.schema.clone(), columns)?).map_err(Error::invalid)?;
        out.append(&mut std::mem::take(self.file.inner_mut()));
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.file.finish().map_err(Error::invalid)?;
        out.append(self.file.inner_mut());
        Ok(())
    }

    fn buffered(&self) -> usize {
        self.file.memory_size()
    }
}
