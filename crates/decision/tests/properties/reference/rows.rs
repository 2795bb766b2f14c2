//! Which targets are candidates.

use std::collections::BTreeMap;

use berth_cel_policy::{Bindings, CompiledRule, Verdict};
use berth_decision::Rejection;
use berth_decision::api::matching::{labels_of, selects, tolerates};
use berth_decision::api::{
    AffinityTerm, DivisionMode, Labels, OnViolation, PolicyMode, PolicyScope, Resources, Rule,
    RuleEffect, Timestamp, WorkspacePath,
};

use super::Reference;

/// What a turn supposes.
#[derive(Default)]
pub(crate) struct View {
    pub(super) rebalance: bool,
    /// By target, the capacity that evictions free.
    pub(super) freed: BTreeMap<usize, Resources>,
}

#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub(crate) t: usize,
    /// The replicas there now, if it is an incumbent.
    pub(super) has: Option<u32>,
    pub(super) room: u32,
}

impl Reference {
    pub(super) fn labels(&self, t: usize) -> &Labels {
        labels_of(&self.targets[t].1.metadata)
    }

    fn annotation(&self, workspace: &WorkspacePath, name: &str) -> Option<&str> {
        Some(self.workspaces.get(workspace)?.annotations.as_ref()?.get(name)?)
    }

    pub(crate) fn may_use(&self, p: usize, provider: &WorkspacePath) -> bool {
        let tenant = &self.placements[p].key.workspace;
        let allowed = self.annotation(provider, "berth.dev/allow");
        tenant == provider
            || allowed.is_none_or(|all| all.split(',').any(|it| it.trim() == tenant.as_str()))
    }

    pub(crate) fn visible(&self, p: usize) -> impl Iterator<Item = usize> {
        (0..self.targets.len()).filter(move |&t| {
            let workspace = &self.targets[t].0.workspace;
            let labels = self.workspaces.get(workspace).map(labels_of).cloned().unwrap_or_default();
            self.may_use(p, workspace)
                && self.placements[p].spec().workspaces.iter().all(|scope| {
                    (scope.paths.is_empty() || scope.paths.iter().any(|it| workspace.is_under(it)))
                        && scope.selector.iter().all(|it| selects(it, &labels))
                })
        })
    }

    /// Every rule that binds this use of this target, in order, evaluated afresh.
    pub(super) fn verdicts(&self, p: usize, t: usize) -> Vec<(&Rule, &CompiledRule, Verdict)> {
        let (it, (key, target), mut rules) = (&self.placements[p], &self.targets[t], Vec::new());
        for (workspace, policy, compiled) in &self.policies {
            let on_targets = policy.spec.applies_to == PolicyScope::Targets;
            if policy.spec.mode == PolicyMode::Enforce
                && if on_targets { &key.workspace } else { &it.key.workspace }.is_under(workspace)
                && policy
                    .spec
                    .placement_selector
                    .iter()
                    .all(|selector| selects(selector, it.labels()))
            {
                rules.extend(
                    compiled
                        .iter()
                        .filter(|(rule, _)| !on_targets || rule.effect != RuleEffect::Prefer),
                );
            }
        }
        let shard = |workspace| self.annotation(workspace, "core.kcp.io/shard").unwrap_or_default();
        let figures = self.figures(p, t);
        let bindings = Bindings::new(target, &key.workspace, &it.object, &it.key.workspace)
            .shards(shard(&key.workspace), shard(&it.key.workspace))
            .usage(&figures);
        rules
            .into_iter()
            .chain(&it.rules)
            .map(|(rule, compiled)| (rule, compiled, compiled.judge(&bindings)))
            .collect()
    }

    pub(super) fn is_evicted(&self, p: usize, t: usize) -> bool {
        let verdicts = self.verdicts(p, t);
        verdicts.iter().any(|(rule, _, verdict)| {
            rule.on_violation == OnViolation::Evict && *verdict == Verdict::Denied
        })
    }

