//! The fields of berth's own kinds.

use berth_placement_api::Object;

use crate::support::*;

fn spec_errors(lines: &str) -> Vec<String> {
    errors(format!("{PLACEMENT}spec:\n{lines}"))
}

#[test]
fn every_fault_of_an_object_is_reported() {
    let found = spec_errors(
        "  clusterSelecter: {}
  replicas: three
  suspend: 'true'
  division: {mode: Evenly}
  resourceRequirements:
    requests: {memory: 1GB, cpu: [1]}
  tolerations:
  - {key: a, efect: NoSchedule}
  - {key: b, value: true}
  workloadSelector: {matchLabel: {}}
  workloads: [{}, web]
  movement: Free
  movement: Pinned
  constraints: {minClusters: 1.5, maxClusters: all, maxReplicasPerCluster: 1e10}
  rollout: {maxUnavailable: {}}",
    );
    assert_eq!(
        found,
        [
            "5 spec.clusterSelecter: unknown field -> clusterSelector",
            "6 spec.replicas: must be a whole number, not the text \"three\"",
            "7 spec.suspend: must be true or false, not the text \"true\"; remove the quotes",
            "8 spec.division.mode: \"Evenly\" is not one of Duplicate, Everywhere, Even, Weighted, Capacity, Pack -> Even",
            "10 spec.resourceRequirements.requests.memory: \"1GB\" is no quantity: did you mean \"1G\"?",
            "10 spec.resourceRequirements.requests.cpu: must be a quantity such as 500m or 4Gi, not a list",
            "12 spec.tolerations[0].efect: unknown field -> effect",
            "13 spec.tolerations[1].value: must be text, not the boolean true; put it in quotes",
            "14 spec.workloadSelector.matchLabel: unknown field -> matchLabels",
            "15 spec.workloads[0].kind: is required",
            "15 spec.workloads[0].name: is required",
            "15 spec.workloads[1]: must be a map, not the text \"web\"",
            "17 spec.movement: is repeated",
            "18 spec.constraints.minClusters: must be a whole number, not the number 1.5",
            "18 spec.constraints.maxClusters: must be a whole number or All, not the text \"all\"",
            "18 spec.constraints.maxReplicasPerCluster: must be from -2147483648 to 2147483647, not the number 1e10",
            "19 spec.rollout.maxUnavailable: must be a whole number or a percentage, not a map",
        ]
    );
}

#[test]
fn a_field_on_the_wrong_level_is_told_its_place() {
    let place = |lines| spec_errors(lines)[0].split("valid ").nth(1).unwrap().to_owned();
    assert_eq!(place("  minClusters: 1"), "one level down, in spec.constraints");
    assert_eq!(
        place("  matchLabels: {}"),
        "one level down, in spec.clusterScopedSelector or spec.clusterSelector or spec.workloadSelector"
    );
    assert_eq!(place("  division: {strategy: Spread}"), "one level up, in spec");
    assert_eq!(place("  status: {}"), "one level up, at the top of the object");
    assert_eq!(place("labels: {}"), "one level down, in metadata");
    assert_eq!(place("  celExpression: a"), "one level down, in spec.rules[]");
    assert_eq!(place("  clusterSelector: {env: prod}"), "here are matchExpressions, matchLabels");
}

#[test]
fn a_misspelt_required_field_is_one_error() {
    assert_eq!(
        spec_errors("  rules: [{name: a, celExpresion: b}]"),
        ["5 spec.rules[0].celExpresion: unknown field -> celExpression"]
    );
}

#[test]
fn a_repeated_label_is_an_error_but_an_overridden_merge_is_not() {
    let labels = (0..40).map(|index| format!("k{index}: v")).collect::<Vec<_>>().join(", ");
    for others in ["k0: v", &labels] {
        assert_eq!(
            spec_errors(&format!("  clusterSelector: {{matchLabels: {{{others}, k0: w}}}}")),
            ["5 spec.clusterSelector.matchLabels.k0: is repeated"]
        );
    }
    let loaded =
        clean(format!("{PLACEMENT}spec: {{<<: {{replicas: 1, suspend: yes}}, replicas: 2}}"));
    assert_eq!(
        (placement(&loaded).spec.replicas, placement(&loaded).spec.suspend),
        (Some(2), true)
    );
}

