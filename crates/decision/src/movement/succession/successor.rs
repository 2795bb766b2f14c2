//! A successor's side of a succession: what its predecessors run, as pacing sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_pacing::{Cluster, Commitment, Observation};
use berth_placement_api::{
    DivisionMode, HeldBack, HoldReason, Resources, RolloutProgress, RolloutState,
};
use berth_scheduler_core::Slot;

use super::{earlier_runs, is_whole, predecessors, served_revision};
use crate::holds::pinned;
use crate::ledger::{AllowedShare, Record};
use crate::movement::Movement;
use crate::{Access, Id, Placer};

#[derive(Default)]
pub(crate) struct Takeover<'a> {
    /// What they run where it runs nothing yet. It is paced as if that were its own.
    pub(crate) runs: BTreeMap<Slot, (AllowedShare, &'a Observation)>,
    /// The targets on which what they run is no replacement: it may lack some of its workloads, or is about to stop.
    partial: BTreeSet<Slot>,
    /// What they take of each target for the same pods as its own.
    pub(crate) occupied: BTreeMap<Slot, Resources>,
    /// What they knew of its revision, until it runs something itself.
    pub(crate) rollout: Option<&'a RolloutProgress>,
    /// Why it gets no new revision: a workload would start without its data.
    pub(crate) held_back: Option<HeldBack>,
    /// The earlier revision at which it can take a cluster over as it is.
    stable: Option<&'a Arc<str>>,
    /// Whether all that it runs has their workloads, so that its ready replicas can replace theirs.
    can_replace: bool,
    /// Whether each of its shares is Ready.
    is_ready: bool,
}

impl<'a> Takeover<'a> {
    pub(crate) fn of(placer: &Placer, movement: &'a Movement, id: Id, stored: &Record) -> Self {
        let (mut takeover, predecessors) = (Self::default(), predecessors(placer, movement, id));
        takeover.held_back = parted_from_reported_data(placer, id, stored);
        if predecessors.is_empty() {
            return takeover;
        }
        let (move_state, revision) = (movement.move_state(id), served_revision(placer, id));
        let is_whole = |revision: &Arc<str>| is_whole(placer, movement, id, revision);
        let own = stored.runs().into_iter().filter(|it| it.commitment != Commitment::default());
        let own: BTreeMap<Slot, AllowedShare> = own.map(|it| (it.target, it)).collect();
        let report = |slot: Slot| move_state.seen.get(&slot).and_then(|it| it.running());
        let runs_whole = |run: &AllowedShare| {
            let Some(committed) = &run.commitment.revision else { return true };
            is_whole(committed) && report(run.target).is_none_or(|it| is_whole(&it.revision))
        };
        takeover.can_replace = revision.is_some() && own.values().all(runs_whole);
        takeover.is_ready = (placer.ledger.record(id).slots())
            .all(|slot| report(slot).is_some_and(|it| it.is_well() && is_whole(&it.revision)));
        takeover.stable =
            move_state.stable.as_ref().map(|it| it.revision()).filter(|it| is_whole(it));
        for predecessor in predecessors {
            let progress = movement.move_state(predecessor).booked[0].as_ref();
            let progress = progress.and_then(|it| it.history().rollout.as_ref());
            let is_about_it =
                |it: &&RolloutProgress| revision.is_some_and(|own| **own == *it.revision);
            takeover.rollout =
                takeover.rollout.or(progress.filter(|it| own.is_empty() && is_about_it(it)));
            let next = movement.move_state(predecessor).booked[1].as_ref().map(|it| it.runs());
            for run in earlier_runs(placer, movement, predecessor) {
                let goes_on = |next: &Vec<AllowedShare>| {
                    let index = next.binary_search_by_key(&run.target, |it| it.target);
                    index.is_ok_and(|it| next[it].commitment.revision == run.commitment.revision)
                };
                takeover.partial.extend((!next.as_ref().is_none_or(goes_on)).then_some(run.target));
                takeover.add(placer, movement, [predecessor, id], run, &own);
            }
        }
        takeover
    }

