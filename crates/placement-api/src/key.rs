//! Identities. Each includes the workspace, and sorts in the order that output is listed in.

mod text;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use self::text::Text;
use crate::ObjectMeta;
use crate::names::DEFAULT_NAMESPACE;

const ROOT: &str = "root";
const LONGEST_PATH: usize = 1024;

/// The path of a kcp workspace, such as `root:fleet:eu`. A plain Kubernetes hub is `root`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct WorkspacePath(Text);

/// A text that is no workspace path.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is no workspace path: write names of lower-case letters, digits and '-', \
     joined by ':', as in root:fleet:eu"
)]
pub struct PathError(String);

impl WorkspacePath {
    /// The top of the tree.
    pub fn root() -> Self {
        Self(ROOT.into())
    }

    /// Whether this is `root`.
    pub fn is_root(&self) -> bool {
        self.as_str() == ROOT
    }

    /// The path as it is written.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The path of the child with this name.
    ///
    /// # Errors
    /// If no workspace can have that name.
    pub fn child(&self, name: &str) -> Result<Self, PathError> {
        if name.contains(':') {
            return Err(PathError(name.to_owned()));
        }
        let path = [self.as_str(), name].join(":");
        if path.len() <= LONGEST_PATH && crate::validate::is_dns_label(name) {
            Ok(Self(path.into()))
        } else {
            path.parse()
        }
    }

    /// Whether this is `ancestor` or lies below it.
    pub fn is_under(&self, ancestor: &Self) -> bool {
        self.0.strip_prefix(&*ancestor.0).is_some_and(|r| r.is_empty() || r.starts_with(':'))
    }

    /// The paths from the top of the tree down to this one.
    pub fn lineage(&self) -> impl Iterator<Item = &str> {
        self.0.match_indices(':').map(|(end, _)| &self.0[..end]).chain([self.as_str()])
    }
}

impl Default for WorkspacePath {
    fn default() -> Self {
        Self::root()
    }
}

impl std::borrow::Borrow<str> for WorkspacePath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl FromStr for WorkspacePath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        if text.len() <= LONGEST_PATH && text.split(':').all(crate::validate::is_dns_label) {
            Ok(Self(text.into()))
        } else {
            Err(PathError(text.chars().take(LONGEST_PATH).collect()))
        }
    }
}

impl TryFrom<String> for WorkspacePath {
    type Error = PathError;

    fn try_from(text: String) -> Result<Self, PathError> {
        text.parse()
    }
}

impl fmt::Display for WorkspacePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl JsonSchema for WorkspacePath {
    fn schema_name() -> Cow<'static, str> {
        "WorkspacePath".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": LONGEST_PATH,
            "pattern": "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$",
        })
    }
}

/// The identity of a SyncTarget. It prints as `name` in `root`, and else as `workspace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct TargetKey {
    /// The workspace that the target is registered in.
    pub workspace: WorkspacePath,
    /// The name of the SyncTarget.
    pub name: Arc<str>,
}

impl TargetKey {
    /// The target of this name in this workspace.
    pub fn new(workspace: &WorkspacePath, name: &str) -> Self {
        Self { workspace: workspace.clone(), name: name.into() }
    }
}

impl fmt::Display for TargetKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.workspace.is_root() {
            write!(f, "{}/", self.workspace)?;
        }
        f.write_str(&self.name)
    }
}

/// The identity of a WorkloadPlacement. It prints as `namespace/name`, after any workspace but `root`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct PlacementKey {
    /// The tenant's workspace.
    pub workspace: WorkspacePath,
    /// The namespace of the WorkloadPlacement.
    pub namespace: Arc<str>,
    /// Its name.
    pub name: Arc<str>,
}

impl PlacementKey {
    /// The placement of this name in this workspace and namespace.
    pub fn new(workspace: &WorkspacePath, namespace: &str, name: &str) -> Self {
        Self { workspace: workspace.clone(), namespace: namespace.into(), name: name.into() }
    }

    /// The placement with the namespace and the name of this metadata.
    pub fn of(workspace: &WorkspacePath, metadata: &ObjectMeta) -> Self {
        Self::new(workspace, namespace_of(metadata), metadata.name.as_deref().unwrap_or_default())
    }
}

impl fmt::Display for PlacementKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.workspace.is_root() {
            write!(f, "{}/", self.workspace)?;
        }
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub(crate) fn namespace_of(metadata: &ObjectMeta) -> &str {
    metadata.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_NAMESPACE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> WorkspacePath {
        text.parse().unwrap()
    }

    #[test]
    fn a_name_that_only_starts_alike_is_not_below() {
        assert!(path("root:bank:cards").is_under(&path("root:bank")));
        assert!(path("root:bank").is_under(&path("root:bank")));
        assert!(!path("root:bankers").is_under(&path("root:bank")));
    }

    #[test]
    fn the_lineage_runs_from_the_top() {
        assert_eq!(path("root:a:b").lineage().collect::<Vec<_>>(), ["root", "root:a", "root:a:b"]);
    }

    #[test]
    fn malformed_paths_are_refused() {
        for text in ["", "root:", ":a", "root::a", "root/a", "Root", "root:-a"] {
            assert!(text.parse::<WorkspacePath>().is_err(), "{text}");
        }
        assert!(path("root").child("a:b").is_err());
    }
}
