//! A workload that passes between placements keeps running, and its rollout keeps its waves.

use serde_json::{Value, json};

use super::application::{IMAGE, field};
use super::revisions::on_a_and_b;
use crate::harness::documents::{deployment, placement, stream};
use crate::harness::{Fleet, Rest, eventually, mentions, paths, same, scenario};

/// A placement of some Deployments. The first is the one that is scaled.
fn holding(name: &str, workloads: &[&str]) -> Value {
    let all: Vec<_> =
        workloads.iter().map(|it| json!({"kind": "Deployment", "name": it})).collect();
    let mut placement = placement(name, on_a_and_b());
    placement["spec"]["scaleTarget"] = all[0].clone();
    placement["spec"]["workloads"] = all.into();
    placement
}

fn cart(tag: &str) -> Value {
    deployment("cart", 1, &format!("example.com/cart:{tag}"))
}

async fn until_cart_is(fleet: &Fleet, tags: [&str; 2]) {
    let images = tags.map(|tag| json!(format!("example.com/cart:{tag}")));
    eventually("each cluster has its image", async || {
        same(&field(fleet, paths::DEPLOYMENTS, "cart", IMAGE).await[..2], &images[..])
    })
    .await;
}

#[test]
fn a_split_and_a_merge_with_a_bad_image_stop_at_one_cluster_and_remove_nothing() {
    scenario("transfers", async |fleet| {
        let api = deployment("api", 1, "example.com/api:1");
        let both = holding("one", &["api", "cart"]);
        fleet.berth("apply --wait -f -").input(&stream(&[api, cart("1"), both])).ok().await;
        let uids = field(fleet, paths::DEPLOYMENTS, "cart", "/metadata/uid").await;

        let split = [holding("one", &["api"]), holding("two", &["cart"]), cart("missing")];
        fleet.apply(&stream(&split)).await;
        fleet.until_held("two", "RevisionFailed").await;
        eventually("the first waits on the other cluster", async || {
            let status = &fleet.placement("one").await["status"];
            same(&status["decision"]["clusters"][0]["reason"], &Value::Null)?;
            same(&status["decision"]["clusters"][1]["reason"], "WaitingForHandover")
        })
        .await;
        until_cart_is(fleet, ["missing", "1"]).await;
        fleet.apply(&stream(&[cart("2")])).await;
        until_cart_is(fleet, ["2", "2"]).await;
        fleet.wait_ready("two").await;
        fleet.wait_ready("one").await;

        let merged = holding("one", &["api", "cart"]).to_string();
        fleet.kubectl("apply -f -").input(&merged).ok().await;
        fleet.kubectl("delete workloadplacement two --wait=false").ok().await;
        fleet.apply(&stream(&[cart("missing")])).await;
        fleet.until_held("one", "RevisionFailed").await;
        until_cart_is(fleet, ["missing", "2"]).await;
        fleet.apply(&stream(&[cart("3")])).await;
        until_cart_is(fleet, ["3", "3"]).await;
        eventually("the merged placement has gone", async || {
            same(
                fleet.client().items(&paths::within(paths::PLACEMENTS, "transfers")).await.len(),
                1,
            )
        })
        .await;
        assert_eq!(field(fleet, paths::DEPLOYMENTS, "cart", "/metadata/uid").await, uids);
    });
}

#[test]
fn a_merge_that_is_taken_back_leaves_the_deleted_placement_running_until_it_is_applied_again() {
    scenario("taken-back", async |fleet| {
        let api = deployment("api", 1, "example.com/api:1");
        let apart = stream(&[api, cart("1"), holding("one", &["api"]), holding("two", &["cart"])]);
        fleet.berth("apply --wait -f -").input(&apart).ok().await;
        let uids = field(fleet, paths::DEPLOYMENTS, "cart", "/metadata/uid").await;
        fleet.apply(&stream(&[cart("missing")])).await;
        fleet.until_held("two", "RevisionFailed").await;
        let merged = holding("one", &["api", "cart"]).to_string();
        fleet.kubectl("apply -f -").input(&merged).ok().await;
        fleet.kubectl("delete workloadplacement two --wait=false").ok().await;
        fleet.until_held("one", "RevisionFailed").await;

        let refusal = fleet.berth("apply -f -").input(&apart).fails().await;
        mentions(refusal, "taken-back/two is being deleted").unwrap();
        eventually("it is orphaned", async || {
            mentions(fleet.berth("status").outcome().await.stdout, "Orphaned")?;
            same(
                fleet.client().items(&paths::within(paths::PLACEMENTS, "taken-back")).await.len(),
                1,
            )
        })
        .await;
        fleet.berth("apply --wait -f -").input(&apart).ok().await;
        until_cart_is(fleet, ["1", "1"]).await;
        assert_eq!(field(fleet, paths::DEPLOYMENTS, "cart", "/metadata/uid").await[1], uids[1]);
    });
}

#[test]
fn a_swap_and_a_misspelt_rename_remove_nothing_until_that_is_acknowledged() {
    scenario("blocked", async |fleet| {
        let api = deployment("api", 1, "example.com/api:1");
        let files = stream(&[api, cart("1"), holding("one", &["api"]), holding("two", &["cart"])]);
        fleet.berth("apply --wait -f -").input(&files).ok().await;
        let before = fleet.history.now().await;

        let swapped = stream(&[holding("one", &["cart"]), holding("two", &["api"])]);
        fleet.kubectl("apply -f -").input(&swapped).ok().await;
        fleet.until_held("one", "HandoverBlocked").await;
        fleet.berth("apply --wait -f -").input(&files).ok().await;

        fleet.kubectl("apply -f -").input(&holding("three", &["crat"]).to_string()).ok().await;
        fleet.kubectl("delete workloadplacement two --wait=false").ok().await;
        let command = fleet.until_held("two", "HandoverBlocked").await;
        assert_eq!(fleet.history.pod_churn("blocked", before).await, [(0, 0); 3]);
        fleet.release("HandoverBlocked", &command).await;
        fleet.until_pods("cart", [0, 0, 0]).await;
    });
}
