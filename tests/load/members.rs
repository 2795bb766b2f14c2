//! How soon objects reach three members, and in how many writes, beside another release of berth.
//!
//! The members are real API servers with real syncers. They have no controllers, so no pod takes the CPU.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use berth_hub::{Change, Collection};
use berth_sandbox::{ApiServer, Process};
use futures::future::join_all;
use futures::{StreamExt, stream};
use kube::Client;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::crowd::AT_ONCE;
use crate::harness::documents::{placement, workload};
use crate::harness::{Lab, MEMBERS, PATIENT, Rest, binary, block_on, eventually, paths, same};
use crate::usage::{Cpu, untuned_lab};

/// The syncers make it on the members.
const NAMESPACE: &str = "shop";
const SAMPLES: usize = 50;
const BURST: usize = 1000;
const FAN_OUT: usize = 300;
/// Longer than any write is put off.
const QUIET: Duration = Duration::from_secs(4);
const LONGEST_WAIT: Duration = Duration::from_mins(5);

/// When each Deployment was first seen on a member.
type Arrivals = watch::Receiver<HashMap<String, Instant>>;

struct Rig {
    lab: Lab,
    hub: ApiServer,
    members: Vec<(ApiServer, Arrivals)>,
    _daemons: Vec<Process>,
}

/// Measures this build, and then the binaries in the folder `other`.
pub(crate) fn compare(other: Option<PathBuf>) {
    let own = block_on(measure(binary("berth").parent().unwrap()));
    let Some(folder) = other else { return };
    let other = block_on(measure(&folder.canonicalize().unwrap()));
    for (index, work) in ["one at a time", "the burst", "the fan-out"].into_iter().enumerate() {
        let ratio = other[index].div_duration_f64(own[index]);
        println!("== in {work}, this build is {ratio:.2} times as fast as {}", folder.display());
    }
}

async fn measure(binaries: &Path) -> [Duration; 3] {
    println!("== {}", binaries.display());
    let rig = Rig::start(binaries).await;
    [
        rig.one_at_a_time().await,
        rig.burst("burst", BURST, &json!({}), 1).await,
        rig.burst("fan-out", FAN_OUT, &json!({"division": {"mode": "Everywhere"}}), 3).await,
    ]
}

impl Rig {
    async fn start(binaries: &Path) -> Self {
        let lab = untuned_lab().await;
        let server = async |name| {
            let etcd = lab.sandbox.shared_etcd().await.unwrap();
            lab.sandbox.api_server(etcd, name, &[]).await.unwrap()
        };
        let (hub, servers) = tokio::join!(server("hub"), join_all(MEMBERS.map(server)));
        let berth = |line: &str| lab.run(&binaries.join("berth"), hub.kubeconfig(), line);
        let daemon = |name: &str, program, line: &str| {
            lab.sandbox.spawn(name, lab.command(&binaries.join(program), line)).unwrap()
        };
        berth("init --controller-kubeconfig-out controller.kubeconfig").ok().await;
        hub.client().create("/api/v1/namespaces", &json!({"metadata": {"name": NAMESPACE}})).await;
        let flags = format!("--kubeconfig controller.kubeconfig {PATIENT}");
        let mut daemons = vec![daemon("controller", "berth-controller", &flags)];
        for (name, server) in MEMBERS.into_iter().zip(&servers) {
            add_node(&server.client()).await;
            let join = format!("join {name} --hub-kubeconfig-out {name}-hub --cluster-kubeconfig");
            berth(&join).arg(server.kubeconfig()).ok().await;
            let account = server.kubeconfig_of("berth-system", "berth-syncer").await.unwrap();
            lab.write(&format!("{name}-member"), &account);
            let flags =
                format!("--target {name} --hub-kubeconfig {name}-hub --kubeconfig {name}-member");
            daemons.push(daemon(&format!("syncer-{name}"), "berth-syncer", &flags));
        }
        eventually("the targets are Ready", async || {
            let targets = hub.client().items(paths::TARGETS).await;
            same(
                targets.iter().filter(|it| it["status"]["phase"] == "Ready").count(),
                MEMBERS.len(),
            )
        })
        .await;
        // The server delays creates while a definition is under five seconds old.
        sleep(Duration::from_secs(6)).await;
        let members = servers.into_iter().map(|it| (it.clone(), arrivals(it.client()))).collect();
        Self { lab, hub, members, _daemons: daemons }
    }

    async fn place(&self, name: &str, spec: &Value) {
        let (client, within) = (self.hub.client(), |it| paths::within(it, NAMESPACE));
        client.create(&within(paths::WORKLOADS), &workload(name)).await;
        client.create(&within(paths::PLACEMENTS), &placement(name, spec.clone())).await;
    }

