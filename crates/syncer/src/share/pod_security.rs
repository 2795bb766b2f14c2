//! Holds a target's Pod Security level in namespaces that berth may not label.
//!
//! The member's own admission is asked: each pod that a manifest describes is created in a dry run, in an empty
//! namespace that enforces the level.

use berth_placement_api::PodSecurity;
use berth_placement_api::layout::POD_SECURITY_PREFIX;
use serde_json::{Value, json};

use super::namespace::{ENFORCE, Namespace};
use super::{Cause, Item, pod_templates};
use crate::client::{items, text};

/// The fields that refer to other objects or that depend on those. The standards do not read them.
const REFERENCES: [&str; 9] = [
    "serviceAccount",
    "serviceAccountName",
    "priorityClassName",
    "priority",
    "preemptionPolicy",
    "runtimeClassName",
    "overhead",
    "volumeMounts",
    "volumeDevices",
];

/// The target's level, if a namespace does not enforce that or a stricter one itself.
pub(crate) fn unenforced(namespace: &Namespace, level: PodSecurity) -> Option<PodSecurity> {
    let enforced =
        serde_json::from_value(json!(namespace.level)).unwrap_or(PodSecurity::Privileged);
    (enforced < level).then_some(level)
}

/// The namespace for the dry runs at one level.
pub(crate) fn namespace(level: PodSecurity) -> Value {
    let level = json!(level);
    let name = format!("{POD_SECURITY_PREFIX}{}", text(&level));
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {ENFORCE: level}}})
}

/// The pods of a manifest, made fit to be created where none of the objects that they refer to is.
pub(crate) fn trial_pods(item: &Item) -> Vec<Value> {
    let manifest = item.manifest();
    let without_references = |value: &Value| {
        let mut fields = value.as_object().cloned().unwrap_or_default();
        fields.retain(|field, _| !REFERENCES.contains(&field.as_str()));
        fields
    };
    let pod = |(metadata, given): (&Value, &Value)| {
        let mut spec = without_references(given);
        for list in ["containers", "initContainers"] {
            // An operator fills in what a custom object's template leaves out.
            let container = |(index, given): (usize, &Value)| {
                let mut container = without_references(given);
                let name = format!("{}-{index}", list.to_lowercase());
                container.entry("name").or_insert(name.into());
                container.entry("image").or_insert("unnamed".into());
                Value::Object(container)
            };
            spec.insert(
                list.to_owned(),
                items(&given[list]).iter().enumerate().map(container).collect(),
            );
        }
        let mut spec = Value::Object(spec);
        if items(&spec["containers"]).is_empty() {
            spec["containers"] = json!([{"name": "unnamed", "image": "unnamed", "securityContext": {
                "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
            }}]);
        }
        json!({"apiVersion": "v1", "kind": "Pod", "spec": spec, "metadata": {
            "name": "trial", "labels": metadata["labels"], "annotations": metadata["annotations"],
        }})
    };
    pod_templates::all(&item.id, &manifest).into_iter().map(pod).collect()
}

/// What the member's refusal of a trial pod means for its manifest.
pub(crate) fn verdict(refusal: &str) -> Option<Cause> {
    let cause = refusal.strip_prefix("pods \"trial\" is forbidden: ");
    // These are checked after Pod Security.
    let later = ["exceeded quota", "failed quota", "ValidatingAdmissionPolicy"];
    match cause {
        Some(cause) if cause.starts_with("violates PodSecurity") => Some(Cause::new(
            "Forbidden",
            format!("the target's podSecurity holds in shared namespaces too, and its pod {cause}"),
        )),
        Some(cause) if later.iter().any(|words| cause.starts_with(words)) => None,
        _ => Some(Cause::new(
            "Invalid",
            format!("its pod cannot be checked against the target's podSecurity: {refusal}"),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_is_trusted_only_with_a_level_as_strict() {
        let needs_check = |level: &str| {
            let namespace = Namespace { level: level.to_owned(), ..Namespace::default() };
            unenforced(&namespace, PodSecurity::Baseline).is_some()
        };
        let levels = ["", "privileged", "baseline", "restricted"];
        assert_eq!(levels.map(needs_check), [true, true, false, false]);
    }

    #[test]
    fn a_custom_object_has_a_pod_wherever_it_lists_containers() {
        let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": {
            "hostPID": true, "serviceAccountName": "own", "containers": [{"name": "main", "volumeMounts": [{}]}]}});
        let item = Item::new(json!({"apiVersion": "example.com/v1", "kind": "Cluster",
            "spec": {"groups": [{"template": template}], "storage": {"containers": ["bucket"]}}}));
        let [pod] = &trial_pods(&item)[..] else { panic!() };
        let containers = json!([{"name": "main", "image": "unnamed"}]);
        assert_eq!(
            pod["spec"],
            json!({"hostPID": true, "containers": containers, "initContainers": []})
        );
        assert_eq!(pod["metadata"]["labels"]["a"], "b");
    }
}
