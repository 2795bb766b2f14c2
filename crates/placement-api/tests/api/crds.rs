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
            ["workloads.workload.kcp.io", "Namespaced", true],
            ["workloadplacements.placement.kcp.io", "Namespaced", true],
            ["placementdecisions.placement.kcp.io", "Namespaced", false],
            ["targetallocations.placement.kcp.io", "Namespaced", true],
            ["placementpolicies.placement.kcp.io", "Cluster", true],
            ["placementpriorityclasses.placement.kcp.io", "Cluster", false],
            ["placementquotas.placement.kcp.io", "Cluster", true],
            ["publisheddecisions.placement.kcp.io", "Namespaced", false],
            ["workloadkinds.placement.kcp.io", "Cluster", false],
        ])
    );
}

#[test]
fn every_schema_is_structural_and_stores_no_default_of_the_spec() {
    everywhere(|path, schema| {
        let untyped = ["x-kubernetes-int-or-string", "x-kubernetes-preserve-unknown-fields"];
        assert!(
            schema["type"].is_string() || untyped.iter().any(|key| schema[key] == true),
            "{path}"
        );
        for key in ["$ref", "const", "allOf", "oneOf"] {
            assert!(schema.get(key).is_none(), "{path} has {key}");
        }
        assert!(schema.get("default").is_none() || path.ends_with(".status"), "{path}");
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

#[test]
fn an_object_that_berth_has_not_seen_does_not_look_healthy() {
    for kind in ["WorkloadPlacement", "PlacementPolicy", "PlacementQuota"] {
        assert_eq!(schema(kind, "status")["default"], json!({"observedGeneration": -1}));
        assert_eq!(
            schema(kind, "status.conditions")["x-kubernetes-list-map-keys"],
            json!(["type"])
        );
    }
}

#[test]
fn every_field_has_a_description() {
    everywhere(|path, schema| {
        let is_field = !path.ends_with(".*") && !path.ends_with(".metadata");
        assert!(!is_field || schema["description"].is_string(), "{path}");
    });
}

#[test]
fn every_column_and_the_scale_name_fields_that_exist() {
    for crd in crds() {
        let (kind, version) =
            (crd["spec"]["names"]["kind"].as_str().unwrap(), &crd["spec"]["versions"][0]);
        let columns = version["additionalPrinterColumns"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["jsonPath"]);
        let scale =
            version["subresources"]["scale"].as_object().into_iter().flat_map(|it| it.values());
        for path in columns.chain(scale).map(|it| it.as_str().unwrap()) {
            let path = path.replace(r#"[?(@.type=="Ready")]"#, ".*").replace("[0]", ".*");
            if !path.starts_with(".metadata") {
                schema(kind, &path[1..]);
            }
        }
    }
}

#[test]
fn what_users_write_is_checked_and_what_berth_writes_is_let_through() {
    let rule = &schema("Workload", "spec.manifests.*")["x-kubernetes-validations"][0];
    assert!(rule["rule"].as_str().unwrap().contains("'Secret'"));
    assert!(schema("SyncTarget", "spec.taints.*.key")["pattern"].is_string());
    assert!(schema("SyncTarget", "status.nodeGroups.*.taints.*.key")["pattern"].is_null());
    assert!(schema("TargetAllocation", "spec.shares.*")["properties"].is_null());
}

#[test]
fn only_what_one_program_writes_is_owned_as_a_whole() {
    let is_whole = |kind, part| schema(kind, part)["x-kubernetes-map-type"] == "atomic";
    assert!(is_whole("WorkloadPlacement", "status") && is_whole("TargetAllocation", "spec"));
    assert!(!is_whole("WorkloadPlacement", "spec") && !is_whole("SyncTarget", "status"));
}
