//! Random edits, reports, elections and fates of writes.

use std::collections::BTreeMap;

use berth_decision::api::TargetKey;
use berth_decision::{Budget, Change, Diff, Health, Write};

use super::live::{Live, Pair};
use super::{EVEN, URGENT, deployment, on, placement, target, target_with};
use crate::world::at;

const NAMES: [&str; 5] = ["p", "q", "r", "s", "t"];
const TARGETS: [&str; 3] = ["a", "b", "c"];

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }
}

struct Run {
    live: Live,
    dice: Dice,
    under_way: Vec<Change>,
    /// The CPUs of one replica of each revision.
    sizes: BTreeMap<String, i64>,
    /// The most that each binding has been given since its member last caught up.
    pods: BTreeMap<Pair, i64>,
}

impl Run {
    fn edit(&mut self) {
        let (name, cluster) = (self.dice.pick(&NAMES), self.dice.pick(&TARGETS));
        match self.dice.below(8) {
            0 => self.live.remove(&format!("WorkloadPlacement {name}")),
            1 => {
                let spec = self.dice.pick(&["", "", "draining: true"]);
                self.live.feed(&target_with(cluster, 8, "", spec));
            }
            2 | 3 => {
                let (image, cpu) = (self.dice.pick(&["v1", "v2"]), self.dice.pick(&[1, 2]));
                self.live.feed(&deployment(name, image, cpu));
            }
            _ => {
                let mode = self.dice.pick(&[
                    EVEN,
                    "division: {mode: Pack}",
                    "constraints: {maxClusters: 2}",
                ]);
                let extra =
                    self.dice.pick(&["", "", "", "priorityClassName: urgent", "suspend: true"]);
                let only = on(self.dice.pick(&[cluster, "a, b", "a, b, c"]));
                let replicas = self.dice.pick(&[0, 1, 2, 3, 4, 6]);
                self.live.feed(&placement(name, replicas, &format!("{mode}, {only}, {extra}")));
            }
        }
        for placement in self.live.planner.placements() {
            let application = self.live.planner.contents(&placement).unwrap().application;
            let cpu = application.demand.replica.requests.get("cpu");
            self.sizes.insert(application.revision.as_deref().unwrap().to_owned(), cpu);
        }
    }

    fn act(&mut self) {
        match self.dice.below(20) {
            0..3 => self.edit(),
            3..9 => {
                let budget = Budget::steps(self.dice.pick(&[1, 2, 100]));
                self.under_way.extend(self.live.planner.step(at(0), budget).changes);
            }
            9..15 if !self.under_way.is_empty() => {
                let index = self.dice.below(self.under_way.len());
                match self.dice.below(6) {
                    0 => self.live.planner.settle(self.under_way[index].ticket, Write::Unknown),
                    1 => self
                        .live
                        .planner
                        .settle(self.under_way.remove(index).ticket, Write::Refused),
                    _ => self.live.land(&self.under_way.remove(index)),
                }
            }
            15..19 if !self.live.bindings.is_empty() => {
                let pair = self.dice.pick(&self.live.bindings.keys().cloned().collect::<Vec<_>>());
                if self.dice.below(3) == 0 && self.live.bindings[&pair].given.is_some() {
                    self.live.answer(&pair, |it| {
                        (it.ready, it.present) = (it.given / 2, it.given + 1);
                        it.health = Health::Progressing;
                    });
                } else {
                    self.live.answer(&pair, |_| {});
                    self.pods.remove(&pair);
                }
            }
            19 if self.dice.below(4) == 0 => {
                self.under_way.clear();
                self.live.elect();
            }
            _ => {}
        }
    }

    /// Checks what really runs, which owes nothing to the figures in the decisions.
    fn check_pods(&mut self) {
        for (pair, binding) in &self.live.bindings {
            let given = binding.given.as_ref().map_or(0, |(it, n)| self.sizes[it] * i64::from(*n));
            let most = self.pods.entry(pair.clone()).or_default();
            *most = given.max(*most);
        }
        let mut sums: BTreeMap<&TargetKey, i64> = BTreeMap::new();
        self.pods.iter().for_each(|((_, target), cpu)| *sums.entry(target).or_default() += cpu);
        assert!(sums.values().all(|&sum| sum <= 8000), "too much runs: {:?}", self.pods);
    }

    /// With room to spare, everything arrives.
    fn check_end(mut self) {
        self.under_way.iter().for_each(|change| self.live.land(change));
        self.live.converge();
        self.live.restart();
        self.live.apply(&TARGETS.map(|name| target(name, 1000)).concat());
        self.live.converge();
        for outcome in
            berth_decision::plan(&self.live.snapshot(), at(self.live.now)).unwrap().placements
        {
            let (key, planner) = (&outcome.placement, &mut self.live.planner);
            assert_eq!(outcome.change, Diff::None, "{key}");
            if !planner.contents(key).unwrap().placement.spec.suspend {
                assert_eq!(planner.waits(key), [], "{key}");
                assert!(
                    self.live.stored.get(key).is_none_or(|it| it.spec.interim.is_empty()),
                    "{key}"
                );
            }
        }
    }
}

#[test]
fn whatever_lands_no_target_is_overcommitted_and_all_arrives_in_the_end() {
    let seeds = std::env::var("PROPTEST_CASES").map_or(30, |cases| cases.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let fleet = TARGETS.map(|name| target(name, 8)).concat();
        let live =
            Live::running(&[URGENT, &fleet, &NAMES.map(|it| deployment(it, "v1", 1)).concat()]);
        let (under_way, sizes, pods) = Default::default();
        let mut run = Run { live, dice: Dice(seed), under_way, sizes, pods };
        for _ in 0..400 {
            run.act();
            run.check_pods();
        }
        run.check_end();
    }
}
