//! One syncer between a hub and a member, with bindings written by hand and no controller.

mod applying;
mod inventory;
mod jobs;
mod owning;
mod removing;
mod rig;
