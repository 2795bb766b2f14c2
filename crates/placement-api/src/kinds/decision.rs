//! What berth decided.

use std::collections::BTreeMap;

use super::resource::{is_default, parts, resource};
use crate::{JobRuns, ManifestRef, Replacement, RolloutProgress, Selection};
use crate::{PlacementKey, ResourceList, Time, WorkspacePath};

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
        /// A counter, used to ignore stale watch events.
        #[serde(default, skip_serializing_if = "is_default")]
        pub sequence: Option<i64>,
        /// The term of the leader that wrote it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub term: Option<i64>,
        /// The shares, by workspace and name.
        #[serde(default)]
        pub clusters: Vec<ClusterShare>,
        /// The API versions to deliver, on every cluster that lists no exception.
        #[serde(default, skip_serializing_if = "is_default")]
        pub apis: Vec<NegotiatedApi>,
        /// The placements that displaced this one.
        #[serde(default, skip_serializing_if = "is_default")]
        pub preempted_by: Vec<PlacementRef>,
        /// Clusters that hold no share, because they could not run enough of it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub room_limits: Vec<RoomLimit>,
        /// Clusters that hold no share any more, and may still run replicas.
        #[serde(default, skip_serializing_if = "is_default")]
        pub leaving: Vec<LeavingShare>,
        /// What clusters run on their way to what was decided. Those in the same state share an entry.
        #[serde(default, skip_serializing_if = "is_default")]
        pub interim: Vec<Interim>,
        /// The revision at which its Jobs finished. It is not planned again at that revision.
        #[serde(default, skip_serializing_if = "is_default")]
        pub completed: Option<String>,
        /// The value of the annotation berth.dev/rebalance that was last acted on.
        #[serde(default, skip_serializing_if = "is_default")]
        pub rebalanced: Option<String>,
        /// The shares that it has lost to policies, which count towards their eviction budgets.
        #[serde(default, skip_serializing_if = "is_default")]
        pub evictions: Vec<PolicyEvictions>,
        /// What its selectors have selected, so that an object which drops out by mistake keeps running.
        #[serde(default, skip_serializing_if = "is_default")]
        pub selection: Option<Selection>,
        /// The workloads with pods that its clusters may be running, so that one which passes to another placement is known.
        #[serde(default, skip_serializing_if = "is_default")]
        pub workloads: Vec<ManifestRef>,
        /// Those of them that it has given up, and that an acknowledgement lets stop before another placement runs them.
        #[serde(default, skip_serializing_if = "is_default")]
        pub released_workloads: Vec<ManifestRef>,
        /// Whether its placement was deleted in favour of another, which is to take over its workloads.
        #[serde(default, skip_serializing_if = "is_default")]
        pub has_successor: bool,
        /// How far the newest revision has proven itself, while some cluster runs another.
        #[serde(default, skip_serializing_if = "is_default")]
        pub rollout: Option<RolloutProgress>,
        /// The cluster whose unready replicas are being replaced elsewhere.
        #[serde(default, skip_serializing_if = "is_default")]
        pub replacement: Option<Replacement>,
        /// Which of its Jobs have ended, and where.
        #[serde(default, skip_serializing_if = "is_default")]
        pub jobs: Option<JobRuns>,
        /// The value of the annotation berth.dev/acknowledged that was last acted on.
        #[serde(default, skip_serializing_if = "is_default")]
        pub acknowledged: Option<String>,
        /// Whether its placement went with the WorkloadPlacement CRD. The next placement of that name takes over.
        #[serde(default, skip_serializing_if = "is_default")]
        pub orphaned: bool,
        /// The uid of the WorkloadPlacement CRD while its placement existed. If that differs, the placement went with it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub definition_uid: Option<String>,
        /// On kcp, the logical cluster of its placement. A workspace that is made again has another, and inherits nothing.
        #[serde(default, skip_serializing_if = "is_default")]
        pub logical_cluster: Option<String>,
        /// The uids of the placements from which it was taken over in that way.
        #[serde(default, skip_serializing_if = "is_default")]
        pub previous_uids: Vec<String>,
    }

    /// A cluster that has lost its share, and may still run replicas.
    pub struct LeavingShare {
        /// The cluster's workspace. The default is root.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// The cluster's name.
        pub cluster_name: String,
        /// The cluster's uid.
        #[serde(default, skip_serializing_if = "is_default")]
        pub cluster_uid: Option<String>,
        /// The index in `interim` of what it runs.
        #[schemars(range(min = 0))]
        pub interim: i32,
    }

    /// What a cluster may run for now. With no revision, nothing is delivered to it.
    #[expect(clippy::struct_excessive_bools, reason = "they are independent")]
    pub struct Interim {
        /// The replicas.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub replicas: i32,
        /// The revision of the manifests.
        #[serde(default, skip_serializing_if = "is_default")]
        pub revision: Option<String>,
        /// The version in which each kind is delivered.
        #[serde(default, skip_serializing_if = "is_default")]
        pub apis: Vec<NegotiatedApi>,
        /// The most that may be running there, stopping replicas included.
        #[serde(default, skip_serializing_if = "is_default")]
        pub resources: ResourceList,
        /// The replicas that those resources are enough for, if that is more.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub sized_for: i32,
        /// Whether all is being removed, and the cluster has not reported it gone.
        #[serde(default, skip_serializing_if = "is_default")]
        pub withdrawn: bool,
        /// Whether pods of an earlier revision may be left.
        #[serde(default, skip_serializing_if = "is_default")]
        pub mixed: bool,
        /// Whether the rollout stops while this cluster is not Ready.
        #[serde(default, skip_serializing_if = "is_default")]
        pub on_trial: bool,
        /// Whether it was unhealthy before it got this revision, so that it says nothing about the revision.
        #[serde(default, skip_serializing_if = "is_default")]
        pub was_unhealthy: bool,
        /// Whether a placement of higher priority has preempted it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub preempted: bool,
        /// When the cluster stops being listed: for a decision-only placement, and for Jobs that have ended.
        #[serde(default, skip_serializing_if = "is_default")]
        pub until: Option<Time>,
    }

    /// What one generation of a policy has evicted of one placement.
    pub struct PolicyEvictions {
        /// The policy's workspace. The default is root.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// The policy's name.
        pub policy: String,
        /// Its uid.
        #[serde(default, skip_serializing_if = "is_default")]
        pub uid: Option<String>,
        /// Its generation.
        #[serde(default, skip_serializing_if = "is_default")]
        pub generation: i64,
        /// The shares that this placement lost.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub shares: i32,
        /// The shares of all placements under the policy when it began to evict.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub out_of: i32,
        /// When it last lost one.
        #[serde(default, skip_serializing_if = "is_default")]
        pub at: Option<Time>,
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

    /// What one placement holds on one cluster.
    pub struct ClusterShare {
        /// The cluster's workspace. The default is root.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// The cluster's name.
        pub cluster_name: String,
        /// The cluster's uid, which tells it from a later cluster of the same name.
        #[serde(default, skip_serializing_if = "is_default")]
        pub cluster_uid: Option<String>,
        /// The replicas that run there.
        #[schemars(range(min = 0, max = 1_000_000))]
        pub replicas: i32,
        /// 100 when every cluster has all the replicas, and else its percentage of them.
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
        /// When that limit ends.
        #[serde(default, skip_serializing_if = "is_default")]
        pub room_limit_until: Option<Time>,
        /// If the cluster may not run just this share yet: the index in the decision's `interim` of what it runs.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub interim: Option<i32>,
        /// The API versions in which this cluster differs from the decision's.
        #[serde(default, skip_serializing_if = "is_default")]
        pub apis: Vec<NegotiatedApi>,
        /// The cluster's score when it was chosen, in thousandths. The best 20 clusters have one.
        #[schemars(range(min = 0, max = 100_000))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub milli_score: Option<i32>,
        /// What each scorer gave, in thousandths.
        #[serde(default, skip_serializing_if = "is_default")]
        pub milli_scores: BTreeMap<String, i32>,
    }

    /// The version in which a kind is delivered.
    #[derive(Eq, PartialOrd, Ord, Hash)]
    pub struct NegotiatedApi {
        /// The API group, which is empty for the core group.
        #[serde(default)]
        pub group: String,
        /// The kind.
        pub kind: String,
        /// The version.
        pub version: String,
    }

    /// The most replicas that a cluster proved able to run.
    pub struct RoomLimit {
        /// The cluster's workspace. The default is root.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// The cluster's name.
        pub cluster_name: String,
        /// The limit.
        #[schemars(range(min = 0))]
        pub room_limit: i32,
        /// When it ends.
        #[serde(default, skip_serializing_if = "is_default")]
        pub until: Option<Time>,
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
