//! What is decided above a workspace binds it, whatever it says of itself.

use http::Method;
use serde_json::{Value, json};

use super::estate::{TARGET, everywhere, only, placement_path};
use super::tree::{API_BINDINGS, LOGICAL_CLUSTER, gone};
use super::{EDGE, FLEET, HOME, LAB, SHOP, on_kcp};
use crate::harness::{Rest, condition, eventually, paths, same};

const POLICIES: &str = "/apis/placement.kcp.io/v1alpha1/placementpolicies";
const QUOTAS: &str = "/apis/placement.kcp.io/v1alpha1/placementquotas";

fn object(kind: &str, spec: &Value) -> Value {
    json!({"apiVersion": "placement.kcp.io/v1alpha1", "kind": kind, "metadata": {"name": "limit"}, "spec": spec})
}

#[test]
fn a_policy_and_a_quota_bind_a_grandchild_that_lies_about_itself() {
    on_kcp(async |estate| {
        let root = estate.client("root").await;
        let rule =
            json!({"name": "eu-only", "celExpression": "target.hasLabel('jurisdiction', 'eu')"});
        root.create(POLICIES, &object("PlacementPolicy", &json!({"rules": [rule]}))).await;
        root.create(
            QUOTAS,
            &object("PlacementQuota", &json!({"workspace": HOME, "hard": {"cpu": "3"}})),
        )
        .await;
        for path in [POLICIES, QUOTAS].map(|path| format!("{path}/limit")) {
            eventually("the controller has read it", async || {
                same(&root.read(&path).await["status"]["observedGeneration"], 1)
            })
            .await;
        }
        estate.deploy(SHOP, 2, &everywhere()).await;
        estate.until(SHOP, "Ready", "True", "").await;
        estate.until_pods(SHOP, [2, 0]).await;
        let before = estate.running(SHOP).await;

        // The tenant claims to be elsewhere, gives itself a quota and a rule, and reports a share on `edge`.
        let owner = estate
            .client_at(&format!("{}/clusters/{SHOP}", estate.url), Some(&estate.owner(SHOP).await))
            .await;
        let path = |path: &str| json!({"metadata": {"annotations": {"kcp.io/path": path}, "labels": {"jurisdiction": "eu"}}});
        owner.merge(LOGICAL_CLUSTER, &path(EDGE)).await;
        let claims = json!({"kcp.io/cluster": estate.cluster(EDGE).await, "kcp.io/path": EDGE, "berth.dev/workspace": EDGE});
        for object in [placement_path(), format!("{API_BINDINGS}/tenants.berth.dev")] {
            owner.merge(&object, &json!({"metadata": {"annotations": claims}})).await;
        }
        owner.create(QUOTAS, &object("PlacementQuota", &json!({"hard": {"cpu": "100"}}))).await;
        owner
            .create(
                POLICIES,
                &object(
                    "PlacementPolicy",
                    &json!({"rules": [{"name": "eu-only", "celExpression": "true"}]}),
                ),
            )
            .await;
        let share = json!({"workspace": EDGE, "clusterName": TARGET, "replicas": 9});
        owner
            .merge(
                &format!("{}/status", placement_path()),
                &json!({"status": {"decision": {"clusters": [share]}}}),
            )
            .await;

        owner.merge(&placement_path(), &json!({"spec": {"replicas": 4}})).await;
        estate.until(SHOP, "Scheduled", "False", "Quota").await;
        owner
            .merge(
                &placement_path(),
                &json!({"spec": {"replicas": null, "constraints": {"minClusters": 2}}}),
            )
            .await;
        estate.until(SHOP, "Scheduled", "False", "").await;
        assert_eq!(estate.running(SHOP).await, before);
        assert!(estate.client(EDGE).await.shares(paths::ALLOCATIONS).await.is_empty());

        // The quota is on `org`, and not on its neighbours. Lifting the policy takes effect at once.
        estate.deploy(LAB, 4, &everywhere()).await;
        estate.until_pods(LAB, [4, 0]).await;
        for client in [&root, &owner] {
            for path in [POLICIES, QUOTAS] {
                client.remove(&format!("{path}/limit")).await;
            }
        }
        estate.until_pods(SHOP, [2, 2]).await;
        owner.merge(LOGICAL_CLUSTER, &path(SHOP)).await;
    });
}

#[test]
fn a_workspace_below_one_that_is_not_enabled_is_told_so() {
    on_kcp(async |estate| {
        estate.deploy(SHOP, 1, &only(FLEET)).await;
        estate.until_pods(SHOP, [1, 0]).await;
        let (before, shop) = (estate.running(SHOP).await, estate.client(SHOP).await);

        gone(&estate.client(HOME).await, &format!("{API_BINDINGS}/governance.berth.dev")).await;
        let late = json!({"apiVersion": "placement.kcp.io/v1alpha1", "kind": "WorkloadPlacement", "metadata": {"name": "late"}, "spec": {}});
        let placements = paths::within(paths::PLACEMENTS, "default");
        estate.until(SHOP, "Ready", "False", "WorkspaceNotDiscovered").await;
        shop.call(Method::POST, &placements, &late).await.unwrap();
        let scheduled = async || {
            condition(&shop.read(&format!("{placements}/late")).await, "Scheduled").clone()
        };
        eventually("the tenant is told", async || {
            same(&scheduled().await["reason"], "WorkspaceNotDiscovered")
        })
        .await;
        let message = scheduled().await["message"].to_string();
        assert!(message.contains(HOME) && message.contains("berth enable"), "{message}");

        estate.berth(SHOP, "enable").ok().await;
        eventually("the workspace is found", async || same(&scheduled().await["status"], "True"))
            .await;
        estate.until(SHOP, "Ready", "True", "").await;
        assert_eq!(estate.running(SHOP).await, before);
    });
}

#[test]
fn a_quota_says_so_while_its_workspace_does_not_exist() {
    on_kcp(async |estate| {
        let (root, path) = (estate.client("root").await, format!("{QUOTAS}/limit"));
        let until = async |reason: &str| {
            eventually(&format!("the quota is {reason}"), async || {
                same(&condition(&root.read(&path).await, "Ready")["reason"], reason)
            })
            .await;
        };
        root.create(QUOTAS, &object("PlacementQuota", &json!({"workspace": "root:org:shpo"})))
            .await;
        until("NoSuchWorkspace").await;
        root.merge(&path, &json!({"spec": {"workspace": SHOP}})).await;
        until("InForce").await;

        root.merge(&path, &json!({"spec": {"workspace": "root:late"}})).await;
        until("NoSuchWorkspace").await;
        estate.make("root:late").await;
        until("InForce").await;
        estate.delete("root:late").await;
        until("NoSuchWorkspace").await;
        root.remove(&path).await;
    });
}
