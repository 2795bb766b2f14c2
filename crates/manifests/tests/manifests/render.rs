//! What a target gets.

use berth_manifests::{Catalog, Destination, redact, rescale};
use berth_placement_api::{Labels, Manifest, ManifestRef, NegotiatedApi, WorkloadPlacementSpec};
use serde_json::{Value, json};

use crate::fixtures::{With, all, application, object, web, widget, workload};

const IMAGE: &str = "/spec/template/spec/containers/0/image";

fn catalog(objects: &[Value]) -> Catalog {
    let mut catalog = Catalog::default();
    for object in objects {
        assert_eq!(catalog.insert(Manifest::new(object.clone(), "shop").unwrap()), []);
    }
    catalog
}

fn everything() -> Value {
    json!({"workloadSelector": {}})
}

fn render_to(objects: &[Value], spec: Value, to: &Destination<'_>) -> Vec<Value> {
    let spec: WorkloadPlacementSpec = serde_json::from_value(spec).unwrap();
    let catalog = catalog(objects);
    catalog.render("shop", &spec, &catalog.resolve("shop", &spec).unwrap(), to).unwrap()
}

fn render(objects: &[Value], spec: Value) -> Vec<Value> {
    render_to(objects, spec, &Destination::new("shop-x", 2, &Labels::new()))
}

fn secret(password: &str) -> Value {
    object("v1", "Secret", "db").with("stringData.password", password)
}

#[test]
fn a_share_has_its_own_count_and_namespace_and_nothing_that_a_server_set() {
    let stored = web()
        .with("metadata.uid", "1")
        .with("metadata.resourceVersion", "7")
        .with("metadata.annotations", json!({"kcp.io/cluster": "abc", "team": "a"}))
        .with("status.replicas", 3);
    let expected = web()
        .with("spec.replicas", 2)
        .with("metadata.namespace", "shop-x")
        .with("metadata.annotations.team", "a");
    assert_eq!(render(&[stored], everything()), [expected]);
}

#[test]
fn an_address_that_another_cluster_allocated_is_left_out_and_a_written_one_stays() {
    let service = |name, ip| object("v1", "Service", name).with("spec.clusterIP", ip);
    let stored = |service: Value| service.with("metadata.uid", "1");
    let services =
        [stored(service("a", "10.0.0.7")), stored(service("b", "None")), service("c", "10.0.0.8")];
    let rendered = render(&services, everything());
    let addresses: Vec<_> = rendered.iter().map(|it| it["spec"]["clusterIP"].as_str()).collect();
    assert_eq!(addresses, [None, Some("None"), Some("10.0.0.8")]);
}

#[test]
fn only_the_overrides_that_match_the_target_apply() {
    let change = |provider: &str| {
        json!({
            "clusterSelector": {"matchLabels": {"provider": provider}},
            "object": {"kind": "Deployment", "name": "web"},
            "patch": [{"op": "replace", "path": IMAGE, "value": format!("{provider}/app")}],
        })
    };
    let spec = everything().with("overrides", json!([change("aws"), change("gcp")]));
    let labels = Labels::from([("provider".into(), "aws".into())]);
    let rendered = render_to(&[web()], spec, &Destination::new("shop", 1, &labels));
    assert_eq!(rendered[0].pointer(IMAGE).unwrap(), "aws/app");
}

#[test]
fn an_autoscaled_workload_has_no_count_and_rescaling_gives_it_none() {
    let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web").with(
        "spec",
        json!({"maxReplicas": 9, "scaleTargetRef": {"kind": "Deployment", "name": "web"}}),
    );
    let workload = ManifestRef::new("apps", "Deployment", "web");
    let mut uncounted = render(&[web(), autoscaler], everything());
    rescale(&mut uncounted, &workload, 5);
    assert_eq!(uncounted[0]["kind"], "Deployment");
    assert_eq!(uncounted[0]["spec"].get("replicas"), None);

    let mut plain = render(&[web()], everything());
    rescale(&mut plain, &workload, 5);
    assert_eq!(plain[0]["spec"]["replicas"], 5);
}

#[test]
fn a_kind_gets_the_negotiated_version_only_if_the_placement_declared_it() {
    let labels = Labels::new();
    let apis = [NegotiatedApi::new("example.com", "Widget", "v2")];
    let mut to = Destination::new("shop", 1, &labels);
    to.apis = &apis;
    let compatible = json!([{"group": "example.com", "kind": "Widget", "versions": ["v2"]}]);
    let declared = everything().with("compatibleVersions", compatible);
    assert_eq!(render_to(&[widget("w")], declared, &to)[0]["apiVersion"], "example.com/v2");
    assert_eq!(render_to(&[widget("w")], everything(), &to)[0]["apiVersion"], "example.com/v1");
}

#[test]
fn subjects_follow_the_namespace_and_those_of_others_stay() {
    let subjects = |own: &str| {
        json!([
            {"kind": "ServiceAccount", "name": "app", "namespace": own},
            {"kind": "ServiceAccount", "name": "prometheus", "namespace": "monitoring"},
            {"kind": "User", "name": format!("system:serviceaccount:{own}:app")},
            {"kind": "Group", "name": format!("system:serviceaccounts:{own}")},
            {"kind": "Group", "name": "system:serviceaccounts:shopping"},
        ])
    };
    let binding = object("rbac.authorization.k8s.io/v1", "RoleBinding", "readers");
    let rendered = render(&[binding.with("subjects", subjects("shop"))], everything());
    assert_eq!(rendered[0]["subjects"], subjects("shop-x"));
}

