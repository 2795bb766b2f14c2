//! Steady churn on a real fleet: memory must stay flat, and nothing may be left behind.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use kube::Client;
use serde_json::json;

use crate::harness::documents::{deployment, evenly, placement, stream};
use crate::harness::{Fleet, MEMBERS, Rest, eventually, paths, same, scenario};
use crate::usage::mebibytes;

/// How many applications live at a time. Each has a name and a namespace that is never used again.
const LIVING: usize = 6;
const PAUSE: Duration = Duration::from_secs(2);
/// How much a process may grow from the second quarter of the run to the last.
const FLAT: f64 = 1.1;

fn application(number: usize, version: usize, replicas: u32) -> String {
    let name = format!("app-{number}");
    let mut workload = deployment(&name, replicas, &format!("example.com/web:{version}"));
    workload["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"secretRef": {"name": name}}]);
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
        "stringData": {"version": version.to_string()},
    });
    let mut documents = [secret, workload, placement(&name, evenly())];
    documents.iter_mut().for_each(|it| it["metadata"]["namespace"] = name.as_str().into());
    stream(&documents)
}

pub(crate) fn run(minutes: usize) {
    scenario("soak", async |fleet| {
        let before = census(fleet).await;
        let (start, mut samples, mut number) = (Instant::now(), Vec::new(), 0);
        while start.elapsed() < Duration::from_mins(minutes as u64) {
            churn(fleet, number).await;
            let processes = [&fleet.controller.process].into_iter().chain(&fleet.syncers);
            samples.push(processes.map(|it| mebibytes(it, "VmRSS")).collect::<Vec<_>>());
            number += 1;
            tokio::time::sleep(PAUSE).await;
        }
        for name in MEMBERS {
            fleet.berth(&format!("uncordon {name}")).ok().await;
        }
        for old in number.saturating_sub(LIVING)..number {
            remove(fleet, old).await;
        }
        eventually("only what was there before is left", async || {
            same(census(fleet).await.difference(&before).collect::<Vec<_>>(), Vec::<&String>::new())
        })
        .await;
        println!("== {number} applications came, changed and went, and left nothing behind");
        for (index, name) in ["controller"].into_iter().chain(MEMBERS).enumerate() {
            let quarters = samples.chunks(samples.len().div_ceil(4));
            let mean = |quarter: &[Vec<f64>]| {
                quarter.iter().map(|it| it[index]).sum::<f64>() / quarter.len() as f64
            };
            let means: Vec<f64> = quarters.map(mean).collect();
            println!("== {name}: {means:.1?} MiB in each quarter");
            assert!(means[3] <= means[1] * FLAT, "{name} grows");
        }
    });
}

/// One application comes, one gets a new revision, one is scaled, and one goes. Now and then a member is drained.
async fn churn(fleet: &Fleet, number: usize) {
    let changes = [(0, 1, 2), (2, 2, 2), (4, 2, 3)];
    let living = changes.into_iter().filter_map(|(age, version, replicas)| {
        Some(application(number.checked_sub(age)?, version, replicas))
    });
    fleet.apply(&living.collect::<String>()).await;
    if let Some(old) = number.checked_sub(LIVING) {
        remove(fleet, old).await;
    }
    if number.is_multiple_of(10) {
        let (round, target) = (number / 10, MEMBERS[number / 20 % MEMBERS.len()]);
        let patch = json!({"spec": {"draining": round.is_multiple_of(2)}});
        fleet.client().merge(&format!("{}/{target}", paths::TARGETS), &patch).await;
    }
}

async fn remove(fleet: &Fleet, number: usize) {
    fleet.client().remove(&format!("/api/v1/namespaces/app-{number}")).await;
}

/// The name of every object of the kinds that berth makes, on the hub and on each member.
async fn census(fleet: &Fleet) -> BTreeSet<String> {
    let everywhere =
        ["/api/v1/namespaces", paths::SECRETS, paths::CONFIG_MAPS, paths::DEPLOYMENTS, paths::PODS];
    let on_hub =
        everywhere.into_iter().chain([paths::PLACEMENTS, paths::DECISIONS, paths::ALLOCATIONS]);
    let mut names = names_on("hub", &fleet.client(), on_hub).await;
    for member in &fleet.members {
        names.extend(names_on(member.name(), &member.client(), everywhere.into_iter()).await);
    }
    names
}

async fn names_on(
    server: &str,
    client: &Client,
    paths: impl Iterator<Item = &str>,
) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for path in paths {
        for item in client.items(path).await {
            let metadata = &item["metadata"];
            // Kubernetes itself puts this in every namespace, in its own time.
            if metadata["name"] != "kube-root-ca.crt" {
                names.insert(format!(
                    "{server} {path} {} {}",
                    metadata["namespace"], metadata["name"]
                ));
            }
        }
    }
    names
}
