//! A provider that loses its targets, while its members go on running what they were given.

use serde_json::{Value, json};

use super::estate::{APP, Estate, TARGET, application, only, placement_path};
use super::tree::{API_BINDINGS, gone};
use super::{EDGE, FLEET, LAB, SHOP, on_kcp};
use crate::harness::{Rest, eventually, mentions, paths, same};

const CLAIMS: &str = "/api/v1/persistentvolumeclaims";

/// Takes the providers' export from `edge`, and with it the target, and binds it again.
async fn unbind_edge(estate: &Estate) {
    gone(&estate.client(EDGE).await, &format!("{API_BINDINGS}/providers.berth.dev")).await;
    estate.user(EDGE, "enable --provider").ok().await;
}

async fn until_member_is_clean(estate: &Estate) {
    let (member, secrets) =
        (estate.members[1].client(), format!("{}?labelSelector=berth.dev/owned", paths::SECRETS));
    eventually("no pod and no Secret is left", async || {
        same(member.items(paths::PODS).await, Vec::<Value>::new())?;
        same(member.items(&secrets).await, Vec::<Value>::new())
    })
    .await;
}

#[test]
fn what_a_member_still_runs_is_shown_and_removed_when_it_joins_again() {
    on_kcp(async |estate| {
        estate.user(EDGE, "grant").arg(LAB).ok().await;
        for tenant in [SHOP, LAB] {
            estate.deploy(tenant, 1, &only(EDGE)).await;
        }
        for tenant in [SHOP, LAB] {
            estate.until_pods(tenant, [0, 1]).await;
        }
        estate.deploy(SHOP, 1, &json!({"workspaces": {"paths": [EDGE, FLEET]}})).await;
        estate.until(SHOP, "Ready", "True", "").await;
        unbind_edge(estate).await;
        estate.until_pods(SHOP, [1, 1]).await;
        let moved = estate.pods(SHOP).await.remove(0);
        // No controller remembers that this one was deleted.
        gone(&estate.client(LAB).await, &placement_path()).await;
        estate.replace_controller("controller.kubeconfig").await;

        let unjoin = estate.user(EDGE, &format!("unjoin {TARGET} --cluster-kubeconfig"));
        let refusal = unjoin.arg(estate.members[1].kubeconfig()).fails().await;
        mentions(refusal, &format!("{SHOP}/default/{APP}")).unwrap();

        estate.join_again(1).await;
        estate.until_pods(SHOP, [1, 0]).await;
        assert_eq!(estate.pods(SHOP).await[0], moved);
        eventually("the provider is told what is left", async || {
            let status = estate.user(EDGE, "status").ok().await;
            mentions(&status, "?/1, not allocated")?;
            mentions(&status, "berth recover --remove-orphans")?;
            mentions(&status, "1 cluster, 1 share of tenants.")
        })
        .await;
        estate.until_pods(LAB, [0, 1]).await;
        estate.user(EDGE, "recover --remove-orphans").ok().await;
        until_member_is_clean(estate).await;
        estate.user(EDGE, "grant --revoke --force").arg(LAB).ok().await;
    });
}

#[test]
fn a_member_is_emptied_without_the_hub_on_a_yes_and_keeps_its_volumes() {
    on_kcp(async |estate| {
        let claim = json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data", "labels": {"app": APP}},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
        });
        let files = format!("{}---\n{claim}\n", application(SHOP, 2, &only(EDGE)));
        estate.user(SHOP, "apply -f -").input(&files).ok().await;
        estate.until_pods(SHOP, [0, 2]).await;
        unbind_edge(estate).await;

        let member = &estate.members[1];
        let unjoin = |name: &str, answer| {
            let line = format!("unjoin {name} --without-hub --cluster-kubeconfig");
            estate.lab.berth("no-hub".as_ref(), &line).arg(member.kubeconfig()).input(answer)
        };
        mentions(unjoin("other", "y\n").ok().await, "nothing of a target named other").unwrap();
        let declined = unjoin(TARGET, "").outcome().await;
        assert_eq!(declined.code, Some(1));
        for words in [
            &format!("{SHOP}/default/{APP}"),
            "Secret web",
            "These stay: PersistentVolumeClaim data",
        ] {
            mentions(&declined.stdout, words).unwrap();
        }
        estate.until_pods(SHOP, [0, 2]).await;

        unjoin(TARGET, "yes\n").ok().await;
        until_member_is_clean(estate).await;
        let (client, secret) =
            (member.client(), paths::named(paths::SECRETS, "berth-system", "berth-hub"));
        assert!(client.read(&secret).await.is_null());
        let [claim] = &client.items(CLAIMS).await[..] else { panic!("one claim stays") };
        assert!(claim["metadata"]["deletionTimestamp"].is_null());
        mentions(unjoin(TARGET, "").ok().await, "nothing of a target").unwrap();

        // The other tests get an empty member.
        gone(&estate.client(SHOP).await, &placement_path()).await;
        let path = paths::named(CLAIMS, claim["metadata"]["namespace"].as_str().unwrap(), "data");
        client.merge(&path, &json!({"metadata": {"finalizers": null}})).await;
        gone(&client, &path).await;
        estate.join_again(1).await;
    });
}
