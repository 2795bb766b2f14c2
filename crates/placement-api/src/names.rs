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
