//! One share, as its target's syncer sees it.

use serde_json::Value;

use super::resource::{is_default, parts, resource, words};
use super::workload::whole_objects;
use crate::matching::{NO_EXECUTE, tolerates};
use crate::names::UNJOINING_TAINT;
use crate::{
    Condition, DeletionPolicy, DivisionMode, NamespaceMode, PlacementRef, Taint,
    WorkloadPlacementSpec,
};

resource! {
    /// The rendered manifests of one placement for one target. The controller writes the spec, and the syncer the status.
    PlacementBinding, "placement.kcp.io", "placementbindings", NamespaceResourceScope,
    PlacementBindingSpec, PlacementBindingStatus
}

impl PlacementBinding {
    /// Whether the status describes the spec as it is now.
    pub fn is_reported(&self) -> bool {
        self.status.observed_generation.is_some()
            && self.status.observed_generation == self.metadata.generation
    }
}

parts! {
    /// What a target is to run for one placement.
    #[expect(clippy::struct_excessive_bools, reason = "they are independent")]
    pub struct PlacementBindingSpec {
        /// The placement.
        pub placement_ref: PlacementRef,
        /// The logical cluster of the placement's workspace. With the placement's namespace, it owns the namespace on the member.
        pub tenant: String,
        /// The target's name.
        pub cluster_name: String,
        /// The target's uid. A syncer of a later target of the same name leaves this binding alone.
        #[serde(default, skip_serializing_if = "is_default")]
        pub cluster_uid: Option<String>,
        /// The namespace on the member that the namespaced manifests go to.
        pub member_namespace: String,
        /// How that namespace got its name.
        pub namespaces: NamespaceMode,
        /// The revision of the manifests.
        pub revision: String,
        /// The replicas of the share.
        #[schemars(range(min = 0, max = 1_000_000))]
        pub replicas: i32,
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
        /// Whether the share leaves a target that is drained. The target's owner may be unable to read the placement.
        #[serde(default, skip_serializing_if = "is_default")]
        pub mobility: Mobility,
        /// The share is to be removed. The binding is deleted once the syncer reports Removed.
        #[serde(default, skip_serializing_if = "is_default")]
        pub withdrawn: bool,
        /// The objects are to keep running and to be managed no more. The binding is deleted once the syncer reports Removed.
        #[serde(default, skip_serializing_if = "is_default")]
        pub orphaned: bool,
        /// The counts at which autoscaled workloads start when they are first created on this cluster.
        #[serde(default, skip_serializing_if = "is_default")]
        pub initial_replicas: Vec<InitialReplicas>,
        /// This share's part of the completions of a divided Job. If it rises, only the difference is run.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub completions: Option<i32>,
        /// A digest of the manifests of all parts. Parts are applied only when all have the same.
        pub digest: String,
        /// Which part of a large application this is, from 0. Only part 0 gets a status.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub part: i32,
        /// How many parts follow part 0.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub further_parts: i32,
        /// Whole objects. A Secret has no data here: its annotation berth.dev/secret-copy names the Secret beside this binding that has.
        #[schemars(schema_with = "whole_objects")]
        #[serde(default, skip_serializing_if = "is_default")]
        pub manifests: Vec<Value>,
    }

    /// The count at which an autoscaled workload starts.
    pub struct InitialReplicas {
        /// The workload.
        pub object: ManifestRef,
        /// The replicas that it runs on the cluster that this one replaces.
        #[schemars(range(min = 0, max = 1_000_000))]
        pub replicas: i32,
    }

    /// One of the manifests of a binding.
    #[derive(Eq, PartialOrd, Ord, Hash)]
    pub struct ManifestRef {
        /// The API group, which is empty for the core group.
        #[serde(default, skip_serializing_if = "is_default")]
        pub group: String,
        /// The kind.
        pub kind: String,
        /// The name.
        pub name: String,
    }

    /// How a share fares on its member.
    pub struct PlacementBindingStatus {
        /// The generation that this describes.
        #[serde(default, skip_serializing_if = "is_default")]
        pub observed_generation: Option<i64>,
        /// The replicas that take room on the member: those asked for, or more while some are still stopping.
        #[serde(default, skip_serializing_if = "is_default")]
        pub replicas: i32,
        /// The replicas that are ready.
        #[serde(default, skip_serializing_if = "is_default")]
        pub ready_replicas: i32,
        /// The replicas for which the member's scheduler finds no node.
        #[serde(default, skip_serializing_if = "is_default")]
        pub unschedulable_replicas: i32,
        /// The last revision at which the share was Ready on this cluster.
        #[serde(default, skip_serializing_if = "is_default")]
        pub ready_revision: Option<String>,
        /// Each object, by group, kind and name.
        #[serde(default, skip_serializing_if = "is_default")]
        pub objects: Vec<ObjectStatus>,
        /// Applied, Ready, Completed, Failed and Removed.
        #[serde(default, skip_serializing_if = "is_default")]
        pub conditions: Vec<Condition>,
    }

    /// How one object fares on a member.
    pub struct ObjectStatus {
        /// The object.
        pub object: ManifestRef,
        /// Its state in a word.
        pub state: ObjectState,
        /// The pods that it should have, if it has pods.
        #[serde(default, skip_serializing_if = "is_default")]
        pub replicas: Option<i32>,
        /// Those of them that are ready.
        #[serde(default, skip_serializing_if = "is_default")]
        pub ready_replicas: Option<i32>,
        /// Why it is not ready, as one CamelCase word, such as ImagePullBackOff.
        #[serde(default, skip_serializing_if = "is_default")]
        pub reason: String,
        /// The member's own words.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: String,
    }
}

words! {
    /// The state of an object on a member.
    pub enum ObjectState {
        /// It is applied, or about to be, and on its way to being ready.
        #[default]
        Progressing,
        /// It runs as it is written.
        Ready,
        /// It is a Job or a Pod that has finished well.
        Completed,
        /// It is applied, and something keeps it from running, such as a bad image.
        Failing,
        /// The member refused it, or it is somebody else's. What was applied before still runs.
        Refused,
    }
}

words! {
    /// How a share takes a drain of its target.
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

impl PlacementBindingSpec {
    /// Whether the share is ending, by removal or by being orphaned.
    pub fn is_ending(&self) -> bool {
        self.withdrawn || self.orphaned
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

impl ManifestRef {
    /// The manifest of this group, kind and name.
    pub fn new(group: &str, kind: &str, name: &str) -> Self {
        Self { group: group.to_owned(), kind: kind.to_owned(), name: name.to_owned() }
    }

    /// The identity of a whole object.
    pub fn of(object: &Value) -> Self {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let (group, _) = crate::manifest::split_api_version(text("/apiVersion"));
        Self::new(group, text("/kind"), text("/metadata/name"))
    }

    /// Whether it is one of Kubernetes' own Secrets.
    pub fn is_secret(&self) -> bool {
        self.group.is_empty() && self.kind == "Secret"
    }
}

impl From<&crate::ManifestId> for ManifestRef {
    fn from(id: &crate::ManifestId) -> Self {
        Self::new(&id.group, &id.kind, &id.name)
    }
}

impl std::fmt::Display for ManifestRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}
