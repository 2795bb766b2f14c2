//! Simulated syncers for many targets. They send heartbeats, answer claims, read the content of each share, and
//! report it ready at once, with the same calls as a real one. They report no later inventory.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use berth_admin::JoinOptions;
use berth_hub::{Change, Collection, Hub, watch};
use berth_manifests::content_names;
use berth_placement_api::layout::{CONTENT_NAMESPACE, HEARTBEAT, target_namespace};
use berth_placement_api::{ContentRef, TargetAllocation, Timestamp};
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
    /// When each placement's first share was seen.
    pub(crate) bound: Arc<Mutex<HashMap<String, Instant>>>,
    /// The target whose syncer has stopped.
    dead: Arc<OnceLock<String>>,
}

const PAGES: &str = "/apis/placement.kcp.io/v1alpha1/targetallocations";

/// What one syncer remembers of one page.
#[derive(Default)]
struct Page {
    /// Its newest version, until that is answered.
    unanswered: Mutex<Option<TargetAllocation>>,
    answered: tokio::sync::Mutex<Answered>,
}

#[derive(Default)]
struct Answered {
    claim: String,
    contents: HashSet<ContentRef>,
    reports: Vec<Value>,
}

pub(crate) fn name(index: usize) -> String {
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

    /// Stops one target's syncer, with a last heartbeat that runs out soon.
    pub(crate) async fn kill(&self, client: &Client, target: &str) {
        self.dead.set(target.to_owned()).unwrap();
        // A heartbeat may be on its way.
        tokio::time::sleep(Duration::from_secs(1)).await;
        self.send_heartbeat(client, target, 2).await;
    }

    fn is_dead(&self, target: &str) -> bool {
        self.dead.get().is_some_and(|it| it == target)
    }

    async fn send_heartbeat(&self, client: &Client, target: &str, seconds: u64) {
        let path = paths::named(paths::LEASES, &target_namespace(target), HEARTBEAT);
        let now = format!("{:.6}", Timestamp::now());
        let body = json!({"spec": {"renewTime": now, "leaseDurationSeconds": seconds}});
        self.patch(client, &path, &body).await;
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
            let (crowd, client, target) = (self.clone(), client.clone(), name(index));
            tokio::spawn(async move {
                if !crowd.is_dead(&target) {
                    crowd.send_heartbeat(&client, &target, SILENCE_SECONDS).await;
                }
                drop(turn);
            });
        }
    }

    async fn answer(self, client: Client) {
        let mut changes = watch(client.clone(), Collection::of::<TargetAllocation>());
        let turns = Arc::new(Semaphore::new(AT_ONCE));
        let mut pages: HashMap<String, (i64, Arc<Page>)> = HashMap::new();
        while let Some(change) = changes.next().await {
            let Change::Seen(_, object) = change else { continue };
            let (generation, page) =
                pages.entry(object["metadata"]["uid"].to_string()).or_default();
            let newest = object["metadata"]["generation"].as_i64().unwrap();
            if std::mem::replace(generation, newest) == newest {
                continue;
            }
            let object: TargetAllocation = serde_json::from_value(object).unwrap();
            if self.is_dead(&object.spec.cluster_name) {
                continue;
            }
            let mut bound = self.bound.lock().unwrap();
            for share in &object.spec.shares {
                bound.entry(share.placement_ref.name.clone()).or_insert_with(Instant::now);
            }
            if page.unanswered.lock().unwrap().replace(object).is_none() {
                let (crowd, client, turns, page) =
                    (self.clone(), client.clone(), turns.clone(), page.clone());
                tokio::spawn(async move {
                    let (_turn, mut answered) = (turns.acquire().await, page.answered.lock().await);
                    let object = page.unanswered.lock().unwrap().take().unwrap();
                    crowd.answer_page(&client, &object, &mut answered).await;
                });
            }
        }
    }

    async fn answer_page(&self, client: &Client, page: &TargetAllocation, answered: &mut Answered) {
        let (name, target) = (page.metadata.name.as_deref().unwrap(), &page.spec.cluster_name);
        if name == "page-0" && std::mem::replace(&mut answered.claim, page.claim()) != page.claim()
        {
            let body = json!({"status": {"observedClaim": page.claim()}});
            self.patch(client, &format!("{}/{target}/status", paths::TARGETS), &body).await;
        }
        let contents = page.spec.shares.iter().filter_map(|it| it.content.clone());
        for content in contents.filter(|it| !answered.contents.contains(it)).collect::<Vec<_>>() {
            for part in content_names(&content) {
                let path = paths::named(paths::SECRETS, CONTENT_NAMESPACE, &part);
                if client.read(&format!("{path}?resourceVersion=0")).await.is_null() {
                    assert!(!client.read(&path).await.is_null());
                }
            }
            answered.contents.insert(content);
        }
        let reports = page.spec.shares.iter().map(|it| {
            let pods = it.scaled.as_ref().map(|scaled| {
                [json!({"object": scaled, "state": "Ready", "replicas": it.replicas, "readyReplicas": it.replicas})]
            });
            json!({
                "name": it.name, "observedGeneration": it.generation, "state": "Ready", "readyRevision": it.revision,
                "replicas": it.replicas, "readyReplicas": it.replicas, "objects": pods.as_ref().map_or(&[][..], |it| it),
            })
        });
        let reports: Vec<_> = reports.collect();
        if reports != answered.reports {
            let body = json!([
                {"op": "test", "path": "/metadata/uid", "value": page.metadata.uid},
                {"op": "add", "path": "/status", "value": {"shares": reports, "ready": format!("{0}/{0}", reports.len())}},
            ]);
            self.patch(
                client,
                &(paths::named(PAGES, &target_namespace(target), name) + "/status"),
                &body,
            )
            .await;
            answered.reports = reports;
        }
    }
}
