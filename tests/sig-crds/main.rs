//! ClusterProfiles in and PlacementDecisions out, on a real API server with SIG Multicluster's own CRDs.
//!
//! `BERTH_SIG_CRDS` names the folder of those: `config/crd/bases` in cluster-inventory-api.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../live/harness/mod.rs"]
mod harness;

use futures::future::join_all;
use kube::Client;
use serde_json::{Value, json};

use crate::harness::bare::{Bare, decide, until_says};
use crate::harness::documents::placed;
use crate::harness::{Rest, alone, eventually, mentions, paths, same};

const PROFILES: &str = "/apis/multicluster.x-k8s.io/v1alpha1/namespaces/fleet/clusterprofiles";
const SLICES: &str = "/apis/multicluster.x-k8s.io/v1alpha1/namespaces/shop/placementdecisions";
const FLAGS: &str = "--cluster-profiles fleet --overlap 0s";

async fn report(client: &Client, name: &str, healthy: &str) {
    let condition = json!({
        "type": "ControlPlaneHealthy", "status": healthy, "reason": "Probed", "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    let status = json!({
        "conditions": [condition],
        "version": {"kubernetes": "v1.34.0"},
        "properties": [{"name": "location", "value": "eu"}],
    });
    client.merge(&format!("{PROFILES}/{name}/status"), &json!({"status": status})).await;
}

async fn add_profile(client: &Client, name: &str) {
    let profile = json!({
        "apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "ClusterProfile",
        "metadata": {"name": name, "labels": {"x-k8s.io/cluster-manager": "other"}},
        "spec": {"clusterManager": {"name": "other"}},
    });
    client.create(PROFILES, &profile).await;
    report(client, name, "True").await;
}

/// Waits until the slices that a reader selects have so many entries.
async fn until_slices(client: &Client, sizes: &[usize]) -> Vec<Value> {
    let path = format!("{SLICES}?labelSelector=multicluster.x-k8s.io/decision-key%3Dweb");
    eventually(&format!("the slices hold {sizes:?}"), async || {
        let slices = client.items(&path).await;
        let found = slices.iter().map(|it| it["decisions"].as_array().unwrap().len());
        same(found.collect::<Vec<_>>(), sizes).map(|()| slices)
    })
    .await
}

#[test]
fn profiles_become_targets_and_decisions_refer_to_them() {
    let folder =
        std::env::var_os("BERTH_SIG_CRDS").expect("BERTH_SIG_CRDS names the folder of the CRDs");
    let folder = std::fs::canonicalize(folder).unwrap();
    alone(async |lab| {
        let hub = Bare::start(lab, &["shop", "fleet"], "--cluster-profiles").await;
        let (client, controller) = (hub.client(), hub.controller("controller", FLAGS));
        let own = "{apiVersion: workload.kcp.io/v1alpha1, kind: SyncTarget, spec: {noSyncer: true}, \
                   metadata: {name: own, labels: {location: eu}}}";
        hub.berth("apply -f -").input(own).ok().await;
        let spec = json!({
            "clusterSelector": {"matchLabels": {"location": "eu"}},
            "constraints": {"maxClusters": "All"},
            "failover": {"afterSeconds": 0},
            "publish": [{"format": "SIGMulticluster"}],
        });
        let web = decide(&client, "shop", "web", spec).await;
        until_says(&client, &web, "Published", "install that CRD").await;

        hub.kubectl("create -f").arg(&folder).ok().await;
        hub.kubectl("wait --for=condition=Established --timeout=100s -f").arg(&folder).ok().await;
        until_slices(&client, &[1]).await;
        let names: Vec<String> = (0..101).map(|it| format!("c{it:03}")).collect();
        for some in names.chunks(10) {
            join_all(some.iter().map(|name| add_profile(&client, name))).await;
        }
        let slices = until_slices(&client, &[100, 2]).await;
        until_says(&client, &web, "Published", "True").await;
        assert_eq!(slices[1]["metadata"]["labels"]["multicluster.x-k8s.io/decision-index"], "1");
        let reference = |at: usize| &slices[0]["decisions"][at]["clusterProfileRef"];
        assert_eq!(*reference(0), json!({"name": "own"}));
        assert_eq!(*reference(1), json!({"namespace": "fleet", "name": "c000"}));

        // The files give the same targets as the controller.
        let dump = hub.kubectl("get clusterprofiles -A -o yaml").ok().await;
        let imported = hub.berth("import -f -").input(&dump).outcome().await;
        assert!(!imported.stderr.contains("does not know"), "{}", imported.stderr);
        let input = imported.stdout + "\n" + &placed("app", 1, json!({}));
        let explained = hub.berth("explain app -f -").input(&input).outcome().await;
        mentions(explained.stdout, "no syncer would deliver them").unwrap();
        let snapshot = hub.berth("snapshot").ok().await;
        hub.berth("plan --exit-code -f -").input(&snapshot).ok().await;

        report(&client, "c000", "False").await;
        until_slices(&client, &[99, 2]).await;
        client.remove(&format!("{PROFILES}/c001")).await;
        until_slices(&client, &[98, 2]).await;

        // With its CRD every profile goes, and that says nothing of the clusters.
        hub.kubectl("delete crd clusterprofiles.multicluster.x-k8s.io").ok().await;
        let asked = "clusterprofiles.multicluster.x-k8s.io: install that CRD";
        eventually("the controller has asked for each", async || {
            let log = controller.log();
            let is_answered = |name: &String| {
                log.lines().any(|line| line.contains(asked) && line.contains(name.as_str()))
            };
            same(names[2..].iter().all(is_answered), true)
        })
        .await;
        assert_eq!(client.items(paths::TARGETS).await.len(), 101);

        client.remove(&web).await;
        until_slices(&client, &[]).await;
        hub.assert_nothing_was_forbidden();
    });
}
