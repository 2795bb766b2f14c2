//! Which rules bind a placement, and what they make of the fleet.

mod evaluate;
pub(crate) mod eviction_budget;
mod verdicts;

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_cel_policy::{CompiledRule, Compiler};
use berth_placement_api::matching::{labels_of, selects};
use berth_placement_api::names::ACKNOWLEDGED_ANNOTATION;
use berth_placement_api::{
    FieldError, FieldPath, LabelSelector, PlacementPolicy, PolicyMode, PolicyScope, ProviderTrust,
    Rule, RuleEffect, WorkloadPlacement, WorkspacePath,
};

pub(crate) use self::verdicts::{RuleInputs, Verdicts};
use crate::RuleRef;
use crate::ledger::PolicyGeneration;

#[derive(Clone, Debug, Default)]
pub(crate) struct Policies {
    by_workspace: BTreeMap<WorkspacePath, Vec<Arc<Policy>>>,
    /// Those that apply to Targets, and so may bind any placement.
    on_targets: Vec<Arc<Policy>>,
}

#[derive(Debug)]
pub(crate) struct Policy {
    workspace: WorkspacePath,
    name: String,
    /// `None` if it cannot be read.
    pub(crate) object: Option<Arc<PlacementPolicy>>,
    /// `None` if it is invalid. It then admits no newcomer, and evicts nothing.
    rules: Option<Vec<CompiledRule>>,
}

/// One rule that binds a placement.
#[derive(Clone, Copy)]
pub(crate) struct BoundRule<'a> {
    /// `None` for the placement's own rules.
    policy: Option<&'a Policy>,
    /// `None` stands for all the rules of an invalid policy.
    rule: Option<(&'a Rule, &'a CompiledRule)>,
}

/// Compiles rules. If one does not compile, it returns none.
pub(crate) fn compile(
    compiler: &mut Compiler,
    rules: &[Rule],
    errors: &mut Vec<FieldError>,
) -> Vec<CompiledRule> {
    let mut done = Vec::with_capacity(rules.len());
    for (index, rule) in rules.iter().enumerate().take(berth_placement_api::limits::RULES) {
        match compiler.compile_rule(rule) {
            Ok(rule) => done.push(rule),
            Err(found) => errors.extend(found.into_iter().map(|error| within_rule(index, error))),
        }
    }
    if done.len() == rules.len() { done } else { Vec::new() }
}

pub(crate) fn warnings(rules: &[CompiledRule]) -> impl Iterator<Item = FieldError> {
    rules.iter().enumerate().filter_map(|(index, rule)| Some(within_rule(index, rule.warning()?)))
}

fn within_rule(index: usize, mut error: FieldError) -> FieldError {
    error.path = FieldPath::of("spec.rules").index(index).join(&error.path);
    error
}

/// The generation of a policy whose evictions are braked, unless somebody has acknowledged it.
pub(crate) fn policy_generation(
    workspace: &WorkspacePath,
    name: &str,
    policy: &PlacementPolicy,
) -> Option<PolicyGeneration> {
    let (metadata, generation) = (&policy.metadata, policy.metadata.generation.unwrap_or(0));
    let acknowledged = metadata.annotations.as_ref().and_then(|it| it.get(ACKNOWLEDGED_ANNOTATION));
    (acknowledged.and_then(|it| it.trim().parse().ok()) != Some(generation)).then(|| {
        PolicyGeneration {
            workspace: workspace.clone(),
            policy: name.to_owned(),
            uid: metadata.uid.clone(),
            generation,
        }
    })
}

impl Policy {
    pub(crate) fn policy_generation(&self) -> Option<PolicyGeneration> {
        policy_generation(&self.workspace, &self.name, self.object.as_ref()?)
    }

    /// Whether it binds a placement's use of the targets of one workspace.
    pub(crate) fn binds(
        &self,
        tenant: &WorkspacePath,
        placement: &WorkloadPlacement,
        provider: &WorkspacePath,
    ) -> bool {
        let subject = if self.applies_to(PolicyScope::Placements) { tenant } else { provider };
        subject.is_under(&self.workspace)
            && self.selector().is_none_or(|it| selects(it, labels_of(&placement.metadata)))
    }

    pub(crate) fn new(
        workspace: &WorkspacePath,
        name: &str,
        object: Option<Arc<PlacementPolicy>>,
        rules: Option<Vec<CompiledRule>>,
    ) -> Self {
        Self { workspace: workspace.clone(), name: name.to_owned(), object, rules }
    }

    pub(crate) fn rules(&self) -> &[CompiledRule] {
        self.rules.as_deref().unwrap_or(&[])
    }

    fn mode(&self) -> PolicyMode {
        self.object.as_ref().map_or(PolicyMode::Enforce, |object| object.spec.mode)
    }

    /// One that cannot be read may have been meant either way.
    fn applies_to(&self, scope: PolicyScope) -> bool {
        self.object.as_ref().is_none_or(|object| object.spec.applies_to == scope)
    }

