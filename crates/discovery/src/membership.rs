//! What an API binding says of a workspace's part in an export.

use berth_control::Resource;
use serde_json::Value;

use crate::kinds::{Export, is_claimed, plural};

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
        let lists = |claims: &Value, resource, accepted: fn(&Value) -> bool| {
            let mut claims = claims.as_array().into_iter().flatten();
            claims.any(|claim| claim["resource"] == plural(resource) && accepted(claim))
        };
        // Until a claim is applied, kcp is still labelling the objects that it covers.
        let in_force = |resource: &Resource| {
            is_claimed(*resource)
                && lists(&binding["spec"]["permissionClaims"], *resource, |claim| {
                    claim["state"] == "Accepted"
                })
                && lists(&binding["status"]["appliedPermissionClaims"], *resource, |_| true)
        };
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

/// A field of an object's metadata.
pub(crate) fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

pub(crate) fn is_terminating(object: &Value) -> bool {
    !text(object, "deletionTimestamp").is_empty()
}
