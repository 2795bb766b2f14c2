//! Decisions that the hub has lost. A leader writes them again, and a new leader rebuilds them from what runs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use berth_placement_api::{PlacementDecisionSpec, PlacementKey, TargetKey};

use super::{Decision, rebuild};
use crate::queue::Work;
use crate::status::Urgency;
use crate::{Address, Controller, after};

impl Controller {
    /// Writes a decision that the hub has lost.
    pub(super) fn store_again(&mut self, work: &Work, key: &PlacementKey, lost: &Decision) {
        self.restate(key, Urgency::Later);
        if !self.sees(&key.workspace, |sight| sight.tenant) && !self.placement_crd.is_gone() {
            // The placement may have gone too.
            self.records.open(key).is_deletion_void = true;
            return self.queue.add_at(work.clone(), after(self.now, Duration::from_secs(1)));
        }
        let record = self.records.open(key);
        // Deleting an orphaned decision is the order to remove its workloads, unless it went with its own CRD or
        // its namespace. In those cases the hub refuses this write.
        let is_order = lost.is_orphaned && record.placement.is_none() && !record.is_deletion_void;
        let is_orphaned = (lost.is_orphaned || record.is_orphaned) && !is_order;
        // That is how `berth recover --adopt` has the syncers' reports taken up.
        let is_disputed = record.shares.iter().any(|(_, share)| share.is_held());
        let rebuilt = is_disputed.then(|| self.rebuilt(key, true)).flatten();
        let mut spec = rebuilt.unwrap_or_else(|| lost.spec());
        (spec.orphaned, spec.term) = (is_orphaned, self.term);
        self.send_decision(work, key, Some(&Decision::new(&spec)));
    }

    pub(super) fn is_undecided(&self, key: &PlacementKey) -> bool {
        self.records.get(key).is_some_and(|it| {
            it.decision.is_none() && it.on_hub.is_none() && it.writing.is_none() && !it.is_gone
        })
    }

    /// Gives a placement without a decision the one under which it runs. Says whether it may have its turn.
    pub(crate) fn take_up_bindings(&mut self, key: &PlacementKey) -> bool {
        if !self.is_undecided(key) {
            return true;
        }
        let placement = self.records.get(key).and_then(|it| it.placement.as_ref());
        let is_hidden = |path| self.workspaces.get(path).is_some_and(|it| !it.sight.provider);
        let listed: Vec<_> = placement.into_iter().flat_map(rebuild::listed).collect();
        if listed.iter().any(|(target, _)| is_hidden(&target.workspace)) {
            self.awaiting_bindings.insert(key.clone());
            return false;
        }
        if let Some(rebuilt) = self.rebuilt(key, false) {
            self.take_up(key, rebuilt);
        }
        true
    }

    /// The decision under which a placement runs. If the Planner `knows` it, reports count that its status does not back.
    pub(super) fn rebuilt(
        &mut self,
        key: &PlacementKey,
        knows: bool,
    ) -> Option<PlacementDecisionSpec> {
        let record = self.records.get(key)?;
        let placement = record.placement.as_ref()?;
        let listed: BTreeSet<_> = rebuild::listed(placement).map(|(target, _)| target).collect();
        let (mut believed, doubted): (Vec<_>, Vec<_>) =
            rebuild::claimants(record).cloned().partition(|target| {
                // On a plain hub, only the controller writes bindings.
                let is_bound =
                    record.shares.get(target).and_then(|it| it.first()).is_some_and(|it| {
                        let spec = &it.binding.spec;
                        spec.placement_ref.uid.as_deref() == placement.uid()
                            || self.placement_crd.has_replaced(spec.definition_uid.as_deref())
                    });
                listed.contains(target) || (is_bound && !self.settings.kcp)
            });
        // A report never gets a member manifests that it could not be given anyway.
        let is_reported =
            |it: &TargetKey| record.shares.get(it).is_some_and(|it| it.report.is_some());
        let doubted: Vec<_> = doubted.into_iter().filter(is_reported).collect();
        if !doubted.is_empty() && knows {
            believed.extend(self.planner.eligible(key, doubted));
        } else if !doubted.is_empty() && believed.is_empty() {
            return None;
        }
        rebuild::decision(key, record, &believed)
    }

    /// Goes on from a decision that the hub has yet to store.
    pub(super) fn take_up(&mut self, key: &PlacementKey, mut spec: PlacementDecisionSpec) {
        tracing::info!(placement = %key, "it has no decision, so what runs is taken up");
        spec.term = self.term;
        let (decision, address) = (Arc::new(Decision::new(&spec)), self.decision_address(key));
        for (target, uid) in decision.targets.iter() {
            self.expect(Address::of_target(target), uid.as_deref());
        }
        if let Err(invalid) = self.planner.upsert(&address.workspace, decision.object(&address)) {
            tracing::warn!(object = %address, "{invalid}");
        }
        self.records.open(key).decision = Some(decision);
        self.queue.add(Work::Decision(key.clone()));
        self.follow_decision(key);
    }
}
