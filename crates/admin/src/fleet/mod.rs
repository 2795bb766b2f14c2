//! The targets: how they come, who may use them, and how they go.

pub(crate) mod join;
mod objects;
