use std::fmt;
use std::time::Duration;

use http::{Method, Request, Response};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::{Value, json};

use crate::Error;
use crate::json::Lenient;

const DEADLINE: Duration = Duration::from_mins(1);

/// A workspace's API server, reached as its administrator.
#[derive(Clone)]
pub(crate) struct Server(pub(crate) kube::Client);

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Server")
    }
}

impl Server {
    pub(crate) async fn send(
        &self,
        request: http::request::Builder,
        body: Vec<u8>,
    ) -> Result<Response<Body>, Error> {
        let request = request.body(body.into()).map_err(failed)?;
        tokio::time::timeout(DEADLINE, self.0.send(request)).await.map_err(failed)?.map_err(failed)
    }

    /// The answer to a request, which is a Status if it was refused. A patch is a merge patch, or an apply if
    /// the path names a field manager.
    pub(crate) async fn ask(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Value, Error> {
        let media = match method {
            Method::PATCH if path.contains("fieldManager=") => "application/apply-patch+yaml",
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = Request::builder().method(method).uri(path).header("content-type", media);
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let answer = self.send(request, body).await?.into_body().collect().await.map_err(failed)?;
        serde_json::from_slice(&answer.to_bytes()).map_err(failed)
    }

    /// As [`ask`](Self::ask), but a refusal is an error.
    pub(crate) async fn call(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Value, Error> {
        let answer = self.ask(method, path, body).await?;
        if answer["status"] == "Failure" {
            return Err(Error::Server(format!("{path}: {}", answer["message"].text())));
        }
        Ok(answer)
    }

    /// Whether RBAC alone allows the `spec` of a SubjectAccessReview.
    pub(crate) async fn allows(&self, spec: &Value) -> Result<bool, Error> {
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        Ok(self.call(Method::POST, path, &json!({"spec": spec})).await?["status"]["allowed"]
            == true)
    }
}

fn failed(error: impl fmt::Display) -> Error {
    Error::Server(error.to_string())
}
