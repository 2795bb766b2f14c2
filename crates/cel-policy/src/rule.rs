//! A program together with what its result means.

use std::sync::Arc;

use berth_placement_api::{Enforcement, FieldError, FieldPath, OnViolation, Rule, RuleEffect};

use crate::{Bindings, CompileError, EvalError, Program};

/// A rule whose expression is sound, and which can be enforced as it asks.
#[derive(Clone, Debug)]
pub struct CompiledRule {
    name: Arc<str>,
    program: Arc<Program>,
    effect: RuleEffect,
    weight: u32,
    on_entry: bool,
}

/// What one rule says about one target.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// A Require rule is true, or a Forbid rule false.
    Allowed,
    /// A Require rule is false, or a Forbid rule true.
    Denied,
    /// A Require or Forbid rule has no result, so it admits nobody.
    Failed(EvalError),
    /// A Prefer rule is true, and counts with this weight.
    Preferred(u32),
    /// A Prefer rule is false, or has no result.
    NotPreferred,
}

impl CompiledRule {
    pub(crate) fn new(
        rule: &Rule,
        compiled: Result<Arc<Program>, CompileError>,
    ) -> Result<Self, Vec<FieldError>> {
        let program = compiled.map_err(|error| {
            error.at(&FieldPath::of("celExpression"), &format!("rule {:?}: ", rule.name))
        })?;
        if let Some(cause) = entry_cause(&program) {
            let conflicts: Vec<_> = [
                (rule.enforce == Some(Enforcement::Always), "enforce", "Always"),
                (rule.on_violation == OnViolation::Evict, "onViolation", "Evict"),
            ]
            .into_iter()
            .filter(|&(asked, ..)| asked)
            .map(|(_, field, word)| {
                let message = format!(
                    "rule {:?} {cause}, so it only admits newcomers and cannot have \
                     {field}: {word}; a workload would drive itself out by its own load",
                    rule.name
                );
                FieldError::new(FieldPath::of(field), message)
            })
            .collect();
            if !conflicts.is_empty() {
                return Err(conflicts);
            }
        }
        Ok(Self {
            name: rule.name.as_str().into(),
            program,
            effect: rule.effect,
            weight: rule.weight.and_then(|weight| weight.try_into().ok()).unwrap_or(0),
            on_entry: rule.enforce == Some(Enforcement::OnEntry),
        })
    }

    /// Its expression.
    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Whether it only admits newcomers: it says `OnEntry`, or can read a target's load or status.
    pub fn is_entry(&self) -> bool {
        self.on_entry || entry_cause(&self.program).is_some()
    }

    /// Says so if it is an entry rule without asking to be, and also reads labels or workspaces.
    pub fn warning(&self) -> Option<FieldError> {
        let cause = entry_cause(&self.program)?;
        let surprising = !self.on_entry
            && self.effect != RuleEffect::Prefer
            && self.program.reads().labels_or_workspaces();
        surprising.then(|| {
            let message = format!(
                "rule {:?} {cause}, so what it says about labels or workspaces is also enforced \
                 only on entry; split it in two, or set enforce: OnEntry",
                self.name
            );
            FieldError::new(FieldPath::of("celExpression"), message)
        })
    }

    /// Evaluates it, and applies its effect.
    pub fn judge(&self, bindings: &Bindings<'_>) -> Verdict {
        match (self.effect, self.program.test(bindings)) {
            (RuleEffect::Prefer, Ok(true)) => Verdict::Preferred(self.weight),
            (RuleEffect::Prefer, _) => Verdict::NotPreferred,
            (_, Err(error)) => Verdict::Failed(error),
            (RuleEffect::Require, Ok(true)) | (RuleEffect::Forbid, Ok(false)) => Verdict::Allowed,
            (_, Ok(_)) => Verdict::Denied,
        }
    }
}

fn entry_cause(program: &Program) -> Option<&'static str> {
    let reads = program.reads();
    let status = reads.status().then_some("can read target.status");
    reads.load().then_some("calls utilization or free").or(status)
}
