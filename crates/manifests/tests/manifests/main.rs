//! The crate as a planner uses it: manifests in, applications out.

#![allow(clippy::unwrap_used, clippy::needless_pass_by_value)]

mod apis;
mod catalog;
mod demand;
mod described;
mod faults;
mod fixtures;
mod jobs;
mod misreadings;
mod mobility;
mod overrides;
mod render;
mod requests;
mod revision;
mod selection;
mod surge;
mod workload;
