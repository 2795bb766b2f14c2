//! Taking capacity for a share, and giving it back.

use berth_placement_api::{Resources, RolloutState};
use berth_scheduler_core::share_size;

use crate::capacity::{lacking, scaled};
use crate::rollout::{Admission, Rollout, Start};
use crate::{Cluster, Commitment, Context, Goal, WaitReason};

/// Gives each cluster its goal if it has the capacity, but a new revision only in its wave.
pub(crate) fn deliver(
    context: &Context<'_>,
    rollout: Option<&mut Rollout<'_>>,
    clusters: &mut [Cluster<'_>],
) {
    let Some(rollout) = rollout.filter(|it| it.is_under_way(clusters)) else {
        // Jobs serve nobody, so they need no waves.
        let are_jobs = context.desired.application.is_some_and(|it| it.runs_to_completion);
        let admission = if are_jobs { Admission::Excused } else { Admission::Wait };
        return clusters.iter_mut().for_each(|cluster| deliver_to(context, cluster, admission));
    };
    let is_new = |it: &Cluster<'_>| it.commitment.revision.is_none() && it.deliverable().is_some();
    rollout.reopen_first_wave(clusters);
    let mut start = rollout.start(clusters);
    for cluster in clusters.iter_mut().filter(|it| is_new(it)) {
        // A stable revision that is larger than the share may never find its capacity.
        let has_fallback = cluster
            .fallback
            .as_ref()
            .is_some_and(|it| start == Start::OnlyStable || fits(context, cluster, &it.resources));
        match start {
            Start::Stable | Start::OnlyStable if has_fallback => {
                deliver_to(context, cluster, Admission::Stable);
            }
            Start::OnlyStable => cluster.wait = Some(WaitReason::RevisionFailed),
            _ => {
                deliver_to(context, cluster, Admission::Wait);
                cluster.commitment.on_trial = cluster.commitment.revision.is_some();
                if cluster.commitment.on_trial && start == Start::First {
                    start = Start::Stable;
                }
            }
        }
    }
    let wave = rollout.next_wave(clusters, |cluster| can_update(context, cluster));
    for (cluster, admission) in clusters.iter_mut().zip(wave).filter(|(it, _)| !is_new(it)) {
        deliver_to(context, cluster, admission);
    }
}

/// Starts no new share of an invalid placement whose revision may be bad. It has no waves that could show that.
pub(crate) fn withhold_unproven(context: &Context<'_>, clusters: &mut [Cluster<'_>]) {
    let is_unproven = context.rollout.is_some_and(|it| it.state != RolloutState::Proven);
    if context.desired.application.is_some() || !(is_unproven || context.desired.is_taking_over) {
        return;
    }
    for cluster in clusters.iter_mut().filter(|it| it.commitment.revision.is_none()) {
        cluster.is_reserved = false;
        cluster.wait = cluster.wait.or(cluster.goal.map(|_| WaitReason::Rollout));
    }
}

fn obstacle_to_growth(context: &Context<'_>, cluster: &Cluster<'_>) -> Option<WaitReason> {
    if cluster.is_barred {
        return Some(WaitReason::Barred);
    }
    // No rule can judge a target that is not known, and a share of no replicas would fit it.
    context.fleet.target(cluster.slot).is_none().then_some(WaitReason::Capacity)
}

/// Whether a cluster that runs an earlier revision would get the current one, if it were admitted.
fn can_update(context: &Context<'_>, cluster: &Cluster<'_>) -> bool {
    cluster.deliverable().is_some_and(|goal| {
        let grows = goal.replicas > cluster.commitment.replicas;
        let new = updated(context, cluster, goal, Admission::OnTrial);
        !(grows && obstacle_to_growth(context, cluster).is_some())
            && fits(context, cluster, &new.resources)
    })
}

