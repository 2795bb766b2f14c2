//! Targets and grants coming, changing and going.

use std::sync::Arc;

use berth_placement_api::{
    KeptVolume, LabelSelector, SyncTarget, TargetKey, TargetPhase, WorkspacePath,
};
use berth_scheduler_core::{Fleet, Slot};

use super::Notice;
use super::input::means_the_same;
use super::queue::WakeEvent;
use crate::{Access, Placer};

/// What is known of the target of a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TargetPresence {
    /// Only a decision has named it.
    Unseen,
    Unreadable,
    Present,
    Gone,
}

impl Placer {
    pub(crate) fn fleet(&self) -> &Fleet {
        self.ledger.fleet()
    }

    pub(crate) fn targets(&self, selector: &LabelSelector) -> Vec<TargetKey> {
        let (fleet, matching) = (self.fleet(), self.fleet().select(self.fleet().all(), selector));
        let mut keys: Vec<TargetKey> =
            matching.iter().map(|slot| fleet.key(slot).clone()).collect();
        keys.sort();
        keys
    }

    pub(crate) fn set_access(
        &mut self,
        tenant: &WorkspacePath,
        provider: &WorkspacePath,
        access: Access,
    ) {
        let before = self.workspaces.access(tenant, provider);
        self.workspaces.grant(Some(tenant), provider, access);
        if self.workspaces.access(tenant, provider) != before {
            self.reconsider_tenant(tenant);
        }
    }

    pub(super) fn reconsider_tenant(&mut self, tenant: &WorkspacePath) {
        // Whoever paces it keeps an index, since grants come and go on a live hub.
        if self.is_paced() {
            self.notify(Notice::Tenant(tenant.clone()));
        } else {
            self.reconsider_where(|entry| entry.key().workspace == *tenant);
        }
    }

    pub(crate) fn fail(&mut self, target: &TargetKey) {
        self.edit_target(target, |target| {
            target.status.phase = Some(TargetPhase::NotReady);
            target.status.conditions.retain(|condition| condition.type_ != "Ready");
        });
    }

    pub(crate) fn drain(&mut self, target: &TargetKey) {
        self.edit_target(target, |target| target.spec.draining = true);
    }

    fn edit_target(&mut self, key: &TargetKey, edit: impl FnOnce(&mut SyncTarget)) {
        let Some(slot) = self.fleet().slot(key) else { return };
        let Some(mut target) = self.fleet().target(slot).cloned() else { return };
        edit(Arc::make_mut(&mut target));
        self.set_target(slot, TargetPresence::Present, Some(target));
    }

    pub(super) fn slot_for(&mut self, key: &TargetKey) -> Slot {
        let slot = self.ledger.slot_for(key);
        self.target_presence.resize(self.fleet().slots().len(), TargetPresence::Unseen);
        slot
    }

    pub(super) fn set_target(
        &mut self,
        slot: Slot,
        target_presence: TargetPresence,
        new: Option<Arc<SyncTarget>>,
    ) {
        let was = std::mem::replace(&mut self.target_presence[slot.index()], target_presence);
        let is_the_same = match (self.fleet().target(slot), &new) {
            (Some(old), Some(new)) => {
                means_the_same(&old.metadata, &new.metadata)
                    && (&old.spec, &old.status) == (&new.spec, &new.status)
            }
            (old, new) => old.is_none() && new.is_none(),
        };
        if was == target_presence && is_the_same {
            return;
        }
        let old = self.install_target(slot, new.clone());
        let is_replaced =
            old.as_ref().zip(new.as_ref()).is_some_and(|(a, b)| a.metadata.uid != b.metadata.uid);
        self.notify(Notice::Target {
            slot,
            is_lost: is_replaced || target_presence == TargetPresence::Gone,
        });
        let only_figures =
            old.zip(new).is_some_and(|(old, new)| differ_only_in_figures(&old, &new));

        self.queue.restart();
        // A rollback leaves the holders in another order, which must not show in that of the writes.
        let mut holders = self.ledger.holders(slot).to_vec();
        holders.sort_unstable();
        for holder in holders {
            self.reconsider(holder);
            if !only_figures {
                self.wake_peers(holder);
            }
        }
        self.queue.announce(WakeEvent::Room, slot, &self.entries);
        if !only_figures {
            self.queue.announce(WakeEvent::Target, slot, &self.entries);
        }
    }

    pub(crate) fn remember_volumes(&mut self, target: &TargetKey, volumes: &[KeptVolume]) {
        if volumes.is_empty() && self.fleet().slot(target).is_none() {
            return;
        }
        let slot = self.slot_for(target);
        let target = self.ledger.fleet().target(slot).map(Arc::as_ref);
        if self.volumes.remember(slot, target, volumes) {
            self.unresolved.extend(self.ledger.holders(slot));
            self.notify(Notice::Target { slot, is_lost: false });
            self.queue.restart();
            self.queue.announce(WakeEvent::Target, slot, &self.entries);
        }
    }

    /// Puts a target in the fleet, and forgets what was cached of the one that it returns.
    pub(crate) fn install_target(
        &mut self,
        slot: Slot,
        new: Option<Arc<SyncTarget>>,
    ) -> Option<Arc<SyncTarget>> {
        let old = self.ledger.set_target(slot, new);
        let new = self.ledger.fleet().target(slot).map(Arc::as_ref);
        // While a target is missing, its holders stay as pinned as they were.
        if self.volumes.replace(slot, old.as_deref(), new) && new.is_some() {
            self.unresolved.extend(self.ledger.holders(slot));
        }
        let pair = old.as_ref().zip(self.ledger.fleet().target(slot));
        let same_labels = pair.is_some_and(|(old, new)| old.metadata.labels == new.metadata.labels);
        if pair.is_none() {
            self.workspaces.forget_targets();
            self.trust.forget();
        }
        self.verdicts.forget_target(slot, same_labels);
        old
    }
}

/// Whether no filter before those of room, and no rule on labels, can tell two targets apart.
fn differ_only_in_figures(old: &SyncTarget, new: &SyncTarget) -> bool {
    let (a, b) = (&old.status, &new.status);
    (&old.metadata.labels, &old.metadata.annotations, &old.spec)
        == (&new.metadata.labels, &new.metadata.annotations, &new.spec)
        && (a.phase, &a.apis, &a.latencies, &a.conditions, &a.kubernetes_version)
            == (b.phase, &b.apis, &b.latencies, &b.conditions, &b.kubernetes_version)
}
