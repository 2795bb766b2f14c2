//! What an author wrote, without what servers and tools have added.

use berth_placement_api::names::WORKSPACE_ANNOTATION;
use serde_json::{Map, Value, json};

/// The annotations that say how an object was read or stored.
pub(crate) const INCIDENTAL_ANNOTATIONS: [&str; 5] = [
    WORKSPACE_ANNOTATION,
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kcp.io/cluster",
    "kubectl.kubernetes.io/last-applied-configuration",
];

/// The name, the labels and the annotations, less those that mean something only where they were.
pub(crate) fn authored_metadata(metadata: &Value) -> Value {
    let mut authored = json!({"name": metadata["name"]});
    for field in ["labels", "annotations"] {
        let entries = metadata[field].as_object().into_iter().flatten();
        let kept: Map<String, Value> = entries
            .filter(|(key, _)| !is_kcps(key) && !INCIDENTAL_ANNOTATIONS.contains(&key.as_str()))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        if !kept.is_empty() {
            authored[field] = kept.into();
        }
    }
    authored
}

fn is_kcps(key: &str) -> bool {
    key.split_once('/').is_some_and(|(domain, _)| domain == "kcp.io" || domain.ends_with(".kcp.io"))
}
