//! What a tenant is told.

use std::fmt;

use super::resource::{is_default, parts, words};
use crate::{Condition, RolloutProgress, Selection, WorkspacePath};

parts! {
    /// Where a placement runs, and how it fares.
    pub struct WorkloadPlacementStatus {
        /// The state in a word. Programs read the conditions.
        #[serde(default, skip_serializing_if = "is_default")]
        pub phase: Option<PlacementPhase>,
        /// The generation that this describes.
        #[serde(default, skip_serializing_if = "is_default")]
        pub observed_generation: Option<i64>,
        /// The revision of the manifests that this describes.
        #[serde(default, skip_serializing_if = "is_default")]
        pub revision: Option<String>,
        /// The replicas that it asks for: in all if it divides, and else on each target.
        #[serde(default, skip_serializing_if = "is_default")]
        pub wanted_replicas: Option<i64>,
        /// How many targets hold a share.
        #[serde(default, skip_serializing_if = "is_default")]
        pub clusters: Option<i64>,
        /// The replicas on all targets together.
        #[serde(default, skip_serializing_if = "is_default")]
        pub replicas: Option<i64>,
        /// Those of them that are ready.
        #[serde(default, skip_serializing_if = "is_default")]
        pub ready_replicas: Option<i64>,
        /// A summary of the decision.
        #[serde(default, skip_serializing_if = "is_default")]
        pub decision: Option<DecisionSummary>,
        /// The objects that it runs, if it has selectors. A decision that was lost is rebuilt with them.
        #[serde(default, skip_serializing_if = "is_default")]
        pub selection: Option<Selection>,
        /// How far the revision that is being rolled out has proven itself.
        #[serde(default, skip_serializing_if = "is_default")]
        pub rollout: Option<RolloutProgress>,
        /// What is allowed, but is probably not meant, such as a reference to a Secret that the hub lacks.
        #[serde(default, skip_serializing_if = "is_default")]
        pub warnings: Vec<String>,
        /// Scheduled, Applied, Compliant, Ready, Held, Stalled and Published.
        #[serde(default, skip_serializing_if = "is_default")]
        pub conditions: Vec<Condition>,
    }

    /// A summary of a decision.
    pub struct DecisionSummary {
        /// The chosen targets.
        #[serde(default)]
        pub clusters: Vec<ClusterSummary>,
        /// The targets that have lost their share, and still run replicas.
        #[serde(default, skip_serializing_if = "is_default")]
        pub leaving: Vec<ClusterSummary>,
    }

    /// What runs on one target.
    pub struct ClusterSummary {
        /// The target's workspace.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// The target's name.
        pub cluster_name: String,
        /// The replicas that it was given.
        #[serde(default)]
        pub replicas: i32,
        /// Those of them that are ready.
        #[serde(default)]
        pub ready_replicas: i32,
        /// Why it does not run as decided yet, as one CamelCase word. It is empty if it does.
        #[serde(default, skip_serializing_if = "is_default")]
        pub reason: String,
        /// The same for people, in the member's own words if it has any.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: String,
    }
}

words! {
    /// The state of a placement, in a word.
    pub enum PlacementPhase {
        /// It has not been decided yet.
        #[default]
        Pending,
        /// It has all that it asks for.
        Scheduled,
        /// It holds a share, but not what it asks for.
        Degraded,
        /// It holds nothing.
        Unschedulable,
        /// It must be edited. It keeps what it holds.
        Invalid,
        /// Its Jobs have finished, and it holds nothing any more.
        Completed,
        /// Its Jobs have ended and at least one has failed. It holds nothing any more.
        Failed,
    }
}

impl fmt::Display for PlacementPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
