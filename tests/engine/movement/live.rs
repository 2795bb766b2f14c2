//! A hub, a binder and members, which do only what a test tells them to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_decision::api::{
    HoldReason, Input, PlacementDecision, PlacementDecisionSpec, PlacementKey, ResourceList,
    Resources, TargetKey, Timestamp, WorkspacePath,
};
use berth_decision::{Access, Budget, Change, Health, Observed, Pacing, Planner, Running, Write};
use berth_manifests::SavedRevision;
use serde_json::json;

use crate::world::{at, key, objects, state};

pub(super) type Pair = (PlacementKey, TargetKey);

#[derive(Clone, Debug)]
pub(super) struct Binding {
    /// The revision and the replicas, unless it is withdrawn.
    pub(super) given: Option<(String, u32)>,
    pub(super) completions: Option<u32>,
    pub(super) answer: Option<Running>,
}

pub(super) struct Live {
    pub(super) planner: Planner,
    objects: Vec<Input>,
    pub(super) stored: BTreeMap<PlacementKey, PlacementDecision>,
    pub(super) bindings: BTreeMap<Pair, Binding>,
    pub(super) now: i64,
    pub(super) writes: usize,
    pub(super) wake_at: Option<Timestamp>,
    /// The deleted placements whose pods are also those of their successors.
    pub(super) renamed: BTreeSet<PlacementKey>,
    stable: BTreeMap<PlacementKey, Arc<SavedRevision>>,
}

pub(super) fn paced() -> Planner {
    Planner::builder().default_access(Access::Allowed).paced(Pacing::default()).build()
}

fn pair(name: &str, target: &str) -> Pair {
    (key(name), TargetKey::new(&WorkspacePath::root(), target))
}

impl Live {
    /// A world in which all runs as decided.
    pub(super) fn running(lines: &[&str]) -> Self {
        let (objects, stored, bindings, renamed, stable) = Default::default();
        let mut live = Self {
            planner: paced(),
            objects,
            stored,
            bindings,
            renamed,
            stable,
            now: 0,
            writes: 0,
            wake_at: None,
        };
        live.apply(&lines.concat());
        live.converge();
        live.writes = 0;
        live
    }

    pub(super) fn feed(&mut self, lines: &str) {
        for input in objects(lines) {
            self.forget(&input);
            self.planner.upsert(&input.workspace, input.object.clone()).unwrap();
            self.objects.push(input);
        }
    }

    pub(super) fn remove(&mut self, lines: &str) {
        for input in objects(lines) {
            self.forget(&input);
            self.planner.remove(&input.workspace, &input.object.id());
        }
    }

    fn forget(&mut self, input: &Input) {
        let id = input.object.id();
        self.objects.retain(|it| it.workspace != input.workspace || it.object.id() != id);
    }

    pub(super) fn apply(&mut self, lines: &str) {
        self.feed(lines);
        self.settle();
    }

    pub(super) fn delete(&mut self, lines: &str) {
        self.remove(lines);
        self.settle();
    }

    pub(super) fn pass(&mut self, seconds: i64) {
        self.now += seconds;
        self.settle();
    }

    /// One step, whose changes are left to the caller.
    pub(super) fn step(&mut self) -> Vec<Change> {
        let step = self.planner.step(at(self.now), Budget::UNLIMITED);
        self.wake_at = step.wake_at;
        step.changes
    }

    /// Stores every change until there is none.
    pub(super) fn settle(&mut self) {
        for _ in 0..50 {
            let changes = self.step();
            if changes.is_empty() {
                return;
            }
            changes.iter().rev().for_each(|change| self.land(change));
        }
        panic!("the decisions never stop changing");
    }

    pub(super) fn land(&mut self, change: &Change) {
        let Change { placement, decision, .. } = change;
        match decision {
            Some(decision) => {
                let text = serde_json::to_string(decision).unwrap();
                self.stored.insert(placement.clone(), serde_json::from_str(&text).unwrap())
            }
            None => self.stored.remove(placement),
        };
        self.writes += 1;
        self.planner.settle(change.ticket, Write::Stored);
        self.assert_fits();
        self.bind(placement);
    }

