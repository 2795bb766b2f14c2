//! Decisions that the hub has lost. A leader writes them again, and a new leader rebuilds them from what runs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use berth_placement_api::{PlacementDecisionSpec, PlacementKey, SyncTarget, TargetKey};

use super::{Scheduler, rebuild_decision};
use crate::after;
use crate::allocator::Share;
use crate::decision::Decision;
use crate::publish::RunningShares;
use crate::store::{Urgency, Work};

/// How often a placement that has lost its decision looks whether its clusters have said what they run.
const ALLOCATIONS_AWAITED_FOR: Duration = Duration::from_millis(250);

impl Scheduler<'_> {
    /// Writes a decision that the hub has lost.
    pub(super) fn store_again(&mut self, work: &Work, key: &PlacementKey, lost: &Decision) {
        self.store.enqueue_status(key, Urgency::Later);
        if !self.store.sees(&key.workspace, |sight| sight.tenant)
            && !self.records.placement_crd.is_gone()
        {
            // The placement may have gone too.
            return self
                .store
                .queue
                .add_at(work.clone(), after(self.store.now, Duration::from_secs(1)));
        }
        let is_orphaned = lost.is_orphaned || self.records.open(key).is_orphaned;
        // That is how `berth recover --adopt` has the syncers' reports taken up.
        let is_disputed = self.allocations.shares_of(key).any(|(_, share)| share.is_held());
        let rebuilt = is_disputed.then(|| self.rebuilt(key, true)).flatten();
        let mut spec = rebuilt.unwrap_or_else(|| lost.spec());
        spec.term = self.store.term;
        let decision = Decision::new(&spec);
        let decision = if is_orphaned { decision.orphaned(spec.term) } else { decision };
        self.send_decision(work, key, Some(&decision));
    }

    pub(super) fn is_undecided(&self, key: &PlacementKey) -> bool {
        self.records.get(key).is_some_and(|it| {
            it.decision.is_none() && it.on_hub.is_none() && it.writing.is_none() && !it.is_gone
        })
    }

    /// Gives a placement without a decision the one under which it runs. Says whether it may have its turn.
    pub(super) fn take_up_allocations(&mut self, key: &PlacementKey) -> bool {
        if !self.is_undecided(key) {
            return true;
        }
        let placement = self.records.get(key).and_then(|it| it.placement.as_ref());
        let may_tell = |target: &TargetKey| {
            self.store.workspaces.get(&target.workspace).is_some_and(|it| !it.sight.provider)
                || (self.is_untold(key, target)
                    && self.targets.target(target).is_some_and(SyncTarget::is_ready))
        };
        let delivering = placement.filter(|it| !rebuild_decision::only_decides(it));
        if delivering.into_iter().flat_map(rebuild_decision::listed).any(|target| may_tell(&target))
            || self.publications.origin_unknown(key, self.records).is_some()
        {
            self.records.open(key).awaits_allocations = true;
            self.store.queue_after(Work::Decision(key.clone()), ALLOCATIONS_AWAITED_FOR);
            return false;
        }
        if let Some(rebuilt) = self.rebuilt(key, false) {
            self.take_up(key, rebuilt);
        }
        true
    }

    /// The same for a placement that only decides, once the decision of an earlier one of its name is gone.
    pub(super) fn take_up_published(&mut self, key: &PlacementKey) {
        let placement = self.records.get(key).and_then(|it| it.placement.as_ref());
        let spec = placement.filter(|it| it.is_fed).and_then(|it| it.spec());
        if spec.is_some_and(|it| it.only_decides() && !it.publish.is_empty())
            && self.is_undecided(key)
            && let Some(rebuilt) = self.rebuilt(key, true)
        {
            self.take_up(key, rebuilt);
        }
    }

    /// The decision under which a placement runs. If the Planner `knows` it, reports count that its status does not back.
    pub(super) fn rebuilt(
        &mut self,
        key: &PlacementKey,
        knows: bool,
    ) -> Option<PlacementDecisionSpec> {
        let record = self.records.get(key)?;
        let placement = record.placement.as_ref()?;
        let listed: BTreeSet<_> = rebuild_decision::listed(placement).collect();
        let claimants = self.allocations.shares_of(key).filter(|(_, it)| it.running().is_some());
        let (mut believed, doubted): (Vec<_>, Vec<_>) = claimants.partition(|(target, share)| {
            // On a plain hub, only the controller writes allocations.
            let is_allocated = share.listed().is_some_and(|it| {
                it.placement_ref.uid.as_deref() == placement.uid()
                    || self.records.placement_crd.left(it)
            });
            listed.contains(target)
                || (is_allocated && !share.is_unverified() && !self.settings.kcp)
        });
        // A report never gets a member manifests that it could not be given anyway.
        let is_reported = |(_, share): &(_, &Share)| share.is_unmatched() || share.is_unverified();
        let doubted: Vec<_> = doubted.into_iter().filter(is_reported).collect();
        if !doubted.is_empty() && knows {
            let eligible =
                self.planner.eligible(key, doubted.iter().map(|(it, _)| (*it).clone()).collect());
            believed.extend(doubted.into_iter().filter(|(it, _)| eligible.contains(it)));
        } else if !doubted.is_empty() && believed.is_empty() {
            return None;
        }
        let running =
            believed.into_iter().filter_map(|(target, share)| Some((target, share.running()?)));
        let RunningShares { replicas: mut published, is_trusted } =
            self.publications.origin(key, self.records, self.targets, self.settings);
        if !is_trusted {
            let all = published.keys().cloned().collect();
            let eligible = if knows { self.planner.eligible(key, all) } else { Vec::new() };
            published.retain(|it, _| listed.contains(it) || eligible.contains(it));
        }
        let is_untold = |target: &TargetKey| self.is_untold(key, target);
        let stable = self.revisions.stable(key, Some(record)).map(|it| &**it.manifests.revision());
        let mut spec =
            rebuild_decision::decision(key, placement, &published, running, is_untold, stable)?;
        self.record_origin(key, &mut spec);
        Some(spec)
    }

    /// Whether a target may run something of a placement, and nothing says what.
    fn is_untold(&self, key: &PlacementKey, target: &TargetKey) -> bool {
        self.targets.target(target).is_some()
            && !self.allocations.is_complete(target)
            && self.allocations.share(key, target).is_none_or(|it| it.last().is_none())
    }

    /// Goes on from a decision that the hub has yet to store.
    pub(super) fn take_up(&mut self, key: &PlacementKey, mut spec: PlacementDecisionSpec) {
        tracing::info!(placement = %key, "it has no decision, so what runs is taken up");
        spec.term = self.store.term;
        let (decision, address) = (Arc::new(Decision::new(&spec)), self.decision_address(key));
        self.feed_decision(&address, &decision);
        self.records.open(key).decision = Some(decision);
        self.store.queue.add(Work::Decision(key.clone()));
        self.follow_decision(key);
    }
}
