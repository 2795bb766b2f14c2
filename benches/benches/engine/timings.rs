//! Criterion benchmarks of the core, CEL, the Planner and the reader.

use std::hint::black_box;

use berth_benches::{NOW, Work, inputs, list, placement, rule, target, world, yaml};
use berth_cel_policy::{Bindings, Compiler};
use berth_decision::Planner;
use berth_decision::api::{Demand, PlacementKey, SyncTarget, WorkloadPlacement, WorkspacePath};
use berth_files::{Options, Source};
use berth_scheduler_core::{Request, Scheduler, Surroundings};
use criterion::{BatchSize, Criterion, Throughput};
use serde_json::{Value, from_value};

const TARGETS: usize = 5000;
const PLACEMENTS: usize = 10_000;

/// One decision, on a fleet that does not change.
fn core(criterion: &mut Criterion) {
    let mut planner = Planner::default();
    planner.load(&inputs(&world(Work::Pick, TARGETS, 0))).unwrap();
    let (fleet, scheduler) = (planner.fleet(), Scheduler::default());
    let key = PlacementKey::new(&WorkspacePath::root(), "default", "p");
    let surroundings = Surroundings::seeing(fleet.all().clone());
    for (name, work) in [("pick", Work::Pick), ("spread", Work::Spread)] {
        let placement: WorkloadPlacement = from_value(placement(work, 0)).unwrap();
        let mut demand = Demand::default();
        demand.replicas = placement.spec.replicas.unwrap().unsigned_abs();
        demand.replica.requests =
            [("cpu", 500), ("memory", 1 << 30), ("pods", 1)].into_iter().collect();
        let request = Request::new(&key, &placement, &demand, &surroundings, NOW);
        criterion.bench_function(&format!("core/{name}"), |bencher| {
            bencher.iter(|| scheduler.turn(fleet, black_box(request)).decide().unwrap());
        });
    }
}

fn cel(criterion: &mut Criterion) {
    let source = rule(0, 2);
    criterion.bench_function("cel/compile", |bencher| {
        bencher.iter(|| Compiler::new().compile(black_box(&source)).unwrap());
    });
    let (program, root) = (Compiler::new().compile(&source).unwrap(), WorkspacePath::root());
    let (target, placement): (SyncTarget, _) =
        (from_value(target(1)).unwrap(), WorkloadPlacement::default());
    criterion.bench_function("cel/evaluate", |bencher| {
        bencher.iter(|| {
            program.test(&Bindings::new(black_box(&target), &root, &placement, &root)).unwrap()
        });
    });
}

/// Everything between parsed objects and the finished plan.
fn plan(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("plan");
    group.throughput(Throughput::Elements(PLACEMENTS as u64)).sample_size(10);
    for (name, work) in Work::ALL {
        let inputs = std::cell::LazyCell::new(|| inputs(&world(work, TARGETS, PLACEMENTS)));
        group.bench_function(name, |bencher| {
            let run = |inputs: &[_]| {
                let mut planner = Planner::default();
                planner.load(inputs).unwrap();
                (planner.plan(NOW), planner)
            };
            bencher.iter_batched(|| inputs.as_slice(), run, BatchSize::PerIteration);
        });
    }
}

fn read(criterion: &mut Criterion) {
    let objects = world(Work::Mixed, TARGETS, PLACEMENTS);
    let (json, yaml) = (list(&objects), yaml(&objects));
    let mut group = criterion.benchmark_group("read");
    group.sample_size(10).throughput(Throughput::Bytes(json.len() as u64));
    group.bench_function("serde_json", |bencher| {
        let parse = |()| serde_json::from_slice::<Value>(&json).unwrap();
        bencher.iter_batched(|| (), parse, BatchSize::PerIteration);
    });
    for (name, bytes) in [("json", &json), ("yaml", &yaml)] {
        group.throughput(Throughput::Bytes(bytes.len() as u64)).bench_function(name, |bencher| {
            let sources = || vec![Source::new(name, bytes.clone())];
            let read = |sources| berth_files::read(sources, &Options::default());
            bencher.iter_batched(sources, read, BatchSize::PerIteration);
        });
    }
}

pub(crate) fn run() {
    let mut criterion = Criterion::default().configure_from_args();
    for benchmarks in [core, cel, plan, read] {
        benchmarks(&mut criterion);
    }
    criterion.final_summary();
}
