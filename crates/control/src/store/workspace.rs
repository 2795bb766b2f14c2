//! How much is known of one workspace.

use std::collections::BTreeSet;

use berth_placement_api::{AllocatedShare, WorkspacePath};

use super::Store;
use crate::Sight;

#[derive(Debug, Default)]
pub(crate) struct Workspace {
    pub(crate) sight: Sight,
    /// Whether it is proven deleted, and is being forgotten.
    pub(crate) is_gone: bool,
    /// Whether its placements and their manifests have been complete at least once in this term.
    pub(crate) has_listed_tenant: bool,
    /// The ancestor that keeps it from being governed, if one is to blame.
    pub(crate) cut_off_by: Option<WorkspacePath>,
    /// The workspaces that it may use, or that may use it.
    pub(crate) partners: BTreeSet<WorkspacePath>,
}

impl Workspace {
    /// Takes a new sight, and returns the last.
    pub(crate) fn see(&mut self, sight: &Sight) -> Sight {
        self.has_listed_tenant |= sight.tenant;
        self.cut_off_by.take_if(|_| sight.governed);
        std::mem::replace(&mut self.sight, sight.clone())
    }
}

impl Store {
    /// Whether a share was made for a workspace whose path another one has taken.
    pub(crate) fn is_of_earlier_workspace(&self, share: &AllocatedShare) -> bool {
        let present =
            self.workspaces.get(&share.placement_ref.workspace).map(|it| &it.sight.cluster);
        // After a move to a new kcp, every logical cluster has a new name, and the syncers' reports have the old.
        !share.unverified && present.is_some_and(|it| !it.is_empty() && *it != share.tenant)
    }
}