    /// Whether it can bind the placements of a workspace, on some target.
    pub(crate) fn reaches(&self, tenant: &WorkspacePath) -> bool {
        self.applies_to(PolicyScope::Targets) || tenant.is_under(&self.workspace)
    }

    /// The selector of an invalid policy may be what is wrong with it, so it excuses nobody.
    fn selector(&self) -> Option<&LabelSelector> {
        let selector = self.object.as_ref()?.spec.placement_selector.as_ref()?;
        let is_sound = || {
            let errors =
                berth_placement_api::Object::PlacementPolicy(self.object.clone()?).validate();
            Some(
                !errors
                    .iter()
                    .any(|error| error.path.to_string().starts_with("spec.placementSelector")),
            )
        };
        (self.rules.is_some() || is_sound() == Some(true)).then_some(selector)
    }

    fn bound(&self) -> impl Iterator<Item = BoundRule<'_>> {
        let written = self.object.iter().flat_map(|object| &object.spec.rules);
        let rules = written.zip(self.rules()).map(Some).chain(self.rules.is_none().then_some(None));
        let counts = |rule: &Option<(&Rule, _)>| {
            self.applies_to(PolicyScope::Placements)
                || rule.is_none_or(|(rule, _)| rule.effect != RuleEffect::Prefer)
        };
        rules.filter(counts).map(|rule| BoundRule { policy: Some(self), rule })
    }
}

impl Policies {
    pub(crate) fn is_empty(&self) -> bool {
        self.by_workspace.is_empty()
    }

    pub(crate) fn get(&self, workspace: &WorkspacePath, name: &str) -> Option<&Arc<Policy>> {
        self.by_workspace.get(workspace)?.iter().find(|policy| policy.name == name)
    }

    /// Stores or removes a policy, and returns the one that it replaces.
    pub(crate) fn set(
        &mut self,
        workspace: &WorkspacePath,
        name: &str,
        new: Option<Arc<Policy>>,
    ) -> Option<Arc<Policy>> {
        let old = self.get(workspace, name).cloned();
        let own = self.by_workspace.entry(workspace.clone()).or_default();
        for list in [&mut *own, &mut self.on_targets] {
            list.retain(|policy| old.as_ref().is_none_or(|old| !Arc::ptr_eq(old, policy)));
        }
        own.extend(new.clone());
        if own.is_empty() {
            self.by_workspace.remove(workspace);
        }
        self.on_targets.extend(new.filter(|policy| policy.applies_to(PolicyScope::Targets)));
        old
    }

    /// What the policies in and above a workspace say of its providers.
    pub(crate) fn providers_of(
        &self,
        tenant: &WorkspacePath,
    ) -> impl Iterator<Item = &ProviderTrust> {
        let above = tenant.lineage().filter_map(|path| self.by_workspace.get(path)).flatten();
        let specs = above.filter_map(|policy| Some(&policy.object.as_ref()?.spec));
        specs.filter(|spec| spec.can_trust()).flat_map(|spec| &spec.providers)
    }

    /// The rules of the policies in this mode that bind a placement, in the order that they run in.
    fn binding<'a>(
        &'a self,
        tenant: &WorkspacePath,
        placement: &WorkloadPlacement,
        mode: PolicyMode,
    ) -> Vec<BoundRule<'a>> {
        if self.is_empty() {
            return Vec::new();
        }
        let above = tenant.lineage().filter_map(|path| self.by_workspace.get(path)).flatten();
        let mut policies: Vec<&Policy> =
            above.chain(&self.on_targets).map(|policy| &**policy).collect();
        policies.retain(|policy| {
            policy.mode() == mode
                && policy.selector().is_none_or(|it| selects(it, labels_of(&placement.metadata)))
        });
        policies.sort_by_key(|it| (it.workspace.lineage().count(), &it.name, &it.workspace));
        policies.dedup_by(|a, b| std::ptr::eq(*a, *b));
        policies.into_iter().flat_map(Policy::bound).collect()
    }
}

impl BoundRule<'_> {
    fn policy_generation(&self) -> Option<PolicyGeneration> {
        self.policy?.policy_generation()
    }

    fn is_preference(&self) -> bool {
        self.rule.is_some_and(|(rule, _)| rule.effect == RuleEffect::Prefer)
    }

    /// The workspace to whose targets it is confined, if it is a provider's.
    fn provider(&self, tenant: &WorkspacePath) -> Option<&WorkspacePath> {
        let policy = self.policy?;
        let on_all =
            policy.applies_to(PolicyScope::Placements) && tenant.is_under(&policy.workspace);
        (!on_all).then_some(&policy.workspace)
    }

    pub(crate) fn reference(&self) -> RuleRef {
        RuleRef {
            workspace: self.policy.map(|policy| policy.workspace.clone()),
            policy: self.policy.map(|policy| policy.name.clone()),
            rule: self.rule.map(|(rule, _)| rule.name.clone()),
            message: self.rule.and_then(|(rule, _)| rule.message.clone()),
        }
    }
}
