//! What kube-apiserver asks of the definitions, and what they must make it refuse.

use berth_placement_api::crds;
use serde_json::{Value, json};

fn root(crd: &Value) -> &Value {
    &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

/// The schema at a dotted path, in which `*` is an item of a list or a value of a map.
fn schema(kind: &str, path: &str) -> Value {
    let crd = crds().into_iter().find(|crd| crd["spec"]["names"]["kind"] == kind).unwrap();
    let found = path.split('.').fold(root(&crd), |schema, key| match key {
        "*" => schema.get("items").unwrap_or(&schema["additionalProperties"]),
        _ => &schema["properties"][key],
    });
    assert!(found.is_object(), "{kind} has no {path}");
    found.clone()
}

fn walk(path: &str, schema: &Value, check: &impl Fn(&str, &Value)) {
    check(path, schema);
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        walk(&format!("{path}.{name}"), property, check);
    }
    for inner in ["items", "additionalProperties"].iter().filter_map(|key| schema.get(key)) {
        walk(&format!("{path}.*"), inner, check);
    }
}

fn everywhere(check: impl Fn(&str, &Value)) {
    for crd in crds() {
        walk(crd["spec"]["names"]["kind"].as_str().unwrap(), root(&crd), &check);
    }
}

#[test]
fn each_kind_has_its_name_scope_and_status() {
    let summary = |crd: &Value| {
        let status = crd["spec"]["versions"][0]["subresources"]["status"].is_object();
        json!([crd["metadata"]["name"], crd["spec"]["scope"], status])
    };
    assert_eq!(
        crds().iter().map(summary).collect::<Value>(),
        json!([
            ["synctargets.workload.kcp.io", "Cluster", true],
            ["workloads.workload.kcp.io", "Namespaced", false],
            ["workloadplacements.placement.kcp.io", "Namespaced", true],
            ["placementdecisions.placement.kcp.io", "Namespaced", false],
            ["placementpolicies.placement.kcp.io", "Cluster", true],
            ["placementpriorityclasses.placement.kcp.io", "Cluster", false],
            ["placementquotas.placement.kcp.io", "Cluster", true],
        ])
    );
}

#[test]
fn every_schema_is_structural_and_stores_no_default() {
    everywhere(|path, schema| {
        let untyped = ["x-kubernetes-int-or-string", "x-kubernetes-preserve-unknown-fields"];
        assert!(
            schema["type"].is_string() || untyped.iter().any(|key| schema[key] == true),
            "{path}"
        );
        for key in ["$ref", "const", "default", "allOf", "oneOf"] {
            assert!(schema.get(key).is_none(), "{path} has {key}");
        }
    });
    assert_eq!(schema("SyncTarget", "metadata"), json!({"type": "object"}));
}

#[test]
fn no_number_is_stored_that_berth_could_not_read() {
    everywhere(|path, schema| {
        if schema["format"] == "int32" || schema["x-kubernetes-int-or-string"] == true {
            let fits = |bound: &Value| bound.as_f64().is_some_and(|it| it.abs() <= 2_147_483_648.0);
            assert!(fits(&schema["minimum"]) && fits(&schema["maximum"]), "{path}");
        }
    });
}

#[test]
fn a_quantity_may_be_a_fraction_and_is_not_negative() {
    let quantity = schema("WorkloadPlacement", "spec.resourceRequirements.requests.*");
    assert!(quantity.get("type").is_none() && quantity.get("x-kubernetes-int-or-string").is_none());
    assert_eq!(quantity["minimum"], 0);
    assert_eq!(quantity["not"], json!({"enum": [true, false]}));
}

#[test]
fn ranges_and_words_are_enforced() {
    let placement = |path| schema("WorkloadPlacement", path);
    assert_eq!(placement("spec.replicas")["maximum"].as_f64(), Some(1e6));
    assert_eq!(placement("spec.scoreWeights.*")["minimum"], 0);
    assert_eq!(placement("spec.rollout.maxUnavailable")["minimum"], 1);
    assert_eq!(placement("spec.tolerations.*.operator")["enum"], json!(["", "Equal", "Exists"]));
    assert_eq!(placement("spec.tiers.*.selector.matchExpressions.*.operator")["enum"][1], "NotIn");
    let rules = &placement("spec.constraints")["x-kubernetes-validations"];
    assert_eq!(rules[0]["message"], "minClusters is above maxClusters");
    assert_eq!(schema("SyncTarget", "status.latencies.*")["minimum"], 0);
    assert_eq!(schema("SyncTarget", "spec.taints.*.effect")["enum"][0], "NoSchedule");
}

#[test]
fn other_peoples_content_is_not_pruned() {
    for (kind, path) in
        [("Workload", "spec.manifests.*"), ("WorkloadPlacement", "spec.overrides.*.patch.*.value")]
    {
        assert_eq!(schema(kind, path)["x-kubernetes-preserve-unknown-fields"], true);
    }
}
