//! The loop round the Planner: it steps, stores each decision, and settles it.

mod decision;
mod lost;
mod rebuild;

use std::sync::Arc;

use berth_decision::{Budget, Change, Ticket, Write};
use berth_placement_api::layout::{SYSTEM_NAMESPACE, record_name};
use berth_placement_api::{
    HoldReason, Kind, ObjectId, PlacementDecision, PlacementDecisionSpec, PlacementKey,
    PlacementRef, TargetKey, Timestamp,
};
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::decision::Decision;
use crate::calls::Ending;
use crate::queue::Work;
use crate::status::Urgency;
use crate::{Address, Controller, Resource};

/// etcd takes 1.5 MiB, of which the server's own metadata needs some.
const LARGEST_DECISION: usize = 1_500_000;

/// A change that the Planner has handed out.
#[derive(Debug)]
pub(crate) struct Writing {
    ticket: Ticket,
    /// `None` deletes the decision.
    pub(crate) decision: Option<Arc<Decision>>,
    is_sent: bool,
    /// Whether it counts against the number of decisions under way. One that is stuck must not stop the others.
    is_counted: bool,
}

fn orphan_note(key: &PlacementKey) -> String {
    format!(
        "The placement {key} went with its CRD. Its workloads keep running, and are taken up when it is applied again. \
         To remove them, run: kubectl delete placementdecision --namespace {SYSTEM_NAMESPACE} {}",
        record_name(key)
    )
}

fn are_same(a: Option<&Arc<Decision>>, b: Option<&Arc<Decision>>) -> bool {
    a.map(|it| &it.spec) == b.map(|it| &it.spec)
}

impl crate::records::Record {
    /// Whether the decision that is to be stored changes what this target is to run.
    pub(crate) fn is_changing(&self, target: &TargetKey) -> bool {
        self.writing.as_ref().is_some_and(|writing| {
            let [new, old] =
                [&writing.decision, &self.decision].map(|it| it.as_ref()?.deliveries.get(target));
            new != old
        })
    }

    /// Whether that decision has not been sent, as it may wait for this target's binding.
    pub(crate) fn is_waiting_on(&self, target: &TargetKey) -> bool {
        self.writing.as_ref().is_some_and(|writing| !writing.is_sent) && self.is_changing(target)
    }

    /// Whether the hub holds the decision that the Planner takes to be stored.
    pub(crate) fn is_in_step(&self) -> bool {
        are_same(self.decision.as_ref(), self.on_hub.as_ref())
    }
}

impl Controller {
    fn decision_address(&self, key: &PlacementKey) -> Address {
        Address::new(Resource::Decision, &self.settings.home, SYSTEM_NAMESPACE, &record_name(key))
    }

    /// Starts to lead, from the decisions as they were just listed.
    pub(crate) fn take_office(&mut self, term: i64) {
        // A Lease that was deleted counts from the start again.
        let stored = self.records.by_key.values().filter_map(|it| it.on_hub.as_ref()?.term).max();
        let term = term.max(stored.unwrap_or(0).saturating_add(1));
        tracing::debug!(term, "taking office");
        self.term = Some(term);
        // The last leader may have delivered newer manifests than a standby was told of.
        self.workspaces.values_mut().for_each(|it| it.has_listed_tenant = it.sight.tenant);
        let keys: Vec<PlacementKey> = self.records.by_key.keys().cloned().collect();
        for key in &keys {
            self.inherit(key);
            self.adopt(key);
            self.expect_owner(key);
        }
        let workspaces: Vec<_> = self.workspaces.keys().cloned().collect();
        workspaces.iter().for_each(|path| self.watch_targets(path, true));
        for key in &keys {
            self.feed_placement(key);
            self.restate(key, Urgency::Now);
        }
        self.revisions.placements().for_each(|key| self.queue.add(Work::Revision(key.clone())));
    }

