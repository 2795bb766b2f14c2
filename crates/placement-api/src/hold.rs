//! The reasons for which berth holds a change back.

use std::fmt;

use crate::conditions::{HELD, find};
use crate::{Condition, PlacementKey};

/// A change that berth holds back.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeldBack {
    /// Why.
    pub reason: HoldReason,
    /// What is held back, in sentences that end with the command that releases it.
    pub message: String,
}

impl HeldBack {
    /// `what` is a sentence without its full stop, and `purpose` completes "To …, run:".
    pub fn new(
        reason: HoldReason,
        what: impl fmt::Display,
        purpose: &str,
        command: impl fmt::Display,
    ) -> Self {
        Self { reason, message: format!("{what}. To {purpose}, run: {command}") }
    }

    /// The holds that a Held condition lists. Its reason is that of its first line, and each further line starts with its own.
    pub fn listed_in(reason: &str, message: &str) -> Vec<Self> {
        let mut lines = message.lines();
        let first = (reason, lines.next().unwrap_or_default());
        let all = std::iter::once(first).chain(lines.filter_map(|it| it.split_once(": ")));
        all.filter_map(|(reason, message)| {
            Some(Self { reason: HoldReason::named(reason)?, message: message.to_owned() })
        })
        .collect()
    }

    /// The holds that these conditions list.
    pub fn among(conditions: &[Condition]) -> Vec<Self> {
        let held = find(conditions, HELD).filter(|it| it.status == "True");
        held.map(|it| Self::listed_in(&it.reason, &it.message)).unwrap_or_default()
    }

    /// One that an acknowledgement on the placement releases.
    pub fn of_placement(
        reason: HoldReason,
        key: &PlacementKey,
        what: impl fmt::Display,
        purpose: &str,
    ) -> Self {
        let flag = if reason.removes_workloads() { " --remove" } else { "" };
        let command =
            format_args!("berth acknowledge --placement {}/{}{flag}", key.namespace, key.name);
        Self::new(reason, what, purpose, command)
    }
}

/// Why berth holds a change back. Its name is the reason of a Held condition, of an event, and of a metric's label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum HoldReason {
    /// The hub is older than what a syncer has applied, as after a restore from a backup.
    HubRestored,
    /// A target's namespace on the hub was deleted, with its syncer's account.
    TargetNamespaceLost,
    /// The hub has lost the placement, as with its CRD, and its workloads keep running.
    Orphaned,
    /// Objects that it runs went with the Workload CRD.
    ManifestsLost,
    /// Objects that it runs are still on the hub, and no placement selects them any more.
    ObjectsUnselected,
    /// It has given up a workload, and the placement that selects that now cannot take it over.
    HandoverBlocked,
    /// The newest revision has failed on a cluster.
    RevisionFailed,
    /// The cluster that was to prove the newest revision has gone.
    RevisionUnproven,
    /// Unready replicas were replaced elsewhere, and their replacements are unready too.
    ReplacementFailed,
    /// Edits of the targets' labels or taints would drive shares off much of the fleet.
    TooManyTargetEdits,
    /// A policy has evicted as many shares as it may.
    TooManyEvictions,
    /// Its data is on a cluster that cannot take it.
    DataElsewhere,
    /// It is pinned to a cluster that is draining, unreachable, gone or no longer selected.
    Pinned,
    /// It must not run twice, and its cluster is unreachable.
    SingletonUnreachable,
    /// A rolling update has no free capacity for its extra pods.
    NoSurgeCapacity,
    /// A published copy keeps its last clusters, because there is no replacement.
    NoReplacement,
    /// An edit of a target's labels or taints waits until such edits have stopped.
    TargetEditsSettling,
    /// The first cluster of a rollout has not been Ready for long enough yet.
    Soaking,
}

impl HoldReason {
    /// Every reason, the most urgent first.
    pub const ALL: [Self; 18] = [
        Self::HubRestored,
        Self::TargetNamespaceLost,
        Self::Orphaned,
        Self::ManifestsLost,
        Self::ObjectsUnselected,
        Self::HandoverBlocked,
        Self::RevisionFailed,
        Self::RevisionUnproven,
        Self::ReplacementFailed,
        Self::TooManyTargetEdits,
        Self::TooManyEvictions,
        Self::DataElsewhere,
        Self::Pinned,
        Self::SingletonUnreachable,
        Self::NoSurgeCapacity,
        Self::NoReplacement,
        Self::TargetEditsSettling,
        Self::Soaking,
    ];

    /// The reason of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|reason| reason.to_string() == name)
    }

    /// The hold that a value of a placement's annotation `berth.dev/acknowledged` is for.
    pub fn acknowledged_by(value: &str) -> Option<Self> {
        Self::named(value.split_once('/')?.0)
    }

    /// Whether the hold ends by itself after a short time.
    pub fn is_timed(self) -> bool {
        matches!(self, Self::TargetEditsSettling | Self::Soaking)
    }

    /// Whether its release removes what runs.
    pub fn removes_workloads(self) -> bool {
        matches!(
            self,
            Self::Orphaned | Self::ManifestsLost | Self::ObjectsUnselected | Self::HandoverBlocked
        )
    }

    /// Whether an acknowledgement on the placement releases it.
    pub fn is_released_on_placement(self) -> bool {
        use HoldReason::{
            HandoverBlocked, ManifestsLost, NoReplacement, ObjectsUnselected, ReplacementFailed,
            RevisionFailed, RevisionUnproven, Soaking,
        };
        matches!(
            self,
            ManifestsLost
                | ObjectsUnselected
                | HandoverBlocked
                | RevisionFailed
                | RevisionUnproven
                | ReplacementFailed
                | NoReplacement
                | Soaking
        )
    }
}

impl fmt::Display for HoldReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The command that removes the workloads of a decision that is held as [`HoldReason::Orphaned`].
///
/// It is a patch, because a deletion can be a side effect, and so is never an order.
pub fn remove_orphaned_command(decision: &str) -> String {
    format!(
        "kubectl patch placementdecisions.placement.kcp.io -n {} {decision} --type merge \
         -p '{{\"spec\":{{\"orphaned\":false}}}}'",
        crate::layout::SYSTEM_NAMESPACE
    )
}
