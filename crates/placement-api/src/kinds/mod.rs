//! The kinds. Their doc comments are the field descriptions of the CRDs.

mod allocation;
mod condition;
mod decision;
mod decision_history;
mod governance;
mod manifest_ref;
mod max_clusters;
mod placement;
mod placement_status;
mod published;
mod resource;
mod rule;
mod share_report;
mod sync_target;
mod workload;
mod workload_kind;
mod workspace;

pub use self::allocation::*;
pub use self::condition::*;
pub use self::decision::*;
pub use self::decision_history::*;
pub use self::governance::*;
pub use self::manifest_ref::*;
pub use self::max_clusters::*;
pub use self::placement::*;
pub use self::placement_status::*;
pub use self::published::*;
pub use self::rule::*;
pub use self::share_report::*;
pub use self::sync_target::*;
pub use self::workload::*;
pub use self::workload_kind::*;
pub use self::workspace::*;