#[test]
fn null_means_absent() {
    let nulls =
        "spec:\n  tiers:\n  suspend: ~\n  constraints: null\n  scoreWeights: {Load: }\nstatus:";
    assert_eq!(clean(format!("{PLACEMENT}{nulls}")).inputs(), clean(PLACEMENT).inputs());
    assert_eq!(spec_errors("  latency:\n    from:"), ["6 spec.latency.from: is required"]);
}

#[test]
fn a_whole_number_may_be_written_as_a_float() {
    let loaded =
        clean(format!("{PLACEMENT}spec: {{replicas: 1e3, constraints: {{maxClusters: 2.0}}}}"));
    let plain =
        clean(format!("{PLACEMENT}spec: {{replicas: 1000, constraints: {{maxClusters: 2}}}}"));
    assert_eq!(loaded.inputs(), plain.inputs());
}

#[test]
fn a_number_as_a_quantity_keeps_every_digit() {
    let requests = r#"{"a": 9007199254740993, "b": 123456789012.123456789, "c": 0.1, "d": 1e3}"#;
    let spec = format!(r#"{{"resourceRequirements": {{"requests": {requests}}}}}"#);
    let head = r#""apiVersion": "placement.kcp.io/v1alpha1", "kind": "WorkloadPlacement""#;
    for text in [format!("{PLACEMENT}spec: {spec}"), format!(r#"{{{head}, "spec": {spec}}}"#)] {
        let loaded = clean(text);
        let requests = &placement(&loaded).spec.resource_requirements.as_ref().unwrap().requests;
        let printed: Vec<_> = requests.values().map(ToString::to_string).collect();
        assert_eq!(printed, ["9007199254740993", "123456789012123456789n", "100m", "1k"]);
    }
}

#[test]
fn a_bad_time_is_described_by_a_good_one() {
    assert_eq!(
        errors(TARGET.replace('}', ", creationTimestamp: today}")),
        [
            "3 metadata.creationTimestamp: must be a time such as 2026-01-01T00:00:00Z, not the text \"today\""
        ]
    );
}

#[test]
fn an_object_goes_on_without_its_faulty_fields() {
    let loaded =
        load(format!("{PLACEMENT}spec: {{oops: 1, replicas: x, strategy: 12, suspend: true}}"));
    let rest = clean(format!("{PLACEMENT}spec: {{strategy: '12', suspend: true}}"));
    assert_eq!(loaded.diagnostics().len(), 3);
    assert_eq!(loaded.inputs(), rest.inputs());
}

#[test]
fn an_object_that_loses_a_required_field_or_an_item_is_malformed() {
    for spec in ["{latency: {}}", "{preferences: [{weight: x, selector: {}}]}", "{tiers: [1]}"] {
        let loaded = load(format!("{PLACEMENT}spec: {spec}"));
        assert_eq!(loaded.diagnostics().len(), 1, "{spec}");
        let Object::Malformed(malformed) = &loaded.inputs()[0].object else { panic!("{spec}") };
        assert!(malformed.errors.is_empty());
        assert_eq!(malformed.metadata, placement(&clean(PLACEMENT)).metadata);
    }
}

#[test]
fn an_object_from_a_hub_carries_its_own_errors() {
    let loaded =
        clean(format!("{}spec: {{replica: 1, suspend: 2}}", PLACEMENT.replace('}', ", uid: u}")));
    let object = &loaded.inputs()[0].object;
    assert!(matches!(object, Object::Malformed(_)) && object.is_stored());
    let fields: Vec<_> = object.validate().iter().map(|error| error.path.to_string()).collect();
    assert_eq!(fields, ["spec.replica", "spec.suspend"]);
}

#[test]
fn a_workloads_manifests_are_read_like_any_other() {
    let inner = "{apiVersion: v1, kind: A, metadata: {name: a}, v: [1, 1.0, 0.5, ~], w: 1, w: ~}";
    let head = "apiVersion: workload.kcp.io/v1alpha1\nkind: Workload\nmetadata: {name: w}";
    let loaded = clean(format!("{head}\nspec: {{manifests: [{inner}]}}\n---\n{inner}"));
    let Object::Workload(workload) = &loaded.inputs()[0].object else { panic!("no Workload") };
    assert_eq!(&workload.spec.manifests[0], manifest(&loaded, 1));
}
