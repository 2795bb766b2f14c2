//! The watches on the hub. When one fails, what it last showed stays in force.

use std::sync::Arc;

use berth_placement_api::names::CLUSTER_ID_ANNOTATION;
use berth_placement_api::{SyncTarget, TargetAllocation};
use serde_json::Value;
use tokio::task::JoinSet;

use super::TARGETS;
use crate::client::{MirrorEvent, Source, mirror, text};
use crate::context::{Cache, Context};

/// `cluster` is the uid of the member's namespace `kube-system`.
pub(crate) fn start(context: &Arc<Context>, cluster: String, tasks: &mut JoinSet<()>) {
    tasks.spawn(target(context.clone(), cluster));
    tasks.spawn(allocation(context.clone()));
}

async fn target(context: Arc<Context>, cluster: String) {
    let name = &context.options.target;
    let mut last_complaint = None;
    let report = |change: MirrorEvent<Result<SyncTarget, serde_json::Error>>| {
        let found = match change {
            MirrorEvent::Lost => return,
            MirrorEvent::All(mut all) => all.pop(),
            MirrorEvent::Put(target) => Some(target),
            MirrorEvent::Gone(_) => None,
        };
        let (target, complaint) = match usable(found, &cluster) {
            Ok(target) => (Some(target), None),
            Err(complaint) => (None, Some(complaint)),
        };
        if let Some(why) = complaint.as_ref().filter(|_| complaint != last_complaint) {
            tracing::warn!(target = name, "{why}: nothing is applied, and nothing is removed");
        }
        last_complaint = complaint;
        adopt(&mut context.cache(), target);
        context.shares_changed.notify_one();
        context.inventory_changed.notify_one();
        context.owners_wanted.notify_one();
    };
    let source = Source::new(TARGETS).fields(&format!("metadata.name={name}"));
    mirror(context.hub.clone(), source, serde_json::from_value, report).await;
}

fn usable(
    found: Option<Result<SyncTarget, serde_json::Error>>,
    cluster: &str,
) -> Result<SyncTarget, String> {
    let target =
        found.transpose().map_err(|error| format!("the SyncTarget is malformed ({error})"))?;
    let target = target.filter(|it| it.metadata.deletion_timestamp.is_none());
    let mut target = target.ok_or("the SyncTarget is deleted, or was never joined")?;
    target.metadata.managed_fields = None;
    match target.metadata.annotations.as_ref().and_then(|it| it.get(CLUSTER_ID_ANNOTATION)) {
        Some(joined) if joined != cluster => Err(format!(
            "the SyncTarget was joined for the cluster {joined}, and this is {cluster} (check --kubeconfig and --context)"
        )),
        _ => Ok(target),
    }
}

fn adopt(cache: &mut Cache, target: Option<SyncTarget>) {
    let before = std::mem::replace(&mut cache.target, target.map(Arc::new));
    let Some(now) = cache.target.clone() else { return };
    let is_another = before.as_ref().is_none_or(|it| it.metadata.uid != now.metadata.uid);
    cache.news.everything |= is_another || before.is_some_and(|it| it.spec != now.spec);
}

/// The name of a page, and the page unless it is malformed.
fn read_page(mut object: Value) -> (String, Option<TargetAllocation>) {
    let name = text(&object["metadata"]["name"]).to_owned();
    // A status that cannot be read is simply written again.
    let status = object.as_object_mut().and_then(|fields| fields.remove("status"));
    let page = serde_json::from_value(object).inspect_err(|error| {
        tracing::warn!(page = name, %error, "a malformed allocation is left alone");
    });
    let mut page: Option<TargetAllocation> = page.ok();
    if let Some((page, status)) = page.as_mut().zip(status) {
        page.status = serde_json::from_value(status).unwrap_or_default();
    }
    (name, page)
}

async fn allocation(context: Arc<Context>) {
    let report = |change: MirrorEvent<(String, Option<TargetAllocation>)>| {
        let cache = &mut *context.cache();
        let allocation = cache.receiver.allocation_mut();
        let changed = match change {
            MirrorEvent::Lost => return allocation.lose(),
            MirrorEvent::All(all) => {
                allocation.replace(all);
                cache.news.everything = true;
                context.inventory_changed.notify_one();
                Vec::new()
            }
            MirrorEvent::Put((name, page)) => allocation.put(&name, page),
            MirrorEvent::Gone((name, _)) => allocation.remove(&name),
        };
        cache.news.troubled |= !changed.is_empty();
        cache.news.shares.extend(changed);
        context.shares_changed.notify_one();
        context.reports_changed.notify_one();
        if cache.owes_answer() {
            context.inventory_changed.notify_one();
            context.answer_wanted.notify_one();
        }
    };
    mirror(context.hub.clone(), Source::new(&context.paths.pages), read_page, report).await;
}
