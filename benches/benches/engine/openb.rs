//! Plays Alibaba's openb GPU trace through the incremental Planner, once for each strategy.
//!
//! Its argument is the folder with the trace's CSV files. Each node is a cluster of its own, and the
//! fleet is thinned until it has fewer GPUs than the trace wants at its median arrival. A pod runs
//! for its recorded time once it is placed, and goes on with the rest after an eviction.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Instant;

use berth_benches::{inputs, object};
use berth_decision::api::{Input, Timestamp};
use berth_decision::{Budget, Change, Planner, Write};
use serde_json::{Value, json};

const CLASSES: [(&str, i32); 4] = [("Guaranteed", 300), ("LS", 200), ("Burstable", 100), ("BE", 0)];

/// Thousandths of a cpu, MiB, and GPUs. A part of a GPU takes a whole one, as in plain Kubernetes.
type Shape = [i64; 3];

struct Pod {
    shape: Shape,
    class: usize,
    created: i64,
    lasts: i64,
}

fn rows(file: &Path) -> Vec<BTreeMap<String, String>> {
    let text = std::fs::read_to_string(file).expect("the folder has the trace");
    let mut lines = text.lines().map(|line| line.split(',').map(str::to_owned));
    let header: Vec<String> = lines.next().unwrap().collect();
    lines.map(|fields| header.iter().cloned().zip(fields).collect()).collect()
}

fn read(folder: &Path) -> (Vec<Shape>, Vec<Pod>) {
    let number = |row: &BTreeMap<String, String>, column: &str| row[column].parse::<i64>().unwrap();
    let nodes = rows(&folder.join("openb_node_list_all_node.csv"));
    let nodes =
        nodes.iter().map(|row| ["cpu_milli", "memory_mib", "gpu"].map(|it| number(row, it)));
    let pods = rows(&folder.join("openb_pod_list_default.csv")).into_iter().map(|row| Pod {
        shape: ["cpu_milli", "memory_mib", "num_gpu"].map(|column| number(&row, column)),
        class: CLASSES.iter().position(|(name, _)| *name == row["qos"]).unwrap(),
        created: number(&row, "creation_time"),
        lasts: number(&row, "deletion_time") - number(&row, "creation_time"),
    });
    (nodes.collect(), pods.collect())
}

fn gpus(nodes: &[Shape]) -> i64 {
    nodes.iter().map(|[_, _, gpus]| gpus).sum()
}

fn thinned(nodes: &[Shape], pods: &[Pod]) -> Vec<Shape> {
    let wanted_at = |time: i64| {
        let alive =
            pods.iter().filter(|pod| (pod.created..pod.created + pod.lasts).contains(&time));
        alive.map(|pod| pod.shape[2]).sum::<i64>()
    };
    let mut wanted: Vec<i64> = pods.iter().map(|pod| wanted_at(pod.created)).collect();
    let median = *wanted.select_nth_unstable(pods.len() / 2).1;
    let mut fleets = (1..).map(|stride| nodes.iter().copied().step_by(stride).collect::<Vec<_>>());
    fleets.find(|fleet| gpus(fleet) < median).unwrap()
}

fn resources([cpu, memory, gpus]: Shape) -> Value {
    json!({"cpu": format!("{cpu}m"), "memory": format!("{memory}Mi"), "nvidia.com/gpu": gpus})
}

fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap()
}

fn planner_of(nodes: &[Shape]) -> Planner {
    let targets = nodes.iter().enumerate().map(|(index, &shape)| {
        let mut target = object("SyncTarget", &format!("node-{index:02}"), json!({}));
        target["metadata"]["labels"] =
            json!({"topology.kubernetes.io/zone": format!("z{}", index % 3)});
        target["status"] = json!({"availableResources": resources(shape)});
        target
    });
    let classes = CLASSES.map(|(name, value)| {
        object("PlacementPriorityClass", &name.to_lowercase(), json!({"value": value}))
    });
    let mut planner = Planner::default();
    planner.load(&inputs(&targets.chain(classes).collect::<Vec<_>>())).unwrap();
    planner
}

fn placements(pods: &[Pod], strategy: &str) -> Vec<Input> {
    let objects = pods.iter().enumerate().map(|(index, pod)| {
        let spec = json!({
            "strategy": strategy,
            "priorityClassName": CLASSES[pod.class].0.to_lowercase(),
            "resourceRequirements": {"requests": resources(pod.shape)},
            "constraints": {"maxClusters": 1},
        });
        let mut placement = object("WorkloadPlacement", &index.to_string(), spec);
        placement["metadata"]["creationTimestamp"] = json!(time(pod.created).to_string());
        placement
    });
    inputs(&objects.collect::<Vec<_>>())
}

