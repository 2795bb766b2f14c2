//! The kinds. Their doc comments are the field descriptions of the CRDs.

mod binding;
mod condition;
mod decision;
mod decision_history;
mod governance;
mod max_clusters;
mod placement;
mod placement_status;
mod published;
mod resource;
mod rule;
mod sync_target;
mod unmatched;
mod workload;
mod workspace;

pub use self::binding::*;
pub use self::condition::*;
pub use self::decision::*;
pub use self::decision_history::*;
pub use self::governance::*;
pub use self::max_clusters::*;
pub use self::placement::*;
pub use self::placement_status::*;
pub use self::published::*;
pub use self::rule::*;
pub use self::sync_target::*;
pub use self::unmatched::*;
pub use self::workload::*;
pub use self::workspace::*;
