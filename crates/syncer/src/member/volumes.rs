//! Remembers on the member what data removed objects have left there, for as long as it is there.

use std::collections::BTreeSet;

use berth_placement_api::{Time, Timestamp};

use super::claims::claims_in;
use super::records;
use crate::client::{Fault, escape};
use crate::context::Context;
use crate::share::volumes::{ClaimName, Holder, KeptData, MOST_VOLUMES};
use crate::share::{Disposal, Entry, Record};

/// Notes an object's claims before it is deleted, while they can still be told from others.
pub(crate) async fn note_claims(
    context: &Context,
    (record, entry): (&Record, &Entry),
    claims: BTreeSet<ClaimName>,
) -> Result<(), Fault> {
    change(context, Holder::of(record, entry), |data| {
        data.claims.extend(claims);
        data.unused_since.get_or_insert_with(now);
    })
    .await
}

/// Notes that no share holds an object any more.
pub(crate) async fn note_unused(
    context: &Context,
    (record, entry): (&Record, &Entry),
    claims: BTreeSet<ClaimName>,
    disposal: Disposal,
) -> Result<(), Fault> {
    change(context, Holder::of(record, entry), |data| {
        data.claims.extend(claims);
        data.host_path |= entry.host_path && entry.applied.is_some();
        data.host_path &= disposal != Disposal::DeleteData;
        data.unused_since = Some(now());
    })
    .await
}

/// A status holds whole seconds.
fn now() -> Time {
    Time(Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default())
}

async fn change(
    context: &Context,
    holder: Option<Holder>,
    edit: impl FnOnce(&mut KeptData),
) -> Result<(), Fault> {
    let Some(holder) = holder else { return Ok(()) };
    let _turn = context.kept_lock.lock().await;
    let before = context.cache().kept.get(&holder).cloned();
    let mut data = before.clone().unwrap_or_else(|| KeptData { holder, ..KeptData::default() });
    edit(&mut data);
    if data.claims.is_empty() && !data.host_path {
        if before.is_some() {
            forget(context, &data).await?;
        }
    } else if before.as_ref() != Some(&data) {
        records::save(&context.member, &context.options.target, &data).await?;
        context.cache().kept.insert(data.holder.clone(), data);
    }
    Ok(())
}

async fn forget(context: &Context, data: &KeptData) -> Result<(), Fault> {
    records::delete(&context.member, &context.options.target, data).await?;
    context.cache().kept.remove(&data.holder);
    Ok(())
}

/// Forgets the data whose claims are gone, and directories that are too old to be reported.
pub(crate) async fn tidy(context: &Context) -> Result<(), Fault> {
    let _turn = context.kept_lock.lock().await;
    let doubtful: Vec<_> = {
        let cache = context.cache();
        let Some(claims) = &cache.claims else { return Ok(()) };
        let unclaimed = cache
            .kept
            .values()
            .filter(|data| !data.claims.iter().any(|it| claims.contains_key(it)));
        let (mut directories, others): (Vec<_>, Vec<_>) = unclaimed.partition(|it| it.host_path);
        directories.sort_by(|a, b| b.unused_since.cmp(&a.unused_since));
        directories.into_iter().skip(MOST_VOLUMES).chain(others).cloned().collect()
    };
    for data in doubtful {
        // The watch may not have told of a new claim yet.
        if !has_claim(context, &data).await? {
            forget(context, &data).await?;
        }
    }
    Ok(())
}

async fn has_claim(context: &Context, data: &KeptData) -> Result<bool, Fault> {
    for (namespace, name) in &data.claims {
        let path = format!("{}/{}", claims_in(namespace), escape(name));
        let found = context.member.get_metadata(&path).await?;
        if found.is_some_and(|claim| claim["metadata"]["deletionTimestamp"].is_null()) {
            return Ok(true);
        }
    }
    Ok(false)
}
