//! What a placement's predecessors run, as pacing sees it.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_pacing::{Cluster, Commitment, Observation};
use berth_placement_api::{HeldBack, HoldReason, Resources, RolloutProgress};
use berth_scheduler_core::Slot;

use super::{bequest, is_whole, predecessors, served_revision};
use crate::holds::pinned;
use crate::ledger::{Record, Run};
use crate::movement::Movement;
use crate::{Id, Placer};

#[derive(Default)]
pub(crate) struct Legacy<'a> {
    /// What they run where it runs nothing yet. It is paced as if that were its own.
    pub(crate) runs: BTreeMap<Slot, (Run, &'a Observation)>,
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
}

impl<'a> Legacy<'a> {
    pub(crate) fn of(placer: &Placer, movement: &'a Movement, id: Id, stored: &Record) -> Self {
        let (mut legacy, predecessors) = (Self::default(), predecessors(placer, movement, id));
        if predecessors.is_empty() {
            return legacy;
        }
        let (revision, mut own) = (served_revision(placer, id), stored.runs());
        own.retain(|it| it.commitment != Commitment::default());
        let is_whole = |revision: &Arc<str>| is_whole(placer, movement, id, revision);
        legacy.can_replace = revision.is_some()
            && own.iter().filter_map(|it| it.commitment.revision.as_ref()).all(is_whole);
        let stable = movement.track(id).stable.as_ref().map(|it| it.revision());
        legacy.stable = stable.filter(|it| is_whole(it));
        let own: BTreeMap<Slot, Run> = own.into_iter().map(|it| (it.target, it)).collect();
        for predecessor in predecessors {
            let track = movement.track(predecessor);
            let progress = track.booked[0].as_ref().and_then(|it| it.history().rollout.as_ref());
            let is_about_it =
                |it: &&RolloutProgress| revision.is_some_and(|own| **own == *it.revision);
            legacy.rollout =
                legacy.rollout.or(progress.filter(|it| own.is_empty() && is_about_it(it)));
            for run in bequest(placer, movement, predecessor) {
                let slot = run.target;
                legacy.occupied.entry(slot).or_default().add(&run.commitment.resources, 1);
                if revision.is_none()
                    || run.commitment.revision.is_none()
                    || run.commitment.is_retained()
                {
                    continue;
                }
                if legacy.held_back.is_none() {
                    legacy.held_back = parted_from_data(placer, movement, [predecessor, id], slot);
                }
                let seen = movement.track(id).seen.get(&slot);
                if let Some(run) = own.get(&slot).filter(|it| it.commitment.revision.is_some())
                    && seen.is_some_and(|it| it.is_absent())
                {
                    // Its own share has yet to arrive. Pods run there, so it must not pass for a new cluster.
                    legacy.runs.insert(slot, (run.clone(), Observation::UNKNOWN));
                }
                let is_its_own =
                    own.contains_key(&slot) || seen.is_some_and(|it| it.running().is_some());
                let is_newest = run.commitment.revision.as_ref() == revision
                    || !legacy.runs.contains_key(&slot);
                if is_newest && !is_its_own {
                    let seen = track.seen.get(&slot).map_or(Observation::UNKNOWN, Box::as_ref);
                    legacy.runs.insert(slot, (run, seen));
                }
            }
        }
        legacy
    }

    /// Leaves to the predecessors each cluster that pacing has given no revision of the placement's own.
    /// Returns those from which it has taken everything.
    pub(crate) fn leave_the_rest(
        &self,
        clusters: &mut [Cluster<'_>],
        is_suspended: bool,
    ) -> Vec<Slot> {
        let may_release = self.can_replace && self.held_back.is_none();
        let is_released = |it: &&Cluster<'_>| {
            may_release && it.goal.is_none() && it.commitment.revision.is_none()
        };
        let released = clusters.iter().filter(is_released).map(|it| it.slot).collect();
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
        released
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
    let mut given_up = movement.track(predecessor).succession.given_up.iter();
    let workload = given_up.find(|it| application.data_holders.contains(it))?;
    let (target, other) = (placer.fleet().key(slot), &placer.entries[predecessor].key().name);
    let what = format_args!(
        "{workload} has its data on {target}, where this placement does not run. It runs on there under {other}"
    );
    Some(pinned(HoldReason::DataElsewhere, entry.key(), what))
}
