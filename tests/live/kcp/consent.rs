//! A tenant's use of a provider takes a grant and trust, and either can be taken back without an outage.

use serde_json::{Value, json};

use super::estate::{APP, Estate, application, everywhere, only, placement_path};
use super::tree::{API_BINDINGS, LOGICAL_CLUSTER, gone};
use super::{EDGE, FLEET, HOME, LAB, SHOP, on_kcp};
use crate::harness::{Rest, condition, eventually, mentions, paths, same};

/// Waits until the controller has asked about every grant several times. Two noes withdraw one.
async fn until_reviewed(estate: &Estate) {
    let reviews = async || estate.metric(&["berth_access_reviews_total"]).await;
    let enough = reviews().await + 6.0;
    eventually("the grants were reviewed", async || same(reviews().await >= enough, true)).await;
}

#[test]
fn a_provider_that_grants_itself_unasked_gets_nothing_until_it_is_trusted() {
    on_kcp(async |estate| {
        estate.tenant(EDGE, "grant").await.arg(LAB).ok().await;
        estate
            .deploy(LAB, 1, &json!({"clusterSelector": {"matchLabels": {"jurisdiction": "us"}}}))
            .await;
        estate.until(LAB, "Scheduled", "False", &format!("berth trust {EDGE}")).await;
        assert_eq!(estate.client(EDGE).await.items(paths::CONTENT).await, [Value::Null; 0]);
        let snapshot = estate.berth("root", "snapshot").ok().await;
        let plan = estate.berth("root", "plan -f -").input(&snapshot).outcome().await;
        mentions(plan.stdout, "NotTrusted").unwrap();

        mentions(estate.tenant(LAB, "trust edge").await.fails().await, "whole path").unwrap();
        estate.tenant(LAB, "trust").await.arg(EDGE).ok().await;
        estate.until_pods(LAB, [0, 1]).await;

        // It has nowhere else to go, so it stays until it has.
        estate.tenant(LAB, "trust --revoke").await.arg(EDGE).ok().await;
        estate.until(LAB, "Scheduled", "False", "NotTrusted").await;
        estate.until_pods(LAB, [0, 1]).await;
        let anywhere = json!({"spec": {"clusterSelector": null}});
        estate.client(LAB).await.merge(&placement_path(), &anywhere).await;
        estate.until_pods(LAB, [1, 0]).await;
        estate.tenant(EDGE, "grant --revoke").await.arg(LAB).ok().await;
    });
}

#[test]
fn revoking_a_grant_waits_until_its_workloads_run_elsewhere() {
    on_kcp(async |estate| {
        estate.deploy(SHOP, 2, &only(EDGE)).await;
        estate.until_pods(SHOP, [0, 2]).await;
        let before = estate.running(SHOP).await;
        let revoke = async |flags: &str| {
            estate.berth(EDGE, &format!("grant --revoke {SHOP} {flags}")).outcome().await
        };
        let shown = revoke("--dry-run").await;
        mentions(shown.stdout, &format!("{SHOP}/default/{APP} on metal-1 would have to leave"))
            .unwrap();

        let stuck = revoke("--timeout 1s").await;
        assert_eq!(stuck.code, Some(1));
        mentions(stuck.stderr, "--force").unwrap();
        estate.until(SHOP, "Compliant", "False", "berth-revoke").await;
        estate.berth(EDGE, "grant").arg(SHOP).ok().await;
        estate.until(SHOP, "Ready", "True", "").await;
        assert_eq!(estate.running(SHOP).await, before);

        let anywhere = json!({"spec": {"workspaces": null}});
        estate.client(SHOP).await.merge(&placement_path(), &anywhere).await;
        assert_eq!(revoke("").await.code, Some(0));
        let pods = estate.pods(SHOP).await;
        let is_ready = |pod: &&Value| condition(pod, "Ready")["status"] == "True";
        assert_eq!((pods[0].iter().filter(is_ready).count(), pods[1].len()), (2, 0));
        let policies = "/apis/placement.kcp.io/v1alpha1/placementpolicies";
        assert_eq!(estate.client(EDGE).await.items(policies).await, [Value::Null; 0]);
        mentions(revoke("").await.stderr, "no such grant").unwrap();
        estate.berth(EDGE, "grant").arg(SHOP).ok().await;
    });
}

#[test]
fn a_provider_with_no_rights_elsewhere_grants_by_path_and_by_subtree() {
    on_kcp(async |estate| {
        mentions(estate.berth(EDGE, "grant root:lba").fails().await, "no workspace root:lba")
            .unwrap();
        estate.berth(EDGE, "grant --revoke").arg(SHOP).ok().await;
        for tenant in [SHOP, LAB] {
            estate.deploy(tenant, 1, &only(EDGE)).await;
            estate.until(tenant, "Scheduled", "False", "").await;
        }
        let provider = async |line: String| estate.tenant(EDGE, &line).await.ok().await;
        provider(format!("grant {HOME} {LAB}")).await;
        estate.until_pods(LAB, [0, 1]).await;
        assert!(estate.running(SHOP).await.is_empty());
        provider(format!("grant --subtree {HOME}")).await;
        estate.until_pods(SHOP, [0, 1]).await;
        mentions(provider("status -o json".into()).await, &format!("{HOME} and below")).unwrap();

        provider(format!("grant --revoke --force {HOME} {LAB}")).await;
        estate.until_pods(LAB, [0, 0]).await;
        estate.until_pods(SHOP, [0, 1]).await;
        provider(format!("grant --revoke --force --subtree {HOME}")).await;
        estate.until_pods(SHOP, [0, 0]).await;
        estate.berth(EDGE, "grant").arg(SHOP).ok().await;
    });
}

