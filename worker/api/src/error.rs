//! Errors between users' code and the runtime.

use weir_dataflow::Error as Failure;

/// Any error. When a job's function returns one, its task fails and restarts from the last checkpoint.
pub type Error = anyhow::Error;

/// What a job's functions return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error that another try would only repeat, such as one about a bad record. A program that runs on its own
/// gives up on it at once.
pub fn invalid(message: impl std::fmt::Display) -> Error {
    Failure::invalid(message).into()
}

/// An error of the runtime keeps its kind on its way through a user's function.
pub(crate) fn failure(error: Error) -> Failure {
    let message = format!("{error:#}");
    match error.downcast_ref::<Failure>() {
        Some(own) => Failure { kind: own.kind, message },
        None => Failure::transient(message),
    }
}
