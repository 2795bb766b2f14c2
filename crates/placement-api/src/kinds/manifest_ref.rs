//! The name of one manifest within a share.

use serde_json::Value;

use super::resource::{is_default, parts};
use crate::ManifestId;

parts! {
    /// One of the manifests of a share.
    #[derive(Eq, PartialOrd, Ord, Hash)]
    pub struct ManifestRef {
        /// The API group, which is empty for the core group.
        #[serde(default, skip_serializing_if = "is_default")]
        pub group: String,
        /// The kind.
        pub kind: String,
        /// The name.
        pub name: String,
    }
}

impl ManifestRef {
    /// The manifest of this group, kind and name.
    pub fn new(group: &str, kind: &str, name: &str) -> Self {
        Self { group: group.to_owned(), kind: kind.to_owned(), name: name.to_owned() }
    }

    /// Its identity among the manifests of a namespace.
    pub fn within(&self, namespace: &str) -> ManifestId {
        let Self { group, kind, name } = self.clone();
        ManifestId { namespace: namespace.to_owned(), group, kind, name }
    }

    /// The identity of a whole object.
    pub fn of(object: &Value) -> Self {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let (group, _) = crate::manifest::split_api_version(text("/apiVersion"));
        Self::new(group, text("/kind"), text("/metadata/name"))
    }

    /// Whether it is one of Kubernetes' own Secrets.
    pub fn is_secret(&self) -> bool {
        self.group.is_empty() && self.kind == "Secret"
    }
}

impl From<&crate::ManifestId> for ManifestRef {
    fn from(id: &crate::ManifestId) -> Self {
        Self::new(&id.group, &id.kind, &id.name)
    }
}

impl std::fmt::Display for ManifestRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}
