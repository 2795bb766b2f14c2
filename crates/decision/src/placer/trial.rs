//! Changes that are planned, looked at, and rolled back.

use std::collections::VecDeque;
use std::sync::Arc;

use berth_placement_api::{
    PlacementKey, SyncTarget, TargetKey, Timestamp, WorkloadPlacement, WorkspacePath,
};
use berth_scheduler_core::Slot;

use super::queue::SchedulingQueue;
use super::{List, Notice, Presence};
use crate::{Budget, Id, Outcome, Placer};

/// The changes of one [`Planner::what_if`](crate::Planner::what_if).
#[derive(Debug)]
pub struct Trial<'a> {
    pub(crate) placer: &'a mut Placer,
    /// The scheduling queue at the checkpoint.
    pub(crate) before: SchedulingQueue,
    now: Timestamp,
    /// What is only supposed is not paced.
    notices: Option<VecDeque<Notice>>,
    targets: Vec<(Slot, Arc<SyncTarget>)>,
    placements: Vec<(Id, Presence)>,
}

impl Trial<'_> {
    /// Supposes that a target has been NotReady for long.
    pub fn fail(&mut self, target: &TargetKey) {
        self.remember(target);
        self.placer.fail(target);
    }

    /// Supposes that a target is draining.
    pub fn drain(&mut self, target: &TargetKey) {
        self.remember(target);
        self.placer.drain(target);
    }

    /// Supposes that a placement is rebalanced.
    pub fn rebalance(&mut self, placement: &PlacementKey) {
        self.placer.rebalance(placement);
    }

    /// Supposes that a placement is edited, and says whether there is such a placement to edit.
    /// If the edit makes it invalid, its outcome says so.
    pub fn edit(&mut self, workspace: &WorkspacePath, placement: WorkloadPlacement) -> bool {
        let entries = &self.placer.entries;
        let id = entries.find(&PlacementKey::of(workspace, &placement.metadata));
        let Some(id) = id.filter(|&id| entries[id].object().is_some()) else { return false };
        self.placements.push((id, entries[id].presence.clone()));
        drop(self.placer.upsert(workspace, placement));
        true
    }

    fn remember(&mut self, target: &TargetKey) {
        let fleet = self.placer.fleet();
        let old = fleet.slot(target).and_then(|slot| Some((slot, fleet.target(slot)?.clone())));
        self.targets.extend(old);
    }

    /// Plans to the end, and returns the placements whose shares or standing differ from the checkpoint's.
    pub(crate) fn run(&mut self, now: Timestamp) -> Vec<Id> {
        self.placer.place(now, Budget::UNLIMITED);
        let Placer { queue, ledger, .. } = &*self.placer;
        let restated = queue.peek(List::Restated).iter().copied();
        let mut ids: Vec<Id> = restated
            .filter(|&id| queue.state(id).turn_result != self.before.state(id).turn_result)
            .collect();
        let replaced = ledger.replaced().into_iter();
        ids.extend(
            replaced
                .filter(|&(id, old)| !old.holds_the_same(&ledger.record(id).shares))
                .map(|(id, _)| id),
        );
        ids.sort_unstable();
        ids.dedup();
        ids
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        let placer = &mut *self.placer;
        placer.ledger.rollback();
        for (slot, target) in self.targets.drain(..).rev() {
            placer.install_target(slot, Some(target));
        }
        for (id, presence) in self.placements.drain(..).rev() {
            placer.set_presence(id, presence);
        }
        placer.resolve_all();
        placer.verdicts.forget_load(&mut placer.ledger.touched);
        (placer.queue, placer.now) = (std::mem::take(&mut self.before), self.now);
        placer.notices = self.notices.take();
    }
}

impl Placer {
    pub(crate) fn what_if(
        &mut self,
        now: Timestamp,
        suppose: impl FnOnce(&mut Trial<'_>),
    ) -> Vec<Outcome> {
        let mut trial = self.trial();
        suppose(&mut trial);
        let ids = trial.run(now);
        let placer = &mut *trial.placer;
        let replaced = placer.ledger.replaced();
        let before = |id| replaced.get(&id).copied().unwrap_or(placer.ledger.record(id)).clone();
        let compared: Vec<_> = ids.into_iter().map(|id| (id, before(id))).collect();
        let mut outcomes: Vec<Outcome> =
            compared.iter().map(|(id, old)| placer.report(*id, Some(old))).collect();
        outcomes.sort_by(|a, b| a.placement.cmp(&b.placement));
        outcomes
    }

    /// Sets a checkpoint, even with turns still due. Dropping the trial returns to it.
    pub(crate) fn trial(&mut self) -> Trial<'_> {
        self.resolve_all();
        self.ledger.checkpoint();
        let (before, now) = (self.queue.clone(), self.now);
        self.queue.take(List::Restated);
        let notices = self.notices.take();
        Trial { placer: self, before, now, notices, targets: Vec::new(), placements: Vec::new() }
    }
}
