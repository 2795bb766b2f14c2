//! A predecessor's side of a succession: where it must go on running what it has given up, and what blocks its end.

use std::collections::BTreeSet;
use std::time::Duration;

use berth_pacing::{Running, after};
use berth_placement_api::{HeldBack, HoldReason, ManifestId, PlacementKey, Timestamp};
use berth_scheduler_core::{Reason, Slot};

use super::{
    claimants, earlier_runs, inherited_jobs, is_whole, may_be_claimed, predecessors,
    served_revision,
};
use crate::holds::{listed, new_acknowledgement};
use crate::movement::Movement;
use crate::placer::{List, Presence, TurnResult};
use crate::{Id, Placer};

/// How long a workload that an edit drops waits for a successor. Two placements are never edited at the same moment.
const SUCCESSOR_AWAITED_FOR: Duration = Duration::from_secs(5);

/// How far a placement's successors are.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Handover {
    /// The targets on which a successor still needs what it runs, sorted.
    awaited: Vec<Slot>,
    /// The successors that can take one of those over only by changing what they run themselves.
    updating: BTreeSet<Id>,
    obstacle: Option<(Id, Obstacle)>,
    /// Whether it may have a successor that is not known yet.
    is_uncertain: bool,
}

/// Why a successor will not take over by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Obstacle {
    Invalid,
    Suspended,
    Unscheduled,
    /// It does not select all the workloads of this placement, which has been deleted.
    Incomplete,
    /// It waits for this placement in turn, as in a swap.
    Cycle,
}

impl Handover {
    fn of(placer: &Placer, movement: &Movement, id: Id) -> Self {
        let mut handover = Self::default();
        let successors = awaited_successors(placer, movement, id);
        handover.is_uncertain = awaited_workloads(placer, movement, id)
            .any(|it| may_be_claimed(placer, movement, id, it));
        if successors.is_empty() {
            return handover;
        }
        let slots = earlier_slots(placer, movement, id);
        let is_incomplete = placer.entries[id].object().is_none()
            && !slots.is_empty()
            && unclaimed(placer, movement, id).next().is_some();
        if is_incomplete {
            handover.awaited.clone_from(&slots);
            handover.obstacle = successors.first().map(|&it| (it, Obstacle::Incomplete));
        }
        for successor in successors {
            let taken_over = taken_over(placer, movement, successor, &slots);
            let awaited = || slots.iter().copied().filter(|it| !taken_over.contains(it));
            if awaited().next().is_none() {
                continue;
            }
            handover.awaited.extend(awaited());
            let record = placer.ledger.record(successor);
            let must_replace = awaited().any(|slot| record.share(slot).is_none());
            let behind = earlier_slots(placer, movement, successor);
            if must_replace || awaited().any(|slot| behind.contains(&slot)) {
                handover.updating.insert(successor);
            }
            // Until its turn, the standing is that of what it was before.
            let obstacle = if placer.queue.is_due(successor) {
                movement.move_state(id).succession.handover.obstacle.filter(|it| it.0 == successor)
            } else {
                obstacle_of(placer, successor, must_replace).map(|it| (successor, it))
            };
            let is_its_own = |it: &(Id, _)| !matches!(it.1, Obstacle::Cycle | Obstacle::Incomplete);
            handover.obstacle = handover.obstacle.or(obstacle.filter(is_its_own));
        }
        handover.awaited.sort_unstable();
        handover.awaited.dedup();
        let in_cycle = || handover.updating.iter().find(|&&it| waits_for(movement, it, id));
        handover.obstacle = handover.obstacle.or_else(|| Some((*in_cycle()?, Obstacle::Cycle)));
        handover
    }

    pub(crate) fn is_awaited(&self, slot: Slot) -> bool {
        self.is_uncertain || self.awaited.binary_search(&slot).is_ok()
    }

    /// When to look again. Nothing tells a deleted placement that a workload has been deleted too.
    pub(crate) fn alarm(&self, now: Timestamp) -> Option<Timestamp> {
        matches!(self.obstacle, Some((_, Obstacle::Incomplete)))
            .then(|| after(now, SUCCESSOR_AWAITED_FOR))
    }