    /// Has the bindings follow a stored decision.
    fn bind(&mut self, placement: &PlacementKey) {
        let spec = self.stored.get(placement).map(|it| it.spec.clone()).unwrap_or_default();
        let bound =
            self.bindings.keys().filter(|(it, _)| it == placement).map(|(_, it)| it.clone());
        let targets: Vec<TargetKey> =
            bound.chain(spec.targets().into_iter().map(|it| it.0)).collect();
        let deliveries = spec.deliveries();
        for target in targets {
            let given = deliveries.iter().find(|it| it.target == target);
            let given = given.map(|it| (it.revision.clone(), it.replicas));
            let completions = spec.jobs.as_ref().and_then(|it| it.share(&target)?.completions);
            let completions = completions.filter(|_| given.is_some()).map(i32::unsigned_abs);
            let pair = (placement.clone(), target);
            let old = self
                .bindings
                .get(&pair)
                .map_or((None, None), |it| (it.given.as_ref(), it.completions));
            if old != (given.as_ref(), completions) {
                self.bindings.insert(pair.clone(), Binding { given, completions, answer: None });
            }
            self.tell(&pair);
        }
    }

    fn tell(&mut self, pair: &Pair) {
        let observed = self.bindings.get(pair).map_or(Observed::Absent, |binding| {
            binding.answer.clone().map_or(Observed::Unknown, Observed::Running)
        });
        self.planner.observe(&pair.0, &pair.1, observed);
    }

    /// The member answers that all is as it was given, but for what `edit` changes.
    pub(super) fn answer(&mut self, pair: &Pair, edit: impl FnOnce(&mut Running)) {
        let binding = self.bindings.get_mut(pair).unwrap();
        if let Some((revision, given)) = binding.given.clone() {
            let mut running = Running::default();
            (running.revision, running.health) = (revision.into(), Health::Ready);
            (running.given, running.present, running.ready) = (given, given, given);
            running.completions = binding.completions;
            edit(&mut running);
            binding.answer = Some(running);
        } else {
            self.bindings.remove(pair);
        }
        self.tell(pair);
    }

    pub(super) fn report(&mut self, name: &str, target: &str, edit: impl FnOnce(&mut Running)) {
        self.answer(&pair(name, target), edit);
        self.settle();
    }

    /// The member has done as it was told: the replicas are ready, or gone.
    pub(super) fn done(&mut self, name: &str, target: &str) {
        self.report(name, target, |_| {});
    }

    pub(super) fn starting(&mut self, name: &str, target: &str, ready: u32) {
        self.report(name, target, |it| (it.ready, it.health) = (ready, Health::Progressing));
    }

    /// It has been Ready at this revision or not, and now only so many replicas are.
    pub(super) fn failing(&mut self, name: &str, target: &str, ready: u32, was_ready: bool) {
        self.report(name, target, |it| {
            (it.ready, it.health, it.was_ready) = (ready, Health::Failing, was_ready);
        });
    }

    pub(super) fn converge(&mut self) {
        loop {
            self.settle();
            let is_behind = |it: &Binding| {
                it.answer.as_ref().is_none_or(|it| {
                    matches!(it.health, Health::Progressing | Health::Failing)
                        || it.present > it.given
                })
            };
            let behind = self.bindings.iter().filter(|(_, it)| is_behind(it));
            let behind: Vec<Pair> = behind.map(|(pair, _)| pair.clone()).collect();
            let is_soaking =
                |key| self.planner.held_back(key).iter().any(|it| it.reason == HoldReason::Soaking);
            if behind.is_empty() {
                if !self.stored.keys().any(is_soaking) {
                    return;
                }
                self.now += 60;
            }
            behind.iter().for_each(|pair| self.answer(pair, |_| {}));
        }
    }

    pub(super) fn snapshot(&self) -> Vec<Input> {
        let decisions =
            self.stored.iter().map(|(key, it)| Input::new(key.workspace.clone(), it.clone()));
        decisions.chain(self.objects.iter().cloned()).collect()
    }

    /// Saves each revision that is stable now, as a controller does.
    pub(super) fn save_stable_revisions(&mut self) {
        for key in self.stored.keys() {
            if self.planner.is_stable(key) {
                let it = self.planner.contents(key).unwrap();
                let saved = it.catalog.save(&key.namespace, &it.placement.spec, it.application);
                let saved = Arc::new(saved.unwrap());
                self.planner.set_stable_revision(key, Some(saved.clone()));
                self.stable.insert(key.clone(), saved);
            }
        }
    }

    pub(super) fn inherit_stable_revision(&mut self, old: &str, new: &str) {
        self.planner.set_stable_revision(&key(new), self.stable.get(&key(old)).cloned());
        self.settle();
    }

