//! Every change to the fleet's decisions, allocations, nodes and pods, to check what must hold at all times.
//!
//! The fleet's servers share one etcd, so resource versions put the changes of all clusters in their true order.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use berth_decision::api::Quantity;
use berth_sandbox::{ApiServer, Member};
use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{Rest, condition, eventually, paths, same};

const HAS: &str = "has";
const PROMISED: &str = "promised";
const ALLOCATED: &str = "allocated";
const ASKED: &str = "asked by its pods for";

pub(crate) struct History {
    sources: Vec<Source>,
}

/// One collection on one server.
struct Source {
    cluster: String,
    path: &'static str,
    client: Client,
    changes: Arc<Mutex<Vec<Change>>>,
    _watch: AbortOnDropHandle<()>,
}

#[derive(Clone)]
struct Change {
    version: u64,
    uid: String,
    /// Null once it is gone.
    object: Arc<Value>,
}

/// What an object adds to some sums, each with a name.
type Terms = Vec<((&'static str, String), i64)>;
type Sums = BTreeMap<(&'static str, String), i64>;

impl History {
    pub(crate) fn record(hub: &ApiServer, members: &[Member]) -> Self {
        let on_hub = [paths::DECISIONS, paths::ALLOCATIONS].map(|path| Source::watch(hub, path));
        let on_members = members.iter().flat_map(|member| {
            [paths::NODES, paths::PODS].map(|path| Source::watch(member.server(), path))
        });
        Self { sources: on_hub.into_iter().chain(on_members).collect() }
    }

    /// The present moment, from which later questions count.
    pub(crate) async fn now(&self) -> u64 {
        self.catch_up().await;
        let last = |source: &Source| source.changes().iter().map(|change| change.version).max();
        self.sources.iter().filter_map(last).max().unwrap_or(0)
    }

    /// Fails if decisions, allocations or pods ever asked a member for more CPU than its nodes had.
    pub(crate) async fn assert_never_overcommitted(&self, since: u64) {
        self.catch_up().await;
        // A deposed leader's last decision may still land, and promises nothing. Allocations get no such allowance.
        let term = Cell::new(0);
        let counted = |source: &Source, object: &Value| {
            let own = object["spec"]["term"].as_i64().filter(|_| source.path == paths::DECISIONS);
            let own = own.unwrap_or(term.get());
            term.set(term.get().max(own));
            if own < term.get() { Vec::new() } else { cpu(source, object) }
        };
        self.replay(since, &counted, &mut |sums| {
            for ((what, cluster), asked) in sums {
                let has = sums.get(&(HAS, cluster.clone())).copied().unwrap_or(0);
                assert!(*asked <= has, "{cluster} was {what} {asked}m of CPU, and has {has}m");
            }
        });
    }

    /// The most millicores that a member was promised, allocated, and asked for by its pods.
    pub(crate) async fn peak_cpu(&self, cluster: &str, since: u64) -> [i64; 3] {
        self.catch_up().await;
        let keys = [PROMISED, ALLOCATED, ASKED].map(|what| (what, cluster.to_owned()));
        let mut peaks = [0; 3];
        self.replay(since, &cpu, &mut |sums| {
            for (peak, key) in peaks.iter_mut().zip(&keys) {
                *peak = sums.get(key).map_or(*peak, |sum| *sum.max(peak));
            }
        });
        peaks
    }

    /// The fewest pods of a namespace that were Ready, and not stopping, on all members together.
    pub(crate) async fn fewest_ready(&self, namespace: &str, since: u64) -> i64 {
        self.catch_up().await;
        let key = ("ready", String::new());
        let ready = |source: &Source, pod: &Value| {
            let serves = source.path == paths::PODS
                && pod["metadata"]["namespace"] == namespace
                && pod["metadata"]["deletionTimestamp"].is_null()
                && condition(pod, "Ready")["status"] == "True";
            vec![(key.clone(), i64::from(serves))]
        };
        let mut fewest = i64::MAX;
        self.replay(since, &ready, &mut |sums| fewest = fewest.min(sums[&key]));
        fewest
    }

    /// For each member, how many pods of a namespace were created, and how many were told to stop.
    pub(crate) async fn pod_churn(&self, namespace: &str, since: u64) -> Vec<(usize, usize)> {
        self.catch_up().await;
        let churn = |source: &Source| {
            let (mut known, mut stopped) = (HashSet::new(), HashSet::new());
            let (mut creations, mut stops) = (0, 0);
            for Change { version, uid, object } in source.changes() {
                if object["metadata"]["namespace"] == namespace && known.insert(uid.clone()) {
                    creations += usize::from(version > since);
                }
                let stopping =
                    object.is_null() || object["metadata"]["deletionTimestamp"].is_string();
                if stopping && known.contains(&uid) && stopped.insert(uid) {
                    stops += usize::from(version > since);
                }
            }
            (creations, stops)
        };
        self.sources.iter().filter(|source| source.path == paths::PODS).map(churn).collect()
    }

    /// Shows `inspect` the sums as they were at `since`, and after each later change.
    fn replay(
        &self,
        since: u64,
        terms: &dyn Fn(&Source, &Value) -> Terms,
        inspect: &mut dyn FnMut(&Sums),
    ) {
        let changes = self
            .sources
            .iter()
            .flat_map(|source| source.changes().into_iter().map(move |change| (source, change)));
        let mut changes: Vec<_> = changes.collect();
        changes.sort_by_key(|(_, change)| change.version);
        let mut sums = Sums::new();
        let mut counted: HashMap<String, Terms> = HashMap::new();
        for (source, Change { version, uid, object }) in changes {
            if version > since {
                inspect(&sums);
            }
            let new = if object.is_null() { Vec::new() } else { terms(source, &object) };
            for (key, amount) in counted.insert(uid, new.clone()).unwrap_or_default() {
                *sums.entry(key).or_default() -= amount;
            }
            for (key, amount) in new {
                *sums.entry(key).or_default() += amount;
            }
        }
        inspect(&sums);
    }

    async fn catch_up(&self) {
        eventually("the history is complete", async || {
            for source in &self.sources {
                let listed = source.client.items(source.path).await;
                let listed = listed.iter().map(|object| (uid(object), version(object)));
                same(source.alive() == listed.collect(), true)?;
            }
            Ok(())
        })
        .await;
    }
}

impl Source {
    fn watch(server: &ApiServer, path: &'static str) -> Self {
        let changes = Arc::default();
        let task = tokio::spawn(follow(server.client(), path, Arc::clone(&changes)));
        let (cluster, client) = (server.name().to_owned(), server.client());
        Self { cluster, path, client, changes, _watch: AbortOnDropHandle::new(task) }
    }

    fn changes(&self) -> Vec<Change> {
        self.changes.lock().unwrap().clone()
    }

    fn alive(&self) -> HashMap<String, u64> {
        alive(&self.changes.lock().unwrap())
    }
}

fn alive(changes: &[Change]) -> HashMap<String, u64> {
    let last: HashMap<_, _> = changes.iter().map(|change| (&change.uid, change)).collect();
    let alive = last.into_values().filter(|change| !change.object.is_null());
    alive.map(|change| (change.uid.clone(), change.version)).collect()
}

async fn follow(client: Client, path: &str, changes: Arc<Mutex<Vec<Change>>>) {
    let parts: Vec<&str> = path.rsplit('/').collect();
    let group = if parts[2] == "api" { "" } else { parts[2] };
    let kind = GroupVersionKind::gvk(group, parts[1], "");
    let resource = ApiResource::from_gvk_with_plural(&kind, parts[0]);
    let api = Api::<DynamicObject>::all_with(client, &resource);
    let mut events = pin!(watcher::watcher(api, watcher::Config::default()));
    let mut unseen = HashMap::new();
    while let Some(event) = events.next().await {
        let Ok(event) = event else {
            tokio::time::sleep(Duration::from_millis(200)).await;
            continue;
        };
        let mut changes = changes.lock().unwrap();
        let gone = |(uid, version)| Change { version, uid, object: Arc::default() };
        match event {
            Event::Init => unseen = alive(&changes),
            Event::InitDone => changes.extend(unseen.drain().map(gone)),
            Event::Delete(object) => {
                let object = json!(object);
                changes.push(gone((uid(&object), version(&object))));
            }
            Event::Apply(mut object) | Event::InitApply(mut object) => {
                object.metadata.managed_fields = None;
                let object = Arc::new(json!(object));
                unseen.remove(&uid(&object));
                changes.push(Change { version: version(&object), uid: uid(&object), object });
            }
        }
    }
}

/// The CPU that a node has, a decision promises, a page allocates or a pod requests.
fn cpu(source: &Source, object: &Value) -> Terms {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let millis = |value: &Value| {
        value.as_str().map_or(0, |text| text.parse::<Quantity>().unwrap().millis().unwrap())
    };
    let requested = |pod: &Value| -> i64 {
        let containers = list(&pod["spec"]["containers"]);
        containers.iter().map(|container| millis(&container["resources"]["requests"]["cpu"])).sum()
    };
    let target = |share: &Value| share["clusterName"].as_str().unwrap().to_owned();
    let (here, spec) = (source.cluster.clone(), &object["spec"]);
    match source.path {
        paths::NODES => vec![((HAS, here), millis(&object["status"]["allocatable"]["cpu"]))],
        paths::PODS => vec![((ASKED, here), requested(object))],
        paths::DECISIONS => list(&spec["clusters"])
            .iter()
            .map(|share| ((PROMISED, target(share)), millis(&share["resources"]["cpu"])))
            .collect(),
        _ => {
            // After a rename, two shares stand for the same pods.
            let shares = list(&spec["shares"]);
            let succeeded: Vec<_> = shares.iter().flat_map(|it| list(&it["succeeds"])).collect();
            let counted = shares.iter().filter(|it| !succeeded.contains(&it["name"]));
            vec![(
                (ALLOCATED, target(spec)),
                counted.map(|it| millis(&it["resources"]["cpu"])).sum(),
            )]
        }
    }
}

fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().unwrap().to_owned()
}

fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}
