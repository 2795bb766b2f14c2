//! The public face of the engine. It keeps the [`Placer`], and the [`Movement`] that paces it, in step.

use std::sync::Arc;

use berth_manifests::SavedRevision;
use berth_placement_api::{
    Input, KeptVolume, LabelSelector, Object, ObjectId, PlacementKey, TargetKey, Timestamp,
    WorkloadPlacement, WorkspacePath,
};
use berth_scheduler_core::{Filter, Fleet, Scheduler, Scorer, Strategy};

use crate::movement::{
    Movement, brake, edits, observe, placer_events, rule_budget, stable, step, succession, waits,
};
use crate::{
    Access, BadInput, Brake, Budget, CompileError, Contents, Counters, Evaluation, Explanation,
    HeldBack, Invalid, Observed, Outcome, Pacing, Placer, Plan, Problem, Progress, Step, Survival,
    Ticket, Trial, Wait, WorkspaceApis, Write, contents, holds, inspect, survive,
};

/// Decides many placements on one fleet, and keeps them decided as objects come and go.
///
/// Absence is never an input: only [`remove`](Self::remove) and
/// [`declare_complete`](Self::declare_complete) make something gone. Whatever the order of events,
/// once it has no more to do, a fresh Planner with the same objects and decisions changes nothing.
#[derive(Debug)]
pub struct Planner {
    /// Where everything should be.
    placer: Placer,
    /// How a live fleet gets there. `None` lets every change through at once.
    movement: Option<Box<Movement>>,
}

impl Default for Planner {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl Planner {
    /// Starts a Planner with scorers, filters or strategies of your own.
    pub fn builder() -> Builder {
        Builder::default()
    }

    fn change<T>(&mut self, change: impl FnOnce(&mut Placer) -> T) -> T {
        let result = change(&mut self.placer);
        if let Some(movement) = &mut self.movement {
            placer_events::catch_up(&mut self.placer, movement);
        }
        result
    }

    /// The Placer, once it has worked out what follows from the objects that have changed.
    fn resolved(&mut self) -> &mut Placer {
        self.change(Placer::resolve_all);
        &mut self.placer
    }
}

/// Objects.
impl Planner {
    /// Gives a new Planner all the objects that there are, and returns the warnings.
    ///
    /// Whatever a decision names and the inputs lack is gone. Every workspace may use every target,
    /// unless the target's Workspace lists its tenants in the annotation `berth.dev/allow`, or the
    /// default access is denied.
    ///
    /// # Errors
    /// If an object is invalid or given twice, or a limit is passed. An invalid object that has a
    /// uid came from a hub, and draws only a warning, unless it is a decision. After an error
    /// the Planner holds a part of the world, and should be dropped.
    pub fn load(&mut self, inputs: &[Input]) -> Result<Vec<Problem>, BadInput> {
        self.change(|placer| placer.load(inputs))
    }

    /// Adds an object, or replaces the one with its identity.
    ///
    /// # Errors
    /// If the object is invalid in itself. That affects only what depends on it. A placement that
    /// refers to something missing is no error here: it is `Invalid` until that arrives.
    pub fn upsert(
        &mut self,
        workspace: &WorkspacePath,
        object: impl Into<Object>,
    ) -> Result<(), Invalid> {
        self.change(|placer| placer.upsert(workspace, object))
    }

    /// Deletes an object. Call it only when the object is known to be gone.
    ///
    /// A placement's shares are freed, and those on a target are dropped. A decision frees its
    /// shares, and its placement is decided anew.
    pub fn remove(&mut self, workspace: &WorkspacePath, object: &ObjectId) {
        self.change(|placer| placer.remove(workspace, object));
    }

    /// Takes a placement to have gone without an order, as with its CRD. Its shares stay as they are.
    pub fn orphan(&mut self, placement: &PlacementKey) {
        self.change(|placer| placer.orphan(placement));
    }

    /// Gives the uid of the Workload CRD, or `None` while that is being deleted or is missing.
    ///
    /// Manifests that go with the CRD are no order to remove anything.
    pub fn set_workload_definition(&mut self, uid: Option<String>) {
        self.change(|placer| placer.set_workload_definition(uid));
    }

    /// Says whether a workspace hides its Secrets, by rejecting berth's claim on them.
    ///
    /// A placement there that needs one is then `Invalid`, and keeps what it holds.
    pub fn set_secrets_hidden(&mut self, workspace: &WorkspacePath, are_hidden: bool) {
        self.change(|placer| placer.applications.set_secrets_hidden(workspace, are_hidden));
    }

    /// Gives the volumes that a cluster last reported, for as long as its SyncTarget is deleted or has no report yet.
    ///
    /// A pinned placement then waits for that cluster, and does not start empty on another. An empty list ends that.
    pub fn remember_volumes(&mut self, target: &TargetKey, volumes: &[KeptVolume]) {
        self.change(|placer| placer.remember_volumes(target, volumes));
    }

