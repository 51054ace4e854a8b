//! What a job can do once it knows that its input ends. Turn batch mode on with
//! [`Settings::batch`](crate::Settings::batch).
//!
//! | To | Call |
//! | --- | --- |
//! | See all records of a key at once | [`KeyedStream::group`], [`co_group`](KeyedStream::co_group), [`join`](KeyedStream::join) |
//! | Sum a stream up in one record | [`Stream::fold`] |
//! | Use all of a small stream for each record | [`Stream::map_with`] |
//! | Repeat steps | [`Stream::iterate`], [`iterate_while`](Stream::iterate_while), [`delta`](Stream::delta) |
//!
//! ```no_run
//! use weir::Stream;
//!
//! /// Newton's method, until no root moves any more.
//! fn square_roots(numbers: &Stream<f64>) -> Stream<(f64, f64)> {
//!     numbers.map(|number| (number, 1.0)).iterate_while(100, |guesses| {
//!         let better = guesses.map(|(number, root)| (number, (root + number / root) / 2.0));
//!         let inexact = better.filter(|(number, root)| (root * root - number).abs() > 1e-9);
//!         (better, inexact)
//!     })
//! }
//! ```

mod by_key;
mod delta;
mod emitter;
mod group;
mod in_order;
mod iterate;
mod join;
mod whole;

pub use delta::{Delta, Visit};
pub use emitter::Emitter;
pub use group::Group;
pub(crate) use in_order::Reading;

#[cfg(doc)]
use crate::KeyedStream;
use crate::{Data, Stream};

impl<T: Data> Stream<T> {
    pub(crate) fn is_batch(&self) -> bool {
        self.plan.borrow().is_batch
    }

    /// Refuses the job unless it runs in batch mode, which `what` needs.
    #[track_caller]
    fn require_batch(&self, what: &str) {
        if !self.is_batch() {
            self.refuse(format!(
                "{what} needs the whole of its input, and so batch mode; pass --batch, or set `Settings::batch`"
            ));
        }
    }
}
