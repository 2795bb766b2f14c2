//! Discovery, without what the API root lacks.

use serde_json::Value;

use super::access::Identity;
use super::forward;
use super::reply::{self, Refusal, Reply};
use super::request::Request;
use crate::json::Lenient;
use crate::kinds::{self, Resource};
use crate::state::State;

/// What an API root serves.
pub(super) trait Catalog: Sync {
    fn has_group(&self, group: &str) -> bool;
    fn has(&self, resource: Resource, subresource: Option<&str>) -> bool;
}

/// The catalog of a workspace.
pub(super) struct Workspace;

impl Catalog for Workspace {
    fn has_group(&self, group: &str) -> bool {
        kinds::has_group(group)
    }

    fn has(&self, resource: Resource, _: Option<&str>) -> bool {
        kinds::has_resource(resource)
    }
}

/// Answers a request that names no resource.
pub(super) async fn answer(
    state: &State,
    cluster: &str,
    identity: &Identity,
    request: &Request<'_>,
    catalog: &dyn Catalog,
) -> Result<Reply, Refusal> {
    if !request.group.is_empty() && !catalog.has_group(request.group) {
        return Err(Refusal::not_found());
    }
    // Asking for plain JSON rules out the aggregated form, which clients cannot count on.
    let listing = request.path.starts_with("/api");
    let accept = if listing { "application/json" } else { request.header("accept") };
    let (head, body) =
        forward::whole(forward::send(state, cluster, identity, request, accept).await?).await?;
    let Some(mut document) = listing.then(|| serde_json::from_slice::<Value>(&body).ok()).flatten()
    else {
        return Ok(Reply::from_parts(head, reply::whole(body)));
    };
    if let Some(Value::Array(groups)) = document.get_mut("groups") {
        groups.retain(|group| catalog.has_group(group["name"].text()));
    }
    if let Some(Value::Array(resources)) = document.get_mut("resources") {
        resources.retain(|resource| {
            let mut names = resource["name"].text().split('/');
            catalog.has((request.group, names.next().unwrap_or_default()), names.next())
        });
    }
    Ok(reply::json(head.status.as_u16(), &document))
}
