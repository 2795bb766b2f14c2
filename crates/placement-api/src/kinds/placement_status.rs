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
        /// The generation that this describes, or -1 until the controller has seen the placement.
        #[serde(default, skip_serializing_if = "is_default")]
        pub observed_generation: Option<i64>,
        /// The revision of the manifests that this describes. Editing a Workload or a Secret changes this, and not the generation.
        #[serde(default, skip_serializing_if = "is_default")]
        pub revision: Option<String>,
        /// The desired replicas: in total if it divides them, and otherwise on each cluster.
        #[serde(default, skip_serializing_if = "is_default")]
        pub wanted_replicas: Option<i64>,
        /// How many clusters hold a share.
        #[serde(default, skip_serializing_if = "is_default")]
        pub clusters: Option<i64>,
        /// The replicas on all clusters together.
        #[serde(default, skip_serializing_if = "is_default")]
        pub replicas: Option<i64>,
        /// The replicas that are ready.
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
        /// The chosen clusters.
        #[serde(default)]
        pub clusters: Vec<ClusterSummary>,
        /// The clusters that have lost their share, and still run replicas.
        #[serde(default, skip_serializing_if = "is_default")]
        pub leaving: Vec<ClusterSummary>,
    }

    /// What runs on one cluster.
    pub struct ClusterSummary {
        /// The cluster's workspace.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// The cluster's name.
        pub cluster_name: String,
        /// The replicas that it was given.
        #[serde(default)]
        pub replicas: i32,
        /// The replicas that are ready.
        #[serde(default)]
        pub ready_replicas: i32,
        /// Why it does not run as decided yet, as one CamelCase word. It is empty if it does.
        #[serde(default, skip_serializing_if = "is_default")]
        pub reason: String,
        /// The details, with the cluster's error message if there is one. Only the first 50 clusters have a message.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: String,
    }
}

words! {
    /// A summary of the placement's state, for people. Programs should read the conditions.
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