    /// Says that every object has been given. So the placements and the targets that only a
    /// decision names are gone, unless the decision is marked as orphaned.
    pub fn declare_complete(&mut self) {
        self.change(Placer::declare_complete);
    }

    /// Says whether one workspace may use the targets of another.
    pub fn set_access(&mut self, tenant: &WorkspacePath, provider: &WorkspacePath, access: Access) {
        self.change(|placer| placer.set_access(tenant, provider, access));
    }

    /// In its next turn, treats a placement as a newcomer on every target that does not hold it.
    pub fn rebalance(&mut self, placement: &PlacementKey) {
        self.change(|placer| placer.rebalance(placement));
    }

    /// Takes a target to have been NotReady for long, until it is next given. An unknown one is ignored.
    pub fn fail(&mut self, target: &TargetKey) {
        self.change(|placer| placer.fail(target));
    }

    /// Takes a target to be draining, until it is next given. An unknown one is ignored.
    pub fn drain(&mut self, target: &TargetKey) {
        self.change(|placer| placer.drain(target));
    }
}

/// Deciding.
impl Planner {
    /// Gives turns until none is due or the budget is spent. What it decides is reserved at once.
    ///
    /// [`plan`](Self::plan) and [`step`](Self::step) call it.
    pub fn place(&mut self, now: Timestamp, budget: Budget) -> Progress {
        match &mut self.movement {
            Some(movement) => rule_budget::place(&mut self.placer, movement, now, budget),
            None => self.placer.place(now, budget),
        }
    }

    /// Places within a budget, and hands out the decisions that have changed.
    ///
    /// Step again after settling, since a change waits for its placement's last one, and for any
    /// that is to free its room.
    pub fn step(&mut self, now: Timestamp, budget: Budget) -> Step {
        match &mut self.movement {
            Some(movement) => step::step(&mut self.placer, movement, now, budget),
            None => self.placer.step(now, budget),
        }
    }

    /// Says what became of a change. A ticket that the decision's arrival has overtaken is ignored.
    pub fn settle(&mut self, ticket: Ticket, outcome: Write) {
        self.change(|placer| placer.settle(ticket, outcome));
    }

    /// Places to the end, and compares everything with the decisions that are stored.
    pub fn plan(&mut self, now: Timestamp) -> Plan {
        self.plan_with_progress(now, &mut drop)
    }

    /// The same, and says now and then how far placing has got.
    pub fn plan_with_progress(&mut self, now: Timestamp, report: &mut dyn FnMut(Progress)) -> Plan {
        if self.movement.is_some() {
            report(self.place(now, Budget::UNLIMITED));
        }
        self.change(|placer| placer.plan_with_progress(now, report))
    }
}

/// Questions.
impl Planner {
    /// The targets, with what is reserved on each.
    pub fn fleet(&self) -> &Fleet {
        self.placer.fleet()
    }

    /// The targets that a selector matches, in order.
    pub fn targets(&self, selector: &LabelSelector) -> Vec<TargetKey> {
        self.placer.targets(selector)
    }

    /// The placements that exist, in order.
    pub fn placements(&self) -> Vec<PlacementKey> {
        self.placer.placements()
    }

    /// The APIs of the fleet, by workspace.
    pub fn apis(&self) -> Vec<WorkspaceApis> {
        inspect::apis(&self.placer)
    }

    /// Running totals of the work done.
    pub fn counters(&self) -> Counters {
        let meter = &self.placer.verdicts.meter;
        Counters {
            rule_evaluations: meter.evaluations,
            rule_errors: meter.errors,
            ..self.placer.counters
        }
    }

    /// Whether a placement has had its turn since it, its manifests or its targets last changed.
    pub fn is_decided(&mut self, placement: &PlacementKey) -> bool {
        let placer = self.resolved();
        placer.entries.find(placement).is_some_and(|id| !placer.queue.is_due(id))
    }

    /// Those of these targets that a placement could be given, if they had the capacity.
    pub fn eligible(
        &mut self,
        placement: &PlacementKey,
        targets: Vec<TargetKey>,
    ) -> Vec<TargetKey> {
        contents::eligible(self.resolved(), placement, targets)
    }

    /// What a placement selects at this moment, unless it is missing or invalid.
    pub fn contents(&mut self, placement: &PlacementKey) -> Option<Contents<'_>> {
        contents::contents(self.resolved(), placement)
    }

    /// One placement as it stands, compared with its stored decision. Its reasons are those of this moment.
    pub fn outcome(&mut self, placement: &PlacementKey) -> Option<Outcome> {
        let placer = self.resolved();
        let id = placer.entries.find(placement)?;
        let stored = placer.entries[id].stored.clone();
        Some(if placer.is_paced() {
            rule_budget::report_within_limit(placer, id, stored.as_deref())
        } else {
            placer.report(id, stored.as_deref())
        })
    }

