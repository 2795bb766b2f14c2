//! Users pass workloads between placements, under faults. They never ask for one to stop, so none may.

use std::collections::{BTreeMap, BTreeSet};

use berth_control::Resource;
use berth_placement_api::{PlacementKey, WorkspacePath};
use serde_json::{Value, json};

use crate::objects::{BAD_IMAGE, object, of_target, of_tenant, workload};
use crate::scenarios::target;
use crate::world::{Happening, World};

const WORKLOADS: [&str; 4] = ["basket", "invoices", "search", "website"];
const REGIONS: [&str; 2] = ["eu", "us"];
const TARGETS: usize = 4;

fn key(name: &str) -> PlacementKey {
    PlacementKey::new(&WorkspacePath::root(), "shop", name)
}

/// What the users' files say.
struct Story {
    world: World,
    /// Each placement's workloads. The first is the one that is scaled.
    placements: BTreeMap<String, Vec<&'static str>>,
}

/// Runs the story of a seed.
pub(crate) fn run(seed: u64, is_traced: bool) -> World {
    let mut story =
        Story { world: World::new(seed, false, is_traced), placements: BTreeMap::new() };
    story.set_up();
    for _ in 0..2 {
        story.round();
        story.repair();
    }
    story.world
}

impl Story {
    fn set_up(&mut self) {
        for index in 0..TARGETS {
            // The model counts a predecessor's and a successor's pods twice, so there is room for that.
            self.world.join(&target(index), REGIONS[index % 2], 1000);
        }
        for name in WORKLOADS {
            self.world.create_manifests(&key(name), 1);
            let placement = format!("p{}", self.world.rng.usize(..3));
            self.placements.entry(placement).or_default().push(name);
        }
        self.placements.clone().keys().for_each(|name| self.apply(name));
        self.world.begin_round(false);
        self.world.excuse(|_| true);
        self.world.settle();
    }

    fn round(&mut self) {
        let world = &mut self.world;
        world.begin_round(false);
        // Replicas pass from one placement to another, so they are counted by workload instead.
        world.excuse(|_| true);
        world.watchdog.must_serve = WORKLOADS.map(str::to_owned).into();
        world.faulty_until = world.clock + 15_000;
        for _ in 0..4 {
            let delay = world.rng.u64(..15_000);
            world.after(delay, Happening::Fault);
        }
        for _ in 0..self.world.rng.usize(1..5) {
            self.edit();
            let longest = self.world.rng.choice([100, 2000, 8000]).unwrap();
            self.pause(longest);
        }
        self.world.run_for(15_000);
    }

    fn pause(&mut self, longest: u64) {
        let duration = self.world.rng.u64(..longest);
        self.world.run_for(duration);
    }

    fn edit(&mut self) {
        let rng = &mut self.world.rng;
        let [one, other] = [(); 2].map(|()| rng.choice(self.placements.keys()).unwrap().clone());
        let (name, cluster) = (rng.choice(WORKLOADS).unwrap(), target(rng.usize(..TARGETS)));
        match rng.u32(..12) {
            0..3 => self.rename(&one),
            3 | 4 => self.free_name().into_iter().for_each(|new| self.transfer(&one, &new)),
            5 | 6 if one != other => self.transfer(&one, &other),
            7 if one != other && !self.is_deleting() => self.swap(&one, &other),
            8 => {
                self.world.hub.merge(&of_target(&cluster), &json!({"spec": {"draining": true}}));
            }
            9 => self.world.fall_silent(&cluster),
            _ => {
                let image = self.world.rng.choice(["app:2", "app:3", BAD_IMAGE]).unwrap();
                self.set_image(name, image);
            }
        }
    }

    fn set_image(&mut self, name: &str, image: &str) {
        self.world.hub.put(&of_tenant(Resource::Workload, &key(name)), workload(name, image, 1));
    }

    fn free_name(&mut self) -> Option<String> {
        let names = (0..=5).map(|it| format!("p{it}"));
        let is_free =
            |it: &String| self.world.hub.get(&of_tenant(Resource::Placement, &key(it))).is_none();
        let free: Vec<_> = names.filter(is_free).collect();
        self.world.rng.choice(free)
    }

