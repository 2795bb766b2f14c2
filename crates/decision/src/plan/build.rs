//! From the Planner's state to a plan.

use std::sync::Arc;

use berth_placement_api::names::{CPU, MEMORY, PODS};
use berth_placement_api::{PolicyMode, Timestamp, WorkspacePath};
use berth_scheduler_core::{Reason, Share, Slot, TargetSet};

use super::clusters::{ClusterShares, mode_of};
use super::{Cluster, Diff, Outcome, Phase, Plan, TargetLoad};
use crate::ledger::{DecisionState, Record, ShareDetail};
use crate::placer::{Presence, TurnResult};
use crate::{Id, Placer, Progress, parallel};

impl Placer {
    pub(crate) fn plan_with_progress(
        &mut self,
        now: Timestamp,
        report: &mut dyn FnMut(Progress),
    ) -> Plan {
        let mut drafts = self.place_and_draft(now, report);
        let listed =
            self.entries.iter().filter(|(_, it)| it.object().is_some() || it.stored.is_some());
        let mut listed: Vec<_> = listed.map(|(id, entry)| (entry.key(), id)).collect();
        listed.sort_by_key(|&(key, _)| key);
        let by_tenant = listed.chunk_by(|(a, _), (b, _)| a.workspace == b.workspace);
        let tenants: Vec<_> = by_tenant.map(|all| all[0].0.workspace.clone()).collect();
        let draft_of = |(_, id): (_, Id)| (id, drafts.get_mut(id.index()).and_then(Option::take));
        let mut jobs: Vec<_> = listed.into_iter().map(draft_of).collect();
        let slots = self.shown(&tenants);
        let sketch = |(id, draft): &mut (Id, Option<ClusterShares>)| {
            let record = self.ledger.record(*id);
            let clusters = match draft.take() {
                Some((drafted, clusters)) if Arc::ptr_eq(&drafted, record) => clusters,
                _ => self.clusters(*id, record),
            };
            self.sketch_with(*id, record, self.entries[*id].stored.as_deref(), clusters)
        };
        let (mut placements, targets): (Vec<_>, _) = parallel::join(
            jobs.len().min(slots.len()),
            || jobs.iter_mut().map(sketch).collect(),
            || slots.iter().map(|&slot| self.load_of(slot)).collect(),
        );
        self.diagnose_all(jobs.iter().map(|&(id, _)| id).zip(&mut placements));
        jobs.iter()
            .zip(&mut placements)
            .for_each(|((id, _), outcome)| self.add_findings(*id, outcome));
        Plan { placements, targets }
    }

    /// The targets that these tenants may use or that hold a share, in order. With no tenant, that is all.
    fn shown(&mut self, tenants: &[WorkspacePath]) -> Vec<Slot> {
        let fleet = self.ledger.fleet();
        let mut shown = if tenants.is_empty() { fleet.all().clone() } else { TargetSet::default() };
        tenants.iter().for_each(|tenant| shown.union_with(&self.workspaces.usable(fleet, tenant)));
        shown.extend(fleet.all().iter().filter(|&slot| !self.ledger.holders(slot).is_empty()));
        let mut slots: Vec<Slot> = shown.iter().collect();
        slots.sort_by_key(|&slot| fleet.position(slot));
        slots
    }

    pub(crate) fn report_against_stored(&mut self, id: Id) -> Outcome {
        let stored = self.entries[id].stored.clone();
        self.report(id, stored.as_deref())
    }

    /// A placement's outcome in full, compared with an earlier record.
    pub(crate) fn report(&mut self, id: Id, before: Option<&Record>) -> Outcome {
        let mut outcome = self.sketch(id, before);
        self.diagnose(id, &mut outcome);
        self.add_findings(id, &mut outcome);
        outcome
    }

    /// Adds to a sketch what holds its shares, and what the rules make of them.
    fn add_findings(&mut self, id: Id, outcome: &mut Outcome) {
        if self.queue.state(id).is_held {
            self.note_holds(id, &mut outcome.clusters);
        }
        let entry = &self.entries[id];
        if !outcome.clusters.is_empty() {
            // Only these can stay on a target that a rule rejects.
            if outcome.reason.is_some()
                || entry.application().is_some_and(|it| it.pinned)
                || self.queue.state(id).is_spared
            {
                outcome.violations = self.breaches(id, PolicyMode::Enforce);
            }
            if !self.policies.is_empty() {
                outcome.audited = self.breaches(id, PolicyMode::Audit);
            }
        }
    }

