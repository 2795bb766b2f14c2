//! What a list or a watch asks for.

use std::time::Duration;

use http::header::{ACCEPT, ACCEPT_ENCODING, HeaderValue};
use kube::api::{ListParams, WatchParams};

use crate::Error;

pub(crate) type Request = http::Request<Vec<u8>>;

pub(crate) const USUAL_PERIOD: Duration = Duration::from_secs(30);

pub(crate) const JSON: &str = "application/json";
// kube's own requests for metadata lack the second choice, without which an aggregated API may refuse them.
pub(crate) const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Which objects to list or watch. A [`Collection`](crate::Collection) converts into one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub(crate) path: String,
    labels: Option<String>,
    fields: Option<String>,
    metadata_only: bool,
    pub(crate) period: Duration,
}

impl Source {
    /// All objects at a path, such as `/api/v1/nodes`.
    pub fn new(path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            labels: None,
            fields: None,
            metadata_only: false,
            period: USUAL_PERIOD,
        }
    }

    /// Only those that match this label selector, besides any that was given before.
    pub fn labels(self, selector: &str) -> Self {
        Self { labels: both(self.labels, selector), ..self }
    }

    /// Only those that match this field selector, besides any that was given before.
    pub fn fields(self, selector: &str) -> Self {
        Self { fields: both(self.fields, selector), ..self }
    }

    /// Only the metadata of each object.
    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    /// How often a watch is renewed, which is how one that hangs is noticed: from 3 to 290 seconds, and by default 30.
    pub fn renewed_every(self, period: Duration) -> Self {
        Self { period: period.clamp(Duration::from_secs(3), Duration::from_secs(290)), ..self }
    }

    /// The path, without the selectors.
    pub fn path(&self) -> &str {
        &self.path
    }

    pub(crate) fn spans_workspaces(&self) -> bool {
        self.path.starts_with("/clusters/*/")
    }

    pub(crate) fn list(
        &self,
        limit: u32,
        continue_token: Option<String>,
    ) -> Result<Request, Error> {
        let parameters = ListParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            limit: Some(limit),
            continue_token,
            ..ListParams::default()
        };
        self.accepting(METADATA_LIST, kube::core::Request::new(&self.path).list(&parameters))
    }

    pub(crate) fn watch(&self, version: &str) -> Result<Request, Error> {
        let parameters = WatchParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            timeout: self.period.as_secs().try_into().ok(),
            ..WatchParams::default()
        };
        let request = kube::core::Request::new(&self.path).watch(&parameters, version);
        let mut request = self.accepting(METADATA, request)?;
        // kube can decompress only the first event of a watch.
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Ok(request)
    }

    fn accepting(
        &self,
        metadata: &'static str,
        request: Result<Request, kube::core::request::Error>,
    ) -> Result<Request, Error> {
        let mut request = request.map_err(|cause| Error::unaskable(&self.path, &cause))?;
        let accept = if self.metadata_only { metadata } else { JSON };
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(accept));
        Ok(request)
    }
}

fn both(before: Option<String>, selector: &str) -> Option<String> {
    match before {
        _ if selector.is_empty() => before,
        Some(before) => Some(format!("{before},{selector}")),
        None => Some(selector.to_owned()),
    }
}
