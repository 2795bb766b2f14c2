//! What must be settled before anything is placed: references, and the shares that are void.

use std::cmp::Reverse;
use std::sync::Arc;

use berth_manifests::Application;
use berth_placement_api::{
    Demand, DivisionMode, FieldError, FieldPath, HoldReason, ManifestId, ManifestRef, Selection,
    Timestamp, WorkloadPlacementSpec,
};
use berth_scheduler_core::{Share, Slot, TargetSet, share_size};

use super::entries::Resolved;
use super::queue::WakeEvent;
use super::{List, Notice, Presence, TargetPresence};
use crate::applications::selection_digest;
use crate::holds::new_acknowledgement;
use crate::ledger::{Record, ShareDetail};
use crate::priority::Class;
use crate::{Access, Id, Placer};

impl Placer {
    /// Works out what follows from the objects that have changed. It touches no share.
    pub(crate) fn resolve_all(&mut self) {
        self.resolve_rest(Vec::new());
    }

    /// Resolves the placements that were given last, while they are in the cache.
    /// [`resolve_rest`](Self::resolve_rest) must follow, with the `rivals` that this finds.
    pub(crate) fn resolve_latest(&mut self, rivals: &mut Vec<Id>) {
        while let Some(id) = self.unresolved.pop() {
            self.resolve(id, rivals);
        }
    }

    pub(crate) fn resolve_rest(&mut self, mut rivals: Vec<Id>) {
        let entries = &self.entries;
        self.unresolved.extend(self.applications.take_affected(|id| &entries[id].key().namespace));
        let mut ids = std::mem::take(&mut self.unresolved);
        ids.sort_unstable();
        ids.dedup();
        // Who has the better claim to a workload shows only once all have made theirs.
        for id in ids {
            self.resolve(id, &mut rivals);
        }
        rivals.sort_unstable();
        rivals.dedup();
        for id in rivals {
            self.resolve(id, &mut Vec::new());
        }
        let quotas = self.ledger.recount_quotas();
        if !quotas.is_empty() {
            self.reconsider_where(|entry| quotas.iter().any(|quota| quota.covers(entry.key())));
        }
    }

    fn resolve(&mut self, id: Id, rivals: &mut Vec<Id>) {
        let (entry, mut resolved) = (&self.entries[id], Resolved::default());
        let (key, mut class) = (entry.key(), Class::default());
        let written = entry.written().filter(|written| written.readable);
        let mut read = None;
        if let Some(spec) = written.map(|written| &written.object.spec) {
            let other = |id: Id| {
                Some((&*self.entries[id].key().namespace, &self.entries[id].object()?.spec))
            };
            let resolution =
                self.applications.resolve(key, spec, self.remembered_selection(id), other);
            (resolved.retained, resolved.selection) = (resolution.retained, resolution.selection);
            read = Some(resolution.spec);
            match resolution.application {
                Ok(mut application) => {
                    self.keep_pinned(id, spec, &mut application);
                    resolved.application = Some(application);
                }
                Err(errors) => (resolved.errors, resolved.sought) = (errors, self.sought(id, spec)),
            }
            match spec
                .priority_class_name
                .as_ref()
                .map(|it| self.classes.resolve(&key.workspace, it))
            {
                Some(Ok(named)) => class = named,
                Some(Err(error)) => resolved.errors.push(error),
                None => {}
            }
        }
        let found =
            resolved.application.iter().flat_map(|it| it.dependencies.iter().chain(&it.absent));
        self.applications.watch(id, &key.workspace, read.as_deref(), found.chain(&resolved.sought));
        drop(read);
        if resolved.retained.is_some() != entry.retained().is_some() {
            self.applications.set_retaining(&key.workspace, id, resolved.retained.is_some());
        }
        self.counters.resolutions += 1;
        // The catalog finds some faults of the object itself again.
        resolved.errors.retain(|error| {
            written.is_none_or(|it| it.errors.iter().all(|own| own.path != error.path))
        });
        let is_sound = written.is_some_and(|written| written.errors.is_empty());
        let created = entry.object().and_then(|it| it.metadata.creation_timestamp.as_ref());
        let created = created.map_or(Timestamp::MAX, |time| time.0);

        let claims = |resolved: &'_ Resolved| -> Vec<ManifestId> {
            resolved.application.as_ref().map(|it| it.exclusive.clone()).unwrap_or_default()
        };
        let (old, new) = (claims(&entry.resolved), claims(&resolved));
        let mut others = self.applications.reclaim(&key.workspace, id, &old, &new);
        let reordered = (entry.order.priority.0, entry.order.created) != (class.priority, created);
        others.extend(new.iter().flat_map(|it| self.applications.claimants(&key.workspace, it)));
        if reordered {
            self.queue.restart();
            let order = &mut self.entries[id].order;
            (order.priority, order.created) = (Reverse(class.priority), created);
            self.queue.reorder(id, &self.entries);
        }
        if others.iter().any(|&other| other != id) {
            rivals.extend(others.into_iter().chain([id]));
        }
        resolved.errors.extend(new.iter().find_map(|workload| self.prior_claim(id, workload)));
        resolved.class = (is_sound && resolved.errors.is_empty()).then_some(class);

