//! The audit finds each kind of fault in a plan that is corrupted, or that is for other objects.

use berth_decision::api::{TargetKey, WorkspacePath};
use berth_decision::{Fault, Phase, Plan, Rejection, audit};
use serde_json::{Value, json};

use crate::case::{inputs, planned, time};

/// The placement `web` goes to the targets `a` and `b`, with two replicas on each.
fn world() -> Value {
    let target = |name: &str| {
        json!({
            "kind": "SyncTarget", "in": "root:p", "metadata": {"name": name, "labels": {"zone": name}},
            "status": {"availableResources": {"cpu": 4}},
        })
    };
    json!({
        "a": target("a"), "b": target("b"),
        "web": {"kind": "WorkloadPlacement", "metadata": {"name": "web"}, "spec": {
            "replicas": 4, "division": {"mode": "Even"}, "workloadSelector": {},
        }},
        "deployment": {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {
            "template": {"spec": {"containers": [{"name": "c", "resources": {"requests": {"cpu": 1}}}]}},
        }},
    })
}

/// The faults of the world's plan once it is corrupted, and the world is merged with a patch.
fn faults(patch: &Value, corrupt: impl FnOnce(&mut Plan)) -> Vec<Fault> {
    let read = |world: &Value| {
        inputs(&world.as_object().unwrap().values().cloned().collect::<Vec<_>>()).unwrap()
    };
    let (mut other, mut plan) = (world(), planned(&read(&world()), time(0)).unwrap());
    json_patch::merge(&mut other, patch);
    corrupt(&mut plan);
    let mut faults: Vec<Fault> =
        audit(&read(&other), &plan, time(0)).into_iter().map(|it| it.fault).collect();
    faults.dedup();
    faults
}

fn with_decision(mut patch: Value, replicas: u32) -> Value {
    let shares = ["a", "b"]
        .map(|name| json!({"workspace": "root:p", "clusterName": name, "replicas": replicas}));
    patch["decision"] = json!({"kind": "PlacementDecision", "metadata": {"name": "web"}, "spec": {"clusters": shares}});
    patch
}

fn spec(spec: Value) -> Value {
    let mut patch = json!({});
    patch["web"]["spec"] = spec;
    patch
}

fn rule(expression: &str, on_violation: &str) -> Value {
    let rules = json!([{"name": "r", "celExpression": expression, "onViolation": on_violation}]);
    json!({"law": {"kind": "PlacementPolicy", "metadata": {"name": "law"}, "spec": {"rules": rules}}})
}

#[test]
fn a_sum_may_be_too_large_only_if_nothing_grew() {
    let quota = json!({"kind": "PlacementQuota", "metadata": {"name": "q"}, "spec": {"hard": {"requests.cpu": 3}}});
    for (patch, fault) in [
        (json!({"a": {"status": {"allocatedResources": {"cpu": "2001m"}}}}), Fault::Overcommitted),
        (json!({"a": {"spec": {"cells": [{"capacity": {"pods": 1}}]}}}), Fault::Overcommitted),
        (json!({"quota": quota}), Fault::OverQuota),
    ] {
        assert_eq!(faults(&patch, |_| ()), std::slice::from_ref(&fault), "{patch}");
        assert_eq!(faults(&with_decision(patch.clone(), 1), |_| ()), [fault], "{patch}");
        assert_eq!(faults(&with_decision(patch, 2), |_| ()), []);
    }
}

#[test]
fn each_row_bars_a_newcomer_and_some_hold_an_incumbent() {
    let on_a = |patch: Value| Value::Object([("a".to_owned(), patch)].into_iter().collect());
    let taint = |effect: &str| on_a(json!({"spec": {"taints": [{"key": "k", "effect": effect}]}}));
    let mut role = spec(json!({"clusterScopedSelector": {}}));
    role["role"] = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "r"}});
    for (patch, reason, holds) in [
        (on_a(json!({"status": {"phase": "NotReady"}})), Rejection::NotReady, false),
        (on_a(json!({"spec": {"draining": true}})), Rejection::Draining, false),
        (on_a(json!({"spec": {"unschedulable": true}})), Rejection::Cordoned, true),
        (on_a(json!({"spec": {"noSyncer": true}})), Rejection::NoSyncer, false),
        (
            spec(json!({"clusterSelector": {"matchLabels": {"zone": "b"}}})),
            Rejection::SelectorMismatch,
            false,
        ),
        (taint("NoSchedule"), Rejection::UntoleratedTaint, true),
        (taint("NoExecute"), Rejection::UntoleratedTaint, false),
        (role, Rejection::NotPermitted, false),
        (
            on_a(json!({"status": {"apis": [{"kind": "Pod", "versions": ["v1"]}]}})),
            Rejection::MissingApi,
            true,
        ),
        (rule("target.hasLabel('zone', 'b')", "Migrate"), Rejection::PolicyDenied, false),
        (rule("target.metadata.labels['law'] == 'eu'", "Evict"), Rejection::PolicyError, true),
        (spec(json!({"latency": {"from": "hub", "maxMilliseconds": 9}})), Rejection::TooFar, true),
        (
            spec(json!({"constraints": {"spread": [{"topologyKey": "rack"}]}})),
            Rejection::MissingTopologyLabel,
            false,
        ),
        (
            spec(json!({"constraints": {"maxReplicasPerCluster": 1}})),
            Rejection::InsufficientResources,
            false,
        ),
        (
            on_a(json!({"status": {"nodeGroups": [{"count": 1, "free": {"cpu": 1}}]}})),
            Rejection::NoNodeFits,
            true,
        ),
    ] {
        let fault = [Fault::Rejected(reason)];
        assert_eq!(faults(&patch, |_| ()), fault, "{patch}");
        assert_eq!(faults(&with_decision(patch.clone(), 1), |_| ()), fault, "{patch}");
        assert_eq!(
            faults(&with_decision(patch.clone(), 2), |_| ()),
            fault[usize::from(holds)..],
            "{patch}"
        );
    }
}

