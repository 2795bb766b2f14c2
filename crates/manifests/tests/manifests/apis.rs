//! The APIs that a target must serve.

use serde_json::{Value, json};

use crate::fixtures::*;

fn needs(objects: &[Value], spec: Value) -> Vec<String> {
    let apis = application(objects, spec).apis;
    apis.iter()
        .map(|api| format!("{}/{} {}", api.group, api.kind, api.versions.join("|")))
        .collect()
}

fn compatible(versions: &[&str]) -> Value {
    let entry = json!({"group": "example.com", "kind": "Widget", "versions": versions});
    all().with("compatibleVersions", json!([entry]))
}

#[test]
fn each_selected_kind_is_needed_once() {
    let objects = [web(), workload("Deployment", "api"), object("v1", "Service", "web")];
    assert_eq!(needs(&objects, all()), ["/Service v1", "apps/Deployment v1"]);
}

#[test]
fn declared_versions_are_usable_beside_the_manifests_own() {
    for declared in [&["v2"][..], &["v2", "v1"]] {
        assert_eq!(needs(&[widget("a")], compatible(declared)), ["example.com/Widget v1|v2"]);
    }
}

#[test]
fn two_versions_of_a_kind_are_each_served() {
    let objects = [widget("a"), widget("b").with("apiVersion", "example.com/v2")];
    assert_eq!(needs(&objects, all()), ["example.com/Widget v1", "example.com/Widget v2"]);
    assert_eq!(needs(&objects, compatible(&["v1", "v2"])), ["example.com/Widget v1|v2"]);
    assert_eq!(needs(&objects, compatible(&["v2"])), ["example.com/Widget v2"]);
    let apart = ["example.com/Widget v1|v3", "example.com/Widget v2|v3"];
    assert_eq!(needs(&objects, compatible(&["v3"])), apart);
}

#[test]
fn only_a_selected_definition_serves_its_kind() {
    let objects = [widget("a"), widget_definition("Namespaced")];
    assert_eq!(needs(&objects, all()), ["example.com/Widget v1"]);
    let spec = all().with("clusterScopedSelector", json!({}));
    assert_eq!(needs(&objects, spec), ["apiextensions.k8s.io/CustomResourceDefinition v1"]);
}