    pub(crate) fn held_back(
        &self,
        placer: &Placer,
        movement: &Movement,
        id: Id,
    ) -> Option<HeldBack> {
        let (entry, (successor, obstacle)) = (&placer.entries[id], self.obstacle?);
        // An invalid placement changes nothing, with a successor or without.
        if entry.object().is_some() && entry.class().is_none() {
            return None;
        }
        let passing: Vec<_> = if obstacle == Obstacle::Incomplete {
            unclaimed(placer, movement, id).collect()
        } else {
            awaited_workloads(placer, movement, id)
                .filter(|it| claimants(placer, movement, id, it).contains(&successor))
                .collect()
        };
        let cause = match obstacle {
            Obstacle::Incomplete => {
                "That has left it out: select it there or in another placement, or delete it"
            }
            Obstacle::Invalid => "That is invalid: its status says what to fix",
            Obstacle::Suspended => "That is suspended",
            Obstacle::Unscheduled => "That is not fully scheduled: its status says why",
            Obstacle::Cycle => {
                "That waits for this one in turn: take one of the edits back until the other has been rolled out"
            }
        };
        let what = format_args!(
            "It keeps {} running until the placement {} has taken over. {cause}",
            listed(&passing),
            placer.entries[successor].key().name
        );
        let purpose = "stop what it has given up without waiting";
        Some(HeldBack::of_placement(HoldReason::HandoverBlocked, entry.key(), what, purpose))
    }
}

/// The targets on which a placement is committed to an earlier revision, sorted.
fn earlier_slots(placer: &Placer, movement: &Movement, id: Id) -> Vec<Slot> {
    let runs = earlier_runs(placer, movement, id).into_iter();
    runs.filter(|it| it.commitment.revision.is_some()).map(|it| it.target).collect()
}

fn obstacle_of(placer: &Placer, successor: Id, must_replace: bool) -> Option<Obstacle> {
    let is_suspended = placer.entries[successor].object().is_some_and(|it| it.spec.suspend);
    match placer.queue.state(successor).turn_result {
        TurnResult::Short(Reason::Invalid) => Some(Obstacle::Invalid),
        _ if is_suspended => Some(Obstacle::Suspended),
        TurnResult::Short(_) if must_replace => Some(Obstacle::Unscheduled),
        _ => None,
    }
}

/// Whether one placement waits for another to update its clusters, also by way of others.
fn waits_for(movement: &Movement, first: Id, other: Id) -> bool {
    let (mut reached, mut open) = (BTreeSet::from([first]), vec![first]);
    while let Some(id) = open.pop() {
        let updating = &movement.move_state(id).succession.handover.updating;
        open.extend(updating.iter().filter(|&&it| reached.insert(it)));
    }
    reached.contains(&other)
}

/// Those of some targets on which a successor no longer needs what its predecessors run.
fn taken_over(placer: &Placer, movement: &Movement, id: Id, slots: &[Slot]) -> BTreeSet<Slot> {
    let (move_state, record) = (movement.move_state(id), placer.ledger.record(id));
    let report = |slot| move_state.seen.get(&slot).and_then(|it| it.running());
    let jobs: BTreeSet<Slot> =
        inherited_jobs(placer, movement, id).iter().map(|it| it.target).collect();
    let is_well = record.slots().all(|it| report(it).is_some_and(Running::is_well));
    let is_taken_over = |&slot: &Slot| {
        let runs_it = report(slot).is_some_and(|it| is_whole(placer, movement, id, &it.revision));
        match placer.queue.state(id).turn_result {
            _ if record.share(slot).is_some() || jobs.contains(&slot) => runs_it,
            TurnResult::Completed => true,
            TurnResult::Scheduled if served_revision(placer, id).is_some() => {
                runs_it || move_state.succession.replaced.binary_search(&slot).is_ok()
            }
            TurnResult::Scheduled => is_well,
            _ => false,
        }
    };
    slots.iter().copied().filter(is_taken_over).collect()
}

/// Works out how far a placement's successors are, and says whether that has changed.
pub(crate) fn review_handover(placer: &Placer, movement: &mut Movement, id: Id) -> bool {
    let handover = Handover::of(placer, movement, id);
    if handover.is_uncertain {
        movement.successions.awaiting_pending.insert(id);
    }
    let known = &mut movement.move_state_mut(id).succession.handover;
    std::mem::replace(known, handover) != *known
}

/// To be called when a placement is visited. Those that it succeeds are visited too if they can get further.
pub(crate) fn wake_predecessors(placer: &mut Placer, movement: &mut Movement, id: Id) {
    for predecessor in predecessors(placer, movement, id) {
        if review_handover(placer, movement, predecessor) {
            placer.queue.add(List::Unwritten, predecessor);
        }
    }
}

/// The acknowledgement of a blocked handover that a placement's decision has yet to act on.
pub(crate) fn new_release<'a>(
    placer: &'a Placer,
    movement: &'a Movement,
    id: Id,
) -> Option<&'a String> {
    let (entry, own) = (&placer.entries[id], &movement.move_state(id).succession);
    let stored = entry.stored.as_ref()?;
    let value = match entry.object() {
        Some(placement) => new_acknowledgement(placement, stored),
        None => own
            .acknowledgement
            .as_ref()
            .filter(|&it| Some(it) != stored.history().acknowledged.as_ref()),
    };
    value.filter(|it| HoldReason::acknowledged_by(it) == Some(HoldReason::HandoverBlocked))
}

