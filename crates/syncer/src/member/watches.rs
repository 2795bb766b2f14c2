//! The watches on the member.

use std::sync::Arc;

use serde_json::Value;
use tokio::task::JoinSet;

use super::{Pod, Seen, claims};
use crate::client::{Change, Served, Source, mirror, text};
use crate::context::Context;
use crate::inventory::Node;
use crate::share::namespace::Namespace;
use crate::share::{Why, marks};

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
    let slim = |it: Value| (text(&it["metadata"]["name"]).to_owned(), Node::read(&it));
    let report = |change: Change<(String, Node)>| {
        let nodes = &mut context.world().nodes;
        match (change, nodes.as_mut()) {
            (Change::All(all), _) => *nodes = Some(all.into_iter().collect()),
            (Change::Put((name, node)), Some(nodes)) => {
                if nodes.get(&name) == Some(&node) {
                    return;
                }
                nodes.insert(name, node);
            }
            (Change::Gone((name, _)), Some(nodes)) => drop(nodes.remove(&name)),
            _ => *nodes = None,
        }
        context.inventory_stirred.notify_one();
    };
    mirror(context.member.clone(), Source::new("/api/v1/nodes"), slim, report).await;
}

async fn pods(context: Arc<Context>) {
    let source = Source::new("/api/v1/pods").fields("status.phase!=Succeeded,status.phase!=Failed");
    let report = |change: Change<Pod>| {
        let world = &mut *context.world();
        match change {
            Change::Lost => world.pods.current = false,
            Change::All(all) => {
                world.pods.replace(all);
                world.news.everything = true;
            }
            Change::Put(pod) => {
                let before = world.pods.put(pod.clone());
                if before.as_deref() == Some(&pod) {
                    return;
                }
                for pod in before.as_deref().into_iter().chain([&pod]) {
                    world.news.objects.extend(world.pods.lineage(pod).map(str::to_owned));
                }
            }
            Change::Gone(pod) => {
                world.news.objects.extend(world.pods.lineage(&pod).map(str::to_owned));
                world.pods.remove(&pod);
            }
        }
        context.owners_wanted.notify_one();
        context.shares_stirred.notify_one();
        context.inventory_stirred.notify_one();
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
    let report = |change: Change<(String, bool)>| {
        let world = &mut *context.world();
        let classes = &mut world.late_binding_classes;
        match change {
            Change::Lost => return,
            Change::All(all) => {
                *classes = all.into_iter().filter_map(|(name, it)| it.then_some(name)).collect();
            }
            Change::Put((name, true)) => drop(classes.insert(name)),
            Change::Put((name, false)) | Change::Gone((name, _)) => drop(classes.remove(&name)),
        }
        world.news.everything = true;
        context.shares_stirred.notify_one();
    };
    let source = Source::new("/apis/storage.k8s.io/v1/storageclasses");
    mirror(context.member.clone(), source, slim, report).await;
}

async fn namespaces(context: Arc<Context>) {
    let report = |change: Change<Namespace>| {
        let world = &mut *context.world();
        let name = match change {
            Change::Lost => return world.namespaces.clear(),
            Change::All(all) => {
                world.namespaces = all.into_iter().map(|it| (it.name.clone(), it)).collect();
                world.news.everything = true;
                None
            }
            Change::Put(it) => {
                Some(world.namespaces.entry(it.name.clone()).insert_entry(it).key().clone())
            }
            Change::Gone(it) => world.namespaces.remove(&it.name).map(|it| it.name),
        };
        let inside =
            world.ledger.records.values().filter(|it| Some(&it.namespace) == name.as_ref());
        world.news.shares.extend(inside.map(|record| record.name.clone()));
        context.shares_stirred.notify_one();
    };
    let source = Source::new("/api/v1/namespaces").metadata_only();
    mirror(context.member.clone(), source, |it| Namespace::read(&it), report).await;
}

/// A StatefulSet, a DaemonSet or a Job says only in an Event that its pods are refused.
async fn failed_creates(context: Arc<Context>) {
    let slim = |event: Value| {
        let [object, event_uid] =
            [&event["involvedObject"], &event["metadata"]].map(|it| text(&it["uid"]).to_owned());
        let why = Why::new("FailedCreate", text(&event["message"]));
        (text(&event["lastTimestamp"]).to_owned(), object, (event_uid, why))
    };
    let report = |change: Change<(String, String, (String, Why))>| {
        let world = &mut *context.world();
        match change {
            Change::Lost => {}
            Change::All(mut all) => {
                all.sort();
                world.failed_creates =
                    all.into_iter().map(|(_, object, it)| (object, it)).collect();
                world.news.everything = true;
            }
            Change::Put((_, object, event)) => {
                world.news.objects.insert(object.clone());
                world.failed_creates.insert(object, event);
            }
            Change::Gone((_, object, (uid, _))) => {
                if world.failed_creates.get(&object).is_some_and(|(latest, _)| *latest == uid) {
                    world.failed_creates.remove(&object);
                }
            }
        }
        context.shares_stirred.notify_one();
    };
    let source = Source::new("/api/v1/events").fields("reason=FailedCreate");
    mirror(context.member.clone(), source, slim, report).await;
}

async fn definitions(context: Arc<Context>) {
    let source = Source::new("/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
    let report = |_| context.kinds_stirred.notify_one();
    mirror(context.member.clone(), source.metadata_only(), drop, report).await;
}

/// Follows the syncer's own objects of one kind.
pub(crate) async fn applied(context: Arc<Context>, served: Served) {
    let report = |change: Change<Seen>| {
        let mut world = context.world();
        match &change {
            Change::Put(seen) | Change::Gone(seen) => {
                world.news.objects.insert(seen.state.uid.clone());
            }
            Change::All(_) => world.news.everything = true,
            Change::Lost => {}
        }
        world.objects.update(&served, change);
        context.shares_stirred.notify_one();
    };
    let source = Source::new(served.collection("")).labels(marks::OWNED);
    mirror(context.member.clone(), source, |it| Seen::read(&served, &it), report).await;
}
