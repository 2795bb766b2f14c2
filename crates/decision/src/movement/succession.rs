//! A deleted placement whose workloads another one selects, as when it is renamed.
//!
//! The successor starts from the deleted placement's shares and ended Jobs, and those shares run on until it has taken
//! them over. So a rename restarts nothing. It takes over an earlier revision only in that cluster's wave.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_pacing::{Cluster, Commitment, Observation, Running};
use berth_placement_api::{
    ManifestId, ManifestRef, PlacementKey, Resources, RolloutProgress, Selection,
};
use berth_scheduler_core::{Share, Slot, share_size};

use super::Movement;
use crate::ledger::{Detail, Record, Run};
use crate::placer::{List, Presence, Standing};
use crate::{Id, Placer, jobs};

/// One placement's part in a succession.
#[derive(Debug, Default)]
pub(super) struct Succession {
    /// Once it is deleted: the workloads that it claimed.
    former_claims: Vec<ManifestRef>,
    /// The deleted placements that wait for it.
    predecessors: BTreeSet<Id>,
    /// The targets on which, as of its last visit, it needs nothing that they run.
    pub(super) released: Vec<Slot>,
}

/// What a placement's predecessors run where it runs nothing yet. It is paced as if that were its own.
#[derive(Default)]
pub(super) struct Legacy<'a> {
    pub(super) runs: BTreeMap<Slot, (Run, &'a Observation)>,
    /// What they knew of its revision, until it runs something itself.
    pub(super) rollout: Option<&'a RolloutProgress>,
    is_paced: bool,
}

impl<'a> Legacy<'a> {
    pub(super) fn of(placer: &Placer, movement: &'a Movement, id: Id, stored: &Record) -> Self {
        let mut legacy = Self::default();
        let Some(revision) = served_revision(placer, id) else { return legacy };
        legacy.is_paced = movement.predecessors(id).next().is_some();
        if !legacy.is_paced {
            return legacy;
        }
        let own = stored.runs().into_iter().filter(|it| it.commitment != Commitment::default());
        let own: BTreeSet<Slot> = own.map(|it| it.target).collect();
        for track in movement.predecessors(id).map(|it| movement.track(it)) {
            let Some(record) = &track.booked[0] else { continue };
            let progress = record.history().rollout.as_ref();
            let progress = progress.filter(|it| own.is_empty() && *it.revision == **revision);
            legacy.rollout = legacy.rollout.or(progress);
            for run in record.runs() {
                let slot = run.target;
                let is_its_own = own.contains(&slot)
                    || movement.track(id).seen.get(&slot).is_some_and(|it| it.running().is_some());
                let is_newest = run.commitment.revision.as_ref() == Some(revision)
                    || !legacy.runs.contains_key(&slot);
                let serves = run.commitment.revision.is_some() && !run.commitment.is_retained();
                if serves && is_newest && !is_its_own {
                    let seen = track.seen.get(&slot).map_or(Observation::UNKNOWN, Box::as_ref);
                    legacy.runs.insert(slot, (run, seen));
                }
            }
        }
        legacy
    }

    /// Leaves to the predecessors each cluster that pacing has not given the placement's own revision.
    /// Returns those from which it has taken everything.
    pub(super) fn leave_the_rest(
        &self,
        clusters: &mut [Cluster<'_>],
        is_suspended: bool,
    ) -> Vec<Slot> {
        let is_released = |it: &&Cluster<'_>| {
            self.is_paced && it.goal.is_none() && it.commitment.revision.is_none()
        };
        let released = clusters.iter().filter(is_released).map(|it| it.slot).collect();
        for cluster in clusters.iter_mut().filter(|it| self.runs.contains_key(&it.slot)) {
            let is_deliverable = cluster.is_reserved && !cluster.is_barred && !is_suspended;
            let revision = cluster.goal.filter(|_| is_deliverable).and_then(|it| it.revision);
            if revision.is_none() || cluster.commitment.revision.as_ref() != revision {
                cluster.commitment = Commitment::default();
                cluster.wait = cluster.wait.filter(|_| cluster.goal.is_some());
            }
        }
        released
    }
}

