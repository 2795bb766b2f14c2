//! What is wrong with placements, counted from their statuses under a fixed set of reasons.

use std::collections::BTreeMap;

use berth_placement_api::conditions::{FAILOVER_PAUSED, READY, SCHEDULED, find, holds};
use berth_placement_api::{PlacementPhase, WorkloadPlacementStatus};

const NOT_SCHEDULED: &str = "NotScheduled";
const OTHER: &str = "Other";

/// Each label from the worst, and the reasons that it stands for besides its own name.
///
/// A member may give any reason, and a label must have few values.
const LABELS: [(&str, &[&str]); 16] = [
    ("Cycle", &[]),
    (
        "Refused",
        &[
            "BindingRefused",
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
            "CrashLoopBackOff",
            "CreateContainerConfigError",
            "Error",
            "Failed",
            "FailedCreate",
            "OOMKilled",
            "ProgressDeadlineExceeded",
        ],
    ),
    ("Unschedulable", &[]),
    ("NotPublished", &["CopyRefused", "NameTaken", "NamespaceNotAllowed"]),
    (OTHER, &[]),
    ("WaitingForRoom", &[]),
    ("WaitingForReplacement", &[]),
    ("Rollout", &[]),
    (
        "Starting",
        &[
            "ContainerCreating",
            "Delivering",
            "NotObserved",
            "PodInitializing",
            "PodsNotReady",
            "Reconciling",
            "RollingOut",
        ],
    ),
    ("Removing", &["Deleting", "Stopping", "WaitingForRemoval"]),
    ("TargetNotReady", &[FAILOVER_PAUSED, "TargetGone", "TargetUnknown"]),
    ("Overlap", &[]),
    ("Suspended", &[]),
    (NOT_SCHEDULED, &[]),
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

impl Troubles {
    pub(crate) fn count<'a>(statuses: impl Iterator<Item = &'a WorkloadPlacementStatus>) -> Self {
        let zeros = BTreeMap::from(LABELS.map(|(label, _)| (label, 0)));
        let mut all = Self { not_ready: zeros.clone(), leaving: zeros, down: 0 };
        for status in statuses {
            let leaving = status.decision.as_ref().map_or(&[][..], |it| &it.leaving);
            if let Some(worst) = leaving.iter().map(|it| rank(&it.reason)).min() {
                *all.leaving.entry(LABELS[worst].0).or_default() += 1;
            }
            if holds(&status.conditions, READY) {
                continue;
            }
            let reason = find(&status.conditions, READY).map_or("", |it| &it.reason);
            let is_deleted = reason == "Deleting";
            let is_placed = is_deleted || holds(&status.conditions, SCHEDULED);
            let label = if is_placed { LABELS[rank(reason)].0 } else { NOT_SCHEDULED };
            *all.not_ready.entry(label).or_default() += 1;

            let wants = !is_deleted
                && status.phase != Some(PlacementPhase::Completed)
                && status.wanted_replicas.or(status.replicas) > Some(0);
            // In a move, the old replicas serve. One that only decides has no count.
            let has_none =
                status.ready_replicas == Some(0) && leaving.iter().all(|it| it.ready_replicas == 0);
            all.down += u64::from(wants && has_none);
        }
        all
    }
}

/// The place in `LABELS` of a reason's label.
fn rank(reason: &str) -> usize {
    let place = |it| LABELS.iter().position(|(label, more)| *label == it || more.contains(&it));
    place(reason).or_else(|| place(OTHER)).unwrap_or_default()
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