    /// Doubts a placement of which only a decision or a binding is known.
    pub(crate) fn expect_owner(&mut self, key: &PlacementKey) {
        if self.term.is_some() && self.records.get(key).is_some_and(|record| !record.is_gone) {
            self.expect(Address::of_placement(key), None);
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
        let old_owner = self.records.set_owner(address, owner.clone());
        if let Some(Work::Decision(key)) = owner.or(old_owner) {
            self.records.open(&key).on_hub = decision;
            self.queue_if_leading(Work::Decision(key.clone()));
            self.tidy(&key);
        }
    }

    fn is_ours(&self, address: &Address, spec: &PlacementDecisionSpec) -> bool {
        spec.placement_ref.as_ref().is_some_and(|it| self.decision_address(&it.key()) == *address)
    }

    /// A standby queues nothing, since it looks at everything when it takes office.
    pub(crate) fn queue_if_leading(&mut self, work: Work) {
        if self.term.is_some() {
            self.queue.add(work);
        }
    }

    /// Gives turns, unless many decisions are under way already, and says when to step again.
    pub(crate) fn step(&mut self) -> Option<Timestamp> {
        let most = self.settings.concurrency / 2;
        let turns = most.checked_sub(self.deciding).filter(|&turns| turns > 0)?;
        let step = self.planner.step(self.now, Budget::steps(turns));
        step.reconsidered.iter().for_each(|key| self.restate(key, Urgency::Later));
        step.changes.into_iter().for_each(|change| self.begin(change));
        if step.more { Some(self.now) } else { step.wake_at }
    }

    fn begin(&mut self, Change { ticket, placement: key, decision, .. }: Change) {
        // Only now is it known which targets the placement could be given, and so whose reports to believe.
        if let Some(rebuilt) = self.is_undecided(&key).then(|| self.rebuilt(&key, true)).flatten() {
            self.planner.settle(ticket, Write::Refused);
            return self.take_up(&key, rebuilt);
        }
        let record = self.records.open(&key);
        let decision = decision.map(|PlacementDecision { mut spec, .. }| {
            spec.term = self.term;
            spec.placement_ref.get_or_insert_with(|| PlacementRef::from(&key));
            Arc::new(Decision::new(&spec))
        });
        let old =
            record.writing.replace(Writing { ticket, decision, is_sent: false, is_counted: true });
        self.deciding += usize::from(!old.is_some_and(|old| old.is_counted));
        self.work_on(&Work::Decision(key));
    }

    pub(crate) fn decision_answered(&mut self, key: &PlacementKey, ending: Option<Ending>) {
        let Some(record) = self.records.get_mut(key) else { return };
        let Some(writing) = &mut record.writing else {
            record.is_deletion_void |=
                !record.is_in_step() && matches!(ending, Some(Ending::Refused(_)));
            return;
        };
        match ending {
            Some(Ending::Done(_)) => return self.work_on(&Work::Decision(key.clone())),
            Some(Ending::Overtaken) => {}
            Some(Ending::Refused(cause)) => record.refusal = Some(cause),
            None => self.planner.settle(writing.ticket, Write::Unknown),
        }
        self.deciding -= usize::from(std::mem::take(&mut writing.is_counted));
        self.restate(key, Urgency::Later);
    }

    pub(crate) fn store_decision(&mut self, work: &Work, key: &PlacementKey) {
        let must_wait = self.overtakes_a_binding(key);
        let Some(record) = self.records.get_mut(key) else { return };
        if let Some(writing) = &mut record.writing {
            let has_landed = are_same(writing.decision.as_ref(), record.on_hub.as_ref());
            if must_wait && !has_landed && !writing.is_sent {
                self.deciding -= usize::from(std::mem::take(&mut writing.is_counted));
                return;
            }
            if !has_landed && !std::mem::replace(&mut writing.is_sent, true) {
                let decision = writing.decision.clone();
                return self.send_decision(work, key, decision.as_deref());
            }
            self.finish_writing(key, has_landed);
        }
        let Some(record) = self.records.get_mut(key) else { return };
        if record.on_hub.is_some() {
            record.is_deletion_void = false;
        }
        if record.is_in_step() {
            let unmarked =
                record.decision.clone().filter(|it| record.is_orphaned && !it.is_orphaned);
            if std::mem::take(&mut record.has_idle_bindings) {
                self.rebind(key);
            }
            // Without the mark, the next leader would take the placement's absence for its deletion.
            if let Some(decision) = unmarked {
                let mut spec = decision.spec();
                (spec.orphaned, spec.term) = (true, self.term);
                self.send_decision(work, key, Some(&Decision::new(&spec)));
            }
            return;
        }
        let (believed, term) = (record.decision.clone(), self.term);
        match believed.as_ref().filter(|_| record.on_hub.is_none()) {
            // It holds the capacity of replicas that are still stopping.
            Some(lost) if record.is_gone => return self.send_decision(work, key, Some(lost)),
            Some(lost) => return self.store_again(work, key, lost),
            None => {}
        }
        let is_late = record.on_hub.as_ref().is_some_and(|found| {
            let is_rewritten = found.sequence != believed.as_ref().and_then(|it| it.sequence);
            found.term.is_some() && found.term < term && is_rewritten
        });
        if is_late {
            // It was decided without what has been decided since, so its room may be taken.
            tracing::warn!(placement = %key, "undoing a late write of an earlier leader");
            self.send_decision(work, key, believed.as_deref());
        } else {
            self.adopt(key);
        }
    }

    fn send_decision(&mut self, work: &Work, key: &PlacementKey, decision: Option<&Decision>) {
        let address = self.decision_address(key);
        match decision {
            None => self.delete(work, address),
            Some(decision) if decision.spec.len() > LARGEST_DECISION => {
                let cause = format!(
                    "it would take {} bytes, and the limit is {LARGEST_DECISION}: lower maxClusters",
                    decision.spec.len()
                );
                self.queue.retry(work.clone(), self.now);
                self.decision_answered(key, Some(Ending::Refused(cause)));
            }
            Some(decision) => {
                let object = serde_json::to_value(decision.object(&address)).unwrap_or_default();
                self.store(work, address, object);
            }
        }
    }

    /// Says whether a placement's decision is this leader's, and writes it again as that if it is not.
    ///
    /// An earlier leader's change of it may still land, and would know nothing of what is bound from now on.
    pub(crate) fn own_decision(&mut self, key: &PlacementKey) -> bool {
        let Some(record) = self.records.get(key) else { return true };
        let Some(decision) = record.decision.as_ref().filter(|it| it.term != self.term) else {
            return true;
        };
        let (work, address) = (Work::Decision(key.clone()), self.decision_address(key));
        if record.writing.is_none() && record.is_in_step() && !self.calls.is_busy(&work) {
            let mut object = decision.object(&address);
            object.spec.term = self.term;
            self.store(&work, address, serde_json::to_value(object).unwrap_or_default());
        }
        false
    }

    fn finish_writing(&mut self, key: &PlacementKey, has_landed: bool) {
        let record = self.records.open(key);
        let Some(writing) = record.writing.take() else { return };
        self.deciding -= usize::from(writing.is_counted);
        if has_landed {
            (record.decision, record.refusal) = (record.on_hub.clone(), None);
            let targets = writing.decision.as_ref().map_or(0, |it| it.targets.len());
            tracing::info!(placement = %key, targets, "stored a decision");
        }
        self.planner
            .settle(writing.ticket, if has_landed { Write::Stored } else { Write::Refused });
        self.follow_decision(key);
    }

    /// Takes the hub's word for a placement's decision.
    fn adopt(&mut self, key: &PlacementKey) {
        let (address, record) = (self.decision_address(key), self.records.open(key));
        let old = std::mem::replace(&mut record.decision, record.on_hub.clone());
        let was_orphaned = old.as_ref().is_some_and(|old| old.is_orphaned);
        let is_released = was_orphaned
            && record.placement.is_none()
            && record.decision.as_ref().is_some_and(|it| !it.is_orphaned);
        if is_released {
            (record.is_gone, record.is_orphaned) = (true, false);
        }
        let is_gone = record.is_gone;
        if let Some(decision) = record.decision.clone() {
            if decision.is_orphaned && old.is_some_and(|old| !old.is_orphaned) {
                let note = orphan_note(key);
                self.announce(&address, false, &HoldReason::Orphaned.to_string(), &note);
            }
            if !is_gone {
                self.expect(Address::of_placement(key), decision.placement.uid.as_deref());
            }
            for (target, uid) in decision.targets.iter() {
                self.expect(Address::of_target(target), uid.as_deref());
            }
            if let Err(invalid) = self.planner.upsert(&address.workspace, decision.object(&address))
            {
                tracing::warn!(object = %address, "{invalid}");
            }
        } else if old.is_some() {
            record.is_orphaned = false;
            let id = ObjectId::new(Kind::PlacementDecision, &key.namespace, &key.name);
            self.planner.remove(&key.workspace, &id);
            self.expect_owner(key);
        }
        if is_gone {
            self.drop_placement(key);
        }
        self.follow_decision(key);
    }

    /// Has the bindings and the status follow the stored decision.
    fn follow_decision(&mut self, key: &PlacementKey) {
        let decision = self.records.open(key).decision.clone();
        for target in decision.iter().flat_map(|it| it.targets.keys()) {
            self.records.open_share(key, target);
        }
        let targets: Vec<TargetKey> = self.records.open(key).shares.keys().cloned().collect();
        targets.iter().for_each(|target| self.observe(key, target));
        self.rebind(key);
        let delivers = decision.is_some_and(|it| !it.deliveries.is_empty());
        self.restate(key, if delivers { Urgency::Later } else { Urgency::Soon });
    }
}
