//! What pins an application, and what keeps it from failing over.

use serde_json::{Value, json};

use crate::fixtures::*;

fn on_host(kind: &str, host_path: Value, mounts: Value) -> Value {
    workload(kind, "db")
        .with("spec.template.spec.volumes", json!([{"name": "data", "hostPath": host_path}]))
        .with("spec.template.spec.containers.0.volumeMounts", mounts)
}

fn writable(kind: &str) -> Value {
    on_host(kind, json!({"path": "/data"}), json!([{"name": "data"}]))
}

#[test]
fn a_writable_host_path_pins_outside_a_daemon_set() {
    let path = || json!({"path": "/data"});
    let (read, write) = (json!({"name": "data", "readOnly": true}), json!({"name": "data"}));
    for (object, pins) in [
        (writable("StatefulSet"), true),
        (writable("Job"), true),
        (on_host("Deployment", path(), json!([read, write])), true),
        (on_host("Deployment", path(), json!([])), true),
        (writable("DaemonSet"), false),
        (on_host("Deployment", path(), json!([read])), false),
        (on_host("Deployment", path().with("type", "Socket"), json!([write])), false),
        (on_host("Deployment", path().with("type", "CharDevice"), json!([write])), false),
    ] {
        assert_eq!(application(std::slice::from_ref(&object), all()).pinned, pins, "{object}");
    }
}

#[test]
fn a_custom_kind_pins_unless_it_is_known_to_be_stateless() {
    for (api_version, kind, pins) in [
        ("postgresql.cnpg.io/v1", "Cluster", true),
        ("monitoring.coreos.com/v1", "Prometheus", true),
        ("monitoring.coreos.com/v1", "Alertmanager", true),
        ("snapshot.storage.k8s.io/v1", "VolumeSnapshot", true),
        ("monitoring.coreos.com/v1", "PrometheusRule", false),
        ("gateway.networking.k8s.io/v1", "Gateway", false),
        ("gateway.networking.k8s.io/v1", "HTTPRoute", false),
        ("networking.istio.io/v1", "VirtualService", false),
        ("cert-manager.io/v1", "Issuer", false),
        ("external-secrets.io/v1", "ExternalSecret", false),
        ("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", false),
    ] {
        let found = application(&[web(), object(api_version, kind, "it")], all());
        assert_eq!((found.pinned, found.data_holders.len()), (pins, pins.into()), "{kind}");
    }
}

#[test]
fn only_a_claim_pins_what_is_divided_or_goes_everywhere() {
    let objects = [writable("Deployment"), widget("it")];
    for mode in ["Even", "Everywhere"] {
        assert!(!application(&objects, all().with("division.mode", mode)).pinned);
    }
    let claim = [web(), object("v1", "PersistentVolumeClaim", "data")];
    assert!(application(&claim, all().with("division.mode", "Everywhere")).pinned);
    assert_refused(&claim, all().with("division.mode", "Even"), "spec.division.mode", "claim");
}

#[test]
fn data_holders_are_listed_whatever_the_movement() {
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let objects = [
        web().with("spec.template.spec.volumes", volumes),
        object("v1", "PersistentVolumeClaim", "data"),
    ];
    let found = application(&objects, only("Deployment", "web").with("movement", "Free"));
    assert!(!found.pinned);
    assert_eq!(names(&found.data_holders), ["PersistentVolumeClaim data", "Deployment web"]);
}

#[test]
fn an_override_that_adds_a_host_path_needs_a_movement() {
    let volumes = json!([{"name": "data", "hostPath": {"path": "/data"}}]);
    let patch = json!([{"op": "add", "path": "/spec/template/spec/volumes", "value": volumes}]);
    let change = json!([{"object": {"kind": "Deployment", "name": "web"}, "patch": patch}]);
    let spec = all().with("overrides", change);
    assert_refused(&[web()], spec.clone(), "spec.overrides[0].patch", "a writable hostPath");
    let found = application(&[web()], spec.with("movement", "Pinned"));
    assert_eq!(names(&found.data_holders), ["Deployment web"]);
}

#[test]
fn a_singleton_fails_over_only_if_the_placement_says_so() {
    let cron = |policy: &str| workload("CronJob", "it").with("spec.concurrencyPolicy", policy);
    let set = || workload("StatefulSet", "it");
    for (object, spec, fails_over) in [
        (cron("Forbid"), all(), false),
        (cron("Replace"), all(), false),
        (set(), all().with("movement", "Free"), false),
        (set(), all().with("division.mode", "Pack"), false),
        (set(), all().with("strategy", "Spread").with("constraints.maxClusters", 1), false),
        (set(), all().with("failover.enabled", true), true),
        (set(), all().with("constraints.minClusters", 2), true),
        (set(), all().with("division.mode", "Even").with("replicas", 4), true),
        (cron("Allow"), all(), true),
        (web(), all(), true),
        (web(), all().with("failover.enabled", false), false),
    ] {
        let found = application(&[object], spec.clone());
        let parsed = serde_json::from_value(spec.clone()).unwrap();
        assert_eq!(found.fails_over(&parsed), fails_over, "{spec}");
    }
}
