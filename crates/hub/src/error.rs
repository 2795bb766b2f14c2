//! What can go wrong between berth and an API server.

use std::time::Duration;

use berth_placement_api::WorkspacePath;
use kube::core::Status;

/// The reason of a refusal that came without a `Status`, as a proxy's does.
const NO_STATUS: &str = "UnexpectedServerResponse";
/// How many characters of such a refusal are kept. It may be a whole web page.
const LONGEST_BODY: usize = 500;

/// A failure to reach an API server, or its refusal. No variant holds the body of a request or of a success.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The kubeconfig or a setting cannot be used.
    #[error("{0}")]
    Config(String),
    /// The server answered with a failure.
    #[error("{} (HTTP {})", .0.message, .0.code)]
    Api(Box<Status>),
    /// No connection came about, so the request was not sent.
    #[error("cannot connect: {0}")]
    Connect(String),
    /// The connection broke, or the answer could not be read. The request may have had effect.
    #[error("the connection failed: {0}")]
    Broken(String),
    /// No answer came in time. The request may have had effect, or may still.
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    /// The first call to a hub failed.
    #[error("cannot use the hub at {url}: {cause}")]
    Hub {
        /// The kubeconfig's server.
        url: String,
        /// What happened.
        cause: Box<Error>,
    },
    /// A plain Kubernetes hub was asked for a workspace other than `root`.
    #[error("there is no workspace {0}: this hub is plain Kubernetes, whose one workspace is root")]
    NotKcp(WorkspacePath),
}

impl Error {
    /// The server's answer, if it gave one.
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Api(status) => Some(status),
            Self::Hub { cause, .. } => cause.status(),
            _ => None,
        }
    }

    /// The HTTP status code of the server's answer, if it gave one.
    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    /// The server's error message if it refused with a `Status`, and otherwise what happened.
    pub fn message(&self) -> String {
        match self {
            Self::Api(status) if status.reason == NO_STATUS || status.message.is_empty() => {
                format!("HTTP {} {}", status.code, status.message).trim_end().to_owned()
            }
            Self::Api(status) => status.message.clone(),
            other => other.to_string(),
        }
    }

    /// Whether the server says that the object of this name does not exist.
    ///
    /// A 404 for its kind, its namespace or its workspace says nothing of the object.
    pub fn is_absence_of(&self, plural: &str, name: &str) -> bool {
        let details =
            self.status().filter(|status| status.code == 404).and_then(|s| s.details.as_ref());
        // A proxy that passes on a bare 404 fills in the details from its own request, and adds a cause.
        details.is_some_and(|details| {
            details.name == name && details.kind == plural && details.causes.is_empty()
        })
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        use hyper_util::client::legacy::Error as Transport;
        match error {
            kube::Error::Api(status) => Self::Api(status),
            kube::Error::Service(cause)
                if cause.downcast_ref().is_some_and(Transport::is_connect) =>
            {
                Self::Connect(root_cause(&*cause))
            }
            kube::Error::Service(cause) if cause.is::<Self>() => {
                cause.downcast().map_or_else(|it| Self::Broken(root_cause(&*it)), |it| *it)
            }
            kube::Error::Auth(cause) => Self::Config(format!("cannot get credentials: {cause}")),
            kube::Error::BuildRequest(_) | kube::Error::HttpError(_) => {
                Self::Config(error.to_string())
            }
            // serde quotes the value that it stumbled over, which may be a Secret's.
            kube::Error::SerdeError(cause) => Self::unreadable(&cause),
            other => Self::Broken(root_cause(&other)),
        }
    }
}

impl Error {
    pub(crate) fn refusal(code: u16, body: &[u8]) -> Self {
        let mut status: Box<Status> = serde_json::from_slice(body).unwrap_or_default();
        status.code = code;
        if status.message.is_empty() && status.reason.is_empty() {
            status.message =
                String::from_utf8_lossy(body).trim().chars().take(LONGEST_BODY).collect();
            NO_STATUS.clone_into(&mut status.reason);
        }
        Self::Api(status)
    }

    pub(crate) fn unaskable(path: &str, cause: &dyn std::error::Error) -> Self {
        Self::Config(format!("cannot ask for {path:?}: {cause}"))
    }

    pub(crate) fn unreadable(cause: &serde_json::Error) -> Self {
        let (line, column) = (cause.line(), cause.column());
        Self::Broken(format!(
            "the answer is not the expected JSON, at line {line}, column {column}"
        ))
    }
}

/// The outer layers only name the libraries that the error passed through.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_has_the_code_of_the_response_whatever_its_body() {
        for (body, message) in [
            (r#"{"kind":"Status","message":"not now"}"#, "not now"),
            (r#"{"error":"no route"}"#, r#"HTTP 502 {"error":"no route"}"#),
            ("Bad Gateway\n", "HTTP 502 Bad Gateway"),
            ("", "HTTP 502"),
        ] {
            let error = Error::refusal(502, body.as_bytes());
            assert_eq!((error.code(), error.message().as_str()), (Some(502), message));
        }
    }

    #[test]
    fn only_a_404_that_names_the_object_is_its_absence() {
        let error = |code: u16, details| {
            Error::Api(serde_json::from_value(json!({"code": code, "details": details})).unwrap())
        };
        let absent = |error: Error| error.is_absence_of("secrets", "shop");
        assert!(absent(error(404, json!({"kind": "secrets", "name": "shop"}))));
        assert!(!absent(error(404, json!({"kind": "namespaces", "name": "shop"}))));
        assert!(!absent(error(404, json!({"kind": "secrets", "name": "other"}))));
        assert!(!absent(error(
            404,
            json!({"kind": "secrets", "name": "shop", "causes": [{"reason": "x"}]})
        )));
        assert!(!absent(error(404, json!({}))));
        assert!(!absent(error(404, json!(null))));
        assert!(!absent(error(403, json!({"kind": "secrets", "name": "shop"}))));
    }
}
