//! One controller and a great fleet: its latency, its share of the hub's write rate, and its memory.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use berth_hub::Hub;
use berth_sandbox::{Port, Process};
use futures::{StreamExt, stream};
use kube::Client;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::crowd::{self, AT_ONCE, Crowd};
use crate::harness::documents::{deployment, placement};
use crate::harness::{Lab, PATIENT, Rest, alone, paths};
use crate::mebibytes;

const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets";
const WORKLOADS: &str = "/apis/workload.kcp.io/v1alpha1/namespaces/default/workloads";
const BASELINE_WRITES: usize = 3000;
const LATENCY_SAMPLES: usize = 200;
const LONGEST_WAIT: Duration = Duration::from_mins(20);

struct Rig {
    client: Client,
    controller: Process,
    metrics: Port,
    crowd: Crowd,
}

pub(crate) fn measure(targets: usize, burst: usize, placements: usize) {
    alone(async |lab| {
        let etcd = lab.sandbox.etcd().await.unwrap();
        let server = lab.sandbox.api_server(&etcd, "hub", &[]).await.unwrap();
        let (client, kubeconfig) = (server.client(), server.kubeconfig());
        lab.berth(kubeconfig, "init --controller-kubeconfig-out controller.kubeconfig").ok().await;
        define_widgets(&client).await;
        crowd::join(&Hub::connect(Some(kubeconfig), None).await.unwrap(), targets).await;
        let all = LATENCY_SAMPLES..LATENCY_SAMPLES + burst;
        create_all(&client, WORKLOADS, 0..all.end, workload).await;

        let started = Instant::now();
        create_all(&client, WIDGETS, 0..BASELINE_WRITES, widget).await;
        let baseline = BASELINE_WRITES as f64 / started.elapsed().as_secs_f64();
        println!("== the bare hub stores {baseline:.0} small objects a second");

        let rig = Rig::start(lab, client, targets).await;
        rig.measure_latency().await;
        let rate = rig.burst(all.clone()).await;
        println!("== that is {:.0}% of the bare hub's rate", 100.0 * rate / baseline);

        let rest = all.end..placements.max(all.end);
        create_all(&rig.client, WORKLOADS, rest.clone(), workload).await;
        rig.burst(rest.clone()).await;
        let [now, peak] = ["VmRSS", "VmHWM"].map(|figure| mebibytes(&rig.controller, figure));
        println!(
            "== with {targets} targets and {} placements, the controller has {now:.0} MiB, at most {peak:.0}",
            rest.end
        );
    });
}

impl Rig {
    async fn start(lab: &Lab, client: Client, targets: usize) -> Self {
        let metrics = lab.sandbox.port().unwrap();
        let flags = format!(
            "--kubeconfig controller.kubeconfig {PATIENT} --metrics-bind-address {}",
            metrics.address()
        );
        let controller = lab.daemon("controller", "berth-controller", &flags);
        let rig = Self { crowd: Crowd::start(&client, targets), client, controller, metrics };
        rig.until(|| rig.metric("berth_targets{phase=\"Ready\"", "") == targets).await;
        rig.until_still().await;
        rig
    }

    /// The sum of the controller's samples that start with `name` and hold `label`.
    fn metric(&self, name: &str, label: &str) -> usize {
        let Ok(mut connection) = TcpStream::connect(self.metrics.address()) else { return 0 };
        let mut text = String::new();
        connection.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        connection.read_to_string(&mut text).unwrap();
        let samples = text.lines().filter(|line| line.starts_with(name) && line.contains(label));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum()
    }

    fn controller_writes(&self) -> usize {
        self.metric("berth_writes_total", "result=\"done\"")
    }

    async fn until(&self, is_done: impl Fn() -> bool) {
        let start = Instant::now();
        while !is_done() {
            assert!(start.elapsed() < LONGEST_WAIT && self.controller.exited().is_none());
            sleep(Duration::from_millis(200)).await;
        }
    }

    /// Waits until the controller has written nothing for a while, and says when it last did, and the syncers' writes by then.
    async fn until_still(&self) -> (Instant, usize) {
        let sample = || (Instant::now(), self.crowd.writes.load(Ordering::Relaxed));
        let (mut writes, mut last) = (self.controller_writes(), sample());
        while last.0.elapsed() < Duration::from_secs(3) {
            sleep(Duration::from_millis(200)).await;
            let now = self.controller_writes();
            if std::mem::replace(&mut writes, now) != now {
                last = sample();
            }
        }
        last
    }

    async fn measure_latency(&self) {
        let (mut writes, mut bindings) = (Vec::new(), Vec::new());
        for index in 0..LATENCY_SAMPLES {
            let start = Instant::now();
            self.client.create(WIDGETS, &widget(BASELINE_WRITES + index)).await;
            writes.push(start.elapsed());

            let start = Instant::now();
            self.client.create(&paths::within(paths::PLACEMENTS, "default"), &placed(index)).await;
            let bound = || self.crowd.bound.lock().unwrap().get(&name(index)).copied();
            self.until(|| bound().is_some()).await;
            bindings.push(bound().unwrap() - start);
        }
        let [writes, bindings] = [writes, bindings].map(|mut times| {
            times.sort();
            [times[times.len() / 2], times[times.len() * 99 / 100 - 1]]
        });
        for (index, rank) in ["median", "99th percentile"].into_iter().enumerate() {
            let (write, binding) = (writes[index], bindings[index]);
            let ratio = binding.as_secs_f64() / write.as_secs_f64();
            println!(
                "== {rank}: {binding:.1?} from a placement to its binding, {ratio:.1} times one write's {write:.1?}"
            );
        }
        self.until_still().await;
    }

    /// Creates placements as fast as the hub takes them, and returns its writes a second until all are Ready.
    async fn burst(&self, indexes: Range<usize>) -> f64 {
        let (start, count) = (Instant::now(), indexes.len());
        let before = (self.controller_writes(), self.crowd.writes.load(Ordering::Relaxed));
        create_all(
            &self.client,
            &paths::within(paths::PLACEMENTS, "default"),
            indexes.clone(),
            placed,
        )
        .await;
        self.until(|| self.crowd.bound.lock().unwrap().len() == indexes.end).await;
        let (end, by_syncers) = self.until_still().await;
        let (by_controller, by_syncers) =
            (self.controller_writes() - before.0, by_syncers - before.1);
        let (seconds, writes) = ((end - start).as_secs_f64(), count + by_controller + by_syncers);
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
        writes as f64 / seconds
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
    json!({
        "apiVersion": "workload.kcp.io/v1alpha1", "kind": "Workload", "metadata": {"name": name(index)},
        "spec": {"manifests": [deployment(&name(index), 2, "example.com/web:1")]},
    })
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
