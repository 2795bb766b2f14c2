//! What a controller can ask for, and how that is done.

use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};

use super::provision::{self, Birth};
use crate::Error;
use crate::json::{Lenient, holds, set};
use crate::state::State;
use crate::store::{Bound, Stored};

/// One thing that a controller wants done.
#[derive(Debug)]
pub(super) enum Step {
    Write {
        cluster: String,
        method: Method,
        path: String,
        body: Value,
    },
    /// Serves a kind in a logical cluster, or serves it by another schema.
    Bind {
        cluster: String,
        bound: Bound,
    },
    Unbind {
        cluster: String,
        resource: (String, String),
    },
    Start(Birth),
    Stop {
        cluster: String,
    },
}

impl Step {
    pub(super) fn write(object: &Stored, method: Method, subresource: &str, body: Value) -> Self {
        let root = if object.key.group.is_empty() { "api" } else { "apis" };
        let namespace = match object.key.namespace.as_str() {
            "" => String::new(),
            namespace => format!("/namespaces/{namespace}"),
        };
        let name: String = form_urlencoded::byte_serialize(object.key.name.as_bytes()).collect();
        let (version, resource) = (object.object["apiVersion"].text(), &object.key.resource);
        let path = format!(
            "/{root}/{version}{namespace}/{resource}/{}{subresource}",
            name.replace('+', "%20")
        );
        Self::Write { cluster: object.cluster.clone(), method, path, body }
    }

    /// A merge patch of the object as it was seen, unless that would change nothing.
    pub(super) fn patch(object: &Stored, subresource: &str, mut patch: Value) -> Option<Self> {
        if holds(&object.object, &patch) {
            return None;
        }
        set(
            &mut patch,
            &["metadata", "resourceVersion"],
            object.metadata()["resourceVersion"].clone(),
        );
        Some(Self::write(object, Method::PATCH, subresource, patch))
    }

    pub(super) fn status(object: &Stored, status: &Value) -> Option<Self> {
        Self::patch(object, "/status", json!({"status": status}))
    }

    /// Adds or removes a finalizer.
    pub(super) fn finalizer(object: &Stored, name: &str, wanted: bool) -> Option<Self> {
        let mut finalizers = object.metadata()["finalizers"].items().to_vec();
        if finalizers.contains(&name.into()) == wanted {
            return None;
        }
        finalizers.retain(|finalizer| finalizer != name);
        finalizers.extend(wanted.then(|| name.into()));
        Self::patch(object, "", json!({"metadata": {"finalizers": finalizers}}))
    }

    pub(super) fn delete(object: &Stored) -> Option<Self> {
        let options = || json!({"preconditions": {"uid": object.metadata()["uid"]}});
        (!object.is_deleting()).then(|| Self::write(object, Method::DELETE, "", options()))
    }

    pub(super) async fn take(self, state: &Arc<State>) -> Result<(), Error> {
        match self {
            Self::Write { cluster, method, path, body } => {
                state.server(&cluster)?.call(method, &path, &body).await.map(drop)
            }
            Self::Bind { cluster, bound } => {
                provision::bind(state, &cluster, &state.server(&cluster)?, bound).await
            }
            Self::Unbind { cluster, resource } => {
                provision::unbind(state, &cluster, &resource).await
            }
            Self::Stop { cluster } => provision::stop(state, &cluster).await,
            Self::Start(birth) => {
                // A server takes seconds to start, and the other controllers go on meanwhile.
                provision::reserve(state, &birth);
                let state = state.clone();
                tokio::spawn(state.stopping.clone().run_until_cancelled_owned(async move {
                    if let Err(error) = provision::start(&state, &birth).await {
                        tracing::warn!(%error, workspace = birth.path, "a workspace did not start, and is tried again");
                        let _ = provision::stop(&state, &birth.name).await;
                    }
                }));
                Ok(())
            }
        }
    }
}
