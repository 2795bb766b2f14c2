//! What an API binding says of a workspace's part in an export.

use berth_control::Resource;
use serde_json::{Value, json};

use crate::kinds::{Export, is_claimed, label, plural};

/// The facts of one API binding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Terms {
    pub(crate) uid: String,
    /// Whether the export's own kinds are served.
    pub(crate) bound: bool,
    /// The claimed resources whose objects are all to be seen.
    pub(crate) claims: Vec<Resource>,
    pub(crate) leaving: bool,
}

impl Terms {
    pub(crate) fn read(export: Export, binding: &Value) -> Self {
        let in_force =
            |resource: &Resource| is_claimed(*resource) && claim(binding, *resource).is_some();
        Self {
            uid: text(binding, "uid").to_owned(),
            bound: binding["status"]["phase"] == "Bound",
            claims: export.resources().iter().copied().filter(in_force).collect(),
            leaving: is_terminating(binding),
        }
    }

    /// Whether every object of this resource is to be seen.
    pub(crate) fn shows(&self, resource: Resource) -> bool {
        self.bound && (!is_claimed(resource) || self.claims.contains(&resource))
    }
}

/// The accepted claim of a resource.
pub(crate) fn accepted(binding: &Value, resource: Resource) -> Option<&Value> {
    let mut claims = binding["spec"]["permissionClaims"].as_array()?.iter();
    claims.find(|claim| claim["resource"] == plural(resource) && claim["state"] == "Accepted")
}

/// The same, once it is applied. Until then kcp is still labelling the objects that it covers.
fn claim(binding: &Value, resource: Resource) -> Option<&Value> {
    let applied = binding["status"]["appliedPermissionClaims"].as_array()?;
    let same = |one: &Value, other: &Value| {
        ["group", "resource", "identityHash"].iter().all(|field| {
            one[field].as_str().unwrap_or_default() == other[field].as_str().unwrap_or_default()
        })
    };
    accepted(binding, resource).filter(|claim| applied.iter().any(|other| same(claim, other)))
}

/// Whether a 404 for a claimed object proves anything: a selector that is narrower than berth's hides some.
pub(crate) fn hides_nothing(binding: &Value, resource: Resource) -> bool {
    let covers = |selector: &Value| {
        let own = label(resource)
            .is_some_and(|(key, value)| selector["matchLabels"] == json!({key: value}));
        selector["matchAll"] == true || (own && selector["matchExpressions"][0].is_null())
    };
    !is_terminating(binding)
        && claim(binding, resource).is_some_and(|claim| covers(&claim["selector"]))
}

/// A field of an object's metadata.
pub(crate) fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

pub(crate) fn is_terminating(object: &Value) -> bool {
    !text(object, "deletionTimestamp").is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn binding(resource: &str, selector: &Value, applied_identity: &str) -> Value {
        json!({
            "spec": {"permissionClaims": [{"resource": resource, "group": "", "state": "Accepted", "selector": selector}]},
            "status": {"appliedPermissionClaims": [{"resource": resource, "identityHash": applied_identity}]},
        })
    }

    #[test]
    fn absence_counts_only_under_a_claim_that_covers_all_of_berths_objects() {
        let (all, own) =
            (json!({"matchAll": true}), json!({"matchLabels": {"berth.dev/secret": "source"}}));
        let narrow = json!({"matchLabels": {"berth.dev/secret": "source", "team": "a"}});
        let secrets = |selector| hides_nothing(&binding("secrets", selector, ""), Resource::Secret);
        assert_eq!([&all, &own, &narrow].map(secrets), [true, true, false]);
        let workspaces =
            |selector| hides_nothing(&binding("workspaces", selector, ""), Resource::Workspace);
        assert_eq!([&all, &own].map(workspaces), [true, false]);
        assert!(!hides_nothing(&binding("workspaces", &all, "other"), Resource::Workspace));
    }
}
