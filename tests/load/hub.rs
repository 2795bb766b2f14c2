//! One controller and a great fleet: its latency, its share of the hub's write rate, and its memory.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use berth_admin::InitOptions;
use berth_hub::Hub;
use berth_sandbox::{ApiServer, Etcd, Port, Process, Signal};
use futures::{StreamExt, stream};
use kube::Client;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::crowd::{self, AT_ONCE, Crowd};
use crate::harness::documents::{self, placement};
use crate::harness::{Lab, PATIENT, Rest, block_on, paths};
use crate::usage::{Cpu, mebibytes, profile, untuned_lab};

const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets";
const WORKLOADS: &str = "/apis/workload.kcp.io/v1alpha1/namespaces/default/workloads";
const WARM_UP_WRITES: usize = 100;
const BASELINE_WRITES: usize = 3000;
const LATENCY_SAMPLES: usize = 200;
const LONGEST_WAIT: Duration = Duration::from_mins(20);
const NOTE_EVERY: Duration = Duration::from_secs(20);

struct Rig<'a> {
    lab: &'a Lab,
    client: Client,
    controller: Process,
    metrics: Port,
    crowd: Crowd,
}

/// The writes and the CPU time up to one moment.
struct Mark {
    time: Instant,
    by_controller: usize,
    by_syncers: usize,
    cpu: Cpu,
}

pub(crate) fn measure(targets: usize, burst: usize, placements: usize) {
    let (before, mut rate) = (kube_baseline(), 0.0);
    block_on(async {
        let lab = &untuned_lab().await;
        let (_etcd, _server, client) = start_hub(lab, targets).await;
        let all = LATENCY_SAMPLES..LATENCY_SAMPLES + burst;
        create_all(&client, WORKLOADS, 0..all.end, workload).await;
        let baseline = baseline(lab, &client).await;

        let mut rig = Rig::start(lab, client, targets).await;
        rig.measure_latency().await;
        rate = tokio::join!(rig.burst(all.clone()), profile(&rig.client)).0;
        println!("== that is {:.0}% of the bare hub's rate", 100.0 * rate / baseline);

        let rest = all.end..placements.max(all.end);
        if !rest.is_empty() {
            create_all(&rig.client, WORKLOADS, rest.clone(), workload).await;
            rig.burst(rest.clone()).await;
        }
        rig.print_memory(&format!("with {targets} targets and {} placements", rest.end));
        rig.restart().await;
        rig.print_memory("after a restart");
    });
    compare_with_kube_baseline(rate, before);
}

/// Puts so many placements of one Deployment each on every target, and compares the deliveries with the hub's bare writes.
pub(crate) fn fan_out(targets: usize, placements: usize) {
    let before = kube_baseline();
    let rate = block_on(async {
        let lab = &untuned_lab().await;
        let (_etcd, _server, client) = start_hub(lab, targets).await;
        create_all(&client, WORKLOADS, 0..placements, workload).await;
        let baseline = baseline(lab, &client).await;
        let rig = Rig::start(lab, client, targets).await;

        let (kinds, start) = (rig.samples("berth_writes_total"), rig.mark());
        let everywhere =
            |index| placement(&name(index), json!({"division": {"mode": "Everywhere"}}));
        let deliver = async {
            create_all(
                &rig.client,
                &paths::within(paths::PLACEMENTS, "default"),
                0..placements,
                everywhere,
            )
            .await;
            rig.until(|| {
                rig.metric("berth_placements{phase=\"Scheduled\"", "") == placements
                    && rig.metric("berth_placements_not_ready", "") == 0
            })
            .await;
            rig.mark()
        };
        let (end, ()) = tokio::join!(deliver, profile(&rig.client));
        let deliveries = targets * placements;
        let stored = rig.client.items(paths::PLACEMENTS).await;
        assert!(
            stored.iter().all(|it| it["status"]["readyReplicas"] == 2 * targets),
            "some placement is not Ready"
        );
        let seconds = (end.time - start.time).as_secs_f64();
        let (rate, writes) = (
            deliveries as f64 / seconds,
            end.by_controller - start.by_controller + end.by_syncers - start.by_syncers,
        );
        println!(
            "== {deliveries} deliveries were Ready in {seconds:.1} s, with {writes} writes, heartbeats included: \
             {rate:.0} a second, which is {:.2} times the bare hub's rate",
            rate / baseline
        );
        println!("   {}", end.cpu.since(&start.cpu, deliveries));
        rig.print_writes_since(&kinds);
        rig.print_memory("at the end");
        rate
    });
    compare_with_kube_baseline(rate, before);
}

