//! The reasons to reject one target for one placement that do not depend on the order of turns.

use berth_cel_policy::{Bindings, Verdict};
use berth_manifests::Application;
use berth_placement_api::matching::{
    NO_EXECUTE, PREFER_NO_SCHEDULE, labels_of, selects, tolerates,
};
use berth_placement_api::{
    ApiNeed, DivisionMode, Labels, PolicyMode, PolicyScope, SyncTarget, Taint, TargetKey,
    Timestamp, WorkloadPlacement,
};
use berth_scheduler_core::Rejection;

use super::world::{Subject, World};

const FAILOVER_SECONDS: i64 = 60;

/// A reason to admit no newcomer.
pub(super) struct Objection {
    pub(super) reason: Rejection,
    /// Whether what runs there may stay.
    pub(super) holds: bool,
}

/// One placement and one target.
pub(super) struct Pair<'a> {
    world: &'a World<'a>,
    subject: &'a Subject<'a>,
    placement: &'a WorkloadPlacement,
    key: &'a TargetKey,
    pub(super) target: &'a SyncTarget,
}

impl<'a> Pair<'a> {
    /// Both must exist and be readable.
    pub(super) fn new(
        world: &'a World<'a>,
        subject: &'a Subject<'a>,
        key: &'a TargetKey,
    ) -> Option<Self> {
        Some(Self {
            world,
            subject,
            placement: subject.object?,
            key,
            target: world.targets.get(key)?,
        })
    }

    pub(super) fn is_in_scope(&self) -> bool {
        let (workspace, none) = (&self.key.workspace, Labels::new());
        let labels = self.world.workspaces.get(workspace).map_or(&none, |it| labels_of(it));
        self.placement.spec.workspaces.as_ref().is_none_or(|scope| {
            (scope.paths.is_empty() || scope.paths.iter().any(|path| workspace.is_under(path)))
                && scope.selector.as_ref().is_none_or(|selector| selects(selector, labels))
        })
    }

    pub(super) fn is_evicted(&self) -> bool {
        self.verdicts().any(|(verdict, _, evicts)| evicts && verdict == Verdict::Denied)
    }

    pub(super) fn objections(&self, application: &Application) -> Vec<Objection> {
        let (spec, target, mut all) = (&self.placement.spec, self.target, Vec::new());
        let mut row = |applies: bool, reason: Rejection, holds: bool| {
            all.extend(applies.then_some(Objection { reason, holds: holds || application.pinned }));
        };
        let everywhere = spec.division.mode == DivisionMode::Everywhere;
        let grace = spec.failover.after_seconds.unwrap_or(FAILOVER_SECONDS);
        let waits = everywhere
            || spec.failover.enabled == Some(false)
            || (application.singleton && spec.failover.enabled.is_none())
            || target.is_failover_paused()
            || self.is_within(target.ready_changed_at(), grace);
        row(!target.is_ready(), Rejection::NotReady, waits);
        row(target.spec.draining && !everywhere, Rejection::Draining, false);
        row(target.spec.unschedulable && !everywhere, Rejection::Cordoned, true);
        row(target.spec.no_syncer && application.revision.is_some(), Rejection::NoSyncer, false);
        row(!self.is_selected(), Rejection::SelectorMismatch, false);
        for holds in target.spec.taints.iter().filter_map(|taint| self.bars(taint)) {
            row(true, Rejection::UntoleratedTaint, holds);
        }
        row(application.cluster_scoped && !self.is_permitted(), Rejection::NotPermitted, false);
        row(!application.apis.iter().all(|it| self.serves(it)), Rejection::MissingApi, true);
        for (verdict, is_entry, _) in self.verdicts() {
            row(verdict == Verdict::Denied, Rejection::PolicyDenied, is_entry);
            row(matches!(verdict, Verdict::Failed(_)), Rejection::PolicyError, true);
        }
        row(self.is_too_far(), Rejection::TooFar, true);
        let mut spread = spec.constraints.iter().flat_map(|it| &it.spread);
        let unlabelled =
            spread.any(|it| !labels_of(&target.metadata).contains_key(&it.topology_key));
        row(unlabelled, Rejection::MissingTopologyLabel, false);
        if self.world.requires_trust(&self.key.workspace) && !self.is_trusted() {
            row(true, Rejection::NotTrusted, !self.is_listed_as_provider(true));
        }
        all
    }

