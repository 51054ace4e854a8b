//! Which of a table's columns a record's key and its value hold, and in which formats.

use arrow::datatypes::{Field, Schema};
use weir_dataflow::{Error, Options, Result, Table};

use crate::format::Format;

/// The key or the value.
#[derive(Debug)]
pub(super) struct Part {
    pub format: Format,
    /// Positions among the table's columns, with their names there.
    pub columns: Vec<(usize, String)>,
    /// The same columns as the format knows them: with their NOT NULL, and without the prefix of a key.
    pub stored: Schema,
}

#[derive(Debug)]
pub(super) struct Layout {
    pub upserts: bool,
    pub key: Option<Part>,
    pub value: Part,
}

impl Layout {
    pub fn new(table: &Table, upserts: bool, options: &mut Options) -> Result<Self> {
        if options.has("format") && options.has("value.format") {
            return Err(Error::invalid("options 'format' and 'value.format' mean the same; remove one"));
        }
        let value_prefix = if upserts || options.has("value.format") { "value." } else { "" };
        let value_format = options.within(value_prefix, Format::from_options)?;
        let key_columns = if upserts { table.primary_key.clone() } else { key_fields(table, options)? };
        let has_key = upserts || options.has("key.format") || !key_columns.is_empty();
        let key_format = has_key.then(|| options.within("key.", Format::from_options)).transpose()?;
        let prefix = options.take("key.fields-prefix").unwrap_or_default();
        let repeats_key =
            options.take_choice("value.fields-include", &[("ALL", true), ("EXCEPT_KEY", false)])?;
        let repeats_key = repeats_key.unwrap_or(true);
        let value_columns = Vec::from_iter(
            (0..table.schema.fields().len()).filter(|it| repeats_key || !key_columns.contains(it)),
        );

        let refusal = if upserts && key_columns.is_empty() {
            "connector 'upsert-kafka' needs a PRIMARY KEY, which becomes the key of its records"
        } else if has_key && key_columns.is_empty() {
            "option 'key.format' needs 'key.fields' beside it, such as 'id' or 'shop;id'"
        } else if key_format.as_ref().is_some_and(Format::retracts) {
            "option 'key.format' must be a format of plain rows, such as 'json'"
        } else if upserts && value_format.retracts() {
            "option 'value.format' must be a format of plain rows; read change events with the connector 'kafka'"
        } else if !upserts && !table.primary_key.is_empty() && !value_format.retracts() {
            "a topic of plain rows has no PRIMARY KEY; remove it, or use the connector 'upsert-kafka'"
        } else if !prefix.is_empty() && repeats_key {
            "option 'key.fields-prefix' needs 'value.fields-include' = 'EXCEPT_KEY'"
        } else if key_columns.iter().any(|&column| !table.schema.field(column).name().starts_with(&prefix)) {
            "option 'key.fields-prefix' must start the name of each of the key's columns"
        } else {
            let key = key_format.map(|format| Part::new(table, format, &key_columns, &prefix));
            return Ok(Self { upserts, key, value: Part::new(table, value_format, &value_columns, "") });
        };
        Err(Error::invalid(refusal))
    }
}

impl Part {
    fn new(table: &Table, format: Format, positions: &[usize], prefix: &str) -> Self {
        let fields = || positions.iter().map(|&position| table.declared.field(position));
        let stored = fields().map(|field| field.clone().with_name(&field.name()[prefix.len()..]));
        Self {
            format,
            columns: positions.iter().copied().zip(fields().map(|field| field.name().clone())).collect(),
            stored: Schema::new(Vec::from_iter(stored)),
        }
    }

    /// One of the table's columns under the name that the format knows, if this part holds it.
    pub fn as_stored(&self, column: &Field) -> Option<Field> {
        let at = self.columns.iter().position(|(_, name)| name == column.name())?;
        Some(column.clone().with_name(self.stored.field(at).name()))
    }
}

fn key_fields(table: &Table, options: &mut Options) -> Result<Vec<usize>> {
    let positions = options.take_with("key.fields", |text| {
        let positions = text.split(';').map(|name| table.schema.index_of(name.trim()));
        positions.collect::<Result<Vec<_>, _>>().or(Err("expected physical columns, with `;` between them"))
    })?;
    Ok(positions.unwrap_or_default())
}
