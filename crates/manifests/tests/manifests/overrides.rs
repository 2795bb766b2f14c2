//! What an override may change.

use serde_json::{Value, json};

use crate::fixtures::*;

const POD: &str = "/spec/template/spec";
const PATCH: &str = "spec.overrides[0].patch";

fn add(path: &str, value: impl Into<Value>) -> Value {
    json!({"op": "add", "path": path, "value": value.into()})
}

fn change(patch: &[Value]) -> Value {
    json!({"object": {"kind": "Deployment", "name": "web"}, "patch": patch})
}

fn on(provider: &str, patch: &[Value]) -> Value {
    change(patch).with("clusterSelector.matchLabels.provider", provider)
}

fn overriding(changes: &[Value]) -> Value {
    only("Deployment", "web").with("overrides", changes)
}

#[test]
fn what_keeps_the_reservation_is_allowed() {
    let patch = [
        add(&format!("{POD}/containers/0/image"), "mirror.example/app:1"),
        add(&format!("{POD}/containers/0/resources/requests/cpu"), "1000m"),
        add(&format!("{POD}/containers/0/resources/limits"), json!({"cpu": 4})),
        add(&format!("{POD}/imagePullSecrets"), json!([{"name": "mirror"}])),
        add("/metadata/namespace", "default"),
    ];
    let app =
        application(&[web(), object("v1", "Secret", "mirror")], overriding(&[change(&patch)]));
    assert_eq!(app.demand, application(&[web()], all()).demand);
    assert_eq!(names(&app.dependencies), ["Secret mirror"]);
}

#[test]
fn what_changes_the_reservation_or_the_identity_is_refused() {
    let claim = json!([{"persistentVolumeClaim": {"claimName": "data"}}]);
    for (operation, words) in [
        (add("/spec/replicas", 4), "the replicas"),
        (json!({"op": "remove", "path": "/spec/replicas"}), "the replicas"),
        (
            add(&format!("{POD}/containers/0/resources/limits"), json!({"memory": "1Gi"})),
            "the requests",
        ),
        (add(&format!("{POD}/containers/-"), pod_spec()["containers"][0].clone()), "the requests"),
        (add(&format!("{POD}/nodeSelector"), json!({"a": "b"})), "node constraints"),
        (add(&format!("{POD}/tolerations"), json!([{"operator": "Exists"}])), "node constraints"),
        (add(&format!("{POD}/volumes"), claim), "set movement"),
        (add("/kind", "StatefulSet"), "the kind"),
        (add("/apiVersion", "apps/v2"), "the apiVersion"),
        (add("/metadata/name", "other"), "the name"),
        (add("/metadata/namespace", "other"), "the namespace"),
        (add("/spec/template", 1), "makes Deployment web invalid"),
    ] {
        assert_refused(&[web()], overriding(&[change(&[operation])]), PATCH, words);
    }
    let same = overriding(&[change(&[add("/spec/replicas", 3)])]);
    assert_eq!(application(&[web()], same.clone()).demand.replicas, 3);
    assert_refused(&[web()], same.with("replicas", 6), PATCH, "the replicas");
    let raise =
        change(&[add("/spec/maxReplicas", 99)]).with("object.kind", "HorizontalPodAutoscaler");
    let spec = all().with("overrides", json!([raise]));
    assert_refused(&[web(), autoscaler("web", 9)], spec, PATCH, "maxReplicas");
}

#[test]
fn an_override_must_name_a_selected_object_and_apply() {
    let job = change(&[]).with("object.kind", "Job");
    let objects = [web(), workload("Job", "web")];
    assert_refused(&objects, overriding(&[job]), "spec.overrides[0].object", "not selected");
    assert_refused(
        &[],
        json!({"overrides": [change(&[])]}),
        "spec.overrides[0].object",
        "there is no",
    );
    for (operation, words) in [
        (
            json!({"op": "replace", "path": "/spec/paused", "value": true}),
            "nothing at \"/spec/paused\"",
        ),
        (json!({"op": "test", "path": "/spec/replicas", "value": 9}), "tested for"),
        (json!({"op": "copy", "from": "/none", "path": "/x"}), "nothing at \"/none\""),
        (add("/metadata/annotations/a", "b"), "no map or list"),
        (add("/a~b", 1), "JSON Pointer"),
    ] {
        let spec = overriding(&[change(&[add("/x", 1), operation])]);
        assert_refused(&objects, spec, "spec.overrides[0].patch[1]", words);
    }
}

#[test]
fn an_override_builds_only_on_those_that_reach_all_its_targets() {
    let (make, fill) =
        ([add("/metadata/annotations", json!({}))], [add("/metadata/annotations/a", "b")]);
    for first in [change(&make), on("aws", &make)] {
        assert_eq!(application(&[web()], overriding(&[first, on("aws", &fill)])).warnings, []);
    }
    for second in [change(&fill), on("gcp", &fill)] {
        let spec = overriding(&[on("aws", &make), second]);
        assert_refused(&[web()], spec, "spec.overrides[1].patch[0]", "does not apply");
    }
    let remove = [json!({"op": "remove", "path": "/metadata/labels/app"})];
    let apart = overriding(&[on("aws", &remove), on("gcp", &remove)]);
    assert_eq!(application(&[web()], apart).warnings, []);
}

#[test]
fn overrides_that_are_harmless_apart_are_also_tried_together() {
    let prepend = on("aws", &[add(&format!("{POD}/containers/0"), json!({"name": "proxy"}))]);
    let restate =
        change(&[add(&format!("{POD}/containers/0/resources"), json!({"requests": {"cpu": 1}}))]);
    let spec = overriding(&[prepend, restate]);
    assert_refused(&[web()], spec, "spec.overrides[1].patch", "the requests");
}

#[test]
fn patches_that_grow_without_bound_are_refused() {
    let refusal = |changes: &[Value]| {
        resolve(&catalog(&[web()]), overriding(changes)).unwrap_err()[0].message.clone()
    };
    let copy = |path: String| json!({"op": "copy", "from": "/spec", "path": path});
    let doubling: Vec<_> = (0..60).map(|n| copy(format!("/spec/{n}"))).collect();
    assert!(refusal(&[change(&doubling)]).contains("limit of 1 MiB"));
    let deepening: Vec<_> = (0..8).map(|n| copy(format!("/spec{}", "/a".repeat(1 << n)))).collect();
    assert!(refusal(&[change(&deepening)]).contains("limit of 96"));
    assert!(refusal(&vec![change(&[]); 1025]).contains("limit of 1024"));
}
