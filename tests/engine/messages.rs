//! What a plan says of input that is odd.

use berth_decision::Planner;

use crate::world::{at, key, loaded, objects};

const WEB: &str = "Deployment web | spec: {template: {spec: {containers: [{name: app}]}}}";

fn errors(lines: &str) -> Vec<String> {
    let errors = Planner::default().load(&objects(lines)).unwrap_err().errors;
    errors.iter().map(ToString::to_string).collect()
}

#[test]
fn a_placement_that_is_not_on_the_hub_is_the_one_to_blame_for_a_double_claim() {
    for [new, stored] in [["a", "b"], ["b", "a"]] {
        let found = errors(&format!(
            "{WEB}
             WorkloadPlacement {new} | spec: {{workloadSelector: {{}}}}
             WorkloadPlacement {stored}, uid: u | spec: {{workloadSelector: {{}}}}"
        ));
        assert!(found.len() == 1 && found[0].starts_with(&format!("WorkloadPlacement {new}:")));
    }
}

#[test]
fn two_decisions_for_one_placement_name_it() {
    let found = errors(
        "PlacementDecision web | spec: {}
         PlacementDecision x | spec: {placementRef: {workspace: root, namespace: default, name: web}}",
    );
    assert_eq!(
        found,
        ["PlacementDecision x: metadata.name: the decision for default/web is given twice"]
    );
}

#[test]
fn a_share_whose_size_cannot_be_known_draws_a_warning() {
    for (resources, expected) in [("", 1), (", resources: {cpu: 1}", 0)] {
        let inputs = objects(&format!(
            "SyncTarget a
             WorkloadPlacement web, uid: u | spec: {{workloads: [{{kind: Deployment, name: gone}}]}}
             PlacementDecision web | spec: {{clusters: [{{clusterName: a, replicas: 1{resources}}}]}}"
        ));
        let warnings = Planner::default().load(&inputs).unwrap();
        assert_eq!(warnings.iter().filter(|it| it.input == 2).count(), expected);
    }
}

#[test]
fn a_pin_to_a_cluster_out_of_sight_is_given_as_the_cause_without_its_name() {
    for mode in ["Duplicate", "Everywhere"] {
        let mut planner = loaded(&format!(
            "SyncTarget hidden
             SyncTarget b, annotations: {{berth.dev/workspace: 'root:x'}}
             WorkloadPlacement web | spec: {{movement: Pinned, workspaces: {{paths: ['root:x']}}, division: {{mode: {mode}}}}}
             PlacementDecision web | spec: {{clusters: [{{clusterName: hidden, replicas: 1}}]}}"
        ));
        let message = planner.plan(at(0)).placements.remove(0).message;
        assert_eq!(message.unwrap(), "it is pinned to a cluster that it can no longer see");
    }
}

#[test]
fn a_tainted_node_with_room_is_not_passed_over_in_silence() {
    let groups = "{count: 1, free: {cpu: 1}}, {count: 1, free: {cpu: 8}, taints: [{key: k, effect: NoSchedule}]}";
    let message = |tolerations: &str| {
        let mut planner = loaded(&format!(
            "SyncTarget a | status: {{availableResources: {{cpu: 9}}, nodeGroups: [{groups}]}}
             WorkloadPlacement web | spec: {{resourceRequirements: {{requests: {{cpu: 4}}}}, tolerations: [{tolerations}]}}"
        ));
        planner.plan(at(0)).placements.remove(0).message
    };
    assert!(message("").unwrap().contains("tolerations allow has 1 free"));
    assert_eq!(message("{key: k, operator: Exists}"), None);
}

#[test]
fn another_size_for_the_same_replicas_is_a_change() {
    for (resources, expected) in
        [(", resources: {cpu: 1}", true), (", resources: {cpu: 3}", false), ("", false)]
    {
        let mut planner = loaded(&format!(
            "SyncTarget a | status: {{availableResources: {{cpu: 9}}}}
             WorkloadPlacement web | spec: {{resourceRequirements: {{requests: {{cpu: 3}}}}}}
             PlacementDecision web | spec: {{clusters: [{{clusterName: a, replicas: 1{resources}}}]}}"
        ));
        assert_eq!(planner.plan(at(0)).get(&key("web")).unwrap().resized, expected, "{resources}");
    }
}
