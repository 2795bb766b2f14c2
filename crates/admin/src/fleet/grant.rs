//! On kcp, which workspaces may use the targets of this one.

use std::collections::{BTreeMap, BTreeSet};

use berth_hub::Hub;
use berth_placement_api::WorkspacePath;
use berth_placement_api::layout::workspace_user;
use berth_placement_api::names::CLUSTER_ANNOTATION;
use serde_json::{Value, json};

use crate::api::Api;
use crate::api::kinds::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, LOGICAL_CLUSTER, TARGET, WORKSPACE};
use crate::error::{if_allowed, or_unserved};
use crate::install::needs_kcp;
use crate::json::Parts;
use crate::{Error, Note, Notes, rbac};

/// The annotation of a grant that says by which name it was made. It is for people, and for `revoke`.
const GRANTEE_ANNOTATION: &str = "berth.dev/grantee";
/// The length of the names that kcp gives to logical clusters.
const CLUSTER_NAME_LENGTH: usize = 16;

fn role() -> Value {
    let entry = json!({"nonResourceURLs": ["/"], "verbs": ["access"]});
    rbac::role("", "berth-use-targets", [entry, rbac::rule(&["use"], TARGET)])
}

fn binding_name(cluster: &str) -> String {
    format!("berth-grant-{cluster}")
}

fn binding(tenant: &WorkspacePath, cluster: &str) -> Value {
    let user = rbac::user(&workspace_user(cluster));
    let mut binding = rbac::binding("", &binding_name(cluster), &role(), &user);
    binding["metadata"]["annotations"][GRANTEE_ANNOTATION] = tenant.as_str().into();
    binding
}

/// Lets a workspace, given by its path or its logical cluster, use the targets of the kubeconfig's.
///
/// The grant is to the logical cluster, so a workspace that is made again does not inherit it.
///
/// # Errors
/// If the hub is not kcp, or the user cannot find the logical cluster of the path.
pub async fn grant(hub: &Hub, tenant: &WorkspacePath, notes: Notes<'_>) -> Result<(), Error> {
    let api = provider(hub)?;
    api.list(TARGET, "", "").await?;
    let cluster = cluster_of(hub, tenant).await?.ok_or_else(|| {
        Error::Declined(format!(
            "cannot find the workspace {tenant}: give its whole path, as in root:shop, or if you may \
             not read it, its logical cluster, which `berth status` shows to its owner"
        ))
    })?;
    api.ensure(&[role(), binding(tenant, &cluster)], notes).await
}

/// Withdraws a [`grant`]. The controller then removes that workspace's workloads from these targets.
///
/// # Errors
/// If the hub is not kcp, or there is no such grant.
pub async fn revoke(hub: &Hub, tenant: &WorkspacePath, notes: Notes<'_>) -> Result<(), Error> {
    let api = provider(hub)?;
    let cluster = cluster_of(hub, tenant).await?;
    let name = cluster.as_deref().map(binding_name);
    let mut found = api.list(CLUSTER_ROLE_BINDING, "", "").await?;
    found.retain(|it| {
        it.annotation(GRANTEE_ANNOTATION) == Some(tenant.as_str())
            || Some(it.name()) == name.as_deref()
    });
    if found.is_empty() {
        return Err(Error::Declined(format!("{} has no grant to {tenant}", hub.workspace())));
    }
    for binding in &found {
        api.delete(binding, notes).await?;
    }
    if let (Some(cluster), Some(left)) = (cluster, if_allowed(Grants::read(&api).await)?)
        && left.allow(&cluster)
    {
        notes(Note::Warning(format!(
            "another ClusterRoleBinding still lets {tenant} use the targets"
        )));
    }
    Ok(())
}

fn provider(hub: &Hub) -> Result<Api, Error> {
    if hub.is_kcp() { Ok(Api::of(hub)) } else { Err(needs_kcp("workspaces to grant targets to")) }
}

/// The logical cluster of a path, if the user can find it out.
pub(crate) async fn cluster_of(hub: &Hub, path: &WorkspacePath) -> Result<Option<String>, Error> {
    let is_cluster = |name: &str| name.len() == CLUSTER_NAME_LENGTH && !name.contains(['-', ':']);
    if path.is_root() || is_cluster(path.as_str()) {
        return Ok(Some(path.to_string()));
    }
    if let Some((parent, name)) = path.as_str().rsplit_once(':') {
        let parent = Api::at(hub, &parent.parse().unwrap_or_default())?;
        if let Some(found) = if_allowed(or_unserved(parent.get(WORKSPACE, "", name).await))? {
            return Ok(found.and_then(|it| it["spec"]["cluster"].as_str().map(str::to_owned)));
        }
    }
    // The server sets this annotation, whatever the workspace's owner has written.
    let own = if_allowed(Api::at(hub, path)?.get(LOGICAL_CLUSTER, "", "cluster").await)?.flatten();
    Ok(own.and_then(|it| it.annotation(CLUSTER_ANNOTATION).map(str::to_owned)))
}