    pub(super) fn tier(&self, p: usize, t: usize) -> Option<usize> {
        let tiers = &self.placements[p].spec().tiers;
        tiers
            .iter()
            .position(|it| selects(&it.selector, self.labels(t)))
            .or(tiers.is_empty().then_some(0))
    }

    pub(super) fn weight(&self, p: usize, t: usize) -> u32 {
        let weights = &self.placements[p].spec().division.weights;
        let first = weights.iter().find(|it| selects(&it.selector, self.labels(t)));
        first.map_or(weights.is_empty().into(), |it| it.weight.unsigned_abs())
    }

    /// The other placements of the same workspace and namespace.
    pub(super) fn peers(&self, p: usize) -> impl Iterator<Item = usize> {
        let home =
            |q: usize| (&self.placements[q].key.workspace, &self.placements[q].key.namespace);
        (0..self.placements.len()).filter(move |&q| q != p && home(q) == home(p))
    }

    pub(super) fn matches(&self, term: &AffinityTerm, q: usize) -> bool {
        selects(&term.placement_selector, self.placements[q].labels())
    }

    /// Whether a placement has a share in the term's domain around a target.
    pub(super) fn is_near(&self, term: &AffinityTerm, q: usize, t: usize) -> bool {
        self.placements[q].shares.keys().any(|&other| match &term.topology_key {
            None => other == t,
            Some(key) => {
                self.labels(t).get(key).is_some_and(|it| self.labels(other).get(key) == Some(it))
            }
        })
    }

    fn is_met(&self, p: usize, term: &AffinityTerm, t: usize) -> bool {
        let matching = || self.peers(p).filter(|&q| self.matches(term, q));
        let is_sound =
            |&t: &usize| self.targets[t].1.is_ready() && !self.targets[t].1.spec.draining;
        matching().any(|q| self.is_near(term, q, t))
            || self.matches(term, p)
                && !matching().any(|q| self.placements[q].shares.keys().any(is_sound))
    }

    fn conflicts(&self, p: usize, q: usize, t: usize) -> bool {
        let shuns = |a: usize, b: usize| {
            let mut terms =
                self.placements[a].spec().anti_affinity.iter().filter(|it| it.weight.is_none());
            terms.any(|term| self.matches(term, b) && self.is_near(term, q, t))
        };
        shuns(p, q) || shuns(q, p)
    }

