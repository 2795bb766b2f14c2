//! What the controller's Leases say of it.

use std::collections::BTreeMap;

use berth_hub::{Hub, Shards};
use berth_placement_api::Timestamp;
use berth_placement_api::layout::{
    CONTROLLER, ENDPOINTS_ANNOTATION, ENDPOINTS_LEASE, SYSTEM_NAMESPACE,
};
use serde_json::Value;

use crate::api::Api;
use crate::api::kinds::LEASE;
use crate::install::home::nearby_home;
use crate::json::Parts;

/// Says so if no controller leads, or if it cannot reach a shard, as far as the user may know.
pub(super) async fn warnings(hub: &Hub) -> Vec<String> {
    let home = nearby_home(hub).await.ok().flatten();
    let Some(api) = home.and_then(|home| Api::at(hub, &home).ok()) else { return Vec::new() };
    let endpoints = async {
        let read = hub.is_kcp().then(|| api.get(LEASE, SYSTEM_NAMESPACE, ENDPOINTS_LEASE))?;
        read.await.ok().flatten()
    };
    let (absence, endpoints) = tokio::join!(absence(&api), endpoints);
    absence.into_iter().chain(endpoints.iter().flat_map(unreachable_shards)).collect()
}

async fn absence(api: &Api) -> Option<String> {
    let why = match api.get(LEASE, SYSTEM_NAMESPACE, CONTROLLER).await.ok()? {
        Some(lease) => vacancy(&lease, Timestamp::now())?,
        None => "does not exist. Only a controller with --leader-elect=false needs none".to_owned(),
    };
    Some(format!(
        "No controller seems to run, so all this may be stale: \
         the Lease {SYSTEM_NAMESPACE}/{CONTROLLER} {why}."
    ))
}

/// One line for each address, which serves an endpoint of every export.
fn unreachable_shards(lease: &Value) -> Vec<String> {
    let published = lease.annotation(ENDPOINTS_ANNOTATION).unwrap_or_default();
    let health: BTreeMap<String, Option<String>> =
        serde_json::from_str(published).unwrap_or_default();
    let failing = health.into_iter().filter_map(|(url, error)| {
        Some((url.parse::<http::Uri>().ok()?.authority()?.to_string(), error?))
    });
    let describe = |(address, error): (String, String)| {
        format!(
            "The controller cannot watch the shard at {address}, so its workspaces wait: {error}. \
             If it needs another address or authority, add the cluster {}{address} to the controller's kubeconfig.",
            Shards::PREFIX
        )
    };
    failing.collect::<BTreeMap<_, _>>().into_iter().map(describe).collect()
}

fn vacancy(lease: &Value, now: Timestamp) -> Option<String> {
    const SILENT_SECONDS: i64 = 60;
    if lease.text("/spec/holderIdentity").is_empty() {
        return Some("has no holder".to_owned());
    }
    let renewed: Timestamp = lease.text("/spec/renewTime").parse().ok()?;
    (now.as_second() - renewed.as_second() > SILENT_SECONDS)
        .then(|| format!("was last renewed at {renewed:.0}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_is_vacant_if_released_or_silent_for_a_minute() {
        let why = |holder: &str, renewed: &str| {
            let lease =
                serde_json::json!({"spec": {"holderIdentity": holder, "renewTime": renewed}});
            vacancy(&lease, "2026-01-01T00:02:00Z".parse().unwrap())
        };
        assert_eq!(why("a", "2026-01-01T00:01:30.123456Z"), None);
        assert_eq!(why("", "2026-01-01T00:01:30.123456Z").unwrap(), "has no holder");
        let silent = why("a", "2026-01-01T00:00:30.123456Z").unwrap();
        assert_eq!(silent, "was last renewed at 2026-01-01T00:00:30Z");
    }
}
