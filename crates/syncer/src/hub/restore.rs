//! Asks the hub itself whether it was restored from a backup.

use berth_placement_api::{SyncTarget, Timestamp};

use crate::client::Fault;
use crate::context::Context;

/// Reads the target from the hub itself, if the caches may show another hub than before.
pub(crate) async fn check(context: &Context) -> Result<(), Fault> {
    if context.cache().receiver.needs_check() {
        verify(context).await?;
    }
    Ok(())
}

/// Starts the hold if the hub has lost a change. Returns the uid of the target.
pub(crate) async fn verify(context: &Context) -> Result<String, Fault> {
    let reading = context.cache().receiver.before_reading_target();
    let target = context.hub.get(&context.paths.target).await?;
    let target = target.and_then(|it| serde_json::from_value::<SyncTarget>(it).ok());
    let Some(target) = target.filter(|it| it.metadata.deletion_timestamp.is_none()) else {
        return Err(Fault::Unreachable("the SyncTarget has been deleted".to_owned()));
    };
    context.with_receiver(|it| it.check_for_restore(&reading, &target, Timestamp::now()));
    Ok(target.metadata.uid.unwrap_or_default())
}
