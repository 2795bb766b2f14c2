//! What a WorkloadPlacement refuses.

use berth_placement_api::WorkloadPlacement;
use serde_json::{Value, json};

#[track_caller]
fn refused(field: &str, value: Value, rest: &str) {
    crate::refused::<WorkloadPlacement>(&format!("spec.{field}"), value, rest);
}

#[track_caller]
fn accepted(field: &str, value: Value) {
    crate::accepted::<WorkloadPlacement>(&format!("spec.{field}"), value);
}

#[test]
fn every_field_is_optional() {
    crate::accepted::<WorkloadPlacement>("spec", json!({}));
}

#[test]
fn numbers_have_a_least_value() {
    for (field, least) in [
        ("replicas", 0),
        ("scoreWeights.Load", 0),
        ("constraints.minClusters", 1),
        ("constraints.maxClusters", 1),
        ("constraints.maxReplicasPerCluster", 1),
        ("failover.afterSeconds", 0),
        ("failover.failbackAfterSeconds", 0),
        ("rollout.maxUnavailable", 1),
    ] {
        accepted(field, json!(least));
        refused(field, json!(least - 1), ": must be");
    }
    accepted("replicas", json!(1_000_000));
    refused("replicas", json!(1_000_001), ": must be from 0 to the limit of 1000000");
    refused("latency", json!({"from": "hub", "maxMilliseconds": -1}), ".maxMilliseconds");
}

#[test]
fn a_preference_weighs_1_to_100() {
    for (field, selector) in [
        ("preferences", "selector"),
        ("affinity", "placementSelector"),
        ("antiAffinity", "placementSelector"),
    ] {
        let entry = |weight: i32| json!([{selector: {}, "weight": weight}]);
        accepted(field, entry(1));
        accepted(field, entry(100));
        refused(field, entry(0), "[0].weight");
        refused(field, entry(101), "[0].weight");
    }
}

#[test]
fn references_need_their_names() {
    refused("workloads", json!([{"kind": "", "name": "web"}]), "[0].kind: is required");
    refused("scaleTarget", json!({"kind": "Job", "name": ""}), ".name: is required");
    refused("latency", json!({"from": ""}), ".from: is required");
    refused("compatibleVersions", json!([{"kind": "", "versions": []}]), "[0].kind");
    refused(
        "compatibleVersions",
        json!([{"kind": "A", "versions": ["apps/v1"]}]),
        "[0].versions[0]",
    );
    refused("publish", json!([{"format": "ArgoCD", "namespace": "Argo"}]), "[0].namespace");
}

#[test]
fn requests_name_real_resources() {
    let field = "resourceRequirements.requests";
    accepted(field, json!({"cpu": 0.5, "hugepages-2Mi": "4Mi", "nvidia.com/gpu": 1, "pods": 2}));
    refused(field, json!({"cpu": -1}), ".cpu: -1 must not be negative");
    refused(field, json!({"cpu": "1E"}), ".cpu: 1E is too large");
    let errors = crate::errors::<WorkloadPlacement>(&format!("spec.{field}"), json!({"memroy": 1}));
    assert!(errors[0].ends_with("(did you mean \"memory\"?)"), "{errors:?}");
}

#[test]
fn a_selector_follows_kubernetes_rules() {
    let term = |key, operator, values: &[&str]| json!([{"key": key, "operator": operator, "values": values}]);
    let field = "clusterSelector.matchExpressions";
    accepted(field, term("example.com/k", "In", &["", "v"]));
    refused(field, term("k", "In", &[]), "[0].values: In needs a value");
    refused(field, term("k", "NotIn", &[]), "[0].values");
    refused(field, term("k", "Exists", &["v"]), "[0].values: Exists takes no values");
    refused(field, term("k", "DoesNotExist", &["v"]), "[0].values");
    refused(field, term("k", "Gt", &["5"]), "[0].operator");
    refused(field, term("a/b/c", "Exists", &[]), "[0].key");
    refused(field, term("k", "In", &["a b"]), "[0].values[0]");
}

#[test]
fn every_selector_and_label_key_is_checked() {
    let bad = || json!({"matchLabels": {"k": "-"}});
    for field in
        ["workloadSelector", "clusterScopedSelector", "clusterSelector", "workspaces.selector"]
    {
        refused(field, bad(), ".matchLabels.k");
    }
    refused("tiers", json!([{"selector": bad()}]), "[0].selector");
    refused("preferences", json!([{"weight": 1, "selector": bad()}]), "[0].selector");
    refused("affinity", json!([{"placementSelector": bad()}]), "[0].placementSelector");
    let weights = json!([{"weight": 1, "selector": bad()}]);
    refused("division", json!({"mode": "Weighted", "weights": weights}), ".weights[0].selector");
    let change =
        json!({"clusterSelector": bad(), "object": {"kind": "A", "name": "a"}, "patch": []});
    refused("overrides", json!([change]), "[0].clusterSelector");

    refused(
        "affinity",
        json!([{"placementSelector": {}, "topologyKey": "a b"}]),
        "[0].topologyKey",
    );
    refused("constraints.spread", json!([{"topologyKey": ""}]), "[0].topologyKey");
    refused("rollout.orderBy", json!("a b"), ": \"a b\" is no label key");
}

