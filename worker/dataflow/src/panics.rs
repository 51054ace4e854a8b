//! Turns a panic into an error that holds its message and its place in the source.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use futures::FutureExt;

use crate::{Error, Result};

thread_local! {
    /// Where the last panic on this thread was. Only a panic hook is told.
    static PLACE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// The error is transient, since a user's function may well succeed when it is called again.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T> {
    note_places();
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(describe)
}

/// Like [`catch`].
pub async fn catch_async<T>(work: impl Future<Output = T>) -> Result<T> {
    note_places();
    AssertUnwindSafe(work).catch_unwind().await.map_err(describe)
}

fn note_places() {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            _ = PLACE.try_with(|place| place.replace(info.location().map(ToString::to_string)));
            earlier(info);
        }));
    });
}

fn describe(panic: Box<dyn Any + Send>) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    let place = PLACE.take().map(|place| format!(" at {place}")).unwrap_or_default();
    Error::transient(format!("panicked{place}: {}", text.unwrap_or("no message")))
}
