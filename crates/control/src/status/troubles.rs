//! What is wrong with placements, counted from their statuses under a fixed set of reasons.

use std::collections::BTreeMap;

use berth_placement_api::conditions::{
    ALLOCATION_LOST, FAILOVER_PAUSED, NOT_REPORTED, READY, RETAINED, SCHEDULED, find, holds,
};
use berth_placement_api::{HoldReason, PlacementPhase, WorkloadPlacementStatus};

const NOT_SCHEDULED: &str = "NotScheduled";
const OTHER: &str = "Other";
const HELD: &str = "Held";
const ROLLOUT: &str = "Rollout";

/// Each label from the worst, and the reasons that it stands for besides its own name.
///
/// A member may give any reason, and a label must have few values.
const LABELS: [(&str, &[&str]); 17] = [
    ("Cycle", &[]),
    (
        "Refused",
        &[
            ALLOCATION_LOST,
            "AllocationRefused",
            "Conflict",
            "Contested",
            "Forbidden",
            "Invalid",
            "NoSyncer",
            "NotServed",
            "PolicyDenied",
            "SecretMissing",
            "Undeliverable",
        ],
    ),
    ("ImagePull", &["ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff", "InvalidImageName"]),
    (
        "Failing",
        &[
            "ApplicationError",
            "CrashLoopBackOff",
            "CreateContainerConfigError",
            "Degraded",
            "Error",
            "Failed",
            "FailedCreate",
            "OOMKilled",
            "ProgressDeadlineExceeded",
        ],
    ),
    ("Unschedulable", &[]),
    ("NotPublished", &["CopyRefused", "NameTaken", "NamespaceNotAllowed"]),
    (HELD, &[]),
    (OTHER, &[]),
    ("WaitingForRoom", &[]),
    ("WaitingForReplacement", &["WaitingForHandover"]),
    (ROLLOUT, &[]),
    (
        "Starting",
        &[
            "ContainerCreating",
            "Delivering",
            "NotObserved",
            "PodInitializing",
            "PodsNotReady",
            "Progressing",
            "Reconciling",
            "RollingOut",
        ],
    ),
    ("Removing", &["Deleting", "Stopping", "WaitingForRemoval"]),
    ("TargetNotReady", &[FAILOVER_PAUSED, "TargetGone", "TargetUnknown"]),
    ("Overlap", &[]),
    ("Suspended", &[]),
    (NOT_SCHEDULED, &["EarlierRevision"]),
];

/// How many placements are in trouble. Every reason is listed, also with a count of 0.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Troubles {
    /// Those that are not Ready, by reason.
    pub not_ready: BTreeMap<&'static str, u64>,
    /// Those that are still leaving a cluster, by the worst reason of any such cluster.
    pub leaving: BTreeMap<&'static str, u64>,
    /// Those that want replicas, and have none that is known to be ready.
    pub down: u64,
}

/// What is wrong with one placement, by label.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trouble {
    pub(crate) not_ready: Option<&'static str>,
    pub(crate) leaving: Option<&'static str>,
    pub(crate) is_down: bool,
    /// Whether its Jobs have ended, so that nothing more is to be expected of it.
    pub(crate) has_ended: bool,
}

impl Trouble {
    pub(crate) fn of(status: &WorkloadPlacementStatus) -> Self {
        let leaving = status.decision.iter().flat_map(|it| &it.leaving);
        let mut leaving = leaving.filter(|it| it.reason != RETAINED);
        let worst = leaving.clone().map(|it| rank(&it.reason)).min();
        let reason = find(&status.conditions, READY).map_or("", |it| &it.reason);
        let is_ready = holds(&status.conditions, READY) || reason == NOT_REPORTED;
        let is_deleted = reason == "Deleting";
        let has_ended = !is_deleted
            && matches!(status.phase, Some(PlacementPhase::Completed | PlacementPhase::Failed));
        let is_placed = is_deleted || has_ended || holds(&status.conditions, SCHEDULED);
        let wants =
            !is_deleted && !has_ended && status.wanted_replicas.or(status.replicas) > Some(0);
        // In a move, the old replicas serve. One on which nobody reports has no count.
        let has_none = status.ready_replicas == Some(0) && leaving.all(|it| it.ready_replicas == 0);
        Self {
            not_ready: (!is_ready)
                .then(|| if is_placed { LABELS[rank(reason)].0 } else { NOT_SCHEDULED }),
            leaving: worst.map(|it| LABELS[it].0),
            is_down: !is_ready && wants && has_none,
            has_ended,
        }
    }
}

