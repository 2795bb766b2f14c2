//! The member's volume claims, and what owns them.

use std::sync::Arc;

use serde_json::Value;

use super::Owner;
use crate::client::{Fault, MirrorEvent, Source, escape, items, mirror, text};
use crate::context::Context;
use crate::share::garbage_collection::{
    NamespaceClaims, OwnerGraph, StatefulSet, claim_owners, name_of,
};
use crate::share::volumes::ClaimName;

fn collection(root: &str, namespace: &str, resource: &str) -> String {
    match namespace {
        "" => format!("{root}/{resource}"),
        namespace => format!("{root}/namespaces/{}/{resource}", escape(namespace)),
    }
}

/// The claims of a namespace, or with an empty one those of all.
pub(crate) fn claims_in(namespace: &str) -> String {
    collection("/api/v1", namespace, "persistentvolumeclaims")
}

/// The same for stateful sets.
pub(crate) fn sets_in(namespace: &str) -> String {
    collection("/apis/apps/v1", namespace, "statefulsets")
}

/// Keeps `Cache::claims` current.
pub(super) async fn follow(context: Arc<Context>) {
    let slim = |claim: Value| {
        let metadata = &claim["metadata"];
        let is_owned = !claim_owners(metadata).is_empty();
        (name_of(metadata), metadata["deletionTimestamp"].is_null().then_some(is_owned))
    };
    let report = |change: MirrorEvent<(ClaimName, Option<bool>)>| {
        let claims = &mut context.cache().claims;
        match (change, claims.as_mut()) {
            (MirrorEvent::All(all), _) => {
                *claims =
                    Some(all.into_iter().filter_map(|(name, it)| Some((name, it?))).collect());
            }
            (MirrorEvent::Put((name, Some(is_owned))), Some(claims)) => {
                claims.insert(name, is_owned);
                return;
            }
            (MirrorEvent::Put((name, None)) | MirrorEvent::Gone((name, _)), Some(claims)) => {
                claims.remove(&name);
            }
            _ => *claims = None,
        }
        context.inventory_changed.notify_one();
    };
    mirror(context.member.clone(), Source::new(claims_in("")).metadata_only(), slim, report).await;
}

/// Reads the claims of a namespace from the member itself, with all that they descend from.
pub(crate) async fn survey(context: &Context, namespace: &str) -> Result<NamespaceClaims, Fault> {
    let claims = list_metadata(context, claims_in(namespace)).await?;
    let mut survey = NamespaceClaims { claims, ..NamespaceClaims::default() };
    if survey.claims.is_empty() {
        return Ok(survey);
    }
    let mut wanted = Vec::new();
    let mut read = |object: Value| {
        let metadata = &object["metadata"];
        survey.graph.learn(text(&metadata["uid"]), Some(metadata));
        if let Some(set) = StatefulSet::read(&object) {
            survey.sets.push(set);
            wanted.extend(references(metadata, items(&metadata["ownerReferences"])));
        }
    };
    context.member.list(&Source::new(sets_in(namespace)), &mut read).await?;
    wanted.extend(survey.claims.iter().flat_map(|it| references(it, claim_owners(it))));
    read_owners(context, &mut survey.graph, wanted).await?;
    Ok(survey)
}

/// The name of an object that would be deleted with this CRD, and is not on its way out anyway.
pub(crate) async fn instance_of(context: &Context, crd: &Value) -> Result<Option<String>, Fault> {
    let spec = &crd["spec"];
    let Some(version) = items(&spec["versions"]).iter().find(|it| it["served"] == true) else {
        return Ok(None);
    };
    let [group, version, plural] =
        [&spec["group"], &version["name"], &spec["names"]["plural"]].map(|it| escape(text(it)));
    let objects = match list_metadata(context, format!("/apis/{group}/{version}/{plural}")).await {
        Err(fault) if fault.is(404) => return Ok(None),
        other => other?,
    };
    let mut graph = OwnerGraph::default();
    for metadata in objects {
        let uid = text(&metadata["uid"]);
        graph.learn(uid, Some(&metadata));
        let owners = references(&metadata, items(&metadata["ownerReferences"]));
        read_owners(context, &mut graph, owners).await?;
        if !graph.is_garbage(uid) {
            return Ok(Some(text(&metadata["name"]).to_owned()));
        }
    }
    Ok(None)
}

/// The metadata of the objects that are not being deleted.
pub(crate) async fn list_metadata(context: &Context, path: String) -> Result<Vec<Value>, Fault> {
    let mut all = Vec::new();
    let mut read = |mut object: Value| {
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.remove("managedFields");
        }
        if object["metadata"]["deletionTimestamp"].is_null() {
            all.push(object["metadata"].take());
        }
    };
    context.member.list(&Source::new(path).metadata_only(), &mut read).await?;
    Ok(all)
}

/// Each owner, with the namespace in which it is to be found.
fn references(metadata: &Value, owners: &[Value]) -> Vec<(String, Owner)> {
    owners.iter().map(|it| (text(&metadata["namespace"]).to_owned(), Owner::read(it))).collect()
}

async fn read_owners(
    context: &Context,
    graph: &mut OwnerGraph,
    mut wanted: Vec<(String, Owner)>,
) -> Result<(), Fault> {
    while let Some((namespace, owner)) = wanted.pop() {
        if graph.knows(&owner.uid) {
            continue;
        }
        let found = match context.served(&owner.api_version, &owner.kind).await? {
            Some(served) => {
                context.member.get_metadata(&served.object(&namespace, &owner.name)).await?
            }
            None => None,
        };
        let metadata = found.as_ref().map(|it| &it["metadata"]).filter(|it| it["uid"] == owner.uid);
        graph.learn(&owner.uid, metadata);
        wanted.extend(metadata.iter().flat_map(|it| references(it, items(&it["ownerReferences"]))));
    }
    Ok(())
}
