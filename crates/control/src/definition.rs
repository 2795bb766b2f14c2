//! Tells a placement that went with its CRD from one that was deleted. Only the second is an order to remove anything.
//!
//! Decisions and shares record the uid of the CRD under which their placement lived. If that CRD is gone, so is the
//! placement, and nobody asked for that.

use berth_placement_api::AllocatedShare;

/// What is recorded for a placement whose CRD is being deleted already. No CRD has this uid.
const DELETED: &str = "deleted";

/// What is known of the WorkloadPlacement CRD.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) enum PlacementCrd {
    /// It has not been read yet.
    #[default]
    Unknown,
    /// kcp has none. There, a placement is deleted only if it was seen to be, which its finalizer ensures.
    Exported,
    /// With its uid.
    Present(String),
    /// It is being deleted or is missing, which takes every placement with it.
    Gone,
}

impl PlacementCrd {
    pub(crate) fn is_gone(&self) -> bool {
        *self == Self::Gone
    }

    /// What to record for a placement that exists now.
    pub(crate) fn uid(&self) -> Option<&str> {
        match self {
            Self::Unknown | Self::Exported => None,
            Self::Present(uid) => Some(uid),
            Self::Gone => Some(DELETED),
        }
    }

    /// Whether the placement for which this uid was recorded has gone with its CRD.
    pub(crate) fn took(&self, recorded: Option<&str>) -> bool {
        self.is_gone() || self.uid().zip(recorded).is_some_and(|(now, then)| now != then)
    }

    /// Whether a share runs on, and its placement has gone with its CRD.
    pub(crate) fn left(&self, share: &AllocatedShare) -> bool {
        !share.is_ending() && self.took(share.definition_uid.as_deref())
    }
}