/// Lets a target die that runs so many placements, and times their delivery to ten others.
pub(crate) fn failover(placements: usize) {
    const TARGETS: usize = 11;
    let before = kube_baseline();
    let rate = block_on(async {
        let lab = &untuned_lab().await;
        let (_etcd, _server, client) = start_hub(lab, TARGETS).await;
        create_all(&client, WORKLOADS, 0..placements, workload).await;
        let baseline = baseline(lab, &client).await;
        let rig = Rig::start(lab, client, TARGETS).await;
        let path = |index| format!("{}/{}", paths::TARGETS, crowd::name(index));
        let cordon_others = async |is_cordoned: bool| {
            for index in 1..TARGETS {
                let cordon = json!({"spec": {"unschedulable": is_cordoned}});
                rig.client.merge(&path(index), &cordon).await;
            }
            rig.until_still().await;
        };
        let bound = || rig.crowd.bound.lock().unwrap();

        let free =
            json!({"cpu": placements.to_string(), "memory": "1Ti", "pods": placements.to_string()});
        let status =
            json!({"availableResources": free, "nodeGroups": [{"count": 1, "free": free}]});
        rig.client.merge(&(path(0) + "/status"), &json!({"status": status})).await;
        cordon_others(true).await;
        let impatient = |index| {
            placement(&name(index), json!({"replicas": 1, "failover": {"afterSeconds": 0}}))
        };
        let collection = paths::within(paths::PLACEMENTS, "default");
        create_all(&rig.client, &collection, 0..placements, impatient).await;
        rig.until(|| bound().len() == placements).await;
        cordon_others(false).await;
        bound().clear();

        rig.crowd.kill(&rig.client, &crowd::name(0)).await;
        let kinds = rig.samples("berth_writes_total");
        let mut start = Instant::now();
        // The last moment at which it is known to have been Ready is no later than the end of its grace period.
        while let (asked, "Ready") = (Instant::now(), phase(&rig.client.read(&path(0)).await)) {
            start = asked;
            sleep(Duration::from_millis(20)).await;
        }
        let cpu = Cpu::of(&lab.sandbox);
        rig.until(|| bound().len() == placements).await;
        let seconds = (*bound().values().max().unwrap() - start).as_secs_f64();
        let rate = placements as f64 / seconds;
        println!(
            "== {placements} placements were allocated elsewhere in {seconds:.2} s, \
             which is {:.2} times the bare hub's rate",
            rate / baseline
        );
        println!("   {}", Cpu::of(&lab.sandbox).since(&cpu, placements));
        rig.print_writes_since(&kinds);
        rate
    });
    compare_with_kube_baseline(rate, before);
}

fn phase(target: &Value) -> &str {
    target["status"]["phase"].as_str().unwrap()
}

/// A hub with so many targets, and the credentials for its controller.
async fn start_hub(lab: &Lab, targets: usize) -> (Etcd, ApiServer, Client) {
    let etcd = lab.sandbox.etcd().await.unwrap();
    let server = lab.sandbox.api_server(&etcd, "hub", &[]).await.unwrap();
    let client = server.client();
    let hub = Hub::connect(Some(server.kubeconfig()), None).await.unwrap();
    berth_admin::init(&hub, &InitOptions::default(), &|_| {}).await.unwrap();
    let credentials = berth_admin::controller_credentials(&hub, &|_| {}).await.unwrap();
    lab.write("controller.kubeconfig", credentials.kubeconfig());
    define_widgets(&client).await;
    crowd::join(&hub, targets).await;
    (etcd, server, client)
}

/// The write rate that `tools/kube-baseline` finds, if `BERTH_KUBE_BASELINE` asks for it.
fn kube_baseline() -> Option<f64> {
    std::env::var_os("BERTH_KUBE_BASELINE")?;
    let tool = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tools/kube-baseline");
    let flags = ["--pods", "0", "--creates", &BASELINE_WRITES.to_string()];
    let output = Command::new("python3").arg(tool).args(flags).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    Some(result["cr_creates_per_s"].as_f64().unwrap())
}

