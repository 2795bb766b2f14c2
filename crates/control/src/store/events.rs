//! Kubernetes' events. They are never the record, so one that fails is dropped.

use berth_placement_api::Kind;
use berth_placement_api::layout::hashed;
use berth_placement_api::names::DEFAULT_NAMESPACE;
use foldhash::HashMap;
use serde_json::{Value, json};

use super::{Store, Work};
use crate::{Action, Address, Resource, clipped};

/// Past so many events that wait, more are dropped.
const MOST_WAITING: usize = 1024;
const LONGEST_NOTE: usize = 1024;
const LONGEST_WORD: usize = 128;

#[derive(Debug)]
pub(super) struct Events {
    /// The name of this controller among its peers.
    identity: String,
    /// Those that are to be created.
    waiting: HashMap<Address, Value>,
}

impl Events {
    pub(super) fn new(identity: &str) -> Self {
        Self { identity: identity.to_owned(), waiting: HashMap::default() }
    }
}

impl Store {
    /// Queues an event about a placement, a target or a decision.
    pub(crate) fn announce(&mut self, about: &Address, is_good: bool, reason: &str, note: &str) {
        let Some(version) =
            self.versions.get(about).filter(|_| self.events.waiting.len() < MOST_WAITING)
        else {
            return;
        };
        let (kind, action) = match about.resource {
            Resource::Target => (Kind::SyncTarget, "Monitor"),
            Resource::Decision => (Kind::PlacementDecision, "Place"),
            _ => (Kind::WorkloadPlacement, "Place"),
        };
        let namespace = if kind.is_namespaced() { &about.namespace } else { DEFAULT_NAMESPACE };
        let name = hashed(&about.name, &[&version.uid, &version.resource_version, reason]);
        let event = json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": namespace},
            "eventTime": format!("{:.6}", self.now),
            "type": if is_good { "Normal" } else { "Warning" },
            "reason": clipped(reason, LONGEST_WORD),
            "action": action,
            "note": clipped(note, LONGEST_NOTE),
            "regarding": {
                "apiVersion": kind.api_version(),
                "kind": kind.name(),
                "namespace": about.namespace,
                "name": about.name,
                "uid": version.uid,
            },
            "reportingController": "berth.dev/controller",
            "reportingInstance": clipped(&self.events.identity, LONGEST_WORD),
        });
        let address = Address::new(Resource::Event, &about.workspace, namespace, &name);
        let work = Work::Event(address.clone());
        if !self.calls.is_busy(&work) {
            self.events.waiting.insert(address, event);
            self.queue.add(work);
        }
    }

    pub(crate) fn send_event(&mut self, work: &Work, address: &Address) {
        if let Some(event) = self.events.waiting.remove(address) {
            self.call(work, address.clone(), Action::Create(event));
        }
    }
}
