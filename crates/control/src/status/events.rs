//! The events that follow from a change of a placement's status.

use berth_placement_api::conditions::{HELD, READY, SCHEDULED, find};
use berth_placement_api::{HeldBack, WorkloadPlacementStatus};

use super::DELIVERING;
use crate::Address;
use crate::store::Store;

/// The reasons of a Ready condition that are the usual way to readiness.
const ROUTINE: [&str; 10] = [
    DELIVERING,
    "Starting",
    "Progressing",
    "NotObserved",
    "RollingOut",
    "Deleting",
    "Rollout",
    "WaitingForReplacement",
    "WaitingForHandover",
    "Suspended",
];

pub(super) fn announce_change(
    store: &mut Store,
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
    for hold in HeldBack::among(&new.conditions).iter().filter(|it| !has_hold(old, it)) {
        announce_hold(store, placement, hold);
    }
    let Some(scheduled) = find(&new.conditions, SCHEDULED) else { return };
    let is_scheduled = scheduled.status == "True";
    if reason(old, SCHEDULED) != reason(new, SCHEDULED)
        || (is_scheduled && shares(old) != shares(new))
    {
        let note = format!("{} {}", scheduled.message, shares(new).join(", "));
        store.announce(placement, is_scheduled, &scheduled.reason, note.trim_end());
    }
    if let Some(ready) =
        find(&new.conditions, READY).filter(|it| is_scheduled && it.status == "False")
        && reason(old, READY) != Some(&ready.reason)
        && held.is_none_or(|held| held.reason != ready.reason)
        && !ROUTINE.contains(&ready.reason.as_str())
    {
        store.announce(placement, false, &ready.reason, &ready.message);
    }
}

/// An earlier leader may have stopped between a status and its event. If it did not, the event has the same name.
pub(super) fn announce_standing_holds(
    store: &mut Store,
    placement: &Address,
    stored: &WorkloadPlacementStatus,
    new: &WorkloadPlacementStatus,
) {
    for hold in HeldBack::among(&new.conditions).iter().filter(|it| has_hold(stored, it)) {
        announce_hold(store, placement, hold);
    }
}

fn has_hold(status: &WorkloadPlacementStatus, hold: &HeldBack) -> bool {
    HeldBack::among(&status.conditions).iter().any(|it| it.reason == hold.reason)
}

fn announce_hold(store: &mut Store, placement: &Address, hold: &HeldBack) {
    store.announce(placement, hold.reason.is_timed(), &hold.reason.to_string(), &hold.message);
}

fn conditions_of(status: &WorkloadPlacementStatus) -> &[berth_placement_api::Condition] {
    &status.conditions
}
