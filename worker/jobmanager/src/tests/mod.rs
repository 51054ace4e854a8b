//! Scripted races against the machine, and whole jobs against the driver.

mod autoscaling;
mod checkpoints;
mod failover;
pub mod graph;
mod handover;
mod regions;
mod restore;
mod rewind;
mod serving;
mod simulation;
mod stages;
mod takeover;
mod world;
