//! A revision spreads only once it is proven, and health is about workloads.

use serde_json::{Value, json};

use super::application::{IMAGE, field};
use crate::harness::documents::{deployment, first_of, placed, placement, stream};
use crate::harness::{Fleet, Rest, eventually, paths, same, scenario};

/// The tag of the image of the Deployment `web` on each member.
pub(super) async fn tags(fleet: &Fleet) -> Vec<String> {
    let images = field(fleet, paths::DEPLOYMENTS, "web", IMAGE).await;
    images
        .iter()
        .map(|it| it.as_str().map_or("", |it| it.rsplit(':').next().unwrap()).to_owned())
        .collect()
}

/// The spec of a placement on two targets, which takes `c` only in place of another.
pub(super) fn on_a_and_b() -> Value {
    let tier = |names| json!({"selector": {"matchExpressions": [{"key": "name", "operator": "In", "values": names}]}});
    json!({"constraints": {"minClusters": 2}, "tiers": [tier(["a", "b"]), tier(["c", "c"])]})
}

#[test]
fn a_drain_during_a_stuck_rollout_starts_the_stable_revision() {
    scenario("stuck-drain", async |fleet| {
        let good = placed("web", 2, on_a_and_b());
        fleet.berth("apply --wait -f -").input(&good).ok().await;
        let before = fleet.history.now().await;
        fleet.apply(&good.replace("web:1", "web:missing")).await;
        fleet.until_held("web", "RevisionFailed").await;

        // A new leader that finds no decision holds it too.
        fleet.lose_decisions_and_leader().await;
        eventually("the decision is back", async || {
            same(fleet.client().items(paths::DECISIONS).await.len(), 1)
        })
        .await;

        fleet.berth("drain a --force").ok().await;
        fleet.until_pods("web", [0, 2, 2]).await;
        assert_eq!(tags(fleet).await, ["", "1", "1"]);
        assert_eq!(fleet.history.pod_churn("stuck-drain", before).await[1], (0, 0));

        fleet.berth("apply --wait -f -").input(&good.replace("web:1", "web:2")).ok().await;
        assert_eq!(tags(fleet).await, ["", "2", "2"]);
        fleet.berth("uncordon a").ok().await;
        fleet.until_controller_has_seen("a").await;
    });
}

#[test]
fn a_rename_during_a_stuck_rollout_keeps_the_revision_held_and_the_stable_one_at_hand() {
    scenario("stuck-rename", async |fleet| {
        fleet.berth("apply --wait -f -").input(&placed("web", 1, on_a_and_b())).ok().await;
        let before = fleet.history.now().await;
        fleet.apply(&placed("web", 1, on_a_and_b()).replace("web:1", "web:missing")).await;
        fleet.until_held("web", "RevisionFailed").await;

        let mut renamed = placement("web", on_a_and_b());
        renamed["metadata"]["name"] = "www".into();
        fleet.kubectl("apply -f -").input(&renamed.to_string()).ok().await;
        fleet.kubectl("delete workloadplacement web --wait=false").ok().await;
        fleet.until_held("www", "RevisionFailed").await;
        fleet.berth("drain a --force").ok().await;
        fleet.until_pods("web", [0, 1, 1]).await;
        assert_eq!(tags(fleet).await, ["", "1", "1"]);
        assert_eq!(fleet.history.pod_churn("stuck-rename", before).await[1], (0, 0));

        fleet.apply(&stream(&[deployment("web", 1, "example.com/web:2")])).await;
        eventually("the new name has both", async || same(tags(fleet).await, ["", "2", "2"])).await;
        fleet.berth("uncordon a").ok().await;
        fleet.until_controller_has_seen("a").await;
    });
}

#[test]
fn a_cluster_keeps_its_revision_and_says_why_while_a_larger_one_cannot_be_scheduled() {
    scenario("too-large", async |fleet| {
        fleet.berth("apply --wait -f -").input(&placed("web", 1, on_a_and_b())).ok().await;
        let mut large = deployment("web", 1, "example.com/web:2");
        large["spec"]["template"]["spec"]["containers"][0]["resources"] =
            json!({"requests": {"cpu": "10000"}});
        fleet.apply(&stream(&[large])).await;
        eventually("the status says so", async || {
            let placement = fleet.placement("web").await;
            same(&placement["status"]["decision"]["clusters"][0]["reason"], "EarlierRevision")
        })
        .await;
        assert_eq!(tags(fleet).await, ["1", "1", ""]);
    });
}

