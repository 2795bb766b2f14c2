//! Calls to an API server, the hub's or the member's, in plain JSON and each with a deadline.

mod mirror;
mod path;

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request};
use serde_json::Value;

pub(crate) use self::mirror::{Change, Source, mirror};
pub(crate) use self::path::{Served, escape, group_of, root_of};

/// The field manager of all that the syncer applies. Changing it would strand every field.
pub(crate) const MANAGER: &str = "berth-syncer";

const JSON: &str = "application/json";
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const READ_DEADLINE: Duration = Duration::from_secs(20);
/// Longer than an admission webhook may take, so that the server says which one hangs.
const WRITE_DEADLINE: Duration = Duration::from_secs(40);

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Fault {
    /// The server judged the request.
    #[error("{message}")]
    Refused { code: u16, reason: String, message: String },
    /// Nothing was learnt about the request.
    #[error("{0}")]
    Unreachable(String),
}

impl Fault {
    pub(crate) fn is(&self, status: u16) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == status)
    }

    fn unreachable(error: &dyn std::error::Error) -> Self {
        let root = std::iter::successors(Some(error), |error| error.source()).last();
        Self::Unreachable(root.unwrap_or(error).to_string())
    }

    fn of_response(code: u16, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = match text(&status["message"]) {
            "" => format!("the server answered with status {code}"),
            message => message.to_owned(),
        };
        match code {
            401 | 429 => Self::Unreachable(message),
            _ => Self::Refused { code, reason: text(&status["reason"]).to_owned(), message },
        }
    }
}

/// A text field, which is empty if it is absent.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a list field, which has none if it is absent.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// One API server. Its clones share their credentials.
#[derive(Clone)]
pub(crate) struct Server(Arc<RwLock<kube::Client>>);

impl Server {
    pub(crate) fn new(client: kube::Client) -> Self {
        Self(Arc::new(RwLock::new(client)))
    }

    /// Makes every later call with this client.
    pub(crate) fn switch_to(&self, client: kube::Client) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = client;
    }

    fn client(&self) -> kube::Client {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Option<Value>, Fault> {
        found(self.read(path, JSON).await)
    }

    pub(crate) async fn get_metadata(&self, path: &str) -> Result<Option<Value>, Fault> {
        found(self.read(path, METADATA).await)
    }

    pub(crate) async fn read(&self, path: &str, accept: &str) -> Result<Value, Fault> {
        self.call(Method::GET, path, accept, JSON, None).await
    }

    /// Hands over each object, a page at a time, and returns the version of the list.
    pub(crate) async fn list(
        &self,
        source: &Source,
        each: &mut (dyn FnMut(Value) + Send),
    ) -> Result<String, Fault> {
        let accept = if source.metadata_only { METADATA_LIST } else { JSON };
        let mut next = String::new();
        loop {
            let path = source.url(&format!("limit=50&continue={}", escape(&next)));
            let mut page = self.read(&path, accept).await?;
            let Some(Value::Object(metadata)) = page.get_mut("metadata").map(Value::take) else {
                return Err(Fault::Unreachable(format!("{} is not a list", source.path)));
            };
            if let Value::Array(objects) = page["items"].take() {
                objects.into_iter().for_each(&mut *each);
            }
            let field = |name| metadata.get(name).map(text).unwrap_or_default().to_owned();
            next = field("continue");
            if next.is_empty() {
                return Ok(field("resourceVersion"));
            }
        }
    }

    pub(crate) async fn post(&self, path: &str, body: &Value) -> Result<Value, Fault> {
        self.call(Method::POST, path, JSON, JSON, Some(body)).await
    }

    /// Server-side apply, which takes over the fields that it names.
    pub(crate) async fn apply(&self, path: &str, body: &Value) -> Result<Value, Fault> {
        self.apply_as(MANAGER, path, body).await
    }

    pub(crate) async fn apply_as(
        &self,
        manager: &str,
        path: &str,
        body: &Value,
    ) -> Result<Value, Fault> {
        let path = format!("{path}?fieldManager={manager}&force=true");
        self.call(Method::PATCH, &path, JSON, "application/apply-patch+yaml", Some(body)).await
    }

    /// A JSON Patch if `change` is a list, and otherwise a merge patch.
    pub(crate) async fn patch(&self, path: &str, change: &Value) -> Result<Value, Fault> {
        let format = if change.is_array() {
            "application/json-patch+json"
        } else {
            "application/merge-patch+json"
        };
        let path = format!("{path}?fieldManager={MANAGER}");
        self.call(Method::PATCH, &path, JSON, format, Some(change)).await
    }

    /// Deletes an object, if it is there.
    pub(crate) async fn delete(&self, path: &str, options: &Value) -> Result<(), Fault> {
        found(self.call(Method::DELETE, path, JSON, JSON, Some(options)).await).map(drop)
    }

    // kube's own helpers log the bodies of failures, which may quote a Secret.
    async fn call(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        format: &str,
        body: Option<&Value>,
    ) -> Result<Value, Fault> {
        let deadline = if body.is_some() { WRITE_DEADLINE } else { READ_DEADLINE };
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        let request = Request::builder().method(method).uri(path);
        let request = request.header(ACCEPT, accept).header(CONTENT_TYPE, format);
        let request = request.body(body.into()).map_err(|error| Fault::unreachable(&error))?;
        let exchange = Box::pin(async {
            let response = self.client().send(request).await?;
            Ok::<_, kube::Error>((response.status(), response.into_body().collect_bytes().await?))
        });
        let (status, body) = tokio::time::timeout(deadline, exchange)
            .await
            .map_err(|_| Fault::Unreachable(format!("no answer within {deadline:?}")))?
            .map_err(|error| Fault::unreachable(&error))?;
        if !status.is_success() {
            return Err(Fault::of_response(status.as_u16(), &body));
        }
        serde_json::from_slice(&body).map_err(|error| Fault::unreachable(&error))
    }
}

fn found(result: Result<Value, Fault>) -> Result<Option<Value>, Fault> {
    match result {
        Err(fault) if fault.is(404) => Ok(None),
        other => other.map(Some),
    }
}

/// The pause after so many failures in a row.
pub(crate) fn backoff(failures: u32, longest: Duration) -> Duration {
    (Duration::from_millis(250) * (1 << failures.min(12))).min(longest)
}