    /// The rows that apply, up to that of affinity, each with whether it holds an incumbent.
    fn rows(&self, p: usize, t: usize) -> Vec<(Rejection, bool)> {
        let (it, target, mut rows) = (&self.placements[p], &self.targets[t].1, Vec::new());
        let (spec, everywhere) = (it.spec(), it.mode() == DivisionMode::Everywhere);
        let mut row =
            |applies: bool, reason, holds: bool| rows.extend(applies.then_some((reason, holds)));
        let lasts = |since: Option<Timestamp>, seconds: i64| {
            since.is_some_and(|it| self.now.as_second() < it.as_second() + seconds)
        };

        let waits = lasts(target.ready_changed_at(), spec.failover.after_seconds.unwrap_or(60));
        let paused = !target.spec.draining
            && target.status.conditions.iter().any(|it| it.reason == "FailoverPaused");
        row(
            !target.is_ready(),
            Rejection::NotReady,
            waits || paused || !it.application.fails_over(spec),
        );
        row(target.spec.draining && !everywhere, Rejection::Draining, false);
        row(target.spec.unschedulable && !everywhere, Rejection::Cordoned, true);
        row(target.spec.no_syncer && it.application.revision.is_some(), Rejection::NoSyncer, false);
        let selected = spec.cluster_selector.iter().all(|it| selects(it, self.labels(t)));
        row(
            !selected || self.tier(p, t).is_none() || self.weight(p, t) == 0,
            Rejection::SelectorMismatch,
            false,
        );
        for taint in &target.spec.taints {
            let seconds: Vec<_> = spec
                .tolerations
                .iter()
                .filter(|it| tolerates(it, taint))
                .map(|it| it.toleration_seconds)
                .collect();
            let holds = seconds
                .iter()
                .flatten()
                .min()
                .is_some_and(|&it| lasts(taint.time_added.as_ref().map(|it| it.0), it));
            row(
                taint.effect == "NoSchedule" && seconds.is_empty(),
                Rejection::UntoleratedTaint,
                true,
            );
            row(
                taint.effect == "NoExecute" && !seconds.contains(&None),
                Rejection::UntoleratedTaint,
                holds,
            );
        }
        let names =
            [it.key.workspace.to_string(), format!("{}/{}", it.key.workspace, it.key.namespace)];
        let permitted = names.iter().any(|name| target.spec.allow_cluster_scoped.contains(name));
        row(it.application.cluster_scoped && !permitted, Rejection::NotPermitted, false);
        let served = it.application.apis.iter().all(|need| {
            let mut kinds = target
                .status
                .apis
                .iter()
                .filter(|it| it.group == need.group && it.kind == need.kind);
            kinds.any(|api| api.versions.iter().any(|it| need.versions.contains(it)))
        });
        row(!served && !target.status.apis.is_empty(), Rejection::MissingApi, true);
        for (_, rule, verdict) in self.verdicts(p, t) {
            row(verdict == Verdict::Denied, Rejection::PolicyDenied, rule.is_entry());
            row(matches!(verdict, Verdict::Failed(_)), Rejection::PolicyError, true);
        }
        if let Some(latency) = &spec.latency
            && let Some(most) = latency.max_milliseconds
        {
            row(
                target.status.latencies.get(&latency.from).is_none_or(|&it| it > most.into()),
                Rejection::TooFar,
                true,
            );
        }
        let mut spread = spec.constraints.iter().flat_map(|it| &it.spread);
        row(
            spread.any(|it| !self.labels(t).contains_key(&it.topology_key)),
            Rejection::MissingTopologyLabel,
            false,
        );
        let mut required = spec.affinity.iter().filter(|it| it.weight.is_none());
        let waits = it.application.singleton && spec.failover.enabled != Some(true);
        let is_unmet = required.any(|term| !self.is_met(p, term, t));
        row(is_unmet, Rejection::AffinityUnmet, waits && !target.is_ready());
        rows
    }

    pub(crate) fn judge(&self, p: usize, t: usize, view: &View) -> Result<Candidate, Rejection> {
        let (it, mut rows) = (&self.placements[p], self.rows(p, t));
        let is_held = !rows.is_empty() && rows.iter().all(|&(_, holds)| holds);
        let held = it.shares.get(&t).filter(|_| is_held || !view.rebalance);
        if self.peers(p).any(|q| (held.is_none() || q < p) && self.conflicts(p, q, t)) {
            rows.push((Rejection::AntiAffinityConflict, false));
        }
        let need = if it.mode().divides() { it.replicas().min(1) } else { it.replicas() };
        // A held share cannot grow, so an empty one is of no use to a division.
        let is_of_use = held.is_some_and(|held| !it.mode().divides() || held.replicas >= need);
        let stays = |holds: bool| is_of_use && (holds || it.application.pinned);
        if let Some((reason, _)) = rows.iter().find(|&&(_, holds)| !stays(holds)) {
            return Err(reason.clone());
        }
        let (has, (by_size, by_nodes)) =
            (held.map(|it| it.replicas), self.bounds(p, t, held, view));
        let most = has.filter(|_| !rows.is_empty() && it.mode().divides()).unwrap_or(u32::MAX);
        if by_size < need.into() {
            Err(Rejection::InsufficientResources)
        } else if by_nodes < need.into() {
            Err(Rejection::NoNodeFits)
        } else {
            Ok(Candidate { t, has, room: most.min(by_size.min(by_nodes).try_into().unwrap()) })
        }
    }

    /// The visible targets that only lack room.
    pub(super) fn cramped(&self, p: usize, view: &View) -> Vec<usize> {
        let lacks_room = |&t: &usize| {
            matches!(
                self.judge(p, t, view),
                Err(Rejection::InsufficientResources | Rejection::NoNodeFits)
            )
        };
        self.visible(p).filter(lacks_room).collect()
    }
}
