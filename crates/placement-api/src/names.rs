//! Well-known labels, annotations and resources.

/// In files, the annotation that puts an object in a workspace.
pub const WORKSPACE_ANNOTATION: &str = "berth.dev/workspace";
/// In files, the annotation of a Workspace that lists who may use its targets.
pub const ALLOW_ANNOTATION: &str = "berth.dev/allow";
/// In files, the annotation of a PlacementDecision that records the phase that its placement had.
pub const PHASE_ANNOTATION: &str = "berth.dev/phase";
/// The annotation of a Workspace that names its kcp shard.
pub const SHARD_ANNOTATION: &str = "core.kcp.io/shard";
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
