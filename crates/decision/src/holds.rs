//! What berth holds back of a placement, in words, with the command that releases it.

use std::fmt::Display;

use berth_placement_api::matching::{labels_of, selects};
use berth_placement_api::names::ACKNOWLEDGED_ANNOTATION;
use berth_placement_api::{
    DivisionMode, HeldBack, HoldReason, PlacementKey, SyncTarget, WorkloadPlacement,
};
use berth_scheduler_core::Reason;

use crate::ledger::Record;
use crate::movement::Movement;
use crate::placer::TurnResult;
use crate::{Id, Placer};

/// A hold that `movement: Free` releases.
pub(crate) fn pinned(reason: HoldReason, key: &PlacementKey, what: impl Display) -> HeldBack {
    let command = format_args!(
        r#"kubectl patch workloadplacement {} --namespace {} --type merge --patch '{{"spec":{{"movement":"Free"}}}}'"#,
        key.name, key.namespace
    );
    HeldBack::new(reason, what, "let it start elsewhere without its data", command)
}

/// The first few of some things, for a message.
pub(crate) fn listed(all: &[impl Display]) -> String {
    const SHOWN: usize = 3;
    let names: Vec<String> = all.iter().take(SHOWN).map(ToString::to_string).collect();
    match all.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// The value of a placement's acknowledgement, unless its decision has acted on that.
pub(crate) fn new_acknowledgement<'a>(
    placement: &'a WorkloadPlacement,
    record: &Record,
) -> Option<&'a String> {
    let value = placement.metadata.annotations.as_ref()?.get(ACKNOWLEDGED_ANNOTATION);
    value.filter(|&value| Some(value) != record.history().acknowledged.as_ref())
}

pub(crate) fn held_back(
    placer: &Placer,
    movement: Option<&Movement>,
    placement: &PlacementKey,
) -> Vec<HeldBack> {
    let Some(id) = placer.entries.find(placement) else { return Vec::new() };
    let mut all = movement.map(|it| it.held_back(id, placer.fleet())).unwrap_or_default();
    if placer.entries[id].object().is_none() {
        all.retain(|it| it.reason == HoldReason::HandoverBlocked);
        return all;
    }
    all.extend(placer.entries[id].retained().map(|retained| {
        let what = format_args!("It is not Ready, because {}", retained.message());
        if !retained.are_needed {
            return HeldBack::of_placement(
                retained.reason,
                placement,
                what,
                "remove it from the clusters",
            );
        }
        let what = format_args!("{what}. The placement is invalid without them");
        let PlacementKey { namespace, name, .. } = placement;
        let command =
            format_args!("kubectl delete workloadplacement {name} --namespace {namespace}");
        let deletes_data = placer.entries[id].object().is_some_and(|it| it.spec.delete_data);
        let purpose = if deletes_data {
            "remove all that it runs, and delete its data"
        } else {
            "remove all that it runs"
        };
        HeldBack::new(retained.reason, what, purpose, command)
    }));
    all.extend(held_in_place(placer, id));
    all.sort_by_key(|it| it.reason);
    all
}

/// Why a placement stays on a cluster that others would leave.
fn held_in_place(placer: &Placer, id: Id) -> Option<HeldBack> {
    let (entry, fleet) = (&placer.entries[id], placer.fleet());
    let (key, spec, application) = (entry.key(), &entry.object()?.spec, entry.application()?);
    if placer.queue.state(id).turn_result == TurnResult::Short(Reason::DataElsewhere) {
        let what = "It is pinned, and the cluster that holds its data cannot take it. It starts there once that cluster has a SyncTarget that is Ready, uncordoned and selected";
        return Some(pinned(HoldReason::DataElsewhere, key, what));
    }
    let is_singleton = application.singleton && spec.failover.enabled.is_none();
    if spec.division.mode == DivisionMode::Everywhere || !(application.pinned || is_singleton) {
        return None;
    }
    let is_selected = |target: &SyncTarget| {
        spec.cluster_selector.as_ref().is_none_or(|it| selects(it, labels_of(&target.metadata)))
    };
    let troubled = placer.ledger.record(id).parts().filter_map(|(share, detail)| {
        let state = match fleet.target(share.slot) {
            _ if placer.has_lost_target(share, detail) => "gone",
            // The hub is at fault, so giving up its data is no remedy.
            Some(target) if application.pinned && target.is_failover_paused() => return None,
            Some(target) if !target.is_ready() => "not Ready",
            Some(target) if target.spec.draining && application.pinned => "draining",
            Some(target) if application.pinned && !is_selected(target) => {
                "not selected by its clusterSelector"
            }
            _ => return None,
        };
        Some((fleet.key(share.slot), state, share.slot))
    });
    let (target, state, slot) = troubled.min()?;
    if application.pinned {
        let remedy = match state {
            "gone" => "Apply that SyncTarget again to go on there",
            "not Ready" => "It goes on there when the cluster returns",
            _ => "It runs on there",
        };
        let what = format_args!(
            "It is pinned to {target}, which is {state}, because berth moves no data. {remedy}"
        );
        return Some(pinned(HoldReason::Pinned, key, what));
    }
    fleet.target(slot).is_some_and(|it| !it.spec.draining).then(|| {
        let what = format_args!(
            "It must not run twice, and {target} is {state} but may still be running it"
        );
        let command = format_args!("berth drain {}", target.name);
        HeldBack::new(
            HoldReason::SingletonUnreachable,
            what,
            "move it once that cluster has stopped",
            command,
        )
    })
}
