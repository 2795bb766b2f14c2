//! The syncer touches only what it made, and keeps tenants apart.

use http::Method;
use serde_json::json;

use super::rig::{config, object, with_rig};
use crate::harness::{Rest, eventually, mentions, paths, same};

#[test]
fn what_is_somebody_elses_is_neither_changed_nor_deleted() {
    with_rig("default", async |rig| {
        let configs = paths::within(paths::CONFIG_MAPS, "default");
        let theirs = rig.client().create(&configs, &config("theirs", "kept")).await;
        rig.allocate("app", &[config("theirs", "taken"), config("ours", "1")], json!({})).await;
        rig.until("app", "NotApplied", "Conflict").await;
        assert_eq!(rig.read(paths::CONFIG_MAPS, "ours").await["data"]["key"], "1");

        rig.allocate("guest", &[config("ours", "1")], json!({"tenant": "guest"})).await;
        rig.until("guest", "NotApplied", "Conflict").await;
        rig.allocate("system", &[config("ours", "1")], json!({"memberNamespace": "kube-public"}))
            .await;
        mentions(rig.until("system", "NotApplied", "Conflict").await, "sharedNamespaces").unwrap();

        rig.withdraw("app").await;
        assert_eq!(rig.read(paths::CONFIG_MAPS, "theirs").await, theirs);
        rig.until_ready("guest").await;
    });
}

/// The syncer relies on this for an object that somebody creates between its look and its write.
#[test]
fn an_apply_that_names_version_one_only_ever_creates() {
    with_rig("default", async |rig| {
        let mut object = config("raced", "1");
        object["metadata"]["resourceVersion"] = "1".into();
        let path =
            format!("{}?fieldManager=test&force=true", rig.path(paths::CONFIG_MAPS, "raced"));
        let apply = async || {
            let request = http::Request::builder().method(Method::PATCH).uri(&path);
            let request = request.header("Content-Type", "application/apply-patch+yaml");
            rig.client().request_text(request.body(object.to_string().into_bytes()).unwrap()).await
        };
        apply().await.unwrap();
        assert!(matches!(apply().await, Err(kube::Error::Api(status)) if status.code == 409));
    });
}

#[test]
fn two_shares_share_an_object_while_they_agree() {
    with_rig("sharing", async |rig| {
        let path = rig.path(paths::CONFIG_MAPS, "common");
        for name in ["one", "two"] {
            rig.allocate(name, &[config("common", "1")], json!({})).await;
            rig.until_ready(name).await;
        }
        let uid = rig.client().read(&path).await["metadata"]["uid"].take();
        rig.allocate("two", &[config("common", "2")], json!({})).await;
        mentions(rig.until("two", "NotApplied", "Conflict").await, "the placement one").unwrap();
        assert_eq!(rig.client().read(&path).await["data"]["key"], "1");

        rig.withdraw("one").await;
        rig.until_ready("two").await;
        let object = rig.client().read(&path).await;
        assert_eq!((&object["metadata"]["uid"], &object["data"]["key"]), (&uid, &json!("2")));
        rig.withdraw("two").await;
        assert!(rig.client().read(&path).await.is_null());
    });
}

#[test]
fn a_namespace_is_its_first_tenants_and_stays_for_a_strangers_things() {
    with_rig("first-come", async |rig| {
        let namespace = "/api/v1/namespaces/first-come";
        rig.allocate("app", &[config("ours", "1")], json!({})).await;
        rig.until_ready("app").await;
        rig.allocate("guest", &[config("other", "1")], json!({"tenant": "guest"})).await;
        mentions(rig.until("guest", "NotApplied", "Conflict").await, "another tenant").unwrap();
        rig.withdraw("guest").await;

        let level = "pod-security.kubernetes.io/enforce";
        rig.client()
            .merge(namespace, &json!({"metadata": {"labels": {level: "privileged"}}}))
            .await;
        eventually("the level is enforced again", async || {
            same(&rig.client().read(namespace).await["metadata"]["labels"][level], "baseline")
        })
        .await;

        let configs = paths::within(paths::CONFIG_MAPS, rig.namespace);
        rig.client().create(&configs, &config("notes", "mine")).await;
        rig.withdraw("app").await;
        assert_eq!(rig.client().read(namespace).await["status"]["phase"], "Active");

        rig.client().remove(&rig.path(paths::CONFIG_MAPS, "notes")).await;
        rig.allocate("app", &[config("ours", "1")], json!({})).await;
        rig.until_ready("app").await;
        rig.withdraw("app").await;
        assert_ne!(rig.client().read(namespace).await["status"]["phase"], "Active");
        rig.allocate("guest", &[config("other", "1")], json!({"tenant": "guest"})).await;
        rig.until_ready("guest").await;
    });
}

#[test]
fn a_tenant_is_not_given_the_right_to_lift_pod_security() {
    with_rig("grants", async |rig| {
        let grants = ["admin", "cluster-admin"].map(|role| {
let mut grant = object("rbac.authorization.k8s.io/v1", "RoleBinding", role);
grant["roleRef"] = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role});
grant
});
        rig.allocate("app", &grants, json!({})).await;
        let status = rig.until("app", "NotApplied", "Forbidden").await;
        assert_eq!(
            [&status["objects"][0]["state"], &status["otherObjects"]],
            [&json!("Refused"), &json!(1)]
        );
        rig.allocate("app", &grants, json!({"clusterScoped": true})).await;
        rig.until_ready("app").await;
    });
}

#[test]
fn an_older_generation_and_another_targets_share_are_not_applied() {
    with_rig("older", async |rig| {
        rig.allocate("stray", &[config("stray", "1")], json!({"clusterUid": "another"})).await;
        rig.allocate("app", &[config("ours", "1")], json!({})).await;
        rig.until_ready("app").await;

        // As if the hub had been restored from a backup.
        rig.stop_syncer().await;
        let [map] = &rig.record_maps().await[..] else { panic!() };
        let mut record: serde_json::Value =
            serde_json::from_str(map["data"]["app"].as_str().unwrap()).unwrap();
        record["accepted"]["share"]["generation"] = 1_000_000.into();
        let path = paths::named(
            paths::CONFIG_MAPS,
            "berth-system",
            map["metadata"]["name"].as_str().unwrap(),
        );
        rig.client().merge(&path, &json!({"data": {"app": record.to_string()}})).await;
        rig.allocate("app", &[config("ours", "2")], json!({})).await;
        rig.start_syncer();
        rig.until_target("/restoreDetected", serde_json::Value::is_string).await;
        assert_eq!(rig.read(paths::CONFIG_MAPS, "ours").await["data"]["key"], "1");
        assert!(rig.read(paths::CONFIG_MAPS, "stray").await.is_null());

        rig.lab.berth(rig.hub.kubeconfig(), "recover --accept-hub").ok().await;
        rig.until_field(&rig.path(paths::CONFIG_MAPS, "ours"), "/data/key", json!("2")).await;
    });
}
