//! The life of an APIBinding.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Step, condition};
use crate::claims;
use crate::json::Lenient;
use crate::kinds::{CRDS, SCHEMAS};
use crate::store::{Bound, Cluster, Stored, World};

const FINALIZER: &str = "apis.kcp.io/apibinding-finalizer";

pub(super) fn steps(world: &World, cluster: &Cluster, binding: &Stored) -> Vec<Step> {
    if binding.is_deleting() {
        return unbind(cluster, binding);
    }
    if let Some(step) = Step::finalizer(binding, FINALIZER, true) {
        return vec![step];
    }
    let Some(export) = world.export_of(binding) else {
        let conditions = ["Ready", "APIExportValid"]
            .map(|name| condition(binding, name, Some("APIExportNotFound")));
        return Step::status(binding, &json!({"conditions": conditions})).into_iter().collect();
    };
    let Some(identity) = export.status()["identityHash"].as_str() else { return Vec::new() };
    let started = json!({"phase": "Binding", "apiExportClusterName": export.cluster});
    if binding.status()["phase"].is_null() {
        return Step::status(binding, &started).into_iter().collect();
    }

    let (mut steps, mut problem) = (Vec::new(), None);
    for resource in export.spec()["resources"].items() {
        let (group, name) = (resource["group"].text(), resource["name"].text());
        let schema = world
            .clusters
            .get(&export.cluster)
            .and_then(|home| home.get(SCHEMAS, resource["schema"].text()));
        let bound = cluster.bound((group, name));
        let taken = bound.map_or_else(
            || cluster.get(CRDS, &format!("{name}.{group}")).is_some_and(|crd| !crd.is_system()),
            |bound| bound.binding != binding.key.name,
        );
        match schema {
            None => problem = Some("APIResourceSchemaInvalid"),
            Some(_) if taken => problem = Some("NamingConflicts"),
            Some(schema)
                if bound.is_some_and(|bound| {
                    bound.schema["metadata"]["uid"] == schema.metadata()["uid"]
                }) => {}
            Some(schema) => {
                let (binding, schema) = (binding.key.name.clone(), Arc::new(schema.object.clone()));
                steps.push(Step::Bind {
                    cluster: cluster.name.clone(),
                    bound: Bound { binding, identity: identity.into(), schema },
                });
            }
        }
    }
    if steps.is_empty() {
        steps.extend(Step::status(binding, &status(cluster, binding, export, problem)));
    }
    steps
}

fn status(cluster: &Cluster, binding: &Stored, export: &Stored, problem: Option<&str>) -> Value {
    let resources = brought(cluster, binding).map(|((group, resource), bound)| {
        let metadata = &bound.schema["metadata"];
        let schema = json!({"name": metadata["name"], "UID": metadata["uid"], "identityHash": bound.identity});
        json!({"group": group, "resource": resource, "schema": schema})
    });
    let asked = &export.spec()["permissionClaims"];
    let (applied, unasked): (Vec<&Value>, Vec<&Value>) = claims::accepted(binding)
        .partition(|claim| asked.items().iter().any(|asked| claims::same(asked, claim)));
    let initial = problem.filter(|_| binding.status()["phase"] != "Bound");
    let conditions = [
        ("Ready", initial),
        ("APIExportValid", None),
        ("BindingUpToDate", problem),
        ("InitialBindingCompleted", initial),
        ("PermissionClaimsApplied", None),
        ("PermissionClaimsValid", (!unasked.is_empty()).then_some("InvalidPermissionClaims")),
    ];
    json!({
        "phase": if initial.is_none() { "Bound" } else { "Binding" },
        "apiExportClusterName": export.cluster,
        "boundResources": resources.collect::<Vec<_>>(),
        "exportPermissionClaims": asked,
        "appliedPermissionClaims": applied,
        "conditions": conditions.map(|(name, problem)| condition(binding, name, problem)),
    })
}

/// Deletes the objects of the bound kinds, waits for their finalizers, and only then takes the kinds away.
fn unbind(cluster: &Cluster, binding: &Stored) -> Vec<Step> {
    let resources: Vec<&(String, String)> =
        brought(cluster, binding).map(|(resource, _)| resource).collect();
    let objects: Vec<&Stored> =
        resources.iter().flat_map(|(group, name)| cluster.all((group, name))).collect();
    if !objects.is_empty() {
        objects.into_iter().filter_map(Step::delete).collect()
    } else if resources.is_empty() {
        Step::finalizer(binding, FINALIZER, false).into_iter().collect()
    } else {
        resources
            .into_iter()
            .map(|resource| Step::Unbind {
                cluster: cluster.name.clone(),
                resource: resource.clone(),
            })
            .collect()
    }
}

/// The kinds that a binding has brought.
fn brought<'a>(
    cluster: &'a Cluster,
    binding: &'a Stored,
) -> impl Iterator<Item = (&'a (String, String), &'a Bound)> {
    cluster.bound.iter().filter(|(_, bound)| bound.binding == binding.key.name)
}
