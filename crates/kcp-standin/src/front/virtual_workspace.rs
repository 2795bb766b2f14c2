//! Requests to `/services/apiexport/<cluster>/<export>/clusters/<name or *>` on a shard.

use std::sync::Arc;

use bytes::Bytes;
use http::Method;
use http::request::Parts;
use serde_json::Value;

use super::discovery::{self, Catalog};
use super::reply::{Refusal, Reply};
use super::request::{Request, split_cluster};
use super::{Caller, direct, forward, wildcard};
use crate::json::Lenient;
use crate::kinds::{self, BINDINGS, EXPORTS, Resource};
use crate::state::State;
use crate::store::{Stored, World};
use crate::{Fault, Shard, claims};

/// Which objects of a resource a virtual workspace shows.
#[derive(Debug)]
pub(super) struct View {
    /// The identity hash under which they are stored, or empty for what is built in.
    pub(super) identity: String,
    /// The claim label that they must have.
    pub(super) label: Option<(String, String)>,
}

/// The views of an export: its own resources, its claims, and the bindings to it.
struct Offer(Vec<((String, String), View)>);

pub(super) async fn answer(
    state: &Arc<State>,
    shard: Shard,
    head: &Parts,
    body: Bytes,
) -> Result<Reply, Refusal> {
    let caller = Caller::of(state, head).await?;
    let (export, cluster, path) = route(head.uri.path()).ok_or_else(Refusal::no_access)?;
    if state.strikes(Fault::Forbidden(shard)) {
        return Err(Refusal::forbidden("access denied"));
    }
    let mut request = Request::new(head, path, body);
    let (offer, consumer) = {
        let world = state.world.lock();
        let found = world.clusters.get(export.0).and_then(|home| home.get(EXPORTS, export.1));
        let found = found.ok_or_else(Refusal::no_access)?;
        if cluster != "*" {
            invited(&world, shard, found, &cluster, &request)?;
        }
        let consumer = world.on(shard).find(|cluster| cluster.binding(found).is_some());
        (Offer::of(found), consumer.map_or(export.0, |cluster| &cluster.name).to_owned())
    };
    caller.enter(state, export.0).await?;
    if !caller.may(state, request.verb(), export, "content").await? {
        return Err(Refusal::forbidden(format!(
            "cannot {} apiexports/content of {}",
            request.verb(),
            export.1
        )));
    }

    let identity = caller.identity(&cluster).through(export);
    if request.resource.is_empty() {
        let source = if cluster == "*" { &consumer } else { &cluster };
        return discovery::answer(state, source, &identity, &request, &offer).await;
    }
    if !offer.has(request.kind(), request.subresource) {
        return Err(Refusal::not_found());
    }
    let view = offer.into_view(request.kind()).ok_or_else(Refusal::not_found)?;
    if cluster == "*" {
        return wildcard::answer(state, shard, view, &request).await;
    }
    if request.verb() == "patch" && state.strikes(Fault::Conflicts) {
        return Err(Refusal::new(409, "the object has been modified; please try again"));
    }
    direct::hide_own_objects(state, &cluster, &mut request)?;
    if let Some(label) = &view.label {
        confine(state, &cluster, label, &mut request).await?;
    }
    forward::answer(state, &cluster, &identity, &request).await
}

/// The export's cluster and name, the cluster that is asked for, and the rest of the path.
fn route(path: &str) -> Option<((&str, &str), String, &str)> {
    let (home, path) = path.strip_prefix("/services/apiexport/")?.split_once('/')?;
    let (export, path) = path.split_at(path.find('/')?);
    let (cluster, path) = split_cluster(path)?;
    Some(((home, export), cluster, path))
}

/// Refuses unless a binding in the cluster, on this shard, opens the resource and the verb to the export.
fn invited(
    world: &World,
    shard: Shard,
    export: &Stored,
    cluster: &str,
    request: &Request,
) -> Result<(), Refusal> {
    let cluster = world.clusters.get(cluster).filter(|cluster| cluster.shard == shard);
    let binding =
        cluster.and_then(|cluster| cluster.binding(export)).ok_or_else(Refusal::no_access)?;
    let bound = binding.status()["boundResources"]
        .items()
        .iter()
        .any(|bound| claims::resource(bound) == request.kind());
    let claimed = claims::asked(export, request.kind()).is_some_and(|asked| {
        claims::accepted(binding).any(|accepted| claims::allows(asked, accepted, request.verb()))
    });
    if request.resource.is_empty()
        || bound
        || claimed
        || (request.kind() == BINDINGS && request.is_read())
    {
        Ok(())
    } else {
        Err(Refusal::forbidden(format!(
            "cannot {} {}: access denied",
            request.verb(),
            request.resource
        )))
    }
}

/// Keeps a request to the objects that have a claim's label.
async fn confine(
    state: &State,
    cluster: &str,
    (key, value): &(String, String),
    request: &mut Request<'_>,
) -> Result<(), Refusal> {
    if request.name.is_none() {
        request.narrow(&format!("{key}={value}"));
        return Ok(());
    }
    let object = state.server(cluster)?.ask(Method::GET, request.path, &Value::Null).await?;
    let metadata = &object["metadata"];
    if metadata["uid"].is_string() && metadata["labels"][key] != *value {
        Err(Refusal::absent(request.kind(), metadata["name"].text()))
    } else {
        Ok(())
    }
}

impl Offer {
    fn of(export: &Stored) -> Self {
        let view = |(group, name): Resource, identity: &Value, label| {
            (
                (group.to_owned(), name.to_owned()),
                View { identity: identity.text().to_owned(), label },
            )
        };
        let own = export.spec()["resources"].items().iter().map(|resource| {
            view(
                (resource["group"].text(), resource["name"].text()),
                &export.status()["identityHash"],
                None,
            )
        });
        let claimed = export.spec()["permissionClaims"].items().iter().map(|claim| {
            view(
                claims::resource(claim),
                &claim["identityHash"],
                Some(claims::label(export, Some(claim))),
            )
        });
        Self(
            own.chain(claimed)
                .chain([view(BINDINGS, &Value::Null, Some(claims::label(export, None)))])
                .collect(),
        )
    }

    fn position(&self, resource: Resource) -> Option<usize> {
        self.0.iter().position(|((group, name), _)| {
            (group.as_str(), name.as_str()) == claims::claimed_as(resource)
        })
    }

    fn into_view(mut self, resource: Resource) -> Option<View> {
        self.position(resource).map(|at| self.0.swap_remove(at).1)
    }
}

impl Catalog for Offer {
    fn has_group(&self, group: &str) -> bool {
        self.0.iter().any(|((own, _), _)| own == group)
            || self.position((group, "events")).is_some()
    }

    fn has(&self, resource: Resource, subresource: Option<&str>) -> bool {
        kinds::has_resource(resource)
            && self.position(resource).is_some()
            && subresource.is_none_or(|name| name == "status")
    }
}
