//! From the Planner's state to a plan.

use berth_placement_api::names::{CPU, MEMORY, PODS};
use berth_placement_api::{DivisionMode, PlacementKey, PolicyMode, Timestamp, WorkspacePath};
use berth_scheduler_core::{Reason, Slot, TargetSet};

use super::{Cluster, Diff, Outcome, Phase, Plan, Scores, TargetLoad};
use crate::ledger::{Notes, Record};
use crate::planner::{Presence, Standing};
use crate::{Budget, Id, Planner, parallel};

impl Planner {
    /// Places to the end, and compares everything with the decisions that are stored.
    pub fn plan(&mut self, now: Timestamp) -> Plan {
        self.place(now, Budget::UNLIMITED);
        let mut ids =
            self.entries.ids_where(|entry| entry.object().is_some() || entry.stored.is_some());
        ids.sort_by_key(|&id| self.entries[id].key());
        let mut placements =
            parallel::map(&ids, |&id| self.sketch(id, self.entries[id].stored.as_deref()));
        ids.into_iter().zip(&mut placements).for_each(|(id, outcome)| self.fill_in(id, outcome));

        let mut tenants: Vec<&WorkspacePath> =
            placements.iter().map(|it| &it.placement.workspace).collect();
        tenants.dedup();
        let fleet = self.ledger.fleet();
        let mut shown = if tenants.is_empty() { fleet.all().clone() } else { TargetSet::default() };
        tenants
            .into_iter()
            .for_each(|tenant| shown.union_with(&self.workspaces.usable(fleet, tenant)));
        shown.extend(fleet.all().iter().filter(|&slot| !self.ledger.holders(slot).is_empty()));
        let mut slots: Vec<Slot> = shown.iter().collect();
        slots.sort_by_key(|&slot| fleet.position(slot));
        Plan { placements, targets: parallel::map(&slots, |&slot| self.load_of(slot)) }
    }

    /// One placement as it stands, compared with its stored decision. Its reasons are those of this moment.
    pub fn outcome(&mut self, placement: &PlacementKey) -> Option<Outcome> {
        self.resolve_all();
        let id = self.entries.find(placement)?;
        if self.movement.is_some() {
            let stored = self.entries[id].stored.clone();
            return Some(self.report_within_limit(id, stored.as_deref()));
        }
        Some(self.report_against_stored(id))
    }

    pub(crate) fn report_against_stored(&mut self, id: Id) -> Outcome {
        let stored = self.entries[id].stored.clone();
        self.report(id, stored.as_deref())
    }

    /// A placement's outcome in full, compared with an earlier record.
    pub(crate) fn report(&mut self, id: Id, before: Option<&Record>) -> Outcome {
        let mut outcome = self.sketch(id, before);
        self.fill_in(id, &mut outcome);
        outcome
    }

    /// Adds the words and the rules' findings to a sketch.
    fn fill_in(&mut self, id: Id, outcome: &mut Outcome) {
        if let Some(reason) = outcome.reason {
            self.diagnose(id, reason, outcome);
        }
        if self.agenda.state(id).is_held {
            self.note_holds(id, &mut outcome.clusters);
        }
        if !outcome.clusters.is_empty() {
            let entry = &self.entries[id];
            // Only these can stay on a target that a rule rejects.
            if outcome.reason.is_some()
                || entry.application().is_some_and(|it| it.pinned)
                || self.movement.as_ref().is_some_and(|it| it.brakes.holds(id))
            {
                outcome.violations = self.breaches(id, PolicyMode::Enforce);
            }
            outcome.audited = self.breaches(id, PolicyMode::Audit);
        }
    }

    pub(crate) fn phase(&self, id: Id) -> Phase {
        match (&self.entries[id].presence, self.agenda.state(id).standing) {
            (Presence::Gone, _) => Phase::Deleted,
            (Presence::Unknown, _) | (_, Standing::Undecided) => Phase::Pending,
            (_, Standing::Scheduled) => Phase::Scheduled,
            (_, Standing::Completed) => Phase::Completed,
            (_, Standing::Short(Reason::Invalid)) => Phase::Invalid,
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
        let revised = |(_, old): (_, &crate::ledger::Detail)| {
            old.revision.is_some() && !record.parts().any(|(_, new)| new.revision == old.revision)
        };
        let mode = entry.object().map_or(DivisionMode::Duplicate, |it| it.spec.division.mode);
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
            mode,
            wanted_replicas: entry.application().map(|application| application.demand.replicas),
            priority: entry.order.priority.0,
            clusters: self.clusters(record, mode),
            previous: counts(before),
            reason: match self.agenda.state(id).standing {
                Standing::Short(reason) if entry.object().is_some() => Some(reason),
                _ => None,
            },
            message: None,
            headline: None,
            rejected: Vec::new(),
            preempted_by: record.preempted_by.clone(),
            violations: Vec::new(),
            audited: Vec::new(),
            uid: record.placement_uid.clone(),
            room_limits,
            notes: (record.notes() != Notes::NONE).then(|| Box::new(record.notes().named(fleet))),
        }
    }

    fn clusters(&self, record: &Record, mode: DivisionMode) -> Vec<Cluster> {
        let all: u64 = record.shares.iter().map(|share| u64::from(share.replicas)).sum();
        let percent =
            |replicas: u32| (u64::from(replicas) * 100 + all / 2).checked_div(all).unwrap_or(0);
        let mut parts: Vec<_> = record.parts().collect();
        parts.sort_unstable_by_key(|(share, _)| self.fleet().position(share.slot));
        let clusters = parts.into_iter().map(|(share, detail)| Cluster {
            target: self.fleet().key(share.slot).clone(),
            replicas: share.replicas,
            weight: if mode.divides() { percent(share.replicas) as u32 } else { 100 },
            resources: share.resources.clone(),
            scores: share.score.clone().map(|score| Scores::new(score, &self.scorer_names)),
            revision: detail.revision.clone(),
            apis: detail.apis.clone(),
            held: Vec::new(),
            target_uid: detail.target_uid.clone(),
            is_unsized: detail.is_unsized,
        });
        clusters.collect()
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
