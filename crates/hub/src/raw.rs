//! The parts of a call, for a client that needs other formats than [`call`](crate::call) has.

use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use kube::Client;
use serde_json::Value;

use crate::collection::Escaped;
pub use crate::decode::parse;
use crate::{Error, within};

/// Sends a body, if there is one, with its media type. Gives the HTTP status and the answer, whatever they are.
///
/// Unlike kube's own helpers it logs no refusal, which may quote a Secret.
///
/// # Errors
/// If the server cannot be reached, or does not answer within `deadline`.
pub async fn exchange(
    client: &Client,
    method: Method,
    path: &str,
    accept: &str,
    body: Option<(&str, &Value)>,
    deadline: Duration,
) -> Result<(u16, Vec<u8>), Error> {
    let request = http::Request::builder().method(method).uri(path).header(ACCEPT, accept);
    let request = match body {
        Some((format, body)) => {
            request.header(CONTENT_TYPE, format).body(body.to_string().into_bytes())
        }
        None => request.body(Vec::new()),
    };
    let request = request.map_err(kube::Error::HttpError)?.map(Into::into);
    let exchange = Box::pin(async {
        let response = client.send(request).await?;
        let code = response.status().as_u16();
        Ok::<_, kube::Error>((code, response.into_body().collect_bytes().await?.into()))
    });
    within(deadline, exchange).await
}

/// Makes any text one segment of a path, or one value of a query.
pub fn escape(text: &str) -> String {
    Escaped(text).to_string()
}
