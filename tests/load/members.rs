//! How soon objects reach three members, and in how many writes, beside another release of berth.
//!
//! The members are real API servers with real syncers. They have no controllers, so no pod takes the CPU.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use berth_hub::{Change, Collection};
use berth_sandbox::{ApiServer, Process, Signal};
use futures::future::join_all;
use futures::{StreamExt, stream};
use kube::Client;
use serde_json::json;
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
    daemons: Vec<Process>,
}

/// Measures this build, and then the binaries in the folder `other`.
pub(crate) fn compare(other: Option<PathBuf>) {
    let own = block_on(async {
        let mut rig = Rig::start(binary("berth").parent().unwrap()).await;
        let own = rig.measure().await;
        print_ratios(own, rig.measure_without_berth().await, "the same writes with no berth");
        own
    });
    if let Some(folder) = other {
        let other =
            block_on(async { Rig::start(&folder.canonicalize().unwrap()).await.measure().await });
        print_ratios(own, other, &folder.to_string_lossy());
    }
}

fn print_ratios(own: [Duration; 3], other: [Duration; 3], name: &str) {
    for (index, work) in ["one at a time", "the burst", "the fan-out"].into_iter().enumerate() {
        let ratio = other[index].div_duration_f64(own[index]);
        println!("== in {work}, this build is {ratio:.2} times as fast as {name}");
    }
}

impl Rig {
    async fn start(binaries: &Path) -> Self {
        println!("== {}", binaries.display());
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
        Self { lab, hub, members, daemons }
    }

    async fn measure(&self) -> [Duration; 3] {
        let round = if self.daemons.is_empty() { "bare-" } else { "" };
        [
            self.one_at_a_time(&format!("{round}lone")).await,
            self.burst(&format!("{round}burst"), BURST, 1).await,
            self.burst(&format!("{round}fan-out"), FAN_OUT, MEMBERS.len()).await,
        ]
    }

    /// The limit for any program: the user's writes on the hub, and one create for each delivery.
    async fn measure_without_berth(&mut self) -> [Duration; 3] {
        for daemon in std::mem::take(&mut self.daemons) {
            daemon.signal(Signal::TERM);
            daemon.wait().await;
        }
        self.measure().await
    }

    /// Places an application on one member or on all. With no berth running, it also delivers it.
    async fn place(&self, name: &str, index: usize, copies: usize) {
        let (client, within) = (self.hub.client(), |it| paths::within(it, NAMESPACE));
        let spec = if copies > 1 { json!({"division": {"mode": "Everywhere"}}) } else { json!({}) };
        let workload = workload(name);
        client.create(&within(paths::WORKLOADS), &workload).await;
        client.create(&within(paths::PLACEMENTS), &placement(name, spec)).await;
        if self.daemons.is_empty() {
            let members = self.members.iter().cycle().skip(index % MEMBERS.len()).take(copies);
            let (path, deployment) =
                (within(paths::DEPLOYMENTS), &workload["spec"]["manifests"][0]);
            join_all(members.map(async |(it, _)| it.client().create(&path, deployment).await))
                .await;
        }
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

    async fn one_at_a_time(&self, prefix: &str) -> Duration {
        let mut times = Vec::new();
        for index in 0..SAMPLES {
            let (name, start) = (format!("{prefix}-{index:02}"), Instant::now());
            self.place(&name, index, 1).await;
            times.push(self.arrival(&name, 1).await - start);
            sleep(Duration::from_millis(300)).await;
        }
        times.sort();
        println!("== {prefix}: {:.1?} at the median", times[SAMPLES / 2]);
        times[SAMPLES / 2]
    }

    /// Places applications as fast as the hub takes them, and gives the time until all exist on their members.
    async fn burst(&self, prefix: &str, count: usize, copies: usize) -> Duration {
        let before = self.writes_when_still().await;
        let (start, cpu, deliveries) = (Instant::now(), Cpu::of(&self.lab.sandbox), count * copies);
        let place = async |index| self.place(&format!("{prefix}-{index}"), index, copies).await;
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
