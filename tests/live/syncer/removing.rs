//! What is removed, what is kept, and when nothing is.

use serde_json::{Value, json};

use super::rig::{CLAIMS, TARGET, claim, config, stateful_set, web, with_rig, writes};
use crate::harness::{Rest, documents, eventually, mentions, paths, same};

#[test]
fn removed_is_reported_only_when_the_pods_are_gone() {
    with_rig("stopping", async |rig| {
        let mut slow = web(2);
        slow["spec"]["template"]["metadata"]["finalizers"] = json!(["example.com/hold"]);
        rig.allocate("app", &[slow.clone(), config("settings", "1")], json!({})).await;
        rig.until_ready("app").await;
        rig.allocate("app", &[slow, config("settings", "1")], json!({"withdrawn": true})).await;
        assert_eq!(rig.until("app", "Removing", "Removing").await["readyReplicas"], Value::Null);
        assert!(!rig.read(paths::CONFIG_MAPS, "settings").await.is_null());

        for pod in rig.pods().await {
            let path = rig.path(paths::PODS, pod["metadata"]["name"].as_str().unwrap());
            rig.client().merge(&path, &json!({"metadata": {"finalizers": null}})).await;
        }
        assert_eq!(rig.until("app", "Removed", "").await["replicas"], Value::Null);
        assert_eq!(rig.pods().await, [Value::Null; 0]);
    });
}

#[test]
fn a_renamed_workload_stays_until_its_replacement_is_ready() {
    with_rig("renamed", async |rig| {
        rig.allocate("app", &[web(1), config("old", "1")], json!({})).await;
        rig.until_ready("app").await;
        let old = rig.pod_uids().await.remove(0);
        let mut renamed = documents::deployment("shop", 1, "example.com/web:1");
        renamed["spec"]["template"]["spec"]["nodeSelector"] = json!({"no": "such-node"});
        rig.allocate("app", &[renamed], json!({})).await;
        rig.until("app", "NotReady", "Unschedulable").await;
        assert!(rig.pod_uids().await.contains(&old));
        assert!(!rig.read(paths::CONFIG_MAPS, "old").await.is_null());

        rig.allocate("app", &[documents::deployment("shop", 1, "example.com/web:1")], json!({}))
            .await;
        rig.until_ready("app").await;
        assert!(rig.read(paths::DEPLOYMENTS, "web").await.is_null());
        rig.until_gone(&rig.path(paths::CONFIG_MAPS, "old")).await;
    });
}

#[test]
fn claims_and_their_namespace_go_only_with_delete_data() {
    with_rig("claims", async |rig| {
        let manifests = [stateful_set("web"), claim("own")];
        let claims = async || rig.client().items(&paths::within(CLAIMS, rig.namespace)).await.len();
        let phase =
            async || rig.client().read("/api/v1/namespaces/claims").await["status"]["phase"].take();

        rig.allocate("db", &manifests, json!({})).await;
        eventually("both claims are made", async || same(claims().await, 2)).await;
        rig.withdraw("db").await;
        assert_eq!((claims().await, phase().await), (2, json!("Active")));

        rig.allocate("db", &manifests, json!({"deleteData": true})).await;
        rig.until_applied("db").await;
        rig.withdraw("db").await;
        eventually("the claims are gone", async || same(claims().await, 0)).await;
        assert_ne!(phase().await, "Active");
    });
}

