//! The pod templates in a manifest.

use berth_placement_api::ManifestRef;
use serde_json::{Map, Value};

use super::Role;
use crate::client::items;

/// The template of one of Kubernetes' own workloads. A Pod is its own.
pub(crate) fn of_workload(role: Role, manifest: &Value) -> Option<&Value> {
    match role {
        Role::Pod => Some(manifest),
        Role::CronJob => manifest.pointer("/spec/jobTemplate/spec/template"),
        _ => manifest.pointer("/spec/template").filter(|_| role.has_pods()),
    }
}

/// The metadata and the spec of each pod that a manifest describes.
///
/// In a custom object, that is whatever has a list of containers, at any depth.
pub(crate) fn all<'a>(id: &ManifestRef, manifest: &'a Value) -> Vec<(&'a Value, &'a Value)> {
    if !berth_manifests::may_hide_pods(&id.group, &id.kind) {
        let template = of_workload(Role::of(id), manifest);
        return template.map(|it| (&it["metadata"], &it["spec"])).into_iter().collect();
    }
    let is_container = |it: &Value| it["name"].is_string() || it["image"].is_string();
    let (mut found, mut next) = (Vec::new(), vec![(&Value::Null, &manifest["spec"])]);
    while let Some((metadata, value)) = next.pop() {
        if ["containers", "initContainers"]
            .iter()
            .any(|it| items(&value[it]).iter().any(is_container))
        {
            found.push((metadata, value));
        }
        let children = value.as_object().into_iter().flat_map(Map::values).chain(items(value));
        next.extend(children.map(|child| (&value["metadata"], child)));
    }
    found
}
