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
            "availableResources": {"cpu": "8"}, "allocatedResources": {"cpu": "2"},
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
a        NotReady,Draining  0       25% of 8  -       -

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
