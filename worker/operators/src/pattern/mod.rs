//! Finds sequences of events, a key at a time, as Flink's CEP library does.
//!
//! A [`Pattern`] is a list of steps, and compiles to an [`Automaton`]. A [`Matcher`] runs that over each
//! key's events. It knows neither what an event is nor what a condition says: it asks a [`Judge`].
//! [`RowPattern`] judges the rows of SQL's MATCH_RECOGNIZE, and a Rust job judges with closures.
//!
//! A partial match is called a run. Each event may start a run, and moves every run of its key on: a run
//! takes the event, lets it pass, does both as two runs, or ends.
//!
//! Invariant: an event is stored once, and only while some run has it. What an event costs depends on the
//! number of runs, and not on their length.

mod automaton;
mod buffer;
mod judge;
mod matcher;
mod partition;
mod plan;
mod queue;
mod rows;
mod run;

pub use self::automaton::Automaton;
pub use self::judge::{Case, Condition, Judge, Outcome, Trail};
pub use self::matcher::{Arrivals, Matcher};
pub use self::plan::{Contiguity, MAX_PARTIAL_MATCHES, Pattern, Skip, Step};
pub use self::rows::{Definition, Operand, Position, RowClause, RowPattern};
