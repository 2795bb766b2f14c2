//! Which objects a placement takes, and which come along.

use berth_placement_api::PodCount::Fixed;
use serde_json::{Value, json};

use crate::fixtures::*;

fn made_by(object: Value, api_version: &str, kind: &str, name: &str) -> Value {
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "controller": true});
    object.with("metadata.ownerReferences", json!([owner]))
}

#[test]
fn names_and_selectors_add_up_within_the_namespace() {
    let elsewhere = web().with("metadata.namespace", "other").with("metadata.name", "far");
    let objects = [web(), elsewhere, object("v1", "Service", "web"), object("v1", "Secret", "key")];
    let spec = json!({
        "workloads": [{"apiVersion": "v1", "kind": "Service", "name": "web"}, {"kind": "Deployment", "name": "web"}],
        "workloadSelector": {"matchLabels": {"app": "web"}},
    });
    let app = application(&objects, spec);
    assert_eq!(names(&app.objects), ["Service web", "Deployment web"]);
    assert_eq!(names(&app.exclusive), ["Deployment web"]);
}

#[test]
fn selectors_never_take_namespaces_or_berths_kinds() {
    let objects = [
        web(),
        object("v1", "Namespace", "shop"),
        object("rbac.authorization.k8s.io/v1", "ClusterRole", "reader"),
        object("placement.kcp.io/v1alpha1", "PlacementBinding", "share"),
    ];
    assert!(!application(&objects, all()).cluster_scoped);
    let app = application(&objects, all().with("clusterScopedSelector", json!({})));
    assert_eq!(names(&app.objects), ["ClusterRole reader", "Deployment web"]);
    assert!(app.cluster_scoped && application(&objects, only("Namespace", "shop")).cluster_scoped);
    for (kind, name) in [("PlacementBinding", "share"), ("Workload", "wrapper")] {
        assert_refused(&objects, only(kind, name), "spec.workloads[0].kind", "berth's own");
    }
}

#[test]
fn a_missing_name_gets_the_nearest_one() {
    let objects = [web(), workload("Job", "seed").with("metadata.namespace", "other")];
    let path = "spec.workloads[0]";
    assert_refused(&objects, only("Deployment", "webb"), path, "did you mean \"web\"");
    assert_refused(&objects, only("deployment", "web"), path, "did you mean \"Deployment\"");
    for kind in ["Job", "Jobs"] {
        let errors = resolve(&catalog(&objects), only(kind, "seed")).unwrap_err();
        let alone = format!("{path}: there is no {kind} seed in namespace \"default\"");
        assert_eq!(errors[0].to_string(), alone, "another namespace may be another tenant's");
    }
    let misspelt = catalog(&[web().with("kind", "Deploymnet")]);
    assert_eq!(resolve(&misspelt, only("Deployment", "web")).unwrap_err()[0].suggestion, None);
    assert_refused(&objects, only("Job", "a\u{1b}b"), path, r"Job a\u{1b}b");
    let core = only("Deployment", "web").with("workloads.0.apiVersion", "v1");
    assert_refused(&objects, core, "spec.workloads[0].apiVersion", "apps/v1");
}

#[test]
fn a_kind_in_two_groups_needs_its_api_version() {
    let objects =
        [object("v1", "Service", "web"), object("serving.knative.dev/v1", "Service", "web")];
    assert_refused(&objects, only("Service", "web"), "spec.workloads[0]", "set apiVersion");
    let app = application(&objects, only("Service", "web").with("workloads.0.apiVersion", "v1"));
    assert_eq!(app.objects[0].group, "");
}

#[test]
fn a_selector_must_match_something() {
    for labels in [json!({"app": "wbe"}), json!({"apps": "web"})] {
        let spec = all().with("workloadSelector.matchLabels", labels).with("division.mode", "Even");
        assert_refused(&[web()], spec, "spec.workloadSelector", "did you mean \"app: web\"");
    }
    let path = "spec.clusterScopedSelector";
    assert_refused(&[web()], json!({"clusterScopedSelector": {}}), path, "matches no");
    assert_refused(
        &[web()],
        all().with("clusterScopedSelector.matchLabels.a", "b"),
        path,
        "matches no",
    );
    let any = all().with("clusterScopedSelector", json!({}));
    assert_one(&application(&[web()], any).warnings, path, "matches no");
}

#[test]
fn what_a_selected_workload_made_is_not_counted_again() {
    let set = made_by(workload("ReplicaSet", "web-7d"), "apps/v1", "Deployment", "web");
    let pod = made_by(workload("Pod", "web-7d-x"), "apps/v1", "ReplicaSet", "web-7d")
        .with("metadata.labels", json!({"app": "web", "pod-template-hash": "7d"}));
    let alone = application(&[web()], all());
    let dump = [web(), pod, set];
    let labelled = all().with("workloadSelector.matchLabels.app", "web");
    for app in
        [application(&dump, all()), application(&dump, labelled), application(&dump[..2], all())]
    {
        assert_eq!((&app.demand, &app.exclusive), (&alone.demand, &alone.exclusive));
        assert_eq!((&app.revision, &app.apis), (&alone.revision, &alone.apis));
    }
    assert_eq!(base(&application(&dump, only("Pod", "web-7d-x"))), [("Pod web-7d-x", Fixed(1))]);
    let spec = all().with("scaleTarget", json!({"kind": "ReplicaSet", "name": "web-7d"}));
    assert_refused(&dump, spec, "spec.scaleTarget", "made by a selected workload");
}

#[test]
fn pods_that_nothing_else_accounts_for_are_counted() {
    let operated = made_by(workload("Pod", "a"), "example.com/v1", "Widget", "db");
    assert_eq!(application(&[widget("db"), operated], all()).demand.base.len(), 1);
    let cycle = [("a", "b"), ("b", "a")].map(|(x, y)| made_by(workload("Pod", x), "v1", "Pod", y));
    assert_eq!(application(&cycle, all()).demand.base.len(), 2);
}

#[test]
fn what_the_pods_refer_to_comes_along() {
    let spec = pod_spec()
        .with("serviceAccountName", "runner")
        .with("containers.0.envFrom", json!([{"configMapRef": {"name": "env"}}]))
        .with("initContainers", json!([{"env": [{"valueFrom": {"secretKeyRef": {"name": "key"}}}]}]))
        .with("volumes", json!([
            {"persistentVolumeClaim": {"claimName": "data"}},
            {"projected": {"sources": [{"secret": {"name": "tls"}}, {"configMap": {"name": "absent"}}]}},
        ]));
    let mut objects = vec![
        web().with("spec.template.spec", spec),
        object("v1", "ServiceAccount", "runner")
            .with("imagePullSecrets", json!([{"name": "pull"}])),
        object("v1", "ConfigMap", "env"),
        object("v1", "PersistentVolumeClaim", "data"),
    ];
    objects.extend(["key", "pull", "tls", "unused"].map(|name| object("v1", "Secret", name)));
    let app = application(&objects, only("Deployment", "web"));
    assert_eq!(
        names(&app.dependencies).join(", "),
        "ConfigMap env, PersistentVolumeClaim data, Secret key, Secret pull, Secret tls, \
         ServiceAccount runner"
    );
    assert_eq!(app.warnings, []);
    assert_eq!(application(&objects, all()).dependencies, []);
}
