//! Controllers and hubs that die at a bad moment.

use berth_sandbox::Signal;
use serde_json::json;

use super::capacity::until_settled;
use crate::harness::documents::{evenly, many, placed, placement, stream};
use crate::harness::{
    Controller, DEADLINE, Fleet, PATIENT, Rest, eventually, fetch, mentions, paths, same, scenario,
};

/// A leader that is replaced four seconds after it falls silent.
const BRIEF: &str = "--leader-elect-lease-duration 4s --leader-elect-renew-deadline 3s \
    --leader-elect-retry-period 250ms";

#[test]
fn a_controller_is_killed_again_and_again_during_a_burst() {
    scenario("killed", async |fleet| {
        let burst = contended(fleet).await;
        fleet.controller.stop().await;
        fleet.apply(&burst).await;
        for (collection, count) in [(paths::DECISIONS, 2), (paths::ALLOCATIONS, 8)] {
            fleet.controller =
                fleet.start_controller("doomed", "--leader-elect=false --concurrency 1");
            until_there_are(fleet, collection, count).await;
            fleet.controller.process.kill().await;
        }
        fleet.controller = fleet.start_controller("controller", PATIENT);
        assert_contention_settles(fleet).await;
    });
}

#[test]
fn a_standby_takes_over_from_a_leader_that_is_killed() {
    scenario("takeover", async |fleet| {
        let burst = contended(fleet).await;
        let leader = lead_briefly(fleet).await;
        let crash = async {
            until_there_are(fleet, paths::DECISIONS, 2).await;
            leader.process.kill().await;
        };
        tokio::join!(fleet.apply(&burst), crash);
        assert_contention_settles(fleet).await;
    });
}

#[test]
fn a_paused_leader_that_wakes_after_a_takeover_does_no_harm() {
    scenario("paused", async |fleet| {
        let burst = contended(fleet).await;
        let leader = lead_briefly(fleet).await;
        let pause = async {
            until_there_are(fleet, paths::DECISIONS, 2).await;
            leader.process.signal(Signal::STOP);
        };
        tokio::join!(fleet.apply(&burst), pause);
        assert_contention_settles(fleet).await;

        // It wakes to a full fleet, with a ledger that still shows room.
        let successor = holder(fleet).await;
        leader.process.signal(Signal::CONT);
        eventually("it has become a standby", async || {
            mentions(
                fetch(&leader.metrics, "/metrics").await?,
                "leader_election_master_status{name=\"berth-controller\"} 0",
            )
        })
        .await;
        leader.stop().await;
        assert_contention_settles(fleet).await;
        assert_eq!(holder(fleet).await, successor);
    });
}

#[test]
fn the_hub_restarts_and_nothing_moves() {
    scenario("restart", async |fleet| {
        fleet.apply(&placed("web", 6, evenly())).await;
        fleet.wait_ready("web").await;
        fleet.hub.stop().await;
        fetch(&fleet.controller.probes, "/healthz").await.unwrap();
        assert_eq!(fleet.berth("status").outcome().await.code, Some(2));
        fleet.hub.start().await.unwrap();

        eventually("the hub serves berth's kinds again", async || {
            same(fleet.berth("status").outcome().await.code, Some(0))
        })
        .await;
        fleet.kubectl("scale workloadplacement/web --replicas=9").ok().await;
        fleet.wait_ready("web").await;
        assert_eq!(fleet.history.pod_churn("restart", fleet.began).await, [(3, 0); 3]);
    });
}

/// Leaves room for twelve pods, with no pod of its own, and gives twenty applications that want it.
async fn contended(fleet: &Fleet) -> String {
    let reservation = json!({
        "workloads": [],
        "division": {"mode": "Everywhere"},
        "resourceRequirements": {"requests": {"cpu": "8"}},
    });
    fleet.apply(&stream(&[placement("reservation", reservation)])).await;
    until_settled(fleet, 1, 0).await;
    many("burst", 20)
}

/// Twelve run, and none was started twice.
async fn assert_contention_settles(fleet: &Fleet) {
    until_settled(fleet, 13, 8).await;
    assert_eq!(fleet.history.pod_churn(&fleet.namespace, fleet.began).await, [(4, 0); 3]);
    assert_eq!(fleet.shares().await.len(), 12);
}

/// Makes the fleet's controller a standby with warm caches, behind the leader that this gives.
async fn lead_briefly(fleet: &mut Fleet) -> Controller {
    fleet.controller.stop().await;
    assert_eq!(holder(fleet).await, "", "a leader that is told to stop gives up its Lease");
    let leader = fleet.start_controller("doomed", &format!("{BRIEF} --concurrency 1"));
    eventually("it leads", async || same(holder(fleet).await.is_empty(), false)).await;
    fleet.controller = fleet.start_controller("controller", PATIENT);
    eventually("the standby is ready", async || fetch(&fleet.controller.probes, "/readyz").await)
        .await;
    leader
}

async fn holder(fleet: &Fleet) -> String {
    let lease = paths::named(paths::LEASES, "berth-system", "berth-controller");
    let lease = fleet.client().read(&lease).await;
    lease["spec"]["holderIdentity"].as_str().unwrap_or("").to_owned()
}

/// Polls without a pause, so as to return in the middle of the burst. Of pages, it counts the shares.
async fn until_there_are(fleet: &Fleet, collection: &str, count: usize) {
    let found = async || match collection {
        paths::ALLOCATIONS => fleet.shares().await,
        _ => fleet.client().items(collection).await,
    };
    let poll = async { while found().await.len() < count {} };
    tokio::time::timeout(DEADLINE, poll).await.expect("the burst has begun");
}
