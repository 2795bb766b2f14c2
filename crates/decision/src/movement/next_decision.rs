//! The next decision of one placement that is safe to store.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_manifests::SavedRevision;
use berth_pacing::{
    Cluster, Commitment, Context, Desired, Eviction, Observation, Paced, WaitReason, lacking,
};
use berth_placement_api::{DivisionMode, HoldReason, Resources, Timestamp, WorkloadPlacementSpec};
use berth_scheduler_core::{Fleet, Share, Slot};

use super::Movement;
use super::stable::fallback;
use super::succession::{self, Handover, Takeover};
use crate::ledger::{AllowedShare, Record, ShareDetail};
use crate::{Access, HeldBack, Id, Placer, jobs};

pub(super) struct NextDecision {
    /// `None` if there is to be no decision.
    pub(super) record: Option<Arc<Record>>,
    pub(super) waits: Vec<(Slot, WaitReason)>,
    /// The targets on which it takes more room than its share.
    pub(super) lingers: Vec<Slot>,
    /// The targets whose room other decisions have yet to give up.
    pub(super) contested: Vec<Slot>,
    /// The targets that its predecessors may leave.
    pub(super) replaced: Vec<Slot>,
    pub(super) alarm: Option<Timestamp>,
    pub(super) held_back: Vec<HeldBack>,
}

impl NextDecision {
    /// Adds to the next record what its clusters are to run, where that differs from their shares.
    fn new(
        fleet: &Fleet,
        stored: &Record,
        mut next: Record,
        clusters: Vec<Cluster<'_>>,
        paced: Paced,
    ) -> Self {
        let (mut transit, mut waits, mut lingers) = (Vec::new(), Vec::new(), Vec::new());
        for Cluster { slot, goal, mut commitment, wait, .. } in clusters {
            let settled =
                next.part(slot).map(|(share, detail)| Commitment::from(detail.goal(share)));
            let settled = settled.unwrap_or_default();
            let size = |it: &Commitment| (it.replicas, it.revision.clone(), it.resources.clone());
            if next.share(slot).is_some() && size(&commitment) == size(&settled) {
                (commitment.sized_for, commitment.mixed, commitment.preempted) = (0, false, false);
            }
            let stopping = commitment.withdrawn.then_some(WaitReason::Stopping);
            waits.extend(wait.or(stopping).map(|reason| (slot, reason)));
            if commitment != Commitment::default()
                && !goal.is_some_and(|goal| commitment.resources.fits_in(goal.resources))
            {
                lingers.push(slot);
            }
            if commitment != settled {
                let uid = next
                    .part(slot)
                    .map_or_else(|| stored.target_uid(slot), |(_, it)| it.target_uid.as_ref());
                let present =
                    || fleet.target(slot)?.metadata.uid.as_ref().filter(|_| !stored.names(slot));
                let uid = uid.or_else(|| goal.is_none().then(present).flatten());
                transit.push(AllowedShare { target: slot, uid: uid.cloned(), commitment });
            }
        }
        next.edit_notes(|notes| (notes.transit, notes.history.rollout) = (transit, paced.rollout));
        let (record, contested, replaced) = (Some(Arc::new(next)), Vec::new(), Vec::new());
        Self {
            record,
            waits,
            lingers,
            contested,
            replaced,
            alarm: paced.wake_at,
            held_back: Vec::from_iter(paced.held_back),
        }
    }

    fn remember_workloads(
        &mut self,
        placer: &Placer,
        movement: &Movement,
        id: Id,
        stored: &Record,
    ) {
        if let Some(next) = &mut self.record {
            succession::remember_workloads(placer, movement, id, stored, Arc::make_mut(next));
        }
    }
}

/// The next decision of a placement that has no write under way.
pub(super) fn next_decision(
    placer: &Placer,
    movement: &Movement,
    id: Id,
    awaits_successor: bool,
) -> NextDecision {
    let handover = &movement.move_state(id).succession.handover;
    let mut next_decision = paced_decision(placer, movement, id, handover, awaits_successor);
    next_decision.held_back.extend(handover.held_back(placer, movement, id));
    next_decision
}

