//! API version negotiation.

use berth_decision::Outcome;

use crate::world::{at, brief, loaded};

fn planned(compatible: &str, served: [&str; 3]) -> Outcome {
    let api = "group: gateway.networking.k8s.io, kind: HTTPRoute";
    let [a, b, c] =
        served.map(|versions| format!("status: {{apis: [{{{api}, versions: [{versions}]}}]}}"));
    let spec = format!(
        "workloadSelector: {{}}, compatibleVersions: [{{{api}, versions: [{compatible}]}}]"
    );
    let mut planner = loaded(&format!(
        "SyncTarget a | {a}\n SyncTarget b | {b}\n SyncTarget c | {c}\n HTTPRoute web
         WorkloadPlacement web | spec: {{{spec}, constraints: {{maxClusters: All}}}}"
    ));
    planner.plan(at(0)).placements.remove(0)
}

fn versions(outcome: &Outcome) -> Vec<&str> {
    outcome.clusters.iter().flat_map(|cluster| &cluster.apis).map(|api| &*api.version).collect()
}

#[test]
fn no_version_is_guessed_to_be_alike() {
    let outcome = planned("v1beta1", ["v1", "v1, v1beta1", "v1beta1"]);
    assert_eq!(brief(&outcome), "Scheduled b=1 c=1");
    assert_eq!(versions(&outcome), ["v1beta1", "v1beta1"]);
}

#[test]
fn the_best_common_version_wins_over_a_better_one_that_some_serve() {
    let outcome = planned("v2, v1", ["v2, v1, v1beta1", "v1, v1beta1", "v1beta1, v1"]);
    assert_eq!(versions(&outcome), ["v1", "v1", "v1"]);
}

#[test]
fn with_none_in_common_each_gets_its_own_best_and_the_decision_lists_the_exception() {
    let outcome = planned("v1", ["v1, v1beta1", "v1beta1", "v1"]);
    assert_eq!(versions(&outcome), ["v1", "v1beta1", "v1"]);
    let spec = outcome.decision().unwrap().spec;
    assert_eq!(spec.apis[0].version, "v1");
    assert_eq!(spec.clusters.iter().map(|share| share.apis.len()).collect::<Vec<_>>(), [0, 1, 0]);
}
