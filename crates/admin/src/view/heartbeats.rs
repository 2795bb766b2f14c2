//! When the clusters that are down or unreachable last reported.

use berth_hub::Hub;
use berth_placement_api::layout::{HEARTBEAT, target_namespace};
use berth_report::Overview;

use crate::Error;
use crate::api::kinds::LEASE;
use crate::api::{Api, side_by_side};
use crate::error::if_allowed;
use crate::json::Parts;

/// Fills in `last_reports`, for the Leases that the user may read.
pub(super) async fn add(hub: &Hub, overview: &mut Overview) {
    let mut reads = Vec::new();
    for target in overview.unknown_clusters() {
        if overview.silent.contains(&target.workspace) {
            continue;
        }
        reads.push(async move {
            let (api, namespace) =
                (Api::at(hub, &target.workspace)?, target_namespace(&target.name));
            let lease = if_allowed(api.get(LEASE, &namespace, HEARTBEAT).await)?.flatten();
            let renewed = lease.and_then(|it| it.text("/spec/renewTime").parse().ok());
            Ok::<_, Error>(renewed.map(|at| (target, at)))
        });
    }
    match side_by_side(reads).await {
        Ok(times) => overview.last_reports.extend(times.into_iter().flatten()),
        Err(error) => overview.unread.push(error.to_string()),
    }
}
