//! One syncer between a hub and a member, with an allocation written by hand and no controller.

mod applying;
mod data;
mod inventory;
mod jobs;
mod owning;
mod pod_security;
mod readiness;
mod removing;
mod rig;