        if reordered || resolved != self.entries[id].resolved {
            self.entries.set_resolved(id, resolved);
            self.notify(Notice::Resolved(id));
            self.requeue_with_peers(id);
        }
    }

    /// What a placement that cannot be resolved names, has selected, or may have misspelt. Only a handover needs that.
    #[cold]
    fn sought(&self, id: Id, spec: &WorkloadPlacementSpec) -> Vec<ManifestId> {
        if !self.is_paced() {
            return Vec::new();
        }
        let (key, history) = (self.entries[id].key(), self.ledger.record(id).history());
        let named = spec.workloads.iter().map(|it| (&it.kind, &it.name));
        let selected = history.selection.iter().flat_map(|it| &it.objects);
        let all = named.chain(selected.map(|it| (&it.kind, &it.name)));
        let all = all.map(|(kind, name)| ManifestRef::new("", kind, name).within(&key.namespace));
        // A name or a selector that has found what the placement runs is not misspelt: its object has been deleted.
        let mut unproven = spec.clone();
        let running = || self.entries[id].stored.iter().flat_map(|it| &it.history().workloads);
        unproven
            .workloads
            .retain(|named| !running().any(|it| it.kind == named.kind && it.name == named.name));
        if history.selection.as_ref().is_some_and(|it| it.digest == selection_digest(spec)) {
            unproven.workload_selector = None;
        }
        let catalog = self.applications.catalog(&key.workspace);
        all.chain(catalog.selected_by(&key.namespace, spec))
            .chain(catalog.misspelt_by(&key.namespace, &unproven))
            .collect()
    }

    /// Pins an application whose clusters report data in use for it, even if its manifests no longer show that.
    #[inline]
    fn keep_pinned(&self, id: Id, spec: &WorkloadPlacementSpec, application: &mut Application) {
        if application.pinned
            || self.volumes.is_empty()
            || spec.movement.is_some()
            || spec.division.mode != DivisionMode::Duplicate
        {
            return;
        }
        let (key, record) = (self.entries[id].key(), self.ledger.record(id));
        let holders = application.objects.iter().filter(|object| {
            self.volumes.in_use_on(key, object).any(|slot| record.share(slot).is_some())
        });
        application.data_holders = holders.cloned().collect();
        application.pinned = !application.data_holders.is_empty();
    }

    /// What a placement's decision remembers it to select, unless the loss of that has been acknowledged.
    fn remembered_selection(&self, id: Id) -> Option<&Selection> {
        let record = self.ledger.record(id);
        let (selection, placement) =
            (record.history().selection.as_deref()?, self.entries[id].object()?);
        let reason =
            new_acknowledgement(placement, record).and_then(|it| HoldReason::acknowledged_by(it));
        let is_released =
            matches!(reason, Some(HoldReason::ObjectsUnselected | HoldReason::ManifestsLost));
        let is_own = record.history().orphaned || !self.is_replaced(id, record);
        (is_own && !is_released).then_some(selection)
    }

    /// Whether a record is that of an earlier placement of the same name.
    pub(crate) fn is_replaced(&self, id: Id, record: &Record) -> bool {
        record.placement_uid.as_ref().is_some_and(|had| {
            self.entries[id]
                .object()
                .and_then(|it| it.metadata.uid.as_ref())
                .is_some_and(|uid| uid != had)
        })
    }

    /// Of two placements that claim a workload, the one that runs it keeps it, and else the older. One that no hub has yet is the newer.
    fn prior_claim(&self, id: Id, workload: &ManifestId) -> Option<FieldError> {
        let age = |id: Id| {
            let entry = &self.entries[id];
            let is_new = entry.object().is_none_or(|it| it.metadata.uid.is_none());
            // A hub's times are whole seconds.
            let runs = entry.order.created != Timestamp::MAX
                && (entry.stored.is_some() || entry.write.is_some());
            let own =
                entry.stored.iter().filter(|it| it.history().orphaned || !self.is_replaced(id, it));
            let runs_it = own.flat_map(|it| &it.history().workloads).any(|it| {
                (&it.group, &it.kind, &it.name) == (&workload.group, &workload.kind, &workload.name)
            });
            (!runs_it, is_new, entry.order.created, !runs, entry.key())
        };
        let entry = &self.entries[id];
        let claimants = self.applications.claimants(&entry.key().workspace, workload);
        if claimants.len() < 2 {
            return None;
        }
        let first =
            claimants.iter().copied().min_by_key(|&id| age(id)).filter(|&first| first != id)?;
        let spec = &entry.object()?.spec;
        let named = spec
            .workloads
            .iter()
            .position(|it| it.kind == workload.kind && it.name == workload.name);
        let path = match named {
            Some(index) => FieldPath::of("spec.workloads").index(index),
            None => FieldPath::of("spec.workloadSelector"),
        };
        let other = &self.entries[first].key().name;
        let cause =
            format!("{workload} is claimed by the placement {other} too, and only one can run it");
        Some(FieldError::new(path, cause))
    }

    /// To be called when a placement's stored decision has changed, which may change who keeps a workload that two claim.
    pub(super) fn review_claims(&mut self, id: Id) {
        let entry = &self.entries[id];
        let mut claims = entry.application().into_iter().flat_map(|it| &it.exclusive);
        if claims.any(|it| self.applications.claimants(&entry.key().workspace, it).len() > 1) {
            self.unresolved.push(id);
        }
    }

    /// Gives a changed placement a turn, and also those that may need it, shun it or displace it.
    pub(super) fn requeue_with_peers(&mut self, id: Id) {
        self.reconsider(id);
        self.queue.add(List::Restated, id);
        if !self.ledger.record(id).shares.is_empty() {
            self.wake_peers(id);
            for slot in self.ledger.record(id).slots() {
                self.queue.announce(WakeEvent::Room, slot, &self.entries);
            }
        }
    }

    /// Drops the shares that are void, and sizes those whose decision gave no resources.
    pub(crate) fn check_shares(&mut self) {
        for id in self.queue.take(List::Suspect) {
            self.notify(Notice::Checked(id));
            let record = self.ledger.record(id);
            let entry = &self.entries[id];
            let is_gone = matches!(entry.presence, Presence::Gone);
            if entry.is_in_doubt() {
                continue;
            }
            if let Some(placement) = entry.object().filter(|_| record.history().orphaned) {
                let taken_over = record.taken_over_by(placement.metadata.uid.clone());
                self.commit(id, Arc::new(taken_over));
            }
            let record = self.ledger.record(id);
            if is_gone || self.is_replaced(id, record) {
                self.commit(id, self.ledger.nothing().clone());
                // A new placement of the same name has never held anything.
                self.queue.state_mut(id).unassigned_in_cycle = 0;
                self.notify(Notice::Ended(id));
            } else if !record.shares.is_empty()
                && let Some(checked) = self.checked(id)
            {
                self.commit(id, Arc::new(checked));
            }
        }
    }

    /// Whether a share's target is known to be gone, which it also is when another cluster has taken its name.
    pub(crate) fn has_lost_target(&self, share: &Share, detail: &ShareDetail) -> bool {
        self.is_lost(share.slot, detail.target_uid.as_ref())
    }

    /// The same for the target that had this slot and this uid.
    pub(crate) fn is_lost(&self, slot: Slot, had: Option<&String>) -> bool {
        self.target_presence[slot.index()] == TargetPresence::Gone
            || had
                .zip(self.fleet().target(slot))
                .is_some_and(|(had, target)| !target.continues(had))
    }

    /// A placement's record without its void shares, unless that is the record that it has.
    fn checked(&mut self, id: Id) -> Option<Record> {
        // A paced Planner runs no rule outside a turn, where the work is counted.
        let evicted =
            if self.is_paced() { TargetSet::default() } else { self.evicted_by_rules(id) };
        let (entry, record) = (&self.entries[id], self.ledger.record(id));
        // Whether a placement that cannot be resolved is pinned is unknown.
        let may_be_pinned = entry.application().is_none_or(|application| application.pinned);
        // No decision is handed out for a placement that is not known, so a grant that came back would find its capacity given away.
        let is_frozen = self.is_paced() && matches!(entry.presence, Presence::Unknown);
        let stands = |&(share, detail): &(&Share, &ShareDetail)| {
            let provider = &self.fleet().key(share.slot).workspace;
            (may_be_pinned || !self.has_lost_target(share, detail))
                && (is_frozen
                    || self.workspaces.access(&entry.key().workspace, provider) != Access::Denied)
                && !evicted.contains(share.slot)
        };
        if record.parts().all(|part| stands(&part) && !part.1.is_unsized) {
            return None;
        }
        let stated = self.stated_demand(id);
        let demand = entry.application().map(|application| &application.demand);
        Some(record.with_parts(record.parts().filter(stands).map(|(share, detail)| {
            let (mut share, mut detail) = (share.clone(), detail.clone());
            if detail.is_unsized {
                share.resources =
                    share_size(self.fleet(), demand.unwrap_or(&stated), share.slot, share.replicas);
                detail.is_unsized = demand.is_none();
            }
            (share, detail)
        })))
    }

    /// The least that a replica needs, for a placement whose manifests cannot be resolved.
    fn stated_demand(&self, id: Id) -> Demand {
        let needs = self.entries[id].object().and_then(|it| it.spec.resource_requirements.as_ref());
        let mut demand = Demand::default();
        if let Some(Ok(requests)) =
            needs.map(|it| berth_placement_api::Resources::from_list(&it.requests))
        {
            demand.replica.requests = requests;
        }
        demand.replica.requests.set(berth_placement_api::names::PODS, 1);
        demand
    }
}
