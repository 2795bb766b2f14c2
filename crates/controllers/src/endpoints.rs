//! Publishes how the controller's watches of kcp's endpoints fare, for `berth status`.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_hub::{ApiClient, Collection, Error, Hub, Settings};
use berth_placement_api::layout::{ENDPOINTS_ANNOTATION, ENDPOINTS_LEASE, SYSTEM_NAMESPACE};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

const SETTINGS: Settings = Settings::with_deadline(Duration::from_secs(15));
/// Errors may differ from one try to the next, and must not cost a write each.
const LEAST_INTERVAL: Duration = Duration::from_secs(5);

/// By URL, each endpoint's error, if it has one.
type Health = BTreeMap<String, Option<String>>;

/// Writes each change until it is dropped.
pub(crate) struct EndpointPublisher {
    health: watch::Sender<Option<Health>>,
    _task: AbortOnDropHandle<()>,
}

impl EndpointPublisher {
    pub(crate) fn start(hub: &Hub) -> Self {
        let (health, changes) = watch::channel(None);
        let task = tokio::spawn(publish(ApiClient::new(hub.client(), SETTINGS), changes));
        Self { health, _task: AbortOnDropHandle::new(task) }
    }

    pub(crate) fn set(&self, health: Health) {
        self.health.send_if_modified(|old| old.replace(health.clone()) != Some(health));
    }
}

async fn publish(client: ApiClient<Error>, mut changes: watch::Receiver<Option<Health>>) {
    let leases = Collection::new("coordination.k8s.io/v1", "leases").in_namespace(SYSTEM_NAMESPACE);
    let mut has_failed = false;
    while changes.changed().await.is_ok() {
        let health = json!(*changes.borrow_and_update()).to_string();
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "metadata": {"name": ENDPOINTS_LEASE, "annotations": {ENDPOINTS_ANNOTATION: health}},
        });
        let result = client.apply(&leases.path_of(ENDPOINTS_LEASE), &lease).await;
        if let (Err(error), false) = (&result, has_failed) {
            tracing::warn!(%error, "cannot publish the endpoints' health; trying again");
        }
        has_failed = result.is_err();
        if has_failed {
            changes.mark_changed();
        }
        tokio::time::sleep(LEAST_INTERVAL).await;
    }
}
