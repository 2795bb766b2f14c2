//! What a tenant wants.

use std::collections::BTreeMap;

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::resource::{is_default, parts, resource, words};
use crate::{
    IntOrString, LabelSelector, MaxClusters, ResourceList, Rule, Toleration,
    WorkloadPlacementStatus, WorkspacePath,
};

resource! {
    /// Which workloads to run, where they may go, and on how many clusters.
    WorkloadPlacement, "placement.kcp.io", "workloadplacements", NamespaceResourceScope,
    WorkloadPlacementSpec, WorkloadPlacementStatus
}

parts! {
    /// What a tenant wants. Every field is optional.
    pub struct WorkloadPlacementSpec {
        /// The objects to place, by kind and name. They are in this namespace, or cluster-scoped.
        #[serde(default, skip_serializing_if = "is_default")]
        pub workloads: Vec<ObjectRef>,
        /// The objects of this namespace to place, by label. An empty selector takes all.
        #[serde(default, skip_serializing_if = "is_default")]
        pub workload_selector: Option<LabelSelector>,
        /// The cluster-scoped objects to place, by label. It never takes Namespaces.
        #[serde(default, skip_serializing_if = "is_default")]
        pub cluster_scoped_selector: Option<LabelSelector>,
        /// The scaled workload, whose pods are the replicas. The default is the only selected Deployment, StatefulSet, ReplicaSet or ReplicationController. It may also name a Job, a CronJob or a custom object.
        #[serde(default, skip_serializing_if = "is_default")]
        pub scale_target: Option<ObjectRef>,
        /// Replaces the replica count of the scaled workload, from 0 to 1,000,000. With no scaled workload the default is 1.
        #[schemars(range(min = 0, max = 1_000_000))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub replicas: Option<i32>,
        /// The minimum requests of one replica.
        #[serde(default, skip_serializing_if = "is_default")]
        pub resource_requirements: Option<ResourceRequirements>,
        /// Versions of a kind that have the same schema as the manifests' own.
        #[serde(default, skip_serializing_if = "is_default")]
        pub compatible_versions: Vec<CompatibleVersions>,

        /// The workspaces whose clusters to use. The default is all that this workspace may use.
        #[serde(default, skip_serializing_if = "is_default")]
        pub workspaces: Option<WorkspaceScope>,
        /// The labels that a cluster must have.
        #[serde(default, skip_serializing_if = "is_default")]
        pub cluster_selector: Option<LabelSelector>,
        /// Groups of clusters in order of preference. A later tier takes only what the earlier ones cannot. A cluster in no tier is rejected.
        #[serde(default, skip_serializing_if = "is_default")]
        pub tiers: Vec<Tier>,
        /// The cluster taints that this placement tolerates.
        #[serde(default, skip_serializing_if = "is_default")]
        pub tolerations: Vec<Toleration>,
        /// Up to 64 CEL rules, which run after those of the policies.
        #[schemars(length(max = 64))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub rules: Vec<Rule>,
        /// Placements of this namespace to run beside.
        #[serde(default, skip_serializing_if = "is_default")]
        pub affinity: Vec<AffinityTerm>,
        /// Placements of this namespace to keep away from.
        #[serde(default, skip_serializing_if = "is_default")]
        pub anti_affinity: Vec<AffinityTerm>,
        /// Prefers clusters with a low latency to one location.
        #[serde(default, skip_serializing_if = "is_default")]
        pub latency: Option<Latency>,

        /// How clusters are ranked: BestFit (the default), Spread, Binpack, LeastLoaded, or a registered name.
        #[serde(default, skip_serializing_if = "is_default")]
        pub strategy: Option<String>,
        /// Clusters that score higher.
        #[serde(default, skip_serializing_if = "is_default")]
        pub preferences: Vec<Preference>,
        /// Replaces the weights of scorers, by name. 0 turns one off. The defaults are Resource 100, Affinity 80, Load 60 and Latency 40.
        #[serde(default, skip_serializing_if = "is_default")]
        pub score_weights: BTreeMap<String, i32>,

        /// How many clusters to use, and how far apart.
        #[serde(default, skip_serializing_if = "is_default")]
        pub constraints: Option<Constraints>,
        /// How the replicas are divided among the clusters.
        #[serde(default, skip_serializing_if = "is_default")]
        pub division: Division,

        /// The PlacementPriorityClass. Without one, the priority is 0.
        #[serde(default, skip_serializing_if = "is_default")]
        pub priority_class_name: Option<String>,
        /// Whether shares may move. The default is Pinned for what may hold data, and else Free.
        #[serde(default, skip_serializing_if = "is_default")]
        pub movement: Option<Movement>,
        /// Whether deleting the placement, or one of its volume claims or CRDs, also deletes that data.
        #[serde(default, skip_serializing_if = "is_default")]
        pub delete_data: bool,
        /// What becomes of the workloads when the placement is deleted. The default is Delete.
        #[serde(default, skip_serializing_if = "is_default")]
        pub deletion_policy: DeletionPolicy,
        /// What happens when a cluster is not Ready.
        #[serde(default, skip_serializing_if = "is_default")]
        pub failover: Failover,
        /// How a new revision reaches the clusters.
        #[serde(default, skip_serializing_if = "is_default")]
        pub rollout: Option<Rollout>,
        /// Changes to the manifests on some clusters.
        #[serde(default, skip_serializing_if = "is_default")]
        pub overrides: Vec<Override>,
        /// Stops the delivery of changes. The placement is still scheduled.
        #[serde(default, skip_serializing_if = "is_default")]
        pub suspend: bool,
        /// Copies of the decision to keep for other tools.
        #[serde(default, skip_serializing_if = "is_default")]
        pub publish: Vec<Publication>,
        /// For a decision-only placement: how long a move lists the old replicas. Readiness reports are then ignored.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub overlap_seconds: Option<i64>,
    }

    /// An object of the placement's own namespace, or a cluster-scoped one.
    pub struct ObjectRef {
        /// The group and the version. Only the group is compared, and without it any matches.
        #[serde(default, skip_serializing_if = "is_default")]
        pub api_version: Option<String>,
        /// The kind.
        pub kind: String,
        /// The name.
        pub name: String,
    }

    /// The minimum requests of one replica.
    pub struct ResourceRequirements {
        /// Raises a replica's request, resource by resource, and never lowers it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub requests: ResourceList,
    }

    /// Versions of one kind that have the same schema.
    pub struct CompatibleVersions {
        /// The API group, which is empty for the core group.
        #[serde(default)]
        pub group: String,
        /// The kind.
        pub kind: String,
        /// The versions that a manifest may be delivered as.
        pub versions: Vec<String>,
    }

    /// Some of the workspaces that a tenant may use.
    pub struct WorkspaceScope {
        /// These workspaces, and all below them.
        #[serde(default, skip_serializing_if = "is_default")]
        pub paths: Vec<WorkspacePath>,
        /// The labels that the cluster's own Workspace must have.
        #[serde(default, skip_serializing_if = "is_default")]
        pub selector: Option<LabelSelector>,
    }

    /// A group of clusters.
    pub struct Tier {
        /// The name of the group.
        #[serde(default, skip_serializing_if = "is_default")]
        pub name: String,
        /// Its clusters. A cluster belongs to the first tier that matches.
        pub selector: LabelSelector,
    }

    /// Other placements, and how near counts as beside them.
    pub struct AffinityTerm {
        /// The placements, among those of the same workspace and namespace.
        pub placement_selector: LabelSelector,
        /// A label. Clusters with the same value count as one place. The default is the cluster itself.
        #[serde(default, skip_serializing_if = "is_default")]
        pub topology_key: Option<String>,
        /// Makes the term a preference of this weight, from 1 to 100.
        #[schemars(range(min = 1, max = 100))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub weight: Option<i32>,
    }

    /// A place to be near.
    pub struct Latency {
        /// A key of the clusters' status.latencies.
        pub from: String,
        /// Rejects the clusters that are farther, or whose latency is unknown.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub max_milliseconds: Option<i32>,
    }

    /// Clusters that score higher.
    pub struct Preference {
        /// How much it counts, from 1 to 100.
        #[schemars(range(min = 1, max = 100))]
        pub weight: i32,
        /// The clusters.
        pub selector: LabelSelector,
    }

    /// How many clusters to use, and how far apart.
    pub struct Constraints {
        /// The minimum number of clusters. The default is 1.
        #[schemars(range(min = 1))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub min_clusters: Option<i32>,
        /// The maximum number of clusters, or All. The default is All when dividing, one for each zone under the Spread strategy, and otherwise 1.
        #[serde(default, skip_serializing_if = "is_default")]
        pub max_clusters: Option<MaxClusters>,
        /// The maximum number of replicas on one cluster.
        #[schemars(range(min = 1))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub max_replicas_per_cluster: Option<i32>,
        /// Up to 16 constraints on how the clusters are spread over failure domains.
        #[schemars(length(max = 16))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub spread: Vec<Spread>,
    }

    /// How the chosen clusters must lie over the values of one label.
    pub struct Spread {
        /// The label. A cluster without it is rejected.
        pub topology_key: String,
        /// The minimum number of different values of the label.
        #[schemars(range(min = 1))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub min_domains: Option<i32>,
        /// The maximum number of clusters with the same value.
        #[schemars(range(min = 1))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub max_per_domain: Option<i32>,
    }

    /// How the replicas are divided among the clusters.
    pub struct Division {
        /// The method. The default is Duplicate.
        #[serde(default, skip_serializing_if = "is_default")]
        pub mode: DivisionMode,
        /// Required under Weighted, and refused otherwise. A cluster has the weight of the first entry that matches it, and is excluded if none does.
        #[serde(default, skip_serializing_if = "is_default")]
        pub weights: Vec<TargetWeight>,
    }

    /// The weight of some clusters in a division.
    pub struct TargetWeight {
        /// The clusters.
        pub selector: LabelSelector,
        /// From 0, which excludes them, to 1,000,000.
        #[schemars(range(min = 0, max = 1_000_000))]
        pub weight: i32,
    }

    /// What happens when a cluster is not Ready.
    pub struct Failover {
        /// Whether replicas leave a cluster that is not Ready. The default is true, except for a singleton.
        #[serde(default, skip_serializing_if = "is_default")]
        pub enabled: Option<bool>,
        /// How long the cluster must be NotReady before they leave. The default is 60.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub after_seconds: Option<i64>,
        /// How long replicas may stay unready on one cluster before they are replaced elsewhere. The default is 300.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub unhealthy_seconds: Option<i64>,
        /// Returns to an earlier tier once that has been Ready, with free capacity, for this long. The default is never.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub failback_after_seconds: Option<i64>,
    }

    /// How a new revision reaches the clusters.
    pub struct Rollout {
        /// How many clusters are updated at a time after the first: a number, or a percentage, which is rounded down to at least 1. The default is 25%.
        #[serde(default, skip_serializing_if = "is_default")]
        pub max_unavailable: Option<IntOrString>,
        /// A cluster label whose values order the rollout. Whole numbers sort as numbers, and clusters without it come last. The default order is by workspace and name.
        #[serde(default, skip_serializing_if = "is_default")]
        pub order_by: Option<String>,
        /// How long the first cluster must stay Ready before the others follow. The default is 60, or the controller's `--soak`.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub soak_seconds: Option<i64>,
    }

    /// A change to one manifest on some clusters.
    pub struct Override {
        /// The clusters. The default is all.
        #[serde(default, skip_serializing_if = "is_default")]
        pub cluster_selector: Option<LabelSelector>,
        /// The manifest.
        pub object: ObjectRef,
        /// A JSON Patch. It may not change requests, replicas, or the object's identity.
        pub patch: Vec<PatchOperation>,
    }

    /// One operation of a JSON Patch (RFC 6902).
    pub struct PatchOperation {
        /// The operation.
        pub op: PatchOp,
        /// A JSON Pointer to the place that it works on.
        pub path: String,
        /// A JSON Pointer to the source of a move or a copy.
        #[serde(default, skip_serializing_if = "is_default")]
        pub from: Option<String>,
        /// The value to add, to replace with, or to test for.
        #[schemars(schema_with = "any_value")]
        #[serde(default, skip_serializing_if = "is_default")]
        pub value: Option<Value>,
    }

    /// A copy of the decision for another tool.
    pub struct Publication {
        /// The tool's format.
        pub format: PublicationFormat,
        /// Where to keep it. The default is the placement's own namespace, and any other must be one that berth's operator allows.
        #[serde(default, skip_serializing_if = "is_default")]
        pub namespace: Option<String>,
    }
}

