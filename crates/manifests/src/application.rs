//! What a placement amounts to, given the manifests.

use std::sync::Arc;

use berth_placement_api::{
    ApiNeed, Demand, DivisionMode, FieldError, ManifestId, WorkloadPlacementSpec,
};

use crate::Surge;

/// The objects that a placement selects, and what they need. Every list of ids is sorted.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[allow(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Application {
    /// Its pods.
    pub demand: Demand,
    /// Whether its shares must stay where they are.
    pub pinned: bool,
    /// The objects and dependencies that pin it unless the placement sets `movement`: volume claims and
    /// their users, workloads with a writable `hostPath`, and objects that are not known to be stateless.
    /// If it is divided or goes everywhere, only the claims and their users count.
    pub data_holders: Vec<ManifestId>,
    /// Whether it runs on one cluster, and has a StatefulSet or a CronJob that forbids concurrent runs.
    /// See [`fails_over`](Self::fails_over).
    pub singleton: bool,
    /// Its Jobs, its Pods that are not always restarted, and its custom objects that complete, by id.
    pub jobs: Vec<RunOnce>,
    /// Whether it has `jobs`, and nothing else that may run pods.
    pub runs_to_completion: bool,
    /// The `completions` of the scaled workload, if that is a Job or a CronJob that sets them.
    pub completions: Option<u32>,
    /// What a rolling update takes beyond a share.
    pub surge: Surge,
    /// Whether it selects cluster-scoped objects.
    pub cluster_scoped: bool,
    /// The kinds that a target must serve, sorted. A kind is listed more than once if its
    /// manifests have versions that cannot stand in for each other.
    pub apis: Vec<ApiNeed>,
    /// The selected objects.
    pub objects: Vec<ManifestId>,
    /// The selected workloads with pods, which no second placement may select.
    pub exclusive: Vec<ManifestId>,
    /// The ConfigMaps, Secrets, ServiceAccounts and claims that come along unselected, because
    /// the pods refer to them.
    pub dependencies: Vec<ManifestId>,
    /// Those that the pods refer to, and that the catalog lacks.
    pub absent: Vec<ManifestId>,
    /// The workload whose pods are the replicas.
    pub scaled: Option<Box<ManifestId>>,
    /// A digest of the objects, the dependencies and the overrides, unless nothing is selected.
    /// It leaves out what a server sets, and the count of the scaled workload.
    pub revision: Option<Arc<str>>,
    /// What is allowed, but is probably not meant. The paths are those of the placement.
    pub warnings: Vec<FieldError>,
    /// What a target gets: the dependencies, and the objects that no selected workload made.
    pub(crate) delivered: Box<[ManifestId]>,
    /// The workloads whose count is left to an autoscaler.
    pub autoscaled: Box<[ManifestId]>,
}

impl Application {
    /// Whether the shares of this placement leave a target because it is unreachable.
    ///
    /// An unreachable cluster may still be running a singleton, so that waits for a drain unless the placement
    /// sets `failover.enabled`. What is pinned or goes everywhere never fails over.
    pub fn fails_over(&self, spec: &WorkloadPlacementSpec) -> bool {
        !self.pinned
            && spec.division.mode != DivisionMode::Everywhere
            && spec.failover.enabled.unwrap_or(!self.singleton)
    }
}

/// A Job, a Pod that is not always restarted, or a custom object that completes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RunOnce {
    /// The object.
    pub id: ManifestId,
    /// A digest of its own `spec` and of the overrides of that, without `parallelism`, `suspend` and
    /// `ttlSecondsAfterFinished`. It changes only when the work does.
    pub digest: Arc<str>,
    /// Its `ttlSecondsAfterFinished`.
    pub ttl_seconds: Option<i64>,
}
