//! What each cluster of one placement may run next.
//!
//! [`pace`] is a function of three things: what is **desired**, what is **committed** to each cluster, and what has been
//! **observed** there. It goes as far towards the first as is safe now. It keeps no state, and reads no clock.
//!
//! | Step | Module | Rule |
//! |---|---|---|
//! | Recall | `cluster` | What a cluster is known to be allocated counts, whatever was committed |
//! | Evict | `removal` | What is preempted, evicted or has ended waits for no replacement |
//! | Judge | `rollout` | A revision is proven on one cluster, and stops wherever it fails |
//! | Hand over | `handover` | Old replicas stop only as far as enough stay ready |
//! | Deliver | `delivery` | A share grows only into capacity that is physically free |
//! | Release | `delivery` | Capacity is free only once the cluster reports it so |
//!
//! A placement that only decides takes the same steps. Its shares have no revision, and another tool deploys what is listed.
//! If that tool does not report, a timer stands in for the readiness of the new replicas.
//!
//! `berth-decision` calls it for a Planner that is paced, and re-exports what that takes.

mod capacity;
mod cluster;
mod commitment;
mod delivery;
mod handover;
mod observation;
mod removal;
mod rollout;
mod settings;
mod wait;

use std::sync::Arc;
use std::time::Duration;

use berth_manifests::Application;
use berth_placement_api::{
    HeldBack, HoldReason, JobRuns, PlacementKey, Replacement, RolloutProgress, Timestamp,
    WorkloadPlacementSpec,
};
use berth_scheduler_core::{Fleet, Slot};

pub use crate::capacity::lacking;
pub use crate::cluster::{Cluster, Eviction, Goal};
pub use crate::commitment::Commitment;
pub use crate::observation::{Health, Observation, Observed, Running};
use crate::rollout::Rollout;
pub use crate::settings::Pacing;
pub use crate::wait::WaitReason;

/// What is desired of one placement, apart from each cluster's [`Goal`].
#[derive(Clone, Copy, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Desired<'a> {
    /// The placement.
    pub key: &'a PlacementKey,
    /// Its spec.
    pub spec: &'a WorkloadPlacementSpec,
    /// What it selects, unless it is invalid.
    pub application: Option<&'a Application>,
    /// The last revision that was stable, if that is an earlier one and can still be delivered.
    pub stable: Option<&'a Arc<str>>,
    /// If it only decides: whether the tool that deploys it reports on its shares.
    pub is_reported: bool,
    /// Whether its shares may be about to change, so that none may be given up yet.
    pub is_being_decided: bool,
    /// Whether another placement still runs workloads that it is taking over.
    pub is_taking_over: bool,
    /// Whether its Jobs have ended everywhere.
    pub has_ended: bool,
    /// Where its Jobs have ended.
    pub jobs: Option<&'a JobRuns>,
    /// The cluster whose unready replicas are being replaced.
    pub replacement: Option<&'a Replacement>,
    /// The hold that has been acknowledged since the last commitment.
    pub acknowledged: Option<HoldReason>,
}

/// Everything but the clusters that pacing one placement depends on.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// The targets.
    pub fleet: &'a Fleet,
    /// The present.
    pub now: Timestamp,
    /// The timers.
    pub settings: &'a Pacing,
    /// The placement.
    pub desired: Desired<'a>,
    /// What has been committed of the progress of its rollout.
    pub rollout: Option<&'a RolloutProgress>,
}

/// What follows for the placement as a whole.
#[derive(Clone, Debug, Default)]
pub struct Paced {
    /// The progress of its rollout, to be committed with its clusters.
    pub rollout: Option<RolloutProgress>,
    /// What the rollout holds back.
    pub held_back: Option<HeldBack>,
    /// When the result may next change by itself.
    pub wake_at: Option<Timestamp>,
}

/// Changes each cluster's commitment to what it may run next, and says why it waits if that is not its goal.
pub fn pace(context: &Context<'_>, clusters: &mut [Cluster<'_>]) -> Paced {
    let Context { desired, now, .. } = *context;
    clusters.iter_mut().for_each(|cluster| cluster.recall(context.fleet));
    clusters.iter_mut().for_each(|cluster| removal::evict(cluster, desired.spec.suspend));
    clusters.iter_mut().for_each(|cluster| removal::retain_ended_jobs(context, cluster));
    delivery::withhold_unproven(context, clusters);
    let mut rollout = Rollout::judge(context, clusters);
    // A suspension stops berth's own deliveries, and not what other tools are told.
    let delivers = |it: &Cluster<'_>| {
        it.commitment.revision.is_some()
            || it.commitment.withdrawn
            || it.goal.is_some_and(|goal| goal.revision.is_some())
    };
    if desired.spec.suspend && clusters.iter().any(delivers) {
        clusters.iter_mut().for_each(delivery::stand_still);
    } else if desired.has_ended {
        let running = clusters.iter_mut().filter(|it| !it.commitment.is_retained());
        running.for_each(|cluster| cluster.commitment.withdraw());
        clusters.iter_mut().for_each(Cluster::forget_if_absent);
    } else {
        // What is not there starts afresh, so it gives way if its capacity has gone.
        clusters.iter_mut().for_each(Cluster::forget_if_absent);
        handover::stop_surplus(context, rollout.as_ref(), clusters);
        delivery::deliver(context, rollout.as_mut(), clusters);
    }
    clusters.iter_mut().for_each(|cluster| delivery::release(context, cluster));

    let mut paced = match rollout {
        Some(rollout) => rollout.conclude(clusters),
        // What is known of a revision outlasts an edit that makes the placement invalid for a while.
        None if desired.application.is_none() => {
            Paced { rollout: context.rollout.cloned(), ..Paced::default() }
        }
        None => {
            clusters.iter_mut().for_each(|cluster| cluster.commitment.end_trial());
            Paced::default()
        }
    };
    paced.wake_at =
        clusters.iter().filter_map(|cluster| cluster.wake_at(now)).chain(paced.wake_at).min();
    paced
}

/// Withdraws a placement that is deleted from every cluster, but for those where its successor still needs it to run.
pub fn withdraw(clusters: &mut [Cluster<'_>], is_needed: impl Fn(Slot) -> bool) {
    for cluster in clusters {
        if cluster.commitment.revision.is_some()
            && cluster.eviction.is_none()
            && is_needed(cluster.slot)
        {
            cluster.wait_for(WaitReason::Replacement);
        } else {
            cluster.commitment.withdraw();
        }
        cluster.forget_if_absent();
    }
}

/// The first whole second that is so long after a time. A hub stores no finer one.
pub fn after(time: Timestamp, wait: Duration) -> Timestamp {
    let whole = time.checked_add(wait).ok().and_then(|end| {
        Timestamp::from_second(end.as_second() + i64::from(end.subsec_nanosecond() > 0)).ok()
    });
    whole.or_else(|| Timestamp::from_second(Timestamp::MAX.as_second()).ok()).unwrap_or(time)
}
