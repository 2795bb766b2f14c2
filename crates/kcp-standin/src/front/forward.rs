//! Hands a request to a workspace's API server, and makes its answer kcp's.

use bytes::Bytes;
use futures::StreamExt;
use http::response::Parts;
use http::{Response, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::{Value, json};

use super::access::{self, Identity};
use super::reply::{self, Refusal, Reply};
use super::request::Request;
use crate::Fault;
use crate::json::{lines, set};
use crate::kinds::{CLUSTER_ANNOTATION, REVIEWS};
use crate::state::State;

/// Answers a request for a resource.
pub(super) async fn answer(
    state: &State,
    cluster: &str,
    identity: &Identity,
    request: &Request<'_>,
) -> Result<Reply, Refusal> {
    let is_review = request.group == REVIEWS.0
        && [REVIEWS.1, "localsubjectaccessreviews"].contains(&request.resource);
    if is_review && state.strikes(Fault::FailingReviews) {
        return Err(Refusal::new(500, "the review failed"));
    }
    let cut = cut(state, cluster).ok_or_else(Refusal::no_access)?;
    let json_only = request
        .header("accept")
        .split(',')
        .filter(|media| media.trim().starts_with("application/json"));
    let accept = json_only.chain(["application/json"]).collect::<Vec<_>>().join(",");
    let response = send(state, cluster, identity, request, &accept).await?;
    if request.verb() == "watch" && response.status().is_success() {
        let cluster = cluster.to_owned();
        let events = lines(response.into_body()).map(move |mut event| {
            if let Some(object) = event.get_mut("object") {
                stamp(object, &cluster);
            }
            event
        });
        return Ok(reply::watch(events, cut));
    }
    let (head, body) = whole(response).await?;
    let Ok(mut object) = serde_json::from_slice::<Value>(&body) else {
        return Ok(Reply::from_parts(head, reply::whole(body)));
    };
    if is_review && head.status.is_success() {
        let is_allowed = object["status"]["allowed"] == true
            || access::is_warranted(state, cluster, &object["spec"]).await?;
        object["status"] = if is_allowed && access::enters(state, cluster, &object["spec"]).await? {
            json!({"allowed": true})
        } else {
            json!({"allowed": false, "reason": "access denied"})
        };
    }
    stamp(&mut object, cluster);
    Ok(Reply::from_parts(head, reply::whole(object.to_string())))
}

pub(super) async fn send(
    state: &State,
    cluster: &str,
    identity: &Identity,
    request: &Request<'_>,
    accept: &str,
) -> Result<Response<Body>, Refusal> {
    let mut onward =
        http::Request::builder().method(request.method).uri(request.uri()).header("accept", accept);
    for name in [header::CONTENT_TYPE, header::USER_AGENT] {
        if let Some(value) = request.headers.get(&name) {
            onward = onward.header(name, value);
        }
    }
    Ok(state.server(cluster)?.send(identity.impersonate(onward), request.body.to_vec()).await?)
}

/// Reads a response to its end, and leaves out the headers that tell its length.
pub(super) async fn whole(response: Response<Body>) -> Result<(Parts, Bytes), Refusal> {
    let (mut head, body) = response.into_parts();
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.remove(header::TRANSFER_ENCODING);
    let body = body.collect().await.map_err(|error| Refusal::new(502, error.to_string()))?;
    Ok((head, body.to_bytes()))
}

/// Ends when watches in a logical cluster are to be cut.
fn cut(state: &State, cluster: &str) -> Option<impl Future<Output = ()> + use<>> {
    let (shard, closing) = state
        .world
        .lock()
        .clusters
        .get(cluster)
        .map(|found| (found.shard, found.closing.clone()))?;
    let dropped = state.shard(shard).watches.lock().clone();
    Some(async move {
        closing.run_until_cancelled(dropped.cancelled()).await;
    })
}

/// Names the logical cluster on a stored object, or on each in a list or a table.
fn stamp(object: &mut Value, cluster: &str) {
    if object["metadata"]["uid"].is_string() {
        set(object, &["metadata", "annotations", CLUSTER_ANNOTATION], cluster);
    } else if let Some(Value::Array(items)) = object.get_mut("items") {
        items.iter_mut().for_each(|item| stamp(item, cluster));
    } else if let Some(Value::Array(rows)) = object.get_mut("rows") {
        rows.iter_mut()
            .filter_map(|row| row.get_mut("object"))
            .for_each(|item| stamp(item, cluster));
    }
}
