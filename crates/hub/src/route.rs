//! Reaches a workspace's objects through the virtual workspaces of exports, for a user who may not enter it.

use http::{Request, Response, StatusCode};
use kube::Client;
use kube::client::Body;

use crate::Error;

/// The way to one resource of one workspace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// The workspace's own address.
    Direct,
    /// This API root: the URL of an endpoint, and then `/clusters/` and the logical cluster.
    Through(String),
    /// The workspace is known not to have the resource.
    Unserved,
    /// Nothing is known, for this reason.
    Unknown(String),
}

/// A client that sends each request where `route` says of its resource. `root` makes the client of an API root.
pub(crate) fn client(
    direct: Client,
    route: impl Fn(&str) -> Route + Send + 'static,
    root: impl Fn(&str) -> Result<Client, Error> + Send + 'static,
) -> Client {
    let namespace = direct.default_namespace().to_owned();
    let service = tower::service_fn(move |request: Request<Body>| {
        let client = match resource(request.uri().path()).map_or(Route::Direct, &route) {
            Route::Direct => Ok(Some(direct.clone())),
            Route::Through(url) => root(&url).map(Some),
            Route::Unserved => Ok(None),
            Route::Unknown(cause) => Err(Error::Connect(cause)),
        };
        async move {
            let Some(client) = client? else {
                return Ok(Response::builder().status(StatusCode::NOT_FOUND).body(Body::empty())?);
            };
            Ok::<_, tower::BoxError>(client.send(request).await?)
        }
    });
    Client::new(service, namespace)
}

fn resource(path: &str) -> Option<&str> {
    let parts: Vec<_> = path.split('/').collect();
    let (["", "api", _, rest @ ..] | ["", "apis", _, _, rest @ ..]) = &parts[..] else {
        return None;
    };
    match rest {
        ["namespaces", _, resource, ..] | [resource, ..] => Some(resource),
        [] => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_its_resource_with_or_without_a_namespace() {
        assert_eq!(resource("/api/v1/namespaces/a/secrets/b"), Some("secrets"));
        assert_eq!(resource("/apis/tenancy.kcp.io/v1alpha1/workspaces"), Some("workspaces"));
        assert_eq!(resource("/api/v1/namespaces/a"), Some("namespaces"));
        assert_eq!(resource("/apis/tenancy.kcp.io/v1alpha1"), None);
    }
}