    fn rename(&mut self, old: &str) {
        let Some(new) = self.free_name() else { return };
        let workloads = self.placements.remove(old).unwrap();
        self.world.trace(format_args!("{old} is renamed to {new}"));
        self.world.count("rename");
        self.placements.insert(new.clone(), workloads.clone());
        self.apply(&new);
        let is_misspelt = self.world.rng.u32(..4) == 0;
        if is_misspelt {
            self.world.count("misspelt rename");
            let named: Vec<_> = workloads.iter().map(|it| deployment(&format!("{it}x"))).collect();
            let patch = json!({"spec": {"workloads": named}});
            self.world.hub.merge(&of_tenant(Resource::Placement, &key(&new)), &patch);
        }
        self.pause(1000);
        self.apply(old);
        if is_misspelt {
            self.pause(12_000);
            self.apply(&new);
        }
    }

    fn transfer(&mut self, from: &str, to: &str) {
        let name = self.take_one(from);
        self.world.trace(format_args!("{name} passes from {from} to {to}"));
        self.world.count("transfer");
        self.placements.entry(to.to_owned()).or_default().push(name);
        self.placements.retain(|_, workloads| !workloads.is_empty());
        let may_come_first =
            self.placements.contains_key(from) && !self.is_deleting() && self.world.rng.bool();
        self.apply_both(if may_come_first { [from, to] } else { [to, from] });
    }

    fn swap(&mut self, one: &str, other: &str) {
        let [first, second] = [one, other].map(|it| self.take_one(it));
        self.world.trace(format_args!("{one} and {other} swap {first} and {second}"));
        self.world.count("swap");
        self.placements.get_mut(one).unwrap().push(second);
        self.placements.get_mut(other).unwrap().push(first);
        self.apply_both([one, other]);
    }

    /// A deletion is an order to remove the workloads that nobody selects, so none may be without a placement meanwhile.
    fn is_deleting(&self) -> bool {
        let mut all = self.world.hub.all(Resource::Placement);
        all.any(|(_, it)| it["metadata"].get("deletionTimestamp").is_some())
    }

    fn take_one(&mut self, from: &str) -> &'static str {
        let workloads = self.placements.get_mut(from).unwrap();
        workloads.remove(self.world.rng.usize(..workloads.len()))
    }

    fn apply_both(&mut self, [first, second]: [&str; 2]) {
        self.apply(first);
        self.pause(500);
        self.apply(second);
    }

    /// Has the hub say of a placement what the files do.
    fn apply(&mut self, name: &str) {
        let (address, world) = (of_tenant(Resource::Placement, &key(name)), &mut self.world);
        let Some(workloads) = self.placements.get(name) else {
            return world.delete_placement(&address);
        };
        let named: Vec<_> = workloads.iter().map(|it| deployment(it)).collect();
        let mut spec = json!({"workloads": named, "scaleTarget": named[0]});
        if world.hub.get(&address).is_some() {
            return drop(world.hub.merge(&address, &json!({"spec": spec})));
        }
        let region = world.rng.choice(REGIONS).filter(|_| world.rng.bool());
        let rest = json!({
            "replicas": world.rng.u64(2..5),
            "division": {"mode": world.rng.choice(["Duplicate", "Even"])},
            "constraints": {"minClusters": world.rng.u64(1..3), "maxClusters": 2},
            "clusterSelector": region.map(|it| json!({"matchLabels": {"region": it}})),
            "failover": {"afterSeconds": 1},
            "deleteData": true,
        });
        json_patch::merge(&mut spec, &rest);
        world.hub.put(&address, object("WorkloadPlacement", spec));
    }

    /// Once nothing is broken, every handover ends, or says what blocks it.
    fn repair(&mut self) {
        self.world.trace(format_args!("== the users repair what they broke"));
        WORKLOADS.iter().for_each(|name| self.set_image(name, "app:1"));
        let world = &mut self.world;
        for index in 0..TARGETS {
            world.hub.merge(&of_target(&target(index)), &json!({"spec": {"draining": false}}));
        }
        world.run_until_still();
        while world.acknowledge() {
            world.count("acknowledgement");
            world.watchdog.must_serve.clear();
            world.run_until_still();
        }
        world.check_settled();
        world.check_all_is_ready();
        let serving: BTreeSet<_> = world.members.values().flat_map(|it| &it.serving).collect();
        assert_eq!(serving.len(), WORKLOADS.len(), "seed {}: only {serving:?} run", world.seed);
    }
}

fn deployment(name: &str) -> Value {
    json!({"kind": "Deployment", "name": name})
}
