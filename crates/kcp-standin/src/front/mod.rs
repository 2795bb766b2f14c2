//! Answers clients: the front serves workspaces, and each shard's address serves virtual workspaces.

mod access;
mod direct;
mod discovery;
mod forward;
mod listener;
mod reply;
mod request;
mod virtual_workspace;
mod wildcard;

pub(crate) use access::Caller;
pub(crate) use listener::{Door, acceptor, der, serve};
pub(crate) use reply::Refusal;
