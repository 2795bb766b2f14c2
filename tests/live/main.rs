//! berth's binaries against real Kubernetes servers, with only the roles that berth gives itself.
//!
//! The binaries must be built already, as they are by `cargo test --workspace`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod demo;
mod embedding;
mod harness;
mod hub;
mod kcp;
mod plain;
mod processes;
mod sandbox;
mod syncer;
