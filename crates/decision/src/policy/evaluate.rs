//! The rules' verdicts on one placement.

use berth_placement_api::{OnViolation, PolicyMode, RuleEffect};
use berth_scheduler_core::{RuleVerdicts, Slot, Surroundings, TargetSet};

use super::{BoundRule, Policies, RuleInputs, Verdicts};
use crate::ledger::PolicyGeneration;
use crate::placer::{Entry, QueueingHints};
use crate::workspaces::Workspaces;
use crate::{Breach, Id, Placer, RuleRef};

/// The rules of the policies in one mode, followed under Enforce by the placement's own.
fn rules_of<'a>(policies: &'a Policies, entry: &'a Entry, mode: PolicyMode) -> Vec<BoundRule<'a>> {
    let Some(placement) = entry.object() else { return Vec::new() };
    let mut rules = policies.binding(&entry.key().workspace, placement, mode);
    if mode == PolicyMode::Enforce {
        let own = placement.spec.rules.iter().zip(entry.rules());
        rules.extend(own.map(|rule| BoundRule { policy: None, rule: Some(rule) }));
    }
    rules
}

/// What evaluating rules needs of the Planner, borrowed apart from the rules.
struct RuleContext<'a> {
    fleet: &'a berth_scheduler_core::Fleet,
    workspaces: &'a mut Workspaces,
    verdicts: &'a mut Verdicts,
    entry: &'a Entry,
}

impl RuleContext<'_> {
    /// The verdicts on these targets. For a Prefer rule, `denied` is where it does not hold.
    fn evaluate_on(&mut self, bound: &BoundRule<'_>, targets: &TargetSet) -> RuleVerdicts {
        let (fleet, workspace) = (self.fleet, &self.entry.key().workspace);
        let mut result = RuleVerdicts::default();
        let judged = match bound.provider(workspace) {
            Some(provider) => targets.and(self.workspaces.under(fleet, provider)),
            None => targets.clone(),
        };
        let (Some((rule, compiled)), Some(placement)) = (bound.rule, self.entry.object()) else {
            result.failed = judged;
            return result;
        };
        let rule_inputs = RuleInputs { fleet, workspaces: self.workspaces, placement, workspace };
        // With the feature `log`, a span works out its fields even when nobody listens.
        let _rule = tracing::enabled!(tracing::Level::DEBUG).then(|| {
            tracing::debug_span!("rule", rule = %bound.reference(), placement = %self.entry.key())
                .entered()
        });
        let table = self.verdicts.of(compiled.program(), &rule_inputs, &judged);
        result.on_entry = compiled.is_entry();
        if judged.intersects(&table.fails) {
            result.failed = judged.and(&table.fails);
        }
        result.denied = judged;
        if rule.effect == RuleEffect::Forbid {
            result.denied.intersect_with(&table.holds);
        } else {
            result.denied.subtract(&table.holds);
            result.denied.subtract(&result.failed);
        }
        result
    }
}

impl Placer {
    fn open_rule_context(
        &mut self,
        id: Id,
        mode: PolicyMode,
    ) -> (Vec<BoundRule<'_>>, RuleContext<'_>) {
        self.verdicts.forget_load(&mut self.ledger.touched);
        let Self { policies, entries, ledger, workspaces, verdicts, .. } = self;
        let entry = &entries[id];
        (
            rules_of(policies, entry, mode),
            RuleContext { fleet: ledger.fleet(), workspaces, verdicts, entry },
        )
    }

    /// Adds the rules' verdicts, and returns what else could change them.
    pub(crate) fn add_rules(&mut self, id: Id, surroundings: &mut Surroundings) -> QueueingHints {
        let mut queueing_hints = QueueingHints::default();
        if self.policies.is_empty() && self.entries[id].rules().is_empty() {
            return queueing_hints;
        }
        let (record, eviction_budgets) =
            (self.ledger.record(id).clone(), super::eviction_budget::eviction_budgets(self, id));
        let (rules, mut rule_context) = self.open_rule_context(id, PolicyMode::Enforce);
        if rules.is_empty() {
            return queueing_hints;
        }
        // No rule is asked about a target that the selector has rejected by then.
        let mut targets = surroundings.visible.clone();
        if let Some(selector) =
            rule_context.entry.object().and_then(|it| it.spec.cluster_selector.as_ref())
        {
            rule_context.fleet.narrow(&mut targets, selector);
            targets.extend(record.slots().filter(|&slot| surroundings.visible.contains(slot)));
        }
        for bound in &rules {
            let mut verdicts = rule_context.evaluate_on(bound, &targets);
            if let Some(eviction_budget) = eviction_budgets
                .iter()
                .find(|it| bound.policy_generation().as_ref() == Some(&it.policy_generation))
            {
                verdicts.spared = eviction_budget.spared.clone();
            }
            match bound.rule {
                Some((rule, _)) if bound.is_preference() => {
                    let mut holds = targets.without(&verdicts.denied);
                    holds.subtract(&verdicts.failed);
                    surroundings.preferred.push((rule.weight.map_or(1, i32::unsigned_abs), holds));
                }
                rule => {
                    let reads = rule.map(|(_, compiled)| compiled.program().reads());
                    queueing_hints.load |= reads.is_some_and(berth_cel_policy::Reads::load);
                    queueing_hints.room |=
                        reads.is_some_and(|reads| reads.target_labels().is_none());
                    surroundings.rules.push(verdicts);
                }
            }
        }
        queueing_hints
    }

