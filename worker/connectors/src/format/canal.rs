//! The format `canal-json`: change events with a `type`, rows in `data`, and the fields that an update
//! has changed in `old`.
//!
//! Invariant: each row of an update retracts exactly the row before it, whichever fields the event's
//! other rows change. Written events are only `INSERT` and `DELETE`, as in Flink.

use arrow::array::StructArray;
use arrow::datatypes::DataType;
use regex::bytes::Regex;
use weir_dataflow::{Batch, ChangeKind, Options, Result, types};

use super::changelog::{Changes, Events, Metadata, shown};
use super::encoder::EndRecord;
use super::fault::{Fault, Scope};
use super::json::{self, Cursor, Scratch};
use crate::whole_name_pattern;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub json: json::Settings,
    databases: Option<Regex>,
    tables: Option<Regex>,
}

impl Settings {
    pub fn from_options(options: &mut Options) -> Result<Self> {
        Ok(Self {
            databases: options.take_with("canal-json.database.include", whole_name_pattern)?,
            tables: options.take_with("canal-json.table.include", whole_name_pattern)?,
            json: json::Settings::common("canal-json", options)?,
        })
    }
}

impl Events for Settings {
    fn metadata(&self) -> Vec<Metadata> {
        let all = [
            ("database", "database", DataType::Utf8),
            ("table", "table", DataType::Utf8),
            ("sql-type", "sqlType", types::map_of(DataType::Utf8, DataType::Int32)),
            ("pk-names", "pkNames", types::array_of(DataType::Utf8)),
            ("ingestion-timestamp", "ts", types::timestamp(3, true)),
            ("event-timestamp", "es", types::timestamp(3, true)),
        ];
        all.map(|(key, member, data_type)| Metadata { key, path: vec![member], data_type }).into()
    }

    fn read(&self, event: &[u8], changes: &mut Changes) -> Result<(), Fault> {
        let [kind, data, old, database, table] =
            changes.members(event, ["type", "data", "old", "database", "table"])?;
        if !is_included(self.databases.as_ref(), "database", database, &mut changes.scratch)?
            || !is_included(self.tables.as_ref(), "table", table, &mut changes.scratch)?
        {
            return Ok(());
        }
        let kind = match kind {
            Some(br#""INSERT""#) => ChangeKind::Insert,
            Some(br#""UPDATE""#) => ChangeKind::UpdateAfter,
            Some(br#""DELETE""#) => ChangeKind::Delete,
            Some(br#""CREATE""#) => return Ok(()),
            Some(other) => {
                let cause = format!("the event's `type` is {}, not INSERT, UPDATE or DELETE", shown(other));
                return Err(Fault::new(Scope::Record, cause));
            }
            None => {
                let fault = Fault::new(Scope::Record, "the event has no `type`");
                return Err(fault.advise("use the format 'json' for plain rows"));
            }
        };
        let data = rows("data", data, &mut changes.scratch)?;
        let updates = kind == ChangeKind::UpdateAfter;
        let old = if updates { rows("old", old, &mut changes.scratch)? } else { Vec::new() };
        if updates && old.len() < data.len() {
            return Err(Fault::new(Scope::Record, "the event has fewer rows in `old` than in `data`"));
        }
        for (number, &row) in data.iter().enumerate() {
            if updates {
                changes.push(ChangeKind::UpdateBefore, &[row, old[number]])?;
            }
            changes.push(kind, &[row]).map_err(|fault| fault.within("data"))?;
        }
        Ok(())
    }
}

fn is_included(
    pattern: Option<&Regex>,
    member: &str,
    name: Option<&[u8]>,
    scratch: &mut Scratch,
) -> Result<bool, Fault> {
    match (pattern, name) {
        (None, _) => Ok(true),
        (Some(pattern), Some(name @ [b'"', ..])) => {
            Ok(pattern.is_match(Cursor::new(name, scratch).string()?))
        }
        _ => Err(Fault::new(Scope::Record, format!("the event names no `{member}`"))),
    }
}

/// The text of each element of `array`.
fn rows<'a>(member: &str, array: Option<&'a [u8]>, scratch: &mut Scratch) -> Result<Vec<&'a [u8]>, Fault> {
    let Some(array @ [b'[', ..]) = array else {
        return Err(Fault::new(Scope::Record, format!("the event has no array of rows in `{member}`")));
    };
    let mut json = Cursor::new(array, scratch);
    let (mut rows, mut more) = (Vec::new(), json.enter(b']')?);
    while more {
        rows.push(json.skip()?);
        more = json.more(b']')?;
    }
    Ok(rows)
}

pub(super) fn write(settings: &Settings, batch: &Batch, out: &mut Vec<u8>, end: EndRecord) -> Result<()> {
    let rows = StructArray::from(batch.rows().clone());
    let writer = json::Writer::new(&settings.json, &rows)?;
    for row in 0..batch.len() {
        out.extend_from_slice(br#"{"data":["#);
        writer.row(row, out)?;
        let retracts = batch.kind(row).retracts();
        out.extend_from_slice(if retracts { br#"],"type":"DELETE"}"# } else { br#"],"type":"INSERT"}"# });
        end(out);
    }
    Ok(())
}
