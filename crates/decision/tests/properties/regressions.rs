//! The smallest cases in which a property once failed.

use serde_json::{Value, json};

use crate::runner::Property;
use crate::{events, plans, questions};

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

#[test]
fn an_add_on_is_whole_once_the_target_that_it_missed_is_gone() {
    holds(
        events::agrees_with_a_fresh_planner,
        r#"
        {"kind":"SyncTarget","metadata":{"name":"t1"},"status":{"availableResources":{"memory":"13Gi"}}}
        {"kind":"SyncTarget","metadata":{"name":"t0"}}
        {"kind":"WorkloadPlacement","metadata":{"name":"p0"},"spec":{"division":{"mode":"Everywhere"},"resourceRequirements":{"requests":{"memory":"512Mi"}}}}
        {"do":"rest"}
        {"do":"remove","object":{"kind":"SyncTarget","metadata":{"name":"t0"}}}
        {"do":"rest"}
    "#,
    );
}

#[test]
fn a_base_cannot_grow_past_a_quota_at_no_replicas() {
    holds(
        plans::equals_the_reference,
        r#"
        {"kind":"SyncTarget","metadata":{"name":"t1"},"status":{"nodeGroups":[{"count":4}]}}
        {"kind":"WorkloadPlacement","metadata":{"name":"p4"},"spec":{"replicas":0,"workloadSelector":{}}}
        {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"p4"},"spec":{"template":{"spec":{"containers":[{"name":"c"}]}}}}
        {"apiVersion":"apps/v1","kind":"DaemonSet","metadata":{"name":"p4"},"spec":{"template":{"spec":{"containers":[{"name":"c"}]}}}}
        {"kind":"PlacementDecision","metadata":{"name":"p4"},"spec":{"clusters":[{"clusterName":"t1","replicas":1,"resources":{"pods":1}}]}}
        {"kind":"PlacementQuota","metadata":{"name":"q2"},"spec":{"hard":{"pods":3}}}
    "#,
    );
}

#[test]
fn nobody_is_evicted_only_to_raise_the_default_of_max_clusters() {
    holds(
        plans::equals_the_reference,
        r#"
        {"kind":"SyncTarget","metadata":{"labels":{"topology.kubernetes.io/zone":"a"},"name":"t0"},"status":{"availableResources":{"cpu":2}}}
        {"kind":"SyncTarget","metadata":{"labels":{"topology.kubernetes.io/zone":"a"},"name":"t1"},"status":{"availableResources":{"cpu":2}}}
        {"kind":"SyncTarget","metadata":{"name":"t2"},"status":{"availableResources":{"cpu":1}}}
        {"kind":"WorkloadPlacement","metadata":{"name":"p0"},"spec":{"division":{"mode":"Capacity"},"priorityClassName":"c2","replicas":4,"resourceRequirements":{"requests":{"cpu":1}},"strategy":"Spread"}}
        {"kind":"WorkloadPlacement","metadata":{"name":"p1"},"spec":{"resourceRequirements":{"requests":{"cpu":1}}}}
        {"kind":"PlacementDecision","metadata":{"name":"p1"},"spec":{"clusters":[{"clusterName":"t2","replicas":1}]}}
        {"kind":"PlacementPriorityClass","metadata":{"name":"c2"},"spec":{"value":100}}
    "#,
    );
}

#[test]
fn a_fix_drops_a_change_that_another_makes_needless() {
    holds(
        questions::fixes_work,
        r#"
        {"kind":"SyncTarget","metadata":{"name":"t0"},"spec":{"cells":[{"capacity":{"cpu":"5"}}]}}
        {"kind":"SyncTarget","metadata":{"name":"t1"},"status":{"availableResources":{"cpu":11},"latencies":{"hub":40}}}
        {"kind":"WorkloadPlacement","metadata":{"name":"p0"},"spec":{"affinity":[{"placementSelector":{}}],"constraints":{"minClusters":2},"division":{"mode":"Pack"},"replicas":9,"workloadSelector":{"matchLabels":{"of":"p0"}}}}
        {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"labels":{"of":"p0"},"name":"p0"},"spec":{"template":{"spec":{"containers":[{"name":"c","resources":{"requests":{"cpu":"1500m"}}}]}}}}
        {"apiVersion":"batch/v1","kind":"Job","metadata":{"labels":{"of":"p0"},"name":"p0"},"spec":{"template":{"spec":{"containers":[{"name":"c","resources":{"requests":{"cpu":"2"}}}]}}}}
        {"kind":"WorkloadPlacement","metadata":{"name":"p2"},"spec":{"latency":{"from":"hub","maxMilliseconds":40},"resourceRequirements":{"requests":{"cpu":"1500m"}}}}
    "#,
    );
}

#[test]
fn a_question_does_not_reorder_later_writes() {
    holds(
        questions::leaves_no_trace,
        r#"
        {"kind":"SyncTarget","metadata":{"name":"t0"}}
        {"kind":"SyncTarget","metadata":{"name":"t1"}}
        {"kind":"SyncTarget","metadata":{"name":"t3"}}
        {"kind":"SyncTarget","metadata":{"name":"t5"},"status":{"availableResources":{"memory":"13Gi"}}}
        {"kind":"WorkloadPlacement","metadata":{"name":"p1"}}
        {"kind":"WorkloadPlacement","metadata":{"name":"p2"}}
        {"do":"rest"}
        {"do":"remove","object":{"kind":"SyncTarget","metadata":{"name":"t5"}}}
        {"do":"step"}
        {"do":"write","luck":624}
        {"do":"rest"}
    "#,
    );
}
