//! What berth holds back shows in the status, in `berth status`, in an event and in a metric, with the command that releases it.

use std::time::Duration;

use berth_sandbox::{Readiness, Signal};
use serde_json::{Value, json};

use super::revisions::{on_a_and_b, tags};
use crate::harness::documents::{deployment, first_of, only_on, placed, placement, stream};
use crate::harness::{Fleet, MEMBERS, condition, eventually, mentions, same, scenario};

/// A Deployment of which a member has memory for three pods.
fn large(name: &str, replicas: u32, tag: &str, spec: Value) -> String {
    let mut workload = deployment(name, replicas, &format!("example.com/web:{tag}"));
    let container = &mut workload["spec"]["template"]["spec"]["containers"][0];
    container["resources"]["requests"]["memory"] = "20Gi".into();
    stream(&[workload, placement(name, spec)])
}

async fn until_tags(fleet: &Fleet, wanted: [&str; 3]) {
    eventually(&format!("the members have {wanted:?}"), async || same(tags(fleet).await, wanted))
        .await;
}

#[test]
fn a_surge_is_reserved_and_with_no_room_the_share_moves_or_is_held() {
    scenario("surge", async |fleet| {
        let web = |tag| large("web", 2, tag, only_on("a"));
        let full = |tag| large("full", 3, tag, first_of(["b", "c"]));
        fleet.berth("apply --wait -f -").input(&(web("1") + &full("1"))).ok().await;
        let before = fleet.history.now().await;

        fleet.members[0].set_readiness(Readiness::Held);
        fleet.apply(&(web("2") + &full("2"))).await;
        eventually("web surges", async || same(fleet.pods("web").await[0], (2, 3))).await;
        fleet.apply(&large("api", 1, "1", only_on("a"))).await;
        eventually("the newcomer waits for the end of the surge", async || {
            same(&condition(&fleet.placement("api").await, "Ready")["reason"], "WaitingForRoom")
        })
        .await;
        assert_eq!(fleet.pods("api").await, [(0, 0); 3]);
        fleet.members[0].set_readiness(Readiness::default());
        fleet.until_pods("api", [1, 0, 0]).await;
        fleet.until_pods("full", [0, 0, 3]).await;
        fleet.wait_ready("full").await;
        assert_eq!(fleet.history.fewest_ready("surge", before).await, 5);

        fleet.apply(&web("3")).await;
        let command = fleet.until_held("web", "NoSurgeCapacity").await;
        eventually("it says what is missing", async || {
            mentions(condition(&fleet.placement("web").await, "Held"), "lacks memory 16Gi")
        })
        .await;
        fleet.release("NoSurgeCapacity", &command).await;
        fleet.wait_ready("web").await;
        fleet.until_pods("web", [1, 0, 0]).await;
        assert_eq!(tags(fleet).await, ["3", "", ""]);
    });
}

