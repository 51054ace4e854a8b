//! Fills `${NAME}` in option values, and remembers every value that must never be shown.
//!
//! Filling happens after parsing, so a variable's text cannot change the script around it.

use weir_dataflow::Secrets;

use crate::error::{Result, SqlError};
use crate::parse::ast::Property;

/// Gives the text that takes the place of an unset variable.
pub type StandIn<'a> = &'a dyn Fn(&str) -> String;

pub struct Variables<'a> {
    pub lookup: &'a dyn Fn(&str) -> Option<String>,
    pub stand_in: Option<StandIn<'a>>,
    pub secrets: Secrets,
}

impl Variables<'_> {
    /// Also returns whether a stand-in was used.
    pub fn fill(&mut self, property: &Property) -> Result<(String, bool)> {
        let mut stands_in = false;
        let filled = self.secrets.fill(&property.key, &property.value, |name| {
            let value = (self.lookup)(name);
            stands_in |= value.is_none();
            value.or_else(|| Some(self.stand_in?(name)))
        });
        Ok((filled.map_err(|error| SqlError::new(property.at, error))?, stands_in))
    }
}