#[test]
fn a_void_share_is_found_even_if_it_was_held() {
    let grant = json!({"kind": "Workspace", "metadata": {"name": "p", "annotations": {"berth.dev/allow": "root:a"}}});
    for patch in
        [json!({"a": null}), json!({"web": null}), json!({"p": grant}), rule("false", "Evict")]
    {
        assert_eq!(faults(&with_decision(patch.clone(), 2), |_| ()), [Fault::Void], "{patch}");
    }
}

#[test]
fn a_scheduled_placement_has_what_it_asks_for() {
    for patch in [
        json!({"constraints": {"minClusters": 3}}),
        json!({"constraints": {"maxClusters": 1}}),
        json!({"constraints": {"spread": [{"topologyKey": "zone", "minDomains": 3}]}}),
        json!({"replicas": 2, "division": null}),
        json!({"workspaces": {"paths": ["root:q"]}}),
    ] {
        assert_eq!(faults(&spec(patch.clone()), |_| ()), [Fault::Constraints], "{patch}");
    }
    let mut one_zone =
        spec(json!({"constraints": {"spread": [{"topologyKey": "zone", "maxPerDomain": 1}]}}));
    one_zone["b"]["metadata"]["labels"]["zone"] = "a".into();
    assert_eq!(faults(&one_zone, |_| ()), [Fault::Constraints]);

    let sound = json!({});
    assert_eq!(faults(&sound, |plan| plan.placements[0].clusters.truncate(1)), [Fault::Replicas]);
    assert_eq!(
        faults(&sound, |plan| plan.placements[0].clusters[0].resources.set("cpu", 1999)),
        [Fault::Reservation]
    );
    let nowhere = TargetKey::new(&WorkspacePath::root(), "c");
    assert_eq!(
        faults(&sound, |plan| plan.placements[0].clusters[0].target = nowhere),
        [Fault::Void]
    );
}

#[test]
fn what_runs_is_not_lost() {
    let (held, pinned) =
        (json!({}), spec(json!({"replicas": 2, "division": null, "movement": "Pinned"})));
    let lose_one = |plan: &mut Plan| plan.placements[0].clusters.truncate(1);
    assert_eq!(faults(&with_decision(pinned, 2), lose_one), [Fault::PinnedMoved]);

    let degrade = |plan: &mut Plan| {
        lose_one(plan);
        plan.placements[0].phase = Phase::Degraded;
    };
    assert_eq!(faults(&with_decision(held.clone(), 2), degrade), [Fault::Dropped]);
    assert_eq!(
        faults(&with_decision(held.clone(), 2), |plan| plan.placements.clear()),
        [Fault::Dropped]
    );
    let blame_an_equal = |plan: &mut Plan| {
        degrade(plan);
        plan.placements[0].preempted_by = vec![plan.placements[0].placement.clone()];
    };
    assert_eq!(faults(&with_decision(held, 2), blame_an_equal), [Fault::Dropped]);
}

#[test]
fn a_later_tier_grows_only_when_the_earlier_one_is_full() {
    let mut tiered =
        spec(json!({"tiers": [{"selector": {"matchLabels": {"zone": "a"}}}, {"selector": {}}]}));
    assert_eq!(faults(&tiered, |_| ()), [Fault::Tiers]);
    assert_eq!(faults(&with_decision(tiered.clone(), 2), |_| ()), []);
    tiered["a"] = json!({"status": {"availableResources": {"cpu": 2}}});
    assert_eq!(faults(&tiered, |_| ()), []);
}
