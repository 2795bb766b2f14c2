//! What metadata, targets, decisions, policies and quotas refuse.

use berth_placement_api::{
    PlacementDecision, PlacementPolicy, PlacementQuota, SyncTarget, Workload, Workspace,
};
use serde_json::json;

use crate::{accepted, refused};

#[test]
fn metadata_follows_kubernetes_rules() {
    accepted::<SyncTarget>("metadata.name", json!("fra-1.example"));
    refused::<SyncTarget>("metadata.name", json!(null), ": is required");
    for name in ["Fra", "a_b", "-a", "a..b", &"a".repeat(254)] {
        refused::<SyncTarget>("metadata.name", json!(name), ": ");
    }
    refused::<Workspace>("metadata.name", json!("a.b"), ": the name of a workspace");
    refused::<Workload>("metadata.namespace", json!("a.b"), ": \"a.b\" is no namespace");
    accepted::<SyncTarget>("metadata.namespace", json!("a.b"));
    accepted::<SyncTarget>("metadata.labels", json!({"example.com/A_b": "", "k": "v".repeat(63)}));
    refused::<SyncTarget>("metadata.labels", json!({"k": "v".repeat(64)}), ".k");
    refused::<SyncTarget>("metadata.labels", json!({"Example.com/a": "v"}), "[\"Example.com/a\"]");
}

#[test]
fn the_spec_of_a_target_is_checked() {
    let refused = refused::<SyncTarget>;
    refused("spec.taints", json!([{"key": "", "effect": "NoSchedule"}]), "[0].key");
    refused(
        "spec.taints",
        json!([{"key": "k", "value": "a b", "effect": "NoExecute"}]),
        "[0].value",
    );
    refused("spec.taints", json!([{"key": "k"}]), "[0].effect");
    refused("spec.cells", json!([{"capacity": {"cpu": -1}}]), "[0].capacity.cpu");
    let half = json!({"capacity": {"memory": "4Ei"}});
    refused("spec.cells", json!([half, half]), ": their sum is too large");
    refused("spec.sharedNamespaces", json!(["*"]), "[0]");
    accepted::<SyncTarget>("spec.allowClusterScoped", json!(["root:a", "root/ingress"]));
    for entry in ["Root", "root/", "root/a/b", ""] {
        refused("spec.allowClusterScoped", json!([entry]), "[0]");
    }
}

#[test]
fn the_status_of_a_target_is_checked() {
    let refused = refused::<SyncTarget>;
    for field in ["availableResources", "allocatedResources", "managedResources"] {
        refused(&format!("status.{field}"), json!({"memory": "-1Gi"}), ".memory");
        refused(&format!("status.{field}"), json!({"cpus": 1}), ".cpus");
        accepted::<SyncTarget>(&format!("status.{field}"), json!({"gpu": 1}));
    }
    accepted::<SyncTarget>("status.availableResources", json!({"attachable-volumes-aws-ebs": 25}));
    for (group, field) in [
        (json!({"count": -1}), "count"),
        (json!({"count": 1, "free": {"cpu": -1}}), "free.cpu"),
        (json!({"count": 1, "labels": {"k": "a b"}}), "labels.k"),
        (json!({"count": 1, "taints": [{"key": "k"}]}), "taints[0].effect"),
    ] {
        refused("status.nodeGroups", json!([group]), &format!("[0].{field}"));
    }
    refused("status.apis", json!([{"kind": "", "versions": []}]), "[0].kind");
    accepted::<SyncTarget>("status.latencies", json!({"hub": 0, "paris": 0.5}));
    refused("status.latencies", json!({"hub": -0.5}), ".hub");
    refused("status.conditions", json!([{"type": "Ready", "status": "true"}]), "[0].status");
    refused("status.conditions", json!([{"type": "", "status": "True"}]), "[0].type");
}

#[test]
fn a_decision_is_checked() {
    let refused = refused::<PlacementDecision>;
    let share = || json!({"clusterName": "a", "replicas": 1});
    for (field, value) in [
        ("clusterName", json!("")),
        ("replicas", json!(-1)),
        ("replicas", json!(1_000_001)),
        ("weight", json!(101)),
        ("roomLimit", json!(-1)),
        ("milliScore", json!(100_001)),
        ("resources", json!({"cpu": -1})),
    ] {
        let mut share = share();
        share[field] = value;
        refused("spec.clusters", json!([share]), &format!("[0].{field}"));
    }
    refused("spec.clusters", json!([share(), share()]), "[1]: \"a\" is listed twice");
    let namesake = json!({"workspace": "root:eu", "clusterName": "a", "replicas": 0});
    accepted::<PlacementDecision>("spec.clusters", json!([share(), namesake]));
    refused("spec.placementRef", json!({"namespace": "", "name": "a"}), ".namespace");
    refused("spec.placementRef", json!({"namespace": "a", "name": ""}), ".name");
    refused("spec.roomLimits", json!([{"clusterName": "a", "roomLimit": -1}]), "[0].roomLimit");
    refused("spec.roomLimits", json!([{"clusterName": "A", "roomLimit": 1}]), "[0].clusterName");
}

#[test]
fn a_policy_is_checked() {
    refused::<PlacementPolicy>("spec.placementSelector.matchLabels", json!({"k": "-"}), ".k");
    let rule = json!({"name": "eu", "celExpression": "true", "effect": "Prefer"});
    refused::<PlacementPolicy>("spec.rules", json!([rule]), "[0].weight");
}

#[test]
fn a_quota_limits_requests_only() {
    let refused = refused::<PlacementQuota>;
    accepted::<PlacementQuota>(
        "spec.hard",
        json!({"requests.cpu": 1, "requests.nvidia.com/gpu": 0}),
    );
    refused("spec.hard", json!({"limits.cpu": 1}), "[\"limits.cpu\"]: berth reserves requests");
    refused(
        "spec.hard",
        json!({"cpu": 1, "requests.cpu": 2}),
        "[\"requests.cpu\"]: means the same",
    );
    refused("spec.hard", json!({"secrets": 1}), ".secrets");
    refused("spec.hard", json!({"count/pods": 1}), "[\"count/pods\"]: berth limits");
    refused("spec.hard", json!({"cpu": -1}), ".cpu");
    refused("spec.namespace", json!("A"), ": ");
}
