//! The engine against a naive reference and against itself, on generated worlds.
//!
//! Every case follows from its seed. `BERTH_CASES=100` runs a hundred times as many. A failure
//! prints the smallest case that still fails, in the form that `regressions.rs` keeps.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod audit;
mod case;
mod events;
mod generate;
mod hub;
mod plans;
mod preemption;
mod questions;
mod reference;
mod regressions;
mod runner;