    /// Starts a new Planner from what the hub holds.
    pub(super) fn elect(&mut self) {
        self.planner = paced();
        for input in self.snapshot() {
            self.planner.upsert(&input.workspace, input.object).unwrap();
        }
        self.planner.declare_complete();
        for (placement, stable) in &self.stable {
            self.planner.set_stable_revision(placement, Some(stable.clone()));
        }
        let placements: Vec<PlacementKey> = self.stored.keys().cloned().collect();
        placements.iter().for_each(|placement| self.bind(placement));
    }

    /// Asserts that a new leader, and planning a snapshot, change nothing.
    pub(super) fn restart(&mut self) {
        self.elect();
        if let Some(Change { placement, decision, .. }) = self.step().first() {
            let [old, new] = [self.stored.get(placement), decision.as_ref()].map(|it| json!(it));
            panic!("a new leader changed\n{old} into\n{new}");
        }
        let plan = berth_decision::plan(&self.snapshot(), at(self.now)).unwrap();
        for (placement, stored) in &self.stored {
            let stored = PlacementDecisionSpec::clone(&stored.spec);
            if let Some(mut planned) = plan.get(placement).unwrap().decision() {
                planned.spec.sequence = stored.sequence;
                // A weight that follows from another mode is not worth a write.
                let shares = planned.spec.clusters.iter_mut().zip(&stored.clusters);
                shares.for_each(|(planned, stored)| planned.weight = stored.weight);
                assert_eq!(planned.spec, stored);
            }
        }
    }

    /// No target is promised more than it has, and none may be running more.
    pub(super) fn assert_fits(&self) {
        let cpu = |list: &ResourceList| Resources::from_list(list).unwrap().get("cpu");
        let mut sums: BTreeMap<TargetKey, [i64; 2]> = BTreeMap::new();
        for (key, PlacementDecision { spec, .. }) in &self.stored {
            let passing = |index| cpu(&spec.interim_at(index).unwrap().resources);
            for share in &spec.clusters {
                let sum =
                    sums.entry(TargetKey::new(&share.workspace, &share.cluster_name)).or_default();
                let reserved = cpu(share.resources.as_ref().unwrap());
                *sum = [sum[0] + reserved, sum[1] + share.interim.map_or(reserved, passing)];
            }
            for it in spec.leaving.iter().filter(|_| !self.renamed.contains(key)) {
                sums.entry(TargetKey::new(&it.workspace, &it.cluster_name)).or_default()[1] +=
                    passing(it.interim);
            }
        }
        for (target, sums) in sums {
            let most = self.capacity(&target);
            assert!(
                sums.iter().all(|&sum| sum <= most),
                "{target} has {most}, and {sums:?} is taken"
            );
        }
    }

    pub(super) fn capacity(&self, target: &TargetKey) -> i64 {
        let fleet = self.planner.fleet();
        fleet.slot(target).and_then(|slot| fleet.usage(slot, "cpu").total).unwrap_or(i64::MAX)
    }

    pub(super) fn spec(&self, name: &str) -> &PlacementDecisionSpec {
        &self.stored[&key(name)].spec
    }

    /// The deliveries, as `a=2 b=1`.
    pub(super) fn runs(&self, name: &str) -> String {
        let deliveries =
            self.stored.get(&key(name)).map(|it| it.spec.deliveries()).unwrap_or_default();
        let words = deliveries.iter().map(|it| format!("{}={}", it.target.name, it.replicas));
        words.collect::<Vec<_>>().join(" ")
    }

    /// The targets that are given the current revision, as `a b`.
    pub(super) fn updated(&mut self, name: &str) -> String {
        let current =
            self.planner.contents(&key(name)).unwrap().application.revision.clone().unwrap();
        let deliveries = self.spec(name).deliveries();
        let updated = deliveries.iter().filter(|it| *it.revision == *current);
        updated.map(|it| &*it.target.name).collect::<Vec<_>>().join(" ")
    }

    /// The waits, as `a:Stopping b:Rollout`.
    pub(super) fn waits(&self, name: &str) -> String {
        let waits = self.planner.waits(&key(name));
        let words = waits.iter().map(|it| format!("{}:{}", it.target.name, it.reason));
        words.collect::<Vec<_>>().join(" ")
    }

    /// The reasons for which something is held back.
    pub(super) fn held(&self, name: &str) -> String {
        let all = self.planner.held_back(&key(name));
        assert!(all.iter().all(|it| it.message.contains(", run: ")), "{all:?}");
        all.iter().map(|it| it.reason.to_string()).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn state(&mut self, name: &str) -> String {
        state(&mut self.planner, name)
    }
}
