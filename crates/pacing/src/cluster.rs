//! One placement on one cluster: what is desired, committed and observed.

use std::sync::Arc;

use berth_placement_api::{NegotiatedApi, Resources, Timestamp};
use berth_scheduler_core::{Fleet, Slot};

use crate::{Commitment, Observation, Running, WaitReason};

/// The share that a cluster is to run in the end.
#[derive(Clone, Copy, Debug)]
pub struct Goal<'a> {
    /// The replicas.
    pub replicas: u32,
    /// What they reserve.
    pub resources: &'a Resources,
    /// The revision of the manifests. A placement that only decides has none.
    pub revision: Option<&'a Arc<str>>,
    /// The version in which each kind is delivered.
    pub apis: &'a [NegotiatedApi],
}

impl From<Goal<'_>> for Commitment {
    fn from(goal: Goal<'_>) -> Self {
        Self {
            replicas: goal.replicas,
            revision: goal.revision.cloned(),
            apis: goal.apis.to_vec(),
            resources: goal.resources.clone(),
            ..Self::default()
        }
    }
}

/// Replicas that stop without waiting for replacements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eviction {
    /// A placement of higher priority needs their capacity. At most so many replicas stay.
    Preempted(u32),
    /// The placement may not be there, so all go, even if it is suspended.
    Expelled,
}

/// A cluster that has a goal or a commitment.
#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Cluster<'a> {
    /// Its target.
    pub slot: Slot,
    /// Whether that is Ready. What any other reports may be outdated.
    pub is_reachable: bool,
    /// What is desired.
    pub goal: Option<Goal<'a>>,
    /// Its goal at the [stable revision](crate::Desired::stable), if it runs nothing yet and that revision can run there.
    pub fallback: Option<Commitment>,
    /// Whether the goal's capacity is reserved, so that it may be delivered.
    pub is_reserved: bool,
    /// Whether a rule rejects the target, so that its share may not grow.
    pub is_barred: bool,
    /// Whether it keeps its revision, because a workload has yet to pass from one placement to another.
    pub awaits_handover: bool,
    /// Whether its commitment is another placement's, and may lack some of the workloads. Its replicas then replace none.
    pub is_partial: bool,
    /// What must stop at once.
    pub eviction: Option<Eviction>,
    /// The replicas of its share when it was last committed.
    pub last_decided: u32,
    /// What is committed. [`pace`](crate::pace) changes it to what is to be committed next.
    pub commitment: Commitment,
    /// What other placements may be running there.
    pub occupied_by_others: Resources,
    /// What is observed.
    pub observation: &'a Observation,
    /// Why it does not run its goal.
    pub wait: Option<WaitReason>,
}

impl<'a> Cluster<'a> {
    /// Its goal, unless that is to be listed while manifests that a syncer has delivered must go first.
    fn next_goal(&self) -> Option<Goal<'a>> {
        let has_manifests = self.commitment.revision.is_some() || self.commitment.withdrawn;
        self.goal.filter(|goal| goal.revision.is_some() || !has_manifests)
    }

    /// Its goal, if that can be given to it and has its capacity reserved.
    pub(crate) fn deliverable(&self) -> Option<Goal<'a>> {
        self.next_goal().filter(|_| self.is_reserved)
    }

    /// The replicas that it is to be given in the end, unless that is nothing at all.
    pub(crate) fn wanted(&self) -> Option<u32> {
        self.next_goal().map(|goal| goal.replicas)
    }

    /// Its current report, or the last one of a cluster that is unreachable.
    pub(crate) fn report(&self) -> Option<&'a Running> {
        if self.is_reachable { self.observation.running() } else { self.observation.last() }
    }

    /// Notes why it waits, unless it has a reason already.
    pub(crate) fn wait_for(&mut self, reason: WaitReason) {
        self.wait.get_or_insert(reason);
    }

    /// Goes by what is allocated, where that is not committed, or the commitment can never be allocated.
    ///
    /// A decision that was lost, or that an earlier leader wrote late, can know nothing of a share, or give it capacity that is taken.
    pub(crate) fn recall(&mut self, fleet: &Fleet) {
        let (Some(running), Some(target)) = (self.observation.running(), fleet.target(self.slot))
        else {
            return;
        };
        let (Some(allocated), old) = (&running.allocated, &self.commitment) else { return };
        let replicas = match &old.revision {
            _ if old.withdrawn => return,
            None => running.given,
            Some(_) if old.replicas < running.given && !allocated.fits_in(&old.resources) => {
                running.given
            }
            Some(_)
                if target.lacks(allocated, &old.resources, &self.occupied_by_others).is_some() =>
            {
                running.given.min(old.replicas)
            }
            Some(revision)
                if *revision != running.revision && !allocated.fits_in(&old.resources) =>
            {
                self.commitment.resources.raise_to(allocated);
                self.commitment.mixed = true;
                return;
            }
            Some(_) => return,
        };
        self.commitment = Commitment {
            replicas,
            revision: Some(running.revision.clone()),
            apis: old.apis.clone(),
            resources: allocated.clone(),
            sized_for: if replicas < running.given { running.given } else { 0 },
            mixed: !running.is_well(),
            preempted: old.preempted,
            ..Commitment::default()
        };
    }

    /// Ends a commitment of which nothing is there, and nothing is on its way.
    pub(crate) fn forget_if_absent(&mut self) {
        let was_delivered = self.commitment.revision.is_some() || self.commitment.withdrawn;
        if was_delivered && self.observation.is_absent() {
            self.commitment = Commitment::default();
        }
    }

    /// When its commitment runs out, or its replicas stop counting as starting where that matters.
    pub(crate) fn wake_at(&self, now: Timestamp) -> Option<Timestamp> {
        let matters = self.wait == Some(WaitReason::Replacement) || self.commitment.on_trial;
        let starting = self.observation.starting_until().filter(|&until| matters && now < until);
        starting.into_iter().chain(self.commitment.until).min()
    }
}
