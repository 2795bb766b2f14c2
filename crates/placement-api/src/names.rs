//! Well-known labels, annotations and resources.

/// In files, the annotation that puts an object in a workspace.
pub const WORKSPACE_ANNOTATION: &str = "berth.dev/workspace";
/// In files, the annotation of a Workspace that lists who may use its targets.
pub const ALLOW_ANNOTATION: &str = "berth.dev/allow";
/// In files, the annotation of a Workspace whose targets need their tenants' trust as they do on kcp, if it is `true`.
pub const REQUIRES_TRUST_ANNOTATION: &str = "berth.dev/requires-trust";
/// In files, the annotation of a PlacementDecision that records the phase that its placement had.
pub const PHASE_ANNOTATION: &str = "berth.dev/phase";
/// The annotation of a WorkloadPlacement that has it rebalanced once for each new value.
pub const REBALANCE_ANNOTATION: &str = "berth.dev/rebalance";
/// The annotation of a draining SyncTarget that lets its replicas stop before others are ready, if it is `true`.
pub const FORCE_DRAIN_ANNOTATION: &str = "berth.dev/force-drain";
/// The key of the NoExecute taint by which `berth unjoin` removes what goes Everywhere.
pub const UNJOINING_TAINT: &str = "berth.dev/unjoining";
/// The annotation of a published copy that its deleted placement has left in place.
pub const ORPHANED_COPY_ANNOTATION: &str = "berth.dev/placement-deleted";
/// The annotation of a published copy on which a consumer has reported. Moves then never fall back on the timer.
pub const REPORTED_COPY_ANNOTATION: &str = "berth.dev/reported";
/// With a cluster's name after it, the annotation by which a consumer of a published copy reports its ready replicas there.
pub const READY_REPLICAS_ANNOTATION_PREFIX: &str = "ready.berth.dev/";
/// The annotation that names a published copy's placement, as `namespace/name`.
pub const COPY_OWNER_ANNOTATION: &str = "berth.dev/placement";
/// The annotation by which `berth acknowledge` releases what is held back.
///
/// On a PlacementPolicy it names the generation. On a SyncTarget it is its [`terms_digest`](crate::SyncTarget::terms_digest).
/// On a WorkloadPlacement it is the reason of the Held condition, a `/`, and any text that it has not had before.
pub const ACKNOWLEDGED_ANNOTATION: &str = "berth.dev/acknowledged";
/// The annotation by which `berth recover --accept-hub` has a syncer follow a restored hub. It repeats `status.restoreDetected`.
pub const RESTORE_ACCEPTED_ANNOTATION: &str = "berth.dev/restore-accepted";
/// The annotation of a SyncTarget that holds the uid of its cluster's namespace `kube-system`.
pub const CLUSTER_ID_ANNOTATION: &str = "berth.dev/cluster-id";
/// The annotation of a SyncTarget that holds the last `berth join --hub-server`, so that a renewal keeps it.
pub const HUB_SERVER_ANNOTATION: &str = "berth.dev/hub-server";
/// The label of the Secrets that berth reads on a hub. It is [`SECRET_SOURCE`], [`SECRET_COPY`] or [`SECRET_REVISION`].
pub const SECRET_LABEL: &str = "berth.dev/secret";
/// A tenant's Secret, which placements may deliver.
pub const SECRET_SOURCE: &str = "source";
/// A part of the content of a share, with its copies of the tenant's Secrets.
pub const SECRET_COPY: &str = "copy";
/// A part of a placement's last stable revision, which the controller keeps.
pub const SECRET_REVISION: &str = "revision";
/// The annotation that stands for the data of a Secret from which that has been taken out.
pub const SECRET_TOKEN_ANNOTATION: &str = "berth.dev/secret-token";
/// The annotation of a stored revision or content that names its placement, as `workspace/namespace/name`.
pub const STORED_FOR_ANNOTATION: &str = "berth.dev/stored-for";
/// The annotation of a tenant's Secret that holds its real type, where a hub would act on that type.
pub const SECRET_TYPE_ANNOTATION: &str = "berth.dev/secret-type";
/// The label that names the set in which `berth apply` stored an object, for `--prune`.
pub const SET_LABEL: &str = "berth.dev/set";
/// The annotation in which an object carries the hub's own `WorkloadKind` to its syncer.
pub const WORKLOAD_KIND_ANNOTATION: &str = "berth.dev/workload-kind";
/// In files, the annotation of a PlacementPriorityClass or a `WorkloadKind` that marks its workspace as berth's own, if it is `true`.
pub const HOME_ANNOTATION: &str = "berth.dev/home";
/// The label that marks a syncer's heartbeat among the Leases of a hub. It is `true`.
pub const HEARTBEAT_LABEL: &str = "berth.dev/heartbeat";
/// The finalizer that keeps a WorkloadPlacement until its workloads are removed.
pub const FINALIZER: &str = "berth.dev/workloads";
/// The annotation in which kcp names the logical cluster of every object that it serves.
pub const CLUSTER_ANNOTATION: &str = "kcp.io/cluster";
/// The annotation of a Workspace that names its kcp shard.
pub const SHARD_ANNOTATION: &str = "core.kcp.io/shard";
/// The label of a target's region.
pub const REGION_LABEL: &str = "topology.kubernetes.io/region";
/// The label by which the Spread strategy groups targets.
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
/// The namespace of an object that names none.
pub const DEFAULT_NAMESPACE: &str = "default";
/// The resource that is counted in thousandths. All others are counted in whole units.
pub const CPU: &str = "cpu";
/// The resource that is counted in bytes.
pub const MEMORY: &str = "memory";
/// The resource of which every pod takes one.
pub const PODS: &str = "pods";

/// The resource of Kubernetes' own that a name is a misspelling of, if it is one.
///
/// A misspelt `memory` would otherwise be a resource that nothing has, or that nothing uses.
///
/// ```
/// use berth_placement_api::names::misspelt_resource;
///
/// assert_eq!(["memroy", "CPU", "cpus"].map(misspelt_resource), [Some("memory"), Some("cpu"), Some("cpu")]);
/// assert_eq!(["cpu", "gpu", "gpu-memory", "example.com/cpus"].map(misspelt_resource), [None; 4]);
/// ```
pub fn misspelt_resource(name: &str) -> Option<&'static str> {
    const NATIVE: [&str; 5] = [CPU, MEMORY, PODS, "ephemeral-storage", "storage"];
    if NATIVE.contains(&name) || name.contains('/') || name.len() > 20 {
        return None;
    }
    let name = name.to_lowercase();
    NATIVE.into_iter().find(|native| {
        // One letter turns cpu into gpu or tpu, which are other things.
        let slips = if name.starts_with(&native[..1]) { native.len() / 3 } else { 0 };
        strsim::osa_distance(&name, native) <= slips.min(2)
            || (name.len() >= 3 && native.starts_with(&name))
    })
}
