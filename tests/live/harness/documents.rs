//! The documents that tests apply.

use serde_json::{Value, json};

/// A Deployment whose pods each request half a CPU. It and its pods have the label `app`.
pub(crate) fn deployment(name: &str, replicas: u32, image: &str) -> Value {
    let labels = json!({"app": name});
    let container =
        json!({"name": "main", "image": image, "resources": {"requests": {"cpu": "500m"}}});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    })
}

/// A Workload that holds a Deployment of two replicas.
pub(crate) fn workload(name: &str) -> Value {
    json!({
        "apiVersion": "workload.kcp.io/v1alpha1", "kind": "Workload", "metadata": {"name": name},
        "spec": {"manifests": [deployment(name, 2, "example.com/web:1")]},
    })
}

/// A placement of the Deployment of the same name, unless `spec` selects something else.
pub(crate) fn placement(name: &str, mut spec: Value) -> Value {
    if spec.get("workloadSelector").is_none() && spec.get("workloads").is_none() {
        spec["workloads"] = json!([{"kind": "Deployment", "name": name}]);
    }
    json!({
        "apiVersion": "placement.kcp.io/v1alpha1",
        "kind": "WorkloadPlacement",
        "metadata": {"name": name},
        "spec": spec,
    })
}

/// The spec of a placement that gives all targets equal parts.
pub(crate) fn evenly() -> Value {
    json!({"division": {"mode": "Even"}})
}

/// The spec of a placement that runs on one target.
pub(crate) fn only_on(target: &str) -> Value {
    json!({"clusterSelector": {"matchLabels": {"name": target}}})
}

/// The spec of a placement that goes to the first of these targets that will do, and then stays.
pub(crate) fn first_of(targets: [&str; 2]) -> Value {
    let tier = |name| json!({"name": name, "selector": {"matchLabels": {"name": name}}});
    json!({"tiers": targets.map(tier)})
}

/// A Deployment and its placement.
pub(crate) fn placed(name: &str, replicas: u32, spec: Value) -> String {
    stream(&[deployment(name, replicas, "example.com/web:1"), placement(name, spec)])
}

/// So many applications of one pod each, named `PREFIX-0` and so on, all with the label `app: PREFIX` on their pods.
pub(crate) fn many(prefix: &str, count: usize) -> String {
    let application = |number| {
        let name = format!("{prefix}-{number}");
        let mut workload = deployment(&name, 1, "example.com/web:1");
        let labels = json!({"app": prefix, "instance": name});
        workload["spec"]["selector"]["matchLabels"] = labels.clone();
        workload["spec"]["template"]["metadata"]["labels"] = labels;
        stream(&[workload, placement(&name, json!({}))])
    };
    (0..count).map(application).collect()
}

/// The documents as YAML, which can be joined to more.
pub(crate) fn stream(documents: &[Value]) -> String {
    documents
        .iter()
        .flat_map(|it| ["---\n".to_owned(), berth_files::to_yaml(it).unwrap()])
        .collect()
}
