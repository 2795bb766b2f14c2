//! The contract, done the slow and obvious way: every subset, one replica at a time, whole passes.
//!
//! It knows valid objects only.

mod choose;
mod preempt;
mod rank;
mod room;
mod rows;

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_cel_policy::{CompiledRule, Compiler};
use berth_decision::api::{
    DivisionMode, Input, Labels, Object, ObjectMeta, PlacementKey, PlacementPolicy, PlacementQuota,
    PreemptionPolicy, Resources, Rule, SyncTarget, TargetKey, Timestamp, WorkloadPlacement,
    WorkloadPlacementSpec, WorkspacePath, matching,
};
use berth_decision::{Phase, Reason};
use berth_manifests::{Application, Catalog};

pub(crate) use self::preempt::Losses;
pub(crate) use self::rows::View;

/// By the index of the target.
pub(crate) type Shares = BTreeMap<usize, Share>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Share {
    pub(crate) replicas: u32,
    pub(crate) resources: Resources,
}

#[allow(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct Placement {
    pub(crate) key: PlacementKey,
    object: Arc<WorkloadPlacement>,
    pub(crate) application: Application,
    rules: Vec<(Rule, CompiledRule)>,
    pub(crate) priority: i32,
    preempts: bool,
    preemptible: bool,
    pub(crate) shares: Shares,
    /// The shares of a pinned placement whose targets are gone.
    pub(crate) lost: BTreeMap<TargetKey, Share>,
    room_limits: BTreeMap<usize, u32>,
    has_held: bool,
    pub(crate) rebalance: bool,
    pub(crate) reason: Option<Reason>,
    pub(crate) preempted_by: BTreeSet<PlacementKey>,
}

impl Placement {
    pub(crate) fn spec(&self) -> &WorkloadPlacementSpec {
        &self.object.spec
    }

    fn labels(&self) -> &Labels {
        matching::labels_of(&self.object.metadata)
    }

    pub(crate) fn mode(&self) -> DivisionMode {
        self.spec().division.mode
    }

    fn replicas(&self) -> u32 {
        self.application.demand.replicas
    }

    fn has_strategy(&self, name: &str) -> bool {
        self.spec().strategy.as_deref() == Some(name)
    }

    pub(crate) fn phase(&self) -> Phase {
        match self.reason {
            None => Phase::Scheduled,
            Some(_) if self.shares.is_empty() && self.lost.is_empty() => Phase::Unschedulable,
            Some(_) => Phase::Degraded,
        }
    }
}

type Policy = (WorkspacePath, Arc<PlacementPolicy>, Vec<(Rule, CompiledRule)>);

#[derive(Default)]
pub(crate) struct Reference {
    now: Timestamp,
    /// By workspace and name.
    pub(crate) targets: Vec<(TargetKey, Arc<SyncTarget>)>,
    /// In the order of their turns.
    pub(crate) placements: Vec<Placement>,
    policies: Vec<Policy>,
    quotas: Vec<(WorkspacePath, Arc<PlacementQuota>)>,
    workspaces: BTreeMap<WorkspacePath, ObjectMeta>,
    /// Whether a choice hung on two scores that may come in either order.
    pub(crate) is_in_doubt: Cell<bool>,
}

/// The shares, unless it keeps those that it has, and why it is not scheduled.
type Ruling = (Option<Shares>, Option<Reason>);

fn compile(rules: &[Rule]) -> Vec<(Rule, CompiledRule)> {
    thread_local!(static COMPILER: std::cell::RefCell<Compiler> = Compiler::new().into());
    let one = |rule| COMPILER.with_borrow_mut(|compiler| compiler.compile_rule(rule)).unwrap();
    rules.iter().map(|rule| (rule.clone(), one(rule))).collect()
}

impl Reference {
    pub(crate) fn new(inputs: &[Input], now: Timestamp) -> Self {
        let mut world = Self { now, ..Self::default() };
        for Input { workspace, object, .. } in inputs {
            let name = object.id().name;
            match object {
                Object::SyncTarget(it) => {
                    world.targets.push((TargetKey::new(workspace, &name), it.clone()));
                }
                Object::WorkloadPlacement(it) => {
                    world.placements.push(resolve(inputs, workspace, it));
                }
                Object::PlacementPolicy(it) => {
                    world.policies.push((workspace.clone(), it.clone(), compile(&it.spec.rules)));
                }
                Object::PlacementQuota(it) => world.quotas.push((workspace.clone(), it.clone())),
                Object::Workspace(it) => drop(
                    world.workspaces.insert(workspace.child(&name).unwrap(), it.metadata.clone()),
                ),
                _ => {}
            }
        }
        world.targets.sort_by(|a, b| a.0.cmp(&b.0));
        world.policies.sort_by_key(|(path, it, _)| {
            (path.lineage().count(), it.metadata.name.clone(), path.clone())
        });
        world.placements.sort_by_key(|it| {
            let created =
                it.object.metadata.creation_timestamp.as_ref().map_or(Timestamp::MAX, |it| it.0);
            (Reverse(it.priority), created, it.key.clone())
        });
        inputs.iter().for_each(|input| world.recall(input));
        world
    }

