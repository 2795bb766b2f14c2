//! What berth decided.

use std::collections::BTreeMap;

use super::resource::{is_default, parts, resource};
use crate::{PlacementKey, ResourceList, WorkspacePath};

resource! {
    /// Where the replicas of one placement go, and what is reserved for them.
    PlacementDecision, "placement.kcp.io", "placementdecisions", NamespaceResourceScope,
    PlacementDecisionSpec
}

impl PlacementDecision {
    /// The placement that it belongs to, given the workspace that it is kept in.
    pub fn placement(&self, workspace: &WorkspacePath) -> PlacementKey {
        match &self.spec.placement_ref {
            Some(placement) => placement.key(),
            None => PlacementKey::of(workspace, &self.metadata),
        }
    }
}

parts! {
    /// The ledger's record of one placement.
    pub struct PlacementDecisionSpec {
        /// Its placement. The default is the one with its own workspace, namespace and name.
        #[serde(default, skip_serializing_if = "is_default")]
        pub placement_ref: Option<PlacementRef>,
        /// Rises with every write by a running Planner, which so tells a late echo from news.
        #[serde(default, skip_serializing_if = "is_default")]
        pub sequence: Option<i64>,
        /// The term of the leader that wrote it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub term: Option<i64>,
        /// The shares, by workspace and name.
        #[serde(default)]
        pub clusters: Vec<ClusterShare>,
        /// The API versions to deliver, on every target that lists no exception.
        #[serde(default, skip_serializing_if = "is_default")]
        pub apis: Vec<NegotiatedApi>,
        /// The placements that displaced this one.
        #[serde(default, skip_serializing_if = "is_default")]
        pub preempted_by: Vec<PlacementRef>,
        /// Targets that hold no share, because they could not run enough of it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub room_limits: Vec<RoomLimit>,
    }

    /// A WorkloadPlacement anywhere on the hub.
    pub struct PlacementRef {
        /// Its workspace. The default is root.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// Its namespace.
        pub namespace: String,
        /// Its name.
        pub name: String,
        /// Its uid, which tells it from a later placement of the same name.
        #[serde(default, skip_serializing_if = "is_default")]
        pub uid: Option<String>,
    }

    /// What one placement holds on one target.
    pub struct ClusterShare {
        /// The target's workspace. The default is root.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// The target's name.
        pub cluster_name: String,
        /// The target's uid, which tells it from a later target of the same name.
        #[serde(default, skip_serializing_if = "is_default")]
        pub cluster_uid: Option<String>,
        /// The replicas that run there.
        #[schemars(range(min = 0, max = 1_000_000))]
        pub replicas: i32,
        /// 100 when every target has all the replicas, and else its percentage of them.
        #[schemars(range(min = 0, max = 100))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub weight: Option<i32>,
        /// What is reserved. Without it, that is today's demand for these replicas.
        #[serde(default, skip_serializing_if = "is_default")]
        pub resources: Option<ResourceList>,
        /// The revision of the manifests that it was reserved for.
        #[serde(default, skip_serializing_if = "is_default")]
        pub revision: Option<String>,
        /// The most replicas that the cluster proved able to run.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub room_limit: Option<i32>,
        /// The API versions in which this target differs from the decision's.
        #[serde(default, skip_serializing_if = "is_default")]
        pub apis: Vec<NegotiatedApi>,
        /// The target's score when it was chosen, in thousandths. The best 20 targets have one.
        #[schemars(range(min = 0, max = 100_000))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub milli_score: Option<i32>,
        /// What each scorer gave, in thousandths.
        #[serde(default, skip_serializing_if = "is_default")]
        pub milli_scores: BTreeMap<String, i32>,
    }

    /// The version in which a kind is delivered.
    #[derive(Eq, PartialOrd, Ord)]
    pub struct NegotiatedApi {
        /// The API group, which is empty for the core group.
        #[serde(default)]
        pub group: String,
        /// The kind.
        pub kind: String,
        /// The version.
        pub version: String,
    }

    /// The most replicas that a target proved able to run.
    pub struct RoomLimit {
        /// The target's workspace. The default is root.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// The target's name.
        pub cluster_name: String,
        /// The limit.
        #[schemars(range(min = 0))]
        pub room_limit: i32,
    }
}

impl PlacementRef {
    /// The placement's identity.
    pub fn key(&self) -> PlacementKey {
        PlacementKey::new(&self.workspace, &self.namespace, &self.name)
    }
}

impl From<&PlacementKey> for PlacementRef {
    fn from(key: &PlacementKey) -> Self {
        Self {
            workspace: key.workspace.clone(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            uid: None,
        }
    }
}

impl NegotiatedApi {
    /// This kind in this version.
    pub fn new(group: &str, kind: &str, version: &str) -> Self {
        Self { group: group.to_owned(), kind: kind.to_owned(), version: version.to_owned() }
    }
}
