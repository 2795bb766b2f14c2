use berth_import::{Loss, import};

use crate::{noted, object, planned, read};

const GROUP: &str = "cluster.open-cluster-management.io";

fn cluster(name: &str, set: &str, taints: &str) -> String {
    let metadata = format!("name: {name}, labels: {{{GROUP}/clusterset: {set}, id: {name}}}");
    let status = format!(
        "{{allocatable: {{cpu: 8}}, clusterClaims: [{{name: id.k8s.io, value: {name}-id}}]}}"
    );
    let rest = format!("spec: {{taints: [{taints}]}}, status: {status}");
    object(&format!("{GROUP}/v1"), "ManagedCluster", &metadata, &rest)
}

fn binding(set: &str, namespace: &str) -> String {
    let (metadata, spec) =
        (format!("name: {set}, namespace: {namespace}"), format!("spec: {{clusterSet: {set}}}"));
    object(&format!("{GROUP}/v1beta2"), "ManagedClusterSetBinding", &metadata, &spec)
}

fn hub(more: &str, spec: &str) -> String {
    let set = "spec: {clusterSelector: {selectorType: LabelSelector, labelSelector: {matchLabels: {id: c}}}}";
    cluster("a", "east", "")
        + &cluster("b", "west", "")
        + &cluster("c", "west", "")
        + &object(&format!("{GROUP}/v1beta2"), "ManagedClusterSet", "name: picked", set)
        + more
        + &object(&format!("{GROUP}/v1beta1"), "Placement", "name: p", &format!("spec: {{{spec}}}"))
}

#[track_caller]
fn check(more: &str, spec: &str, clusters: &str) {
    let global = binding("global", "default");
    let more = if more.is_empty() && !spec.contains("clusterSets") { &global } else { more };
    assert_eq!(
        planned(&hub(more, spec))[0].replace("=1", ""),
        format!("default/p {clusters}").trim_end()
    );
}

fn predicates(selectors: &[&str]) -> String {
    let all: Vec<_> =
        selectors.iter().map(|it| format!("{{requiredClusterSelector: {{{it}}}}}")).collect();
    format!("predicates: [{}]", all.join(", "))
}

#[test]
fn only_the_sets_that_are_bound_count() {
    check("", "clusterSets: [west]", "b c");
    check(&binding("east", "default"), "", "a");
    check(&binding("east", "default"), "clusterSets: [west]", "");
    check(&binding("east", "other"), "", "");
    check(&binding("global", "default"), "", "a b c");
    check(&(binding("east", "default") + &binding("picked", "default")), "", "a c");
}

#[test]
fn what_selects_no_cluster_selects_no_other_target_either() {
    let mut objects = import(&read(&hub(&binding("east", "other"), ""))).objects;
    let metadata = serde_json::json!({"name": "joined"});
    objects.push(serde_json::json!({
        "apiVersion": "workload.kcp.io/v1alpha1", "kind": "SyncTarget", "metadata": metadata,
    }));
    let inputs = read(&serde_json::Value::from(objects).to_string());
    let plan = berth_decision::plan(&inputs, berth_placement_api::Timestamp::MAX).unwrap();
    assert_eq!((plan.targets.len(), plan.placements[0].clusters.len()), (4, 0));
}

#[test]
fn one_predicate_must_hold_in_all_its_parts() {
    let label = "labelSelector: {matchExpressions: [{key: id, operator: NotIn, values: [b, c]}]}";
    let claim =
        "claimSelector: {matchExpressions: [{key: id.k8s.io, operator: In, values: [b-id, x]}]}";
    let cel = r#"celSelector: {celExpressions: ["managedCluster.metadata.name == 'c' || false"]}"#;
    check("", &predicates(&[claim]), "b");
    check("", &predicates(&[label, claim]), "a b");
    check("", &predicates(&[&format!("{label}, {claim}")]), "");
    check("", &predicates(&[&format!("{label}, {cel}"), claim]), "b");
    check("", &predicates(&[cel]), "c");
    check("", &predicates(&[claim, ""]), "a b c");
}

#[test]
fn an_expression_that_berth_cannot_run_is_listed() {
    let spec =
        predicates(&["celSelector: {celExpressions: ['managedCluster.scores(\"x\").size() > 0']}"]);
    let field = "spec.predicates[0].requiredClusterSelector.celSelector.celExpressions[0]";
    assert_eq!(noted(&hub(&binding("global", "default"), &spec), Loss::Unfaithful), [field]);
}

#[test]
fn no_restriction_is_dropped_as_if_it_were_harmless() {
    let bound = binding("global", "default");
    let hard = "spreadPolicy: {spreadConstraints: [{whenUnsatisfiable: DoNotSchedule}]}";
    for (more, spec, field) in [
        (&*bound, "predicate: [{}]", "spec.predicate"),
        (&*bound, hard, "spec.spreadPolicy"),
        ("", "", "spec.clusterSets"),
    ] {
        assert_eq!(noted(&hub(more, spec), Loss::Unfaithful), [field]);
    }
}

#[test]
fn the_number_of_clusters_is_a_ceiling() {
    check("", "numberOfClusters: 2", "a b");
    check("", "numberOfClusters: 9", "a b c");
    check("", "numberOfClusters: 0", "");
}

#[test]
fn taints_keep_away_what_does_not_tolerate_them() {
    let more = cluster("d", "odd", "{key: gpu, effect: NoSelect}")
        + &cluster("e", "odd", "{key: old, effect: NoSelectIfNew}")
        + &cluster("f", "odd", &format!("{{key: {GROUP}/unreachable, effect: NoSelect}}"));
    check(&more, "clusterSets: [odd]", "");
    check(&more, "clusterSets: [odd], tolerations: [{key: gpu, effect: NoSelect}]", "d");
    check(&more, "clusterSets: [odd], tolerations: [{operator: Exists}]", "d e");
}

#[test]
fn a_whole_dump_can_be_planned() {
    assert_eq!(planned(include_str!("ocm.yaml")), ["stores/tills edge=1"]);
}
