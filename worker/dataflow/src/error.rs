//! One error type for the data path. Its kind tells the caller what to do next, and its message
//! tells the user the cause, the place and the remedy.

use std::fmt::Display;

use arrow::error::ArrowError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Something outside the job failed. The same work may succeed later.
    Transient,
    /// A disk is full. A streaming job waits for room, and a task of a batch job fails it.
    Full,
    /// The job or its input is wrong. A retry fails the same way until someone changes it.
    Invalid,
    /// Stored state does not match its checksum or its format.
    Damaged,
    /// The task was told to stop. Not a failure.
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl Error {
    pub fn transient(message: impl Display) -> Self {
        Self { kind: ErrorKind::Transient, message: message.to_string() }
    }

    pub fn full(message: impl Display) -> Self {
        Self { kind: ErrorKind::Full, message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self { kind: ErrorKind::Invalid, message: message.to_string() }
    }

    pub fn damaged(message: impl Display) -> Self {
        Self { kind: ErrorKind::Damaged, message: message.to_string() }
    }

    pub fn cancelled() -> Self {
        Self { kind: ErrorKind::Cancelled, message: "the task was cancelled".into() }
    }

    /// Puts the place in front of the message.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self { kind: self.kind, message: format!("{place}: {}", self.message) }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::invalid(error)
    }
}