fn deliver_to(context: &Context<'_>, cluster: &mut Cluster<'_>, admission: Admission) {
    let Some(goal) = cluster.deliverable() else { return };
    let old = if cluster.commitment.is_retained() {
        Commitment::default()
    } else {
        cluster.commitment.clone()
    };
    let grows = !old.is_given() || goal.replicas > old.replicas;
    if let Some(reason) = obstacle_to_growth(context, cluster).filter(|_| grows) {
        cluster.wait = Some(reason);
        return;
    }
    let is_outdated = old.revision.is_some() && old.revision.as_ref() != goal.revision;
    if cluster.awaits_handover {
        cluster.wait_for(WaitReason::Handover);
    }
    let is_updated = is_outdated && admission != Admission::Wait && !cluster.awaits_handover;
    let mut new = if is_updated {
        updated(context, cluster, goal, admission)
    } else if is_outdated {
        cluster.wait_for(WaitReason::Rollout);
        let covered = old.replicas.max(old.sized_for);
        if !grows || covered == 0 {
            return;
        }
        // The old revision's pods are no longer known, but their base does not grow with them.
        let resources = scaled(&old.resources, goal.replicas.max(covered), covered);
        Commitment { replicas: goal.replicas, resources, ..old.clone() }
    } else if old.is_given() && old.revision.as_ref() == goal.revision {
        let replicas = goal.replicas.max(old.replicas);
        Commitment {
            replicas,
            apis: goal.apis.to_vec(),
            resources: goal.resources.clone(),
            ..old.clone()
        }
    } else {
        let fallback = cluster.fallback.clone().filter(|_| admission == Admission::Stable);
        let first = fallback.unwrap_or_else(|| goal.into());
        Commitment { mixed: old.withdrawn, preempted: old.preempted, ..first }
    };
    // The timer of the old replicas runs anyway, so those that nobody reports on must not wait for room.
    let is_timed = goal.revision.is_none() && !context.desired.is_reported;
    if !is_timed && !fits(context, cluster, &new.resources) {
        cluster.wait = Some(WaitReason::Capacity);
        // More replicas do not wait for the rollout.
        if is_updated {
            deliver_to(context, cluster, Admission::Wait);
        }
        return;
    }
    new.resources.raise_to(&old.resources);
    // Without capacity to surge the revision goes out all the same, since it may restart no pod.
    let peak = is_updated.then(|| peak_of_update(context, cluster, new.replicas)).flatten();
    peak.filter(|peak| fits(context, cluster, peak)).inspect(|peak| new.resources.raise_to(peak));
    cluster.commitment = new;
}

/// A commitment to the goal's revision, which keeps any replicas that are waiting for their replacements.
fn updated(
    context: &Context<'_>,
    cluster: &Cluster<'_>,
    goal: Goal<'_>,
    admission: Admission,
) -> Commitment {
    let (old, mut new) = (&cluster.commitment, Commitment::from(goal));
    if old.replicas > goal.replicas {
        new.replicas = old.replicas;
        new.resources = size_today(context, cluster, old.replicas).unwrap_or(new.resources);
    }
    let (on_trial, was_unhealthy) =
        (admission == Admission::OnTrial, admission == Admission::Excused);
    Commitment { mixed: true, on_trial, was_unhealthy, preempted: old.preempted, ..new }
}

/// The most that a rolling update to so many replicas takes, its extra pods included.
fn peak_of_update(
    context: &Context<'_>,
    cluster: &Cluster<'_>,
    replicas: u32,
) -> Option<Resources> {
    let surge = context.desired.application.map(|it| &it.surge).filter(|it| !it.is_empty())?;
    let mut peak = size_today(context, cluster, replicas)?;
    // What it holds for an unfinished update has the surge in it already.
    if !cluster.commitment.mixed {
        peak.raise_to(&cluster.commitment.resources);
    }
    peak.add(&surge.resources(replicas), 1);
    Some(peak)
}

