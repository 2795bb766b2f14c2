//! Small YAML documents. Each argument is the inside of a flow mapping.

const PLACEMENT_API: &str = "placement.kcp.io/v1alpha1";

pub(crate) fn object(api: &str, kind: &str, metadata: &str, rest: &str) -> String {
    format!("---\n{{apiVersion: {api}, kind: {kind}, metadata: {{{metadata}}}, {rest}}}\n")
}

pub(crate) fn target(metadata: &str, cpu: usize) -> String {
    let status = format!("status: {{availableResources: {{cpu: {cpu}}}}}");
    object("workload.kcp.io/v1alpha1", "SyncTarget", metadata, &status)
}

pub(crate) fn placement(metadata: &str, spec: &str) -> String {
    object(PLACEMENT_API, "WorkloadPlacement", metadata, &format!("spec: {{{spec}}}"))
}

/// The spec of a placement that divides so many replicas of one cpu.
pub(crate) fn divided(replicas: usize) -> String {
    format!(
        "replicas: {replicas}, division: {{mode: Even}}, resourceRequirements: {{requests: {{cpu: 1}}}}"
    )
}

pub(crate) fn decision(name: &str, shares: &[(&str, usize)]) -> String {
    let shares =
        shares.iter().map(|(on, count)| format!("{{clusterName: {on}, replicas: {count}}}"));
    let spec = format!("spec: {{clusters: [{}]}}", shares.collect::<Vec<_>>().join(", "));
    object(PLACEMENT_API, "PlacementDecision", &format!("name: {name}"), &spec)
}

/// Metadata in another workspace.
pub(crate) fn in_workspace(name: &str, workspace: &str) -> String {
    format!("name: {name}, annotations: {{berth.dev/workspace: '{workspace}'}}")
}
