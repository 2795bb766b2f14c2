//! Kubernetes' events, on transitions only. They are never the record, so one that fails is dropped.

use berth_placement_api::conditions::{HELD, READY, SCHEDULED, find};
use berth_placement_api::layout::hashed;
use berth_placement_api::names::DEFAULT_NAMESPACE;
use berth_placement_api::{HoldReason, Kind, WorkloadPlacementStatus};
use serde_json::json;

use super::clipped;
use crate::queue::Work;
use crate::{Action, Address, Controller, Resource};

/// Past so many events that wait, more are dropped.
const MOST_WAITING: usize = 1024;
const LONGEST_NOTE: usize = 1024;
const LONGEST_WORD: usize = 128;

/// The reasons of a Ready condition that are the usual way to readiness.
const ROUTINE: [&str; 7] = [
    "Delivering",
    "Starting",
    "Progressing",
    "Deleting",
    "Rollout",
    "WaitingForReplacement",
    "Suspended",
];

impl Controller {
    pub(super) fn announce_change(
        &mut self,
        placement: &Address,
        old: &WorkloadPlacementStatus,
        new: &WorkloadPlacementStatus,
    ) {
        let reason = |status, type_| find(conditions_of(status), type_).map(|it| &it.reason);
        let shares = |status: &WorkloadPlacementStatus| -> Vec<String> {
            let clusters = status.decision.iter().flat_map(|decision| &decision.clusters);
            clusters.map(|it| format!("{} ({})", it.cluster_name, it.replicas)).collect()
        };
        let held = find(&new.conditions, HELD);
        if let Some(held) = held.filter(|it| reason(old, HELD) != Some(&it.reason)) {
            let is_routine = HoldReason::named(&held.reason).is_some_and(HoldReason::is_timed);
            self.announce(placement, is_routine, &held.reason, &held.message);
        }
        let Some(scheduled) = find(&new.conditions, SCHEDULED) else { return };
        let is_scheduled = scheduled.status == "True";
        if reason(old, SCHEDULED) != reason(new, SCHEDULED)
            || (is_scheduled && shares(old) != shares(new))
        {
            let note = format!("{} {}", scheduled.message, shares(new).join(", "));
            self.announce(placement, is_scheduled, &scheduled.reason, note.trim_end());
        }
        if let Some(ready) =
            find(&new.conditions, READY).filter(|it| is_scheduled && it.status == "False")
            && reason(old, READY) != Some(&ready.reason)
            && held.is_none_or(|held| held.reason != ready.reason)
            && !ROUTINE.contains(&ready.reason.as_str())
        {
            self.announce(placement, false, &ready.reason, &ready.message);
        }
    }

    /// Queues an event about a placement, a target or a decision.
    pub(crate) fn announce(&mut self, about: &Address, is_good: bool, reason: &str, note: &str) {
        let Some(version) = self.versions.get(about).filter(|_| self.events.len() < MOST_WAITING)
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
            "reportingInstance": clipped(&self.settings.identity, LONGEST_WORD),
        });
        let address = Address::new(Resource::Event, &about.workspace, namespace, &name);
        self.events.insert(address.clone(), event);
        self.queue.add(Work::Event(address));
    }

    pub(crate) fn send_event(&mut self, work: &Work, address: &Address) {
        if let Some(event) = self.events.remove(address) {
            self.call(work, address.clone(), Action::Create(event));
        }
    }
}

fn conditions_of(status: &WorkloadPlacementStatus) -> &[berth_placement_api::Condition] {
    &status.conditions
}