    /// Takes in what one predecessor runs on one target.
    fn add(
        &mut self,
        placer: &Placer,
        movement: &'a Movement,
        [predecessor, id]: [Id; 2],
        mut run: AllowedShare,
        own: &BTreeMap<Slot, AllowedShare>,
    ) {
        let (slot, theirs) = (run.target, movement.move_state(predecessor));
        let their_report = theirs.seen.get(&slot).map_or(Observation::UNKNOWN, Box::as_ref);
        let reported = their_report.running().map(|it| &it.revision);
        let commitment = &mut run.commitment;
        let stable = placer.entries[predecessor].object().and(theirs.stable.as_ref());
        if let Some((committed, reported)) = commitment.revision.as_mut().zip(reported)
            && committed != reported
            && stable.is_none_or(|it| it.revision() != committed)
        {
            // It never arrives: of earlier revisions only the stable one is rendered, and none once a placement is deleted.
            *committed = reported.clone();
            if std::mem::take(&mut commitment.on_trial) {
                // Its first wave was never tried, which is not the same as lost.
                self.rollout.take_if(|it| it.state == RolloutState::Started);
            }
        }
        let is_whole = |revision: &Arc<str>| is_whole(placer, movement, id, revision);
        let is_whole =
            commitment.revision.as_ref().is_some_and(is_whole) && reported.is_none_or(is_whole);
        if let Some(kept) = placer.ledger.record(predecessor).share(slot).filter(|_| !is_whole) {
            // What it goes on running there keeps its own capacity.
            commitment.resources.subtract(&kept.resources);
        }
        self.occupied.entry(slot).or_default().add(&commitment.resources, 1);
        let revision = served_revision(placer, id);
        let serves =
            commitment.revision.is_some() && !commitment.is_retained() && !their_report.is_absent();
        if revision.is_none() || !serves {
            return;
        }
        if self.held_back.is_none() {
            self.held_back = parted_from_data(placer, movement, [predecessor, id], slot);
        }
        // Pacing sees one commitment for each target, so it cannot go by that of one predecessor if there are two.
        if !is_whole || self.runs.contains_key(&slot) {
            self.partial.insert(slot);
        }
        let seen = movement.move_state(id).seen.get(&slot);
        if let Some(run) = own.get(&slot).filter(|it| it.commitment.revision.is_some())
            && seen.is_some_and(|it| it.is_absent())
        {
            // Its own share has yet to arrive. Pods run there, so it must not pass for a new cluster.
            self.runs.insert(slot, (run.clone(), Observation::UNKNOWN));
        }
        let is_its_own = own.contains_key(&slot) || seen.is_some_and(|it| it.running().is_some());
        let is_newest = commitment.revision.as_ref() == revision || !self.runs.contains_key(&slot);
        if is_newest && !is_its_own {
            self.runs.insert(slot, (run, their_report));
        }
    }

    pub(crate) fn is_partial(&self, slot: Slot) -> bool {
        self.partial.contains(&slot) && self.runs.contains_key(&slot)
    }

    /// Leaves to the predecessors each cluster that pacing has given no revision of the placement's own.
    /// Returns those from which it has taken everything.
    pub(crate) fn leave_the_rest(
        &self,
        clusters: &mut [Cluster<'_>],
        is_suspended: bool,
    ) -> Vec<Slot> {
        let may_replace = self.can_replace && self.held_back.is_none();
        let is_replaced = |it: &&Cluster<'_>| {
            // Where it has a commitment of its own to end, pacing has not weighed what they run.
            let is_weighed = self.runs.contains_key(&it.slot) || self.is_ready;
            may_replace && is_weighed && it.goal.is_none() && it.commitment.revision.is_none()
        };
        let replaced = clusters.iter().filter(is_replaced).map(|it| it.slot).collect();
        for cluster in clusters.iter_mut().filter(|it| self.runs.contains_key(&it.slot)) {
            let is_deliverable = cluster.is_reserved && !cluster.is_barred && !is_suspended;
            let is_own = cluster.commitment.revision.as_ref().is_some_and(|given| {
                cluster.goal.is_some_and(|it| it.revision == Some(given))
                    || self.stable == Some(given)
            });
            if !(is_deliverable && is_own) {
                cluster.commitment = Commitment::default();
                cluster.wait = cluster.wait.filter(|_| cluster.goal.is_some());
            }
        }
        replaced
    }
}

/// The hold on a pinned successor that runs elsewhere than a workload with data that it has been handed.
fn parted_from_data(
    placer: &Placer,
    movement: &Movement,
    [predecessor, id]: [Id; 2],
    slot: Slot,
) -> Option<HeldBack> {
    let (entry, record) = (&placer.entries[id], placer.ledger.record(id));
    let is_elsewhere = !record.shares.is_empty() && record.share(slot).is_none();
    let application = entry.application().filter(|it| it.pinned && is_elsewhere)?;
    let mut given_up = movement.move_state(predecessor).succession.given_up.iter();
    let workload = given_up.find(|it| application.data_holders.contains(it))?;
    let (target, other) = (placer.fleet().key(slot), &placer.entries[predecessor].key().name);
    let what = format_args!(
        "{workload} has its data on {target}, where this placement does not run. It runs on there under {other}"
    );
    Some(pinned(HoldReason::DataElsewhere, entry.key(), what))
}

/// The same where nothing runs the workload any more, and a cluster has kept its data.
fn parted_from_reported_data(placer: &Placer, id: Id, stored: &Record) -> Option<HeldBack> {
    let (entry, record) = (&placer.entries[id], placer.ledger.record(id));
    let application = entry.application().filter(|it| it.pinned && !placer.volumes.is_empty())?;
    let (key, fleet) = (entry.key(), placer.fleet());
    let is_behind = |run: &AllowedShare| {
        run.commitment.revision.is_some() && run.commitment.revision != application.revision
    };
    if entry.object()?.spec.division.mode == DivisionMode::Everywhere
        || !stored.runs().iter().any(is_behind)
    {
        return None;
    }
    application.data_holders.iter().find_map(|holder| {
        let sites = placer.volumes.sites(fleet, key, std::slice::from_ref(holder));
        if sites.iter().any(|&slot| record.share(slot).is_some()) {
            return None;
        }
        // Any member can report any volume, so only those count that the tenant may use.
        let mut targets = sites.iter().map(|&slot| fleet.key(slot));
        let target = targets.find(|it| {
            placer.workspaces.access(&key.workspace, &it.workspace) == Access::Allowed
        })?;
        let what =
            format_args!("{holder} has its data on {target}, where this placement does not run");
        Some(pinned(HoldReason::DataElsewhere, key, what))
    })
}