#[test]
fn a_grant_holds_when_its_provider_requires_groups_and_nobody_else_gets_in() {
    on_kcp(async |estate| {
        estate.deploy(SHOP, 1, &only(EDGE)).await;
        estate.until_pods(SHOP, [0, 1]).await;
        let (before, edge) = (estate.running(SHOP).await, estate.client(EDGE).await);
        let requiring = |groups: Option<&str>| json!({"metadata": {"annotations": {"authorization.kcp.io/required-groups": groups}}});
        edge.merge(LOGICAL_CLUSTER, &requiring(Some("staff"))).await;
        estate.deploy(LAB, 1, &only(EDGE)).await;
        estate.until(LAB, "Scheduled", "False", "").await;
        until_reviewed(estate).await;
        estate.until(SHOP, "Ready", "True", "").await;
        assert_eq!(estate.running(SHOP).await, before);
        assert!(estate.running(LAB).await.is_empty());

        estate.berth(EDGE, "grant").arg(LAB).ok().await;
        estate.until_pods(LAB, [0, 1]).await;
        estate.berth(EDGE, "grant --revoke --force").arg(LAB).ok().await;
        edge.merge(LOGICAL_CLUSTER, &requiring(None)).await;
    });
}

#[test]
fn a_rejected_claim_on_secrets_stops_only_what_needs_one() {
    on_kcp(async |estate| {
        estate.deploy(SHOP, 1, &only(FLEET)).await;
        estate.until_pods(SHOP, [1, 0]).await;
        let (before, shop) = (estate.running(SHOP).await, estate.client(SHOP).await);
        let binding = format!("{API_BINDINGS}/tenants.berth.dev");
        let mut claims = shop.read(&binding).await["spec"]["permissionClaims"].take();
        let secrets =
            claims.as_array_mut().unwrap().iter_mut().find(|it| it["resource"] == "secrets");
        secrets.unwrap()["state"] = "Rejected".into();
        shop.merge(&binding, &json!({"spec": {"permissionClaims": claims}})).await;
        estate.until(SHOP, "Ready", "False", "permission claim on secrets").await;

        let mut spec = only(FLEET);
        spec["workloads"] = json!([{"kind": "ConfigMap", "name": "plain"}]);
        let metadata = json!({"name": "plain"});
        let files = format!(
            "{}\n---\n{}",
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}),
            json!({"apiVersion": "placement.kcp.io/v1alpha1", "kind": "WorkloadPlacement", "metadata": metadata, "spec": spec}),
        );
        estate.tenant(SHOP, "apply --wait -f -").await.input(&files).ok().await;

        estate.berth(SHOP, "enable").ok().await;
        estate.until(SHOP, "Ready", "True", "").await;
        assert_eq!(estate.running(SHOP).await, before);
    });
}

#[test]
fn a_tenant_that_unbinds_loses_no_pod_and_takes_its_workloads_up_when_it_comes_back() {
    on_kcp(async |estate| {
        let files = application(SHOP, 1, &everywhere());
        estate.tenant(SHOP, "apply --wait -f -").await.input(&files).ok().await;
        let before = estate.running(SHOP).await;
        let unbind = async || {
            gone(&estate.client(SHOP).await, &format!("{API_BINDINGS}/tenants.berth.dev")).await;
            let status = eventually("the workloads are held as orphans", async || {
                let status = estate.berth(HOME, "status -A").outcome().await.stdout;
                mentions(&status, &format!("{APP} is held: Orphaned")).map(|()| status)
            });
            let status = status.await;
            assert_eq!(estate.running(SHOP).await, before);
            estate.berth(SHOP, "enable").ok().await;
            status
        };
        for _ in 0..2 {
            unbind().await;
            estate.tenant(SHOP, "apply --wait -f -").await.input(&files).ok().await;
            assert_eq!(estate.running(SHOP).await, before);
        }
        mentions(unbind().await, "kubectl patch placementdecision").unwrap();
        let (home, decisions) =
            (estate.client(HOME).await, paths::within(paths::DECISIONS, "berth-system"));
        for decision in home.items(&decisions).await {
            let path = format!("{decisions}/{}", decision["metadata"]["name"].as_str().unwrap());
            home.merge(&path, &json!({"spec": {"orphaned": false}})).await;
        }
        estate.until_pods(SHOP, [0, 0]).await;
    });
}
