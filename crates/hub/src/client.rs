//! Calls to one API server, in plain JSON and each with a deadline.
//!
//! kube's `Client` carries them, with its TLS, credentials and proxies. Its `Api` is not used, because that logs
//! answers which it cannot decode and refusals, both of which may quote a Secret. It also fails a whole list
//! for one object that is nested too deeply, and cannot ask for `fieldValidation` or `timeout` on every write.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use serde_json::Value;

use crate::decode::{self, List};
use crate::source::{JSON, METADATA, Request};
use crate::{Error, Source};

/// How an [`ApiClient`] makes its calls.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How long a GET may take. Each page of a list is one.
    pub read_deadline: Duration,
    /// How long any other call may take.
    pub write_deadline: Duration,
    /// How many objects a page of a list has at most.
    pub page_size: u32,
    /// The owner of the fields that an apply or a patch sets.
    pub field_manager: &'static str,
    /// Whether objects keep their `managedFields`, which take much memory.
    pub keeps_managed_fields: bool,
    /// The pause before each further try of a call that got "too many requests". Nothing else is tried again.
    pub throttled_pauses: &'static [Duration],
}

impl Settings {
    /// One try within `deadline`, pages of 500, the field manager `berth`, and no `managedFields`.
    pub const fn with_deadline(deadline: Duration) -> Self {
        Self {
            read_deadline: deadline,
            write_deadline: deadline,
            page_size: 500,
            field_manager: "berth",
            keeps_managed_fields: false,
            throttled_pauses: &[],
        }
    }
}

/// A client of one API server: a hub, a workspace of one, or a member. Its clones share their credentials.
///
/// A path may have a query. `E` is the error that the caller wants an [`Error`] turned into.
pub struct ApiClient<E = Error> {
    transport: Arc<RwLock<kube::Client>>,
    settings: Settings,
    error: PhantomData<fn() -> E>,
}

impl<E> Clone for ApiClient<E> {
    fn clone(&self) -> Self {
        Self { transport: self.transport.clone(), ..*self }
    }
}

impl<E> fmt::Debug for ApiClient<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ApiClient").field(&self.settings).finish()
    }
}

#[expect(
    clippy::missing_errors_doc,
    reason = "each call fails if the server refuses, cannot be reached, or does not answer in time"
)]
impl<E: From<Error>> ApiClient<E> {
    /// A client that makes its calls through `transport`.
    pub fn new(transport: kube::Client, settings: Settings) -> Self {
        Self { transport: Arc::new(RwLock::new(transport)), settings, error: PhantomData }
    }

    /// Makes every later call through `transport`, also those of clones and of running watches.
    pub fn switch_to(&self, transport: kube::Client) {
        *self.transport.write().unwrap_or_else(PoisonError::into_inner) = transport;
    }

    /// Reads a path, in a media type that is JSON.
    pub async fn read(&self, path: &str, accept: &str) -> Result<Value, E> {
        Ok(self.object(Method::GET, path, accept, None).await?)
    }

    /// Reads a path. Every 404 gives `None`, also one for the kind or the workspace: where that
    /// must not count, use [`read`](Self::read) and [`Error::is_absence_of`].
    pub async fn get(&self, path: &str) -> Result<Option<Value>, E> {
        Ok(found(self.object(Method::GET, path, JSON, None).await)?)
    }

    /// As [`get`](Self::get), but asks only for the metadata.
    pub async fn get_metadata(&self, path: &str) -> Result<Option<Value>, E> {
        Ok(found(self.object(Method::GET, path, METADATA, None).await)?)
    }

    /// Hands over each object, a page at a time. The list is complete only if this succeeds.
    pub async fn list(&self, source: &Source, mut each: impl FnMut(Value)) -> Result<(), E> {
        let mut token = None;
        loop {
            let mut page = self.page(source, token).await?;
            while let Some(object) = page.next_item()? {
                each(self.trimmed(object));
            }
            token = page.continue_token();
            if token.is_none() {
                return Ok(());
            }
        }
    }

    /// Creates an object, or asks for a review or a token.
    pub async fn post(&self, path: &str, body: &Value) -> Result<Value, E> {
        self.send(Method::POST, path, Some(body)).await
    }

    /// Server-side apply, which takes over the fields that it names.
    pub async fn apply(&self, path: &str, body: &Value) -> Result<Value, E> {
        self.apply_as(self.settings.field_manager, path, body).await
    }

    /// Server-side apply as another field manager.
    pub async fn apply_as(&self, manager: &str, path: &str, body: &Value) -> Result<Value, E> {
        let path = managed_by(manager, path) + "&force=true";
        let body = Some(("application/apply-patch+yaml", body));
        Ok(self.object(Method::PATCH, &path, JSON, body).await?)
    }

