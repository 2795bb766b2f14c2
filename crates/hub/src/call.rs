//! Single calls, each with a deadline.

use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use kube::Client;
use serde_json::Value;

use crate::{Error, decode};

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

/// Sends JSON to a path, and returns the answer without `managedFields`. A PATCH is a JSON merge patch.
///
/// # Errors
/// If the server refuses, cannot be reached, or does not answer within `deadline`.
pub async fn call(
    client: &Client,
    method: Method,
    path: &str,
    body: Option<&Value>,
    deadline: Duration,
) -> Result<Value, Error> {
    let text = within(deadline, client.request_text(request(method, path, body)?)).await?;
    let mut answer = decode::parse(text.as_bytes(), 0)?;
    decode::tidy(&mut answer);
    Ok(answer)
}

pub(crate) fn request(
    method: Method,
    path: &str,
    body: Option<&Value>,
) -> Result<http::Request<Vec<u8>>, Error> {
    let json =
        if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
    let mut request =
        http::Request::builder().method(method).uri(path).header(ACCEPT, "application/json");
    if body.is_some() {
        request = request.header(CONTENT_TYPE, json);
    }
    let body =
        body.map_or(Ok(Vec::new()), serde_json::to_vec).map_err(|e| Error::unreadable(&e))?;
    request.body(body).map_err(|cause| Error::Config(format!("cannot ask for {path:?}: {cause}")))
}
