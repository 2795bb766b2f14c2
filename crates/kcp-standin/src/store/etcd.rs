//! Reads etcd through its JSON gateway. One watch gives the changes of all its API servers in one order.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures::{Stream, StreamExt};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::UnixStream;

use crate::Error;
use crate::json::{Lenient, lines};

/// One write. A deletion carries the object as it last was.
#[derive(Debug)]
pub(crate) struct Event {
    pub(crate) key: String,
    pub(crate) revision: u64,
    pub(crate) deleted: bool,
    pub(crate) object: Value,
}

/// A client of one etcd.
#[derive(Clone, Debug)]
pub(crate) struct Etcd {
    socket: PathBuf,
}

impl Etcd {
    pub(crate) fn new(socket: &Path) -> Self {
        Self { socket: socket.to_owned() }
    }

    /// Every write there ever was, and those to come, in batches.
    pub(crate) async fn watch(&self) -> Result<impl Stream<Item = Vec<Event>> + use<>, Error> {
        let all = BASE64_STANDARD.encode([0]);
        let request = json!({"key": all, "range_end": all, "start_revision": 1, "prev_kv": true});
        let body = self.post("watch", &json!({"create_request": request})).await?;
        Ok(lines(body).map(|line| line["result"]["events"].items().iter().map(event).collect()))
    }

    /// The revision of the latest write.
    pub(crate) async fn revision(&self) -> Result<u64, Error> {
        let body = self.post("kv/range", &json!({"key": BASE64_STANDARD.encode("/")})).await?;
        let body = body.collect().await.map_err(failed)?.to_bytes();
        let answer: Value = serde_json::from_slice(&body).map_err(failed)?;
        answer["header"]["revision"].text().parse().map_err(failed)
    }

    /// Deletes all that one API server stored.
    pub(crate) async fn erase(&self, server: &str) -> Result<(), Error> {
        let [key, end] = ['/', '0'].map(|last| BASE64_STANDARD.encode(format!("/{server}{last}")));
        self.post("kv/deleterange", &json!({"key": key, "range_end": end})).await.map(drop)
    }

    async fn post(&self, method: &str, body: &Value) -> Result<Incoming, Error> {
        let stream = TokioIo::new(UnixStream::connect(&self.socket).await?);
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(stream).await.map_err(failed)?;
        tokio::spawn(connection);
        let request = http::Request::post(format!("/v3/{method}")).header("host", "etcd");
        let request = request.body(Full::new(Bytes::from(body.to_string()))).map_err(failed)?;
        let response = sender.send_request(request).await.map_err(failed)?;
        if response.status().is_success() {
            Ok(response.into_body())
        } else {
            Err(failed(response.status()))
        }
    }
}

fn event(event: &Value) -> Event {
    let decode = |field: &Value| BASE64_STANDARD.decode(field.text()).unwrap_or_default();
    let deleted = event["type"] == "DELETE";
    let value = decode(&event[if deleted { "prev_kv" } else { "kv" }]["value"]);
    Event {
        key: String::from_utf8_lossy(&decode(&event["kv"]["key"])).into_owned(),
        revision: event["kv"]["mod_revision"].text().parse().unwrap_or_default(),
        deleted,
        object: serde_json::from_slice(&value).unwrap_or_default(),
    }
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Etcd(error.to_string())
}