    /// A JSON Patch if `change` is a list, and otherwise a merge patch.
    pub async fn patch(&self, path: &str, change: &Value) -> Result<Value, E> {
        self.send(Method::PATCH, &managed_by(self.settings.field_manager, path), Some(change)).await
    }

    /// Deletes an object. As with [`get`](Self::get), a 404 is no failure.
    pub async fn delete(&self, path: &str, options: &Value) -> Result<(), E> {
        found(self.object(Method::DELETE, path, JSON, Some((JSON, options))).await)?;
        Ok(())
    }

    /// Any call, to the path as it is given. A PATCH is of the type that [`patch`](Self::patch) chooses.
    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, E> {
        let format = match body {
            _ if method != Method::PATCH => JSON,
            Some(Value::Array(_)) => "application/json-patch+json",
            _ => "application/merge-patch+json",
        };
        Ok(self.object(method, path, JSON, body.map(|body| (format, body))).await?)
    }
}

impl<E> ApiClient<E> {
    /// The same client, with another type of error.
    pub fn failing_with<F>(&self) -> ApiClient<F> {
        ApiClient { transport: self.transport.clone(), settings: self.settings, error: PhantomData }
    }

    pub(crate) fn transport(&self) -> kube::Client {
        self.transport.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn trimmed(&self, mut object: Value) -> Value {
        if !self.settings.keeps_managed_fields {
            decode::tidy(&mut object);
        }
        object
    }

    pub(crate) async fn page(&self, source: &Source, token: Option<String>) -> Result<List, Error> {
        List::new(self.exchange(source.list(self.settings.page_size, token)?).await?)
    }

    async fn object(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Value, Error> {
        let request = http::Request::builder().method(method).uri(path).header(ACCEPT, accept);
        let request = match body {
            Some((format, body)) => {
                let body = serde_json::to_vec(body).map_err(|cause| Error::unreadable(&cause))?;
                request.header(CONTENT_TYPE, format).body(body)
            }
            None => request.body(Vec::new()),
        };
        let request = request.map_err(|cause| Error::unaskable(path, &cause))?;
        match decode::parse(&self.exchange(request).await?, 0)? {
            answer @ Value::Object(_) => Ok(self.trimmed(answer)),
            _ => Err(Error::Broken("the answer is no Kubernetes object".into())),
        }
    }

    async fn exchange(&self, request: Request) -> Result<Vec<u8>, Error> {
        for pause in self.settings.throttled_pauses {
            match self.exchange_once(request.clone()).await {
                Err(error) if error.code() == Some(429) => tokio::time::sleep(*pause).await,
                done => return done,
            }
        }
        self.exchange_once(request).await
    }

    async fn exchange_once(&self, request: Request) -> Result<Vec<u8>, Error> {
        let Settings { read_deadline, write_deadline, .. } = self.settings;
        let deadline = if request.method() == Method::GET { read_deadline } else { write_deadline };
        let exchange = Box::pin(async {
            let (method, path) = (request.method().clone(), request.uri().clone());
            let response = self.transport().send(request.map(Into::into)).await?;
            let code = response.status().as_u16();
            tracing::debug!(%method, %path, code, "called");
            let body = response.into_body().collect_bytes().await?;
            if (200..300).contains(&code) {
                Ok(body.into())
            } else {
                Err(Error::refusal(code, &body))
            }
        });
        within(deadline, exchange).await
    }
}

/// One call with [`ApiClient::send`], whose answer has no `managedFields`.
///
/// # Errors
/// If the server refuses, cannot be reached, or does not answer within `deadline`.
pub async fn call(
    client: &kube::Client,
    method: Method,
    path: &str,
    body: Option<&Value>,
    deadline: Duration,
) -> Result<Value, Error> {
    ApiClient::new(client.clone(), Settings::with_deadline(deadline)).send(method, path, body).await
}

/// Waits for a call, but no longer than `deadline`.
///
/// # Errors
/// The call's own, or [`Error::Timeout`].
pub async fn within<T, E: Into<Error>>(
    deadline: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, Error> {
    match tokio::time::timeout(deadline, call).await {
        Ok(result) => result.map_err(Into::into),
        Err(_) => Err(Error::Timeout(deadline)),
    }
}

fn managed_by(manager: &str, path: &str) -> String {
    format!("{path}{}fieldManager={manager}", if path.contains('?') { '&' } else { '?' })
}

fn found(result: Result<Value, Error>) -> Result<Option<Value>, Error> {
    match result {
        Err(error) if error.code() == Some(404) => Ok(None),
        other => other.map(Some),
    }
}