fn paced_decision(
    placer: &Placer,
    movement: &Movement,
    id: Id,
    handover: &Handover,
    awaits_successor: bool,
) -> NextDecision {
    let (entry, nothing) = (&placer.entries[id], placer.ledger.nothing());
    let booked = movement.move_state(id).booked[0].as_ref();
    let (mut stored, wanted) = (booked.unwrap_or(nothing), placer.ledger.record(id));
    let Some(placement) = entry.object() else {
        return removal_decision(placer, movement, id, stored);
    };
    if placer.is_replaced(id, stored)
        && !stored.history().orphaned
        && !may_succeed(placer, id, stored)
    {
        let next_decision = removal_decision(placer, movement, id, stored);
        // Another tool runs on what was published. With no decision in between, this one could not start from that.
        let was_published = !placement.spec.publish.is_empty()
            && stored.runs().iter().any(|it| it.commitment.is_listed());
        if next_decision.record.is_some() || was_published {
            return next_decision;
        }
        stored = nothing;
    }

    let contested = contested(placer, movement, booked.unwrap_or(nothing), wanted);
    let mut next =
        if contested.is_empty() { (**wanted).clone() } else { without_growth(wanted, stored) };
    next.placement_uid = placement.metadata.uid.clone().or(stored.placement_uid.clone());
    let current = entry.application().and_then(|it| it.revision.as_ref());
    let stable =
        movement.move_state(id).stable.as_deref().filter(|it| Some(it.revision()) != current);
    let takeover = Takeover::of(placer, movement, id, stored);
    let context = Context {
        fleet: placer.fleet(),
        now: placer.now,
        settings: &movement.pacing,
        desired: Desired {
            is_reported: movement.move_state(id).is_reported,
            is_taking_over: !takeover.occupied.is_empty(),
            ..desired(placer, id, &placement.spec, stored, stable)
        },
        rollout: stored.history().rollout.as_ref().or(takeover.rollout),
    };
    let mut clusters = paced_clusters(placer, movement, id, [stored, &next, wanted], &takeover);
    let keeps_revision = awaits_successor || takeover.held_back.is_some();
    for cluster in &mut clusters {
        let is_behind = cluster.commitment.revision.as_ref().is_some_and(|it| Some(it) != current);
        cluster.awaits_handover =
            is_behind && (keeps_revision || handover.is_awaited(cluster.slot));
    }
    let runs_nothing =
        |it: &&mut Cluster<'_>| it.commitment.revision.is_none() || it.observation.is_absent();
    for cluster in clusters.iter_mut().filter(runs_nothing) {
        let both = stable.zip(cluster.goal);
        cluster.fallback =
            both.and_then(|(stable, goal)| fallback(placer.fleet(), stable, cluster.slot, goal));
    }
    let paced = berth_pacing::pace(&context, &mut clusters);
    let replaced = takeover.leave_the_rest(&mut clusters, placement.spec.suspend);
    let mut next_decision =
        NextDecision::new(placer.fleet(), stored, next.clone(), clusters, paced);
    next_decision.remember_workloads(placer, movement, id, stored);
    if booked.is_none() {
        next_decision.record.take_if(|it| {
            it.shares.is_empty() && it.notes().transit.is_empty() && it.notes().completed.is_none()
        });
    }
    let held_back = takeover.held_back.map_or(next_decision.held_back, |it| vec![it]);
    NextDecision { contested, replaced, held_back, ..next_decision }
}