words! {
    /// How the replicas are divided among the clusters.
    pub enum DivisionMode {
        /// Every chosen cluster gets all the replicas.
        #[default]
        Duplicate,
        /// Every candidate gets all the replicas, even a cordoned one. It is for add-ons.
        Everywhere,
        /// The chosen clusters get equal parts.
        Even,
        /// The parts follow the weights.
        Weighted,
        /// The parts follow each cluster's free capacity.
        Capacity,
        /// As few clusters as possible, the best filled first.
        Pack,
    }

    /// Whether a placement may move to other clusters. The default is Pinned if it may hold data, and otherwise Free.
    pub enum Movement {
        /// They may.
        #[default]
        Free,
        /// They stay where they are, because berth moves no data.
        Pinned,
    }

    /// What becomes of the workloads of a placement that is deleted.
    pub enum DeletionPolicy {
        /// They are removed from their clusters.
        #[default]
        Delete,
        /// They keep running, and berth no longer manages them.
        Orphan,
    }

    /// An operation of JSON Patch.
    #[serde(rename_all = "lowercase")]
    pub enum PatchOp {
        /// Adds or sets a value.
        #[default]
        Add,
        /// Removes a value.
        Remove,
        /// Replaces a value that is there.
        Replace,
        /// Moves a value.
        Move,
        /// Copies a value.
        Copy,
        /// Fails the patch unless a value is as given.
        Test,
    }

    /// The format of a published decision.
    pub enum PublicationFormat {
        /// For Argo CD's cluster decision generator.
        #[default]
        ArgoCD,
        /// SIG Multicluster's PlacementDecision.
        SIGMulticluster,
    }
}

impl DivisionMode {
    /// Whether the replicas are split between the clusters, and not repeated on each.
    pub fn divides(self) -> bool {
        !matches!(self, Self::Duplicate | Self::Everywhere)
    }
}

fn any_value(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

impl WorkloadPlacementSpec {
    /// Whether it selects no manifests, and so leaves the deploying to another tool.
    pub fn only_decides(&self) -> bool {
        self.workloads.is_empty()
            && self.workload_selector.is_none()
            && self.cluster_scoped_selector.is_none()
    }
}