fn compare_with_kube_baseline(rate: f64, before: Option<f64>) {
    for (when, peer) in [("before", before), ("after", kube_baseline())] {
        let Some(peer) = peer else { continue };
        let ratio = rate / peer;
        println!("== {rate:.0} a second is {ratio:.2} times kube-baseline's {peer:.0} {when} it");
    }
}

/// How many small objects the hub stores in a second, with no controller and no heartbeats.
async fn baseline(lab: &Lab, client: &Client) -> f64 {
    create_all(client, WIDGETS, 0..WARM_UP_WRITES, widget).await;
    let (start, cpu) = (Instant::now(), Cpu::of(&lab.sandbox));
    create_all(client, WIDGETS, WARM_UP_WRITES..WARM_UP_WRITES + BASELINE_WRITES, widget).await;
    let rate = BASELINE_WRITES as f64 / start.elapsed().as_secs_f64();
    println!("== the bare hub stores {rate:.0} small objects a second");
    println!("   {}", Cpu::of(&lab.sandbox).since(&cpu, BASELINE_WRITES));
    rate
}

fn controller(lab: &Lab, name: &str, metrics: &Port) -> Process {
    let address = metrics.address();
    let flags =
        format!("--kubeconfig controller.kubeconfig {PATIENT} --metrics-bind-address {address}");
    lab.daemon(name, "berth-controller", &flags)
}

impl<'a> Rig<'a> {
    async fn start(lab: &'a Lab, client: Client, targets: usize) -> Self {
        let metrics = lab.sandbox.port().unwrap();
        let controller = controller(lab, "controller", &metrics);
        let rig = Self { lab, crowd: Crowd::start(&client, targets), client, controller, metrics };
        rig.until(|| rig.metric("berth_targets{phase=\"Ready\"", "") == targets).await;
        rig.until_still().await;
        println!("== {targets} targets are Ready");
        rig
    }

    /// Starts another controller, and waits until it has listed everything and given every placement a turn.
    async fn restart(&mut self) {
        let placements = self.metric("berth_placements", "");
        self.controller.signal(Signal::TERM);
        self.controller.wait().await;
        let start = Instant::now();
        self.controller = controller(self.lab, "successor", &self.metrics);
        self.until(|| self.metric("berth_decisions_total", "") >= placements).await;
        let took = start.elapsed();
        self.until_still().await;
        let writes = self.controller_writes();
        println!("== a new controller took over in {took:.1?}, with {writes} writes");
    }

    fn print_memory(&self, when: &str) {
        let [now, peak] = ["VmRSS", "VmHWM"].map(|figure| mebibytes(&self.controller, figure));
        println!("== {when}, the controller has {now:.0} MiB, at most {peak:.0}");
    }

    /// The controller's samples that start with `name`, by the rest of their line.
    fn samples(&self, name: &str) -> BTreeMap<String, usize> {
        let mut text = String::new();
        if let Ok(mut connection) = TcpStream::connect(self.metrics.address()) {
            connection.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
            connection.read_to_string(&mut text).unwrap();
        }
        let samples = text.lines().filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '));
        samples.map(|(labels, count)| (labels.to_owned(), count.parse().unwrap())).collect()
    }

    /// The sum of those samples that hold `label`.
    fn metric(&self, name: &str, label: &str) -> usize {
        self.samples(name).iter().filter(|it| it.0.contains(label)).map(|it| it.1).sum()
    }

    fn controller_writes(&self) -> usize {
        self.metric("berth_writes_total", "result=\"done\"")
    }

    async fn until(&self, is_done: impl Fn() -> bool) {
        let (start, mut next_note) = (Instant::now(), NOTE_EVERY);
        while !is_done() {
            assert!(start.elapsed() < LONGEST_WAIT && self.controller.exited().is_none());
            if start.elapsed() > next_note {
                next_note += NOTE_EVERY;
                println!("   so far: {:?}", self.samples("berth_writes_total"));
            }
            sleep(Duration::from_millis(200)).await;
        }
    }

    fn mark(&self) -> Mark {
        Mark {
            time: Instant::now(),
            by_controller: self.controller_writes(),
            by_syncers: self.crowd.writes.load(Ordering::Relaxed),
            cpu: Cpu::of(&self.lab.sandbox),
        }
    }