#[test]
fn a_secret_that_pods_refer_to_comes_along_without_its_data_and_a_missing_one_is_named() {
    let from = json!([{"secretRef": {"name": "db"}}, {"configMapRef": {"name": "settings"}}]);
    let web = web()
        .with("spec.template.spec.containers.0.envFrom", from)
        .with("spec.template.spec.serviceAccountName", "default");
    let (objects, spec) =
        ([web, secret("hunter2")], json!({"workloadSelector": {"matchLabels": {"app": "web"}}}));
    let rendered = render(&objects, spec.clone());
    assert_eq!(rendered[0]["kind"], "Secret");
    assert!(!rendered[0].to_string().contains("password"));

    let application = catalog(&objects).resolve("shop", &serde_json::from_value(spec).unwrap());
    let absent: Vec<_> = application.unwrap().absent.iter().map(ToString::to_string).collect();
    assert_eq!(absent, ["ConfigMap settings"]);
}

#[test]
fn a_scaled_object_is_an_autoscaler() {
    let scaler =
        object("keda.sh/v1alpha1", "ScaledObject", "web").with("spec.scaleTargetRef.name", "web");
    for (scaler, most) in [(scaler.clone().with("spec.maxReplicaCount", 7), 7), (scaler, 100)] {
        let objects = [web(), scaler];
        let application = application(&objects, all());
        assert_eq!((application.demand.replicas, application.warnings), (most, vec![]));
        let rendered = render(&objects, all());
        assert!(rendered.iter().all(|it| it["spec"].get("replicas").is_none()));
    }
}

#[test]
fn no_tools_copy_of_a_secret_survives_in_its_annotations() {
    let annotations = json!({
        "kapp.k14s.io/original": secret("hunter2").to_string(),
        "objectset.rio.cattle.io/applied": "H4sIAAAA",
        "example.com/note": "{\"kind\": \"note\"}",
    });
    let redacted = redact(&secret("hunter2").with("metadata.annotations", annotations), "1");
    let keys: Vec<_> = redacted["metadata"]["annotations"].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["berth.dev/secret-token", "example.com/note"]);
}

#[test]
fn a_token_follows_the_data_and_the_uid_however_the_data_is_written() {
    let encoded = object("v1", "Secret", "db")
        .with("data.password", "aHVudGVyMg==")
        .with("type", "Opaque")
        .with("metadata.uid", "1")
        .with("metadata.labels", json!({"berth.dev/secret": "source"}));
    let redacted = redact(&secret("hunter2"), "1");
    assert_eq!(redact(&encoded, "1"), redacted);
    assert_eq!(redact(&redacted, "2"), redacted);
    assert_ne!(redact(&secret("hunter3"), "1"), redacted);
    assert_ne!(redact(&secret("hunter2"), "2"), redacted);
}

#[test]
fn an_override_may_not_patch_a_secret() {
    let patch = json!([{"op": "replace", "path": "/stringData/password", "value": "other"}]);
    let change = json!([{"object": {"kind": "Secret", "name": "db"}, "patch": patch}]);
    let spec = serde_json::from_value(everything().with("overrides", change)).unwrap();
    let errors = catalog(&[secret("hunter2")]).resolve("shop", &spec).unwrap_err();
    assert_eq!(errors[0].path.to_string(), "spec.overrides[0].object");
}

#[test]
fn what_another_cluster_bound_an_object_to_is_left_out() {
    let claim = object("v1", "PersistentVolumeClaim", "it").with("spec.storageClassName", "fast");
    let job = workload("Job", "it").with("spec.template.metadata.labels.app", "it");
    for (written, field, bound) in [
        (workload("Pod", "it"), "spec.nodeName", json!("node-1")),
        (object("v1", "ServiceAccount", "it"), "secrets", json!([{"name": "it-token"}])),
        (claim, "spec.volumeName", json!("pvc-1")),
        (job.clone(), "spec.selector", json!({"matchLabels": {"controller-uid": "1"}})),
        (job, "spec.template.metadata.labels.controller-uid", json!("1")),
    ] {
        let stored = written.clone().with("metadata.uid", "1").with(field, bound);
        assert_eq!(render(&[stored], everything()), [written.with("metadata.namespace", "shop-x")]);
    }
}

#[test]
fn the_bookkeeping_of_the_hubs_tools_neither_travels_nor_makes_a_revision() {
    const INSTANCE: &str = "app.kubernetes.io/instance";
    let tracked = |application: &str| {
        let annotations = json!({
            "argocd.argoproj.io/tracking-id": format!("{application}:/Secret:shop/db"),
            "meta.helm.sh/release-name": application,
        });
        let labels =
            json!({INSTANCE: application, "kustomize.toolkit.fluxcd.io/name": application});
        secret("x").with("metadata.annotations", annotations).with("metadata.labels", labels)
    };
    let delivered = |secret: Value, spec: Value| {
        let objects = [redact(&secret, "1")];
        (application(&objects, spec.clone()).revision, render(&objects, spec))
    };
    let plain = delivered(secret("x"), everything());
    assert_eq!(delivered(tracked("shop"), everything()), plain);
    // It can still be selected by.
    let by_label = json!({"workloadSelector": {"matchLabels": {INSTANCE: "renamed"}}});
    assert_eq!(delivered(tracked("renamed"), by_label), plain);

    let of_a_chart = tracked("shop").with("metadata.labels", json!({INSTANCE: "release"}));
    assert_eq!(delivered(of_a_chart, everything()).1[0]["metadata"]["labels"][INSTANCE], "release");
}