/// The next decision of a placement that is gone and has a stored one. A later placement of its name waits for that.
fn removal_decision(placer: &Placer, movement: &Movement, id: Id, stored: &Record) -> NextDecision {
    let nothing = placer.ledger.nothing();
    let mut clusters =
        paced_clusters(placer, movement, id, [stored, nothing, nothing], &Takeover::default());
    let handover = &movement.move_state(id).succession.handover;
    let is_abandoned = succession::has_lost_successor(placer, movement, id);
    berth_pacing::withdraw(&mut clusters, |slot| is_abandoned || handover.is_awaited(slot));
    let (mut paced, mut last) = (Paced::default(), Record::default());
    if is_abandoned || !succession::successors(placer, movement, id).is_empty() {
        // A successor goes on from these, under a new leader too.
        paced.rollout.clone_from(&stored.history().rollout);
        last.edit_notes(|notes| {
            notes.completed.clone_from(&stored.notes().completed);
            notes.history.jobs.clone_from(&stored.history().jobs);
            notes.history.has_successor = true;
        });
    }
    let acknowledged = succession::new_release(placer, movement, id);
    let acknowledged = acknowledged.or(stored.history().acknowledged.as_ref()).cloned();
    last.edit_notes(|notes| notes.history.acknowledged = acknowledged);
    last.placement_uid.clone_from(&stored.placement_uid);
    let mut next_decision = NextDecision::new(placer.fleet(), stored, last, clusters, paced);
    next_decision.remember_workloads(placer, movement, id, stored);
    next_decision.record.take_if(|record| record.notes().transit.is_empty());
    next_decision
        .waits
        .extend(placer.ledger.record(id).slots().map(|slot| (slot, WaitReason::Predecessor)));
    next_decision.waits.sort_by_key(|&(slot, _)| slot);
    next_decision.waits.dedup_by_key(|&mut (slot, _)| slot);
    next_decision
}

fn desired<'a>(
    placer: &'a Placer,
    id: Id,
    spec: &'a WorkloadPlacementSpec,
    stored: &Record,
    stable: Option<&'a SavedRevision>,
) -> Desired<'a> {
    let (entry, record) = (&placer.entries[id], placer.ledger.record(id));
    let (application, history) = (entry.class().and(entry.application()), record.history());
    let acknowledged = history
        .acknowledged
        .as_ref()
        .filter(|&it| Some(it) != stored.history().acknowledged.as_ref());
    Desired {
        key: entry.key(),
        spec,
        application,
        stable: stable.map(SavedRevision::revision),
        is_being_decided: placer.queue.is_due(id),
        is_reported: false,
        is_taking_over: false,
        has_ended: record.notes().completed.is_some(),
        jobs: history
            .jobs
            .as_ref()
            .filter(|runs| application.is_none_or(|it| jobs::are_current(runs, it))),
        replacement: history.replacement.as_ref(),
        acknowledged: acknowledged.and_then(|it| HoldReason::acknowledged_by(it)),
    }
}

