//! berth on a plain Kubernetes hub.

mod access;
mod application;
mod argo_cd;
mod capacity;
mod commands;
mod crashes;
mod data;
mod definitions;
mod failover;
mod guide;
mod holds;
mod jobs;
mod kinds;
mod mistakes;
mod movement;
mod observing;
mod pruning;
mod publish;
mod recovery;
mod removal;
mod revisions;
mod tokens;
mod transfers;
mod upgrade;
