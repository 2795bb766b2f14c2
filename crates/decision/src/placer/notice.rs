//! What the Placer tells whoever paces it.

use berth_placement_api::WorkspacePath;
use berth_scheduler_core::Slot;

use crate::Id;

#[derive(Debug)]
pub(crate) enum Notice {
    /// A row has been given to a placement.
    Opened(Id),
    /// A placement's shares have been checked, since its rules or its targets have changed.
    Checked(Id),
    /// What it selects, or whether it is valid, has changed.
    Resolved(Id),
    /// A placement is gone, or another has its name. Its shares are free.
    Ended(Id),
    /// A placement keeps only so many replicas on a target.
    Preempted { victim: Id, slot: Slot, left: u32 },
    /// A write has landed or been refused.
    Written { id: Id, has_landed: bool },
    /// What was decided for a placement, and not stored, has been undone.
    Restored(Id),
    /// What the hub holds for a placement has changed.
    Stored(Id),
    /// A target has changed, which may be that it is gone or is another.
    Target { slot: Slot, is_lost: bool },
    /// All placements of a workspace are to have a turn.
    Tenant(WorkspacePath),
}
