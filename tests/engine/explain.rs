//! The words of explanations, and which fixes are offered.

use berth_decision::Explanation;

use crate::world::{at, key, loaded};

fn explained(lines: &str) -> Explanation {
    loaded(lines).explain(at(0), &key("web")).unwrap()
}

fn fixes(explanation: &Explanation) -> Vec<&str> {
    explanation.fixes.iter().map(|fix| fix.description.as_str()).collect()
}

#[test]
fn each_verdict_has_its_figures() {
    let explanation = explained(
        "SyncTarget a | status: {availableResources: {cpu: 80}, nodeGroups: [{count: 10, free: {cpu: 8}}]}
         SyncTarget b | status: {availableResources: {cpu: 16}, allocatedResources: {cpu: 9500m}}
         SyncTarget c | spec: {taints: [{key: gpu, effect: NoSchedule}]}, status: {availableResources: {cpu: 16}}
         WorkloadPlacement web | spec: {resourceRequirements: {requests: {cpu: 12}}}",
    );
    let verdicts: Vec<_> = explanation
        .targets
        .iter()
        .map(|it| format!("{} {}: {}", it.target, it.verdict, it.message))
        .collect();
    assert_eq!(
        verdicts,
        [
            "c UntoleratedTaint: the taint gpu:NoSchedule is not tolerated",
            "b InsufficientResources: needs 12 cpu; it has 6.5 free",
            "a NoNodeFits: needs 12 cpu; the largest node has 8 free",
        ]
    );
    assert_eq!(
        fixes(&explanation),
        ["lower the cpu request from 12 to 8", "tolerate the taint gpu:NoSchedule"]
    );
}

#[test]
fn a_typing_error_in_a_selector_is_mended_before_it_is_dropped() {
    let explanation = explained(
        "SyncTarget a, labels: {env: prod}
         WorkloadPlacement web | spec: {clusterSelector: {matchLabels: {env: prdo}}}",
    );
    assert_eq!(
        fixes(&explanation),
        ["select env=prod in place of env=prdo", "drop env=prdo from clusterSelector"]
    );
}

#[test]
fn changes_are_combined_where_none_works_alone() {
    let explanation = explained(
        "SyncTarget a | spec: {taints: [{key: gpu, effect: NoSchedule}]}, status: {availableResources: {pods: 3}}
         WorkloadPlacement web | spec: {replicas: 9, constraints: {minClusters: 2}}",
    );
    let all_three = "lower replicas from 9 to 3, and tolerate the taint gpu:NoSchedule, and lower minClusters from 2 to 1";
    assert_eq!(fixes(&explanation), [all_three]);
}

#[test]
fn a_fix_says_whose_room_it_takes() {
    let explanation = explained(
        "SyncTarget a | status: {availableResources: {pods: 6}}
         WorkloadPlacement web | spec: {replicas: 9}\n WorkloadPlacement x | spec: {replicas: 2}
         WorkloadPlacement x, annotations: {berth.dev/workspace: 'root:other'}",
    );
    assert_eq!(fixes(&explanation), ["lower replicas from 9 to 6"]);
    let fix = &explanation.fixes[0];
    assert_eq!((&fix.displaces, fix.displaces_elsewhere), (&vec![key("x")], 1));
}

#[test]
fn a_share_that_is_only_held_says_so() {
    let explanation = explained(
        "SyncTarget a | status: {phase: NotReady}
         PlacementPolicy law | spec: {rules: [{name: eu, celExpression: \"target.metadata.labels.law == 'eu'\"}]}
         WorkloadPlacement web | spec: {movement: Pinned}
         PlacementDecision web | spec: {clusters: [{clusterName: a, replicas: 1}]}",
    );
    let held = explanation.outcome.clusters[0].held.iter().map(|hold| hold.reason.as_str());
    assert_eq!(held.collect::<Vec<_>>(), ["NotReady", "PolicyError"]);
    assert!(explanation.targets[0].message.starts_with("gets 1; held despite NotReady ("));
}

#[test]
fn a_weight_of_zero_can_be_raised() {
    let division = "division: {mode: Weighted, weights: [{selector: {}, weight: 0}]}";
    let explanation =
        explained(&format!("SyncTarget a\n WorkloadPlacement web | spec: {{{division}}}"));
    assert_eq!(fixes(&explanation), ["give all other clusters a weight of 1"]);
}

#[test]
fn a_policy_is_named_and_never_dodged() {
    let explanation = explained(
        "SyncTarget a
         PlacementPolicy law | spec: {placementSelector: {matchLabels: {pii: 'yes'}}, rules: [{name: eu, celExpression: 'false', message: EU only.}]}
         WorkloadPlacement web, labels: {pii: 'yes'} | spec: {replicas: 4}",
    );
    assert_eq!(fixes(&explanation), [""; 0]);
    assert_eq!(
        explanation.obstacles[0].message,
        "rule eu of policy law in root rejects 1 cluster: EU only."
    );
}

#[test]
fn a_quota_is_named_and_fixes_stay_within_it() {
    let explanation = explained(
        "SyncTarget a\n PlacementQuota team | spec: {hard: {pods: 5}}
         WorkloadPlacement other | spec: {replicas: 2}\n WorkloadPlacement web | spec: {replicas: 4}",
    );
    assert_eq!(
        explanation.obstacles[0].message,
        "needs 4 pods; quota team in root leaves it 3 of 5"
    );
    assert_eq!(fixes(&explanation), ["lower replicas from 4 to 3"]);
}
