//! One request and its answer.

use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request};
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

pub(super) struct Call {
    action: String,
    kind: Kind,
    method: Method,
    pub(super) path: String,
    content_type: &'static str,
    body: Vec<u8>,
}

impl Call {
    pub(super) fn new(action: String, kind: Kind, method: Method, path: String) -> Self {
        Self { action, kind, method, path, content_type: JSON, body: Vec::new() }
    }

    pub(super) fn with(self, content_type: &'static str, body: &Value) -> Self {
        Self { content_type, body: body.to_string().into_bytes(), ..self }
    }
}

impl Api {
    pub(super) async fn send(&self, call: Call) -> Result<Value, Error> {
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

    async fn send_once(&self, call: &Call) -> Result<Value, Error> {
        let unreachable = |cause| Error::Unreachable { action: call.action.clone(), cause };
        let request = Request::builder()
            .method(call.method.clone())
            .uri(&call.path)
            .header(ACCEPT, JSON)
            .header(CONTENT_TYPE, call.content_type)
            .body(call.body.clone().into())
            .map_err(|error| Error::Declined(format!("cannot {}: {error}", call.action)))?;
        let exchange = async {
            let response = self.client.send(request).await?;
            let code = response.status().as_u16();
            Ok::<_, kube::Error>((code, response.into_body().collect_bytes().await?))
        };
        let (code, body) = tokio::time::timeout(DEADLINE, exchange)
            .await
            .map_err(|_| unreachable(format!("no answer within {DEADLINE:?}")))?
            .map_err(|error| unreachable(root_cause(&error)))?;
        tracing::debug!(method = %call.method, path = call.path, code, "called");

        let answer = serde_json::from_slice::<Value>(&body).ok().filter(Value::is_object);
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

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.last().unwrap_or(error).to_string()
}