#[test]
fn a_flapping_member_fails_over_but_for_a_singleton_and_an_unproven_revision() {
    const GRACE: Duration = Duration::from_secs(8);
    /// With the time that it takes to recover, one outage is still well within the grace period.
    const OUTAGE: Duration = Duration::from_secs(3);

    scenario("unreachable", async |fleet| {
        let mut movable = first_of(["a", "c"]);
        movable["failover"] = json!({"afterSeconds": GRACE.as_secs()});
        let mut set = deployment("db", 1, "example.com/db:1");
        set["kind"] = "StatefulSet".into();
        let mut singleton = movable.clone();
        singleton["workloads"] = json!([{"kind": "StatefulSet", "name": "db"}]);
        let mut spec = on_a_and_b();
        spec["failover"] = json!({"afterSeconds": 3600});
        spec["rollout"] = json!({"soakSeconds": 3600});
        let web = placed("web", 1, spec);
        let files = placed("api", 1, movable) + &stream(&[set, placement("db", singleton)]) + &web;
        fleet.berth("apply --wait -f -").input(&files).ok().await;
        fleet.apply(&web.replace("web:1", "web:2")).await;
        fleet.until_held("web", "Soaking").await;

        fleet.set_hasty(0, true).await;
        for outages in 0.. {
            assert!(outages < 8, "the outages do not add up");
            fleet.syncers[0].signal(Signal::STOP);
            fleet.until_phase("a", "NotReady").await;
            tokio::time::sleep(OUTAGE).await;
            if fleet.pods("api").await[2] != (0, 0) {
                break;
            }
            fleet.syncers[0].signal(Signal::CONT);
            fleet.until_phase("a", "Ready").await;
        }
        fleet.wait_ready("api").await;

        let acknowledge = fleet.until_held("web", "RevisionUnproven").await;
        assert_eq!(tags(fleet).await, ["2", "1", ""]);
        fleet.release("RevisionUnproven", &acknowledge).await;
        until_tags(fleet, ["2", "2", ""]).await;

        let drain = fleet.until_held("db", "SingletonUnreachable").await;
        mentions(fleet.berth("acknowledge --placement db").fails().await, &drain).unwrap();
        mentions(fleet.berth("acknowledge").outcome().await.stderr, &drain).unwrap();
        assert_eq!(fleet.pods("db").await, [(1, 1), (0, 0), (0, 0)]);
        fleet.release("SingletonUnreachable", &drain).await;
        fleet.wait_ready("db").await;

        fleet.syncers[0].signal(Signal::CONT);
        fleet.until_pods("db", [0, 0, 1]).await;
        fleet.until_pods("api", [0, 0, 1]).await;
        fleet.until_phase("a", "Ready").await;
        fleet.set_hasty(0, false).await;
        fleet.berth("uncordon a").ok().await;
        fleet.until_controller_has_seen("a").await;
    });
}

#[test]
fn unready_replicas_are_replaced_once_and_again_when_that_is_acknowledged() {
    scenario("replacement", async |fleet| {
        let tiers = MEMBERS.map(|name| json!({"selector": {"matchLabels": {"name": name}}}));
        let spec = json!({"tiers": tiers, "failover": {"unhealthySeconds": 2}});
        fleet.berth("apply --wait -f -").input(&placed("web", 1, spec)).ok().await;
        let refusal = fleet.berth("acknowledge --placement web").fails().await;
        mentions(refusal, "nothing of replacement/web is held").unwrap();

        fleet.members[..2].iter().for_each(|member| member.set_crashing(true));
        let command = fleet.until_held("web", "ReplacementFailed").await;
        for short in ["replacement/web", "web -n replacement"] {
            let shown = fleet.berth(&format!("acknowledge {short} --dry-run")).outcome().await;
            mentions(shown.stderr, "replacement/web is held: ReplacementFailed").unwrap();
        }
        let annotations = fleet.placement("web").await["metadata"]["annotations"].take();
        assert_eq!(annotations["berth.dev/acknowledged"], Value::Null);
        eventually("no third cluster is tried", async || {
            same(fleet.pods("web").await, [(0, 1), (0, 1), (0, 0)])
        })
        .await;

        fleet.release("ReplacementFailed", &command).await;
        fleet.until_pods("web", [0, 0, 1]).await;
        fleet.members[..2].iter().for_each(|member| member.set_crashing(false));
    });
}

#[test]
fn an_edit_of_one_target_settles_unless_it_is_acknowledged() {
    scenario("settling", async |fleet| {
        fleet.restart_controller("--target-edit-delay 5m").await;
        fleet.berth("apply --wait -f -").input(&placed("web", 1, first_of(["c", "a"]))).ok().await;

        fleet.kubectl("label synctarget c name=d --overwrite").ok().await;
        let command = fleet.until_held("web", "TargetEditsSettling").await;
        let shown = fleet.berth("acknowledge --dry-run").ok().await;
        mentions(shown, "SyncTarget c (label name changed from c to d)").unwrap();
        eventually("berth status names the cluster", async || {
            mentions(fleet.berth("status").ok().await, "c is held: TargetEditsSettling")
        })
        .await;
        assert_eq!(fleet.pods("web").await, [(0, 0), (0, 0), (1, 1)]);
        fleet.release("TargetEditsSettling", &command).await;
        fleet.until_pods("web", [1, 0, 0]).await;

        fleet.kubectl("label synctarget c name=c --overwrite").ok().await;
        fleet.restart_controller("").await;
        eventually("the edit is accepted by itself", async || {
            same(&fleet.target("c").await["status"]["accepted"]["labels"]["name"], "c")
        })
        .await;
    });
}
