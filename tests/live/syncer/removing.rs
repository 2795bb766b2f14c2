//! What is removed, what is kept, and when nothing is.

use serde_json::{Value, json};

use super::rig::{HOME, TARGET, config, object, web, with_rig, writes};
use crate::harness::{Rest, eventually, mentions, paths, same};

const CLAIMS: &str = "/api/v1/persistentvolumeclaims";

fn claim(name: &str) -> Value {
    let mut claim = object("v1", "PersistentVolumeClaim", name);
    claim["spec"] =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    claim
}

#[test]
fn removed_is_reported_only_when_the_pods_are_gone() {
    with_rig("stopping", async |rig| {
        let mut slow = web(2);
        slow["spec"]["template"]["metadata"]["finalizers"] = json!(["example.com/hold"]);
        rig.bind("app", &[slow.clone(), config("settings", "1")], json!({})).await;
        rig.until_ready("app").await;
        rig.bind("app", &[slow, config("settings", "1")], json!({"withdrawn": true})).await;
        assert_eq!(rig.until("app", "Removed", "Removing").await["readyReplicas"], Value::Null);
        assert!(!rig.read(paths::CONFIG_MAPS, "settings").await.is_null());

        for pod in rig.pods().await {
            let path = rig.path(paths::PODS, pod["metadata"]["name"].as_str().unwrap());
            rig.client().merge(&path, &json!({"metadata": {"finalizers": null}})).await;
        }
        assert_eq!(rig.until("app", "Removed", "Removed").await["replicas"], Value::Null);
        assert_eq!(rig.pods().await, [Value::Null; 0]);
    });
}

#[test]
fn claims_and_their_namespace_go_only_with_delete_data() {
    with_rig("claims", async |rig| {
        let mut set = web(1);
        set["kind"] = "StatefulSet".into();
        set["spec"]["volumeClaimTemplates"] = json!([claim("data")]);
        let manifests = [set, claim("own")];
        let claims = async || rig.client().items(&paths::within(CLAIMS, rig.namespace)).await.len();
        let phase =
            async || rig.client().read("/api/v1/namespaces/claims").await["status"]["phase"].take();

        rig.bind("db", &manifests, json!({})).await;
        eventually("both claims are made", async || same(claims().await, 2)).await;
        rig.withdraw("db").await;
        assert_eq!((claims().await, phase().await), (2, json!("Active")));

        rig.bind("db", &manifests, json!({"deleteData": true})).await;
        rig.until("db", "Applied", "Applied").await;
        rig.withdraw("db").await;
        eventually("the claims are gone", async || same(claims().await, 0)).await;
        assert_ne!(phase().await, "Active");
    });
}

#[test]
fn a_syncer_that_returns_removes_before_it_applies() {
    with_rig("returning", async |rig| {
        rig.bind("old", &[config("old", "1")], json!({})).await;
        rig.until_ready("old").await;

        rig.link.cut();
        rig.unbind("old").await;
        rig.client().remove(&rig.path(paths::CONFIG_MAPS, "old")).await;
        rig.until_field(&rig.path(paths::CONFIG_MAPS, "old"), "/data/key", json!("1")).await;
        rig.syncer.kill().await;
        rig.start_syncer();
        rig.bind("new", &[config("new", "1")], json!({"memberNamespace": "default"})).await;
        eventually("it misses the hub", async || mentions(rig.syncer.log(), "cannot watch")).await;
        assert!(!rig.read(paths::CONFIG_MAPS, "old").await.is_null());

        let before = writes(rig.member.server()).len();
        rig.link.restore();
        rig.until_ready("new").await;
        let written = writes(rig.member.server()).split_off(before);
        let place = |write| written.iter().position(|it| it == write).unwrap();
        assert!(place("configmaps old") < place("configmaps new"), "{written:?}");
    });
}

#[test]
fn nothing_is_removed_once_the_target_is_deleted_or_replaced() {
    with_rig("abandoned", async |rig| {
        rig.bind("app", &[config("ours", "1")], json!({})).await;
        rig.until_ready("app").await;
        let mut target = rig.hub.client().read(TARGET).await;
        rig.hub.client().remove(TARGET).await;
        rig.hub.client().remove(&paths::within(paths::BINDINGS, HOME)).await;
        eventually("it says so", async || mentions(rig.syncer.log(), "nothing is removed")).await;

        target["metadata"] = json!({"name": "m", "annotations": target["metadata"]["annotations"]});
        rig.hub.client().create(paths::TARGETS, &target).await;
        rig.join_again("--renew").await;
        rig.until_target("/previousUids/0", |uid| !uid.is_null()).await;
        rig.let_beat(3).await;
        assert_eq!(rig.read(paths::CONFIG_MAPS, "ours").await["data"]["key"], "1");

        // A placement that returns takes its objects up again.
        rig.bind("app", &[config("ours", "2")], json!({})).await;
        rig.until_ready("app").await;
    });
}
