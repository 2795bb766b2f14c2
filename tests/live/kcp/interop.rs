//! The optional export of the kinds for other tools.

use serde_json::{Value, json};

use super::estate::{TARGET, only};
use super::tree::{API_BINDINGS, gone};
use super::{EDGE, FLEET, SHOP, on_kcp};
use crate::harness::bare::{decide, until_says};
use crate::harness::{Rest, eventually, paths, same};

const SIG: &str = "/apis/multicluster.x-k8s.io/v1alpha1/namespaces/default";

#[test]
fn copies_and_profiles_come_with_the_optional_export() {
    on_kcp(async |estate| {
        let (shop, edge) = (estate.client(SHOP).await, estate.client(EDGE).await);
        let mut spec = only(FLEET);
        spec["publish"] = json!([{"format": "ArgoCD"}]);
        let argo = decide(&shop, "default", "argo", spec).await;
        until_says(&shop, &argo, "Published", "berth enable --interop").await;
        estate.tenant(SHOP, "enable --interop").await.ok().await;
        until_says(&shop, &argo, "Published", "True").await;
        let copy = "/apis/placement.kcp.io/v1alpha1/namespaces/default/publisheddecisions/argo";
        let entry =
            json!({"clusterName": TARGET, "workspace": FLEET, "replicas": "1", "leaving": "false"});
        assert_eq!(shop.read(copy).await["status"]["decisions"], json!([entry]));

        estate.berth(EDGE, "enable --provider --interop").ok().await;
        let profile = json!({
            "apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "ClusterProfile",
            "metadata": {"name": "far", "labels": {"from": "profile"}},
            "spec": {"clusterManager": {"name": "other"}},
        });
        edge.create(&format!("{SIG}/clusterprofiles"), &profile).await;
        let healthy = json!([{"type": "ControlPlaneHealthy", "status": "True"}]);
        let profile = format!("{SIG}/clusterprofiles/far");
        edge.merge(&format!("{profile}/status"), &json!({"status": {"conditions": healthy}})).await;
        let spec = json!({
            "clusterSelector": {"matchLabels": {"from": "profile"}},
            "publish": [{"format": "SIGMulticluster"}],
        });
        let sig = decide(&shop, "default", "sig", spec).await;
        until_says(&shop, &sig, "Published", "True").await;
        let slice = format!("{SIG}/placementdecisions/sig-0");
        let reference = json!({"namespace": "default", "name": "far"});
        assert_eq!(shop.read(&slice).await["decisions"][0]["clusterProfileRef"], reference);

        shop.remove(&paths::within(paths::PLACEMENTS, "default")).await;
        edge.remove(&profile).await;
        let target = format!("{}/far", paths::TARGETS);
        for (client, path) in [(&shop, copy), (&shop, &slice), (&edge, &target)] {
            eventually(&format!("{path} is gone"), async || {
                same(client.read(path).await, Value::Null)
            })
            .await;
        }
        let binding = format!("{API_BINDINGS}/interop.berth.dev");
        for client in [shop, edge] {
            gone(&client, &binding).await;
        }
    });
}
