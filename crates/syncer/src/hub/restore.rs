//! Notices that the hub was restored from a backup, and that this has been resolved.

use berth_placement_api::Timestamp;
use berth_placement_api::names::RESTORE_ACCEPTED_ANNOTATION;

use crate::client::{Fault, text};
use crate::context::{Context, World};
use crate::share::unmatched;

/// Reads the target's checkpoint from the hub itself, if the caches may show another hub than before.
pub(crate) async fn check(context: &Context) -> Result<(), Fault> {
    let (listing, history) = {
        let world = context.world();
        if world.checked_listing == world.bindings.listing() {
            return Ok(());
        }
        (world.bindings.listing(), world.history.clone())
    };
    let uid = verify(context).await?;
    let world = &mut *context.world();
    if unmatched::lacks_recent_change(&world.ledger, &world.bindings, &uid, history.confirmed) {
        hold(context, world);
    }
    world.checked_listing = listing;
    Ok(())
}

/// Starts the hold if the hub has lost a checkpoint. Returns the uid of the target.
pub(crate) async fn verify(context: &Context) -> Result<String, Fault> {
    let history = context.world().history.clone();
    let target = context.hub.get(&context.paths.target).await?;
    let target = target.filter(|it| it["metadata"]["deletionTimestamp"].is_null());
    let Some(target) = target else {
        return Err(Fault::Unreachable("the SyncTarget has been deleted".to_owned()));
    };
    let uid = text(&target["metadata"]["uid"]);
    if history.is_ahead_of(uid, target["status"]["checkpoint"].as_i64().unwrap_or(0)) {
        let world = &mut *context.world();
        // Otherwise the hold was resolved during the read.
        if world.history == history {
            hold(context, world);
        }
    }
    Ok(uid.to_owned())
}

/// From now on, no share is changed.
pub(crate) fn hold(context: &Context, world: &mut World) {
    if world.history.restore.is_none() {
        tracing::warn!(
            "the hub is older than what has been applied here, so nothing is changed: run `berth recover`"
        );
        world.history.restore = Some(Timestamp::now().to_string());
        world.news.everything = true;
        context.shares_stirred.notify_one();
        context.inventory_stirred.notify_one();
    }
}

/// Ends the hold once nothing differs any more, or the hub's state has been accepted.
pub(crate) fn resolve(context: &Context) {
    let world = &mut *context.world();
    let (Some(restore), Some(target)) = (&world.history.restore, world.target.clone()) else {
        return;
    };
    let uid = target.metadata.uid.as_deref().unwrap_or_default();
    let annotations = target.metadata.annotations.as_ref();
    let is_accepted =
        annotations.and_then(|all| all.get(RESTORE_ACCEPTED_ANNOTATION)) == Some(restore);
    if world.bindings.is_current()
        && (is_accepted || unmatched::list(&world.ledger, &world.bindings, uid, true).is_empty())
    {
        tracing::info!(is_accepted, "following the restored hub from now on");
        world.history.restore = None;
        world.history.confirm(uid, target.status.checkpoint);
        world.ledger.follow_restored_hub();
        world.news.everything = true;
        context.shares_stirred.notify_one();
    }
}