    /// Waits until the controller has written nothing for a while, and says how things stood when it last did.
    async fn until_still(&self) -> Mark {
        let mut last = self.mark();
        while last.time.elapsed() < Duration::from_secs(3) {
            sleep(Duration::from_millis(200)).await;
            if self.controller_writes() != last.by_controller {
                last = self.mark();
            }
        }
        last
    }

    async fn measure_latency(&self) {
        let (mut writes, mut deliveries) = (Vec::new(), Vec::new());
        for index in 0..LATENCY_SAMPLES {
            let start = Instant::now();
            self.client.create(WIDGETS, &widget(WARM_UP_WRITES + BASELINE_WRITES + index)).await;
            writes.push(start.elapsed());

            let start = Instant::now();
            self.client.create(&paths::within(paths::PLACEMENTS, "default"), &placed(index)).await;
            let bound = || self.crowd.bound.lock().unwrap().get(&name(index)).copied();
            self.until(|| bound().is_some()).await;
            deliveries.push(bound().unwrap() - start);
        }
        let [writes, deliveries] = [writes, deliveries].map(|mut times| {
            times.sort();
            [times[times.len() / 2], times[times.len() * 99 / 100 - 1]]
        });
        for (index, rank) in ["median", "99th percentile"].into_iter().enumerate() {
            let (write, delivery) = (writes[index], deliveries[index]);
            let ratio = delivery.as_secs_f64() / write.as_secs_f64();
            println!(
                "== {rank}: {delivery:.1?} from a placement to its allocation, {ratio:.1} times one write's {write:.1?}"
            );
        }
        self.until_still().await;
    }

    /// Creates placements as fast as the hub takes them, and returns its writes a second until all are Ready.
    async fn burst(&self, indexes: Range<usize>) -> f64 {
        let (count, kinds) = (indexes.len(), self.samples("berth_writes_total"));
        let (placements, start) = (paths::within(paths::PLACEMENTS, "default"), self.mark());
        create_all(&self.client, &placements, indexes.clone(), placed).await;
        self.until(|| self.crowd.bound.lock().unwrap().len() == indexes.end).await;
        let end = self.until_still().await;
        let by_controller = end.by_controller - start.by_controller;
        let by_syncers = end.by_syncers - start.by_syncers;
        let (seconds, writes) =
            ((end.time - start.time).as_secs_f64(), count + by_controller + by_syncers);
        let stored = self.client.items(paths::PLACEMENTS).await;
        assert!(
            stored.iter().all(|it| it["status"]["readyReplicas"] == 2),
            "some placement is not Ready"
        );
        println!(
            "== {count} placements were Ready in {seconds:.1} s, with {by_controller} writes by the controller \
             and {by_syncers} by the syncers: {:.0} writes a second",
            writes as f64 / seconds,
        );
        println!("   {}", end.cpu.since(&start.cpu, writes));
        self.print_writes_since(&kinds);
        writes as f64 / seconds
    }

    fn print_writes_since(&self, kinds: &BTreeMap<String, usize>) {
        for (kind, total) in self.samples("berth_writes_total") {
            let more = total - kinds.get(&kind).unwrap_or(&0);
            if more > 0 {
                println!("   {more:5} {kind}");
            }
        }
    }
}

async fn create_all(client: &Client, path: &str, indexes: Range<usize>, make: fn(usize) -> Value) {
    let create = async |index| drop(client.create(path, &make(index)).await);
    stream::iter(indexes).for_each_concurrent(AT_ONCE, create).await;
}

fn name(index: usize) -> String {
    format!("app-{index}")
}

fn workload(index: usize) -> Value {
    documents::workload(&name(index))
}

fn placed(index: usize) -> Value {
    placement(&name(index), json!({}))
}

fn widget(index: usize) -> Value {
    json!({
        "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name(index)},
        "spec": {"replicas": 10, "env": "prod"},
    })
}

/// The kind of the small objects whose rate and latency berth's are compared with.
async fn define_widgets(client: &Client) {
    let fields = json!({"replicas": {"type": "integer"}, "env": {"type": "string"}});
    let schema =
        json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let spec = json!({
        "group": "example.com", "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"}, "versions": [version],
    });
    let definition = json!({"metadata": {"name": "widgets.example.com"}, "spec": spec});
    client.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition).await;
    // The server delays creates while a definition is under five seconds old.
    sleep(Duration::from_secs(6)).await;
}
