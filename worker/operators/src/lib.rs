//! Stream operators over Arrow batches, as factories for a job graph.
//!
//! This crate knows no SQL text and no runtime. Operators name their columns by position, work a column
//! at a time, and keep all their state in the tables of [`weir_state`].

pub mod aggregate;
pub mod analytic;
mod batches;
mod calc;
mod columns;
mod hashed;
pub mod join;
pub mod order;
pub mod order_by;
pub mod over;
pub mod pattern;
mod pending;
pub mod rank;
pub mod sort;
pub mod sorter;
pub mod spool;
pub mod timed_join;
pub mod unnest;
pub mod upsert;
pub mod watermark;
pub mod window;

pub use aggregate::{AggregateCall, AggregateFunction, GroupAggregate};
pub use calc::Calc;
pub use hashed::NetRows;
pub use window::{Window, WindowAggregate, WindowAssign, WindowTime};
