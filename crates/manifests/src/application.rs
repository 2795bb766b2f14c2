//! What a placement amounts to, given the manifests.

use std::sync::Arc;

use berth_placement_api::{ApiNeed, Demand, FieldError, ManifestId};

/// The objects that a placement selects, and what they need. Every list of ids is sorted.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Application {
    /// Its pods.
    pub demand: Demand,
    /// Whether its shares must stay where they are.
    pub pinned: bool,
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
    pub(crate) autoscaled: Box<[ManifestId]>,
}
