use berth_placement_api::Input;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::View;

fn kept<K: DeserializeOwned>(object: Value) -> Vec<Kept<K>> {
    vec![Kept::new(WorkspacePath::root(), serde_json::from_value(object).unwrap())]
}

fn overview() -> Overview {
    let condition = |type_, status, reason| json!([{"type": type_, "status": status, "reason": reason, "message": "why\u{1b}[2J"}]);
    let placement = json!({
        "metadata": {"namespace": "shop", "name": "web", "generation": 2},
        "status": {
            "observedGeneration": 2, "phase": "Scheduled", "replicas": 3, "readyReplicas": 2,
            "conditions": condition("Ready", "False", "Moving"),
            "decision": {
                "clusters": [{"clusterName": "b", "replicas": 2, "readyReplicas": 1, "reason": "Starting"}],
                "leaving": [{"clusterName": "a", "replicas": 1, "readyReplicas": 1, "reason": "Cycle"}],
            },
        },
    });
    let page = json!({
        "spec": {"clusterName": "b", "shares": [{
            "name": "web", "generation": 1, "placementRef": {"namespace": "shop", "name": "web"}, "tenant": "root",
            "memberNamespace": "shop", "namespaces": "Same", "revision": "r", "replicas": 2,
        }]},
        "status": {"shares": [{"name": "web", "state": "NotReady", "otherObjects": 2, "objects": [
            {"object": {"kind": "Deployment", "name": "web"}, "state": "Failing", "replicas": 2,
             "readyReplicas": 1, "reason": "ImagePullBackOff"},
            {"object": {"kind": "Service", "name": "web"}, "state": "Progressing"},
        ]}]},
    });
    Overview {
        targets: kept(json!({"metadata": {"name": "a"}, "spec": {"draining": true}, "status": {
            "phase": "NotReady", "conditions": condition("Ready", "False", "FailoverPaused"),
            "availableResources": {"cpu": "8"}, "allocatedResources": {"cpu": "1"},
        }})),
        placements: kept(placement),
        allocations: kept(page),
        policies: kept(json!({
            "metadata": {"name": "eu"}, "status": {"conditions": condition("Braked", "True", "TooMany")},
        })),
        ..Overview::default()
    }
}

