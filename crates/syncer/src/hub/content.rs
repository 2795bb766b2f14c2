//! Reads a share's manifests from the hub.

use std::sync::Arc;

use berth_manifests::{PackedContent, content_names, vault};
use berth_receiver::Listed;

use crate::client::{Fault, escape};
use crate::context::Context;
use crate::share::Share;

/// The share that an order amounts to, unless the hub lacks its content.
pub(crate) async fn load(
    context: &Context,
    listed: &Arc<Listed>,
) -> Result<Option<Arc<Share>>, Fault> {
    let known = context.cache().ledger.contents.get(listed);
    let share = match known {
        Some(share) => share,
        None => match read(context, listed).await? {
            Some(share) => Arc::new(share),
            None => return Ok(None),
        },
    };
    context.cache().ledger.contents.keep(share.clone());
    Ok(Some(share))
}

async fn read(context: &Context, listed: &Arc<Listed>) -> Result<Option<Share>, Fault> {
    let Some(reference) = &listed.share.content else { return Ok(None) };
    let mut parts = Vec::new();
    for name in content_names(reference) {
        let path = format!("{}/{}", context.paths.content, escape(&name));
        // It never changes, so the hub's cache will do, unless that has yet to see it.
        let found = match context.hub.get(&format!("{path}?resourceVersion=0")).await {
            Ok(None) => context.hub.get(&path).await,
            other => other,
        };
        match found {
            Ok(Some(secret)) => parts.push(vault::bytes(&secret)),
            Ok(None) => return Ok(None),
            // The right to read it goes with its namespace.
            Err(fault) if fault.is(403) => return Ok(None),
            Err(fault) => return Err(fault),
        }
    }
    // Other shares may be in conflict with what this one was thought to hold.
    context.cache().news.troubled = true;
    let unpacked = PackedContent::from_parts(reference.clone(), &parts).unpack();
    Ok(unpacked.map(|it| Share::new(listed.clone(), it)))
}
