//! Stream jobs in Rust, on the runtime that runs weir's SQL and with the same guarantees.
//!
//! A program makes a [`Job`], reads [`Stream`]s from sources, transforms them, writes them to sinks, and
//! calls [`Job::run`]. The same binary runs on its own or as the pods of a StreamJob. Every process runs
//! `main` up to that call, so each must build the same job.
//!
//! ```no_run
//! use weir::source::Items;
//! use weir::{Job, Settings};
//!
//! fn main() -> weir::Result<()> {
//!     let job = Job::new(Settings::from_args());
//!     job.source(Items::new(["to be or not to be".to_owned()]))
//!         .flat_map(|line| line.split(' ').map(|word| (word.to_owned(), 1)).collect::<Vec<_>>())
//!         .key_by(|(word, _)| word.clone())
//!         .reduce(|(word, sum), (_, count)| (word, sum + count))
//!         .id("counts")
//!         .print();
//!     job.run()?;
//!     Ok(())
//! }
//! ```

#![warn(missing_docs)]

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

mod aggregate;
pub mod batch;
pub mod connect;
mod data;
mod each;
mod error;
mod interval_join;
mod job;
mod keyed;
mod object;
pub mod pattern;
mod plan;
pub mod process;
mod records;
mod requests;
mod row;
mod settings;
pub mod sink;
pub mod source;
pub mod state;
mod stream;
#[cfg(feature = "sql")]
pub mod table;
pub mod testing;
mod time;
mod watermarks;
pub mod window;

pub use aggregate::Aggregate;
pub use chrono::TimeDelta;
pub use data::{Data, Either, Key};
pub use error::{Error, Result, invalid};
pub use job::{Job, Outcome, Summary};
pub use keyed::KeyedStream;
pub use object::Object;
pub use requests::Requests;
pub use row::{Change, SqlType};
pub use settings::Settings;
pub use stream::Stream;
pub use time::{TimeDomain, Timed, Timer, Timestamp};
pub use watermarks::Watermarks;
pub use weir_runtime::RestoreFlags;