    /// What is held back of a placement, the most urgent first.
    pub fn held_back(&self, placement: &PlacementKey) -> Vec<HeldBack> {
        holds::held_back(&self.placer, self.movement.as_deref(), placement)
    }

    /// Evaluates a CEL expression of any type on each target, in order, with the load that is reserved now.
    ///
    /// With a placement that exists, the expression sees it, and only the targets that it may use are
    /// listed, without its own shares. Otherwise `placement` is an empty one in `root`.
    ///
    /// # Errors
    /// If the expression does not compile.
    pub fn evaluate(
        &mut self,
        expression: &str,
        placement: Option<&PlacementKey>,
    ) -> Result<Vec<Evaluation>, CompileError> {
        self.place(self.placer.now, Budget::steps(0));
        inspect::evaluate(&mut self.placer, expression, placement)
    }

    /// Explains a placement as it would stand once all that is due is placed. It changes nothing.
    ///
    /// Each fix is planned from the Planner's present state. So on a Planner that has only been
    /// loaded, a fix is what `plan` would schedule if the inputs were edited that way.
    pub fn explain(&mut self, now: Timestamp, placement: &PlacementKey) -> Option<Explanation> {
        self.resolved().explain(now, placement)
    }

    /// The placements that some changes would affect, in order, each compared with what it holds now.
    ///
    /// `now` is the present: it first places what is due by then, for real. The changes themselves are rolled back.
    pub fn what_if(
        &mut self,
        now: Timestamp,
        suppose: impl FnOnce(&mut Trial<'_>),
    ) -> Vec<Outcome> {
        self.place(now, Budget::UNLIMITED);
        self.placer.what_if(now, suppose)
    }

    /// Places what is due by `now`, for real, and then fails each value of a label in turn, or with no label each target.
    /// A target without the label never fails.
    pub fn survive(&mut self, now: Timestamp, label: Option<&str>) -> Survival<'_> {
        self.place(now, Budget::UNLIMITED);
        survive::survive(&mut self.placer, now, label)
    }
}

/// Pacing.
impl Planner {
    /// Says what a target reports of a placement. Only a [paced](crate::Builder::paced) Planner listens.
    ///
    /// It ignores a placement or a target that it does not know, and it does not remember
    /// [`Observed::Absent`] for a target that the decision does not name. So observe every target
    /// of a decision after that is stored. To repeat an observation costs nothing.
    pub fn observe(&mut self, placement: &PlacementKey, target: &TargetKey, seen: Observed) {
        if let Some(movement) = &mut self.movement {
            observe::observe(&mut self.placer, movement, placement, target, seen);
        }
    }

    /// Says whether the tool that deploys a placement which only decides reports on its shares.
    ///
    /// If so, its moves wait for what is [observed](Self::observe), and else for [the overlap](crate::Pacing::overlap),
    /// which is the default. It ignores a placement that it does not know, so say it before the next step.
    pub fn expect_reports(&mut self, placement: &PlacementKey, is_reported: bool) {
        if let Some(movement) = &mut self.movement {
            observe::expect_reports(&mut self.placer, movement, placement, is_reported);
        }
    }

    /// What holds back each target of a placement that does not run what was decided, in order.
    ///
    /// The reasons are `WaitingForRoom`, `WaitingForReplacement`, `WaitingForRemoval`, `Cycle`,
    /// `Rollout`, `Suspended`, `Stopping`, `Overlap`, `PolicyDenied`, `RevisionFailed`, `Retained` and `TargetGone`.
    pub fn waits(&self, placement: &PlacementKey) -> Vec<Wait> {
        self.movement.as_ref().map_or_else(Vec::new, |it| waits::waits(&self.placer, it, placement))
    }

    /// The policies whose evictions wait, in order. It is cheap when there are none.
    pub fn brakes(&self) -> Vec<Brake> {
        self.movement.as_ref().map_or_else(Vec::new, |it| brake::brakes(&self.placer, it))
    }

    /// How many shares the waiting edit of a target's labels or taints would drive off it, or give other overrides.
    ///
    /// It is `None` while some placement on that target has yet to have its turn.
    pub fn shares_at_stake(&self, target: &TargetKey) -> Option<usize> {
        edits::shares_at_stake(&self.placer, &self.movement.as_ref()?.edits, target)
    }

    /// Whether a placement's current revision has been rolled out, and is Ready on a cluster. Jobs are never stable.
    pub fn is_stable(&mut self, placement: &PlacementKey) -> bool {
        self.resolved();
        self.movement.as_ref().is_some_and(|it| stable::is_stable(&self.placer, it, placement))
    }

