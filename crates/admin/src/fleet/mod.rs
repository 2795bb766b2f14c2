//! The targets: how they come, who may use them, and how they go.

mod copies;
pub(crate) mod drain;
pub(crate) mod grant;
mod holders;
pub(crate) mod join;
pub(crate) mod member;
pub(crate) mod objects;
pub(crate) mod trust;
pub(crate) mod unjoin;