impl Troubles {
    pub(crate) fn count<'a>(statuses: impl Iterator<Item = &'a WorkloadPlacementStatus>) -> Self {
        let mut all = Self { not_ready: zeros(), leaving: zeros(), down: 0 };
        for trouble in statuses.map(Trouble::of) {
            for (counts, label) in
                [(&mut all.not_ready, trouble.not_ready), (&mut all.leaving, trouble.leaving)]
            {
                if let Some(label) = label {
                    *counts.entry(label).or_default() += 1;
                }
            }
            all.down += u64::from(trouble.is_down);
        }
        all
    }
}

/// A zero for every label.
pub(crate) fn zeros() -> BTreeMap<&'static str, u64> {
    BTreeMap::from(LABELS.map(|(label, _)| (label, 0)))
}

/// Whether a label is one that a healthy placement has on its way.
pub(crate) fn is_ordinary(label: &str) -> bool {
    ["WaitingForRoom", "WaitingForReplacement", ROLLOUT, "Starting", "Removing"].contains(&label)
}

/// The place in `LABELS` of a reason's label.
fn rank(reason: &str) -> usize {
    let place = |it| LABELS.iter().position(|(label, more)| *label == it || more.contains(&it));
    let unlisted = || match HoldReason::named(reason) {
        Some(hold) if hold.is_timed() => ROLLOUT,
        Some(_) => HELD,
        None => OTHER,
    };
    place(reason).or_else(|| place(unlisted())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use berth_placement_api::{ClusterSummary, Condition, DecisionSummary};

    use super::*;

    /// Of a scheduled placement of two replicas.
    fn status(reason: &str, ready: i64, leaving: &[(&str, i32)]) -> WorkloadPlacementStatus {
        let mut status = WorkloadPlacementStatus::default();
        status.conditions = vec![
            Condition::new(SCHEDULED, Some(true), SCHEDULED, ""),
            Condition::new(READY, Some(reason == READY), reason, ""),
        ];
        (status.wanted_replicas, status.ready_replicas) = (Some(2), Some(ready));
        let mut decision = DecisionSummary::default();
        for &(reason, ready) in leaving {
            let mut cluster = ClusterSummary::default();
            (cluster.reason, cluster.ready_replicas) = (reason.to_owned(), ready);
            decision.leaving.push(cluster);
        }
        status.decision = Some(decision);
        status
    }

    #[test]
    fn every_reason_counts_under_one_of_a_fixed_set() {
        let all = Troubles::count(
            [
                status(READY, 2, &[("Stopping", 0)]),
                status(READY, 2, &[(RETAINED, 0)]),
                status("ImagePullBackOff", 1, &[]),
                status("ErrImagePull", 1, &[]),
                status("MadeUpByAMember", 1, &[]),
                status("Cycle", 0, &[("WaitingForReplacement", 1), ("Cycle", 1)]),
                WorkloadPlacementStatus::default(),
            ]
            .iter(),
        );
        let counted = |mut counts: BTreeMap<&'static str, u64>| {
            assert_eq!(counts.len(), LABELS.len());
            counts.retain(|_, count| *count > 0);
            Vec::from_iter(counts)
        };
        assert_eq!(
            counted(all.not_ready),
            [("Cycle", 1), ("ImagePull", 2), (NOT_SCHEDULED, 1), (OTHER, 1)]
        );
        assert_eq!(counted(all.leaving), [("Cycle", 1), ("Removing", 1)]);
    }

    #[test]
    fn a_placement_is_down_only_if_it_wants_replicas_and_none_serves() {
        let down = |status| Troubles::count([status].iter()).down;
        let crashing = || status("CrashLoopBackOff", 0, &[]);
        assert_eq!(down(crashing()), 1);
        let (mut only_decides, mut scaled_to_zero) = (crashing(), crashing());
        only_decides.ready_replicas = None;
        scaled_to_zero.wanted_replicas = Some(0);
        for status in [
            only_decides,
            scaled_to_zero,
            status("CrashLoopBackOff", 1, &[]),
            status("PodsNotReady", 0, &[("WaitingForReplacement", 2)]),
            status("Deleting", 0, &[]),
            status(READY, 0, &[]),
        ] {
            assert_eq!(down(status.clone()), 0, "{status:?}");
        }
    }
}