    /// Gives a paced Planner the last revision of a placement that [was stable](Self::is_stable). It ignores a placement
    /// that it does not know.
    ///
    /// While a later revision is unproven, a new share then gets this one, so you must be able to deliver it.
    pub fn set_stable_revision(
        &mut self,
        placement: &PlacementKey,
        revision: Option<Arc<SavedRevision>>,
    ) {
        if let Some(movement) = &mut self.movement {
            stable::set_stable_revision(&mut self.placer, movement, placement, revision);
        }
    }

    /// Whether a workload that a placement has given up goes on under another, so that its data must stay.
    pub fn has_successor(&self, placement: &PlacementKey) -> bool {
        self.movement
            .as_ref()
            .is_some_and(|it| succession::has_successor(&self.placer, it, placement))
    }

    /// [Orphans](Self::orphan) a deleted placement whose successor no longer takes its workloads, and says whether it did.
    ///
    /// Until then it keeps them running. Its decision is to be marked as orphaned, without its `selection`.
    pub fn orphan_if_abandoned(&mut self, placement: &PlacementKey) -> bool {
        let Some(movement) = &mut self.movement else { return false };
        let is_orphaned = succession::orphan_if_abandoned(&mut self.placer, movement, placement);
        placer_events::catch_up(&mut self.placer, movement);
        is_orphaned
    }

    /// Says that a placement exists which is not to be [upserted](Self::upsert) yet, or with `None` that this is over.
    ///
    /// Meanwhile no other placement removes a workload that it may be about to take over.
    pub fn set_pending(&mut self, key: &PlacementKey, placement: Option<Arc<WorkloadPlacement>>) {
        if let Some(movement) = &mut self.movement {
            succession::set_pending(&mut self.placer, movement, key, placement);
        }
    }

    /// Takes the annotation `berth.dev/acknowledged` of a placement that is being deleted. It can release a blocked handover.
    pub fn acknowledge_deleted(&mut self, placement: &PlacementKey, value: &str) {
        if let Some(movement) = &mut self.movement {
            succession::acknowledge_deleted(&mut self.placer, movement, placement, value);
        }
    }

    /// The placements whose workloads this one takes over. They are deleted, or no longer select those.
    pub fn predecessors(&self, placement: &PlacementKey) -> impl Iterator<Item = &PlacementKey> {
        let all = self
            .movement
            .as_ref()
            .map(|it| succession::predecessor_keys(&self.placer, it, placement));
        all.into_iter().flatten()
    }
}

/// The settings of a [`Planner`].
#[derive(Clone, Debug, Default)]
pub struct Builder {
    scheduler: Scheduler,
    home: WorkspacePath,
    access: Access,
    requires_trust: bool,
    pacing: Option<Pacing>,
}

impl Builder {
    /// Adds a scorer with its default weight, or replaces the one of that name. Placements can
    /// change the weight in `scoreWeights`.
    pub fn scorer(self, name: &str, weight: u32, scorer: impl Scorer + 'static) -> Self {
        Self { scheduler: self.scheduler.scorer(name, weight, scorer), ..self }
    }

    /// Adds a filter for all placements, or replaces the one of that name. Its name is the reason of the targets that it rejects.
    pub fn filter(self, name: &str, filter: impl Filter + 'static) -> Self {
        Self { scheduler: self.scheduler.filter(name, filter), ..self }
    }

    /// Adds a strategy that placements can name, or replaces the one of that name.
    pub fn strategy(self, name: &str, strategy: impl Strategy + 'static) -> Self {
        Self { scheduler: self.scheduler.strategy(name, strategy), ..self }
    }

    /// Sets berth's own workspace, the only one whose priority classes count. The default is `root`.
    pub fn home(self, home: WorkspacePath) -> Self {
        Self { home, ..self }
    }

    /// Sets the access between two workspaces of which nothing has been said. The default is unknown.
    pub fn default_access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    /// Lets a placement use another workspace's targets only if it trusts that provider, as the controller does.
    ///
    /// It trusts its ancestors, the paths in its `workspaces`, and the `providers` of the policies above it.
    pub fn require_trust(self) -> Self {
        Self { requires_trust: true, ..self }
    }

    /// Paces every change by what the targets are [observed](Planner::observe) to run, and lets
    /// the workspaces of one priority take turns.
    pub fn paced(self, pacing: Pacing) -> Self {
        Self { pacing: Some(pacing), ..self }
    }

    /// A Planner that knows no object yet.
    pub fn build(self) -> Planner {
        let mut placer = Placer::new(self.scheduler, self.home, self.access, self.pacing.is_some());
        if self.requires_trust {
            placer.trust.require_always();
        }
        Planner { placer, movement: self.pacing.map(|pacing| Box::new(Movement::new(pacing))) }
    }
}
