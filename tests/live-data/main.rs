//! Online Boutique, unedited, on a live fleet. `BERTH_DATA` names the folder that holds it.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../live/harness/mod.rs"]
mod harness;

use std::path::PathBuf;

use serde_json::json;

use crate::harness::documents::{placement, stream};
use crate::harness::{condition, eventually, mentions, paths, same, scenario};

#[test]
fn online_boutique_is_divided_scaled_edited_and_deleted() {
    let data = PathBuf::from(std::env::var_os("BERTH_DATA").expect("BERTH_DATA is set"));
    let manifests = std::fs::read_to_string(data.join("online-boutique/kubernetes-manifests.yaml"));
    let spec = json!({
        "workloadSelector": {},
        "scaleTarget": {"kind": "Deployment", "name": "frontend"},
        "division": {"mode": "Even"},
    });
    let files = manifests.unwrap() + "\n" + &stream(&[placement("boutique", spec)]);

    scenario("boutique", async |fleet| {
        let deployment = |name| fleet.path(paths::DEPLOYMENTS, name);
        fleet.apply(&files).await;
        fleet.kubectl("scale workloadplacement/boutique --replicas=6").ok().await;
        fleet.wait_ready("boutique").await;
        assert_eq!(fleet.pods("frontend").await, [(2, 2); 3]);
        assert_eq!(fleet.pods("redis-cart").await, [(1, 1); 3]);
        let snapshot = fleet.berth("snapshot").ok().await;
        fleet.berth("plan --exit-code -f -").input(&snapshot).ok().await;

        let before = fleet.history.now().await;
        fleet.kubectl("scale workloadplacement/boutique --replicas=9").ok().await;
        fleet.wait_ready("boutique").await;
        assert_eq!(fleet.history.pod_churn("boutique", before).await, [(1, 0); 3]);

        let drift = "-n boutique delete deployment/cartservice";
        fleet.lab.kubectl(fleet.members[0].kubeconfig(), drift).ok().await;
        eventually("the drift is undone", async || {
            same(
                &fleet.on_members(&deployment("cartservice")).await[0]["status"]["readyReplicas"],
                1,
            )
        })
        .await;

        let with_redis = |tag| files.replace("image: redis:alpine", &format!("image: redis:{tag}"));
        fleet.apply(&with_redis("missing")).await;
        eventually("the bad image shows", async || {
            mentions(
                &condition(&fleet.placement("boutique").await, "Ready")["message"],
                "redis:missing",
            )
        })
        .await;
        fleet.berth("apply --wait -f -").input(&with_redis("8")).ok().await;
        for redis in fleet.on_members(&deployment("redis-cart")).await {
            mentions(&redis["spec"]["template"]["spec"]["containers"][0]["image"], "redis:8")
                .unwrap();
        }

        fleet.berth("delete -f -").input(&files).ok().await;
        fleet.until_pods("frontend", [0; 3]).await;
        assert_eq!(fleet.kubectl("get workloads -o name").ok().await, "");
    });
}