    pub(crate) fn find(&self, key: &PlacementKey) -> Option<usize> {
        self.placements.iter().position(|it| it.key == *key)
    }

    fn find_target(&self, key: &TargetKey) -> Option<usize> {
        self.targets.iter().position(|(known, _)| known == key)
    }

    /// Puts a decision in the ledger, without the shares that are dropped.
    fn recall(&mut self, input: &Input) {
        let Object::PlacementDecision(decision) = &input.object else { return };
        let Some(p) = self.find(&decision.placement(&input.workspace)) else { return };
        for limit in &decision.spec.room_limits {
            let t = self.find_target(&TargetKey::new(&limit.workspace, &limit.cluster_name));
            self.placements[p].room_limits.extend(t.map(|t| (t, limit.room_limit.unsigned_abs())));
        }
        for recorded in &decision.spec.clusters {
            let key = TargetKey::new(&recorded.workspace, &recorded.cluster_name);
            let (t, replicas) = (self.find_target(&key), recorded.replicas.unsigned_abs());
            let resources = recorded.resources.as_ref().map(|it| Resources::from_list(it).unwrap());
            let share = Share {
                replicas,
                resources: resources.unwrap_or_else(|| self.need(p, t, replicas)),
            };
            let stands =
                self.may_use(p, &key.workspace) && t.is_none_or(|t| !self.is_evicted(p, t));
            let placement = &mut self.placements[p];
            placement.has_held = true;
            placement.room_limits.extend(t.zip(recorded.room_limit.map(i32::unsigned_abs)));
            match t {
                Some(t) if stands => drop(placement.shares.insert(t, share)),
                None if stands && placement.application.pinned => {
                    drop(placement.lost.insert(key, share));
                }
                _ => {}
            }
        }
    }

    pub(crate) fn run(&mut self) {
        for pass in 1..=10 {
            let changes = (0..self.placements.len()).filter(|&p| self.turn(p, pass == 10)).count();
            if changes == 0 {
                return;
            }
        }
    }

    fn turn(&mut self, p: usize, is_last: bool) -> bool {
        if !self.placements[p].lost.is_empty() {
            self.placements[p].reason = Some(Reason::PinnedTargetGone);
            return false;
        }
        let rebalance = std::mem::take(&mut self.placements[p].rebalance);
        let ((shares, reason), losses) = self.rule(p, rebalance);
        let shares = shares.filter(|shares| *shares != self.placements[p].shares);
        if is_last && shares.is_some() {
            self.placements[p].reason = Some(Reason::Unstable);
            return false;
        }
        self.placements[p].reason = reason;
        let preemptor = self.placements[p].key.clone();
        for (&(victim, t), &lost) in &losses {
            let left = self.left_after(victim, t, lost);
            let victim = &mut self.placements[victim];
            victim.shares.remove(&t);
            victim.shares.extend(left.map(|left| (t, left)));
            victim.preempted_by.insert(preemptor.clone());
        }
        let Some(shares) = shares else { return !losses.is_empty() };
        self.placements[p].has_held |= !shares.is_empty();
        self.placements[p].shares = shares;
        true
    }

    fn rule(&self, p: usize, rebalance: bool) -> (Ruling, Losses) {
        let (it, view) = (&self.placements[p], View::default());
        let can_move =
            !it.application.pinned && it.mode() != DivisionMode::Everywhere && it.replicas() > 0;
        if rebalance
            && can_move
            && let ruling @ (_, None) = self.decide(p, &View { rebalance, ..View::default() })
        {
            return (ruling, Losses::new());
        }
        let (shares, reason) = self.decide(p, &view);
        if reason.is_some()
            && let Some(losses) = self.preempt(p)
        {
            return (self.decide(p, &self.after(&losses)), losses);
        }
        let makes_do = reason.is_some()
            && it.has_held
            && it.replicas() > 0
            && it.mode() != DivisionMode::Everywhere;
        ((if makes_do { self.make_do(p) } else { shares }, reason), Losses::new())
    }
}

fn resolve(
    inputs: &[Input],
    workspace: &WorkspacePath,
    object: &Arc<WorkloadPlacement>,
) -> Placement {
    let (key, mut catalog, mut class) =
        (PlacementKey::of(workspace, &object.metadata), Catalog::default(), None);
    for input in inputs {
        match &input.object {
            Object::Manifest(it) if input.workspace == *workspace => {
                drop(catalog.insert(it.clone()));
            }
            Object::PlacementPriorityClass(it)
                if it.metadata.name == object.spec.priority_class_name =>
            {
                class = Some(&it.spec);
            }
            _ => {}
        }
    }
    Placement {
        application: catalog.resolve(&key.namespace, &object.spec).unwrap(),
        key,
        object: object.clone(),
        rules: compile(&object.spec.rules),
        priority: class.map_or(0, |it| it.value),
        preempts: class.is_none_or(|it| it.preemption_policy != PreemptionPolicy::Never),
        preemptible: class.is_none_or(|it| it.preemptible != Some(false)),
        shares: Shares::new(),
        lost: BTreeMap::new(),
        room_limits: BTreeMap::new(),
        has_held: false,
        rebalance: false,
        reason: None,
        preempted_by: BTreeSet::new(),
    }
}
