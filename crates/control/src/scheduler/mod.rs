//! The loop round the Planner: it steps, stores each decision, and settles it.

mod lost_decisions;
mod placement;
mod rebuild_decision;

use std::sync::Arc;

use berth_decision::{Budget, Change, Planner, Write};
use berth_placement_api::layout::{SYSTEM_NAMESPACE, record_name};
use berth_placement_api::{
    HoldReason, Kind, ObjectId, PlacementDecision, PlacementDecisionSpec, PlacementKey,
    PlacementRef, Timestamp, remove_orphaned_command,
};
use serde::Deserialize;
use serde_json::Value;

use crate::allocator::Allocations;
use crate::decision::{Decision, PendingDecision};
use crate::health::Targets;
use crate::publish::Publications;
use crate::records::Records;
use crate::revisions::Revisions;
use crate::store::{CallResult, Notice, Store, Urgency, Work};
use crate::{Address, Resource, Settings};

/// etcd takes 1.5 MiB, of which the server's own metadata needs some.
const LARGEST_DECISION: usize = 1_500_000;

pub(crate) struct Scheduler<'a> {
    pub(crate) store: &'a mut Store,
    pub(crate) planner: &'a mut Planner,
    pub(crate) records: &'a mut Records,
    pub(crate) settings: &'a Settings,
    pub(crate) allocations: &'a Allocations,
    pub(crate) revisions: &'a Revisions,
    pub(crate) targets: &'a Targets,
    pub(crate) publications: &'a Publications,
}

fn orphan_note(key: &PlacementKey) -> String {
    format!(
        "The placement {key} went with its CRD, its export or its API binding, or was deleted for a successor that no longer selects its workloads. Those keep running, and are taken up when it is applied again. \
         To remove them, run: {}",
        remove_orphaned_command(&record_name(key))
    )
}

