//! Rebuilds a lost record from the share's manifests, so that a share is not reported Removed while it runs.

use crate::client::Fault;
use crate::context::Context;
use crate::member::Seen;
use crate::share::Share;

/// Enters in the ledger those of a share's objects that the member has, and that berth made for this tenant.
pub(super) async fn record(
    context: &Context,
    name: &str,
    share: &Share,
    target_uid: &str,
) -> Result<(), Fault> {
    let mut found = Vec::new();
    for item in share.items.iter().filter(|item| item.validation_error().is_none()) {
        let served = context.served(&item.api_version, &item.id.kind).await?;
        let Some(served) = served.filter(|it| it.namespaced || share.spec().cluster_scoped) else {
            continue;
        };
        let path = served.object(&share.spec().member_namespace, &item.id.name);
        let seen = context.member.get_metadata(&path).await?.map(|it| Seen::read(&served, &it));
        // Other content is another placement's work.
        let is_own = |seen: &Seen| {
            seen.state.content == item.content
                && seen.is_ours(&share.spec().owner(), &item.id, None)
        };
        found.extend(seen.filter(is_own).map(|seen| (item, served.namespaced, seen)));
    }
    if found.is_empty() {
        return Ok(());
    }
    let cache = &mut *context.cache();
    cache.ledger.open(name, share, target_uid);
    cache.ledger.enter(name);
    for (item, namespaced, seen) in found {
        if cache.ledger.claim(name, item, namespaced, cache.receiver.allocation()).is_ok()
            && let Some(record) = cache.ledger.records.get_mut(name)
            && let Some(entry) = record.entry_mut(&item.id)
        {
            (entry.applied, entry.since) = (Some(seen.state), seen.created);
        }
    }
    Ok(())
}