    /// When the last of so many Deployments whose names start with `prefix` arrived.
    async fn arrival(&self, prefix: &str, count: usize) -> Instant {
        let arrived = || {
            let of = |(_, it): &(_, Arrivals)| -> Vec<Instant> {
                it.borrow().iter().filter(|it| it.0.starts_with(prefix)).map(|it| *it.1).collect()
            };
            self.members.iter().flat_map(of).collect::<Vec<_>>()
        };
        let all = async {
            while arrived().len() < count {
                sleep(Duration::from_millis(100)).await;
            }
        };
        timeout(LONGEST_WAIT, all).await.unwrap();
        arrived().into_iter().max().unwrap()
    }

    async fn one_at_a_time(&self) -> Duration {
        let mut times = Vec::new();
        for index in 0..SAMPLES {
            let (name, start) = (format!("lone-{index:02}"), Instant::now());
            self.place(&name, &json!({})).await;
            times.push(self.arrival(&name, 1).await - start);
            sleep(Duration::from_millis(300)).await;
        }
        times.sort();
        println!("== one at a time: {:.1?} at the median", times[SAMPLES / 2]);
        times[SAMPLES / 2]
    }

    /// Places applications as fast as the hub takes them, and gives the time until all exist on their members.
    async fn burst(&self, prefix: &str, count: usize, spec: &Value, copies: usize) -> Duration {
        let before = self.writes_when_still().await;
        let (start, cpu, deliveries) = (Instant::now(), Cpu::of(&self.lab.sandbox), count * copies);
        let place = async |index| self.place(&format!("{prefix}-{index}"), spec).await;
        stream::iter(0..count).for_each_concurrent(AT_ONCE, place).await;
        let created = start.elapsed();
        let took = self.arrival(prefix, deliveries).await - start;
        println!(
            "== {prefix}: {deliveries} deliveries in {took:.1?}, and all created after {created:.1?}"
        );
        println!("   {}", Cpu::of(&self.lab.sandbox).since(&cpu, deliveries));
        let after = self.writes_when_still().await;
        for (index, place) in ["hub", "members"].into_iter().enumerate() {
            let mut writes = after[index].clone();
            writes.retain(|what, total| {
                *total -= before[index].get(what).unwrap_or(&0);
                *total > 0
            });
            let each = writes.values().sum::<usize>() as f64 / deliveries as f64;
            println!("   {each:.2} writes a delivery on the {place}: {writes:?}");
        }
        took
    }

    /// The writes that the hub and the members have served, once no more come.
    async fn writes_when_still(&self) -> [BTreeMap<String, usize>; 2] {
        let count = async || {
            let members = self.members.iter().map(|(server, _)| server);
            [writes([&self.hub]).await, writes(members).await]
        };
        let mut last = count().await;
        loop {
            sleep(QUIET).await;
            let now = count().await;
            if std::mem::replace(&mut last, now) == last {
                return last;
            }
        }
    }
}

async fn add_node(client: &Client) {
    let room = json!({"cpu": "10000", "memory": "10Ti", "pods": "10000"});
    let status = json!({
        "capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}],
    });
    client.create(paths::NODES, &json!({"metadata": {"name": "node"}, "status": status})).await;
    // Admission taints a new node, and no controller is there to undo that.
    client.merge(&format!("{}/node", paths::NODES), &json!({"spec": {"taints": null}})).await;
}

fn arrivals(client: Client) -> Arrivals {
    let (sender, arrivals) = watch::channel(HashMap::new());
    let changes = berth_hub::watch(client, Collection::new("apps/v1", "deployments"));
    tokio::spawn(async move {
        let mut changes = changes.take_until(Box::pin(sender.closed()));
        while let Some(change) = changes.next().await {
            if let Change::Seen(key, _) = change {
                sender.send_modify(|all| _ = all.entry(key.name).or_insert_with(Instant::now));
            }
        }
    });
    arrivals
}

/// What the servers' metrics count of writes, by resource. Leases are left out, since they are written at rest too.
async fn writes(servers: impl IntoIterator<Item = &ApiServer>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for server in servers {
        let metrics = server.client().read("/metrics").await;
        let lines = metrics.as_str().unwrap().lines();
        for sample in lines.filter_map(|it| it.strip_prefix("apiserver_request_total")) {
            let label = |name| sample.split(&format!(",{name}=\"")).nth(1)?.split('"').next();
            let [verb, resource, part] =
                ["verb", "resource", "subresource"].map(|it| label(it).unwrap());
            if !["GET", "LIST", "WATCH"].contains(&verb) && resource != "leases" {
                let what = format!("{resource}/{part}").trim_end_matches('/').to_owned();
                let count: usize = sample.rsplit(' ').next().unwrap().parse().unwrap();
                *counts.entry(what).or_default() += count;
            }
        }
    }
    counts
}