    fn is_trusted(&self) -> bool {
        let (tenant, provider) = (&self.subject.key.workspace, &self.key.workspace);
        let mut named = self.placement.spec.workspaces.iter().flat_map(|it| &it.paths);
        tenant.is_under(provider)
            || named.any(|it| provider.is_under(it) && (it == tenant || !tenant.is_under(it)))
            || self.is_listed_as_provider(false)
    }

    fn is_listed_as_provider(&self, revoked: bool) -> bool {
        let lineage = self.subject.key.workspace.lineage();
        let above = lineage.filter_map(|path| self.world.policies.get(path)).flatten();
        let mut entries = above.filter(|(it, _)| it.can_trust()).flat_map(|(it, _)| &it.providers);
        entries.any(|it| it.revoked == revoked && it.covers(&self.key.workspace))
    }

    fn is_within(&self, since: Option<Timestamp>, seconds: i64) -> bool {
        since.is_some_and(|since| {
            self.world.now.as_nanosecond() - since.as_nanosecond()
                < i128::from(seconds) * 1_000_000_000
        })
    }

    fn is_selected(&self) -> bool {
        let (spec, labels) = (&self.placement.spec, labels_of(&self.target.metadata));
        let weight = spec.division.weights.iter().find(|it| selects(&it.selector, labels));
        spec.cluster_selector.as_ref().is_none_or(|selector| selects(selector, labels))
            && (spec.tiers.is_empty() || spec.tiers.iter().any(|it| selects(&it.selector, labels)))
            && (spec.division.mode != DivisionMode::Weighted
                || weight.is_some_and(|it| it.weight > 0))
    }

    /// If a taint keeps newcomers away, whether it holds what runs.
    fn bars(&self, taint: &Taint) -> Option<bool> {
        let matching = self.placement.spec.tolerations.iter().filter(|it| tolerates(it, taint));
        // No limit sorts first, so it beats a limit.
        let shortest = matching.map(|it| it.toleration_seconds).min();
        match (taint.effect.as_str(), shortest) {
            (NO_EXECUTE, Some(Some(seconds))) => {
                Some(self.is_within(taint.time_added.as_ref().map(|time| time.0), seconds))
            }
            (PREFER_NO_SCHEDULE, _) | (_, Some(_)) => None,
            (effect, None) => Some(effect != NO_EXECUTE),
        }
    }

    fn is_permitted(&self) -> bool {
        let tenant = self.subject.key;
        self.target.spec.allow_cluster_scoped.iter().any(|entry| match entry.split_once('/') {
            Some(both) => both == (tenant.workspace.as_str(), &*tenant.namespace),
            None => entry == tenant.workspace.as_str(),
        })
    }

    fn serves(&self, need: &ApiNeed) -> bool {
        let served = &self.target.status.apis;
        served.is_empty()
            || served.iter().any(|api| {
                (&api.group, &api.kind) == (&need.group, &need.kind)
                    && api.versions.iter().any(|version| need.versions.contains(version))
            })
    }

    fn is_too_far(&self) -> bool {
        self.placement.spec.latency.as_ref().is_some_and(|latency| {
            let known = self.target.status.latencies.get(&latency.from);
            latency.max_milliseconds.is_some_and(|most| known.is_none_or(|&it| it > most.into()))
        })
    }

    /// What each enforced rule that reads no load says, whether it is an entry rule, and whether it evicts.
    fn verdicts(&self) -> impl Iterator<Item = (Verdict, bool, bool)> {
        let (world, tenant, provider) =
            (self.world, &self.subject.key.workspace, &self.key.workspace);
        let labels = labels_of(&self.placement.metadata);
        let sides = [(tenant, PolicyScope::Placements), (provider, PolicyScope::Targets)];
        let policies = sides.into_iter().flat_map(move |(workspace, scope)| {
            let above = workspace.lineage().filter_map(|path| world.policies.get(path)).flatten();
            above.filter(move |(policy, _)| {
                (policy.applies_to, policy.mode) == (scope, PolicyMode::Enforce)
                    && policy.placement_selector.as_ref().is_none_or(|it| selects(it, labels))
            })
        });
        let bindings = Bindings::new(self.target, provider, self.placement, tenant)
            .shards(world.shard(provider), world.shard(tenant));
        let rules = policies.flat_map(|(_, rules)| rules).chain(self.subject.rules);
        rules
            .filter(|(rule, _)| !rule.program().reads().load())
            .map(move |(rule, evicts)| (rule.judge(&bindings), rule.is_entry(), *evicts))
    }
}
