//! What one cluster is to run now.

use super::resource::{is_default, parts, resource, words};
use crate::layout::record_name;
use crate::matching::{NO_EXECUTE, tolerates};
use crate::names::UNJOINING_TAINT;
use crate::{
    DeletionPolicy, DivisionMode, KeptVolume, ManifestRef, NamespaceMode, PlacementRef,
    ResourceList, Resources, ShareReport, Taint, Time, WorkloadPlacementSpec,
};

resource! {
    /// One page of the shares that a cluster is to run now. The controller writes the spec, and the syncer the status.
    TargetAllocation, "placement.kcp.io", "targetallocations", NamespaceResourceScope,
    TargetAllocationSpec, TargetAllocationStatus
}

impl TargetAllocation {
    /// What the syncer last said of one of its shares, which may be about an earlier generation of that.
    pub fn report(&self, share: &AllocatedShare) -> Option<&ShareReport> {
        self.status.shares.iter().find(|report| report.name == share.name)
    }

    /// Tells this page, as one leader has claimed it, from every other.
    pub fn claim(&self) -> String {
        format!("{}/{}", self.metadata.uid.as_deref().unwrap_or_default(), self.spec.term)
    }
}

parts! {
    /// The shares of one page.
    pub struct TargetAllocationSpec {
        /// The cluster's name.
        pub cluster_name: String,
        /// The term of the leader that has claimed it. No earlier leader's write can land after that.
        #[serde(default, skip_serializing_if = "is_default")]
        pub term: i64,
        /// The shares, by name.
        #[serde(default, skip_serializing_if = "is_default")]
        pub shares: Vec<AllocatedShare>,
        /// On the first page, while the SyncTarget is deleted: the volumes that the cluster last reported.
        #[serde(default, skip_serializing_if = "is_default")]
        pub volumes: Vec<KeptVolume>,
    }

    /// How the shares of one page fare.
    pub struct TargetAllocationStatus {
        /// The report on each share, by name.
        #[serde(default, skip_serializing_if = "is_default")]
        pub shares: Vec<ShareReport>,
        /// How many of the shares are ready, out of all, such as 3/4.
        #[serde(default, skip_serializing_if = "is_default")]
        pub ready: String,
    }

    /// What a cluster is to run of one placement.
    #[expect(clippy::struct_excessive_bools, reason = "they are independent")]
    pub struct AllocatedShare {
        /// The name of its placement's decision.
        pub name: String,
        /// The generation of the page in which it last changed, other than in its resources.
        pub generation: i64,
        /// When it was first allocated.
        #[serde(default, skip_serializing_if = "is_default")]
        pub added_at: Option<Time>,
        /// The placement.
        pub placement_ref: PlacementRef,
        /// The logical cluster of the placement's workspace. With the placement's namespace, it owns the namespace on the cluster.
        pub tenant: String,
        /// The cluster's uid. A syncer of a later cluster of the same name leaves this share alone.
        #[serde(default, skip_serializing_if = "is_default")]
        pub cluster_uid: Option<String>,
        /// The namespace on the cluster that the namespaced manifests go to.
        pub member_namespace: String,
        /// How that namespace got its name.
        pub namespaces: NamespaceMode,
        /// The revision of the manifests.
        pub revision: String,
        /// Where the manifests are stored.
        #[serde(default, skip_serializing_if = "is_default")]
        pub content: Option<ContentRef>,
        /// The replicas.
        #[schemars(range(min = 0, max = 1_000_000))]
        pub replicas: i32,
        /// The most that it may take on the cluster, stopping replicas included.
        #[schemars(with = "ResourceList")]
        #[serde(default, skip_serializing_if = "is_default", with = "as_list")]
        pub resources: Resources,
        /// The shares whose pods it takes over, as after a rename. Their resources are not counted against it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub succeeds: Vec<String>,
        /// The workload whose pods are the replicas. Without one, the manifests together are the one replica.
        #[serde(default, skip_serializing_if = "is_default")]
        pub scaled: Option<ManifestRef>,
        /// Whether the manifests may hold cluster-scoped objects.
        #[serde(default, skip_serializing_if = "is_default")]
        pub cluster_scoped: bool,
        /// Whether volume claims and CRDs are deleted when they leave the manifests, or with this withdrawal.
        #[serde(default, skip_serializing_if = "is_default")]
        pub delete_data: bool,
        /// The placement's deletion policy, kept here for when the placement is gone.
        #[serde(default, skip_serializing_if = "is_default")]
        pub deletion_policy: DeletionPolicy,
        /// The uid of the WorkloadPlacement CRD. If that has changed, the placement went with its CRD, and was not deleted.
        #[serde(default, skip_serializing_if = "is_default")]
        pub definition_uid: Option<String>,
        /// Whether the share leaves a cluster that is drained. The cluster's owner may be unable to read the placement.
        #[serde(default, skip_serializing_if = "is_default")]
        pub mobility: Mobility,
        /// The share is to be removed. It is listed until the syncer reports it Removed.
        #[serde(default, skip_serializing_if = "is_default")]
        pub withdrawn: bool,
        /// The objects are to keep running and to be managed no more. It is listed until the syncer reports it Removed.
        #[serde(default, skip_serializing_if = "is_default")]
        pub orphaned: bool,
        /// Whether it is listed only because the syncer said that it runs.
        #[serde(default, skip_serializing_if = "is_default")]
        pub unverified: bool,
        /// The counts at which autoscaled workloads start when they are first created on this cluster.
        #[serde(default, skip_serializing_if = "is_default")]
        pub initial_replicas: Vec<InitialReplicas>,
        /// This share's part of the completions of a divided Job. If it rises, only the difference is run.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub completions: Option<i32>,
    }

    /// Rendered manifests, which are stored once for all the clusters of a workspace that get them.
    #[derive(Eq, PartialOrd, Ord, Hash)]
    pub struct ContentRef {
        /// A digest of them, salted so that only those who are told can know it.
        pub digest: String,
        /// How many Secrets follow the first that holds them.
        #[schemars(range(min = 0, max = 255))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub further_parts: i32,
    }

    /// The count at which an autoscaled workload starts.
    pub struct InitialReplicas {
        /// The workload.
        pub object: ManifestRef,
        /// The replicas that it runs on the cluster that this one replaces.
        #[schemars(range(min = 0, max = 1_000_000))]
        pub replicas: i32,
    }

    /// A share that runs with no allocation or, on a restored hub, otherwise than its allocation says.
    pub struct UnmatchedShare {
        /// The share as the syncer last accepted it. The placement's name is empty if the cluster has not recorded that.
        pub share: AllocatedShare,
        /// Whether it is the hub's share instead, of which the cluster runs nothing.
        #[serde(default, skip_serializing_if = "is_default")]
        pub absent: bool,
    }
}

