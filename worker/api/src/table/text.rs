//! Names, strings and types as SQL text.
//!
//! Invariant: whatever a name or a string holds, it is read back as that one name or string.

use arrow::datatypes::{DataType, Field};
use weir_dataflow::types::sql_name;

/// The parser turns the first into a line feed, and the planner marks its own names with the second.
pub const UNSPELLABLE: [char; 2] = ['\r', '\0'];

/// A name with an [`UNSPELLABLE`] character is refused with the query that holds it.
pub fn name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn string(text: &str) -> String {
    let quoted = text.replace('\'', "''");
    if !text.contains(UNSPELLABLE) {
        return format!("'{quoted}'");
    }
    format!("U&'{}'", quoted.replace('\\', "\\005C").replace('\r', "\\000D").replace('\0', "\\0000"))
}

pub fn list(items: impl IntoIterator<Item = impl Into<String>>) -> String {
    Vec::from_iter(items.into_iter().map(Into::into)).join(", ")
}

pub fn column(field: &Field) -> String {
    format!("{} {}", name(field.name()), data_type(field.data_type()))
}

/// For a type that a Rust type stands for.
fn data_type(of: &DataType) -> String {
    match of {
        DataType::List(element) => format!("ARRAY<{} >", data_type(element.data_type())),
        DataType::Map(entry, _) if let DataType::Struct(pair) = entry.data_type() => {
            format!("MAP<{} >", list(pair.iter().map(|part| data_type(part.data_type()))))
        }
        DataType::Struct(fields) => format!("ROW<{} >", list(fields.iter().map(|field| column(field)))),
        DataType::Time32(_) => "TIME(3)".into(),
        scalar => sql_name(scalar),
    }
}
