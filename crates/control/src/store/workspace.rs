//! How much is known of one workspace.

use std::collections::BTreeSet;

use berth_placement_api::WorkspacePath;

use super::Store;
use crate::Sight;

#[derive(Debug, Default)]
pub(crate) struct Workspace {
    pub(crate) sight: Sight,
    /// Whether it is proven deleted, and is being forgotten.
    pub(crate) is_gone: bool,
    /// Whether it has deleted its API binding, which takes its placements along and is no order to remove anything.
    pub(crate) is_unbound: bool,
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
    /// Whether another logical cluster than this one is known to have a path now.
    pub(crate) fn has_replaced(&self, path: &WorkspacePath, cluster: &str) -> bool {
        let present = self.workspaces.get(path).map(|it| &*it.sight.cluster);
        present.is_some_and(|it| !it.is_empty() && !cluster.is_empty() && it != cluster)
    }
}
