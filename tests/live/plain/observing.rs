//! What users and their tools see of a fleet that runs.

use std::io::{Read, Write};
use std::net::TcpStream;

use berth_sandbox::{ApiServer, Member, Port};
use serde_json::Value;

use super::application::SHOP;
use crate::harness::documents::{evenly, placed};
use crate::harness::{Fleet, Rest, eventually, mentions, paths, same, scenario};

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
        mentions(manual, "How the replicas are shared out").unwrap();
        eventually("there is an event", async || {
            mentions(fleet.kubectl("events --for workloadplacement/web").ok().await, "Scheduled")
        })
        .await;

        for probe in ["/healthz", "/readyz"] {
            mentions(get(&fleet.controller.probes, probe), " 200 ").unwrap();
        }
        let metrics = get(&fleet.controller.metrics, "/metrics");
        let sum = |name: &str| -> f64 {
            let samples = metrics.lines().filter(|line| line.starts_with(name));
            samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
        };
        for name in ["leader_election_master_status", "berth_decisions_total"] {
            assert!(sum(name) >= 1.0, "{name} in {metrics}");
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

/// The whole answer to a GET, or nothing if nobody listens.
pub(super) fn get(port: &Port, path: &str) -> String {
    let mut answer = String::new();
    if let Ok(mut stream) = TcpStream::connect(port.address()) {
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
    }
    answer
}
