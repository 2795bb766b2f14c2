//! Kubernetes' own rules for names, labels, selectors, taints and tolerations.

use super::Check;
use crate::matching::{NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE};
use crate::names::{CPU, MEMORY, PODS, misspelt_resource};
use crate::{
    Condition, FieldError, FieldPath, Kind, LabelSelector, Labels, ObjectMeta, Quantity,
    ResourceList, Resources, Taint, Toleration,
};

const EFFECTS: &[&str] = &[NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE];

#[inline]
fn is_word(bytes: &[u8], at_ends: impl Fn(u8) -> bool, between: impl Fn(u8) -> bool) -> bool {
    bytes.first().zip(bytes.last()).is_some_and(|(&first, &last)| at_ends(first) && at_ends(last))
        && bytes.iter().all(|&byte| at_ends(byte) || between(byte))
}

fn is_lower_word(bytes: &[u8]) -> bool {
    is_word(bytes, |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'), |byte| byte == b'-')
}

pub(crate) fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_lower_word(text.as_bytes())
}

fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.as_bytes().split(|&byte| byte == b'.').all(is_lower_word)
}

fn is_label_word(text: &str) -> bool {
    let between = |byte| matches!(byte, b'-' | b'_' | b'.');
    text.len() <= 63 && is_word(text.as_bytes(), |byte| byte.is_ascii_alphanumeric(), between)
}

fn is_label_key(text: &str) -> bool {
    match text.bytes().position(|byte| byte == b'/') {
        Some(slash) => is_dns_subdomain(&text[..slash]) && is_label_word(&text[slash + 1..]),
        None => is_label_word(text),
    }
}

pub(crate) fn is_label(key: &str, value: &str) -> bool {
    is_label_key(key) && (value.is_empty() || is_label_word(value))
}

const LABEL_WORD: &str =
    "up to 63 letters, digits, '-', '_' and '.', with a letter or a digit at each end";

pub(super) fn label_key(check: &mut Check, field: &str, key: &str) {
    if !is_label_key(key) {
        check.fail(field, format!("{key:?} is no label key: after any prefix/, use {LABEL_WORD}"));
    }
}

fn label_value(check: &mut Check, field: &str, value: &str) {
    if !value.is_empty() && !is_label_word(value) {
        check.fail(field, format!("{value:?} is no label value: use {LABEL_WORD}"));
    }
}

pub(super) fn namespace(check: &mut Check, name: &str) {
    if !is_dns_label(name) {
        check.fail("", format!("{name:?} is no namespace: use up to 63 of a-z, 0-9 and '-'"));
    }
}

pub(super) fn name(check: &mut Check, field: &str, name: &str) {
    check.required(field, name);
    if !name.is_empty() && !is_dns_subdomain(name) {
        let allowed = "up to 253 of a-z, 0-9, '-' and '.', with a letter or a digit at each end";
        check.fail(field, format!("{name:?} is no Kubernetes name: use {allowed}"));
    }
}

pub(super) fn metadata(check: &mut Check, kind: Kind, metadata: &ObjectMeta) {
    let own_name = metadata.name.as_deref().unwrap_or_default();
    name(check, "name", own_name);
    if kind == Kind::Workspace && is_dns_subdomain(own_name) && !is_dns_label(own_name) {
        check.fail("name", "the name of a workspace has no '.', and at most 63 characters");
    }
    let own_namespace = metadata.namespace.as_deref().filter(|name| !name.is_empty());
    check.some("namespace", own_namespace.filter(|_| kind.is_namespaced()), namespace);
    let instead = match kind {
        Kind::PlacementPolicy => {
            Some("remove it, and narrow the policy with spec.placementSelector")
        }
        Kind::PlacementQuota => Some("remove it, and narrow the quota with spec.namespace"),
        Kind::PlacementPriorityClass | Kind::WorkloadKind => Some("remove it"),
        _ => None,
    };
    if let Some(instead) = instead.filter(|_| own_namespace.is_some()) {
        let cause = format!("a {} has no namespace, and would apply to all of them", kind.name());
        check.fail("namespace", format!("{cause}: {instead}"));
    }
    check.some("labels", metadata.labels.as_ref(), labels);
}

pub(super) fn labels(check: &mut Check, labels: &Labels) {
    for (key, value) in labels {
        check.at(key, |check| {
            label_key(check, "", key);
            label_value(check, "", value);
        });
    }
}

pub(super) fn selector(check: &mut Check, selector: &LabelSelector) {
    check.some("matchLabels", selector.match_labels.as_ref(), labels);
    let terms = selector.match_expressions.as_deref().unwrap_or(&[]);
    check.each("matchExpressions", terms, |check, term| {
        let (operator, values) = (term.operator.as_str(), term.values.as_deref().unwrap_or(&[]));
        label_key(check, "key", &term.key);
        check.one_of("operator", operator, &["In", "NotIn", "Exists", "DoesNotExist"]);
        match (operator, values) {
            ("In" | "NotIn", []) => check.fail("values", format!("{operator} needs a value")),
            ("Exists" | "DoesNotExist", [_, ..]) => {
                check.fail("values", format!("{operator} takes no values"));
            }
            _ => check.each("values", values, |check, value| label_value(check, "", value)),
        }
    });
}

pub(super) fn taint(check: &mut Check, taint: &Taint) {
    label_key(check, "key", &taint.key);
    label_value(check, "value", taint.value.as_deref().unwrap_or_default());
    check.one_of("effect", &taint.effect, EFFECTS);
}

pub(super) fn toleration(check: &mut Check, toleration: &Toleration) {
    let [key, operator, value, effect] =
        [&toleration.key, &toleration.operator, &toleration.value, &toleration.effect]
            .map(|field| field.as_deref().unwrap_or_default());
    if !operator.is_empty() {
        check.one_of("operator", operator, &["Equal", "Exists"]);
    }
    if !key.is_empty() {
        label_key(check, "key", key);
    } else if operator != "Exists" {
        check.fail("operator", "must be Exists when there is no key");
    }
    if operator == "Exists" && !value.is_empty() {
        check.fail("value", "must be empty when the operator is Exists");
    }
    label_value(check, "value", value);
    if !effect.is_empty() {
        check.one_of("effect", effect, EFFECTS);
    }
    if toleration.toleration_seconds.is_some() && effect != NO_EXECUTE {
        check.fail("effect", "must be NoExecute when tolerationSeconds is set");
    }
}

pub(super) fn condition(check: &mut Check, condition: &Condition) {
    check.required("type", &condition.type_);
    check.one_of("status", &condition.status, &["True", "False", "Unknown"]);
}

pub(super) fn resources(check: &mut Check, list: &ResourceList) {
    for (name, &quantity) in list {
        check.at(name, |check| resource(check, name, quantity));
    }
}

pub(super) fn resource(check: &mut Check, name: &str, quantity: Quantity) {
    if let Some(meant) = misspelt_resource(name) {
        let mut error = FieldError::new(FieldPath::default(), format!("{name:?} is no resource"));
        error.suggestion = Some(meant.to_owned());
        check.push(error);
    } else if !matches!(name, CPU | MEMORY | PODS) && !is_label_key(name) {
        check.fail("", format!("{name:?} is no resource name, such as cpu or nvidia.com/gpu"));
    }
    if let Err(error) = Resources::amount(name, quantity) {
        check.fail("", error.message);
    }
}
