//! Near misses of Kubernetes' own kinds, groups and versions, which would count as objects that run no pods.

use berth_placement_api::{FieldError, FieldPath};
use serde_json::Value;

use crate::kinds::{GROUPS, Group};

/// The names that kubectl accepts on its command line.
const SHORT_NAMES: [(&str, &str); 12] = [
    ("cj", "CronJob"),
    ("cm", "ConfigMap"),
    ("crd", "CustomResourceDefinition"),
    ("deploy", "Deployment"),
    ("ds", "DaemonSet"),
    ("hpa", "HorizontalPodAutoscaler"),
    ("pdb", "PodDisruptionBudget"),
    ("pvc", "PersistentVolumeClaim"),
    ("rs", "ReplicaSet"),
    ("sa", "ServiceAccount"),
    ("sts", "StatefulSet"),
    ("svc", "Service"),
];

fn serves(group: &Group, version: &str) -> bool {
    let is_version = || {
        let digits = version.strip_prefix('v').unwrap_or_default();
        let digits = digits.replacen("alpha", "", 1).replacen("beta", "", 1);
        digits.parse::<u32>().is_ok()
    };
    group.versions.iter().any(|&known| if known == "*" { is_version() } else { known == version })
}

fn current_api_version(group: &Group) -> String {
    let version = group.versions[0];
    if group.name.is_empty() { version.to_owned() } else { format!("{}/{version}", group.name) }
}

/// Whether a group with a dot, which a CRD could define, is a slip for this one.
fn is_misspelt_as(group: &Group, written: &str) -> bool {
    match written.strip_suffix(".k8s.io") {
        Some(short) if group.name.split('.').next() == Some(short) => true,
        _ => group.name.contains('.') && distance(written, group.name, 1).is_some(),
    }
}

pub(super) fn check(object: &Value) -> Vec<FieldError> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|it| object[it].as_str().unwrap_or(""));
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let own = Group::named(group);
    if own.is_some_and(|it| it.kinds().any(|known| known == kind) && serves(it, version)) {
        return Vec::new();
    }
    let Some((home, meant)) = meant(group, own, kind) else { return Vec::new() };
    let error = |field, message, suggestion| {
        let mut error = FieldError::new(FieldPath::of(field), message);
        error.suggestion = Some(suggestion);
        error
    };
    let mut errors = Vec::new();
    if home.name != group || !serves(home, version) {
        let written: String = api_version.chars().take(LONGEST_NAME).collect();
        errors.push(error(
            "apiVersion",
            format!("{written:?} has no {meant}"),
            current_api_version(home),
        ));
    }
    if meant != kind {
        errors.push(error("kind", format!("unknown kind {kind:?}"), meant.to_owned()));
    }
    errors
}

const LONGEST_NAME: usize = 253;

/// The built-in kind that was meant, and its group.
fn meant(
    group: &str,
    own: Option<&'static Group>,
    kind: &str,
) -> Option<(&'static Group, &'static str)> {
    let own = own.or_else(|| GROUPS.iter().find(|it| is_misspelt_as(it, group)));
    // The group of a CRD has a dot, so every other one can only be Kubernetes' own.
    let is_reserved = !group.contains('.');
    if own.is_none() && !is_reserved {
        return None;
    }
    let short = SHORT_NAMES.iter().find(|(short, _)| short.eq_ignore_ascii_case(kind));
    let kind = short.map_or(kind, |&(_, long)| long);
    let candidates = own.into_iter().chain(&GROUPS).flat_map(|home| {
        // A group with a dot gains kinds, and a new one may resemble a kind of another group.
        let is_open = is_reserved || own.is_some_and(|it| it.name == home.name);
        home.kinds().filter_map(move |known| {
            let most = if is_open { 1 + usize::from(known.len() > 5) } else { 0 };
            Some((distance(kind, known, most)?, home, known))
        })
    });
    candidates.min_by_key(|&(distance, ..)| distance).map(|(_, home, known)| (home, known))
}

/// The edits between two names, whatever their case, if they are at most `most`.
pub(super) fn distance(written: &str, known: &str, most: usize) -> Option<usize> {
    if written.len().abs_diff(known.len()) > most {
        return None;
    }
    let distance = strsim::osa_distance(&written.to_lowercase(), &known.to_lowercase());
    (distance <= most).then_some(distance)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_group_that_is_known_to_run_no_pods_is_checked() {
        let suggested = |api_version: &str, kind: &str| -> Vec<String> {
            let errors = check(&json!({"apiVersion": api_version, "kind": kind}));
            errors.into_iter().filter_map(|error| error.suggestion).collect()
        };
        assert_eq!(suggested("authorization.k8s.io/v1", "Role"), ["rbac.authorization.k8s.io/v1"]);
        assert_eq!(suggested("flowcontrol.apiserver.k8s.io/v1", "FlowShema"), ["FlowSchema"]);
        assert_eq!(suggested("v1", "DeviceTaintRule"), ["resource.k8s.io/v1"]);
        for group in &GROUPS {
            for kind in group.kinds() {
                assert!(suggested(&current_api_version(group), kind).is_empty(), "{kind}");
            }
        }
    }
}
