//! The settings that say how a session shows a query's rows. They have the names of Flink's SQL client.

use crate::error::{Result, SqlError};
use crate::parse::ast::Property;

const MODE: &str = "sql-client.execution.result-mode";
const MOST_ROWS: &str = "sql-client.execution.max-table-result.rows";
const ROW_LIMITS: std::ops::RangeInclusive<usize> = 1..=10_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultMode {
    /// The rows that the changes add up to.
    Table,
    /// Each change as it comes.
    Changelog,
}

pub struct Display {
    pub mode: ResultMode,
    pub most_rows: usize,
}

impl Default for Display {
    fn default() -> Self {
        Self { mode: ResultMode::Table, most_rows: 100_000 }
    }
}

impl Display {
    /// Whether the setting is one of these.
    pub fn set(&mut self, Property { at, key, value }: &Property) -> Result<bool> {
        let bad =
            |what: &str| SqlError::new(*at, format!("setting '{key}' has a bad value: expected {what}"));
        match (key.as_str(), value.trim().to_lowercase().as_str()) {
            (MODE, "table") => self.mode = ResultMode::Table,
            (MODE, "changelog" | "tableau") => self.mode = ResultMode::Changelog,
            (MODE, _) => return Err(bad("table, changelog or tableau")),
            (MOST_ROWS, number) => {
                let rows = number.parse().ok().filter(|rows| ROW_LIMITS.contains(rows));
                self.most_rows =
                    rows.ok_or_else(|| bad(&format!("a number from 1 to {}", ROW_LIMITS.end())))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Of one key, or of all.
    pub fn reset(&mut self, key: Option<&str>) {
        match key {
            None => *self = Self::default(),
            Some(MODE) => self.mode = Self::default().mode,
            Some(MOST_ROWS) => self.most_rows = Self::default().most_rows,
            Some(_) => {}
        }
    }

    pub fn settings(&self) -> [String; 2] {
        let mode = if self.mode == ResultMode::Table { "table" } else { "changelog" };
        [format!("'{MODE}' = '{mode}'"), format!("'{MOST_ROWS}' = '{}'", self.most_rows)]
    }
}
