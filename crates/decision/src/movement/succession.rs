//! A deleted placement whose workloads another one selects, as when it is renamed.
//!
//! The successor starts from the deleted placement's shares and ended Jobs, and those shares run on until it has taken
//! them over. So a rename restarts nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_pacing::{Commitment, Running};
use berth_placement_api::{ManifestId, ManifestRef, PlacementKey, Resources, Selection};
use berth_scheduler_core::{Share, Slot, share_size};

use super::Movement;
use crate::ledger::{Detail, Record, Run};
use crate::planner::{List, Presence, Standing};
use crate::{Id, Planner, jobs};

/// One placement's part in a succession.
#[derive(Debug, Default)]
pub(super) struct Succession {
    /// Once it is deleted: the workloads that it claimed.
    former_claims: Vec<ManifestRef>,
    /// The deleted placements that wait for it.
    predecessors: BTreeSet<Id>,
}

impl Movement {
    /// To be called when a deleted placement gives up these workloads.
    pub(crate) fn note_former_claims(&mut self, id: Id, claims: &[ManifestId]) {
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

impl Planner {
    /// Whether a deleted placement's workloads go on under another, so that their data must stay.
    pub fn has_successor(&self, placement: &PlacementKey) -> bool {
        self.entries.find(placement).is_some_and(|id| !self.successors(id).is_empty())
    }

    /// The deleted placements whose workloads this one takes over.
    pub fn predecessors(&self, placement: &PlacementKey) -> impl Iterator<Item = &PlacementKey> {
        let known = self.movement.as_ref().zip(self.entries.find(placement));
        known
            .into_iter()
            .flat_map(|(movement, id)| movement.predecessors(id))
            .map(|id| self.entries[id].key())
    }

    /// The workloads that a deleted placement claimed. Its decision remembers them for a new leader.
    pub(super) fn former_claims(&self, id: Id) -> &[ManifestRef] {
        let entry = &self.entries[id];
        let Some(movement) =
            self.movement.as_ref().filter(|_| matches!(entry.presence, Presence::Gone))
        else {
            return &[];
        };
        let stored = entry.stored.as_ref().and_then(|it| it.history().selection.as_ref());
        stored.map_or(&movement.track(id).succession.former_claims, |it| &it.objects)
    }

    pub(super) fn successors(&self, id: Id) -> BTreeSet<Id> {
        let key = self.entries[id].key();
        let claimants = self.former_claims(id).iter().flat_map(|workload| {
            let ManifestRef { group, kind, name, .. } = workload.clone();
            let workload = ManifestId { namespace: key.namespace.to_string(), group, kind, name };
            self.applications.claimants(&key.workspace, &workload)
        });
        claimants.copied().filter(|&it| self.entries[it].object().is_some()).collect()
    }

    /// Gives the shares of a deleted placement to each successor that has none.
    pub(crate) fn bequeath(&mut self, id: Id) {
        let Some(stored) = self.entries[id].stored.clone() else { return };
        for successor in self.successors(id) {
            let entry = &self.entries[successor];
            let is_new = entry.stored.is_none()
                && entry.write.is_none()
                && self.ledger.record(successor).shares.is_empty();
            if let Some(record) = is_new.then(|| self.inheritance(successor, &stored)).flatten() {
                self.commit(successor, Arc::new(record));
                self.reconsider(successor);
            }
        }
        self.link_successors(id);
    }

    fn inheritance(&self, id: Id, stored: &Record) -> Option<Record> {
        let (placement, application) =
            (self.entries[id].object()?, self.entries[id].application()?);
        let runs = stored.runs().into_iter();
        let running =
            runs.filter(|it| it.commitment.revision.is_some() && !it.commitment.is_retained());
        let parts = running.map(|run| {
            let replicas = run.commitment.replicas.min(application.demand.replicas);
            let size = share_size(self.fleet(), &application.demand, run.target, replicas);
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
    pub(super) fn inherited_jobs(&self, movement: &Movement, id: Id) -> Vec<Run> {
        let both =
            self.entries[id].application().zip(self.ledger.record(id).history().jobs.as_ref());
        let Some((application, _)) = both.filter(|(it, runs)| jobs::are_current(runs, it)) else {
            return Vec::new();
        };
        let stored =
            movement.predecessors(id).filter_map(|it| movement.track(it).booked[0].as_ref());
        let retained = stored.flat_map(|it| it.runs()).filter(|run| {
            let is_open = self.fleet().target(run.target).is_some_and(|it| !it.spec.draining);
            run.commitment.is_retained() && run.commitment.until > Some(self.now) && is_open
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
    pub(super) fn link_successors(&mut self, id: Id) {
        for successor in self.successors(id) {
            let succession =
                self.movement.as_mut().map(|it| &mut it.track_mut(successor).succession);
            if succession.is_some_and(|it| it.predecessors.insert(id)) {
                self.agenda.add(List::Unwritten, successor);
            }
        }
    }

    /// Has the deleted placements that wait for this one visited, and forgets those that are done.
    pub(super) fn wake_predecessors(&mut self, id: Id) {
        let Some(movement) = &self.movement else { return };
        for predecessor in movement.predecessors(id).collect::<Vec<_>>() {
            self.agenda.add(List::Unwritten, predecessor);
            let is_done = !self.successors(predecessor).contains(&id);
            if let Some(movement) = self.movement.as_mut().filter(|_| is_done) {
                movement.track_mut(id).succession.predecessors.remove(&predecessor);
            }
        }
    }

    /// Whether a successor no longer needs what its predecessor runs on a target.
    pub(super) fn has_taken_over(&self, movement: &Movement, id: Id, slot: Slot) -> bool {
        let report = |slot| movement.track(id).seen.get(&slot).and_then(|it| it.running());
        let record = self.ledger.record(id);
        let keeps_jobs = || self.inherited_jobs(movement, id).iter().any(|it| it.target == slot);
        match self.agenda.state(id).standing {
            _ if record.share(slot).is_some() || keeps_jobs() => report(slot).is_some(),
            Standing::Completed => true,
            Standing::Scheduled => {
                record.slots().all(|it| report(it).is_some_and(Running::is_well))
            }
            _ => false,
        }
    }

    /// Adds to a deleted placement's last record what a new leader needs to go on with its succession.
    pub(super) fn remember_succession(&self, id: Id, stored: &Record, last: &mut Record) {
        let mut selection = Selection::default();
        selection.objects = self.former_claims(id).to_vec();
        last.edit_notes(|notes| {
            notes.completed.clone_from(&stored.notes().completed);
            notes.history.jobs.clone_from(&stored.history().jobs);
            notes.history.selection = Some(Arc::new(selection));
        });
    }
}