/// How one pod has fared.
#[derive(Clone, Default)]
struct Life {
    left: i64,
    waited: i64,
    evictions: u32,
    /// When it began to run, or to wait.
    since: i64,
    running: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Ends,
    Arrives,
}

struct Replay<'a> {
    pods: &'a [Pod],
    lives: Vec<Life>,
    events: BTreeSet<(i64, Event, usize)>,
    gpus_in_use: i64,
}

impl Replay<'_> {
    fn apply(&mut self, now: i64, change: &Change) {
        let index: usize = change.placement.name.parse().unwrap();
        let (life, gpus) = (&mut self.lives[index], self.pods[index].shape[2]);
        let placed = change.decision.as_ref().map(|decision| !decision.spec.clusters.is_empty());
        if life.running {
            self.events.remove(&(life.since + life.left, Event::Ends, index));
            life.left -= now - life.since;
            life.evictions += u32::from(placed.is_some());
            self.gpus_in_use -= gpus;
        } else {
            life.waited += now - life.since;
        }
        (life.since, life.running) = (now, placed == Some(true));
        if life.running {
            self.events.insert((now + life.left, Event::Ends, index));
            self.gpus_in_use += gpus;
        }
    }
}

fn play(nodes: &[Shape], pods: &[Pod], strategy: &str) {
    let (mut planner, placements) = (planner_of(nodes), placements(pods, strategy));
    let lives =
        pods.iter().map(|pod| Life { left: pod.lasts, since: pod.created, ..Life::default() });
    let events = pods.iter().enumerate().map(|(index, pod)| (pod.created, Event::Arrives, index));
    let mut replay =
        Replay { pods, lives: lives.collect(), events: events.collect(), gpus_in_use: 0 };
    let (start, mut in_use_at_arrivals) = (Instant::now(), 0);
    while let Some((now, event, index)) = replay.events.pop_first() {
        let Input { workspace, object, .. } = &placements[index];
        match event {
            Event::Arrives => planner.upsert(workspace, object.clone()).unwrap(),
            Event::Ends => planner.remove(workspace, &object.id()),
        }
        for change in planner.step(time(now), Budget::UNLIMITED).changes {
            replay.apply(now, &change);
            planner.settle(change.ticket, Write::Stored);
        }
        assert!(replay.gpus_in_use <= gpus(nodes));
        in_use_at_arrivals += if event == Event::Arrives { replay.gpus_in_use } else { 0 };
    }
    assert!(replay.lives.iter().all(|life| life.left == 0), "every pod ran to its end");

    let in_use = in_use_at_arrivals as f64 / pods.len() as f64;
    println!(
        "{strategy}: {in_use:.1} GPUs in use at the mean arrival; replayed in {:.1?}",
        start.elapsed()
    );
    for (class, (name, _)) in CLASSES.iter().enumerate() {
        let own = || replay.lives.iter().zip(pods).filter(|(_, pod)| pod.class == class);
        let mut waits: Vec<i64> = own().map(|(life, _)| life.waited).collect();
        waits.sort_unstable();
        let evictions: u32 = own().map(|(life, _)| life.evictions).sum();
        let (count, hours) = (waits.len(), |seconds: i64| seconds as f64 / 3600.0);
        let (mean, tail) =
            (hours(waits.iter().sum()) / count as f64, hours(waits[count * 95 / 100]));
        println!(
            "  {name:<10} {count:>5} pods, wait {mean:>7.2} h mean, {tail:>7.2} h p95, {evictions:>5} evictions"
        );
    }
}

pub(crate) fn replay(folder: &Path) {
    let (nodes, mut pods) = read(folder);
    let (nodes, all) = (thinned(&nodes, &pods), pods.len());
    pods.retain(|pod| {
        nodes.iter().any(|node| node.iter().zip(pod.shape).all(|(&has, wants)| wants <= has))
    });
    println!(
        "{} nodes with {} GPUs; {} of {all} pods fit some node",
        nodes.len(),
        gpus(&nodes),
        pods.len()
    );
    for strategy in ["BestFit", "Spread", "Binpack", "LeastLoaded"] {
        play(&nodes, &pods, strategy);
    }
}
