//! The kinds. Their doc comments are the field descriptions of the CRDs.

mod binding;
mod common;
mod decision;
mod governance;
mod placement;
mod placement_status;
mod resource;
mod sync_target;
mod workload;
mod workspace;

pub use self::binding::*;
pub use self::common::*;
pub use self::decision::*;
pub use self::governance::*;
pub use self::placement::*;
pub use self::placement_status::*;
pub use self::sync_target::*;
pub use self::workload::*;
pub use self::workspace::*;