words! {
    /// How a share takes a drain of its cluster.
    pub enum Mobility {
        /// It moves away.
        #[default]
        Free,
        /// It stays, with its data.
        Pinned,
        /// It goes Everywhere, so it stays until the taint of an unjoin removes it.
        Everywhere,
        /// It goes Everywhere, and tolerates that taint too.
        Tolerant,
    }
}

impl AllocatedShare {
    /// Whether it is ending, by removal or by being orphaned.
    pub fn is_ending(&self) -> bool {
        self.withdrawn || self.orphaned
    }

    /// Whether its name is that of its placement's decision.
    pub fn is_named(&self) -> bool {
        record_name(&self.placement_ref.key()) == self.name
    }

    /// The tenant and its namespace on the hub, which own the namespace on the cluster.
    pub fn owner(&self) -> String {
        format!("{}/{}", self.tenant, self.placement_ref.namespace)
    }
}

impl std::fmt::Display for AllocatedShare {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.is_named() { self.placement_ref.key().fmt(f) } else { f.write_str(&self.name) }
    }
}

impl Mobility {
    /// That of a placement's shares. Whether it is pinned may depend on its manifests.
    pub fn of(spec: &WorkloadPlacementSpec, is_pinned: bool) -> Self {
        let [key, effect] = [UNJOINING_TAINT, NO_EXECUTE].map(str::to_owned);
        let taint = Taint { key, effect, ..Taint::default() };
        let mut lasting = spec.tolerations.iter().filter(|it| it.toleration_seconds.is_none());
        match spec.division.mode {
            _ if is_pinned => Self::Pinned,
            DivisionMode::Everywhere if lasting.any(|it| tolerates(it, &taint)) => Self::Tolerant,
            DivisionMode::Everywhere => Self::Everywhere,
            _ => Self::Free,
        }
    }
}

/// A hub holds many shares, and as a map their resources would take more memory than all else in them.
mod as_list {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::{ResourceList, Resources};

    pub(super) fn serialize<S: Serializer>(it: &Resources, to: S) -> Result<S::Ok, S::Error> {
        it.to_list().serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Resources, D::Error> {
        Resources::from_list(&ResourceList::deserialize(from)?).map_err(D::Error::custom)
    }
}
