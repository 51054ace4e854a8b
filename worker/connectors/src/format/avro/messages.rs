//! One Avro record in each message: bare, or behind a zero and the id of its schema in a registry.
//!
//! Invariant: a change event yields both halves of an update or neither. Written events are only `c` and `d`.

use std::collections::HashMap;
use std::sync::Arc;

use apache_avro::Schema;
use arrow::array::{ArrayRef, StringArray, StructArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Fields};
use weir_dataflow::{Batch, ChangeKind, Error, Result, TaskContext};

use super::input::{Input, malformed};
use super::read::{Evolution, Parser};
use super::registry::Registry;
use super::schema::{Model, envelope};
use super::{Settings, write};
use crate::format::column::Row;
use crate::format::debezium::{Images, changes_of};
use crate::format::decoder::{Records, Rows};
use crate::format::encoder::EndRecord;
use crate::format::fault::{Fault, Scope};
use crate::format::view::View;

const MOST_SCHEMAS: usize = 1000;

pub(in crate::format) struct Messages {
    registry: Option<(Arc<Registry>, TaskContext)>,
    /// By id. Without a registry, the one schema has none.
    models: HashMap<Option<u32>, Model>,
    evolution: Option<Evolution>,
    row: Row,
    /// Present for change events.
    kinds: Option<Vec<ChangeKind>>,
}

/// The schema's id, and the record.
fn unframe(message: &[u8]) -> Option<(Option<u32>, &[u8])> {
    let (id, record) = message.strip_prefix(&[0])?.split_first_chunk()?;
    Some((Some(u32::from_be_bytes(*id)), record))
}

impl Messages {
    pub fn new(
        settings: &Settings,
        stored: &Fields,
        wanted: &Fields,
        context: Option<&TaskContext>,
    ) -> Result<Self> {
        let own =
            settings.is_plain().then(|| Model::of(stored, false, settings.legacy_timestamps)).transpose()?;
        Ok(Self {
            registry: settings.registry.clone().zip(context.cloned()),
            models: own.map(|model| (None, model)).into_iter().collect(),
            evolution: settings.schema.clone().map(Evolution::of).transpose()?,
            row: Row::new(wanted)?,
            kinds: settings.is_debezium.then(Vec::new),
        })
    }

    fn record(&mut self, message: &[u8]) -> Result<(), Fault> {
        let framed = if self.registry.is_some() { unframe(message) } else { Some((None, message)) };
        let Some((model, record)) = framed.and_then(|(id, record)| Some((self.models.get(&id)?, record)))
        else {
            let fault = Fault::new(Scope::Record, "the message does not start with a zero and a schema's id");
            return Err(fault.advise("use the format 'avro' for messages that name no schema"));
        };
        let (parser, mut input) = (Parser { model, evolution: self.evolution.as_ref() }, Input::new(record));
        let Some(kinds) = &mut self.kinds else {
            return parser.row(&model.root, &mut input, &mut self.row).and_then(|_| input.finish());
        };
        let event = match input.actual(model, &model.root)? {
            Schema::Record(event) => event,
            Schema::Null => return input.finish(),
            _ => return Err(malformed("the change event is no record")),
        };
        let (mut op, mut images) = (None, Images { before: None, after: None });
        for field in &event.fields {
            let mut ahead = Input::new(input.rest);
            let actual = ahead.actual(model, &field.schema)?;
            match (field.name.as_str(), actual) {
                ("op", Schema::String) => op = Some(ahead.sized()?),
                ("before", Schema::Record(_)) => images.before = Some((actual, ahead.rest)),
                ("after", Schema::Record(_)) => images.after = Some((actual, ahead.rest)),
                _ => {}
            }
            input.skip(model, &field.schema, 0)?;
        }
        input.finish()?;
        let no_op = || {
            Fault::new(Scope::Record, "the event has no `op`").advise("use 'avro-confluent' for plain rows")
        };
        changes_of(op.ok_or_else(no_op)?, images, |kind, (schema, image)| {
            kinds.push(kind);
            parser.row(schema, &mut Input::new(image), &mut self.row).map(drop)
        })
    }
}