/// A placement's revision, unless it only decides, or runs only Jobs. Those have no rollout.
fn served_revision(placer: &Placer, id: Id) -> Option<&Arc<str>> {
    placer.entries[id].application().filter(|it| !it.runs_to_completion)?.revision.as_ref()
}

impl Movement {
    /// To be called when a deleted placement gives up these workloads.
    pub(super) fn note_former_claims(&mut self, id: Id, claims: &[ManifestId]) {
        self.track_mut(id).succession.former_claims = claims.iter().map(Into::into).collect();
    }

    pub(super) fn predecessors(&self, id: Id) -> impl Iterator<Item = Id> {
        self.track(id).succession.predecessors.iter().copied()
    }

    /// What a placement's predecessors run on a target. Those are the same pods as its own.
    pub(super) fn inherited_occupancy(&self, id: Id, slot: Slot) -> Resources {
        let stored = self.predecessors(id).filter_map(|it| self.track(it).booked[0].as_ref());
        let mut occupied = Resources::default();
        for run in stored.flat_map(|it| it.runs()).filter(|run| run.target == slot) {
            occupied.add(&run.commitment.resources, 1);
        }
        occupied
    }
}

pub(crate) fn has_successor(
    placer: &Placer,
    movement: &Movement,
    placement: &PlacementKey,
) -> bool {
    placer.entries.find(placement).is_some_and(|id| !successors(placer, movement, id).is_empty())
}

pub(crate) fn predecessors<'a>(
    placer: &'a Placer,
    movement: &'a Movement,
    placement: &PlacementKey,
) -> impl Iterator<Item = &'a PlacementKey> + use<'a> {
    let ids = placer.entries.find(placement).into_iter().flat_map(|id| movement.predecessors(id));
    ids.map(|id| placer.entries[id].key())
}

/// The workloads that a deleted placement claimed. Its decision remembers them for a new leader.
pub(super) fn former_claims<'a>(
    placer: &'a Placer,
    movement: &'a Movement,
    id: Id,
) -> &'a [ManifestRef] {
    let entry = &placer.entries[id];
    if !matches!(entry.presence, Presence::Gone) {
        return &[];
    }
    let stored = entry.stored.as_ref().and_then(|it| it.history().selection.as_ref());
    stored.map_or(&movement.track(id).succession.former_claims, |it| &it.objects)
}

pub(super) fn successors(placer: &Placer, movement: &Movement, id: Id) -> BTreeSet<Id> {
    let key = placer.entries[id].key();
    let claimants = former_claims(placer, movement, id).iter().flat_map(|workload| {
        let ManifestRef { group, kind, name, .. } = workload.clone();
        let workload = ManifestId { namespace: key.namespace.to_string(), group, kind, name };
        placer.applications.claimants(&key.workspace, &workload)
    });
    claimants.copied().filter(|&it| placer.entries[it].object().is_some()).collect()
}

/// Gives the shares of a deleted placement to each successor that has none.
pub(crate) fn bequeath(placer: &mut Placer, movement: &mut Movement, id: Id) {
    let Some(stored) = placer.entries[id].stored.clone() else { return };
    for successor in successors(placer, movement, id) {
        let entry = &placer.entries[successor];
        let is_new = entry.stored.is_none()
            && entry.write.is_none()
            && placer.ledger.record(successor).shares.is_empty();
        if let Some(record) = is_new.then(|| inheritance(placer, successor, &stored)).flatten() {
            placer.commit(successor, Arc::new(record));
            placer.reconsider(successor);
        }
    }
    link_successors(placer, movement, id);
}

