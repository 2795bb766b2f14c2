//! Other people's objects, which berth places and does not own.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::{FieldError, FieldPath};

/// A Kubernetes object of any kind, known to have an `apiVersion`, a `kind` and a name.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest(Arc<(ManifestId, Value)>);

/// The identity of a manifest within a workspace. It prints as `Deployment web`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ManifestId {
    /// Its namespace, or the one that it was read into. A cluster-scoped kind ignores it.
    pub namespace: String,
    /// The API group, which is empty for the core group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The name.
    pub name: String,
}

impl Manifest {
    /// Takes a whole object, which belongs to `namespace` unless it names its own.
    ///
    /// # Errors
    /// If it lacks a text for `apiVersion`, `kind` or `metadata.name`.
    pub fn new(object: Value, namespace: &str) -> Result<Self, FieldError> {
        let text = |field: &str| match field.split('.').fold(&object, |value, key| &value[key]) {
            Value::String(text) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
            Value::Null => Ok(None),
            _ => Err(FieldError::new(FieldPath::of(field), "must be a text; put it in quotes")),
        };
        let required = |field: &str| {
            text(field)?.ok_or_else(|| FieldError::new(FieldPath::of(field), "is required"))
        };
        let id = ManifestId {
            group: split_api_version(required("apiVersion")?).0.to_owned(),
            kind: required("kind")?.to_owned(),
            name: required("metadata.name")?.to_owned(),
            namespace: text("metadata.namespace")?.unwrap_or(namespace).to_owned(),
        };
        Ok(Self(Arc::new((id, object))))
    }

    /// Its identity.
    pub fn id(&self) -> &ManifestId {
        &self.0.0
    }

    /// The version of its API, without the group.
    pub fn version(&self) -> &str {
        split_api_version(self.object()["apiVersion"].as_str().unwrap_or_default()).1
    }

    /// Whether it is a hook of Helm or Argo CD that no install and no upgrade runs, such as one for
    /// deletion, rollback or tests. berth never delivers those.
    pub fn is_inactive_hook(&self) -> bool {
        let annotations = &self.object()["metadata"]["annotations"];
        let lists_only = |key: &str, is_inactive: fn(&str) -> bool| {
            annotations[key].as_str().is_some_and(|events| {
                events.split(',').all(|event| is_inactive(&event.trim().to_lowercase()))
            })
        };
        lists_only("helm.sh/hook", |event| {
            !event.ends_with("install") && !event.ends_with("upgrade")
        }) || lists_only("argocd.argoproj.io/hook", |event| {
            matches!(event, "predelete" | "postdelete" | "syncfail")
        })
    }

    /// The object, as it was given.
    pub fn object(&self) -> &Value {
        &self.0.1
    }
}

impl fmt::Display for ManifestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

pub(crate) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}
