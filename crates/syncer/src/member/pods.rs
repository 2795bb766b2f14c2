//! The member's pods, and what each descends from.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use berth_placement_api::Resources;
use serde_json::Value;

use crate::client::{items, text};
use crate::share::Cause;
use crate::status::pod_trouble;

/// Owner references can form a ring.
const LONGEST_LINEAGE: usize = 8;

/// The object that made another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Owner {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) uid: String,
}

impl Owner {
    /// The controller, or else the first owner.
    pub(crate) fn of(metadata: &Value) -> Option<Self> {
        let owners = items(&metadata["ownerReferences"]);
        owners.iter().find(|it| it["controller"] == true).or(owners.first()).map(Self::read)
    }

    /// One owner reference.
    pub(crate) fn read(reference: &Value) -> Self {
        let [api_version, kind, name, uid] =
            ["apiVersion", "kind", "name", "uid"].map(|field| text(&reference[field]).to_owned());
        Self { api_version, kind, name, uid }
    }
}

/// A pod that has not finished.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Pod {
    pub(crate) namespace: String,
    pub(crate) uid: String,
    pub(crate) owner: Option<Owner>,
    /// Empty until it is scheduled.
    pub(crate) node: String,
    pub(crate) requests: Resources,
    /// The volume claims that it mounts.
    pub(crate) claims: Vec<String>,
    pub(crate) terminating: bool,
    pub(crate) ready: bool,
    /// The restarts of all its containers.
    pub(crate) restarts: i64,
    pub(crate) trouble: Option<Box<Cause>>,
}

impl Pod {
    pub(crate) fn read(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let terminating = !metadata["deletionTimestamp"].is_null();
        let mut conditions = items(&object["status"]["conditions"]).iter();
        Self {
            namespace: text(&metadata["namespace"]).to_owned(),
            uid: text(&metadata["uid"]).to_owned(),
            owner: Owner::of(metadata),
            node: text(&object["spec"]["nodeName"]).to_owned(),
            requests: berth_manifests::pod_requests(&object["spec"]),
            claims: (items(&object["spec"]["volumes"]).iter())
                .filter_map(|it| it["persistentVolumeClaim"]["claimName"].as_str())
                .map(str::to_owned)
                .collect(),
            terminating,
            ready: !terminating
                && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True"),
            restarts: (["initContainerStatuses", "containerStatuses"].iter())
                .flat_map(|list| items(&object["status"][list]))
                .filter_map(|container| container["restartCount"].as_i64())
                .fold(0, i64::saturating_add),
            trouble: pod_trouble(object).filter(|_| !terminating).map(Box::new),
        }
    }
}

/// All pods, by namespace and uid.
#[derive(Debug, Default)]
pub(crate) struct Pods {
    /// Whether the watch is following them.
    pub(crate) current: bool,
    namespaces: HashMap<String, HashMap<String, Arc<Pod>>>,
    /// By uid, the owner of each owner that has been looked up.
    owners: HashMap<String, Option<Owner>>,
    /// By uid, when a pod was last seen to have restarted a container.
    restarted: HashMap<String, Instant>,
}

impl Pods {
    pub(crate) fn replace(&mut self, all: Vec<Pod>) {
        let uids: HashSet<_> = all.iter().map(|pod| pod.uid.as_str()).collect();
        self.restarted.retain(|uid, _| uids.contains(uid.as_str()));
        self.namespaces.retain(|_, pods| {
            pods.retain(|uid, _| uids.contains(uid.as_str()));
            !pods.is_empty()
        });
        all.into_iter().for_each(|pod| drop(self.put(pod)));
        self.current = true;
    }

    /// Returns the pod that it replaces.
    pub(crate) fn put(&mut self, pod: Pod) -> Option<Arc<Pod>> {
        let pods = self.namespaces.entry(pod.namespace.clone()).or_default();
        if pods.get(&pod.uid).is_some_and(|before| before.restarts < pod.restarts) {
            self.restarted.insert(pod.uid.clone(), Instant::now());
        }
        pods.insert(pod.uid.clone(), Arc::new(pod))
    }

    /// The time since any of these pods restarted a container. Those that are stopping do not count.
    pub(crate) fn since_restart(&self, pods: &[Arc<Pod>]) -> Option<Duration> {
        let staying = pods.iter().filter(|pod| !pod.terminating);
        staying.filter_map(|pod| self.restarted.get(&pod.uid)).max().map(Instant::elapsed)
    }

    pub(crate) fn remove(&mut self, pod: &Pod) {
        self.restarted.remove(&pod.uid);
        if let Some(pods) = self.namespaces.get_mut(&pod.namespace) {
            pods.remove(&pod.uid);
            if pods.is_empty() {
                self.namespaces.remove(&pod.namespace);
            }
        }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.namespaces.values().flat_map(HashMap::values)
    }

    pub(crate) fn within(&self, namespace: &str) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.namespaces.get(namespace).into_iter().flat_map(HashMap::values)
    }

    /// An owner and those above it, as far as they are known.
    pub(crate) fn ancestors<'a>(
        &'a self,
        first: Option<&'a Owner>,
    ) -> impl Iterator<Item = &'a Owner> {
        std::iter::successors(first, |it| self.owners.get(&it.uid)?.as_ref()).take(LONGEST_LINEAGE)
    }

    /// The uids of a pod and of all that it descends from.
    pub(crate) fn lineage<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a str> {
        let ancestors = self.ancestors(pod.owner.as_ref()).map(|owner| owner.uid.as_str());
        std::iter::once(pod.uid.as_str()).chain(ancestors)
    }

    /// The pods in a namespace that are, or descend from, this object.
    pub(crate) fn under(&self, namespace: &str, uid: &str) -> Vec<Arc<Pod>> {
        let pods = self.within(namespace);
        pods.filter(|pod| self.lineage(pod).any(|it| it == uid)).cloned().collect()
    }

    pub(crate) fn is_looked_up(&self, owner: &Owner) -> bool {
        self.owners.contains_key(&owner.uid)
    }

    pub(crate) fn learn(&mut self, uid: &str, owner: Option<Owner>) {
        self.owners.insert(uid.to_owned(), owner);
    }

    /// Forgets the owners from which no pod descends.
    pub(crate) fn tidy(&mut self) {
        let used: HashSet<_> =
            self.all().flat_map(|pod| self.lineage(pod).skip(1)).map(str::to_owned).collect();
        self.owners.retain(|uid, _| used.contains(uid));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn owned_by(uid: &str) -> Value {
        json!({"namespace": "shop", "uid": "pod", "ownerReferences": [{"uid": uid, "controller": true}]})
    }

    #[test]
    fn a_pod_descends_from_its_owners_owners_even_in_a_ring() {
        let mut pods = Pods::default();
        pods.put(Pod::read(&json!({"metadata": owned_by("set")})));
        assert!(pods.under("shop", "deployment").is_empty());
        pods.learn("set", Owner::of(&owned_by("deployment")));
        pods.learn("deployment", Owner::of(&owned_by("set")));
        pods.tidy();
        assert_eq!(pods.under("shop", "deployment").len(), 1);
        assert!(pods.under("shop", "stranger").is_empty());
    }
}
