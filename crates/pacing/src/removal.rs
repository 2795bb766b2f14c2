//! What waits for no replacement: evicted replicas, and Jobs that have ended.

use std::time::Duration;

use berth_placement_api::{Resources, Timestamp};

use crate::{Cluster, Commitment, Context, Eviction, Running, WaitReason, after};

/// How long an ended Job stays if it sets no `ttlSecondsAfterFinished`.
const RETAINED_FOR: Duration = Duration::from_hours(24);

pub(crate) fn evict(cluster: &mut Cluster<'_>, is_suspended: bool) {
    let left = match cluster.eviction {
        Some(Eviction::Expelled) => return cluster.commitment.withdraw(),
        Some(Eviction::Preempted(left)) => left,
        // It was suspended when it was preempted, or has been cut already.
        None if cluster.commitment.preempted => cluster.last_decided,
        None => return,
    };
    let (wanted, commitment) = (cluster.wanted(), &mut cluster.commitment);
    let (left, is_delivered) = (left.max(wanted.unwrap_or(0)), commitment.revision.is_some());
    commitment.preempted |= is_delivered && commitment.replicas > left;
    if !is_suspended || !is_delivered {
        commitment.shrink_to((wanted.is_some() || left > 0).then_some(left));
    }
}

/// Frees the capacity of Jobs that have ended, and leaves them on their cluster until their time is up.
pub(crate) fn retain_ended_jobs(context: &Context<'_>, cluster: &mut Cluster<'_>) {
    if cluster.commitment.revision.is_none() || cluster.goal.is_some() {
        return;
    }
    // One that took on more completions after it had ended is running, even if it has lost them again.
    let has_ended = cluster.commitment.is_retained()
        || cluster.observation.last().is_some_and(Running::has_ended);
    let is_draining = || context.fleet.target(cluster.slot).is_some_and(|it| it.spec.draining);
    match retained_until(context, cluster).filter(|_| has_ended) {
        Some(until) if context.now < until && !is_draining() => {
            let Commitment { replicas, revision, apis, .. } =
                std::mem::take(&mut cluster.commitment);
            cluster.commitment = Commitment {
                replicas,
                revision,
                apis,
                until: Some(until),
                ..Commitment::default()
            };
            cluster.wait = Some(WaitReason::Retained);
        }
        Some(_) => {
            cluster.commitment.resources = Resources::default();
            cluster.commitment.withdraw();
        }
        None if cluster.commitment.is_retained() => cluster.commitment.withdraw(),
        None => {}
    }
}

/// Until when the placement's Jobs stay on a cluster, if they have ended there.
fn retained_until(context: &Context<'_>, cluster: &Cluster<'_>) -> Option<Timestamp> {
    let ended_at =
        context.desired.jobs?.share(context.fleet.key(cluster.slot))?.ended_at.as_ref()?.0;
    let jobs = context.desired.application.into_iter().flat_map(|it| &it.jobs);
    let ttls = jobs.map(|job| {
        job.ttl_seconds.map_or(RETAINED_FOR, |it| Duration::from_secs(it.unsigned_abs()))
    });
    Some(after(ended_at, ttls.max().unwrap_or(RETAINED_FOR)))
}
