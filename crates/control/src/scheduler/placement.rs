//! Placements coming, changing and going.

use berth_placement_api::names::ACKNOWLEDGED_ANNOTATION;
use berth_placement_api::{
    FieldError, FieldPath, Kind, Malformed, Object, ObjectId, PlacementDecisionSpec, PlacementKey,
    WorkloadPlacement,
};
use serde::Deserialize;
use serde_json::Value;

use super::Scheduler;
use crate::Address;
use crate::convert::{decode, take_status};
use crate::records::{Placement, Record};
use crate::store::{Notice, Urgency, Work};

/// The finalizer by which the API server records `--cascade=orphan`.
const ORPHAN_FINALIZER: &str = "orphan";

impl Scheduler<'_> {
    pub(crate) fn take_placement(&mut self, address: &Address, object: Option<Value>) {
        let key = PlacementKey::new(&address.workspace, &address.namespace, &address.name);
        let (now, record) = (self.store.now, self.records.open(&key));
        let old = record.placement.take();
        let Some(mut object) = object else {
            self.planner.set_pending(&key, None);
            if !self.store.pending_reads.contains(address) {
                // Without the finalizer, a deletion leaves no other trace.
                match old.filter(|it| it.has_finalizer() && it.deleted_at.is_none()) {
                    Some(_) => self.drop_missing_placement(&key),
                    None => self.drop_placement(&key),
                }
            }
            return self.store.notify(Notice::Released(key));
        };
        let is_deleted = !object["metadata"]["deletionTimestamp"].is_null();
        let finalizers =
            Vec::<String>::deserialize(&object["metadata"]["finalizers"]).unwrap_or_default();
        let mut new = Placement {
            orphans_dependents: is_deleted && finalizers.iter().any(|it| it == ORPHAN_FINALIZER),
            finalizers,
            status: take_status(&mut object),
            object: decode::<WorkloadPlacement>(Kind::WorkloadPlacement, object),
            deleted_at: is_deleted.then_some(now),
            replaced_status: None,
            are_holds_announced: false,
            quiet_until: None,
            is_fed: false,
            is_selection_told: false,
        };
        let mut is_changed = true;
        let gained_finalizer =
            new.has_finalizer() && !old.as_ref().is_some_and(Placement::has_finalizer);
        if let Some(old) = old.filter(|old| old.uid() == new.uid()) {
            new.deleted_at = old.deleted_at.or(new.deleted_at);
            new.orphans_dependents |= old.orphans_dependents;
            (new.replaced_status, new.is_fed) = (old.replaced_status, old.is_fed);
            (new.quiet_until, new.is_selection_told) = (old.quiet_until, old.is_selection_told);
            new.are_holds_announced = old.are_holds_announced;
            is_changed = old.object != new.object;
            if !is_changed {
                // The Planner holds this one, and one copy is enough.
                new.object = old.object;
            }
        }
        let needs_finalizer = new.needs_finalizer();
        record.placement = Some(new);
        if is_changed || gained_finalizer {
            self.feed_placement(&key);
            self.store.notify(Notice::Placement(key.clone()));
        }
        self.store
            .enqueue_status(&key, if needs_finalizer { Urgency::Now } else { Urgency::Later });
    }

    /// Gives the Planner a placement, once all that bears on it is known.
    pub(crate) fn feed_placement(&mut self, key: &PlacementKey) {
        self.feed_if_ready(key);
        let placement = self.records.get(key).and_then(|it| it.placement.as_ref());
        // Without its governance, the Planner is given only that it cannot be read.
        let is_given = |it: &Placement| it.is_fed && self.is_governed(key);
        let pending = placement
            .filter(|it| !is_given(it) && it.deleted_at.is_none() && self.store.term.is_some());
        let object = pending.and_then(|it| match &it.object {
            Object::WorkloadPlacement(object) => Some(object.clone()),
            _ => None,
        });
        self.planner.set_pending(key, object);
    }

    fn is_governed(&self, key: &PlacementKey) -> bool {
        let workspace = self.store.workspaces.get(&key.workspace);
        workspace.is_some_and(|it| it.sight.governed && it.has_listed_tenant)
    }

    fn is_unbound(&self, key: &PlacementKey) -> bool {
        self.store.workspaces.get(&key.workspace).is_some_and(|it| it.is_unbound)
    }

    fn feed_if_ready(&mut self, key: &PlacementKey) {
        let address = Address::of_placement(key);
        let Some(placement) = self.records.get(key).and_then(|it| it.placement.as_ref()) else {
            return;
        };
        if self.store.term.is_none() || !self.store.pending_reads.clear(&address, placement.uid()) {
            return;
        }
        if placement.deleted_at.is_some() {
            let was_told = placement.is_fed || placement.is_selection_told;
            let is_told = was_told || self.store.sees(&key.workspace, |it| it.tenant);
            if is_told && !was_told {
                // The Planner must know what it selected, to find a placement that takes that over.
                let _ = self.planner.upsert(&key.workspace, placement.object.clone());
                self.planner.is_decided(key);
            }
            let annotations = placement.metadata().and_then(|it| it.annotations.as_ref());
            if let Some(value) = annotations.and_then(|it| it.get(ACKNOWLEDGED_ANNOTATION)) {
                self.planner.acknowledge_deleted(key, value);
            }
            // Told again, it would claim its workloads for a moment, and so seem to have no successor.
            self.records
                .open(key)
                .placement
                .iter_mut()
                .for_each(|it| it.is_selection_told = is_told);
            return self.drop_placement(key);
        }
        if self.is_unbound(key) {
            // Its Workloads may be deleted before it is.
            return self.drop_placement(key);
        }
        let decided = self.records.get(key).and_then(|it| it.decision.as_ref());
        let is_replaced = decided.is_some_and(|it| it.placement.uid.as_deref() != placement.uid());
        if is_replaced && !placement.is_fed && self.has_vanished(key) {
            return self.drop_missing_placement(key);
        }
        let is_new = !placement.is_fed;
        if let Some(decision) = self.records.get(key).and_then(|it| it.decision.clone())
            && is_new
            && self.is_of_earlier_workspace(&decision)
        {
            // It may have been taken for an orphan before that was known.
            self.records.open(key).is_orphaned = false;
            self.feed_decision(&self.decision_address(key), &decision);
        }
        let Some(placement) = self.records.get(key).and_then(|it| it.placement.as_ref()) else {
            return;
        };
        // Until the mark is stored, the Planner would take the decision for that of a placement that was deleted.
        if self.records.get(key).is_some_and(Record::awaits_orphan_mark) {
            return;
        }
        let object = if self.is_governed(key) {
            placement.object.clone()
        } else if placement.is_fed {
            let cause = "the policies and the quotas above its workspace cannot be read";
            let errors = vec![FieldError::new(FieldPath::default(), cause)];
            let metadata = placement.metadata().cloned().unwrap_or_default();
            Malformed::new(Kind::WorkloadPlacement, metadata, errors).into()
        } else {
            return;
        };
        if !placement.is_fed {
            // The flag may be left from an earlier placement of this name.
            self.records.open(key).is_gone = false;
            self.records.open(key).awaits_finalizer = self.is_unguarded_heir(key);
            if self.records.open(key).awaits_finalizer {
                return self.store.enqueue_status(key, Urgency::Now);
            }
            if !self.take_up_allocations(key) {
                return;
            }
        }
        // Its status says what is wrong with it.
        let _ = self.planner.upsert(&key.workspace, object);
        self.revisions.feed(self.planner, key, self.records.get(key));
        self.store.notify(Notice::Placement(key.clone()));
        let record = self.records.open(key);
        (record.is_gone, record.is_orphaned) = (false, false);
        record.placement.iter_mut().for_each(|placement| placement.is_fed = true);
        self.store.enqueue_status(key, Urgency::Later);
    }

    /// Whether a placement is to take over what runs, and has no finalizer yet. Without one, it may have gone with its
    /// CRD unnoticed, and its decision would then pass for that of a placement which was deleted.
    fn is_unguarded_heir(&self, key: &PlacementKey) -> bool {
        self.records.get(key).is_some_and(|record| {
            (self.settings.kcp || self.records.placement_crd.uid().is_some())
                && record.placement.as_ref().is_some_and(Placement::needs_finalizer)
                && (record.decision.is_some() || self.allocations.shares_of(key).next().is_some())
        })
    }

    /// Frees the name of a deleted placement that has lost its successor, so that it can be applied again.
    pub(crate) fn orphan_if_abandoned(&mut self, key: &PlacementKey) {
        let Some(record) = self.records.get_mut(key).filter(|it| it.is_gone) else { return };
        if self.planner.orphan_if_abandoned(key) {
            (record.is_gone, record.is_orphaned) = (false, true);
            self.store.queue.add(Work::Decision(key.clone()));
        }
    }

    /// Takes a placement to be gone that nobody has seen being deleted.
    pub(crate) fn drop_missing_placement(&mut self, key: &PlacementKey) {
        if self.store.term.is_some() && self.went_with_workspace(key) {
            // That also ends what an earlier loss had left running.
            let record = self.records.open(key);
            (record.is_gone, record.is_orphaned) = (true, false);
        } else if self.has_vanished(key) {
            tracing::info!(placement = %key, "it has vanished without being deleted, so whatever it runs stays");
            self.records.open(key).is_orphaned = true;
        }
        self.drop_placement(key);
    }

    /// Whether a missing placement was lost, as with its export's identity or its shard's latest data.
    ///
    /// One that delivers or publishes has a finalizer, so its deletion would have shown. A plain hub has
    /// its CRD's uid to go by, and takes any other absence for a finalizer that was removed by hand.
    fn has_vanished(&self, key: &PlacementKey) -> bool {
        let Some(record) = self.records.get(key).filter(|it| !it.is_gone && !it.is_orphaned) else {
            return false;
        };
        let written = record.writing.as_ref().and_then(|it| it.decision.as_ref());
        let shares = || self.allocations.shares_of(key).filter_map(|(_, share)| share.last());
        let decision = written.or(record.decision.as_ref());
        // With no decision, its provider may be out of sight. An orphan that has no share is forgotten at once.
        let runs = decision.is_none_or(|it| !it.deliveries.is_empty())
            || shares().any(|it| !it.is_ending())
            || self.publications.destinations_of(key).next().is_some();
        self.settings.kcp
            && self.store.term.is_some()
            && runs
            && decision.is_none_or(|it| !it.is_orphaned)
            && !self.went_with_workspace(key)
    }

    /// Whether what runs under this name was a workspace's that is gone, or whose path another has taken.
    fn went_with_workspace(&self, key: &PlacementKey) -> bool {
        let decision = self.records.get(key).and_then(|it| it.decision.as_ref());
        let recorded = decision.and_then(|it| it.logical_cluster.as_deref());
        let shares = self.allocations.shares_of(key).filter_map(|(_, share)| share.last());
        let running = shares.filter(|it| recorded.is_none() && !it.unverified && !it.is_ending());
        let mut clusters = running.map(|it| &*it.tenant).chain(recorded);
        self.settings.kcp
            && (self.store.workspaces.get(&key.workspace).is_some_and(|it| it.is_gone)
                || clusters.any(|it| self.store.has_replaced(&key.workspace, it)))
    }

    /// Has a decision record what its placement would go with: its CRD, or on kcp its logical cluster.
    pub(super) fn record_origin(&self, key: &PlacementKey, spec: &mut PlacementDecisionSpec) {
        spec.definition_uid = self.records.definition_of(key);
        let Some(record) = self.records.get(key).filter(|_| self.settings.kcp) else { return };
        let uid = spec.placement_ref.as_ref().and_then(|it| it.uid.as_deref());
        spec.logical_cluster = if record.placement.as_ref().is_some_and(|it| it.uid() == uid) {
            let workspace = self.store.workspaces.get(&key.workspace);
            workspace.map(|it| it.sight.cluster.clone()).filter(|it| !it.is_empty())
        } else {
            record.decision.as_ref().and_then(|it| it.logical_cluster.clone())
        };
    }

    /// Takes a placement to be gone for certain. That removes its workloads, unless it went with its CRD or its API binding.
    pub(crate) fn drop_placement(&mut self, key: &PlacementKey) {
        if self.store.term.is_none() {
            return;
        }
        let went_with_crd = self.records.get(key).is_some_and(|record| {
            let written = record.writing.as_ref().map(|it| it.decision.as_ref());
            let decision = written.flatten().or(record.decision.as_ref());
            (decision.is_some() || written.is_some())
                && self
                    .records
                    .placement_crd
                    .took(decision.and_then(|it| it.definition_uid.as_deref()))
        });
        let went_with_binding = self.is_unbound(key) && self.has_vanished(key);
        let record = self.records.open(key);
        let is_marked = record.decision.as_ref().is_some_and(|decision| {
            let is_heir = |it: &Placement| {
                it.uid() != decision.placement.uid.as_deref()
                    && (it.is_fed || it.deleted_at.is_some())
            };
            decision.is_orphaned && !record.placement.as_ref().is_some_and(is_heir)
        });
        if !record.is_gone
            && (is_marked || record.is_orphaned || went_with_crd || went_with_binding)
        {
            record.is_orphaned = true;
            self.planner.orphan(key);
            self.store.notify(Notice::Placement(key.clone()));
            self.store.queue.add(Work::Decision(key.clone()));
            return self.store.queue.add(Work::Placement(key.clone()));
        }
        record.is_gone = true;
        let id = ObjectId::new(Kind::WorkloadPlacement, &key.namespace, &key.name);
        self.planner.remove(&key.workspace, &id);
        self.store.notify(Notice::Placement(key.clone()));
        self.store.queue.add(Work::Placement(key.clone()));
    }
}
