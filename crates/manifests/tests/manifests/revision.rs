//! When the revision changes, and when it must not.

use serde_json::{Value, json};

use crate::fixtures::*;

fn revision(objects: &[Value], spec: Value) -> String {
    application(objects, spec).revision.unwrap().to_string()
}

fn settings() -> Value {
    object("v1", "ConfigMap", "settings").with("data.colour", "blue")
}

/// If this fails, an upgrade of berth would roll out every application again.
#[test]
fn the_revision_is_the_same_in_every_release() {
    let objects = [
        web().with("metadata.annotations.team", "shop"),
        workload("Job", "seed").with("spec.parallelism", 2),
        widget("odd")
            .with("spec", json!({"replicas": 2, "list": [true, false, null, -1, 0.25, {}]})),
        settings(),
    ];
    let change = json!({
        "clusterSelector": {"matchLabels": {"provider": "aws"}},
        "object": {"kind": "Deployment", "name": "web"},
        "patch": [{"op": "add", "path": "/spec/paused", "value": true}],
    });
    assert_eq!(revision(&objects, all().with("overrides", json!([change]))), "917aa228c5042b5b");
}

#[test]
fn how_an_object_was_read_or_stored_does_not_count() {
    let plain = || web().with("spec.minReadySeconds", 1000);
    let annotations = json!({
        "berth.dev/workspace": "root:shop",
        "deployment.kubernetes.io/revision": "4",
        "kubectl.kubernetes.io/last-applied-configuration": "{}",
    });
    for (path, value) in [
        ("spec.minReadySeconds", json!(1e3)),
        ("spec.replicas", json!(9)),
        ("spec.replicas", json!(null)),
        ("spec.paused", json!(null)),
        ("status.readyReplicas", json!(3)),
        ("metadata.namespace", json!("default")),
        ("metadata.uid", json!("1f")),
        ("metadata.resourceVersion", json!("7")),
        ("metadata.managedFields", json!([{}])),
        ("metadata.annotations", annotations),
    ] {
        let changed = revision(&[settings(), plain().with(path, value)], all());
        assert_eq!(changed, revision(&[plain(), settings()], all()), "{path}");
    }
}

#[test]
fn what_an_author_changes_counts() {
    let from_settings = json!([{"configMapRef": {"name": "settings"}}]);
    let web = || web().with("spec.template.spec.containers.0.envFrom", from_settings.clone());
    let named = || only("Deployment", "web");
    let pause = json!([{
        "object": {"kind": "Deployment", "name": "web"},
        "patch": [{"op": "add", "path": "/spec/paused", "value": true}],
    }]);
    let mut revisions = vec![
        revision(&[web(), settings()], named()),
        revision(&[web()], named()),
        revision(&[web(), settings().with("data.colour", "red")], named()),
        revision(&[web(), settings()], named().with("overrides", pause)),
        revision(&[web().with("metadata.labels.tier", "front")], named()),
        revision(&[web().with("metadata.annotations.tier", "front")], named()),
        revision(&[web().with("spec.template.spec.containers.0.image", "app:2")], named()),
        revision(&[web(), workload("Deployment", "api")], all()),
        revision(&[web(), workload("Deployment", "api").with("spec.replicas", 2)], all()),
    ];
    revisions.sort();
    revisions.dedup();
    assert_eq!(revisions.len(), 9);
}
