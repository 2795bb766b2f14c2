//! One request and its answer.

use std::time::Duration;

use berth_hub::raw;
use http::Method;
use serde_json::Value;

use super::{Api, Kind, kinds};
use crate::Error;
use crate::json::Parts;

pub(super) const JSON: &str = "application/json";
pub(super) const APPLY: &str = "application/apply-patch+yaml";
pub(super) const MERGE: &str = "application/merge-patch+json";

const DEADLINE: Duration = Duration::from_secs(30);
/// The pauses after a server has asked for patience.
const PAUSES_MS: [u64; 4] = [100, 400, 1000, 2000];
const LONGEST_MESSAGE: usize = 2000;

pub(super) struct Call<'a> {
    action: String,
    kind: Kind,
    method: Method,
    pub(super) path: String,
    body: Option<(&'static str, &'a Value)>,
    is_list: bool,
}

impl<'a> Call<'a> {
    pub(super) fn new(action: String, kind: Kind, method: Method, path: String) -> Self {
        Self { action, kind, method, path, body: None, is_list: false }
    }

    pub(super) fn list(action: String, kind: Kind, path: String) -> Self {
        Self { is_list: true, ..Self::new(action, kind, Method::GET, path) }
    }

    pub(super) fn with(self, content_type: &'static str, body: &'a Value) -> Self {
        Self { body: Some((content_type, body)), ..self }
    }
}

impl Api {
    pub(super) async fn send(&self, call: Call<'_>) -> Result<Value, Error> {
        for pause in PAUSES_MS {
            match self.send_once(&call).await {
                Err(error) if error.has_code(429) => {
                    tokio::time::sleep(Duration::from_millis(pause)).await;
                }
                done => return done,
            }
        }
        self.send_once(&call).await
    }

    async fn send_once(&self, call: &Call<'_>) -> Result<Value, Error> {
        let unreachable = |cause| Error::Unreachable { action: call.action.clone(), cause };
        let Call { method, path, body, .. } = call;
        let sent = raw::exchange(&self.client, method.clone(), path, JSON, *body, DEADLINE).await;
        let (code, body) = sent.map_err(|error| unreachable(error.to_string()))?;
        tracing::debug!(%method, path, code, "called");

        let wrapping = if call.is_list { 2 } else { 0 };
        let answer = raw::parse(&body, wrapping).ok().filter(Value::is_object);
        if (200..300).contains(&code) {
            return answer.ok_or_else(|| unreachable("the answer is no Kubernetes object".into()));
        }
        let status = answer.unwrap_or_default();
        // A 404 that names no object is about the kind, and one that names a Workspace about the path.
        if code == 404 && status.text("/details/name").is_empty() {
            return Err(self.not_served(call.kind));
        }
        let is_about_workspace = status.text("/details/kind") == kinds::WORKSPACE.plural
            && call.kind != kinds::WORKSPACE;
        let message = match status.text("/message") {
            "" => format!("HTTP {code} {}", String::from_utf8_lossy(&body).trim()),
            message => message.to_owned(),
        };
        let message = message.chars().take(LONGEST_MESSAGE).collect();
        if code == 404 && is_about_workspace {
            return Err(unreachable(message));
        }
        Err(Error::Refused { action: call.action.clone(), code, message })
    }
}
