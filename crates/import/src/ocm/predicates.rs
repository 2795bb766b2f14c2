//! Alternatives, which become a selector if there is one, and a CEL rule if there are several.

use berth_cel_policy::Compiler;
use serde_json::{Value, json};

use super::claim_label;
use crate::selector::{Selector, Term};
use crate::source::SourceField;

/// One way for a cluster to qualify.
#[derive(Default)]
pub(super) struct Predicate {
    selector: Selector,
    expressions: Vec<String>,
}

impl Predicate {
    pub(super) fn read(predicate: &SourceField<'_>) -> Self {
        let required = predicate.get("requiredClusterSelector");
        let claims = required.get("claimSelector").get("matchExpressions").items();
        let claims = claims.iter().map(Term::read).map(|term| {
            let label = claim_label(&term.key);
            term.of_label(label)
        });
        let expressions = required.get("celSelector").get("celExpressions").items();
        Self {
            selector: Selector::read(&required.get("labelSelector")).and(claims.collect()),
            expressions: expressions.iter().filter_map(translate).collect(),
        }
    }

    fn cel(&self) -> String {
        let expressions = self.expressions.iter().map(|it| format!("({it})"));
        self.selector.cel().chain(expressions).collect::<Vec<_>>().join(" && ")
    }
}

impl From<Selector> for Predicate {
    fn from(selector: Selector) -> Self {
        Self { selector, expressions: Vec::new() }
    }
}

/// What a cluster must meet.
#[derive(Default)]
pub(super) struct Requirements {
    pub(super) selector: Selector,
    pub(super) rules: Vec<Value>,
}

impl Requirements {
    /// Requires one of these, if there are any.
    pub(super) fn any(&mut self, name: &str, mut alternatives: Vec<Predicate>) {
        if alternatives.iter().any(|it| it.selector.takes_all() && it.expressions.is_empty()) {
            return;
        }
        if let [only] = &mut alternatives[..] {
            self.selector = self.selector.clone().and(std::mem::take(&mut only.selector));
        }
        let expression = alternatives.iter().map(Predicate::cel).collect::<Vec<_>>().join(" || ");
        if !expression.is_empty() {
            self.rules.push(json!({"name": name, "celExpression": expression}));
        }
    }
}

/// An expression over a target, if this one reads only what a target has too.
fn translate(field: &SourceField<'_>) -> Option<String> {
    let mut expression = field.required().trim().to_owned();
    for part in ["metadata.labels", "metadata.name", "metadata.annotations"] {
        expression =
            expression.replace(&format!("managedCluster.{part}"), &format!("target.{part}"));
    }
    if Compiler::default().compile(&format!("({expression})")).is_err() {
        field.unfaithful(
            "it needs more than a cluster's name, labels and annotations, so more clusters would match: \
             write it again in spec.rules",
        );
        return None;
    }
    field.changed("it becomes a rule; where that fails, as on a missing label, what runs stays");
    Some(expression)
}
