//! The writes to a placement: its finalizer and its status.

use berth_decision::Rejections;
use berth_placement_api::HeldBack;
use berth_placement_api::conditions::stamp;
use berth_placement_api::names::FINALIZER;
use berth_placement_api::{DeletionPolicy, PlacementKey, TargetPhase, WorkloadPlacementStatus};
use serde_json::json;

use super::events::{announce_change, announce_standing_holds};
use super::{StatusWriter, not_discovered, status_patch};
use crate::allocator::Share;
use crate::records::{Placement, Record};
use crate::store::{CallResult, Urgency, Work};
use crate::{Action, Address, after};

impl StatusWriter<'_> {
    pub(crate) fn reconcile_placement(&mut self, work: &Work, key: &PlacementKey) {
        let Some(record) = self.records.get(key) else { return };
        let Some(placement) = &record.placement else { return };
        let address = Address::of_placement(key);
        if !self.store.sees(&key.workspace, |sight| sight.tenant)
            || self.store.pending_reads.contains(&address)
        {
            return;
        }
        let mut finalizers = placement.finalizers.clone();
        if let Some(since) = placement.deleted_at {
            let patience = after(since, self.settings.abandon_after);
            let is_unrecorded =
                placement.spec().is_some_and(|it| it.deletion_policy != DeletionPolicy::Orphan);
            if placement.orphans_dependents && is_unrecorded && placement.has_finalizer() {
                let patch = json!({"spec": {"deletionPolicy": DeletionPolicy::Orphan}});
                return self.store.patch(work, address, patch, Action::Patch);
            }
            if self.publications.has_copies_to_orphan(
                key,
                record,
                self.records.placement_crd.is_gone(),
            ) {
                return;
            }
            if record.is_orphaned {
                finalizers.retain(|it| it != FINALIZER || !is_marked_as_orphaned(record));
            } else if is_removed(record)
                || (patience <= self.store.now && self.is_left_on_the_dead(key, record))
            {
                finalizers.retain(|it| it != FINALIZER);
            } else if self.store.now < patience {
                self.store.queue.add_at(work.clone(), patience);
            }
        } else if placement.needs_finalizer() && (placement.is_fed || record.awaits_finalizer) {
            finalizers.push(FINALIZER.to_owned());
        }
        if finalizers != placement.finalizers {
            let patch = json!({"metadata": {"finalizers": finalizers}});
            return self.store.patch(work, address, patch, Action::Patch);
        }
        if self.store.status_deferral.delays(key) {
            return;
        }
        let clusters = record.decision.as_ref().map_or(0, |it| it.targets.len());
        if let Some(turn) = self.wide.next_turn(key, clusters, self.store.now) {
            return self.store.queue.add_at(work.clone(), turn);
        }
        let is_held =
            placement.deleted_at.is_none() || (placement.has_finalizer() && !record.is_orphaned);
        let workspace = self.store.workspaces.get(&key.workspace).filter(|_| is_held);
        let summary = match workspace.map(|it| (it.sight.governed, &it.cut_off_by)) {
            Some((true, _)) => self.sum_up(key),
            Some((_, Some(by))) => Some((not_discovered(by.as_str()), Vec::new())),
            _ => None,
        };
        if let Some((status, rejected)) = summary {
            self.report_placement(work, key, address, status, rejected);
        }
    }

    /// Whether all that is left is on targets that do not answer. Their syncers clean up when they return.
    fn is_left_on_the_dead(&self, key: &PlacementKey, record: &Record) -> bool {
        let mut targets = record.decision.iter().flat_map(|decision| decision.targets.keys());
        // Only the placement knows that it was deleted with `--cascade=orphan`, until its allocations say so.
        let is_orphaning = record.placement.as_ref().and_then(Placement::deletion_policy)
            == Some(DeletionPolicy::Orphan);
        let is_untold = |share: &Share| {
            share.last().is_some() && share.listed().is_none_or(|it| !it.is_ending())
        };
        let is_handing_over = record.decision.as_ref().is_some_and(|it| !it.deliveries.is_empty());
        !(targets.any(|target| self.is_in_touch(target))
            || is_handing_over
            || is_orphaning && self.allocations.shares_of(key).any(|(_, it)| is_untold(it)))
    }

    pub(super) fn is_in_touch(&self, target: &berth_placement_api::TargetKey) -> bool {
        self.store.sees(&target.workspace, |sight| sight.provider)
            && self
                .targets
                .target(target)
                .is_some_and(|it| it.status.phase == Some(TargetPhase::Ready))
    }

    fn report_placement(
        &mut self,
        work: &Work,
        key: &PlacementKey,
        address: Address,
        mut new: WorkloadPlacementStatus,
        rejected: Vec<Rejections>,
    ) {
        let Some(placement) = self.records.get_mut(key).and_then(|it| it.placement.as_mut()) else {
            return;
        };
        new.observed_generation = placement.metadata().and_then(|metadata| metadata.generation);
        stamp(
            &mut new.conditions,
            &placement.status.conditions,
            new.observed_generation,
            self.store.now,
        );
        if !std::mem::replace(&mut placement.are_holds_announced, true) {
            announce_standing_holds(self.store, &address, &placement.status, &new);
        }
        let now = self.store.now;
        let quiet_until = self.wide.quiet_until(placement.quiet_until).filter(|until| now < *until);
        if let Some(until) = quiet_until.filter(|_| is_only_progress(&placement.status, &new)) {
            return self.store.queue.add_at(work.clone(), until);
        }
        let Some(patch) = status_patch(&placement.status, &new) else { return };
        let clusters = new.decision.as_ref().map_or(0, |it| it.clusters.len());
        placement.quiet_until = self.wide.note_write(clusters, now);
        placement.replaced_status = Some(Box::new(placement.status.clone()));
        for rejections in rejected {
            *self.tallies.rejections.entry(rejections.reason.to_string()).or_default() +=
                rejections.count as u64;
        }
        self.store.patch(work, address, patch, Action::PatchStatus);
    }

    pub(crate) fn placement_answered(&mut self, key: &PlacementKey, call_result: &CallResult) {
        let Some(placement) = self.records.get_mut(key).and_then(|it| it.placement.as_mut()) else {
            return;
        };
        let old = placement.replaced_status.take();
        if let CallResult::Done(_) = call_result {
            if let Some(old) = old {
                let new = placement.status.clone();
                announce_change(self.store, &Address::of_placement(key), &old, &new);
            }
            self.store.queue.forget(&Work::Placement(key.clone()));
            // Whatever changed while the call was under way has not been looked at.
            self.store.enqueue_status(key, Urgency::Later);
        }
    }
}

/// Whether nothing has changed for which somebody may wait, or from which a decision is rebuilt.
fn is_only_progress(old: &WorkloadPlacementStatus, new: &WorkloadPlacementStatus) -> bool {
    fn outline(status: &WorkloadPlacementStatus) -> impl PartialEq {
        let conditions = status.conditions.iter().map(|it| (&it.type_, &it.status));
        let holds: Vec<_> =
            HeldBack::among(&status.conditions).iter().map(|it| it.reason).collect();
        let decided = (status.phase, status.observed_generation, &status.revision, status.clusters);
        (decided, &status.selection, &status.rollout, holds, conditions.collect::<Vec<_>>())
    }
    outline(old) == outline(new)
}

/// If the decisions have gone too, the allocations tell the next leader that the placement went with its CRD.
fn is_marked_as_orphaned(record: &Record) -> bool {
    record.writing.is_none() && record.on_hub.as_ref().is_none_or(|it| it.is_orphaned)
}

fn is_removed(record: &Record) -> bool {
    record.is_gone
        && record.decision.is_none()
        && record.on_hub.is_none()
        && record.writing.is_none()
}