    /// The targets from which a rule evicts a placement.
    pub(crate) fn evicted_by_rules(&mut self, id: Id) -> TargetSet {
        let held = self.ledger.record(id).slots().collect();
        let mut evicted = TargetSet::default();
        self.rejections(id, &held, true).iter().for_each(|(_, denied)| evicted.union_with(denied));
        evicted
    }

    /// Those of these targets that the rules drive a placement from, or only those that evict it, by
    /// the brake that each is under.
    pub(crate) fn rejections(
        &mut self,
        id: Id,
        targets: &TargetSet,
        only_evicting: bool,
    ) -> Vec<(Option<PolicyGeneration>, TargetSet)> {
        let (mut rules, mut rule_context) = self.open_rule_context(id, PolicyMode::Enforce);
        let entry = rule_context.entry;
        rules.retain(|bound| {
            bound.rule.is_some_and(|(rule, compiled)| {
                // What a rule would make of a placement that cannot be read is unknown.
                let can_tell = || {
                    entry.object().is_some_and(|placement| {
                        let workspace = &entry.key().workspace;
                        entry.is_readable()
                            || compiled.program().placement_key(placement, workspace, "").is_empty()
                    })
                };
                let drives_out = || !bound.is_preference() && !compiled.is_entry();
                (rule.on_violation == OnViolation::Evict || (!only_evicting && drives_out()))
                    && can_tell()
            })
        });
        let mut found: Vec<(Option<PolicyGeneration>, TargetSet)> = Vec::new();
        for bound in &rules {
            let denied =
                rule_context.evaluate_on(bound, &targets.and(rule_context.fleet.all())).denied;
            if denied.is_empty() {
                continue;
            }
            let policy_generation = bound.policy_generation();
            match found.last_mut().filter(|(last, _)| *last == policy_generation) {
                Some((_, all)) => all.union_with(&denied),
                None => found.push((policy_generation, denied)),
            }
        }
        found
    }

    /// The shares that the rules in one mode reject. Under Enforce, entry rules and failures reject none.
    pub(crate) fn breaches(&mut self, id: Id, mode: PolicyMode) -> Vec<Breach> {
        let mut rules = rules_of(&self.policies, &self.entries[id], mode);
        rules.retain(|bound| !bound.is_preference());
        if rules.is_empty() {
            return Vec::new();
        }
        let held: TargetSet = self.ledger.record(id).slots().collect();
        self.ledger.lift(id);
        let (rules, mut rule_context) = self.open_rule_context(id, mode);
        let (held, mut breaches) = (held.and(rule_context.fleet.all()), Vec::new());
        for bound in rules.iter().filter(|bound| !bound.is_preference()) {
            let mut verdicts = rule_context.evaluate_on(bound, &held);
            if mode == PolicyMode::Audit {
                verdicts.denied.union_with(&verdicts.failed);
            } else if verdicts.on_entry {
                continue;
            }
            breaches.extend(verdicts.denied.iter().map(|slot| Breach {
                target: rule_context.fleet.key(slot).clone(),
                rule: bound.reference(),
            }));
        }
        self.ledger.end_lift(id, None);
        breaches.sort_by(|a, b| a.target.cmp(&b.target));
        breaches
    }

    /// The rule with this index among a placement's Require and Forbid rules, and its verdict on a target in words.
    pub(crate) fn describe_rule(
        &self,
        id: Id,
        index: usize,
        slot: Slot,
    ) -> Option<(RuleRef, String)> {
        let entry = &self.entries[id];
        let rules = rules_of(&self.policies, entry, PolicyMode::Enforce);
        let bound = rules.iter().filter(|bound| !bound.is_preference()).nth(index)?;
        let rule = bound.reference();
        let Some((_, compiled)) = bound.rule else {
            let words = format!("{rule} is invalid, so it admits no newcomer");
            return Some((rule, words));
        };
        let (placement, workspace) = (entry.object()?, &entry.key().workspace);
        let rule_inputs = RuleInputs {
            fleet: self.ledger.fleet(),
            workspaces: &self.workspaces,
            placement,
            workspace,
        };
        let words = match (rule_inputs.test(compiled.program(), slot)?, &rule.message) {
            (Err(error), _) => format!("{rule} fails: {error}"),
            (Ok(_), Some(message)) => format!("{rule}: {message}"),
            (Ok(result), None) => {
                format!("{rule}: {} is {result}", compiled.program().source().trim())
            }
        };
        Some((rule, words))
    }
}