fn inheritance(placer: &Placer, id: Id, stored: &Record) -> Option<Record> {
    let (placement, application) =
        (placer.entries[id].object()?, placer.entries[id].application()?);
    let runs = stored.runs().into_iter();
    let running =
        runs.filter(|it| it.commitment.revision.is_some() && !it.commitment.is_retained());
    let parts = running.map(|run| {
        let replicas = run.commitment.replicas.min(application.demand.replicas);
        let size = share_size(placer.fleet(), &application.demand, run.target, replicas);
        let share = Share::new(run.target, replicas, size.least(&run.commitment.resources));
        (share, Detail { target_uid: run.uid, ..Detail::default() })
    });
    let mut record = Record::default().with_parts(parts);
    record.placement_uid.clone_from(&placement.metadata.uid);
    record.edit_notes(|notes| {
        notes.completed.clone_from(&stored.notes().completed);
        notes.history.jobs.clone_from(&stored.history().jobs);
    });
    Some(record)
}

/// The ended Jobs that a placement's predecessors keep on their clusters for their logs, at its own revision.
pub(super) fn inherited_jobs(placer: &Placer, movement: &Movement, id: Id) -> Vec<Run> {
    let both =
        placer.entries[id].application().zip(placer.ledger.record(id).history().jobs.as_ref());
    let Some((application, _)) = both.filter(|(it, runs)| jobs::are_current(runs, it)) else {
        return Vec::new();
    };
    let stored = movement.predecessors(id).filter_map(|it| movement.track(it).booked[0].as_ref());
    let retained = stored.flat_map(|it| it.runs()).filter(|run| {
        let is_open = placer.fleet().target(run.target).is_some_and(|it| !it.spec.draining);
        run.commitment.is_retained() && run.commitment.until > Some(placer.now) && is_open
    });
    let revision = &application.revision;
    retained
        .map(|run| Run {
            commitment: Commitment { revision: revision.clone(), ..run.commitment },
            ..run
        })
        .collect()
}

/// Has a deleted placement visited whenever one of its successors is, or hears from a cluster.
pub(super) fn link_successors(placer: &mut Placer, movement: &mut Movement, id: Id) {
    for successor in successors(placer, movement, id) {
        if movement.track_mut(successor).succession.predecessors.insert(id) {
            placer.agenda.add(List::Unwritten, successor);
        }
    }
}

/// To be called when what a deleted placement runs has changed, since its successors are paced by that.
pub(super) fn wake_successors(placer: &mut Placer, movement: &Movement, id: Id) {
    for successor in successors(placer, movement, id) {
        placer.agenda.add(List::Unwritten, successor);
    }
}

/// Has the deleted placements that wait for this one visited, and forgets those that are done.
pub(super) fn wake_predecessors(placer: &mut Placer, movement: &mut Movement, id: Id) {
    for predecessor in movement.predecessors(id).collect::<Vec<_>>() {
        placer.agenda.add(List::Unwritten, predecessor);
        let is_done = !successors(placer, movement, predecessor).contains(&id);
        if is_done {
            movement.track_mut(id).succession.predecessors.remove(&predecessor);
        }
    }
}

/// Whether a successor no longer needs what its predecessor runs on a target.
pub(super) fn has_taken_over(placer: &Placer, movement: &Movement, id: Id, slot: Slot) -> bool {
    let report = |slot| movement.track(id).seen.get(&slot).and_then(|it| it.running());
    let record = placer.ledger.record(id);
    let keeps_jobs = || inherited_jobs(placer, movement, id).iter().any(|it| it.target == slot);
    match placer.agenda.state(id).standing {
        _ if record.share(slot).is_some() || keeps_jobs() => report(slot).is_some(),
        Standing::Completed => true,
        Standing::Scheduled if served_revision(placer, id).is_some() => {
            report(slot).is_some() || movement.track(id).succession.released.contains(&slot)
        }
        Standing::Scheduled => record.slots().all(|it| report(it).is_some_and(Running::is_well)),
        _ => false,
    }
}

/// Adds to a deleted placement's last record what a new leader needs to go on with its succession.
pub(super) fn remember_succession(
    placer: &Placer,
    movement: &Movement,
    id: Id,
    stored: &Record,
    last: &mut Record,
) {
    let mut selection = Selection::default();
    selection.objects = former_claims(placer, movement, id).to_vec();
    last.edit_notes(|notes| {
        notes.completed.clone_from(&stored.notes().completed);
        notes.history.jobs.clone_from(&stored.history().jobs);
        notes.history.selection = Some(Arc::new(selection));
    });
}
