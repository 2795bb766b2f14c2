//! Make before break: which old replicas may stop.

use std::time::Duration;

use berth_placement_api::names::FORCE_DRAIN_ANNOTATION;
use berth_placement_api::{DivisionMode, HoldReason, Timestamp};

use crate::delivery::size_today;
use crate::rollout::Rollout;
use crate::{Cluster, Commitment, Context, Desired, Running, WaitReason, after};

fn is_forced(context: &Context<'_>, cluster: &Cluster<'_>) -> bool {
    let draining = context.fleet.target(cluster.slot).filter(|target| target.spec.draining);
    let annotations = draining.and_then(|target| target.metadata.annotations.as_ref());
    annotations.and_then(|all| all.get(FORCE_DRAIN_ANNOTATION)).is_some_and(|value| value == "true")
}

/// The replicas of a cluster that may be serving.
fn perhaps_ready(cluster: &Cluster<'_>, now: Timestamp) -> u32 {
    // Another tool vouches for the replicas that it calls ready, and for nothing about the rest.
    let is_exact = !cluster.commitment.is_listed()
        && !cluster.observation.is_starting(now)
        && !cluster.is_partial;
    let report = cluster.report().filter(|_| is_exact);
    report.map_or(u32::MAX, Running::serving).min(cluster.commitment.replicas)
}

/// Those that others may stop for.
fn surely_ready(cluster: &Cluster<'_>, trusts_unreachable: bool) -> u32 {
    let counts = !cluster.is_partial && (cluster.is_reachable || trusts_unreachable);
    let report = cluster.report().filter(|_| counts);
    let given = if cluster.commitment.is_given() { cluster.commitment.replicas } else { 0 };
    report.map_or(0, Running::serving).min(given)
}

fn has_surplus(cluster: &Cluster<'_>) -> bool {
    let commitment = &cluster.commitment;
    commitment.is_given()
        && !commitment.is_retained()
        && cluster.wanted().is_none_or(|wanted| commitment.replicas > wanted)
}

/// Whether a whole copy may be leaving only because an unproven revision is larger. It may get no replacement at all.
fn is_outgrown(context: &Context<'_>, rollout: &Rollout<'_>, cluster: &Cluster<'_>) -> bool {
    let Commitment { replicas, resources, .. } = &cluster.commitment;
    !context.desired.spec.division.mode.divides()
        && context.desired.application.is_some_and(|it| it.demand.replicas > 0)
        && cluster.goal.is_none()
        && cluster.is_reachable
        && rollout.is_behind(cluster)
        && !rollout.is_proven()
        && context.fleet.target(cluster.slot).is_some_and(|it| !it.spec.draining)
        && size_today(context, cluster, *replicas).is_some_and(|it| !it.fits_in(resources))
}

/// The replicas that should be ready on all clusters together, even if there is too little capacity for them.
fn wanted_in_all(desired: &Desired<'_>, clusters: &[Cluster<'_>]) -> u64 {
    let has_ended_shares = desired.jobs.is_some_and(|it| it.ended_shares().next().is_some());
    let asked = desired
        .application
        .filter(|_| !has_ended_shares)
        .map_or(0, |it| u64::from(it.demand.replicas));
    let constraints =
        desired.spec.constraints.as_ref().filter(|_| !desired.spec.division.mode.divides());
    let copies = constraints.and_then(|it| it.min_clusters).map_or(1, i32::unsigned_abs);
    let decided = clusters.iter().filter_map(|it| it.goal).map(|goal| u64::from(goal.replicas));
    let is_duplicated = desired.spec.division.mode == DivisionMode::Duplicate;
    let chosen = if is_duplicated { decided.clone().count() as u64 } else { 0 };
    decided.sum::<u64>().max(asked * u64::from(copies).max(chosen))
}

/// How many ready replicas the goals lack, which old ones must make up for.
struct AvailabilityBudget {
    missing: u64,
    /// The same if the newest revision does not count. One that has only just become Ready may yet crash.
    missing_proven: u64,
}

