//! What the member has to offer, in its SyncTarget's status.

mod groups;
pub(crate) mod latency;
mod sums;

use std::sync::Arc;
use std::time::Duration;

use berth_placement_api::{SyncTarget, SyncTargetStatus};
use berth_receiver::History;
use serde_json::{Map, Value, json};
use tokio::time::{sleep, timeout};

pub(crate) use self::sums::NodeInfo;
use crate::client::{Fault, backoff};
use crate::context::{Cache, Context};
use crate::hub::restore;
use crate::member::{owners, records, volumes};
use crate::share;

/// Pods come and go in bursts, and one write is to cover a burst.
const DEBOUNCE: Duration = Duration::from_secs(3);

/// Writes the inventory whenever it differs from the hub's.
pub(crate) async fn report(context: Arc<Context>) {
    let (mut failures, mut superseded) = (0, None);
    let mut saved = context.cache().receiver.history().clone();
    loop {
        let written = write(&context, &mut superseded).await;
        match save_history(&context, &mut saved).await.and(written) {
            Ok(()) => {
                failures = 0;
                context.inventory_changed.notified().await;
                let is_awaited = {
                    let cache = context.cache();
                    !cache.is_reported() || cache.owes_answer()
                };
                let pause = if is_awaited { Duration::from_millis(50) } else { DEBOUNCE };
                let _ = timeout(pause, context.answer_wanted.notified()).await;
            }
            Err(error) => {
                if !error.is(409) && failures % 10 == 0 {
                    tracing::warn!(%error, "cannot report the inventory; trying again");
                }
                sleep(backoff(failures, Duration::from_secs(8))).await;
                failures += 1;
            }
        }
    }
}

/// `superseded` is the version of the target that the last write replaced.
async fn write(context: &Context, superseded: &mut Option<Arc<SyncTarget>>) -> Result<(), Fault> {
    // Until a pod's owners are known, it would count as somebody else's.
    for _ in 0..50 {
        if owners::to_look_up(&context.cache(), false).is_empty() {
            break;
        }
        context.owners_wanted.notify_one();
        sleep(Duration::from_millis(100)).await;
    }
    remember_target(context).await?;
    volumes::tidy(context).await?;
    let Some(target) = context.cache().target.clone() else { return Ok(()) };
    // Versions are not compared, since a restored hub has the earlier ones again.
    if superseded.as_ref().is_some_and(|it| Arc::ptr_eq(it, &target)) {
        // The watch is about to echo that write, and calls for another look then.
        return Ok(());
    }
    let uid = target.metadata.uid.as_deref().unwrap_or_default();
    if context.cache().receiver.suspects_restore(&target) {
        restore::verify(context).await?;
    }
    restore::check(context).await?;
    context.with_receiver(|it| it.resolve_restore(&target));
    let asked = context.cache().inventories_asked;
    let Some(status) = current_status(&context.cache(), &target) else { return Ok(()) };
    let (version, mut checkpoint) = (&target.metadata.resource_version, target.status.checkpoint);
    let is_held = status.restore_detected.is_some();
    context.metrics().count_unmatched(status.unmatched_shares.len(), is_held);
    if status != target.status {
        // The patch is a difference, so it must meet the very version that it was made from.
        let patch = json!({
            "metadata": {"resourceVersion": version},
            "status": difference(&json!(target.status), json!(status)),
        });
        let written =
            context.hub.patch(&format!("{}/status", context.paths.target), &patch).await?;
        let is_new = written["metadata"]["resourceVersion"].as_str() != version.as_deref();
        *superseded = is_new.then(|| target.clone());
        checkpoint = written["status"]["checkpoint"].as_i64().unwrap_or(0);
        context.metrics().count_hub_write("target");
    }
    let mut cache = context.cache();
    cache.receiver.confirm(uid, checkpoint);
    cache.inventories_answered = asked;
    if cache.reported != target.metadata.uid {
        cache.reported.clone_from(&target.metadata.uid);
        context.heartbeat_wanted.notify_one();
        context.options.ready.send_replace(true);
        tracing::info!(target = context.options.target, "the inventory is reported");
    }
    Ok(())
}

async fn save_history(context: &Context, saved: &mut History) -> Result<(), Fault> {
    let history = context.cache().receiver.history().clone();
    if history != *saved {
        records::save(&context.member, &context.options.target, &history).await?;
        *saved = history;
    }
    Ok(())
}

/// Stores the target's uid on the member, so that a later target of its name is known to be the same cluster.
async fn remember_target(context: &Context) -> Result<(), Fault> {
    let changed = {
        let cache = context.cache();
        let recorded = cache.records().map(|record| record.target_uid.as_str()).collect();
        let uids = cache.target_uid().map(|uid| cache.target_uids.serving(uid, &recorded));
        uids.filter(|uids| *uids != cache.target_uids)
    };
    if let Some(uids) = changed {
        records::save(&context.member, &context.options.target, &uids).await?;
        context.cache().target_uids = uids;
    }
    Ok(())
}

/// The status that the target should have, once everything has been read.
fn current_status(cache: &Cache, target: &SyncTarget) -> Option<SyncTargetStatus> {
    let (catalog, version) = &**cache.discovered.as_ref()?;
    let uid = &cache.target_uids.current;
    if !cache.pods.current || target.metadata.uid.as_ref() != Some(uid) {
        return None;
    }
    let mut status = target.status.clone();
    status.previous_uids.clone_from(&cache.target_uids.previous);
    status.latencies = latency::settle(&target.status.latencies, cache.latencies.as_ref()?);
    status.apis = catalog.apis(&target.status.apis).into();
    let with_claims = cache.pods.all().filter(|pod| !pod.claims.is_empty());
    let mounting = with_claims.flat_map(|pod| cache.pods.lineage(pod)).collect();
    status.volumes =
        share::volumes::list(cache.records(), &cache.kept, &mounting, &target.status.volumes);
    cache.receiver.describe(uid, &mut status);
    status.kubernetes_version = Some(version.clone());
    let managed = cache.managed();
    let pods = cache
        .pods
        .all()
        .map(|pod| (&**pod, cache.pods.lineage(pod).find_map(|uid| managed.get(uid).copied())));
    sums::count(&mut status, cache.nodes.as_ref()?, pods, |share| cache.receiver.reserved(share));
    Some(status)
}

/// The merge patch that turns `old` into `new`.
fn difference(old: &Value, new: Value) -> Value {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let removed = old.keys().filter(|key| !new.contains_key(*key));
            let mut patch: Map<_, _> = removed.map(|key| (key.clone(), Value::Null)).collect();
            for (key, value) in new {
                let before = old.get(&key).unwrap_or(&Value::Null);
                if *before != value {
                    patch.insert(key, difference(before, value));
                }
            }
            patch.into()
        }
        (_, new) => new,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_removes_what_is_gone_and_leaves_the_phase_alone() {
        let old =
            json!({"phase": "Ready", "allocatedResources": {"cpu": "1", "gpu": "1", "pods": "2"}});
        let new =
            json!({"phase": "Ready", "allocatedResources": {"cpu": "2", "pods": "2"}, "apis": [1]});
        let patch = json!({"allocatedResources": {"cpu": "2", "gpu": null}, "apis": [1]});
        assert_eq!(difference(&old, new), patch);
    }
}