pub(crate) fn acknowledge_deleted(
    placer: &mut Placer,
    movement: &mut Movement,
    key: &PlacementKey,
    value: &str,
) {
    if let Some(id) = placer.entries.find(key) {
        movement.move_state_mut(id).succession.acknowledgement = Some(value.to_owned());
        placer.queue.add(List::Unwritten, id);
    }
}

/// The workloads that a placement has given up, by whether an operator has let them stop without a successor.
fn given_up<'a>(
    placer: &'a Placer,
    movement: &'a Movement,
    id: Id,
    are_released: bool,
) -> impl Iterator<Item = &'a ManifestId> {
    movement.move_state(id).succession.given_up.iter().filter(move |workload| {
        let stored = placer.entries[id].stored.iter();
        let mut released = stored.flat_map(|it| &it.history().released_workloads);
        let is_released = new_release(placer, movement, id).is_some()
            || released.any(|it| it.kind == workload.kind && it.name == workload.name);
        is_released == are_released
    })
}

pub(super) fn released<'a>(
    placer: &'a Placer,
    movement: &'a Movement,
    id: Id,
) -> impl Iterator<Item = &'a ManifestId> {
    given_up(placer, movement, id, true)
}

fn awaited_workloads<'a>(
    placer: &'a Placer,
    movement: &'a Movement,
    id: Id,
) -> impl Iterator<Item = &'a ManifestId> {
    given_up(placer, movement, id, false)
}

fn awaited_successors(placer: &Placer, movement: &Movement, id: Id) -> BTreeSet<Id> {
    let workloads = awaited_workloads(placer, movement, id);
    workloads.flat_map(|it| claimants(placer, movement, id, it)).collect()
}

/// The workloads that a placement has given up, that are still on the hub, and that nobody claims.
fn unclaimed<'a>(
    placer: &'a Placer,
    movement: &'a Movement,
    id: Id,
) -> impl Iterator<Item = &'a ManifestId> {
    let catalog = placer.applications.catalog(&placer.entries[id].key().workspace);
    awaited_workloads(placer, movement, id).filter(move |it| {
        catalog.get(it).is_some()
            && claimants(placer, movement, id, it).is_empty()
            && !may_be_claimed(placer, movement, id, it)
    })
}

/// Whether a placement was deleted in favour of another, which no longer takes its workloads. That is no order to remove them.
pub(crate) fn has_lost_successor(placer: &Placer, movement: &Movement, id: Id) -> bool {
    let entry = &placer.entries[id];
    matches!(entry.presence, Presence::Gone)
        && (movement.move_state(id).succession.had_successor
            || entry.stored.as_ref().is_some_and(|it| it.history().has_successor))
        && !earlier_slots(placer, movement, id).is_empty()
        && awaited_successors(placer, movement, id).is_empty()
        && unclaimed(placer, movement, id).next().is_some()
}

/// Starts the wait for a successor, and says when that ends if it is under way.
pub(crate) fn await_successor(
    placer: &Placer,
    movement: &mut Movement,
    id: Id,
) -> Option<Timestamp> {
    let is_awaited = match placer.entries[id].object() {
        Some(_) => unclaimed(placer, movement, id).next().is_some(),
        None => has_lost_successor(placer, movement, id),
    };
    let since = &mut movement.move_state_mut(id).succession.given_up_at;
    *since = is_awaited.then(|| since.unwrap_or(placer.now));
    since.map(|it| after(it, SUCCESSOR_AWAITED_FOR)).filter(|&until| placer.now < until)
}

/// Orphans a deleted placement that has waited in vain for another successor, and says whether it did.
pub(crate) fn orphan_if_abandoned(
    placer: &mut Placer,
    movement: &mut Movement,
    key: &PlacementKey,
) -> bool {
    let is_abandoned = |&id: &Id| {
        let since = movement.move_state(id).succession.given_up_at;
        since.is_some_and(|it| after(it, SUCCESSOR_AWAITED_FOR) <= placer.now)
            && placer.entries[id].write.is_none()
            && has_lost_successor(placer, movement, id)
    };
    let id = placer.entries.find(key).filter(is_abandoned);
    let Some(id) = id else { return false };
    // Or its release would orphan it again.
    movement.move_state_mut(id).succession.had_successor = false;
    placer.set_presence(id, Presence::Unknown);
    true
}
