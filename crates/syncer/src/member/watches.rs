//! The watches on the member.

use std::sync::Arc;

use serde_json::Value;
use tokio::task::JoinSet;

use super::{Pod, Seen, claims};
use crate::client::{MirrorEvent, Served, Source, mirror, text};
use crate::context::Context;
use crate::inventory::NodeInfo;
use crate::share::namespace::Namespace;
use crate::share::{Cause, marks};

/// Starts those that always run.
pub(crate) fn start(context: &Arc<Context>, tasks: &mut JoinSet<()>) {
    tasks.spawn(nodes(context.clone()));
    tasks.spawn(pods(context.clone()));
    tasks.spawn(claims::follow(context.clone()));
    tasks.spawn(storage_classes(context.clone()));
    tasks.spawn(namespaces(context.clone()));
    tasks.spawn(failed_creates(context.clone()));
    tasks.spawn(definitions(context.clone()));
}

async fn nodes(context: Arc<Context>) {
    let slim = |it: Value| (text(&it["metadata"]["name"]).to_owned(), NodeInfo::read(&it));
    let report = |change: MirrorEvent<(String, NodeInfo)>| {
        let nodes = &mut context.cache().nodes;
        match (change, nodes.as_mut()) {
            (MirrorEvent::All(all), _) => *nodes = Some(all.into_iter().collect()),
            (MirrorEvent::Put((name, node)), Some(nodes)) => {
                if nodes.get(&name) == Some(&node) {
                    return;
                }
                nodes.insert(name, node);
            }
            (MirrorEvent::Gone((name, _)), Some(nodes)) => drop(nodes.remove(&name)),
            _ => *nodes = None,
        }
        context.inventory_changed.notify_one();
    };
    mirror(context.member.clone(), Source::new("/api/v1/nodes"), slim, report).await;
}

async fn pods(context: Arc<Context>) {
    let source = Source::new("/api/v1/pods").fields("status.phase!=Succeeded,status.phase!=Failed");
    let report = |change: MirrorEvent<Pod>| {
        let cache = &mut *context.cache();
        match change {
            MirrorEvent::Lost => cache.pods.current = false,
            MirrorEvent::All(all) => {
                cache.pods.replace(all);
                cache.news.everything = true;
            }
            MirrorEvent::Put(pod) => {
                let before = cache.pods.put(pod.clone());
                if before.as_deref() == Some(&pod) {
                    return;
                }
                for pod in before.as_deref().into_iter().chain([&pod]) {
                    cache.news.objects.extend(cache.pods.lineage(pod).map(str::to_owned));
                }
            }
            MirrorEvent::Gone(pod) => {
                cache.news.objects.extend(cache.pods.lineage(&pod).map(str::to_owned));
                cache.pods.remove(&pod);
            }
        }
        context.owners_wanted.notify_one();
        context.shares_changed.notify_one();
        context.inventory_changed.notify_one();
    };
    mirror(context.member.clone(), source, |it| Pod::read(&it), report).await;
}

async fn storage_classes(context: Arc<Context>) {
    let slim = |it: Value| {
        (
            text(&it["metadata"]["name"]).to_owned(),
            it["volumeBindingMode"] == "WaitForFirstConsumer",
        )
    };
    let report = |change: MirrorEvent<(String, bool)>| {
        let cache = &mut *context.cache();
        let classes = &mut cache.late_binding_classes;
        match change {
            MirrorEvent::Lost => return,
            MirrorEvent::All(all) => {
                *classes = all.into_iter().filter_map(|(name, it)| it.then_some(name)).collect();
            }
            MirrorEvent::Put((name, true)) => drop(classes.insert(name)),
            MirrorEvent::Put((name, false)) | MirrorEvent::Gone((name, _)) => {
                classes.remove(&name);
            }
        }
        cache.news.everything = true;
        context.shares_changed.notify_one();
    };
    let source = Source::new("/apis/storage.k8s.io/v1/storageclasses");
    mirror(context.member.clone(), source, slim, report).await;
}

async fn namespaces(context: Arc<Context>) {
    let report = |change: MirrorEvent<Namespace>| {
        let cache = &mut *context.cache();
        let name = match change {
            MirrorEvent::Lost => return cache.namespaces.clear(),
            MirrorEvent::All(all) => {
                cache.namespaces = all.into_iter().map(|it| (it.name.clone(), it)).collect();
                cache.news.everything = true;
                None
            }
            MirrorEvent::Put(it) => {
                Some(cache.namespaces.entry(it.name.clone()).insert_entry(it).key().clone())
            }
            MirrorEvent::Gone(it) => cache.namespaces.remove(&it.name).map(|it| it.name),
        };
        let inside =
            cache.ledger.records.values().filter(|it| Some(&it.namespace) == name.as_ref());
        cache.news.shares.extend(inside.map(|record| record.name.clone()));
        context.shares_changed.notify_one();
    };
    let source = Source::new("/api/v1/namespaces").metadata_only();
    mirror(context.member.clone(), source, |it| Namespace::read(&it), report).await;
}

/// A StatefulSet, a DaemonSet or a Job says only in an Event that its pods are refused.
async fn failed_creates(context: Arc<Context>) {
    let slim = |event: Value| {
        let [object, event_uid] =
            [&event["involvedObject"], &event["metadata"]].map(|it| text(&it["uid"]).to_owned());
        let why = Cause::new("FailedCreate", text(&event["message"]));
        (text(&event["lastTimestamp"]).to_owned(), object, (event_uid, why))
    };
    let report = |change: MirrorEvent<(String, String, (String, Cause))>| {
        let cache = &mut *context.cache();
        match change {
            MirrorEvent::Lost => {}
            MirrorEvent::All(mut all) => {
                all.sort();
                cache.failed_creates =
                    all.into_iter().map(|(_, object, it)| (object, it)).collect();
                cache.news.everything = true;
            }
            MirrorEvent::Put((_, object, event)) => {
                cache.news.objects.insert(object.clone());
                cache.failed_creates.insert(object, event);
            }
            MirrorEvent::Gone((_, object, (uid, _))) => {
                if cache.failed_creates.get(&object).is_some_and(|(latest, _)| *latest == uid) {
                    cache.failed_creates.remove(&object);
                }
            }
        }
        context.shares_changed.notify_one();
    };
    let source = Source::new("/api/v1/events").fields("reason=FailedCreate");
    mirror(context.member.clone(), source, slim, report).await;
}

async fn definitions(context: Arc<Context>) {
    let source = Source::new("/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
    let report = |_| context.kinds_changed.notify_one();
    mirror(context.member.clone(), source.metadata_only(), drop, report).await;
}

/// Follows the syncer's own objects of one kind.
pub(crate) async fn applied(context: Arc<Context>, served: Served) {
    let report = |change: MirrorEvent<Seen>| {
        let mut cache = context.cache();
        match &change {
            MirrorEvent::Put(seen) | MirrorEvent::Gone(seen) => {
                cache.news.objects.insert(seen.state.uid.clone());
            }
            MirrorEvent::All(_) => cache.news.everything = true,
            MirrorEvent::Lost => {}
        }
        cache.objects.update(&served, change);
        context.shares_changed.notify_one();
    };
    let source = Source::new(served.collection("")).labels(marks::OWNED);
    mirror(context.member.clone(), source, |it| Seen::read(&served, &it), report).await;
}
