//! Requests to `/clusters/<path or name>`.

use bytes::Bytes;
use http::request::Parts;
use serde_json::json;

use super::reply::{self, Refusal, Reply};
use super::request::{Request, split_cluster};
use super::{Caller, discovery, forward};
use crate::Fault;
use crate::kinds::{self, BINDINGS, EXPORTS, SYSTEM_LABEL, WORKSPACES};
use crate::state::State;
use crate::store::Stored;

pub(super) async fn answer(state: &State, head: &Parts, body: Bytes) -> Result<Reply, Refusal> {
    let caller = Caller::of(state, head).await?;
    if matches!(caller, Caller::Account { .. }) && state.strikes(Fault::UnknownSigningKey) {
        return Err(Refusal::new(401, "Unauthorized"));
    }
    let (workspace, path) = match (split_cluster(head.uri.path()), &caller, head.uri.path()) {
        (Some(found), ..) => found,
        (None, Caller::Account { home, .. }, path) => (home.clone(), path),
        (None, _, path @ ("/version" | "/healthz" | "/livez" | "/readyz")) => {
            ("root".to_owned(), path)
        }
        (None, ..) => return Err(Refusal::no_access()),
    };
    let found =
        state.world.lock().find(&workspace).map(|cluster| (cluster.name.clone(), cluster.shard));
    let (cluster, shard) = found.ok_or_else(Refusal::no_access)?;
    if state.strikes(Fault::ShardDown(shard)) {
        return Err(Refusal::new(502, format!("the shard {} does not answer", shard.name())));
    }
    state.hang(shard).await;
    caller.enter(state, &cluster).await?;
    if path == "/version" {
        let release = if state.strikes(Fault::OldRelease) { "v0.31.2" } else { "v0.32.3" };
        let version = format!("v1.36.0+kcp-{release}");
        return Ok(reply::json(200, &json!({"major": "1", "minor": "36", "gitVersion": version})));
    }

    let mut request = Request::new(head, path, body);
    let identity = caller.identity(&cluster);
    if request.resource.is_empty() {
        return discovery::answer(state, &cluster, &identity, &request, &discovery::Workspace)
            .await;
    }
    if !kinds::has_resource(request.kind()) {
        return Err(Refusal::not_found());
    }
    if request.subresource == Some("status")
        && !request.is_read()
        && [EXPORTS, BINDINGS, WORKSPACES].contains(&request.kind())
    {
        return Err(Refusal::forbidden(format!(
            "only kcp writes the status of {}",
            request.resource
        )));
    }
    hide_own_objects(state, &cluster, &mut request)?;
    forward::answer(state, &cluster, &identity, &request).await
}

/// On kcp, no CRD stands behind a bound kind, and no webhook behind its admission.
pub(super) fn hide_own_objects(
    state: &State,
    cluster: &str,
    request: &mut Request,
) -> Result<(), Refusal> {
    if ![kinds::CRDS, kinds::WEBHOOKS].contains(&request.kind()) {
        return Ok(());
    }
    let Some(name) = request.name else {
        request.narrow(&format!("!{SYSTEM_LABEL}"));
        return Ok(());
    };
    let world = state.world.lock();
    let object = world.clusters.get(cluster).and_then(|cluster| cluster.get(request.kind(), name));
    if object.is_some_and(Stored::is_system) {
        Err(Refusal::absent(request.kind(), name))
    } else {
        Ok(())
    }
}
