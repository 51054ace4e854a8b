//! Streams as tables.
//!
//! Invariant: a table's time attribute holds its records' event times, so the stream's watermarks are right
//! for it as they are.

use std::panic::Location;

use arrow::datatypes::{DataType, Field, SchemaRef};
use weir_dataflow::{Error, Result, types};

use super::port::Flow;
use super::{Table, Tables, text};
use crate::plan::Step;
use crate::row::{Envelope, RowType};
use crate::{Change, Data, SqlType, Stream};

/// Makes the step that emits these of a table's columns.
pub type Input = Box<dyn Fn(&SchemaRef) -> Result<Step>>;

/// How a stream appears as a table. A `&str` stands for a name and nothing else.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct StreamTable {
    name: String,
    event_time: Option<String>,
    processing_time: Option<String>,
    primary_key: Vec<String>,
    upserts: bool,
    types: Vec<(String, SqlType)>,
}

impl StreamTable {
    /// SQL reads the table by this name, and the state of the queries that read it belongs to it.
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Gives the table the stream's event time and watermarks, as a `TIMESTAMP_LTZ(3)` column. That takes the
    /// place of a field of this name, and is a `TIMESTAMP(3)` if the field is a `NaiveDateTime`.
    pub fn event_time(self, column: &str) -> Self {
        Self { event_time: Some(column.into()), ..self }
    }

    /// Adds a column that is `PROCTIME()`.
    pub fn processing_time(self, column: &str) -> Self {
        Self { processing_time: Some(column.into()), ..self }
    }

    /// Promises that no two rows agree in these fields, and that one task emits all changes of a key.
    pub fn primary_key(self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { primary_key: fields.into_iter().map(Into::into).collect(), ..self }
    }

    /// Each record replaces the row that agrees with it in these fields, or deletes it. The rows are kept in
    /// state.
    pub fn upserts_by(self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { upserts: true, ..self.primary_key(fields) }
    }

    /// Like [`Connector::column_type`](crate::connect::Connector::column_type).
    pub fn column_type(mut self, field: &str, sql_type: SqlType) -> Self {
        self.types.push((field.into(), sql_type));
        self
    }

    fn statement<T>(&self, row: &RowType<T>, retracts: bool) -> Result<String> {
        let (mut columns, mut more) = (row.columns(), Vec::new());
        for (field, sql_type) in &self.types {
            columns[row.position(field)?].set_data_type(sql_type.data_type()?);
        }
        row.writer(&columns.clone().into())?;
        if let Some(time) = &self.event_time {
            match columns.iter_mut().find(|column| column.name() == time) {
                Some(field) => {
                    let is_instant = !matches!(field.data_type(), DataType::Timestamp(_, None));
                    field.set_data_type(types::timestamp(3, is_instant));
                }
                None => columns.push(Field::new(time, types::timestamp(3, true), true)),
            }
        }
        more.extend(self.processing_time.iter().map(|time| format!("{} AS PROCTIME()", text::name(time))));
        more.extend(self.event_time.iter().map(|it| format!("WATERMARK FOR {0} AS {0}", text::name(it))));
        if !self.primary_key.is_empty() {
            let key = text::list(self.primary_key.iter().map(|field| text::name(field)));
            more.push(format!("PRIMARY KEY ({key}) NOT ENFORCED"));
        }
        let flow = match (self.upserts, retracts) {
            (true, _) if self.primary_key.is_empty() => {
                return Err(Error::invalid("upserts need a key; name one"));
            }
            (true, _) => Flow::Upserts,
            (false, true) => Flow::Changes,
            (false, false) => Flow::Inserts,
        };
        let elements = text::list(columns.iter().map(text::column).chain(more));
        Ok(format!(
            "CREATE TEMPORARY TABLE {} ({elements}) WITH ({})",
            text::name(&self.name),
            flow.options()
        ))
    }
}

impl From<&str> for StreamTable {
    fn from(name: &str) -> Self {
        Self::named(name)
    }
}

impl Tables {
    /// Declares a table into which each record is inserted. Its columns are the record's fields.
    #[track_caller]
    pub fn from_stream<T: Data>(&self, table: impl Into<StreamTable>, stream: &Stream<T>) -> Table {
        self.input(table.into(), stream, Envelope::PLAIN)
    }

    /// Declares a table to which each change is applied.
    #[track_caller]
    pub fn from_changelog<T: Data>(
        &self,
        table: impl Into<StreamTable>,
        stream: &Stream<Change<T>>,
    ) -> Table {
        self.input(table.into(), stream, Envelope::CHANGE)
    }

    #[track_caller]
    fn input<R: Data, T: Data>(
        &self,
        table: StreamTable,
        stream: &Stream<R>,
        envelope: Envelope<R, T>,
    ) -> Table {
        let (place, name) = (Location::caller(), table.name.clone());
        self.check_is_of(&stream.plan);
        if table.event_time.is_some() {
            stream.require_time("a table's `event_time`");
        }
        let declared =
            RowType::<T>::new().and_then(|row| Ok((table.statement(&row, envelope.retracts)?, row)));
        let (statement, row) = match declared {
            Ok(declared) => declared,
            Err(error) => {
                self.plan.borrow_mut().refuse(place, error);
                return self.from(&name);
            }
        };
        self.step(move |pass| pass.execute(&statement, false));

        // The plan is about to hold the stream, and must not hold itself.
        let mut stream = stream.clone();
        stream.plan = Default::default();
        let input: Input = Box::new(move |schema| {
            let time = table.event_time.as_ref().and_then(|time| schema.index_of(time).ok());
            let fields = schema.fields().iter().enumerate().filter(|(position, _)| Some(*position) != time);
            let writer = row.writer(&fields.map(|(_, field)| field.clone()).collect());
            let make = envelope.writing(writer.map_err(|error| error.at(place))?, schema.clone(), time);
            let (chosen_name, schema) = (Some(table.name.clone()), schema.clone());
            let retracts = envelope.retracts || table.upserts;
            Ok(Step { place, chosen_name, schema, retracts, ..Step::new("Table", stream.links(), make) })
        });
        if self.plan.borrow_mut().tables.inputs.insert(name.clone(), input).is_some() {
            self.plan
                .borrow_mut()
                .refuse(place, format!("two streams are named `{name}`; give each its own name"));
        }
        self.from(&name)
    }
}