/// The clusters of the stored and the wanted record, and those that are allocated something, by slot. The next record has those wanted shares that can be reserved.
fn paced_clusters<'a>(
    placer: &Placer,
    movement: &'a Movement,
    id: Id,
    [stored, next, wanted]: [&'a Record; 3],
    takeover: &Takeover<'a>,
) -> Vec<Cluster<'a>> {
    let (fleet, move_state, tenant) =
        (placer.fleet(), movement.move_state(id), &placer.entries[id].key().workspace);
    let mut runs: BTreeMap<Slot, Option<AllowedShare>> =
        wanted.slots().map(|it| (it, None)).collect();
    let allocated = move_state
        .seen
        .iter()
        .filter(|(_, it)| it.running().is_some_and(|it| it.allocated.is_some()));
    runs.extend(allocated.map(|(&slot, _)| (slot, None)));
    let inherited = succession::inherited_jobs(placer, movement, id).into_iter();
    let inherited = inherited.filter(|it| wanted.share(it.target).is_none());
    runs.extend(inherited.chain(stored.runs()).map(|run| (run.target, Some(run))));
    for &slot in takeover.runs.keys() {
        runs.entry(slot).or_default();
    }
    let clusters = runs.into_iter().map(|(slot, run)| {
        let mut occupied_by_others =
            movement.reservations.on(slot).map(|it| it.occupied.clone()).unwrap_or_default();
        run.iter().for_each(|run| occupied_by_others.subtract(&run.commitment.resources));
        takeover.occupied.get(&slot).inspect(|it| occupied_by_others.subtract(it));
        let seen = move_state.seen.get(&slot).map_or(Observation::UNKNOWN, Box::as_ref);
        let (run, observation) =
            takeover.runs.get(&slot).map_or((run, seen), |(run, seen)| (Some(run.clone()), seen));
        let goal = wanted.part(slot);
        // Another tool needs no SyncTarget to run a share, and would remove it as soon as it is not listed.
        let outlasts_target = move_state.is_reported || goal.is_some();
        let run = run.filter(|run| {
            (outlasts_target && run.commitment.is_listed())
                || !placer.is_lost(slot, run.uid.as_ref())
        });
        let is_lost = goal.is_some_and(|(share, detail)| placer.has_lost_target(share, detail));
        let is_reserved = !is_lost && goal.is_some() && goal == next.part(slot);
        let unreserved = if is_lost { WaitReason::TargetGone } else { WaitReason::Promised };
        let is_denied =
            placer.workspaces.access(tenant, &fleet.key(slot).workspace) == Access::Denied;
        Cluster {
            slot,
            is_reachable: fleet.is_ready(slot),
            goal: goal.map(|(share, detail)| detail.goal(share)),
            fallback: None,
            is_reserved,
            awaits_handover: false,
            is_partial: takeover.is_partial(slot),
            is_barred: move_state.barred.contains(slot),
            eviction: is_denied
                .then_some(Eviction::Expelled)
                .or(move_state.evictions.get(&slot).copied()),
            last_decided: stored.share(slot).map_or(0, |share| share.replicas),
            commitment: run.map(|run| run.commitment).unwrap_or_default(),
            occupied_by_others,
            observation,
            wait: (goal.is_some() && !is_reserved).then_some(unreserved),
        }
    });
    clusters.collect()
}

/// Whether all that is left of an earlier placement of this name is withdrawn from silent targets, and this one
/// would fail over from those anyway. It then takes on the wait for them.
fn may_succeed(placer: &Placer, id: Id, earlier: &Record) -> bool {
    let entry = &placer.entries[id];
    let runs = earlier.runs();
    entry.object().zip(entry.application()).is_some_and(|(placement, application)| {
        // An add-on that waited for one dead cluster would be missing from all the others.
        let is_add_on = placement.spec.division.mode == DivisionMode::Everywhere
            && !application.pinned
            && placement.spec.failover.enabled != Some(false);
        is_add_on || application.fails_over(&placement.spec)
    }) && !runs.is_empty()
        && runs.iter().all(|run| run.commitment.withdrawn && !placer.fleet().is_ready(run.target))
}

/// The targets on which a record would promise too much, if no other write landed.
fn contested(placer: &Placer, movement: &Movement, stored: &Record, wanted: &Record) -> Vec<Slot> {
    let none = Resources::default();
    let is_contested = |share: &&Share| {
        let own = stored.share(share.slot).map_or(&none, |it| &it.resources);
        let others = || {
            let mut promised = movement
                .reservations
                .on(share.slot)
                .map(|it| it.promised.clone())
                .unwrap_or_default();
            promised.subtract(own);
            promised
        };
        !share.resources.fits_in(own)
            && lacking(placer.fleet(), share.slot, &others(), &share.resources)
                .any(|name| share.resources.get(name) > own.get(name))
    };
    wanted.shares.iter().filter(is_contested).map(|share| share.slot).collect()
}

/// A record that gives up all that `wanted` does, and takes nothing. So two placements can swap places.
fn without_growth(wanted: &Record, stored: &Record) -> Record {
    wanted.with_parts(wanted.parts().filter_map(
        |(share, detail)| -> Option<(Share, ShareDetail)> {
            let (old, old_detail) = stored.part(share.slot)?;
            if share.resources.fits_in(&old.resources) {
                return Some((share.clone(), detail.clone()));
            }
            let mut kept = old.clone();
            kept.replicas = old.replicas.min(share.replicas);
            kept.resources = old.resources.least(&share.resources);
            Some((kept, old_detail.clone()))
        },
    ))
}
