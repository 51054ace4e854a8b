//! Every operator, as rows in and rows out, and against a plain recomputation.

mod aggregate_functions;
mod analytic;
mod bounded;
mod calc;
mod calls;
mod group_aggregate;
mod harness;
mod hash_aggregate;
mod join;
mod net_rows;
mod order_by;
mod over;
mod pattern;
mod pattern_model;
mod rank;
mod row_pattern;
mod rows;
mod sort;
mod timed_join;
mod unnest;
mod upsert;
mod window;
mod window_model;
