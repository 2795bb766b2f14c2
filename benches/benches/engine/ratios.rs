//! Costs as ratios to a peer that is measured in the same run.
//!
//! `KUBE_SCHEDULER_MS` gives the time of one decision of kube-scheduler's on 5,000 nodes.

use std::time::Instant;

use berth_benches::{
    NOW, REGION, Work, inputs, list, object, placement, settle, target, world, yaml,
};
use berth_decision::api::{Input, ObjectId};
use berth_decision::{Phase, Planner};
use berth_files::{Options, Source};
use serde_json::{Value, json};

use crate::once;

fn seconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_secs_f64(), result)
}

fn best_of<T>(runs: usize, mut work: impl FnMut() -> T) -> f64 {
    (0..runs).map(|_| seconds(&mut work).0).fold(f64::INFINITY, f64::min)
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn loaded(inputs: &[Input]) -> Planner {
    let mut planner = Planner::default();
    planner.load(inputs).unwrap();
    planner
}

fn full_plan(runs: usize, inputs: &[Input]) -> f64 {
    best_of(runs, || {
        let mut planner = loaded(inputs);
        let plan = planner.plan(NOW);
        assert!(plan.placements.iter().all(|outcome| outcome.phase == Phase::Scheduled));
        (plan, planner)
    })
}

/// The median cost of taking one of these objects and settling, and the changes in all.
fn events(planner: &mut Planner, objects: &[Value]) -> (f64, usize) {
    let each = inputs(objects).into_iter().map(|input| {
        seconds(|| {
            planner.upsert(&input.workspace, input.object).unwrap();
            settle(planner)
        })
    });
    let (times, changes): (Vec<f64>, Vec<usize>) = each.unzip();
    (median(times), changes.into_iter().sum())
}

fn survival() {
    let inputs = inputs(&world(Work::Mixed, 1000, 10_000));
    let survive = best_of(7, || {
        let mut planner = loaded(&inputs);
        assert_eq!(
            planner.survive(NOW, Some(REGION)).filter(|it| it.moved_replicas > 0).count(),
            10
        );
        planner
    });
    let plans = survive / full_plan(7, &inputs);
    println!("survive by region, 1,000 targets and 10,000 placements: {plans:.2} full plans");
}

fn preemption() {
    let class =
        |name: &str, value: i32| object("PlacementPriorityClass", name, json!({"value": value}));
    let asking = |name: &str, class: &str, replicas: u32, cpu: &str, clusters: Value| {
        let needs = json!({"requests": {"cpu": cpu}});
        let mut spec = json!({"priorityClassName": class, "replicas": replicas, "resourceRequirements": needs});
        spec["constraints"] = json!({"minClusters": clusters, "maxClusters": clusters});
        object("WorkloadPlacement", name, spec)
    };
    // Eight shares of four priorities fill each target exactly.
    let mut objects: Vec<Value> = (0..5000).map(target).collect();
    for target in &mut objects {
        target["spec"] = json!({});
        target["status"] = json!({"availableResources": {"cpu": "64", "memory": "256Gi"}});
    }
    objects.extend((0..4).map(|level| class(&format!("low-{level}"), level)));
    objects.extend(
        (0..40_000).map(|j| asking(&format!("p{j}"), &format!("low-{}", j % 4), 4, "2", json!(1))),
    );
    objects.push(class("urgent", 1000));
    let mut planner = loaded(&inputs(&objects));
    assert_eq!(settle(&mut planner), 40_000);

    let urgent: Vec<Value> =
        (0..31).map(|j| asking(&format!("u{j}"), "urgent", 8, "2", json!(3))).collect();
    let (time, changes) = events(&mut planner, &urgent);
    assert_eq!(changes, urgent.len() * 7, "each displaces two shares on each of three targets");
    let peer = std::env::var("KUBE_SCHEDULER_MS").ok().and_then(|text| text.parse::<f64>().ok());
    let ratio =
        peer.map(|ms| format!(", {:.2} of one decision of kube-scheduler's", time * 1e3 / ms));
    println!(
        "a preemption on 5,000 full targets: {:.2} ms{}",
        time * 1e3,
        ratio.unwrap_or_default()
    );
}

fn unlike() {
    let cost = |work| full_plan(5, &inputs(&world(work, 5000, 10_000)));
    println!("no two placements alike: {:.1} times mixed", cost(Work::Unlike) / cost(Work::Mixed));
}

/// Reading included.
fn growth() {
    let of = |work, targets, placements| once::costs(&list(&world(work, targets, placements)));
    let costs = |targets, placements| of(Work::Mixed, targets, placements);
    let (base, many_targets) = (costs(5000, 10_000), costs(50_000, 10_000));
    let largest = costs(50_000, 100_000);
    let overfull = |what, work| (what, of(work, 5000, 100_000), of(work, 5000, 10_000));
    for (what, [time, memory], [time_before, memory_before]) in [
        ("targets, from 5,000", many_targets, base),
        ("placements, from 1,000", base, costs(5000, 1000)),
        ("placements, from 10,000, until the fleet is nearly full", costs(5000, 100_000), base),
        overfull("placements of pick, of which many do not fit", Work::Pick),
        overfull("placements of spread, of which many do not fit", Work::Spread),
        ("placements, from 10,000 on 50,000 targets", largest, many_targets),
        ("targets and placements at once", largest, base),
    ] {
        let (time, memory) = (time / time_before, memory / memory_before);
        println!("ten times the {what}: {time:.1} times the time, {memory:.1} times the memory");
    }
    println!("100,000 placements on 50,000 targets: {:.1} s, {:.0} MiB", largest[0], largest[1]);
}

fn reading() {
    let objects = world(Work::Mixed, 5000, 10_000);
    let (json, yaml) = (list(&objects), yaml(&objects));
    let read = |bytes: &[u8]| {
        best_of(7, || {
            berth_files::read(vec![Source::new("fleet", bytes.to_vec())], &Options::default())
        })
    };
    let peer = best_of(7, || serde_json::from_slice::<Value>(&json).unwrap());
    println!("JSON is read at {:.1} times the speed of serde_json", peer / read(&json));
    println!("YAML is read in {:.1} times its plan", read(&yaml) / full_plan(7, &inputs(&objects)));
}

fn increments() {
    let all = inputs(&world(Work::Mixed, 50_000, 100_000));
    let (full, mut planner) = (full_plan(1, &all), loaded(&all));
    settle(&mut planner);
    let report = |what: &str, time: f64| {
        println!("{what}, among 100,000 decisions: 1/{:.0} of a full plan", full / time);
    };

    let mut scaled: Vec<Value> = (0..101).map(|j| placement(Work::Mixed, j * 977)).collect();
    scaled.iter_mut().for_each(|placement| placement["spec"]["replicas"] = json!(12));
    report("a changed placement", events(&mut planner, &scaled).0);

    let mut relabelled: Vec<Value> = (0..101).map(|i| target(i * 487)).collect();
    relabelled.iter_mut().for_each(|target| target["metadata"]["labels"]["rack"] = json!("a"));
    report("a changed target", events(&mut planner, &relabelled).0);

    let added: Vec<Value> = (50_000..50_101).map(target).collect();
    let deleted: Vec<ObjectId> = inputs(&scaled).iter().map(|input| input.object.id()).collect();
    let each = inputs(&added).into_iter().zip(deleted).map(|(input, gone)| {
        let event = || {
            planner.upsert(&input.workspace, input.object).unwrap();
            planner.remove(&input.workspace, &gone);
            settle(&mut planner)
        };
        seconds(event).0
    });
    report("a new target and a deleted placement", median(each.collect()));
}

pub(crate) fn print(wanted: &[&str]) {
    let all: [(&str, fn()); 6] = [
        ("survival", survival),
        ("preemption", preemption),
        ("unlike", unlike),
        ("growth", growth),
        ("reading", reading),
        ("increments", increments),
    ];
    for (name, run) in all {
        if wanted.is_empty() || wanted.contains(&name) {
            run();
        }
    }
}
