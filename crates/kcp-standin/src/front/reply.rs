//! Responses.

use std::io;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use http::{HeaderValue, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use serde_json::{Value, json};

use crate::Error;
use crate::kinds::Resource;

pub(crate) type Body = UnsyncBoxBody<Bytes, io::Error>;
pub(crate) type Reply = http::Response<Body>;

/// A failure, as a client is told of it.
#[derive(Debug)]
pub(crate) struct Refusal {
    code: u16,
    message: String,
    details: Option<Value>,
}

impl Refusal {
    pub(crate) fn new(code: u16, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), details: None }
    }

    pub(crate) fn forbidden(message: impl Into<String>) -> Self {
        Self::new(403, message)
    }

    /// The one answer for a workspace that is unknown and for one that is closed to the caller.
    pub(crate) fn no_access() -> Self {
        Self::forbidden("workspace access not permitted")
    }

    pub(crate) fn not_found() -> Self {
        Self::new(404, "the server could not find the requested resource")
    }

    /// The very answer that an API server gives for an object that does not exist.
    pub(crate) fn absent((group, resource): Resource, name: &str) -> Self {
        let details = Some(json!({"group": group, "kind": resource, "name": name}));
        Self { details, ..Self::new(404, format!("{resource} {name:?} not found")) }
    }

    pub(crate) fn status(&self) -> Value {
        let reason = match self.code {
            400 => "BadRequest",
            401 => "Unauthorized",
            403 => "Forbidden",
            404 => "NotFound",
            405 => "MethodNotAllowed",
            409 => "Conflict",
            410 => "Expired",
            413 => "RequestEntityTooLarge",
            _ => "InternalError",
        };
        json!({
            "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
            "code": self.code, "reason": reason, "message": self.message, "details": self.details,
        })
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::UnknownWorkspace(_) => Self::no_access(),
            error => Self::new(502, error.to_string()),
        }
    }
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Self {
        json(refusal.code, &refusal.status())
    }
}

pub(crate) fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub(crate) fn json(code: u16, value: &Value) -> Reply {
    let mut reply = as_json(whole(value.to_string()));
    *reply.status_mut() = StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    reply
}

/// A watch, which ends when its events do or when it is cut.
pub(crate) fn watch(
    events: impl Stream<Item = Value> + Send + 'static,
    cut: impl Future<Output = ()> + Send + 'static,
) -> Reply {
    let frames =
        events.take_until(cut).map(|event| Ok(Frame::data(Bytes::from(format!("{event}\n")))));
    as_json(StreamBody::new(frames).boxed_unsync())
}

fn as_json(body: Body) -> Reply {
    let mut reply = Reply::new(body);
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply
}