#[test]
fn a_revision_that_crashes_after_it_was_ready_stays_on_one_cluster() {
    scenario("soak", async |fleet| {
        let mut spec = on_a_and_b();
        spec["rollout"] = json!({"soakSeconds": 600});
        fleet.berth("apply --wait -f -").input(&placed("web", 1, spec.clone())).ok().await;
        let mut crashing = deployment("web", 1, "example.com/web:2");
        crashing["spec"]["template"]["metadata"]["annotations"] =
            json!({"sandbox.berth.dev/run-seconds": "5", "sandbox.berth.dev/exit-code": "1"});
        fleet.apply(&stream(&[crashing, placement("web", spec.clone())])).await;
        fleet.until_held("web", "RevisionFailed").await;
        assert_eq!(tags(fleet).await, ["2", "1", ""]);

        fleet.apply(&placed("web", 1, spec).replace("web:1", "web:3")).await;
        let command = fleet.until_held("web", "Soaking").await;
        assert_eq!(tags(fleet).await, ["3", "1", ""]);
        fleet.release("Soaking", &command).await;
        eventually("it has gone on", async || same(tags(fleet).await, ["3", "3", ""])).await;
    });
}

#[test]
fn a_cluster_that_crash_loops_holds_no_revision_back_and_its_replicas_are_replaced() {
    scenario("local-fault", async |fleet| {
        let mut spec = on_a_and_b();
        fleet.berth("apply --wait -f -").input(&placed("web", 1, spec.clone())).ok().await;
        fleet.members[0].set_crashing(true);
        eventually("the hub knows", async || {
            same(
                &fleet.placement("web").await["status"]["decision"]["clusters"][0]["reason"],
                "CrashLoopBackOff",
            )
        })
        .await;
        fleet.apply(&placed("web", 1, spec.clone()).replace("web:1", "web:2")).await;
        eventually("the healthy cluster has it", async || same(tags(fleet).await, ["2", "2", ""]))
            .await;

        spec["failover"] = json!({"unhealthySeconds": 2});
        fleet.apply(&placed("web", 1, spec).replace("web:1", "web:2")).await;
        fleet.until_pods("web", [0, 1, 1]).await;
        fleet.members[0].set_crashing(false);
    });
}

#[test]
fn an_autoscaled_workload_that_moves_starts_at_the_count_that_it_runs() {
    scenario("autoscaled", async |fleet| {
        let autoscaler = json!({
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": "web", "labels": {"app": "web"}},
            "spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 6},
        });
        let mut spec = first_of(["c", "a"]);
        spec["workloadSelector"] = json!({"matchLabels": {"app": "web"}});
        let documents = stream(&[
            deployment("web", 1, "example.com/web:1"),
            autoscaler,
            placement("web", spec),
        ]);
        fleet.berth("apply --wait -f -").input(&documents).ok().await;
        let scale = format!("{}/scale", fleet.path(paths::DEPLOYMENTS, "web"));
        fleet.members[2].client().merge(&scale, &json!({"spec": {"replicas": 4}})).await;
        eventually("the hub knows", async || {
            same(&fleet.placement("web").await["status"]["readyReplicas"], 4)
        })
        .await;
        let before = fleet.history.now().await;

        fleet.berth("drain c").ok().await;
        assert_eq!(fleet.pods("web").await, [(4, 4), (0, 0), (0, 0)]);
        assert_eq!(fleet.history.fewest_ready("autoscaled", before).await, 4);
        fleet.berth("uncordon c").ok().await;
        fleet.until_controller_has_seen("c").await;
    });
}

#[test]
fn a_secret_that_was_deleted_from_the_hub_still_reaches_a_new_member() {
    scenario("lost-secret", async |fleet| {
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "token"}, "data": {"KEY": "a2VwdA=="},
        });
        let mut web = deployment("web", 1, "example.com/web:1");
        web["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
            json!([{"secretRef": {"name": "token"}}]);
        let documents = stream(&[secret, web, placement("web", first_of(["c", "a"]))]);
        fleet.berth("apply --wait -f -").input(&documents).ok().await;
        eventually("the hub keeps the stable revision", async || {
            let kept =
                fleet.client().items(&paths::within(paths::SECRETS, "berth-revisions")).await;
            same(kept.iter().any(|it| it["metadata"].to_string().contains("lost-secret")), true)
        })
        .await;
        fleet.kubectl("delete secret token").ok().await;
        eventually("the controller misses it", async || {
            same(
                fleet.placement("web").await["status"]["warnings"].to_string().contains("token"),
                true,
            )
        })
        .await;

        fleet.berth("drain c").ok().await;
        assert_eq!(fleet.pods("web").await, [(1, 1), (0, 0), (0, 0)]);
        assert_eq!(field(fleet, paths::SECRETS, "token", "/data/KEY").await[0], "a2VwdA==");
        fleet.berth("uncordon c").ok().await;
        fleet.until_controller_has_seen("c").await;
    });
}
