//! The real Planner, controller and syncer's gate, against a model of the hub and the members.
//!
//! A seed gives a fleet, users' edits and faults, and replays them exactly. `BERTH_SEEDS=1000..2000`
//! chooses the seeds, and a single one, as in `BERTH_SEEDS=1234`, prints all that happens.

#![allow(clippy::unwrap_used, clippy::panic)]

mod allocated;
mod applied;
mod argo_cd;
mod definition;
mod deployed;
mod faults;
mod health;
mod hub;
mod interop;
mod invariants;
mod member;
mod mistakes;
mod objects;
mod process;
mod recovery;
mod restore;
mod revisions;
mod scenarios;
mod settled;
mod tenants;
mod transfers;
mod users;
mod world;

use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::world::{Tally, World};

/// A third of the time goes to allocating JSON.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USUAL_SEEDS: Range<u64> = 0..300;
/// For the tests that differ from the first only in which trouble is frequent.
const FEWER_SEEDS: Range<u64> = 0..100;

fn seeds(usual: &Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("BERTH_SEEDS") else { return usual.clone() };
    match text.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
        None => text.parse().map(|seed| seed..seed + 1).unwrap(),
    }
}

fn run(seed: u64, is_traced: bool) -> World {
    live_through(World::random(seed, is_traced))
}

/// Most rare states need a deleted object and a change of leader at once.
fn run_harshly(seed: u64, is_traced: bool) -> World {
    let mut world = World::random(seed, is_traced);
    world.is_harsh = true;
    live_through(world)
}

fn live_through(mut world: World) -> World {
    // A fleet comes up, is changed under faults, and at last suffers faults alone.
    world.round(8, 6);
    world.round(8, 6);
    world.repair();
    world.round(0, 6);
    if world.seed % 4 < 2 {
        world.restore_from_a_backup();
    }
    world
}

/// Each of these reaches a state that fewer than one seed in 10,000 does.
#[test]
fn every_rare_state_that_a_long_run_has_found_is_safe() {
    let seeds = [
        448_150, 456_188, 459_454, 475_298, 498_450, 504_681, 508_307, 512_662, 545_139, 546_072,
        557_478, 585_903, 457_493, 457_890, 467_516, 574_281, 596_009, 901_860, 923_364, 932_548,
        934_376, 934_923, 949_799, 1_022_578, 1_027_594, 1_101_913, 1_103_457, 1_104_116,
        1_108_636,
    ];
    for seed in seeds {
        assert!(!run(seed, false).tally.is_empty(), "seed {seed} did nothing");
    }
    for seed in
        [5_004_066, 5_009_501, 5_009_914, 5_010_204, 5_010_448, 5_014_810, 5_017_304, 5_030_988]
    {
        assert!(!run_harshly(seed, false).tally.is_empty(), "harsh seed {seed} did nothing");
    }
    for seed in [2450, 2650, 3455, 3658, 3659, 3697, 3844, 5244, 7513, 8009] {
        assert!(!tenants::run(seed, false).tally.is_empty(), "tenant seed {seed} did nothing");
    }
    for seed in [10_786, 10_919] {
        assert!(!transfers::run(seed, false).tally.is_empty(), "transfer seed {seed} did nothing");
    }
}

fn run_seeds(run: fn(u64, bool) -> World, exercised: &[&str]) {
    run_usually(&USUAL_SEEDS, run, exercised);
}

/// Runs the chosen seeds on all cores. The usual ones must come to each of the `exercised` often enough.
fn run_usually(usual: &Range<u64>, run: fn(u64, bool) -> World, exercised: &[&str]) {
    let seeds = seeds(usual);
    let (next, is_traced) = (AtomicU64::new(seeds.start), seeds.end - seeds.start == 1);
    let (failed, tally) = (Mutex::new(Vec::new()), Mutex::new(Tally::new()));
    let work = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in numbers.take_while(|seed| seeds.contains(seed)) {
            match catch_unwind(|| run(seed, is_traced).tally) {
                Ok(counts) => {
                    let mut tally = tally.lock().unwrap();
                    counts.into_iter().for_each(|(what, n)| *tally.entry(what).or_default() += n);
                }
                Err(_) => failed.lock().unwrap().push(seed),
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let (failed, tally) = (failed.into_inner().unwrap(), tally.into_inner().unwrap());
    println!("seeds {seeds:?}: {tally:#?}");
    assert!(failed.is_empty(), "replay these with BERTH_SEEDS: {failed:?}");
    for what in exercised.iter().filter(|_| seeds == *usual) {
        assert!(tally.get(what).is_some_and(|&n| n >= 10), "too few of: {what}");
    }
}

#[test]
fn every_invariant_holds_under_faults_and_the_fleet_settles() {
    let exercised = [
        "crash",
        "late write",
        "lost object",
        "lost watch",
        "mass edit",
        "move",
        "preemption",
        "restore",
        "target made again",
        "lost CRD",
        "lost placement CRD",
        "unknown outcome",
    ];
    run_seeds(run, &exercised);
}

#[test]
fn the_same_holds_when_objects_and_leaders_are_lost_again_and_again() {
    run_usually(
        &FEWER_SEEDS,
        run_harshly,
        &["crash", "late write", "lost object", "lost placement CRD"],
    );
}

#[test]
fn no_workload_stops_or_loses_data_while_it_passes_between_placements() {
    run_seeds(transfers::run, &["crash", "misspelt rename", "rename", "swap", "transfer"]);
}

#[test]
fn the_same_holds_when_tenants_lose_their_placements_and_hide_their_secrets() {
    run_usually(&FEWER_SEEDS, tenants::run, &["crash", "rejected claim", "vanished placement"]);
}

#[test]
fn no_move_that_another_tool_delivers_loses_a_ready_replica() {
    run_usually(
        &FEWER_SEEDS,
        deployed::run,
        &["crash", "lost object", "lost watch", "move by Argo CD"],
    );
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..3 {
        assert_eq!(run(seed, false).hub.history(), run(seed, false).hub.history());
    }
}
