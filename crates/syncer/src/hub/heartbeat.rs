//! The Lease that says that both the syncer and its member are alive.

use std::sync::Arc;

use berth_placement_api::Timestamp;
use berth_placement_api::layout::SYNCER;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};

use crate::context::Context;
use crate::member::CLUSTER_ID_PATH;

/// After so many intervals of silence, the controller marks the target NotReady.
const INTERVALS: u32 = 4;

pub(crate) async fn renew_lease(context: Arc<Context>) {
    let interval = context.options.heartbeat;
    let mut last_error = None;
    loop {
        let started = Instant::now();
        if context.cache().is_reported() {
            let result = timeout(interval * (INTERVALS - 1), renew(&context)).await;
            let error = result.unwrap_or_else(|_| Err("it took too long".to_owned())).err();
            match &error {
                _ if error == last_error => {}
                Some(error) => tracing::warn!(error, "no heartbeat was sent"),
                None => tracing::info!("the heartbeat is back"),
            }
            context.metrics().set_beating(error.is_none());
            last_error = error;
        } else {
            context.metrics().set_beating(false);
        }
        let _ = timeout_at(started + interval, context.heartbeat_wanted.notified()).await;
    }
}

async fn renew(context: &Context) -> Result<(), String> {
    // A read that needs the member's storage too.
    let alive = context.member.get_metadata(CLUSTER_ID_PATH).await;
    alive.map_err(|error| format!("the member does not answer: {error}"))?;
    let seconds = (context.options.heartbeat * INTERVALS).as_millis().div_ceil(1000);
    let patch = json!({"spec": {
        "holderIdentity": SYNCER,
        "leaseDurationSeconds": i32::try_from(seconds).unwrap_or(i32::MAX),
        "renewTime": MicroTime(Timestamp::now()),
    }});
    let renewed = context.hub.patch(&context.paths.lease, &patch).await;
    renewed.map_err(|error| format!("the hub did not take it: {error}"))?;
    context.metrics().count_hub_write("heartbeat");
    Ok(())
}
