//! What a request asks for.

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Method};

use crate::kinds::Resource;

/// A request to one API root, with `/clusters/…` taken off its path.
#[derive(Debug)]
pub(crate) struct Request<'a> {
    pub(crate) method: &'a Method,
    pub(crate) path: &'a str,
    pub(crate) headers: &'a HeaderMap,
    pub(crate) body: Bytes,
    query: Vec<(String, String)>,
    /// Empty for the core group, and for what is not under `/api` or `/apis`.
    pub(crate) group: &'a str,
    pub(crate) version: &'a str,
    pub(crate) namespace: Option<&'a str>,
    /// Empty for discovery and the like.
    pub(crate) resource: &'a str,
    pub(crate) name: Option<&'a str>,
    pub(crate) subresource: Option<&'a str>,
}

/// Splits `/clusters/X/rest` into `X` and `/rest`.
pub(crate) fn split_cluster(path: &str) -> Option<(String, &str)> {
    let path = path.strip_prefix("/clusters/")?;
    let (cluster, rest) = path.find('/').map_or((path, "/"), |at| path.split_at(at));
    Some((decode(cluster), rest))
}

/// Undoes percent-encoding.
pub(crate) fn decode(segment: &str) -> String {
    form_urlencoded::parse(segment.as_bytes())
        .next()
        .map(|(text, _)| text.into_owned())
        .unwrap_or_default()
}

impl<'a> Request<'a> {
    pub(crate) fn new(head: &'a Parts, path: &'a str, body: Bytes) -> Self {
        let segments: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let (group, version, rest) = match segments.as_slice() {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            ["apis", group] => (*group, "", &[][..]),
            _ => ("", "", &[][..]),
        };
        let (namespace, rest) = match rest {
            ["namespaces", _] | ["namespaces", _, "status" | "finalize"] => (None, rest),
            ["namespaces", namespace, rest @ ..] => (Some(*namespace), rest),
            _ => (None, rest),
        };
        let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        Self {
            method: &head.method,
            path,
            headers: &head.headers,
            body,
            query: query.into_owned().collect(),
            group,
            version,
            namespace,
            resource: rest.first().copied().unwrap_or_default(),
            name: rest.get(1).copied(),
            subresource: rest.get(2).copied(),
        }
    }

    pub(crate) fn kind(&self) -> Resource<'a> {
        (self.group, self.resource)
    }

    /// The verb, as RBAC names it.
    pub(crate) fn verb(&self) -> &'static str {
        let collection = self.name.is_none() && !self.resource.is_empty();
        match *self.method {
            Method::POST => "create",
            Method::PUT => "update",
            Method::PATCH => "patch",
            Method::DELETE if collection => "deletecollection",
            Method::DELETE => "delete",
            _ if collection && self.flag("watch") => "watch",
            _ if collection => "list",
            _ => "get",
        }
    }

    pub(crate) fn is_read(&self) -> bool {
        matches!(self.verb(), "get" | "list" | "watch")
    }

    pub(crate) fn header(&self, name: &str) -> &'a str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub(crate) fn parameter(&self, name: &str) -> &str {
        self.query.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        matches!(self.parameter(name), "true" | "1")
    }

    /// Adds a term to the label selector.
    pub(crate) fn narrow(&mut self, term: &str) {
        let selector = match self.parameter("labelSelector") {
            "" => term.to_owned(),
            own => format!("{own},{term}"),
        };
        self.query.retain(|(key, _)| key != "labelSelector");
        self.query.push(("labelSelector".into(), selector));
    }

    pub(crate) fn uri(&self) -> String {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        format!("{}?{query}", self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(method: &str, uri: &str) -> String {
        let (head, ()) =
            http::Request::builder().method(method).uri(uri).body(()).unwrap().into_parts();
        let (cluster, path) = split_cluster(head.uri.path()).unwrap();
        let request = Request::new(&head, path, Bytes::new());
        let parts = [request.namespace, Some(request.resource), request.name, request.subresource];
        format!("{cluster} {} {}", request.verb(), parts.map(Option::unwrap_or_default).join("|"))
    }

    #[test]
    fn paths_are_read_as_kubernetes_reads_them() {
        assert_eq!(read("GET", "/clusters/root"), "root get |||");
        assert_eq!(read("GET", "/clusters/%2A/apis/a.b/v1/things?watch=true"), "* watch |things||");
        assert_eq!(
            read("PUT", "/clusters/a:b/api/v1/namespaces/n/finalize"),
            "a:b update |namespaces|n|finalize"
        );
        assert_eq!(
            read("DELETE", "/clusters/a/api/v1/namespaces/n/secrets"),
            "a deletecollection n|secrets||"
        );
        assert_eq!(
            read("PATCH", "/clusters/a/apis/a.b/v1/namespaces/n/things/t/status"),
            "a patch n|things|t|status"
        );
    }
}