/// Whether a cluster may take this much. What it takes already needs no free capacity.
fn fits(context: &Context<'_>, cluster: &Cluster<'_>, needed: &Resources) -> bool {
    let held = &cluster.commitment.resources;
    needed.fits_in(held)
        || lacking(context.fleet, cluster.slot, &cluster.occupied_by_others, needed)
            .all(|name| needed.get(name) <= held.get(name))
}

/// What so many replicas of the current revision need.
pub(crate) fn size_today(
    context: &Context<'_>,
    cluster: &Cluster<'_>,
    replicas: u32,
) -> Option<Resources> {
    Some(share_size(context.fleet, &context.desired.application?.demand, cluster.slot, replicas))
}

/// Changes nothing that runs, for a placement that is suspended.
pub(crate) fn stand_still(cluster: &mut Cluster<'_>) {
    if cluster.goal.is_none_or(|goal| cluster.commitment != goal.into()) {
        cluster.forget_if_absent();
    }
    let given = cluster.commitment.revision.as_ref().map(|it| (it, cluster.commitment.replicas));
    if given != cluster.goal.and_then(|goal| Some((goal.revision?, goal.replicas))) {
        cluster.wait_for(WaitReason::Suspended);
    }
}

/// Whether a cluster runs no more than it was last given.
fn has_shrunk(context: &Context<'_>, cluster: &Cluster<'_>) -> bool {
    let (commitment, report) = (&cluster.commitment, cluster.observation.running());
    if commitment.is_listed() {
        // Another tool may never get its replicas off a cluster that is down, and berth could do nothing about it.
        return !context.desired.is_reported
            || !cluster.is_reachable
            || cluster.observation.is_absent()
            || report.is_some_and(|it| it.present <= commitment.replicas);
    }
    report.is_some_and(|it| {
        (Some(&it.revision), it.given) == (commitment.revision.as_ref(), commitment.replicas)
            && it.present <= it.given
            && (!commitment.mixed || it.is_well() || it.present == 0)
    })
}

/// Frees the capacity that a cluster has reported to be free.
pub(crate) fn release(context: &Context<'_>, cluster: &mut Cluster<'_>) {
    let (commitment, has_shrunk) = (&cluster.commitment, has_shrunk(context, cluster));
    let (replicas, revision) = (commitment.replicas, commitment.revision.as_ref());
    if commitment.is_listed() && replicas == 0 && cluster.goal.is_none() {
        if has_shrunk {
            cluster.commitment = Commitment::default();
        } else {
            cluster.wait_for(WaitReason::Stopping);
        }
        return;
    }
    if !has_shrunk || commitment.is_retained() {
        return;
    }
    let size = if let Some(goal) =
        cluster.goal.filter(|goal| (goal.replicas, goal.revision) == (replicas, revision))
    {
        Some(goal.resources.clone())
    } else if context.desired.application.is_some_and(|it| it.revision.as_ref() == revision) {
        // A share that was kept for want of better can reserve more than it needs, and would be given that again.
        let reserved = cluster.goal.filter(|it| it.revision == revision).map(|it| it.resources);
        size_today(context, cluster, replicas).map(|mut size| {
            reserved.inspect(|it| size.raise_to(it));
            size
        })
    } else if commitment.preempted && commitment.sized_for > replicas {
        // The preemptor must not wait for a rollout, so this is reckoned as preemption does.
        let mut size = scaled(&commitment.resources, replicas, commitment.sized_for);
        size.raise_to(&size_today(context, cluster, replicas).unwrap_or_default());
        Some(size)
    } else {
        None
    };
    if let Some(size) = size {
        let commitment = &mut cluster.commitment;
        commitment.resources = commitment.resources.least(&size);
        (commitment.sized_for, commitment.mixed) = (0, false);
        // A suspended victim has not been cut yet.
        commitment.preempted &= cluster.wait == Some(WaitReason::Suspended);
    }
}
