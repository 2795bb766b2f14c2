//! Changes that are planned, looked at, and rolled back.

use std::sync::Arc;

use berth_placement_api::{
    PlacementKey, SyncTarget, TargetKey, Timestamp, WorkloadPlacement, WorkspacePath,
};
use berth_scheduler_core::Slot;

use super::agenda::Agenda;
use super::{List, Presence};
use crate::movement::Movement;
use crate::{Budget, Id, Outcome, Planner};

/// The changes of one [`Planner::what_if`].
#[derive(Debug)]
pub struct Trial<'a> {
    pub(crate) planner: &'a mut Planner,
    /// The agenda at the checkpoint.
    pub(crate) before: Agenda,
    now: Timestamp,
    /// What is only supposed is not paced.
    movement: Option<Box<Movement>>,
    targets: Vec<(Slot, Arc<SyncTarget>)>,
    placements: Vec<(Id, Presence)>,
}

impl Trial<'_> {
    /// Supposes that a target has been NotReady for long.
    pub fn fail(&mut self, target: &TargetKey) {
        self.remember(target);
        self.planner.fail(target);
    }

    /// Supposes that a target is draining.
    pub fn drain(&mut self, target: &TargetKey) {
        self.remember(target);
        self.planner.drain(target);
    }

    /// Supposes that a placement is rebalanced.
    pub fn rebalance(&mut self, placement: &PlacementKey) {
        self.planner.rebalance(placement);
    }

    /// Supposes that a placement is edited, and says whether there is such a placement to edit.
    /// If the edit makes it invalid, its outcome says so.
    pub fn edit(&mut self, workspace: &WorkspacePath, placement: WorkloadPlacement) -> bool {
        let entries = &self.planner.entries;
        let id = entries.find(&PlacementKey::of(workspace, &placement.metadata));
        let Some(id) = id.filter(|&id| entries[id].object().is_some()) else { return false };
        self.placements.push((id, entries[id].presence.clone()));
        drop(self.planner.upsert(workspace, placement));
        true
    }

    fn remember(&mut self, target: &TargetKey) {
        let fleet = self.planner.fleet();
        let old = fleet.slot(target).and_then(|slot| Some((slot, fleet.target(slot)?.clone())));
        self.targets.extend(old);
    }

    /// Plans to the end, and returns the placements whose shares or standing differ from the checkpoint's.
    pub(crate) fn run(&mut self, now: Timestamp) -> Vec<Id> {
        self.planner.place(now, Budget::UNLIMITED);
        let Planner { agenda, ledger, .. } = &*self.planner;
        let restated = agenda.peek(List::Restated).iter().copied();
        let mut ids: Vec<Id> = restated
            .filter(|&id| agenda.state(id).standing != self.before.state(id).standing)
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
        let planner = &mut *self.planner;
        planner.ledger.rollback();
        for (slot, target) in self.targets.drain(..).rev() {
            planner.install_target(slot, Some(target));
        }
        for (id, presence) in self.placements.drain(..).rev() {
            planner.set_presence(id, presence);
        }
        planner.resolve_all();
        planner.verdicts.forget_load(&mut planner.ledger.touched);
        (planner.agenda, planner.now) = (std::mem::take(&mut self.before), self.now);
        planner.movement = self.movement.take();
    }
}

impl Planner {
    /// The placements that some changes would affect, in order, each compared with what it holds now.
    ///
    /// `now` is the present: it first places what is due by then, for real. The changes themselves are rolled back.
    pub fn what_if(
        &mut self,
        now: Timestamp,
        suppose: impl FnOnce(&mut Trial<'_>),
    ) -> Vec<Outcome> {
        self.place(now, Budget::UNLIMITED);
        let mut trial = self.trial();
        suppose(&mut trial);
        let ids = trial.run(now);
        let planner = &mut *trial.planner;
        let replaced = planner.ledger.replaced();
        let before = |id| replaced.get(&id).copied().unwrap_or(planner.ledger.record(id)).clone();
        let compared: Vec<_> = ids.into_iter().map(|id| (id, before(id))).collect();
        let mut outcomes: Vec<Outcome> =
            compared.iter().map(|(id, old)| planner.report(*id, Some(old))).collect();
        outcomes.sort_by(|a, b| a.placement.cmp(&b.placement));
        outcomes
    }

    /// Sets a checkpoint, even with turns still due. Dropping the trial returns to it.
    pub(crate) fn trial(&mut self) -> Trial<'_> {
        self.resolve_all();
        self.ledger.checkpoint();
        let (before, now) = (self.agenda.clone(), self.now);
        self.agenda.take(List::Restated);
        let movement = self.movement.take();
        Trial { planner: self, before, now, movement, targets: Vec::new(), placements: Vec::new() }
    }
}