#[test]
fn a_syncer_that_returns_removes_before_it_applies() {
    with_rig("returning", async |rig| {
        rig.allocate("old", &[config("old", "1")], json!({})).await;
        rig.until_ready("old").await;

        rig.link.cut();
        rig.allocate("old", &[], json!({"withdrawn": true})).await;
        rig.client().remove(&rig.path(paths::CONFIG_MAPS, "old")).await;
        rig.until_field(&rig.path(paths::CONFIG_MAPS, "old"), "/data/key", json!("1")).await;
        rig.syncer.kill().await;
        rig.start_syncer();
        rig.allocate("new", &[config("new", "1")], json!({"memberNamespace": "default"})).await;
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
fn a_target_that_is_made_again_is_the_same_target() {
    with_rig("abandoned", async |rig| {
        let mut target = rig.hub.client().read(TARGET).await;
        let earlier = target["metadata"]["uid"].take();
        rig.allocate("app", &[web(1)], json!({"clusterUid": earlier, "resources": {"cpu": "1"}}))
            .await;
        rig.allocate("old", &[config("old", "1")], json!({"clusterUid": earlier})).await;
        rig.until_ready("app").await;
        rig.until_ready("old").await;
        let pods = rig.pod_uids().await;
        rig.hub.client().remove(TARGET).await;
        rig.lose_allocation().await;
        eventually("it says so", async || mentions(rig.syncer.log(), "nothing is removed")).await;

        let annotations = target["metadata"]["annotations"].take();
        target["metadata"] = json!({"name": "m"});
        let uid = rig.hub.client().create(paths::TARGETS, &target).await["metadata"]["uid"].take();
        let status = rig.until_target("/previousUids", |it| *it == json!([earlier])).await;
        assert_eq!(status["managedResources"]["cpu"], "500m");
        assert!(status["apis"].is_array() && status["nodes"]["ready"] == 2);
        rig.stop_syncer().await;
        rig.start_syncer();
        rig.let_beat(3).await;
        assert_eq!(rig.read(paths::CONFIG_MAPS, "old").await["data"]["key"], "1");

        rig.allocate("app", &[web(1)], json!({"clusterUid": uid})).await;
        rig.allocate("old", &[], json!({"clusterUid": uid, "withdrawn": true})).await;
        rig.until_ready("app").await;
        rig.until("old", "Removed", "").await;
        assert!(rig.read(paths::CONFIG_MAPS, "old").await.is_null());
        assert_eq!(rig.pod_uids().await, pods);

        // No record names the earlier uid any more.
        rig.stop_syncer().await;
        let wiped = json!({"status": {"previousUids": null}});
        rig.hub.client().merge(&format!("{TARGET}/status"), &wiped).await;
        rig.hub.client().merge(TARGET, &json!({"metadata": {"annotations": annotations}})).await;
        rig.start_syncer();
        rig.until_target("/previousUids", |it| *it == json!([earlier])).await;
    });
}

#[test]
fn an_orphaned_share_keeps_running_and_is_no_longer_berths() {
    with_rig("orphaned", async |rig| {
        let manifests = [web(2), config("settings", "1"), config("common", "1")];
        rig.allocate("app", &manifests, json!({"resources": {"cpu": "1"}})).await;
        rig.allocate("other", &manifests[2..], json!({})).await;
        rig.until_ready("app").await;
        rig.until_ready("other").await;
        rig.until_target("/managedResources/cpu", |cpu| cpu == "1").await;
        let (pods, before) = (rig.pod_uids().await, rig.read(paths::DEPLOYMENTS, "web").await);

        rig.allocate("app", &manifests, json!({"orphaned": true, "deleteData": true})).await;
        rig.until("app", "Removed", "").await;
        let status = rig.hub.client().read(TARGET).await["status"].take();
        assert_eq!(status["allocatedResources"]["cpu"], "1");
        assert!(status["managedResources"].is_null(), "{status}");
        let [after, settings] = [
            rig.read(paths::DEPLOYMENTS, "web").await,
            rig.read(paths::CONFIG_MAPS, "settings").await,
        ];
        assert_eq!((&after["spec"], &settings["data"]["key"]), (&before["spec"], &json!("1")));
        assert_eq!(after["metadata"]["labels"], json!({"app": "web"}));
        for object in [after, settings] {
            assert!(!object.to_string().contains("berth"), "{object}");
        }
        mentions(rig.read(paths::CONFIG_MAPS, "common").await, "berth.dev/owned").unwrap();

        rig.stop_syncer().await;
        rig.unlist("app").await;
        rig.start_syncer();
        rig.withdraw("other").await;
        assert_eq!(rig.pod_uids().await, pods);
        let namespace = "/api/v1/namespaces/orphaned";
        assert_eq!(rig.client().read(namespace).await["status"]["phase"], "Active");
        rig.client().remove(&rig.path(paths::DEPLOYMENTS, "web")).await;
    });
}

#[test]
fn a_withdrawn_share_is_removed_even_if_its_record_is_lost() {
    with_rig("unrecorded", async |rig| {
        rig.allocate("app", &[web(1)], json!({})).await;
        rig.until_ready("app").await;
        rig.stop_syncer().await;
        let records = paths::within(paths::CONFIG_MAPS, "berth-system");
        rig.client().remove(&format!("{records}?labelSelector=berth.dev/record")).await;
        rig.allocate("app", &[web(1)], json!({"withdrawn": true})).await;
        rig.start_syncer();
        rig.until("app", "Removed", "").await;
        assert_eq!(rig.pods().await, [Value::Null; 0]);
    });
}

#[test]
fn a_record_of_the_first_release_is_taken_up_and_outlives_its_allocation() {
    with_rig("upgraded", async |rig| {
        rig.allocate("app", &[web(1)], json!({})).await;
        rig.until_ready("app").await;
        let pods = rig.pod_uids().await;
        rig.stop_syncer().await;
        let maps = paths::within(paths::CONFIG_MAPS, "berth-system");
        let mut stored = rig.record_maps().await.remove(0);
        rig.client()
            .remove(&format!("{maps}/{}", stored["metadata"]["name"].as_str().unwrap()))
            .await;
        let mut record: serde_json::Map<String, Value> =
            serde_json::from_str(stored["data"]["app"].as_str().unwrap()).unwrap();
        let known = "targetUid placementUid owner namespace entered entries";
        record.retain(|field, _| known.split(' ').any(|it| it == field));
        record.insert("binding".into(), "app".into());
        let name = berth_placement_api::layout::hashed("share-app", &["m", "app"]);
        let metadata = json!({"name": name, "labels": stored["metadata"]["labels"].take()});
        let data = json!({"record.json": json!(record).to_string()});
        rig.client().create(&maps, &json!({"metadata": metadata, "data": data})).await;
        rig.unlist("app").await;

        rig.start_syncer();
        let status = rig.until_target("/unmatchedShares/0/share/name", |it| it == "app").await;
        assert_eq!(status["restoreDetected"], Value::Null);
        rig.allocate("app", &[web(1)], json!({})).await;
        rig.until_ready("app").await;
        rig.until_target("/unmatchedShares", Value::is_null).await;
        assert_eq!(rig.pod_uids().await, pods);
    });
}
