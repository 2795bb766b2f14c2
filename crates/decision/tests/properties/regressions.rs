//! The smallest cases in which a property once failed.

use serde_json::{Value, json};

use crate::runner::Property;
use crate::{events, plans};

fn holds(property: Property, lines: &str) {
    let case: Vec<Value> =
        lines.trim().lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    property(&case).unwrap();
}

#[test]
fn a_message_names_the_first_target_by_name() {
    holds(
        plans::ignores_order,
        r#"
        {"kind":"SyncTarget","metadata":{"name":"t1"}}
        {"kind":"SyncTarget","metadata":{"name":"t2"}}
        {"kind":"SyncTarget","metadata":{"name":"t0"},"status":{"availableResources":{"cpu":9}}}
        {"kind":"WorkloadPlacement","metadata":{"name":"p0"},"spec":{"movement":"Pinned","replicas":3,"resourceRequirements":{"requests":{"cpu":"3"}}}}
        {"kind":"PlacementDecision","metadata":{"name":"p0"},"spec":{"clusters":[{"clusterName":"t1","replicas":2},{"clusterName":"t2","replicas":2}]}}
    "#,
    );
}

#[test]
fn an_invalid_placement_with_an_unsized_share_is_not_written_at_every_start() {
    holds(
        events::agrees_with_a_fresh_planner,
        r#"
        {"kind":"WorkloadPlacement","metadata":{"name":"p1"},"spec":{"workloadSelector":{}}}
        {"kind":"PlacementDecision","metadata":{"name":"p1"},"spec":{"clusters":[{"clusterName":"t2","replicas":2}]}}
        {"do":"rest"}
    "#,
    );
}

#[test]
fn a_pinned_target_without_the_label_covers_no_domain() {
    holds(
        plans::equals_the_reference,
        r#"
        {"kind":"SyncTarget","metadata":{"name":"t0"}}
        {"kind":"SyncTarget","metadata":{"name":"t1","labels":{"rack":"r0"}}}
        {"kind":"WorkloadPlacement","metadata":{"name":"p0"},"spec":{"constraints":{"spread":[{"minDomains":2,"topologyKey":"rack"}]},"movement":"Pinned"}}
        {"kind":"PlacementDecision","metadata":{"name":"p0"},"spec":{"clusters":[{"clusterName":"t0","replicas":1}]}}
    "#,
    );
}

#[test]
fn a_decision_keeps_the_same_best_scores_when_it_is_planned_again() {
    let target = |index: usize| {
        let total = json!({"cpu": 10 + index, "memory": "8Gi"});
        json!({"kind": "SyncTarget", "metadata": {"name": format!("t{index:02}")}, "status": {"availableResources": total}})
    };
    let placement = |name: &str, spec: Value| json!({"kind": "WorkloadPlacement", "metadata": {"name": name}, "spec": spec});
    let mut case: Vec<Value> = (0..21).map(target).collect();
    case.push(placement(
        "first",
        json!({"division": {"mode": "Everywhere"}, "strategy": "Binpack"}),
    ));
    case.push(placement("second", json!({"division": {"mode": "Everywhere"}, "resourceRequirements": {"requests": {"cpu": 1}}})));
    plans::is_settled(&case).unwrap();
}