impl Scheduler<'_> {
    fn decision_address(&self, key: &PlacementKey) -> Address {
        Address::new(Resource::Decision, &self.settings.home, SYSTEM_NAMESPACE, &record_name(key))
    }

    /// Gives the Planner every decision, as they were just listed.
    pub(crate) fn adopt_all(&mut self) {
        for key in &self.records.by_key.keys().cloned().collect::<Vec<_>>() {
            self.adopt(key);
            self.expect_owner(key);
        }
    }

    /// Gives it every placement.
    pub(crate) fn feed_all(&mut self) {
        for key in &self.records.by_key.keys().cloned().collect::<Vec<_>>() {
            self.feed_placement(key);
            self.store.enqueue_status(key, Urgency::Now);
        }
    }

    /// Asks for a live read of a placement of which only a decision, a share or a copy is known.
    pub(crate) fn expect_owner(&mut self, key: &PlacementKey) {
        if !self.records.open(key).is_gone && self.store.term.is_some() {
            self.store.expect(Address::of_placement(key), None);
        }
    }

    pub(crate) fn take_decision(&mut self, address: &Address, object: Option<Value>) {
        let read = object.map(|object| PlacementDecisionSpec::deserialize(&object["spec"]));
        let decision = match read {
            Some(Ok(spec)) if self.is_ours(address, &spec) => Some(Arc::new(Decision::new(&spec))),
            Some(Ok(_)) => {
                return tracing::warn!(object = %address, "berth did not write this, and ignores it");
            }
            // What it was known to hold stays reserved, and the next change replaces it.
            Some(Err(error)) => return tracing::warn!(object = %address, %error, "cannot be read"),
            None => None,
        };
        let owner = decision.as_ref().map(|it| Work::Decision(it.placement.key()));
        let old_owner = self.store.set_owner(address, owner.clone());
        if let Some(Work::Decision(key)) = owner.or(old_owner) {
            self.records.open(&key).on_hub = decision;
            self.store.queue_if_leading(Work::Decision(key.clone()));
            self.store.notify(Notice::Released(key));
        }
    }

    fn is_ours(&self, address: &Address, spec: &PlacementDecisionSpec) -> bool {
        spec.placement_ref.as_ref().is_some_and(|it| self.decision_address(&it.key()) == *address)
    }

    /// Gives turns, unless many decisions are under way already, and says when to step again.
    pub(crate) fn step(&mut self) -> Option<Timestamp> {
        let most = self.settings.concurrency / 2;
        let turns = most.checked_sub(self.records.deciding).filter(|&turns| turns > 0)?;
        let step = self.planner.step(self.store.now, Budget::steps(turns));
        step.reconsidered.iter().for_each(|key| self.store.enqueue_status(key, Urgency::Later));
        step.changes.into_iter().for_each(|change| self.begin(change));
        if step.more { Some(self.store.now) } else { step.wake_at }
    }

    fn begin(&mut self, Change { ticket, placement: key, decision, .. }: Change) {
        // Only now is it known which targets the placement could be given, and so whose reports to believe.
        if let Some(rebuilt) = self.is_undecided(&key).then(|| self.rebuilt(&key, true)).flatten() {
            self.planner.settle(ticket, Write::Refused);
            return self.take_up(&key, rebuilt);
        }
        let decision = decision.map(|PlacementDecision { mut spec, .. }| {
            spec.term = self.store.term;
            self.record_origin(&key, &mut spec);
            spec.placement_ref.get_or_insert_with(|| PlacementRef::from(&key));
            Arc::new(Decision::new(&spec))
        });
        let is_hub_busy = self.store.calls.unanswered() > self.settings.concurrency / 4 + 1;
        // A placement that only decides has its status for a result.
        if is_hub_busy && decision.as_ref().is_some_and(|it| !it.deliveries.is_empty()) {
            self.store.status_deferral.join(&key, self.store.now);
        }
        let record = self.records.open(&key);
        let old = record.writing.replace(PendingDecision {
            ticket,
            decision,
            is_sent: false,
            is_counted: true,
        });
        self.records.deciding += usize::from(!old.is_some_and(|old| old.is_counted));
        self.store_now(&key);
    }

    /// Goes on with a placement's decision without a turn in the queue.
    fn store_now(&mut self, key: &PlacementKey) {
        let work = Work::Decision(key.clone());
        if !self.store.is_calling(&work) {
            self.store_decision(&work, key);
        }
    }

    pub(crate) fn decision_answered(
        &mut self,
        key: &PlacementKey,
        call_result: Option<CallResult>,
    ) {
        let Some(record) = self.records.get_mut(key) else { return };
        let Some(writing) = &mut record.writing else { return };
        match call_result {
            Some(CallResult::Done(_)) => return self.store_now(key),
            Some(CallResult::Overtaken) => {}
            Some(CallResult::Refused(cause)) => record.refusal = Some(cause),
            None => self.planner.settle(writing.ticket, Write::Unknown),
        }
        let was_counted = std::mem::take(&mut writing.is_counted);
        self.records.deciding -= usize::from(was_counted);
        self.store.enqueue_status(key, Urgency::Later);
    }

    pub(crate) fn store_decision(&mut self, work: &Work, key: &PlacementKey) {
        if self.records.get_mut(key).is_some_and(|it| std::mem::take(&mut it.awaits_allocations)) {
            self.feed_placement(key);
        }
        let Some(record) = self.records.get_mut(key) else { return };
        if let Some(writing) = &mut record.writing {
            let has_landed =
                Decision::are_same(writing.decision.as_deref(), record.on_hub.as_deref());
            if !has_landed && !std::mem::replace(&mut writing.is_sent, true) {
                let decision = writing.decision.clone();
                return self.send_decision(work, key, decision.as_deref());
            }
            self.finish_writing(key, has_landed);
        }
        let Some(record) = self.records.get_mut(key) else { return };
        if record.is_in_step() {
            let unmarked = record.decision.clone().filter(|_| record.awaits_orphan_mark());
            // Without the mark, the next leader would take the placement's absence for its deletion.
            if let Some(decision) = unmarked {
                return self.send_decision(work, key, Some(&decision.orphaned(self.store.term)));
            }
            let is_denied = |it: &_| self.publications.denials.denies(&key.workspace, it);
            let revoked = record.decision.as_ref().filter(|decision| {
                record.is_orphaned && decision.targets.keys().any(|it| is_denied(&it.workspace))
            });
            if let Some(rest) = revoked.map(|it| it.without(is_denied, self.store.term)) {
                self.send_decision(work, key, Some(&rest));
            }
            return;
        }
        match record.decision.clone().filter(|_| record.on_hub.is_none()) {
            // It holds the capacity of replicas that are still stopping.
            Some(lost) if record.is_gone => self.send_decision(work, key, Some(&lost)),
            Some(lost) => self.store_again(work, key, &lost),
            // It may be an earlier leader's, and promise too much. The allocator delivers only what fits.
            None => self.adopt(key),
        }
    }

    fn send_decision(&mut self, work: &Work, key: &PlacementKey, decision: Option<&Decision>) {
        let address = self.decision_address(key);
        match decision {
            None => self.store.delete(work, address),
            Some(decision) if decision.spec.len() > LARGEST_DECISION => {
                let cause = format!(
                    "it would take {} bytes, and the limit is {LARGEST_DECISION}: lower maxClusters",
                    decision.spec.len()
                );
                self.store.queue.retry(work.clone(), self.store.now);
                self.decision_answered(key, Some(CallResult::Refused(cause)));
            }
            Some(decision) => {
                let object = serde_json::to_value(decision.object(&address)).unwrap_or_default();
                self.store.put(work, address, object);
            }
        }
    }

    fn finish_writing(&mut self, key: &PlacementKey, has_landed: bool) {
        let record = self.records.open(key);
        let Some(writing) = record.writing.take() else { return };
        if has_landed {
            (record.decision, record.refusal) = (record.on_hub.clone(), None);
            let targets = writing.decision.as_ref().map_or(0, |it| it.targets.len());
            tracing::info!(placement = %key, targets, "stored a decision");
        }
        self.records.deciding -= usize::from(writing.is_counted);
        self.planner
            .settle(writing.ticket, if has_landed { Write::Stored } else { Write::Refused });
        if self
            .records
            .open(key)
            .placement
            .as_ref()
            .is_some_and(|it| !it.is_fed && it.deleted_at.is_none())
        {
            // It may have waited for the decision that has just been replaced.
            self.feed_placement(key);
        } else if has_landed {
            self.take_up_published(key);
        }
        self.follow_decision(key);
    }

    /// Takes the hub's word for a placement's decision.
    fn adopt(&mut self, key: &PlacementKey) {
        let went_with_crd = self.records.went_with_crd(key);
        let (address, record) = (self.decision_address(key), self.records.open(key));
        let was_unmarked = record.awaits_orphan_mark();
        let owner = record.on_hub.as_ref().and_then(|it| it.placement.uid.as_deref());
        let has_heir = record.placement.as_ref().is_some_and(|it| it.is_fed && it.uid() != owner);
        let is_marked_late = record.is_gone
            && record.decision.is_none()
            && record.on_hub.as_ref().is_some_and(|it| it.is_orphaned);
        if (went_with_crd || is_marked_late) && !has_heir {
            (record.is_gone, record.is_orphaned) = (false, true);
        }
        let old = std::mem::replace(&mut record.decision, record.on_hub.clone());
        let was_orphaned = old.as_ref().is_some_and(|old| old.is_orphaned);
        // The decision of a later placement, which an earlier leader has written late, releases nothing.
        let is_unmarked = old.as_ref().zip(record.decision.as_ref()).is_some_and(|(old, new)| {
            old.is_orphaned && !new.is_orphaned && old.placement.uid == new.placement.uid
        });
        let is_released = is_unmarked && !went_with_crd && record.placement.is_none();
        if is_released {
            (record.is_gone, record.is_orphaned) = (true, false);
        }
        if record.awaits_orphan_mark() {
            self.store.queue.add(Work::Decision(key.clone()));
        }
        let is_gone = record.is_gone;
        if let Some(decision) = record.decision.clone() {
            // A new leader says it again, since the last one may have stopped before it could.
            if decision.is_orphaned && !was_orphaned {
                let note = orphan_note(key);
                self.store.announce(&address, false, &HoldReason::Orphaned.to_string(), &note);
            }
            if !is_gone {
                self.store.expect(Address::of_placement(key), decision.placement.uid.as_deref());
            }
            let marked = went_with_crd.then(|| decision.orphaned(decision.term));
            self.feed_decision(&address, marked.as_ref().unwrap_or(&decision));
        } else if old.is_some() {
            self.records.open(key).is_orphaned = false;
            let id = ObjectId::new(Kind::PlacementDecision, &key.namespace, &key.name);
            self.planner.remove(&key.workspace, &id);
            self.expect_owner(key);
        }
        if is_gone {
            self.drop_placement(key);
        } else if was_unmarked {
            self.feed_placement(key);
        }
        self.follow_decision(key);
    }

    /// Whether another workspace has taken the path of a decision's own. No placement there may take up what it runs.
    fn is_of_earlier_workspace(&self, decision: &Decision) -> bool {
        let cluster = decision.logical_cluster.as_ref();
        cluster.is_some_and(|it| self.store.has_replaced(&decision.placement.workspace, it))
    }

    /// Gives the Planner a decision that it did not hand out.
    fn feed_decision(&mut self, address: &Address, decision: &Decision) {
        for (target, uid) in decision.targets.iter() {
            self.store.expect(Address::of_target(target), uid.as_deref());
        }
        let mut object = decision.object(address);
        object.spec.orphaned &= !self.is_of_earlier_workspace(decision);
        // This is no echo, so the Planner must take it even if it has handed out a later one.
        object.spec.sequence = None;
        if let Err(invalid) = self.planner.upsert(&address.workspace, object) {
            tracing::warn!(object = %address, "{invalid}");
        }
    }

    /// Has the allocations and the status follow the stored decision.
    fn follow_decision(&mut self, key: &PlacementKey) {
        self.store.notify(Notice::Placement(key.clone()));
        let delivers =
            self.records.open(key).decision.as_ref().is_some_and(|it| !it.deliveries.is_empty());
        self.store.enqueue_status(key, if delivers { Urgency::Later } else { Urgency::Soon });
    }
}
