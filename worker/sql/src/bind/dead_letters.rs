//! Writes the records that a source cannot read to the table that its options name.
//!
//! Invariant: that table is one more sink of the job, so it gets each such record as exactly as its connector
//! can. A source that no INSERT reads writes none.

use arrow::datatypes::DataType;
use datafusion_functions::core::expr_fn::get_field;
use sqlparser::ast::Ident;
use sqlparser::tokenizer::Span;

use super::Binder;
use crate::error::{Result, SqlError};
use crate::rel::{self, RelId};
use crate::table::TableOption;

pub const OPTION: &str = "scan.dead-letter.table";

impl Binder {
    pub(super) fn write_dead_letters(&mut self) -> Result<()> {
        let reached = self.rels.reached_from(self.sinks.iter().flat_map(|(_, inputs)| inputs).copied());
        for (scan, (column, option)) in std::mem::take(&mut self.dead_letters) {
            if reached[scan.0] && !option.stands_in {
                self.write_letters_of(scan, column, &option)?;
            }
        }
        Ok(())
    }

    /// The table's columns are filled by name.
    fn write_letters_of(&mut self, scan: RelId, column: usize, option: &TableOption) -> Result<()> {
        // The connector offers none, and refuses the option when it is read.
        let DataType::Struct(parts) = self.rels[scan].columns[column].data_type.clone() else {
            return Ok(());
        };
        let ident = |name: &str| Ident::with_span(Span::new(option.at, option.at), name.trim_matches('`'));
        let (_, definition) =
            self.catalog.table(&Vec::from_iter(option.value.split('.').map(ident)), OPTION)?;
        let table = self.table(&definition)?;
        let names = Vec::from_iter(table.schema.fields().iter().map(|field| field.name().as_str()));
        if let Some(unknown) = names.iter().find(|name| parts.find(name).is_none()) {
            let known = Vec::from_iter(parts.iter().map(|part| part.name().as_str())).join(", ");
            let message =
                format!("a dead letter has no `{unknown}`; give table `{}` any of: {known}", table.name);
            return Err(SqlError::new(option.at, message));
        }
        let letters = self.rels.sift(scan, column, true, option.at)?;
        let outputs = names.iter().map(|&name| (name.to_owned(), get_field(rel::column(column), name)));
        let rows = self.rels.calc(letters, None, outputs.collect(), option.at)?;
        let names = Vec::from_iter(names.into_iter().map(ident));
        self.insert_selected(table, &names, rows, option.at)
    }
}
