//! The format `debezium-json`: change events that hold a row `before`, a row `after` and an `op`.
//!
//! Invariant: an update yields both of its halves or neither. Written events are only `c` and `d`,
//! as in Flink, so each row of a changelog is one event.

use arrow::array::StructArray;
use arrow::datatypes::{DataType, Fields};
use weir_dataflow::{Batch, ChangeKind, Error, Options, Result, types};

use super::changelog::{Changes, Events, Metadata};
use super::encoder::EndRecord;
use super::fault::{Fault, Scope, excerpt};
use super::json;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub json: json::Settings,
    schema_include: bool,
}

impl Settings {
    pub fn from_options(options: &mut Options) -> Result<Self> {
        let schema_include = options.take_bool("debezium-json.schema-include")?.unwrap_or(false);
        Ok(Self { json: json::Settings::common("debezium-json", options)?, schema_include })
    }

    pub fn check_writable(&self, fields: &Fields) -> Result<()> {
        if self.schema_include {
            return Err(Error::invalid("'debezium-json.schema-include' is only for reading; remove it"));
        }
        json::check(fields)
    }
}

impl Events for Settings {
    fn metadata(&self) -> Vec<Metadata> {
        let (text, time) = (|| DataType::Utf8, || types::timestamp(3, true));
        let in_payload = |key, members: &[&'static str], data_type| {
            let path = self.schema_include.then_some("payload").into_iter().chain(members.iter().copied());
            Metadata { key, path: path.collect(), data_type }
        };
        vec![
            Metadata { key: "schema", path: vec!["schema"], data_type: text() },
            in_payload("ingestion-timestamp", &["ts_ms"], time()),
            in_payload("source.timestamp", &["source", "ts_ms"], time()),
            in_payload("source.database", &["source", "db"], text()),
            in_payload("source.schema", &["source", "schema"], text()),
            in_payload("source.table", &["source", "table"], text()),
            in_payload("source.properties", &["source"], types::map_of(text(), text())),
        ]
    }

    fn read(&self, mut event: &[u8], changes: &mut Changes) -> Result<(), Fault> {
        let fault = |cause| Fault::new(Scope::Record, cause);
        if self.schema_include {
            let [payload] = changes.members(event, ["payload"])?;
            event = payload
                .ok_or_else(|| fault("the event has no `payload`").suggest("schema-include", "false"))?;
        }
        let [op, before, after, payload] = changes.members(event, ["op", "before", "after", "payload"])?;
        match op {
            Some(op) => {
                let op = op.strip_prefix(b"\"").and_then(|op| op.strip_suffix(b"\"")).unwrap_or(op);
                changes_of(op, Images { before, after }, |kind, image| changes.push(kind, &[image]))
            }
            None if payload.is_some() => {
                Err(fault("the event is wrapped in a `payload`").suggest("schema-include", "true"))
            }
            None => Err(fault("the event has no `op`").advise("use the format 'json' for plain rows")),
        }
    }
}

/// An event's rows, in whatever encoding.
pub(super) struct Images<T> {
    pub before: Option<T>,
    pub after: Option<T>,
}

/// Passes each change that an event stands for to `push`, with its row.
pub(super) fn changes_of<T: Copy>(
    op: &[u8],
    Images { before, after }: Images<T>,
    mut push: impl FnMut(ChangeKind, T) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let kinds: &[ChangeKind] = match op {
        b"c" | b"r" => &[ChangeKind::Insert],
        b"d" => &[ChangeKind::Delete],
        b"u" => &[ChangeKind::UpdateBefore, ChangeKind::UpdateAfter],
        _ => {
            return Err(Fault::new(
                Scope::Record,
                format!("the event's `op` is {}, not c, r, u or d", excerpt(op)),
            ));
        }
    };
    kinds.iter().try_for_each(|&kind| {
        let (member, image) = if kind.retracts() { ("before", before) } else { ("after", after) };
        let Some(image) = image else {
            let fault = Fault::new(Scope::Record, format!("the event has no `{member}` row"));
            let advice = "have the database log whole rows (in PostgreSQL, REPLICA IDENTITY FULL)";
            return Err(if kind.retracts() { fault.advise(advice) } else { fault });
        };
        push(kind, image).map_err(|fault| fault.within(member))
    })
}

pub(super) fn write(settings: &Settings, batch: &Batch, out: &mut Vec<u8>, end: EndRecord) -> Result<()> {
    let rows = StructArray::from(batch.rows().clone());
    let writer = json::Writer::new(&settings.json, &rows)?;
    for row in 0..batch.len() {
        let (opening, closing) = match (batch.kind(row).retracts(), writer.omits_nulls()) {
            (false, false) => (r#"{"before":null,"after":"#, r#","op":"c"}"#),
            (false, true) => (r#"{"after":"#, r#","op":"c"}"#),
            (true, false) => (r#"{"before":"#, r#","after":null,"op":"d"}"#),
            (true, true) => (r#"{"before":"#, r#","op":"d"}"#),
        };
        out.extend_from_slice(opening.as_bytes());
        writer.row(row, out)?;
        out.extend_from_slice(closing.as_bytes());
        end(out);
    }
    Ok(())
}
