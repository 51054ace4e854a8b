//! Stream jobs in Rust.
