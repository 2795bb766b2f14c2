//! Calls to an API server, the hub's or the member's, in plain JSON and each with a deadline.

mod mirror;
mod path;

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use berth_hub::raw;
pub(crate) use berth_hub::raw::escape;
use http::Method;
use serde_json::{Value, json};

pub(crate) use self::mirror::{Change, Source, mirror};
pub(crate) use self::path::{Served, group_of, root_of};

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

    fn of_status(code: u16, status: &Value) -> Self {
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

impl From<berth_hub::Error> for Fault {
    fn from(error: berth_hub::Error) -> Self {
        match error.status() {
            Some(status) => Self::of_status(status.code, &json!(status)),
            None => Self::Unreachable(error.to_string()),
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
        Ok(raw::parse(&self.send(Method::GET, path, accept, None).await?, 0)?)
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
            let mut page = raw::parse(&self.send(Method::GET, &path, accept, None).await?, 2)?;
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
        self.call(Method::POST, path, (JSON, body)).await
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
        self.call(Method::PATCH, &path, ("application/apply-patch+yaml", body)).await
    }

    /// A JSON Patch if `change` is a list, and otherwise a merge patch.
    pub(crate) async fn patch(&self, path: &str, change: &Value) -> Result<Value, Fault> {
        let format = if change.is_array() {
            "application/json-patch+json"
        } else {
            "application/merge-patch+json"
        };
        let path = format!("{path}?fieldManager={MANAGER}");
        self.call(Method::PATCH, &path, (format, change)).await
    }

    /// Deletes an object, if it is there.
    pub(crate) async fn delete(&self, path: &str, options: &Value) -> Result<(), Fault> {
        found(self.call(Method::DELETE, path, (JSON, options)).await).map(drop)
    }

    async fn call(&self, method: Method, path: &str, body: (&str, &Value)) -> Result<Value, Fault> {
        Ok(raw::parse(&self.send(method, path, JSON, Some(body)).await?, 0)?)
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Vec<u8>, Fault> {
        let deadline = if body.is_some() { WRITE_DEADLINE } else { READ_DEADLINE };
        match raw::exchange(&self.client(), method, path, accept, body, deadline).await? {
            (200..300, answer) => Ok(answer),
            (code, answer) => {
                Err(Fault::of_status(code, &serde_json::from_slice(&answer).unwrap_or_default()))
            }
        }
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