#[test]
fn a_toleration_follows_kubernetes_rules() {
    accepted("tolerations", json!([{"operator": "Exists"}, {"key": "k", "value": "v"}]));
    accepted("tolerations", json!([{"key": "k", "effect": "NoExecute", "tolerationSeconds": -1}]));
    for (toleration, field) in [
        (json!({"value": "v"}), "operator"),
        (json!({"key": "k", "operator": "Gt", "value": "5"}), "operator"),
        (json!({"key": "k", "operator": "Exists", "value": "v"}), "value"),
        (json!({"key": "k", "value": "a b"}), "value"),
        (json!({"key": "a b"}), "key"),
        (json!({"key": "k", "effect": "Never"}), "effect"),
        (json!({"key": "k", "tolerationSeconds": 60}), "effect"),
    ] {
        refused("tolerations", json!([toleration]), &format!("[0].{field}"));
    }
}

#[test]
fn constraints_must_not_contradict_each_other() {
    accepted("constraints", json!({"minClusters": 2, "maxClusters": 2}));
    accepted("constraints", json!({"minClusters": 9, "maxClusters": "All"}));
    refused(
        "constraints",
        json!({"minClusters": 3, "maxClusters": 2}),
        ".minClusters: 3 is above maxClusters",
    );
    for field in ["minDomains", "maxPerDomain"] {
        refused(
            "constraints.spread",
            json!([{"topologyKey": "k", field: 0}]),
            &format!("[0].{field}"),
        );
    }
    let entries = |count| (0..count).map(|n| json!({"topologyKey": format!("k{n}")})).collect();
    accepted("constraints.spread", entries(16));
    refused("constraints.spread", entries(17), ": has 17 entries, and the limit is 16");
}

#[test]
fn weights_go_with_the_mode_weighted() {
    let division =
        |mode, weight: i32| json!({"mode": mode, "weights": [{"selector": {}, "weight": weight}]});
    accepted("division", division("Weighted", 0));
    accepted("division", division("Weighted", 1_000_000));
    refused("division", division("Weighted", -1), ".weights[0].weight");
    refused("division", division("Weighted", 1_000_001), ".weights[0].weight");
    refused("division", division("Even", 1), ".weights: count only with mode: Weighted");
    refused("division", json!({"mode": "Weighted"}), ".weights: mode Weighted needs weights");
}

#[test]
fn everywhere_takes_no_constraints_or_tiers() {
    let spec = |field: &str, value| json!({"division": {"mode": "Everywhere"}, field: value});
    crate::accepted::<WorkloadPlacement>("spec", spec("constraints", json!({})));
    for (field, value) in
        [("constraints", json!({"minClusters": 2})), ("tiers", json!([{"selector": {}}]))]
    {
        crate::refused::<WorkloadPlacement>(
            "spec",
            spec(field, value),
            &format!(".{field}: mode Everywhere"),
        );
    }
}

#[test]
fn the_fields_of_a_rule_must_agree() {
    let rule = |mut fields: Value| {
        (fields["name"], fields["celExpression"]) = (json!("eu"), json!("true"));
        json!([fields])
    };
    accepted("rules", rule(json!({"effect": "Prefer", "weight": 100})));
    accepted("rules", rule(json!({"effect": "Forbid", "onViolation": "Evict"})));
    refused("rules", rule(json!({"effect": "Prefer"})), "[0].weight");
    refused("rules", rule(json!({"effect": "Prefer", "weight": 101})), "[0].weight");
    refused("rules", rule(json!({"weight": 1})), "[0].weight");
    refused(
        "rules",
        rule(json!({"effect": "Prefer", "weight": 1, "onViolation": "Evict"})),
        "[0].onViolation",
    );
    refused(
        "rules",
        rule(json!({"enforce": "OnEntry", "onViolation": "Evict"})),
        "[0].onViolation",
    );
    refused("rules", json!([{"name": "", "celExpression": "true"}]), "[0].name");
    let many = (0..65).map(|n| json!({"name": format!("r{n}"), "celExpression": "true"}));
    refused("rules", many.collect(), ": has 65 entries, and the limit is 64");
}

#[test]
fn a_rollout_takes_a_count_or_a_percentage() {
    accepted("rollout.maxUnavailable", json!("100%"));
    for text in ["0%", "101%", "2", "+5%", "half"] {
        refused("rollout.maxUnavailable", json!(text), ": ");
    }
}

#[test]
fn a_patch_operation_has_what_it_needs() {
    let patch = |operation| json!([{"object": {"kind": "A", "name": "a"}, "patch": [operation]}]);
    accepted("overrides", patch(json!({"op": "remove", "path": "/a~1b"})));
    for (operation, field) in [
        (json!({"op": "remove", "path": "spec.paused"}), "path"),
        (json!({"op": "copy", "path": "/a", "from": "b"}), "from"),
        (json!({"op": "move", "path": "/a"}), "from"),
        (json!({"op": "add", "path": "/a"}), "value"),
        (json!({"op": "replace", "path": "/a"}), "value"),
    ] {
        refused("overrides", patch(operation), &format!("[0].patch[0].{field}"));
    }
}

#[test]
fn one_run_finds_every_error() {
    let spec = json!({"replicas": -1, "latency": {"from": ""}, "failover": {"afterSeconds": -1}});
    assert_eq!(crate::errors::<WorkloadPlacement>("spec", spec).len(), 3);
}
