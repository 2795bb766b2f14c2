//! Readings of a whole hub: snapshots for planning, and overviews for people.

mod heartbeats;
pub(crate) mod overlay;
pub(crate) mod overview;
mod reserved;
mod shares;
pub(crate) mod snapshot;
