//! What a rolling update takes beyond a share.

use serde_json::json;

use crate::fixtures::*;

#[test]
fn surge_follows_the_strategy_and_the_replicas() {
    let rolling = |surge, unavailable| json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
    for (strategy, replicas, pods, is_optional) in [
        (json!({}), 0, 0, true),
        (json!({}), 3, 1, false),
        (json!({}), 5, 2, true),
        (json!({"type": "Recreate"}), 3, 0, true),
        (rolling(json!(0), json!(1)), 3, 0, true),
        (rolling(json!(9), json!(0)), 3, 3, false),
        (rolling(json!("50%"), json!("34%")), 3, 2, true),
    ] {
        let surge = application(&[web().with("spec.strategy", strategy.clone())], all()).surge;
        let found = (surge.resources(replicas).get("pods"), surge.is_optional(replicas));
        assert_eq!(found, (pods, is_optional), "{strategy} with {replicas}");
    }
}

#[test]
fn base_deployments_surge_by_their_own_count() {
    let objects = [web(), workload("Deployment", "cache"), workload("StatefulSet", "db")];
    let spec = all().with("scaleTarget", json!({"kind": "Deployment", "name": "web"}));
    let surge = application(&objects, spec).surge;
    assert_eq!(surge.resources(8).to_string(), "cpu 3, pods 3");
    assert!(!surge.is_optional(8));
}
