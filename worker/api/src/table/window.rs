//! Windows of time, and the frames of OVER.

use std::fmt;
use std::time::Duration;

use super::{Expr, Order, lit, text};

/// Cuts a table's time into windows. Each constructor takes the name of a time attribute.
#[derive(Clone, Debug)]
#[must_use]
pub struct Window {
    function: &'static str,
    time: String,
    lengths: Vec<Duration>,
    offset: Option<Duration>,
}

impl Window {
    /// Windows of one `size` that follow each other.
    pub fn tumble(time: &str, size: Duration) -> Self {
        Self::new("TUMBLE", time, vec![size])
    }

    /// Windows of one `size`, of which one starts at every `slide`.
    pub fn hop(time: &str, slide: Duration, size: Duration) -> Self {
        Self::new("HOP", time, vec![slide, size])
    }

    /// Windows that share their start, and grow by `step` up to `size`.
    pub fn cumulate(time: &str, step: Duration, size: Duration) -> Self {
        Self::new("CUMULATE", time, vec![step, size])
    }

    /// Windows that end where a key has no row for `gap`.
    pub fn session(time: &str, gap: Duration) -> Self {
        Self::new("SESSION", time, vec![gap])
    }

    /// Starts the windows this much later. Sessions take no offset.
    pub fn offset(self, offset: Duration) -> Self {
        Self { offset: Some(offset), ..self }
    }

    fn new(function: &'static str, time: &str, lengths: Vec<Duration>) -> Self {
        Self { function, time: text::name(time), lengths, offset: None }
    }

    /// The relation of the rows of `view` in their windows. Each of the `keys` has its own sessions.
    pub(super) fn relation(&self, view: &str, keys: &str) -> String {
        let Self { function, time, lengths, offset } = self;
        let is_keyed = *function == "SESSION" && !keys.is_empty();
        let keys = if is_keyed { format!(" PARTITION BY ({keys})") } else { String::new() };
        let lengths = Expr::list(lengths.iter().chain(offset).copied().map(lit));
        format!("TABLE({function}(TABLE {view}{keys}, DESCRIPTOR({time}), {lengths}))")
    }
}

/// The rows that a call with [`over`](Expr::over) sees: by default a row, its ties and all before them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Over {
    partition: String,
    order: String,
    frame: String,
}

impl Over {
    /// Rows come before one another in this order.
    pub fn order_by(keys: impl IntoIterator<Item = impl Into<Order>>) -> Self {
        let order = text::list(keys.into_iter().map(|key| key.into().0));
        Self { partition: String::new(), order, frame: String::new() }
    }

    /// Only rows that agree in these keys see each other.
    pub fn partition_by(self, keys: impl IntoIterator<Item = Expr>) -> Self {
        Self { partition: Expr::list(keys), ..self }
    }

    /// A row, and at most so many before it.
    pub fn rows(self, preceding: u32) -> Self {
        Self { frame: format!("ROWS {preceding} PRECEDING"), ..self }
    }

    /// A row and all before it, but not the ties that follow it.
    pub fn all_rows(self) -> Self {
        Self { frame: "ROWS UNBOUNDED PRECEDING".into(), ..self }
    }

    /// A row, and those that are at most this much older.
    pub fn range(self, preceding: Duration) -> Self {
        Self { frame: format!("RANGE {} PRECEDING", lit(preceding)), ..self }
    }
}

/// Its SQL.
impl fmt::Display for Over {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.partition.is_empty() {
            write!(f, "PARTITION BY {} ", self.partition)?;
        }
        write!(f, "ORDER BY {} {}", self.order, self.frame)
    }
}
