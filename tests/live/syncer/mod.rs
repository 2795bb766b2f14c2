//! One syncer between a hub and a member, with bindings written by hand and no controller.

mod applying;
mod data;
mod inventory;
mod jobs;
mod owning;
mod pod_security;
mod readiness;
mod removing;
mod rig;
