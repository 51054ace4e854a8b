//! What the formats of change events share: an event is one JSON object that yields any number of changes.
//!
//! Invariant: an event yields all of its changes or none, and each carries that event's metadata.

use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Fields};
use weir_dataflow::{ChangeKind, Error, Result, metadata_key};

use super::column::Row;
use super::decoder::{Records, Rows};
use super::fault::{Fault, Scope, Tolerance, excerpt};
use super::json::{self, Cursor, Scratch};

/// A member of an event that a `METADATA` column can read. A timestamp is held as milliseconds.
pub(super) struct Metadata {
    pub key: &'static str,
    /// The names of the members that lead to it.
    pub path: Vec<&'static str>,
    pub data_type: DataType,
}

/// What one format's events mean.
pub(super) trait Events: Send {
    fn metadata(&self) -> Vec<Metadata>;

    fn read(&self, event: &[u8], changes: &mut Changes) -> Result<(), Fault>;
}

/// The changes that have been read.
pub(super) struct Changes {
    row: Row,
    kinds: Vec<ChangeKind>,
    parser: json::Parser,
    pub scratch: Scratch,
}

impl Changes {
    /// Adds a row with the members of `images`, which are JSON objects. A later one overrides an earlier.
    pub fn push(&mut self, kind: ChangeKind, images: &[&[u8]]) -> Result<(), Fault> {
        for image in images {
            self.parser.members(&mut Cursor::new(image, &mut self.scratch), &mut self.row)?;
        }
        self.row.end();
        self.kinds.push(kind);
        Ok(())
    }

    /// The text of each member of `object` that `names` lists. A NULL member is absent.
    pub fn members<'a, const N: usize>(
        &mut self,
        object: &'a [u8],
        names: [&str; N],
    ) -> Result<[Option<&'a [u8]>; N], Fault> {
        let mut json = Cursor::new(object, &mut self.scratch);
        if json.peek()? != b'{' {
            let found = excerpt(object);
            return Err(Fault::new(Scope::Record, format!("expected a JSON object, found {found}")));
        }
        let (mut members, mut more) = ([None; N], json.enter(b'}')?);
        while more {
            let place = json.key(|key| names.iter().position(|name| name.as_bytes() == key))?;
            let text = json.skip()?;
            if let Some(place) = place {
                members[place] = (text != b"null").then_some(text);
            }
            more = json.more(b'}')?;
        }
        json.finish().map(|()| members)
    }
}

/// The text of a member for a message, without the quotes of a string.
pub(super) fn shown(text: &[u8]) -> String {
    excerpt(text.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"\"")).unwrap_or(text))
}

pub(super) struct Reader<E> {
    events: E,
    changes: Changes,
    /// The wanted metadata, and its columns.
    wanted: Vec<Metadata>,
    metadata: Row,
}

impl<E: Events> Reader<E> {
    pub fn new(events: E, settings: &json::Settings, fields: &Fields) -> Result<Self> {
        let (mut physical, mut wanted, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for field in fields {
            let Some(key) = metadata_key(field.name()) else {
                physical.push(field.clone());
                continue;
            };
            let known = events.metadata().into_iter().find(|known| known.key == key);
            let known = known.ok_or_else(|| Error::invalid(format!("the format has no metadata '{key}'")))?;
            let held = if known.data_type.is_temporal() { DataType::Int64 } else { known.data_type.clone() };
            columns.push(Field::new(key, held, true));
            wanted.push(known);
        }
        let (row, parser) = (Row::new(&physical.into())?, json::Parser::new(settings));
        let changes = Changes { row, kinds: Vec::new(), parser, scratch: Scratch::default() };
        Ok(Self { events, changes, wanted, metadata: Row::new(&columns.into())? })
    }

    fn event(&mut self, event: &[u8]) -> Result<(), Fault> {
        let changes = &mut self.changes;
        self.events.read(event, changes)?;
        let added = self.metadata.len..changes.row.len;
        for (wanted, column) in self.wanted.iter().zip(&mut self.metadata.columns) {
            let mut text = Some(event).filter(|_| !added.is_empty());
            for &name in &wanted.path {
                let Some(object) = text else { break };
                [text] = changes.members(object, [name])?;
            }
            for _ in added.clone() {
                let mut json = Cursor::new(text.unwrap_or(b"null"), &mut changes.scratch);
                changes.parser.value(&mut json, column).map_err(|fault| fault.within(wanted.key))?;
            }
        }
        self.metadata.len = added.end;
        Ok(())
    }
}

impl<E: Events> Records for Reader<E> {
    fn read(&mut self, record: &[u8]) -> Result<(), Fault> {
        // A tombstone follows each delete. Tools that dump a topic print it as `null`.
        if matches!(record.trim_ascii(), b"" | b"null") {
            return Ok(());
        }
        let rows = self.changes.row.len;
        self.event(record.trim_ascii_end()).inspect_err(|_| {
            self.changes.row.truncate(rows);
            self.changes.kinds.truncate(rows);
            self.metadata.truncate(rows);
        })
    }

    fn take(&mut self) -> Result<Rows> {
        let (count, mut columns) = (self.changes.row.len, self.changes.row.take()?);
        for (column, wanted) in self.metadata.take()?.iter().zip(&self.wanted) {
            columns.push(cast(column, &wanted.data_type)?);
        }
        Ok(Rows { count, columns, kinds: Some(std::mem::take(&mut self.changes.kinds)) })
    }

    fn rows(&self) -> usize {
        self.changes.row.len
    }

    fn tolerance(&mut self) -> Option<&mut Tolerance> {
        Some(&mut self.changes.parser.tolerance)
    }
}
