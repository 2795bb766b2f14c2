//! The watches on the hub. When one fails, what it last showed stays in force.

use std::sync::Arc;

use berth_placement_api::SyncTarget;
use berth_placement_api::names::{CLUSTER_ID_ANNOTATION, SECRET_COPY, SECRET_LABEL};
use serde_json::Value;
use tokio::task::JoinSet;

use super::TARGETS;
use crate::client::{Change, Source, mirror, text};
use crate::context::{Context, World};
use crate::share::{Part, SecretData};

/// `cluster` is the uid of the member's namespace `kube-system`.
pub(crate) fn start(context: &Arc<Context>, cluster: String, tasks: &mut JoinSet<()>) {
    tasks.spawn(target(context.clone(), cluster));
    tasks.spawn(bindings(context.clone()));
    tasks.spawn(copies(context.clone()));
}

async fn target(context: Arc<Context>, cluster: String) {
    let name = &context.options.target;
    let mut last_complaint = None;
    let report = |change: Change<Result<SyncTarget, serde_json::Error>>| {
        let found = match change {
            Change::Lost => return,
            Change::All(mut all) => all.pop(),
            Change::Put(target) => Some(target),
            Change::Gone(_) => None,
        };
        let (target, complaint) = match usable(found, &cluster) {
            Ok(target) => (Some(target), None),
            Err(complaint) => (None, Some(complaint)),
        };
        if let Some(why) = complaint.as_ref().filter(|_| complaint != last_complaint) {
            tracing::warn!(target = name, "{why}: nothing is applied, and nothing is removed");
        }
        last_complaint = complaint;
        adopt(&mut context.world(), target);
        context.shares_stirred.notify_one();
        context.inventory_stirred.notify_one();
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

fn adopt(world: &mut World, target: Option<SyncTarget>) {
    let before = std::mem::replace(&mut world.target, target.map(Arc::new));
    let Some(now) = world.target.clone() else { return };
    let is_another = before.as_ref().is_none_or(|it| it.metadata.uid != now.metadata.uid);
    world.news.everything |= is_another || before.is_some_and(|it| it.spec != now.spec);
}

async fn bindings(context: Arc<Context>) {
    let report = |change: Change<(String, Option<Part>)>| {
        let world = &mut *context.world();
        let check = |name: &str, part: Option<&Part>| match part
            .map(|it| it.spec.cluster_uid.as_deref())
        {
            None => tracing::warn!(binding = name, "a malformed binding is left alone"),
            Some(Some(uid)) if world.target_uid().is_some_and(|own| own != uid) => {
                tracing::info!(
                    binding = name,
                    "a binding for another uid of the target waits for the controller to rewrite it"
                );
            }
            Some(_) => {}
        };
        match change {
            Change::Lost => return world.bindings.lose(),
            Change::All(all) => {
                context.inventory_stirred.notify_one();
                all.iter().for_each(|(name, part)| check(name, part.as_ref()));
                world.bindings.replace(all);
                world.news.everything = true;
            }
            Change::Put((name, part)) => {
                check(&name, part.as_ref());
                let generation = |part: Option<&Part>| part.map(|it| it.generation);
                world.news.troubled |=
                    generation(part.as_ref()) != generation(world.bindings.part(&name));
                world.news.shares.insert(world.bindings.put(name, part));
            }
            Change::Gone((name, _)) => {
                world.bindings.remove(&name);
                world.news.troubled = true;
                world.news.shares.insert(name);
            }
        }
        context.shares_stirred.notify_one();
    };
    mirror(context.hub.clone(), Source::new(&context.paths.bindings), Part::read, report).await;
}

async fn copies(context: Arc<Context>) {
    let slim = |it: Value| {
        (text(&it["metadata"]["name"]).to_owned(), Arc::new(berth_manifests::secret_data(&it)))
    };
    let report = |change: Change<(String, Arc<SecretData>)>| {
        let mut world = context.world();
        match change {
            Change::Lost => return,
            Change::All(all) => world.copies = all.into_iter().collect(),
            Change::Put((name, data)) => drop(world.copies.insert(name, data)),
            Change::Gone((name, _)) => drop(world.copies.remove(&name)),
        }
        world.news.troubled = true;
        context.shares_stirred.notify_one();
    };
    let source =
        Source::new(&context.paths.secrets).labels(&format!("{SECRET_LABEL}={SECRET_COPY}"));
    mirror(context.hub.clone(), source, slim, report).await;
}
