//! Permission claims, and the labels by which a virtual workspace finds what it may show.

use std::collections::BTreeMap;

use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use crate::json::{Lenient, digest};
use crate::kinds::{BINDINGS, Resource};
use crate::store::{Cluster, Stored, World, selector};

pub(crate) const LABEL_PREFIX: &str = "claimed.internal.apis.kcp.io/";

/// The resource that a claim names.
pub(crate) fn resource(claim: &Value) -> Resource<'_> {
    (claim["group"].text(), claim["resource"].text())
}

/// The resource by which another is claimed: one claim serves both kinds of Event.
pub(crate) fn claimed_as(resource: Resource) -> Resource {
    if resource == ("events.k8s.io", "events") { ("", "events") } else { resource }
}

pub(crate) fn same(one: &Value, other: &Value) -> bool {
    resource(one) == resource(other) && one["identityHash"].text() == other["identityHash"].text()
}

/// An export's claim on a resource.
pub(crate) fn asked<'a>(export: &'a Stored, wanted: Resource) -> Option<&'a Value> {
    let claims = export.spec()["permissionClaims"].items();
    claims.iter().find(|claim| resource(claim) == claimed_as(wanted))
}

/// The claims that a binding accepts.
pub(crate) fn accepted(binding: &Stored) -> impl Iterator<Item = &Value> {
    binding.spec()["permissionClaims"].items().iter().filter(|claim| claim["state"] == "Accepted")
}

/// Whether both lists of verbs allow one. They are compared literally: `*` and `get` have nothing in common.
pub(crate) fn allows(asked: &Value, accepted: &Value, verb: &str) -> bool {
    let both = |verb: &str| {
        [asked, accepted].iter().all(|claim| claim["verbs"].items().contains(&verb.into()))
    };
    same(asked, accepted) && (both(verb) || both("*"))
}

/// Whether an accepted claim's selector covers an object with these labels.
pub(crate) fn covers(claim: &Value, labels: &BTreeMap<String, String>) -> bool {
    claim["selector"]["matchAll"] == true
        || selector::from_json(&claim["selector"])
            .is_some_and(|found: Selector| found.matches(labels))
}

/// The label of the objects that an export has under a claim. With no claim, that of its own bindings.
pub(crate) fn label(export: &Stored, claim: Option<&Value>) -> (String, String) {
    let value = claim.map_or_else(
        || digest(&[]),
        |claim| digest(&[resource(claim).0, resource(claim).1, claim["identityHash"].text()]),
    );
    let key = digest(&[&export.cluster, &export.key.name]);
    (format!("{LABEL_PREFIX}{}", &key[..38]), value[..38].to_owned())
}

/// The claim labels that an object should have.
pub(crate) fn labels(
    world: &World,
    cluster: &Cluster,
    kind: Resource,
    object: &Value,
) -> BTreeMap<String, String> {
    let mut labels = BTreeMap::new();
    if kind == BINDINGS {
        let export = world.export(cluster, &object["spec"]["reference"]["export"]);
        labels.extend(export.map(|export| label(export, None)));
    }
    for binding in cluster.all(BINDINGS) {
        for claim in accepted(binding).filter(|claim| resource(claim) == claimed_as(kind)) {
            if covers(claim, &object["metadata"]["labels"].strings()) {
                labels.extend(world.export_of(binding).map(|export| label(export, Some(claim))));
            }
        }
    }
    labels
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn verbs_are_intersected_literally() {
        let claim = |verbs: &[&str]| json!({"resource": "secrets", "verbs": verbs});
        assert!(allows(&claim(&["get", "list"]), &claim(&["get"]), "get"));
        assert!(!allows(&claim(&["get", "list"]), &claim(&["get"]), "list"));
        assert!(!allows(&claim(&["*"]), &claim(&["get"]), "get"));
        assert!(allows(&claim(&["*"]), &claim(&["*"]), "get"));
    }
}
