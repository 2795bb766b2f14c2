//! The request of a pod, as Kubernetes computes it.

use serde_json::{Value, json};

use crate::fixtures::*;

fn asks(requests: Value) -> Value {
    json!({"resources": {"requests": requests}})
}

fn cpu(amount: &str) -> Value {
    asks(json!({"cpu": amount}))
}

fn sidecar(amount: &str) -> Value {
    cpu(amount).with("restartPolicy", "Always")
}

fn request(spec: Value) -> String {
    let pod = object("v1", "Pod", "one").with("spec", spec);
    application(&[pod], all()).demand.base[0].pod.requests.to_string()
}

fn of(init: &[Value], containers: &[Value]) -> String {
    request(json!({"initContainers": init, "containers": containers}))
}

#[test]
fn the_largest_init_container_counts_resource_by_resource() {
    assert_eq!(of(&[cpu("500m"), cpu("400m")], &[cpu("100m"), cpu("200m")]), "cpu 500m, pods 1");
    let [init, app] = [(1, "3Gi"), (2, "1Gi")].map(|(c, m)| asks(json!({"cpu": c, "memory": m})));
    assert_eq!(of(&[init], &[app]), "cpu 2, memory 3Gi, pods 1");
}

#[test]
fn a_sidecar_runs_beside_all_that_starts_after_it() {
    assert_eq!(of(&[sidecar("500m")], &[cpu("1")]), "cpu 1500m, pods 1");
    assert_eq!(of(&[sidecar("100m"), cpu("200m")], &[cpu("100m")]), "cpu 300m, pods 1");
    assert_eq!(of(&[cpu("200m"), sidecar("100m")], &[cpu("50m")]), "cpu 200m, pods 1");
    assert_eq!(of(&[sidecar("100m"), cpu("200m")], &[cpu("50m")]), "cpu 300m, pods 1");
}

#[test]
fn overhead_comes_on_top() {
    let spec = json!({"containers": [cpu("1")], "initContainers": [cpu("2")]});
    assert_eq!(request(spec.with("overhead.cpu", "250m")), "cpu 2250m, pods 1");
}

#[test]
fn a_limit_stands_in_for_a_missing_request() {
    let limited = |limits| json!({"resources": {"limits": limits}});
    let two = limited(json!({"cpu": 2}));
    assert_eq!(of(&[], &[two.clone().with("resources.requests.cpu", 0)]), "pods 1");
    assert_eq!(of(std::slice::from_ref(&two), &[json!({})]), "cpu 2, pods 1");
    assert_eq!(of(&[], &[two]), "cpu 2, pods 1");
    assert_eq!(of(&[], &[limited(json!({"nvidia.com/gpu": 1}))]), "pods 1, nvidia.com/gpu 1");
}

#[test]
fn a_pod_level_request_replaces_the_containers() {
    let apps = [cpu("1"), asks(json!({"cpu": 1, "memory": "1Gi", "nvidia.com/gpu": 1}))];
    let spec = cpu("4").with("containers", &apps[..]).with("overhead.cpu", "100m");
    assert_eq!(request(spec), "cpu 4100m, memory 1Gi, pods 1, nvidia.com/gpu 1");
}

#[test]
fn a_pod_level_limit_stands_in_only_where_no_container_asks() {
    let limited =
        |limits, app| request(json!({"resources": {"limits": limits}, "containers": [app]}));
    assert_eq!(limited(json!({"cpu": 4}), json!({})), "cpu 4, pods 1");
    assert_eq!(limited(json!({"cpu": 4}), cpu("1")), "cpu 1, pods 1");
    assert_eq!(limited(json!({"cpu": 4}), cpu("0")), "pods 1");
    let pages = |amount| json!({"hugepages-2Mi": amount});
    assert_eq!(limited(pages("8Mi"), asks(pages("2Mi"))), "pods 1, hugepages-2Mi 8Mi");
}

#[test]
fn a_pod_without_requests_takes_a_slot() {
    assert_eq!(of(&[], &[json!({"name": "app"})]), "pods 1");
    assert_eq!(of(&[], &[json!({"resources": null}), asks(json!({"cpu": null}))]), "pods 1");
}

#[test]
fn amounts_are_rounded_to_thousandths_and_their_sum_to_bytes() {
    let small = asks(json!({"cpu": "100u", "memory": "400m"}));
    assert_eq!(of(&[], &[small.clone(), small]), "cpu 2m, memory 1, pods 1");
    assert_eq!(of(&[], &[asks(json!({"cpu": 0.1, "memory": 1e3}))]), "cpu 100m, memory 1k, pods 1");
}
