//! berth on a plain Kubernetes hub.

mod access;
mod application;
mod capacity;
mod commands;
mod crashes;
mod definitions;
mod failover;
mod guide;
mod mistakes;
mod movement;
mod observing;
mod publish;
