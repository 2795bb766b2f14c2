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
    let binding = json!({
        "spec": {
            "placementRef": {"namespace": "shop", "name": "web"}, "tenant": "root", "clusterName": "b",
            "memberNamespace": "shop", "namespaces": "Same", "revision": "r", "replicas": 2, "digest": "d",
        },
        "status": {"objects": [
            {"object": {"kind": "Deployment", "name": "web"}, "state": "Failing", "replicas": 2,
             "readyReplicas": 1, "reason": "ImagePullBackOff"},
            {"object": {"kind": "Service", "name": "web"}, "state": "Ready"},
        ]},
    });
    Overview {
        targets: kept(json!({"metadata": {"name": "a"}, "spec": {"draining": true}, "status": {
            "phase": "NotReady", "conditions": condition("Ready", "False", "FailoverPaused"),
            "availableResources": {"cpu": "8"}, "allocatedResources": {"cpu": "1"},
        }})),
        placements: kept(placement),
        bindings: kept(binding),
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
shop/web   Scheduled  No     2/3       b (1/2), a (1/1, leaving)

Clusters in trouble
  * a: failover is paused, and `berth drain` overrides that: why\u{1b}[2J

Not ready
  * shop/web: Moving: why\u{1b}[2J

Moves under way
  * shop/web is leaving a: Cycle

Policies and quotas
  * The policy eu is braked: why\u{1b}[2J

1 cluster, 1 placement: 1 not ready.
";
    assert_eq!(status(&overview(), View::default()), expected);
}

#[test]
fn a_placement_shows_objects_where_there_is_a_binding() {
    let expected = r"shop/web is Scheduled, with 2/3 replicas ready
  Ready  False  Moving: why\u{1b}[2J

CLUSTER            STATE     READY  DETAIL
b                  Starting  1/2
├─ Deployment web  Failing   1/2    ImagePullBackOff
└─ Service web     Ready
a                  Leaving   1/1    Cycle
";
    assert_eq!(placement_status(&overview(), View::default()), expected);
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
fn shares_are_exact_only_where_the_bindings_were_read() {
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
