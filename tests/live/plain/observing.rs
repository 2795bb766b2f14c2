//! What users and their tools see of a fleet that runs.

use berth_sandbox::{ApiServer, Member};
use serde_json::Value;

use super::application::{PASSWORD, SHOP};
use crate::harness::documents::{evenly, placed};
use crate::harness::{Fleet, Rest, eventually, fetch, mentions, metric, paths, same, scenario};

#[test]
fn kubectl_and_prometheus_understand_it() {
    scenario("observed", async |fleet| {
        fleet.apply(&placed("web", 3, evenly())).await;
        fleet.wait_ready("web").await;

        let table = fleet.kubectl("get berth").ok().await;
        for words in
            ["workloadplacement.placement.kcp.io/web", "synctarget.workload.kcp.io/a", "READY"]
        {
            mentions(&table, words).unwrap();
        }
        let manual = fleet.kubectl("explain workloadplacement.spec.division").ok().await;
        mentions(manual, "How the replicas are divided").unwrap();
        eventually("there is an event", async || {
            mentions(fleet.kubectl("events --for workloadplacement/web").ok().await, "Scheduled")
        })
        .await;

        for probe in ["/healthz", "/readyz"] {
            fetch(&fleet.controller.probes, probe).await.unwrap();
        }
        for name in ["leader_election_master_status", "berth_decisions_total"] {
            assert!(metric(&fleet.controller.metrics, &[name]).await >= 1.0, "{name}");
        }
    });
}

#[test]
fn a_snapshot_plans_no_change_and_an_idle_fleet_writes_only_leases() {
    scenario("idle", async |fleet| {
        fleet.apply(&format!("{SHOP}{}", placed("other", 4, evenly()))).await;
        fleet.wait_ready("shop").await;
        fleet.wait_ready("other").await;
        let snapshot = fleet.berth("snapshot").ok().await;
        let plan = fleet.berth("plan --exit-code -f -").input(&snapshot).ok().await;
        mentions(plan, "2 placements: 2 Scheduled").unwrap();
        let page = fleet.berth("report --live --region-label name --out -").ok().await;
        assert!(page.contains("idle/shop") && page.contains("idle/other"));
        assert!(!page.contains(PASSWORD));

        // The last reports may still be on their way. Heartbeats must go on, and cause nothing.
        fleet.set_hasty(0, true).await;
        eventually("eight heartbeats pass with no other write", async || {
            let before = writes(fleet);
            let lease = paths::named(paths::LEASES, "berth-target-a", "heartbeat");
            let mut beats: Vec<Value> = Vec::new();
            eventually("they have passed", async || {
                beats.push(fleet.client().read(&lease).await["spec"]["renewTime"].take());
                beats.dedup();
                same(beats.len(), 9)
            })
            .await;
            let new = writes(fleet).into_iter().zip(before);
            let new: Vec<_> = new.flat_map(|(mut all, old)| all.split_off(old.len())).collect();
            same(new, [""; 0]).inspect_err(|writes| println!("not at rest yet: {writes}"))
        })
        .await;
        fleet.set_hasty(0, false).await;
    });
}

/// For each server, the writes of berth's accounts, but for Leases and tokens.
fn writes(fleet: &Fleet) -> Vec<Vec<String>> {
    let writes = |server: &ApiServer| {
        let requests = server.audit().unwrap().into_iter();
        requests
            .filter(|it| it.is_write() && it.user.starts_with("system:serviceaccount:berth-"))
            .filter(|it| it.resource != "leases" && it.subresource != "token")
            .map(|it| format!("{it:?}"))
            .collect()
    };
    fleet.members.iter().map(Member::server).chain([&fleet.hub]).map(writes).collect()
}
