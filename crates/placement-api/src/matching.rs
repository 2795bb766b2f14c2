//! Kubernetes' rules for label selectors, node selectors and tolerations.

use k8s_openapi::api::core::v1::NodeSelectorRequirement;

use crate::{LabelSelector, Labels, NodeGroup, NodeSelectorTerm, Pod, Taint, Toleration};

/// The taint effect that admits no newcomer.
pub const NO_SCHEDULE: &str = "NoSchedule";
/// The taint effect that puts a target last.
pub const PREFER_NO_SCHEDULE: &str = "PreferNoSchedule";
/// The taint effect that also drives out what runs.
pub const NO_EXECUTE: &str = "NoExecute";

static NO_LABELS: Labels = Labels::new();

/// The labels of an object, which may have none.
pub fn labels_of(metadata: &crate::ObjectMeta) -> &Labels {
    metadata.labels.as_ref().unwrap_or(&NO_LABELS)
}

/// Whether a selector matches these labels. The empty selector matches all.
pub fn selects(selector: &LabelSelector, labels: &Labels) -> bool {
    selector.match_labels.iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
        && selector.match_expressions.iter().flatten().all(|term| {
            holds(&term.operator, term.values.as_deref().unwrap_or(&[]), labels.get(&term.key))
        })
}

fn holds(operator: &str, values: &[String], value: Option<&String>) -> bool {
    let numbers = || Some((value?.parse::<i64>().ok()?, values.first()?.parse::<i64>().ok()?));
    match operator {
        "In" => value.is_some_and(|value| values.contains(value)),
        "NotIn" => value.is_none_or(|value| !values.contains(value)),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(label, bound)| label > bound),
        "Lt" => numbers().is_some_and(|(label, bound)| label < bound),
        _ => false,
    }
}

/// Whether a toleration matches a taint, leaving its time limit aside.
pub fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    let unset_or = |field: &Option<String>, value: &str| {
        field.as_deref().is_none_or(|field| field.is_empty() || field == value)
    };
    unset_or(&toleration.effect, &taint.effect)
        && unset_or(&toleration.key, &taint.key)
        && match toleration.operator.as_deref().unwrap_or_default() {
            "Exists" => true,
            "" | "Equal" => {
                toleration.value.as_deref().unwrap_or("") == taint.value.as_deref().unwrap_or("")
            }
            _ => false,
        }
}

impl NodeGroup {
    /// Whether a pod may run on these nodes, or on some of them for all that is known.
    pub fn allows(&self, pod: &Pod) -> bool {
        let Self { labels, mixed_labels: mixed, taints, .. } = self;
        let admitted = |term| admits(term, labels, mixed);
        pod.node_selector.iter().all(|(key, it)| labels.get(key) == Some(it) || mixed.contains(key))
            && pod.node_affinity.as_ref().is_none_or(|terms| terms.iter().any(admitted))
            && taints.iter().all(|taint| {
                taint.effect == PREFER_NO_SCHEDULE
                    || pod.tolerations.iter().any(|t| tolerates(t, taint))
            })
    }
}

/// A group has no node names, so `matchFields` cannot rule it out.
fn admits(term: &NodeSelectorTerm, labels: &Labels, mixed: &[String]) -> bool {
    let on_labels: &[NodeSelectorRequirement] = term.match_expressions.as_deref().unwrap_or(&[]);
    let is_empty = on_labels.is_empty() && term.match_fields.as_ref().is_none_or(Vec::is_empty);
    !is_empty
        && on_labels.iter().all(|requirement| {
            let values = requirement.values.as_deref().unwrap_or(&[]);
            holds(&requirement.operator, values, labels.get(&requirement.key))
                || mixed.contains(&requirement.key)
        })
}
