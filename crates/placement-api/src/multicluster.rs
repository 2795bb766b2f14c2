//! The adapter for SIG Multicluster's kinds. Nothing else in berth names their version.
//!
//! ```
//! let profile = serde_json::json!({
//!     "metadata": {"name": "fra-1", "namespace": "fleet"},
//!     "status": {
//!         "properties": [{"name": "location", "value": "eu"}],
//!         "conditions": [{"type": "ControlPlaneHealthy", "status": "True"}],
//!     },
//! });
//! let target = berth_placement_api::multicluster::target(&profile);
//! assert!(target.spec.no_syncer && target.is_ready());
//! assert_eq!(target.metadata.labels.unwrap()["location"], "eu");
//! ```

use serde::Deserialize;
use serde_json::{Value, json};

use crate::conditions::READY;
use crate::validate::is_label;
use crate::{ClusterProfileRef, Condition, Labels, SyncTarget, SyncTargetSpec, TargetPhase};

/// The API group of the SIG's ClusterProfile and PlacementDecision.
pub const GROUP: &str = "multicluster.x-k8s.io";
/// The `apiVersion` in which berth reads and writes them on a hub.
pub const API_VERSION: &str = "multicluster.x-k8s.io/v1alpha1";
/// The type of the condition of a ClusterProfile that says whether its cluster is up.
pub const HEALTHY: &str = "ControlPlaneHealthy";
/// The reason of a target's Ready condition when that comes from a ClusterProfile.
pub const FROM_PROFILE: &str = "ClusterProfile";

/// The target that stands for a ClusterProfile. What cannot be read of that is left out.
///
/// Its labels are the profile's, its name, and each property that is a valid label. It is Pending
/// until the profile says whether its control plane is healthy.
pub fn target(profile: &Value) -> SyncTarget {
    let (metadata, status) = (&profile["metadata"], &profile["status"]);
    let [namespace, name] = ["namespace", "name"].map(|field| text(&metadata[field]).to_owned());
    let properties = items(&status["properties"]).map(|it| (text(&it["name"]), &it["value"]));
    let own = metadata["labels"].as_object().into_iter().flatten();
    // Of two with one key, the later counts.
    let labels: Labels = (properties.chain(own.map(|(key, value)| (key.as_str(), value))))
        .chain([("kubernetes.io/metadata.name", &metadata["name"])])
        .filter_map(|(key, value)| Some((key, value.as_str()?)))
        .filter(|(key, value)| is_label(key, value) && !is_reserved(key))
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect();

    let mut target = SyncTarget::new(&name, SyncTargetSpec::default());
    target.metadata.labels = Some(labels);
    target.spec.no_syncer = true;
    target.spec.cluster_profile = Some(ClusterProfileRef { namespace, name });
    target.status.kubernetes_version = status["version"]["kubernetes"].as_str().map(str::to_owned);
    let (phase, ready) = health(items(&status["conditions"]).find(|it| it["type"] == HEALTHY));
    (target.status.phase, target.status.conditions) = (Some(phase), vec![ready]);
    target
}

/// Whether a label is berth's or kcp's own. No profile gives a target such a label, or takes it away.
pub fn is_reserved(key: &str) -> bool {
    key.split_once('/').is_some_and(|(prefix, _)| {
        prefix == "berth.dev" || prefix == "kcp.io" || prefix.ends_with(".kcp.io")
    })
}

fn health(healthy: Option<&Value>) -> (TargetPhase, Condition) {
    let Some(healthy) = healthy else {
        let message = format!("Its ClusterProfile has no condition {HEALTHY} yet.");
        return (TargetPhase::Pending, Condition::new(READY, None, FROM_PROFILE, message));
    };
    let (phase, holds, state) = match text(&healthy["status"]) {
        "True" => (TargetPhase::Ready, Some(true), "is healthy"),
        "False" => (TargetPhase::NotReady, Some(false), "is not healthy"),
        _ => (TargetPhase::NotReady, None, "may not be healthy"),
    };
    let message = format!("Its ClusterProfile says that its control plane {state}.");
    let mut ready = Condition::new(READY, holds, FROM_PROFILE, message);
    ready.last_transition_time = Deserialize::deserialize(&healthy["lastTransitionTime"]).ok();
    (phase, ready)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Definitions of the two kinds for berth's export on kcp, which cannot reach a workspace's own CRDs.
///
/// They check only what berth reads and writes, and keep all else.
pub fn crds() -> Vec<Value> {
    let string = json!({"type": "string"});
    let open = |required: &[&str], properties: Value| {
        let mut schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        schema["properties"] = properties;
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        schema
    };
    let list = |item: Value| json!({"type": "array", "items": item});
    let status = json!({
        "conditions": list(open(&["type", "status"], json!({"type": string, "status": string}))),
        "properties": list(open(&["name", "value"], json!({"name": string, "value": string}))),
        "version": open(&[], json!({"kubernetes": string})),
    });
    let reference = open(&["name"], json!({"name": string, "namespace": string}));
    let decisions = list(open(&["clusterProfileRef"], json!({"clusterProfileRef": reference})));
    vec![
        crd("ClusterProfile", &open(&[], json!({"status": open(&[], status)}))),
        crd("PlacementDecision", &open(&["decisions"], json!({"decisions": decisions}))),
    ]
}

fn crd(kind: &str, schema: &Value) -> Value {
    let singular = kind.to_lowercase();
    let has_status = schema["properties"]["status"].is_object();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{singular}s.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "plural": format!("{singular}s"),
                "singular": singular,
            },
            "versions": [{
                "name": API_VERSION[GROUP.len() + 1..],
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": schema},
                "subresources": if has_status { json!({"status": {}}) } else { json!({}) },
            }],
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Object;

    #[test]
    fn no_profile_gives_an_invalid_target_or_a_reserved_label() {
        let properties = [
            ("env", "test"),
            ("example.com/nodes", "3"),
            ("console", "https://example.com"),
            ("two words", "x"),
            ("berth.dev/set", "x"),
        ];
        let target = target(&json!({
            "metadata": {
                "name": "a", "namespace": "fleet",
                "labels": {"env": "prod", "claimed.internal.apis.kcp.io/x": "y"},
            },
            "status": {"properties": properties.map(|(name, value)| json!({"name": name, "value": value}))},
        }));
        assert_eq!(
            json!(target.metadata.labels),
            json!({"env": "prod", "example.com/nodes": "3", "kubernetes.io/metadata.name": "a"})
        );
        assert_eq!(Object::from(target).validate(), []);
    }

    #[test]
    fn only_a_healthy_control_plane_is_ready() {
        let phase = |type_, status| {
            let conditions = json!([{"type": type_, "status": status}]);
            target(&json!({"status": {"conditions": conditions}})).status.phase.unwrap()
        };
        assert_eq!(phase(HEALTHY, "True"), TargetPhase::Ready);
        assert_eq!(phase(HEALTHY, "False"), TargetPhase::NotReady);
        assert_eq!(phase(HEALTHY, "Unknown"), TargetPhase::NotReady);
        assert_eq!(phase("Joined", "True"), TargetPhase::Pending);
    }
}
