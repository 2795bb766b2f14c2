//! The namespace that holds the content of shares, and the syncers' right to read that.

use std::collections::BTreeSet;

use berth_placement_api::layout::{CONTENT_NAMESPACE, SYNCER, target_namespace};
use serde_json::Value;

use crate::api::kinds::{CLUSTER_ROLE, NAMESPACE, ROLE_BINDING, SECRET};
use crate::api::{Api, side_by_side};
use crate::json::Parts;
use crate::rbac::{self, role, rule};
use crate::{Error, Notes, certificate};

/// A syncer may not list or watch, so it can read only the content whose name its own allocation tells it.
fn reader() -> Value {
    role(CONTENT_NAMESPACE, SYNCER, [rule(&["get"], SECRET)])
}

/// The namespace, and the role that each syncer has in it.
pub(crate) fn objects() -> [Value; 2] {
    [NAMESPACE.bare("", CONTENT_NAMESPACE), reader()]
}

/// Gives that role to the syncer of one target.
pub(crate) fn binding(target: &str) -> Value {
    let namespace = &target_namespace(target);
    rbac::binding(CONTENT_NAMESPACE, namespace, &reader(), &rbac::account(namespace, SYNCER))
}

/// The names of the targets that have joined, also if their SyncTargets were deleted.
///
/// They are read from the ClusterRoles that `join` makes, since no tenant can make such an object.
pub(crate) async fn joined_targets(api: &Api) -> Result<Vec<String>, Error> {
    let target = |role: &Value| {
        let name = role.text("/rules/0/resourceNames/0");
        (target_namespace(name) == role.name()).then(|| name.to_owned())
    };
    Ok(api.list(CLUSTER_ROLE, "", "").await?.iter().filter_map(target).collect())
}

/// Gives the role to each syncer that has joined and lacks it, as after the namespace was deleted.
pub(super) async fn admit_syncers(api: &Api, notes: Notes<'_>) -> Result<(), Error> {
    let present = api.list(ROLE_BINDING, CONTENT_NAMESPACE, "").await?;
    let present: BTreeSet<_> = present.iter().map(Parts::name).collect();
    let mut missing = Vec::new();
    for target in joined_targets(api).await? {
        let binding = binding(&target);
        if !present.contains(binding.name()) {
            let user = certificate::bound_user(api, binding.name()).await?;
            missing.extend(user.map(|it| certificate::twin(&binding, &it)));
            missing.push(binding);
        }
    }
    side_by_side(missing.chunks(1).map(|it| api.ensure(it, notes)).collect()).await.map(drop)
}
