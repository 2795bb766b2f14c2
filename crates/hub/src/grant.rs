//! Asks a provider's workspace about a tenant, for the controller and for `berth grant` alike.

use std::time::Duration;

use berth_placement_api::WorkspacePath;
use http::Method;
use kube::Client;

use crate::{Collection, Error, call};

/// Whether a tenant, given by its logical cluster and its path, may use the targets of a provider.
///
/// `provider` is a logical cluster behind a virtual workspace, or empty for the client's own workspace.
///
/// # Errors
/// If a review fails, or says neither yes nor no.
pub async fn is_granted(
    client: &Client,
    provider: &str,
    cluster: Option<&str>,
    path: Option<&WorkspacePath>,
    deadline: Duration,
) -> Result<bool, Error> {
    let reviews = Collection::new("authorization.k8s.io/v1", "subjectaccessreviews");
    let url = reviews.in_cluster(provider).path();
    for review in berth_placement_api::grant::reviews(cluster, path) {
        let status = &call(client, Method::POST, &url, Some(&review), deadline).await?["status"];
        match (status["allowed"].as_bool(), status["evaluationError"].as_str().unwrap_or_default())
        {
            (Some(true), _) => {}
            (Some(false), "") => return Ok(false),
            (_, cause) => {
                return Err(Error::Broken(format!("the answer is neither yes nor no: {cause:?}")));
            }
        }
    }
    Ok(true)
}