/// Whom the roles of a workspace let use its targets, by `grant` or otherwise.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Grants {
    pub(crate) everybody: bool,
    /// Logical clusters.
    pub(crate) tenants: BTreeSet<String>,
    /// For each binding of `grant`, the name by which it was made.
    pub(crate) grantees: BTreeMap<String, String>,
}

impl Grants {
    pub(crate) async fn read(api: &Api) -> Result<Self, Error> {
        let roles = api.list(CLUSTER_ROLE, "", "").await?;
        Ok(Self::of(&roles, &api.list(CLUSTER_ROLE_BINDING, "", "").await?))
    }

    pub(crate) fn allow(&self, cluster: &str) -> bool {
        self.everybody || self.tenants.contains(cluster)
    }

    /// A logical cluster, with the path that it had when it got its grant.
    pub(crate) fn describe(&self, cluster: &str) -> String {
        match self.grantees.get(&binding_name(cluster)).filter(|it| *it != cluster) {
            Some(path) => format!("{cluster} (granted as {path})"),
            None => cluster.to_owned(),
        }
    }

    /// A tenant needs both the use of the targets and entry to the workspace.
    fn of(roles: &[Value], bindings: &[Value]) -> Self {
        let has =
            |rule: &Value, field, word| rule.items(field).iter().any(|it| it == word || it == "*");
        let uses = Self::holders(roles, bindings, None, |rule| {
            has(rule, "/verbs", "use")
                && has(rule, "/apiGroups", TARGET.group())
                && has(rule, "/resources", TARGET.plural)
                && rule.items("/resourceNames").is_empty()
        });
        let enters = Self::holders(roles, bindings, Some("system:kcp:workspace:access"), |rule| {
            has(rule, "/verbs", "access") && has(rule, "/nonResourceURLs", "/")
        });
        let named = uses.tenants.union(&enters.tenants);
        let grantee = |it: &Value| {
            Some((it.name().to_owned(), it.annotation(GRANTEE_ANNOTATION)?.to_owned()))
        };
        Self {
            grantees: bindings.iter().filter_map(grantee).collect(),
            everybody: uses.everybody && enters.everybody,
            tenants: named.filter(|it| uses.allow(it) && enters.allow(it)).cloned().collect(),
        }
    }

    /// Those who hold a role with such a rule. kcp's built-in roles are in no list.
    fn holders(
        roles: &[Value],
        bindings: &[Value],
        built_in: Option<&str>,
        gives: impl Fn(&Value) -> bool,
    ) -> Self {
        let giving = roles.iter().filter(|role| role.items("/rules").iter().any(&gives));
        let giving: BTreeSet<_> =
            giving.map(Parts::name).chain(built_in).chain(["cluster-admin"]).collect();
        let bindings = bindings.iter().filter(|it| giving.contains(it.text("/roleRef/name")));
        let (mut holders, user_prefix) = (Self::default(), workspace_user(""));
        for subject in bindings.flat_map(|it| it.items("/subjects")) {
            let tenant = match (subject.text("/kind"), subject.text("/name")) {
                ("Group", "system:authenticated") => {
                    holders.everybody = true;
                    None
                }
                ("Group", name) => name.strip_prefix("system:cluster:"),
                ("User", name) => name.strip_prefix(&user_prefix),
                _ => None,
            };
            holders.tenants.extend(tenant.map(str::to_owned));
        }
        holders
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_is_read_back() {
        let grants = Grants::of(&[role()], &[binding(&"root:shop".parse().unwrap(), "abc")]);
        assert!(grants.allow("abc") && !grants.allow("other"));
    }

    #[test]
    fn use_without_entry_is_no_grant() {
        let bare = rbac::role("", "bare", [rbac::rule(&["use"], TARGET)]);
        let mut bindings = vec![rbac::binding("", "a", &bare, &rbac::group("system:cluster:abc"))];
        assert_eq!(Grants::of(std::slice::from_ref(&bare), &bindings), Grants::default());
        let access = CLUSTER_ROLE.bare("", "system:kcp:workspace:access");
        bindings.push(rbac::binding("", "b", &access, &rbac::group("system:authenticated")));
        let grants = Grants::of(&[bare], &bindings);
        assert!(grants.allow("abc") && !grants.everybody);
    }
}
