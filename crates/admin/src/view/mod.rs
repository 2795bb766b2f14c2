//! Readings of a whole hub: snapshots for planning, and overviews for people.

mod controller;
mod heartbeats;
pub(crate) mod overlay;
pub(crate) mod overview;
mod part;
mod reserved;
mod shares;
mod sight;
pub(crate) mod snapshot;