#[test]
fn the_fleet_shows_all_that_holds_something_back() {
    let expected = r"CLUSTER  STATE              SHARES  CPU       MEMORY  VERSION
a        NotReady,Draining  ?       13% of 8  -       -

PLACEMENT  PHASE      READY  REPLICAS  CLUSTERS
shop/web   Scheduled  No     2/3       b (1/2), a (leaving)

Held back
  * The policy eu is braked: why\u{1b}[2J

Clusters in trouble
  * a: failover is paused, and `berth drain` overrides that: why\u{1b}[2J

Not ready
  * shop/web: Moving: why\u{1b}[2J

Moves under way
  * shop/web is leaving a: Cycle

1 cluster, 1 placement: 1 not ready.
";
    assert_eq!(status(&overview(), View::default()), expected);
}

#[test]
fn a_placement_shows_objects_where_its_allocation_was_read() {
    let expected = r"shop/web is Scheduled, with 2/3 replicas ready, and 1 still serving where it is leaving
  Ready  False  Moving: why\u{1b}[2J

CLUSTER             STATE        READY  DETAIL
b                   Starting     1/2
├─ Deployment web   Failing      1/2    ImagePullBackOff
├─ Service web      Progressing
└─ 2 other objects
a                   Leaving      1/1    Cycle
";
    let overview = Overview { targets: Vec::new(), policies: Vec::new(), ..overview() };
    assert_eq!(placement_status(&overview, View::default()), expected);
}

#[test]
fn ready_of_an_old_generation_is_not_ready() {
    let placements = kept(json!({"metadata": {"name": "web", "generation": 2}, "status": {
        "observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}],
    }}));
    let shown = status(&Overview { placements, ..Overview::default() }, View::default());
    assert!(shown.contains("web: the controller has not seen this generation"), "{shown}");
}

#[test]
fn shares_are_exact_only_where_the_allocations_were_read() {
    let shares = |overview: &Overview| {
        let shown = status(overview, View::default());
        shown.lines().nth(1).unwrap().split_whitespace().nth(2).unwrap().to_owned()
    };
    let mut overview = overview();
    overview.targets[0].object.metadata.name = Some("b".to_owned());
    assert_eq!(shares(&overview), "1+");
    overview.shares.insert(WorkspacePath::root(), [("b".to_owned(), 3)].into());
    assert_eq!(shares(&overview), "3");
    assert_eq!(json!(overview)["shares"], json!({"root": {"b": 3}}));
}

#[test]
fn a_placement_that_is_short_says_what_it_wants() {
    let shown = |mode: &str, wanted: i32, shares: &[i32]| {
        let clusters: Vec<_> = shares
            .iter()
            .map(|it| json!({"clusterName": "a", "replicas": it, "readyReplicas": it}))
            .collect();
        let all: i32 = shares.iter().sum();
        let placements = kept(json!({"spec": {"division": {"mode": mode}}, "status": {
            "wantedReplicas": wanted, "replicas": all, "readyReplicas": all,
            "decision": {"clusters": clusters},
        }}));
        let overview = Overview { placements, ..Overview::default() };
        status(&overview, View::default()) + &placement_status(&overview, View::default())
    };
    let short = shown("Even", 10, &[4, 4]);
    assert!(short.contains("8/8, wants 10") && short.contains("ready, and wants 10"), "{short}");
    assert!(shown("Duplicate", 2, &[]).contains("0/0, wants 2 on each cluster"));
    assert!(!shown("Even", 8, &[4, 4]).contains("wants"));
    assert!(!shown("Duplicate", 2, &[2, 2]).contains("wants"));
}

/// Both views of a placement with this status.
fn both_views(of: &Value) -> String {
    let placements = kept(json!({"metadata": {"name": "web"}, "status": of}));
    let (overview, view) = (Overview { placements, ..Overview::default() }, View::default());
    status(&overview, view) + &placement_status(&overview, view)
}

#[test]
fn replicas_that_serve_beyond_the_decision_are_counted() {
    for (on_a, on_b, words) in [
        (1, 0, "1/1 replicas ready\n"),
        (3, 0, "1/1, and 2 still serving where it is shrinking"),
        (3, 1, "ready, and 3 still serving where it is leaving or shrinking"),
    ] {
        let shown = both_views(&json!({"replicas": 1, "readyReplicas": 1, "decision": {
            "clusters": [{"clusterName": "a", "replicas": 1, "readyReplicas": on_a}],
            "leaving": [{"clusterName": "b", "replicas": 1, "readyReplicas": on_b}],
        }}));
        assert!(shown.contains(words), "{shown}");
    }
}

#[test]
fn a_placement_that_only_decides_has_no_ready_count() {
    let shown = both_views(&json!({"phase": "Scheduled", "replicas": 6, "decision": {
        "clusters": [{"clusterName": "a", "replicas": 6}], "leaving": [{"clusterName": "b"}],
    }}));
    for words in ["a (6), b (leaving)", "with 6 replicas decided", "Decided  6"] {
        assert!(shown.contains(words) && !shown.contains("0/"), "{shown}");
    }
}

#[test]
fn a_cluster_shows_its_cells_a_forced_drain_and_since_when_it_is_silent() {
    let cell = json!({"capacity": {"cpu": 32, "memory": "128Gi"}});
    let targets = kept(json!({
        "metadata": {"name": "a", "annotations": {"berth.dev/force-drain": "true"}},
        "spec": {"draining": true, "cells": [cell, cell]},
        "status": {"phase": "NotReady", "conditions": [{
            "type": "Ready", "status": "False", "reason": "SyncerSilent",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }]},
    }));
    let mut overview = Overview { targets, ..Overview::default() };
    let shown = status(&overview, View::default());
    for words in
        ["Draining(forced)", "? of 64", "a, NotReady since 2026-01-01T00:00:00Z: SyncerSilent"]
    {
        assert!(shown.contains(words), "{shown}");
    }
    overview.reserved = serde_json::from_value(json!({"root": {"a": {"cpu": 12}}})).unwrap();
    let shown = status(&overview, View::default());
    assert!(shown.contains("19% of 64  0% of 256Gi"), "{shown}");
}

#[test]
fn a_plan_gets_a_note_only_if_the_hub_lags() {
    let (root, Overview { mut placements, mut policies, .. }) = (WorkspacePath::root(), overview());
    let (mut placement, policy) = (placements.remove(0).object, policies.remove(0).object);
    let note = |inputs: &[Input]| Unsettled::among(inputs).note();
    let input = |it: &WorkloadPlacement| Input::new(root.clone(), it.clone());
    let both = note(&[input(&placement), Input::new(root.clone(), policy)]).unwrap();
    let end = "1 placement not ready or still moving, and 1 policy braked: see `berth status`.";
    assert!(both.ends_with(end), "{both}");
    placement.status.conditions[0].status = "True".to_owned();
    assert!(note(&[input(&placement)]).is_some(), "it still leaves a cluster");
    placement.status.decision = None;
    assert_eq!(note(&[input(&placement), input(&WorkloadPlacement::default())]), None);
}

#[test]
fn what_an_unreachable_cluster_last_reported_is_unknown_in_every_view() {
    let mut overview = Overview { targets: Vec::new(), ..overview() };
    let decision = overview.placements[0].object.status.decision.as_mut().unwrap();
    decision.clusters[0].reason = "TargetNotReady".to_owned();
    let b = TargetKey::new(&WorkspacePath::root(), "b");
    assert_eq!(overview.unknown_clusters(), std::slice::from_ref(&b));
    overview.last_reports.insert(b, "2026-01-01T00:00:00Z".parse().unwrap());

    let shown = placement_status(&overview, View::default());
    for row in [
        "with 1/3 (2 unknown) replicas ready",
        "b                   TargetNotReady  ?/2",
        "├─ Deployment web   Unknown         ?/2    last report at 2026-01-01T00:00:00Z",
        "├─ Service web      Unknown                last report at 2026-01-01T00:00:00Z",
    ] {
        assert!(shown.contains(row), "{shown}");
    }
    assert!(status(&overview, View::default().wide(true)).contains("b (?/2)"));

    let json = overview.to_json();
    let [page, placement] = ["allocations", "placements"].map(|it| &json[it][0]["status"]);
    let report = &page["shares"][0];
    assert_eq!(report["state"], "Unknown");
    assert_eq!(
        report["objects"][1],
        json!({"object": {"kind": "Service", "name": "web"}, "state": "Unknown"})
    );
    assert_eq!(report["lastReportTime"], "2026-01-01T00:00:00Z");
    assert_eq!(placement["decision"]["clusters"][0]["readyReplicas"], Value::Null);
    assert_eq!([&placement["readyReplicas"], &placement["unknownReplicas"]], [1, 2]);
}

#[test]
fn every_hold_is_shown_with_its_command_and_timed_ones_last() {
    let held = |reason, command| {
        let message = format!("It waits. To go on, run: {command}");
        json!([{"type": "Held", "status": "True", "reason": reason, "message": message}])
    };
    let mut overview = overview();
    overview.targets[0].object.spec.draining = false;
    overview.targets.extend(kept(json!({
        "metadata": {"name": "b"}, "status": {"conditions": held("TargetEditsSettling", "berth acknowledge")},
    })));
    overview.placements[0].object.status.conditions =
        serde_json::from_value(held("RevisionFailed", "berth acknowledge --placement shop/web"))
            .unwrap();
    overview.orphaned = kept(json!({"metadata": {"name": "db-1"}, "spec": {
        "placementRef": {"namespace": "shop", "name": "db"}, "orphaned": true,
    }}));
    let endings = [
        "run: berth drain a",
        "why\u{1b}[2J",
        "run: berth acknowledge --placement shop/web",
        "run: kubectl patch placementdecisions.placement.kcp.io -n berth-system db-1 --type merge \
         -p '{\"spec\":{\"orphaned\":false}}'",
        "run: berth acknowledge",
    ];
    let lines = overview.held_back();
    assert_eq!(lines.len(), endings.len());
    assert!(lines.iter().zip(endings).all(|(line, end)| line.ends_with(end)), "{lines:#?}");
    for view in [status, placement_status] {
        let shown = view(&overview, View::default().width(60));
        assert!(shown.contains("shop/web is held: RevisionFailed"), "{shown}");
        assert!(shown.contains("berth acknowledge --placement shop/web\n"), "{shown}");
    }
}

#[test]
fn jobs_that_have_ended_are_no_move() {
    let placements = kept(json!({"metadata": {"name": "job"}, "status": {
        "phase": "Failed", "wantedReplicas": 1, "replicas": 0, "readyReplicas": 0,
        "decision": {"leaving": [{"clusterName": "a", "replicas": 1, "reason": "Retained"}]},
    }}));
    let shown = status(&Overview { placements, ..Overview::default() }, View::default());
    assert!(shown.contains("job        Failed  No     0/0       a (ended)"), "{shown}");
    assert!(!shown.contains("Moves under way"), "{shown}");
}

#[test]
fn one_shares_reason_marks_no_cluster_for_other_placements() {
    let mut overview = overview();
    let mut stuck = overview.placements[0].clone();
    stuck.object.metadata.name = Some("stuck".to_owned());
    stuck.object.status.decision.as_mut().unwrap().clusters[0].reason = "TargetGone".to_owned();
    overview.placements.push(stuck);
    overview.targets = kept(json!({"metadata": {"name": "b"}, "status": {"phase": "Ready"}}));
    let shown = status(&overview, View::default().wide(true));
    assert_eq!(["b (1/2)", "b (?/2)"].map(|it| shown.matches(it).count()), [1, 1], "{shown}");
    assert_eq!(overview.unknown_clusters(), []);
    let share = &overview.to_json()["placements"][0]["status"]["decision"]["clusters"][0];
    assert_eq!(share["readyReplicas"], 1);
}

#[test]
fn a_second_hold_and_an_edit_that_is_settling_are_shown() {
    let message = "One. To go on, run: a\nRevisionFailed: Two. To go on, run: b";
    let overview = Overview {
        placements: kept(
            json!({"metadata": {"namespace": "shop", "name": "web"}, "status": {"conditions": [
                {"type": "Held", "status": "True", "reason": "ObjectsUnselected", "message": message},
            ]}}),
        ),
        targets: kept(json!({
            "metadata": {"name": "a", "labels": {"env": "prd"}},
            "status": {"accepted": {"labels": {"env": "prod"}}},
        })),
        ..Overview::default()
    };
    let [first, second, edit] = &overview.held_back()[..] else { panic!("there must be three") };
    assert_eq!(first, "shop/web is held: ObjectsUnselected: One. To go on, run: a");
    assert_eq!(second, "shop/web is held: RevisionFailed: Two. To go on, run: b");
    assert!(edit.starts_with("The cluster a is held: TargetEditsSettling"), "{edit}");
}