impl Records for Messages {
    fn prepare(&mut self, message: &[u8]) -> Result<()> {
        if let (Some((registry, context)), Some((Some(id), _))) = (&self.registry, unframe(message))
            && !self.models.contains_key(&Some(id))
        {
            if self.models.len() == MOST_SCHEMAS {
                self.models.clear();
            }
            let model = Model::parse(&registry.schema(id, context)?);
            self.models.insert(Some(id), model.map_err(|why| Error::invalid(format!("schema {id}: {why}")))?);
        }
        Ok(())
    }

    fn read(&mut self, record: &[u8]) -> Result<(), Fault> {
        let rows = self.row.len;
        self.record(record).inspect_err(|_| {
            self.row.truncate(rows);
            self.kinds.iter_mut().for_each(|kinds| kinds.truncate(rows));
        })
    }

    fn read_message(&mut self, message: Option<&[u8]>) -> Result<(), Fault> {
        // Debezium's tombstone may be empty.
        message
            .filter(|bytes| self.kinds.is_none() || !bytes.is_empty())
            .map_or(Ok(()), |bytes| self.read(bytes))
    }

    fn rows(&self) -> usize {
        self.row.len
    }

    fn take(&mut self) -> Result<Rows> {
        Ok(Rows {
            count: self.row.len,
            columns: self.row.take()?,
            kinds: self.kinds.as_mut().map(std::mem::take),
        })
    }
}

#[derive(Clone, Debug)]
pub(in crate::format) struct MessageWriter {
    model: Arc<Model>,
    is_debezium: bool,
    /// With the subject, until the schema has been registered.
    unregistered: Option<(Arc<Registry>, String)>,
    /// What each message starts with.
    frame: Vec<u8>,
}

impl MessageWriter {
    /// `prefix` starts the keys of the format's options.
    pub fn new(settings: &Settings, stored: &Fields, subject: Option<String>, prefix: &str) -> Result<Self> {
        let Settings { is_debezium, legacy_timestamps, .. } = *settings;
        let fields = if is_debezium { envelope(stored) } else { stored.clone() };
        let own = || Model::of(&fields, is_debezium, legacy_timestamps).map(Arc::new);
        let model = settings.schema.clone().map_or_else(own, Ok)?;
        write::check(&model, &model.root, &DataType::Struct(fields))
            .map_err(|error| error.at(format_args!("option '{prefix}.schema'")))?;
        let unregistered = match (settings.registry.clone(), settings.subject.clone().or(subject)) {
            (Some(_), None) => {
                return Err(Error::invalid(format!(
                    "option '{prefix}.subject' is required for more than one topic"
                )));
            }
            (registry, subject) => registry.zip(subject),
        };
        Ok(Self { model, is_debezium, unregistered, frame: Vec::new() })
    }

    pub fn write(
        &mut self,
        batch: &Batch,
        context: &TaskContext,
        out: &mut Vec<u8>,
        end: EndRecord,
    ) -> Result<()> {
        if let Some((registry, subject)) = &self.unregistered {
            let id = registry.register(subject, &self.model.text, context)?;
            (self.frame, self.unregistered) = ([&[0], &id.to_be_bytes()[..]].concat(), None);
        }
        let rows = if self.is_debezium { events(batch)? } else { batch.rows().clone().into() };
        let view = View::new(&rows)?;
        for row in 0..batch.len() {
            out.extend_from_slice(&self.frame);
            write::value(&self.model, &self.model.root, &view, row, out)?;
            end(out);
        }
        Ok(())
    }
}

fn events(batch: &Batch) -> Result<StructArray> {
    let (fields, columns) = (batch.rows().schema_ref().fields(), batch.rows().columns());
    let retracts = || (0..batch.len()).map(|row| batch.kind(row).retracts());
    let image = |before: bool| -> Result<ArrayRef> {
        let present = NullBuffer::from_iter(retracts().map(|retracts| retracts == before));
        Ok(Arc::new(StructArray::try_new(fields.clone(), columns.to_vec(), Some(present))?))
    };
    let ops = StringArray::from_iter_values(retracts().map(|retracts| if retracts { "d" } else { "c" }));
    Ok(StructArray::try_new(envelope(fields), vec![image(true)?, image(false)?, Arc::new(ops)], None)?)
}
