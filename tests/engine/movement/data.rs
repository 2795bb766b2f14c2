//! The pin follows the data.

use berth_decision::Health;

use super::live::Live;
use super::on;

const DB: &str = "StatefulSet db | spec: {volumeClaimTemplates: [{}], template: {spec: {containers: [{name: db, resources: {requests: {cpu: 1}}}]}}}\n";

fn cluster(name: &str, uid: &str, status: &str) -> String {
    format!(
        "SyncTarget {name}, uid: {uid}, labels: {{name: {name}}} | status: {{availableResources: {{cpu: 8}}, {status}}}\n"
    )
}

fn volume(fields: &str) -> String {
    format!(
        "volumes: [{{namespace: default, object: {{group: apps, kind: StatefulSet, name: db}}, {fields}}}]"
    )
}

fn placement(name: &str, spec: &str) -> String {
    format!(
        "WorkloadPlacement {name} | spec: {{workloads: [{{kind: StatefulSet, name: db}}], {spec}}}\n"
    )
}

#[test]
fn a_pinned_placement_with_no_decision_goes_where_its_data_was_last_used() {
    let fleet = cluster("a", "a1", "")
        + &cluster("b", "b1", &volume("unusedSince: '2025-01-01T00:00:00Z'"))
        + &cluster("c", "c1", &volume("unusedSince: '2025-06-01T00:00:00Z'"));
    for (spec, expected) in [
        ("", "Scheduled c=1"),
        ("constraints: {minClusters: 2}", "Scheduled b=1 c=1"),
        ("constraints: {minClusters: 3}", "Scheduled a=1 b=1 c=1"),
        ("movement: Free", "Scheduled a=1"),
    ] {
        let mut live = Live::running(&[&fleet, DB, &placement("renamed", spec)]);
        live.restart();
        assert_eq!(live.state("renamed"), expected);
    }
}

#[test]
fn it_waits_rather_than_start_empty_or_pass_a_selector_or_a_rule() {
    let fleet = cluster("a", "a1", "") + &cluster("b", "b1", &volume(""));
    let rule =
        "rules: [{name: r, celExpression: \"target.hasLabel('name', 'a')\", onViolation: Evict}]";
    for spec in [&on("a"), rule] {
        let mut live = Live::running(&[&fleet, DB, &placement("db", "")]);
        live.delete("WorkloadPlacement db");
        live.converge();
        live.apply(&placement("db", spec));
        assert_eq!(
            [live.state("db"), live.held("db")],
            ["Unschedulable DataElsewhere", "DataElsewhere"]
        );
        live.apply(&cluster("b", "b1", ""));
        assert_eq!(live.state("db"), "Scheduled a=1");
    }
}

#[test]
fn a_target_that_is_applied_again_keeps_its_pinned_share_if_it_is_the_same_cluster() {
    for (status, state, runs) in
        [("previousUids: [a1]", "Scheduled a=1", "a=1"), ("", "Degraded PinnedTargetGone a=1", "")]
    {
        let mut live = Live::running(&[
            &cluster("a", "a1", ""),
            &cluster("b", "b1", ""),
            DB,
            &placement("db", ""),
        ]);
        live.delete("SyncTarget a");
        live.converge();
        assert_eq!(live.held("db"), "Pinned");
        live.apply("SyncTarget a, uid: a2 | status: {phase: Pending}");
        live.elect();
        live.converge();
        live.apply(&cluster("a", "a2", status));
        assert_eq!([live.state("db"), live.runs("db")], [state, runs]);
    }
}

#[test]
fn an_edit_that_drops_the_claims_does_not_move_it_off_data_that_is_in_use() {
    let draining = cluster("b", "b1", &volume("")).replace(" | ", " | spec: {draining: true}, ");
    let fleet = cluster("a", "a1", "") + &cluster("b", "b1", &volume(""));
    let mut live = Live::running(&[&fleet, DB, &placement("db", "")]);
    live.apply(&(draining.clone() + &DB.replace("volumeClaimTemplates: [{}], ", "")));
    live.elect();
    live.converge();
    assert_eq!([live.runs("db"), live.held("db")], ["b=1", "Pinned"]);

    live.apply(&draining.replace(&volume(""), &volume("unusedSince: '2025-01-01T00:00:00Z'")));
    live.converge();
    assert_eq!(live.runs("db"), "a=1");
}

#[test]
fn a_pod_that_finds_its_node_late_ends_the_limit_on_its_cluster() {
    let mut live = Live::running(&[&cluster("a", "a1", ""), DB, &placement("db", "")]);
    live.report("db", "a", |it| {
        (it.ready, it.unschedulable, it.health) = (0, 1, Health::Progressing);
    });
    live.pass(121);
    assert_eq!(live.state("db"), "Degraded NoCandidates a=1");
    live.done("db", "a");
    assert_eq!(live.state("db"), "Scheduled a=1");
}
