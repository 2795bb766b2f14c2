//! The paced Planner, beside a hub and members that are kept in memory.

mod brake;
mod data;
mod fairness;
mod feedback;
mod jobs;
mod live;
mod moves;
mod random;
mod replacement;
mod revisions;
mod rollouts;
mod selection;
mod succession;
mod transfers;
mod writes;

/// A target with so many CPUs, and with its name as a label.
fn target(name: &str, cpu: u32) -> String {
    target_with(name, cpu, "", "")
}

fn target_with(name: &str, cpu: u32, metadata: &str, spec: &str) -> String {
    format!(
        "SyncTarget {name}, labels: {{name: {name}}}, {metadata} | spec: {{{spec}}}, status: {{availableResources: {{cpu: {cpu}}}}}\n"
    )
}

/// A target that has been NotReady for long, for this reason.
fn silent(name: &str, cpu: u32, reason: &str, spec: &str) -> String {
    let ready = format!("{{type: Ready, status: 'False', reason: {reason}}}");
    target_with(name, cpu, "", spec)
        .replace("status: {", &format!("status: {{phase: NotReady, conditions: [{ready}], "))
}

fn deployment(name: &str, image: &str, cpu: u32) -> String {
    let container =
        format!("{{name: main, image: {image}, resources: {{requests: {{cpu: {cpu}}}}}}}");
    format!("Deployment {name} | spec: {{template: {{spec: {{containers: [{container}]}}}}}}\n")
}

/// The placement of the Deployment of its name.
fn placement(name: &str, replicas: u32, spec: &str) -> String {
    format!(
        "WorkloadPlacement {name} | spec: {{workloads: [{{kind: Deployment, name: {name}}}], replicas: {replicas}, {spec}}}\n"
    )
}

/// A placement with its Deployment, whose replicas take one CPU each.
fn app(name: &str, replicas: u32, spec: &str) -> String {
    deployment(name, "v1", 1) + &placement(name, replicas, spec)
}

/// A placement as `berth acknowledge --placement` leaves it.
fn acknowledged(placement: &str, reason: &str) -> String {
    placement.replacen(
        " | ",
        &format!(", annotations: {{berth.dev/acknowledged: {reason}/1}} | "),
        1,
    )
}

/// The field that confines a placement to these targets.
fn on(names: &str) -> String {
    format!(
        "clusterSelector: {{matchExpressions: [{{key: name, operator: In, values: [{names}]}}]}}"
    )
}

const EVEN: &str = "division: {mode: Even}";
const URGENT: &str = "PlacementPriorityClass urgent | spec: {value: 100}\n";
