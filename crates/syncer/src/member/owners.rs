//! Looks up what pods descend from. Labels in pod templates would tell too, but would restart pods.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep, timeout_at};

use super::Owner;
use crate::client::{Fault, group_of};
use crate::context::{Cache, Context};

/// How often the owners of other people's pods are read again, since an orphan can be adopted.
const REFRESH: Duration = Duration::from_mins(2);

pub(crate) async fn follow(context: Arc<Context>) {
    let mut refresh_at = Instant::now() + REFRESH;
    loop {
        let refresh = Instant::now() >= refresh_at;
        if refresh {
            refresh_at = Instant::now() + REFRESH;
            context.cache().tidy();
        }
        let wanted = to_look_up(&context.cache(), refresh);
        if wanted.is_empty() {
            let _ = timeout_at(refresh_at, context.owners_wanted.notified()).await;
            sleep(Duration::from_millis(20)).await;
            continue;
        }
        let lookups =
            stream::iter(wanted).map(|(namespace, owner)| look_up(&context, namespace, owner));
        let results: Vec<_> = lookups.buffer_unordered(4).collect().await;
        if results.iter().any(Result::is_err) {
            sleep(Duration::from_secs(2)).await;
        }
    }
}

/// The owners, in the namespaces of shares, that may yet lead to one of berth's objects.
pub(crate) fn to_look_up(cache: &Cache, again: bool) -> HashSet<(String, Owner)> {
    let managed = LazyCell::new(|| cache.managed());
    let mut namespaces = BTreeSet::new();
    namespaces.extend(cache.records().map(|record| &record.namespace));
    let pods = namespaces.into_iter().flat_map(|namespace| cache.pods.within(namespace));
    pods.flat_map(|pod| cache.pods.ancestors(pod.owner.as_ref()).map(move |owner| (pod, owner)))
        .filter(|(_, owner)| again || !cache.pods.is_looked_up(owner))
        .filter(|(pod, _)| !cache.pods.lineage(pod).any(|uid| managed.contains_key(uid)))
        .map(|(pod, owner)| (pod.namespace.clone(), owner.clone()))
        .collect()
}

async fn look_up(context: &Context, namespace: String, owner: Owner) -> Result<(), Fault> {
    let read = async {
        let Some(served) = context.served(&owner.api_version, &owner.kind).await? else {
            return Ok(None);
        };
        context.member.get_metadata(&served.object(&namespace, &owner.name)).await
    };
    let found = match read.await {
        Err(fault) if is_final(&fault, &owner.api_version) => None,
        other => other?,
    };
    let found = found.filter(|object| object["metadata"]["uid"] == owner.uid);
    let mut cache = context.cache();
    if found.is_some() || !cache.pods.is_looked_up(&owner) {
        cache.pods.learn(&owner.uid, found.and_then(|object| Owner::of(&object["metadata"])));
    }
    let uids: Vec<_> = cache.pods.ancestors(Some(&owner)).map(|it| it.uid.clone()).collect();
    cache.news.objects.extend(uids);
    context.shares_changed.notify_one();
    context.inventory_changed.notify_one();
    Ok(())
}

/// Whether to go on as if an owner had none of its own, which makes a workload seem to have no pods.
///
/// A server's error passes. But an add-on's API can be down for good, and the syncer's start waits for these.
fn is_final(fault: &Fault, api_version: &str) -> bool {
    matches!(fault, Fault::Refused { code, .. } if *code < 500 || group_of(api_version).contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_error_does_not_orphan_the_pods_of_its_own_kinds() {
        for (code, api_version, expected) in [
            (503, "apps/v1", false),
            (500, "batch/v1", false),
            (504, "v1", false),
            (403, "apps/v1", true),
            (503, "example.com/v1", true),
        ] {
            let fault = Fault::Refused { code, reason: String::new(), message: String::new() };
            assert_eq!(is_final(&fault, api_version), expected, "{code} {api_version}");
        }
    }
}