impl AvailabilityBudget {
    fn of(desired: &Desired<'_>, rollout: Option<&Rollout<'_>>, clusters: &[Cluster<'_>]) -> Self {
        // Its turn may be about to add a share for one that it has lost, or must wait until it is valid.
        let Some(application) = desired.application.filter(|_| !desired.is_being_decided) else {
            return Self { missing: u64::MAX, missing_proven: u64::MAX };
        };
        // A share that never fails over must not hold up the others for as long as its cluster is unreachable.
        let trusts_unreachable = !application.fails_over(desired.spec);
        let wanted = wanted_in_all(desired, clusters);
        let mut budget = Self { missing: wanted, missing_proven: wanted };
        for cluster in clusters {
            let ready =
                surely_ready(cluster, trusts_unreachable).min(cluster.wanted().unwrap_or(0));
            budget.count(ready, !rollout.is_some_and(|it| it.is_unproven_on(cluster)));
        }
        budget
    }

    fn count(&mut self, ready: u32, is_proven: bool) {
        self.missing = self.missing.saturating_sub(ready.into());
        if is_proven {
            self.missing_proven = self.missing_proven.saturating_sub(ready.into());
        }
    }
}

/// Stops the surplus replicas that are not needed to keep as many ready as are wanted, in a move and in a scale-down alike.
pub(crate) fn stop_surplus(
    context: &Context<'_>,
    rollout: Option<&Rollout<'_>>,
    clusters: &mut [Cluster<'_>],
) {
    let Context { fleet, desired, now, .. } = *context;
    for cluster in clusters.iter_mut().filter(|it| it.commitment.is_listed()) {
        if desired.is_reported || !has_surplus(cluster) {
            cluster.commitment.until = None;
        }
    }
    if !clusters.iter().any(has_surplus) {
        return;
    }
    let is_scaled_down = is_scaled_down(&desired, clusters);
    let is_given_up = desired.acknowledged == Some(HoldReason::NoReplacement)
        && clusters.iter().all(|it| it.goal.is_none());
    let only_decides = desired.application.is_some_and(|it| it.revision.is_none());
    let mut budget = AvailabilityBudget::of(&desired, rollout, clusters);
    let mut old: Vec<_> = clusters.iter_mut().filter(|it| has_surplus(it)).collect();
    let is_unproven = |cluster: &Cluster<'_>| rollout.is_some_and(|it| it.is_unproven_on(cluster));
    old.sort_by_key(|it| (surely_ready(it, false) == 0, is_unproven(it), fleet.position(it.slot)));
    for cluster in old {
        let (wanted, floor) = (cluster.wanted(), cluster.wanted().unwrap_or(0));
        if cluster.awaits_handover && !is_forced(context, cluster) {
            cluster.wait_for(WaitReason::Handover);
            continue;
        }
        let is_listed = cluster.commitment.is_listed();
        let is_timed = is_listed && !desired.is_reported;
        let is_dispensable = if is_listed {
            is_given_up || (is_timed && !overlaps(context, cluster, is_scaled_down))
        } else {
            only_decides
        };
        let serving = if is_dispensable || is_forced(context, cluster) {
            0
        } else if desired.replacement.is_some_and(|it| it.is_on(fleet.key(cluster.slot))) {
            // Unready replicas that are being replaced may recover sooner than their replacements start.
            cluster.commitment.replicas
        } else {
            perhaps_ready(cluster, now)
        };
        let is_behind = rollout.is_some_and(|it| it.is_behind(cluster));
        let missing = match rollout {
            Some(rollout) if is_outgrown(context, rollout, cluster) => u64::MAX,
            _ if is_behind => budget.missing_proven,
            // Its surplus need not make up for its own share: if any of that is ready, so is the share.
            _ if is_listed => budget
                .missing
                .saturating_sub(floor.saturating_sub(surely_ready(cluster, false)).into()),
            _ => budget.missing,
        };
        let mut kept = serving.saturating_sub(floor).min(missing.try_into().unwrap_or(u32::MAX));
        if kept == 0 && is_listed {
            // It keeps its capacity until it is reported gone.
            cluster.commitment.shrink_to(Some(floor));
            cluster.commitment.until = None;
            continue;
        } else if kept == 0 {
            cluster.commitment.shrink_to(wanted);
            continue;
        }
        if !desired.spec.division.mode.divides() && wanted.is_none() {
            kept = cluster.commitment.replicas;
        }
        budget.count(
            surely_ready(cluster, false).saturating_sub(floor).min(kept),
            !is_unproven(cluster),
        );
        cluster.commitment.shrink_to(Some(floor + kept));
        cluster.wait_for(if is_timed { WaitReason::Overlap } else { WaitReason::Replacement });
    }
}

/// Whether a divided placement only asks for fewer replicas, with no move under way.
fn is_scaled_down(desired: &Desired<'_>, clusters: &[Cluster<'_>]) -> bool {
    let before: u64 = clusters.iter().map(|it| u64::from(it.last_decided)).sum();
    desired.spec.division.mode.divides()
        && desired.application.is_some()
        && wanted_in_all(desired, clusters) < before
        && clusters.iter().all(|it| {
            it.goal.map_or(0, |goal| goal.replicas).max(it.commitment.replicas) <= it.last_decided
        })
}

/// Whether a cluster on which nobody reports keeps its surplus, which it does for a fixed time in a move.
fn overlaps(context: &Context<'_>, cluster: &mut Cluster<'_>, is_scaled_down: bool) -> bool {
    let (spec, wanted) = (context.desired.spec, cluster.wanted());
    if is_scaled_down || (wanted.is_some() && !spec.division.mode.divides()) {
        return false;
    }
    let stated = spec.overlap_seconds.map(|it| Duration::from_secs(it.unsigned_abs()));
    let overlap = stated.unwrap_or(context.settings.overlap);
    // Replicas that have only now lost their place get the whole time.
    let running = cluster.commitment.until.filter(|_| wanted.unwrap_or(0) >= cluster.last_decided);
    let until = running.unwrap_or(after(context.now, overlap));
    cluster.commitment.until = Some(until);
    context.now < until && !overlap.is_zero()
}
