//! Why a record cannot be read, and how much of the input that costs when parse errors are ignored.
//!
//! Invariant: a fault's message names the field, the cause and a remedy.

use std::fmt::Display;

use weir_dataflow::Error;

use super::column::Column;

const EXCERPT_CHARS: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    /// One value is bad, and the parser has moved past it.
    Value,
    Record,
    /// Good records may be lost with the bad one, so it is never ignored.
    Stream,
}

/// Boxed, so that the results of the hot path stay small.
#[derive(Debug)]
pub(super) struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    scope: Scope,
    /// Field names, innermost first.
    path: Vec<String>,
    cause: String,
    remedy: Option<Remedy>,
}

#[derive(Debug)]
enum Remedy {
    Set { option: &'static str, value: &'static str },
    Advice(&'static str),
}

impl Fault {
    #[cold]
    pub fn new(scope: Scope, cause: impl Display) -> Self {
        Self(Box::new(Details { scope, path: Vec::new(), cause: cause.to_string(), remedy: None }))
    }

    pub fn within(mut self, field: &str) -> Self {
        self.0.path.push(field.to_owned());
        self
    }

    /// `option` lacks the format's prefix.
    pub fn suggest(mut self, option: &'static str, value: &'static str) -> Self {
        self.0.remedy = Some(Remedy::Set { option, value });
        self
    }

    pub fn advise(mut self, advice: &'static str) -> Self {
        self.0.remedy = Some(Remedy::Advice(advice));
        self
    }

    /// `format` starts the keys of the options, among which `ignore-parse-errors` may be.
    pub fn explain(self, format: &str, can_ignore: bool) -> Error {
        let Details { scope, mut path, cause, remedy } = *self.0;
        let remedy = match remedy {
            Some(Remedy::Set { option, value }) => format!("set '{format}.{option}' = '{value}'"),
            Some(Remedy::Advice(advice)) => advice.to_owned(),
            None => "correct the input".to_owned(),
        };
        let ignore = format!(", or set '{format}.ignore-parse-errors' = 'true' to");
        let error = Error::invalid(match scope {
            Scope::Value if can_ignore => format!("{cause}; {remedy}{ignore} read such values as NULL"),
            Scope::Record if can_ignore => format!("{cause}; {remedy}{ignore} read past such records"),
            _ => format!("{cause}; {remedy}"),
        });
        path.reverse();
        if path.is_empty() { error } else { error.at(format_args!("field `{}`", path.join("."))) }
    }
}

/// The start of some input, quoted and safe to print.
pub(super) fn excerpt(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(&text[..text.len().min(4 * EXCERPT_CHARS + 1)]);
    let mut chars = text.chars();
    let shown: String = chars.by_ref().take(EXCERPT_CHARS).collect();
    format!("{shown:?}{}", if chars.next().is_some() { "..." } else { "" })
}

/// The option `ignore-parse-errors` at work.
#[derive(Debug)]
pub(super) struct Tolerance {
    enabled: bool,
    /// Whether a value of the current record was replaced by NULL.
    pub used: bool,
}

impl Tolerance {
    pub fn new(enabled: bool) -> Self {
        Self { enabled, used: false }
    }

    pub fn may_skip(&self, fault: &Fault) -> bool {
        self.enabled && fault.0.scope != Scope::Stream
    }

    /// Puts NULL in place of a value that could not be read, if that is allowed.
    #[cold]
    pub fn forgive(&mut self, fault: Fault, column: &mut Column) -> Result<(), Fault> {
        if !self.enabled || fault.0.scope != Scope::Value {
            return Err(fault);
        }
        self.used = true;
        column.push_null();
        Ok(())
    }
}
