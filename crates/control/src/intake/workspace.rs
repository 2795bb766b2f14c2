//! Workspaces coming into sight, and going out of it.

use std::collections::BTreeSet;

use berth_decision::Access;
use berth_placement_api::{PlacementKey, WorkspacePath};

use crate::queue::Work;
use crate::status::Urgency;
use crate::{Controller, Sight};

#[derive(Debug, Default)]
pub(crate) struct Workspace {
    pub(crate) sight: Sight,
    /// Whether its placements and their manifests have been complete at least once in this term.
    pub(crate) has_listed_tenant: bool,
    /// The ancestor that keeps it from being governed, if one is to blame.
    pub(crate) cut_off_by: Option<WorkspacePath>,
    /// The workspaces that it may use, or that may use it.
    partners: BTreeSet<WorkspacePath>,
}

impl Controller {
    pub(crate) fn sees(&self, path: &WorkspacePath, part: impl Fn(&Sight) -> bool) -> bool {
        self.workspaces.get(path).is_some_and(|workspace| part(&workspace.sight))
    }

    fn placements_in(&self, path: &WorkspacePath) -> Vec<PlacementKey> {
        let from = self.records.by_key.range(PlacementKey::new(path, "", "")..);
        from.map(|(key, _)| key).take_while(|key| key.workspace == *path).cloned().collect()
    }

    pub(crate) fn take_sight(&mut self, path: &WorkspacePath, sight: &Sight) {
        let workspace = self.workspaces.entry(path.clone()).or_default();
        let old = std::mem::replace(&mut workspace.sight, sight.clone());
        workspace.has_listed_tenant |= sight.tenant;
        workspace.cut_off_by.take_if(|_| sight.governed);
        if old == *sight {
            return;
        }
        tracing::debug!(workspace = %path, ?sight, "its sight changed");
        if (old.governed, old.provider) != (sight.governed, sight.provider) {
            self.watch_targets(path, sight.provider && !old.provider);
            for target in self.records.held_targets().iter().filter(|it| it.workspace == *path) {
                self.refresh_holders(target);
            }
        }
        if (old.governed, old.tenant) != (sight.governed, sight.tenant) {
            for key in self.placements_in(path) {
                self.feed_placement(&key);
                self.rebind(&key);
                self.restate(&key, Urgency::Now);
            }
        }
        if sight.provider && !old.provider {
            for key in std::mem::take(&mut self.awaiting_bindings) {
                self.feed_placement(&key);
            }
        }
        for address in self.doubts.within(path) {
            self.queue.add(Work::Proof(address));
        }
    }

    pub(crate) fn take_cut_off(&mut self, path: &WorkspacePath, ancestor: WorkspacePath) {
        self.workspaces.entry(path.clone()).or_default().cut_off_by = Some(ancestor);
        for key in self.placements_in(path) {
            self.restate(&key, Urgency::Now);
        }
    }

    pub(crate) fn take_access(
        &mut self,
        tenant: WorkspacePath,
        provider: WorkspacePath,
        access: Access,
    ) {
        self.planner.set_access(&tenant, &provider, access);
        if access != Access::Unknown {
            self.workspaces.entry(tenant.clone()).or_default().partners.insert(provider.clone());
            self.workspaces.entry(provider).or_default().partners.insert(tenant);
        }
    }

    pub(crate) fn forget_workspace(&mut self, path: &WorkspacePath) {
        tracing::info!(workspace = %path, "the workspace is gone");
        for work in self.calls.abandon(|address| address.workspace == *path) {
            self.queue.add(work);
        }
        for address in self.doubts.within(path) {
            self.take_proof(&address, None);
        }
        for (address, uid) in self.versions.in_workspace(path) {
            self.take_gone(&address, &uid);
        }
        // A workspace that is made again under this path inherits no grant.
        for partner in self.workspaces.remove(path).map(|it| it.partners).unwrap_or_default() {
            self.planner.set_access(path, &partner, Access::Unknown);
            self.planner.set_access(&partner, path, Access::Unknown);
            self.workspaces.get_mut(&partner).map(|it| it.partners.remove(path));
        }
    }
}
