//! What the syncer says of its member, and with which credentials.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use super::rig::{HOME, Rig, TARGET, syncer_with, web, with_rig, writes};
use crate::harness::{Rest, documents, eventually, mentions, paths, same};

async fn until_cpu(rig: &Rig, wanted: [Option<&str>; 3]) -> Value {
    eventually(&format!("the inventory has {wanted:?} CPUs"), async || {
        let status = rig.hub.client().read(TARGET).await["status"].take();
        let lists = ["availableResources", "allocatedResources", "managedResources"];
        same(lists.map(|list| status[list]["cpu"].as_str()), wanted)?;
        Ok(status)
    })
    .await
}

#[test]
fn the_inventory_tells_berths_pods_from_others_and_then_rests() {
    with_rig("inventory", async |rig| {
        let on = |node: &str, mut workload: Value| {
            workload["spec"]["template"]["spec"]["nodeSelector"] =
                json!({"kubernetes.io/hostname": node});
            workload
        };
        rig.hub
            .client()
            .merge(&format!("{TARGET}/status"), &json!({"status": {"phase": "NotReady"}}))
            .await;
        rig.allocate("app", &[on("one", web(2))], json!({"resources": {"cpu": "200m"}})).await;
        until_cpu(rig, [Some("8"), Some("1"), Some("200m")]).await;
        rig.allocate("app", &[on("one", web(2))], json!({"resources": {"cpu": "2"}})).await;
        let status = until_cpu(rig, [Some("8"), Some("1"), Some("1")]).await;
        assert_eq!(
            (&status["nodeGroups"][0]["count"], &status["nodeGroups"][0]["free"]["cpu"]),
            (&json!(2), &json!("4"))
        );
        assert!(status["latencies"]["hub"].is_number() && status["kubernetesVersion"].is_string());
        assert_eq!(status["phase"], "NotReady");

        let foreign = on("two", documents::deployment("foreign", 1, "example.com/web:1"));
        rig.client().create(&paths::within(paths::DEPLOYMENTS, rig.namespace), &foreign).await;
        let status = until_cpu(rig, [Some("8"), Some("1500m"), Some("1")]).await;
        assert_eq!(status["nodeGroups"][0]["free"]["cpu"], "3500m");

        rig.until_ready("app").await;
        let before = eventually("it has written all that was due", async || {
            let count = writes(&rig.hub).len();
            rig.let_beat(8).await;
            same(writes(&rig.hub).len(), count).map(|()| count)
        })
        .await;
        rig.stop_syncer().await;
        rig.start_syncer();
        rig.let_beat(8).await;
        let mut written = writes(&rig.hub).split_off(before);
        written.retain(|write| !write.starts_with("serviceaccounts"));
        assert_eq!(written, [""; 0]);

        let node = format!("{}/one", paths::NODES);
        rig.client().merge(&node, &json!({"spec": {"unschedulable": true}})).await;
        let status = until_cpu(rig, [Some("4"), Some("500m"), None]).await;
        assert_eq!(status["nodes"], json!({"total": 2, "ready": 2}));
        rig.member.set_nodes_ready(false).await.unwrap();
        let status = rig.until_target("/nodes", |it| *it == json!({"total": 2, "ready": 0})).await;
        assert_eq!(status["phase"], "NotReady");
        rig.member.set_nodes_ready(true).await.unwrap();
        rig.client().merge(&node, &json!({"spec": {"unschedulable": false}})).await;
        rig.client().remove(&rig.path(paths::DEPLOYMENTS, "foreign")).await;
    });
}

#[test]
fn the_heart_stops_while_the_member_is_down() {
    with_rig("down", async |rig| {
        rig.let_beat(1).await;
        rig.member.server().stop().await;
        eventually("it says so", async || mentions(rig.syncer.log(), "the member does not answer"))
            .await;
        let last = rig.heartbeat().await;
        tokio::time::sleep(std::time::Duration::from_millis(1500)).await;
        assert_eq!(rig.heartbeat().await, last);
        rig.member.server().start().await.unwrap();
        rig.let_beat(1).await;
    });
}

#[test]
fn a_token_that_is_about_to_expire_is_renewed_for_thirty_days() {
    with_rig("renewal", async |rig| {
        rig.stop_syncer().await;
        let secret = paths::named(paths::SECRETS, "berth-system", "berth-hub");
        let account = format!("/api/v1/namespaces/{HOME}/serviceaccounts/berth-syncer/token");
        let short =
            rig.hub.client().create(&account, &json!({"spec": {"expirationSeconds": 600}})).await;
        let kubeconfig =
            rig.hub.kubeconfig_for(rig.hub.url(), short["status"]["token"].as_str().unwrap());
        rig.client().merge(&secret, &json!({"stringData": {"kubeconfig": kubeconfig}})).await;
        rig.syncer = syncer_with(&rig.lab, "");
        eventually("the Secret has a token for 30 days", async || {
            let encoded = rig.client().read(&secret).await["data"]["kubeconfig"].take();
            let stored: Value =
                serde_json::from_slice(&STANDARD.decode(encoded.as_str().unwrap()).unwrap())
                    .unwrap();
            let claims =
                stored["users"][0]["user"]["token"].as_str().unwrap().split('.').nth(1).unwrap();
            let claims: Value =
                serde_json::from_slice(&URL_SAFE_NO_PAD.decode(claims).unwrap()).unwrap();
            same(claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap(), 30 * 86_400)
        })
        .await;
        rig.let_beat(2).await;
        rig.stop_syncer().await;
        rig.start_syncer();
    });
}

#[test]
fn the_token_is_kept_on_the_member_and_a_newer_one_is_taken_up() {
    with_rig("token", async |rig| {
        let secret = paths::named(paths::SECRETS, "berth-system", "berth-hub");
        rig.client().remove(&secret).await;
        let stored = eventually("the Secret is back", async || {
            let encoded = rig.client().read(&secret).await["data"]["kubeconfig"].take();
            Ok(STANDARD.decode(encoded.as_str().ok_or("it is missing")?).unwrap())
        })
        .await;
        mentions(String::from_utf8(stored).unwrap(), &rig.link.address().to_string()).unwrap();
        rig.stop_syncer().await;
        rig.syncer = syncer_with(&rig.lab, "");
        rig.let_beat(2).await;

        // Every token dies with its account.
        rig.hub
            .client()
            .remove(&format!("/api/v1/namespaces/{HOME}/serviceaccounts/berth-syncer"))
            .await;
        rig.join_again("--renew").await;
        eventually("it switches", async || mentions(rig.syncer.log(), "using a new token")).await;
        rig.let_beat(2).await;
        rig.stop_syncer().await;
        rig.start_syncer();
    });
}