    pub(crate) fn phase(&self, id: Id) -> Phase {
        match (&self.entries[id].presence, self.queue.state(id).turn_result) {
            (Presence::Gone, _) => Phase::Deleted,
            (Presence::Unknown, _) | (_, TurnResult::Undecided) => Phase::Pending,
            (_, TurnResult::Scheduled) => Phase::Scheduled,
            (_, TurnResult::Completed)
                if self.ledger.record(id).history().jobs.as_ref().is_some_and(|it| it.failed) =>
            {
                Phase::Failed
            }
            (_, TurnResult::Completed) => Phase::Completed,
            (_, TurnResult::Short(Reason::Invalid)) => Phase::Invalid,
            _ if self.ledger.record(id).shares.is_empty() => Phase::Unschedulable,
            _ => Phase::Degraded,
        }
    }

    /// A placement's outcome without the words and the rules' findings.
    pub(crate) fn sketch(&self, id: Id, before: Option<&Record>) -> Outcome {
        self.sketch_of(id, self.ledger.record(id), before)
    }

    /// The same if it had this record.
    pub(crate) fn sketch_of(&self, id: Id, record: &Record, before: Option<&Record>) -> Outcome {
        self.sketch_with(id, record, before, self.clusters(id, record))
    }

    fn sketch_with(
        &self,
        id: Id,
        record: &Record,
        before: Option<&Record>,
        clusters: Vec<Cluster>,
    ) -> Outcome {
        let (entry, fleet) = (&self.entries[id], self.fleet());
        let (before, phase) = (before.unwrap_or(self.ledger.nothing()), self.phase(id));
        let counts = |record: &'_ Record| -> Vec<_> {
            let mut counts: Vec<_> =
                record.shares.iter().map(|it| (fleet.key(it.slot).clone(), it.replicas)).collect();
            counts.sort_unstable();
            counts
        };
        let same_counts = before.shares.len() == record.shares.len()
            && before
                .shares
                .iter()
                .zip(&record.shares)
                .all(|(a, b)| (a.slot, a.replicas) == (b.slot, b.replicas));
        let revised = |(_, old): (_, &ShareDetail)| {
            old.revision.is_some() && !record.parts().any(|(_, new)| new.revision == old.revision)
        };
        let mut room_limits: Vec<_> = record
            .room_limits
            .iter()
            .map(|&(slot, most)| (fleet.key(slot).clone(), most))
            .collect();
        room_limits.sort_unstable();
        Outcome {
            placement: entry.key().clone(),
            phase,
            change: match phase {
                Phase::Deleted => Diff::Delete,
                _ if same_counts => Diff::None,
                _ if before.shares.is_empty() => Diff::Create,
                _ => Diff::Update,
            },
            manifests_changed: !record.shares.is_empty()
                && before.parts().any(|(share, old)| match record.part(share.slot) {
                    Some((_, new)) => old.revision.is_some() && old.revision != new.revision,
                    None => revised((share, old)),
                }),
            resized: same_counts && before.parts().zip(&record.shares).any(is_resized),
            mode: mode_of(entry),
            wanted_replicas: entry.application().map(|application| application.demand.replicas),
            priority: entry.order.priority.0,
            clusters,
            previous: counts(before),
            reason: match self.queue.state(id).turn_result {
                TurnResult::Short(reason) if entry.object().is_some() => Some(reason),
                _ => None,
            },
            message: None,
            headline: None,
            rejected: Vec::new(),
            preempted_by: record.preempted_by.clone(),
            violations: Vec::new(),
            audited: Vec::new(),
            data_holders: entry
                .application()
                .filter(|it| it.pinned)
                .map(|it| it.data_holders.clone())
                .unwrap_or_default(),
            uid: record.placement_uid.clone(),
            room_limits,
            notes: (record.notes() != DecisionState::NONE)
                .then(|| Box::new(record.notes().named(fleet))),
        }
    }

    fn load_of(&self, slot: Slot) -> TargetLoad {
        let fleet = self.fleet();
        let spec = fleet.target(slot).map(|target| &target.spec);
        let mut resources: Vec<_> =
            fleet.usages(slot).map(|(name, usage)| (name.clone(), usage)).collect();
        let common =
            resources.iter().take_while(|(name, _)| matches!(&**name, CPU | MEMORY | PODS)).count();
        resources[common..].sort_by(|(a, _), (b, _)| a.cmp(b));
        TargetLoad {
            target: fleet.key(slot).clone(),
            ready: fleet.is_ready(slot),
            draining: spec.is_some_and(|spec| spec.draining),
            cordoned: spec.is_some_and(|spec| spec.unschedulable),
            placements: self.ledger.holders(slot).len(),
            resources,
        }
    }
}

/// Whether a share reserves other amounts than it recorded. Decisions that are written by hand leave out the pod slots.
fn is_resized(((old, detail), new): ((&Share, &ShareDetail), &Share)) -> bool {
    let [old, new] = [old, new].map(|it| it.resources.iter().filter(|&(name, _)| name != PODS));
    !detail.is_unsized && !old.eq(new)
}
