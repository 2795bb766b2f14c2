//! Whom the roles of a workspace let use its targets, by `grant` or otherwise.

use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::WorkspacePath;
use berth_placement_api::grant::{
    CLUSTER_GROUP_PREFIX, PATH_GROUP_PREFIX, SUBTREE_GROUP_PREFIX, USER_PREFIX,
};
use serde_json::Value;

use super::grantee::{GRANTEE_ANNOTATION, binding_name};
use crate::Error;
use crate::api::Api;
use crate::api::kinds::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, TARGET};
use crate::json::Parts;

/// A tenant needs both the use of the targets and entry to the workspace.
#[derive(Debug, Default)]
pub(crate) struct Grants {
    uses: BTreeSet<Subject>,
    enters: BTreeSet<Subject>,
    /// For each binding of `grant`, the name by which it was made.
    grantees: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Everybody,
    Subtree(String),
    Path(String),
    Cluster(String),
}

impl Grants {
    pub(crate) async fn read(api: &Api) -> Result<Self, Error> {
        let roles = api.list(CLUSTER_ROLE, "", "").await?;
        Ok(Self::of(&roles, &api.list(CLUSTER_ROLE_BINDING, "", "").await?))
    }

    pub(super) fn of(roles: &[Value], bindings: &[Value]) -> Self {
        let has =
            |rule: &Value, field, word| rule.items(field).iter().any(|it| it == word || it == "*");
        let uses = holders(roles, bindings, None, |rule| {
            has(rule, "/verbs", "use")
                && has(rule, "/apiGroups", TARGET.group())
                && has(rule, "/resources", TARGET.plural)
                && rule.items("/resourceNames").is_empty()
        });
        let enters = holders(roles, bindings, Some("system:kcp:workspace:access"), |rule| {
            has(rule, "/verbs", "access") && has(rule, "/nonResourceURLs", "/")
        });
        let grantee = |it: &Value| {
            Some((it.name().to_owned(), it.annotation(GRANTEE_ANNOTATION)?.to_owned()))
        };
        Self { uses, enters, grantees: bindings.iter().filter_map(grantee).collect() }
    }

    #[cfg(test)]
    pub(crate) fn to_clusters(clusters: &[&str]) -> Self {
        let all: BTreeSet<_> = clusters.iter().map(|it| Subject::Cluster((*it).into())).collect();
        Self { uses: all.clone(), enters: all, grantees: BTreeMap::new() }
    }

    pub(crate) fn are_for_everybody(&self) -> bool {
        self.cover(&[Subject::Everybody])
    }

    /// Whether they let a workspace in, of which the logical cluster may be unknown.
    pub(crate) fn allow(&self, cluster: Option<&str>, path: &WorkspacePath) -> bool {
        let mut names = vec![Subject::Everybody, Subject::Path(path.to_string())];
        names.extend(cluster.map(|it| Subject::Cluster(it.to_owned())));
        names.extend(path.lineage().map(|it| Subject::Subtree(it.to_owned())));
        self.cover(&names)
    }

    /// Each grant in words. `path_of` gives the present path of a logical cluster.
    pub(crate) fn describe(&self, path_of: impl Fn(&str) -> Option<String>) -> Vec<String> {
        if self.are_for_everybody() {
            return vec!["everybody".to_owned()];
        }
        let named = self.uses.union(&self.enters);
        let in_force = named.filter(|it| self.cover(&[Subject::Everybody, (*it).clone()]));
        let words = |subject: &Subject| match subject {
            Subject::Everybody => None,
            Subject::Subtree(path) => Some(format!("{path} and below")),
            Subject::Path(path) => Some(path.clone()),
            Subject::Cluster(cluster) => Some(path_of(cluster).unwrap_or_else(|| {
                match self.grantees.get(&binding_name(cluster)).filter(|it| *it != cluster) {
                    Some(path) => format!("{cluster} (granted as {path})"),
                    None => cluster.clone(),
                }
            })),
        };
        in_force.filter_map(words).collect()
    }

    fn cover(&self, names: &[Subject]) -> bool {
        [&self.uses, &self.enters].iter().all(|held| names.iter().any(|it| held.contains(it)))
    }
}

/// Those who hold a role with such a rule. kcp's built-in roles are in no list.
fn holders(
    roles: &[Value],
    bindings: &[Value],
    built_in: Option<&str>,
    gives: impl Fn(&Value) -> bool,
) -> BTreeSet<Subject> {
    let giving = roles.iter().filter(|role| role.items("/rules").iter().any(&gives));
    let giving: BTreeSet<_> =
        giving.map(Parts::name).chain(built_in).chain(["cluster-admin"]).collect();
    let bindings = bindings.iter().filter(|it| giving.contains(it.text("/roleRef/name")));
    bindings.flat_map(|it| it.items("/subjects")).filter_map(Subject::of).collect()
}

impl Subject {
    fn of(subject: &Value) -> Option<Self> {
        let name = subject.text("/name");
        let after = |prefix| name.strip_prefix(prefix).map(str::to_owned);
        match subject.text("/kind") {
            "User" => after(USER_PREFIX).map(Self::Cluster),
            "Group" if name == "system:authenticated" => Some(Self::Everybody),
            "Group" => (after(CLUSTER_GROUP_PREFIX).map(Self::Cluster))
                .or_else(|| after(PATH_GROUP_PREFIX).map(Self::Path))
                .or_else(|| after(SUBTREE_GROUP_PREFIX).map(Self::Subtree)),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::grantee::Grantee;
    use super::super::role;
    use super::*;
    use crate::rbac;

    fn path(text: &str) -> WorkspacePath {
        text.parse().unwrap()
    }

    #[test]
    fn each_form_of_grant_is_read_back() {
        let all = [
            Grantee::Cluster("abc".into(), path("root:shop")),
            Grantee::Path(path("root:lab")),
            Grantee::Subtree(path("root:org")),
        ];
        let grants = Grants::of(&[role()], &all.map(|it| it.binding()));
        assert!(grants.allow(Some("abc"), &path("root:any")));
        for (tenant, is_allowed) in [
            ("root:shop", false),
            ("root:lab", true),
            ("root:lab:child", false),
            ("root:org", true),
            ("root:org:child", true),
            ("root:organ", false),
        ] {
            assert_eq!(grants.allow(Some("other"), &path(tenant)), is_allowed, "{tenant}");
        }
        let words = ["root:org and below", "root:lab", "abc (granted as root:shop)"];
        assert_eq!(grants.describe(|_| None), words);
    }

    #[test]
    fn use_without_entry_is_no_grant() {
        let bare = rbac::role("", "bare", [rbac::rule(&["use"], TARGET)]);
        let mut bindings = vec![rbac::binding("", "a", &bare, &rbac::group("system:cluster:abc"))];
        let shop = path("root:shop");
        assert!(!Grants::of(std::slice::from_ref(&bare), &bindings).allow(Some("abc"), &shop));
        let access = CLUSTER_ROLE.bare("", "system:kcp:workspace:access");
        bindings.push(rbac::binding("", "b", &access, &rbac::group("system:authenticated")));
        let grants = Grants::of(&[bare], &bindings);
        assert!(grants.allow(Some("abc"), &shop) && !grants.are_for_everybody());
    }
}
