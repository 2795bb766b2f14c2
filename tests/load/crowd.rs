//! Simulated syncers for many targets: they send heartbeats, and report every binding ready at once,
//! with the same patches as a real one.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use berth_admin::JoinOptions;
use berth_hub::{Change, Collection, Hub, watch};
use berth_placement_api::layout::{HEARTBEAT, target_namespace};
use berth_placement_api::{PlacementBinding, Timestamp};
use futures::{StreamExt, stream};
use http::Method;
use kube::Client;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::harness::{Rest, paths};

/// As many as the baseline has writers.
pub(crate) const AT_ONCE: usize = 16;
const HEARTBEAT_EVERY: Duration = Duration::from_secs(10);
/// So long that an overloaded hub makes no target look dead.
const SILENCE_SECONDS: u64 = 600;

#[derive(Clone, Default)]
pub(crate) struct Crowd {
    /// The heartbeats and the reports that the hub has stored.
    pub(crate) writes: Arc<AtomicUsize>,
    /// When each placement's first binding was seen.
    pub(crate) bound: Arc<Mutex<HashMap<String, Instant>>>,
}

fn name(index: usize) -> String {
    format!("t{index:04}")
}

/// Joins targets as `berth join` does, and gives each an inventory.
pub(crate) async fn join(hub: &Hub, targets: usize) {
    let join = async |index| {
        let mut options = JoinOptions::default();
        options.outside = true;
        options.labels.insert("topology.kubernetes.io/region".into(), format!("r{}", index % 10));
        berth_admin::join(hub, &name(index), &options, &|_| {}).await.unwrap();
    };
    stream::iter(0..targets).for_each_concurrent(AT_ONCE, join).await;

    // A real cluster serves about so many kinds, and they are most of a target's size.
    let others = (0..60).map(|it| json!({"group": "example.com", "kind": format!("Kind{it}"), "resource": format!("kind{it}s"), "versions": ["v1"]}));
    let deployments = json!({"group": "apps", "kind": "Deployment", "resource": "deployments", "versions": ["v1"]});
    let status = json!({"status": {
        "availableResources": {"cpu": "256", "memory": "1Ti", "pods": "1760"},
        "nodeGroups": [{"count": 16, "free": {"cpu": "16", "memory": "64Gi", "pods": "110"}}],
        "apis": others.chain([deployments]).collect::<Vec<_>>(),
    }});
    let report = async |index| {
        hub.client().merge(&format!("{}/{}/status", paths::TARGETS, name(index)), &status).await;
    };
    stream::iter(0..targets).for_each_concurrent(AT_ONCE, report).await;
}

impl Crowd {
    pub(crate) fn start(client: &Client, targets: usize) -> Self {
        let crowd = Self::default();
        tokio::spawn(crowd.clone().beat(client.clone(), targets));
        tokio::spawn(crowd.clone().answer(client.clone()));
        crowd
    }

    async fn patch(&self, client: &Client, path: &str, body: &Value) {
        let is_stored = client.call(Method::PATCH, path, body).await.is_ok();
        self.writes.fetch_add(usize::from(is_stored), Ordering::Relaxed);
    }

    async fn beat(self, client: Client, targets: usize) {
        let mut clock = tokio::time::interval(HEARTBEAT_EVERY / targets as u32);
        let turns = Arc::new(Semaphore::new(AT_ONCE));
        for index in (0..targets).cycle() {
            clock.tick().await;
            // Without a bound, they would pile up until a slow hub refuses everybody.
            let turn = turns.clone().acquire_owned().await;
            let path = paths::named(paths::LEASES, &target_namespace(&name(index)), HEARTBEAT);
            let now = format!("{:.6}", Timestamp::now());
            let body = json!({"spec": {"renewTime": now, "leaseDurationSeconds": SILENCE_SECONDS}});
            let (crowd, client) = (self.clone(), client.clone());
            tokio::spawn(async move {
                crowd.patch(&client, &path, &body).await;
                drop(turn);
            });
        }
    }

    async fn answer(self, client: Client) {
        let mut changes = watch(client.clone(), Collection::of::<PlacementBinding>());
        let turns = Arc::new(Semaphore::new(AT_ONCE));
        while let Some(change) = changes.next().await {
            let Change::Seen(key, binding) = change else { continue };
            let (generation, spec) = (&binding["metadata"]["generation"], &binding["spec"]);
            if binding["status"]["observedGeneration"] == *generation {
                continue;
            }
            let placement = spec["placementRef"]["name"].as_str().unwrap().to_owned();
            self.bound.lock().unwrap().entry(placement).or_insert_with(Instant::now);
            let holds = |type_| {
                json!({
                    "type": type_, "status": "True", "reason": type_,
                    "observedGeneration": generation, "lastTransitionTime": format!("{:.0}", Timestamp::now()),
                })
            };
            let status = json!({
                "observedGeneration": generation,
                "replicas": spec["replicas"],
                "readyReplicas": spec["replicas"],
                "objects": [{"object": spec["scaled"], "state": "Ready"}],
                "conditions": [holds("Applied"), holds("Ready")],
            });
            let body = json!([
                {"op": "test", "path": "/metadata/uid", "value": binding["metadata"]["uid"]},
                {"op": "test", "path": "/metadata/generation", "value": generation},
                {"op": "add", "path": "/status", "value": status},
            ]);
            let path = paths::named(paths::BINDINGS, &key.namespace, &key.name) + "/status";
            let (crowd, client, turns) = (self.clone(), client.clone(), turns.clone());
            tokio::spawn(async move {
                let _turn = turns.acquire().await;
                crowd.patch(&client, &path, &body).await;
            });
        }
    }
}
