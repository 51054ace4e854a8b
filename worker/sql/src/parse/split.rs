//! Cuts text that arrives line by line into statements, without parsing them.
//!
//! Invariant: a semicolon ends a statement unless it is in quotes, in a comment or within a statement set.

use sqlparser::tokenizer::Location;
use weir_dataflow::Secrets;

use super::spelling::{next_piece, quoted_setting, standard};
use crate::error::SqlError;
use crate::limits::MAX_SCRIPT_BYTES;

/// Enough to tell whether a statement opens or closes a set.
const OPENING_BYTES: usize = 64;

/// One statement, with the white space and comments before it.
#[derive(Clone, Default)]
pub struct Piece {
    pub text: String,
    lines_before: u64,
    columns_before: u64,
}

/// Holds the text that is no whole statement yet.
#[derive(Default)]
pub struct Splitter {
    rest: Piece,
}

impl Piece {
    /// Moves an error from its place in this piece to that in the whole text.
    pub(crate) fn placed(&self, error: SqlError) -> SqlError {
        let (line, column) = (error.line.max(1), error.column.max(1));
        let indent = if line == 1 { self.columns_before } else { 0 };
        SqlError::new(Location::new(self.lines_before + line, indent + column), error.message)
    }
}

impl Splitter {
    /// The longest statement.
    pub const MAX_BYTES: usize = MAX_SCRIPT_BYTES;

    /// Takes whole `lines`, and returns the statements that they complete.
    pub fn push(&mut self, lines: &str) -> Vec<Piece> {
        let text = std::mem::take(&mut self.rest.text) + &lines.replace("\r\n", "\n").replace('\r', "\n");
        let (mut rest, mut pieces) = (text.as_str(), Vec::new());
        while let (Some(length), is_blank) = first_statement(rest) {
            let (statement, after) = rest.split_at(length);
            if !is_blank {
                pieces.push(Piece { text: statement.to_owned(), ..self.rest.clone() });
            }
            for letter in statement.chars() {
                let Piece { lines_before, columns_before, .. } = &mut self.rest;
                *lines_before += u64::from(letter == '\n');
                *columns_before = if letter == '\n' { 0 } else { *columns_before + 1 };
            }
            rest = after;
        }
        self.rest.text = rest.to_owned();
        pieces
    }

    /// Whether the open statement is too long to be run already.
    pub fn overflows(&self) -> bool {
        self.rest.text.len() > Self::MAX_BYTES
    }

    /// The last statement, if it lacks its semicolon.
    pub fn finish(self) -> Option<Piece> {
        (!first_statement(&self.rest.text).1 || self.overflows()).then_some(self.rest)
    }
}

/// The length of the first statement if that is whole, and whether it says nothing.
fn first_statement(text: &str) -> (Option<usize>, bool) {
    // In capitals, and without white space.
    let (mut opening, mut rest, mut in_set) = (String::new(), text, false);
    while let Some(first) = rest.chars().next() {
        if opening.is_empty()
            && let Some((_, after)) = quoted_setting(rest)
        {
            (opening, rest) = ("SET".to_owned(), after);
            continue;
        }
        let (length, is_blank) = next_piece(first, rest);
        let is_open_comment = rest.starts_with("/*") && !rest[2..length].ends_with("*/");
        rest = &rest[length..];
        if first == ';' {
            in_set |= ["EXECUTESTATEMENTSET", "EXPLAINEXECUTESTATEMENTSET", "BEGINSTATEMENTSET"]
                .iter()
                .any(|words| opening.starts_with(words));
            if !in_set || opening == "END" || opening.ends_with("SETBEGINEND") {
                return (Some(text.len() - rest.len()), opening.is_empty());
            }
            opening.clear();
        } else if (!is_blank || is_open_comment) && opening.len() < OPENING_BYTES {
            opening.push(first.to_ascii_uppercase());
        }
    }
    (None, opening.is_empty() && !in_set)
}

/// Whether `text` spells out a password or the like. A `${NAME}` is none.
pub fn holds_secret(text: &str) -> bool {
    let text = standard(text);
    Secrets::default().hide_in_script(&text) != text
}
