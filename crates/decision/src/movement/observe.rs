//! What the targets report.

use berth_pacing::{Health, Observed, Running};
use berth_placement_api::{PlacementKey, TargetKey};
use berth_scheduler_core::Slot;

use super::{Movement, succession};
use crate::placer::List;
use crate::{Id, Placer};

pub(crate) fn observe(
    placer: &mut Placer,
    movement: &mut Movement,
    placement: &PlacementKey,
    target: &TargetKey,
    seen: Observed,
) {
    let Some((id, slot)) = placer.entries.find(placement).zip(placer.fleet().slot(target)) else {
        return;
    };
    let is_named = names(placer, id, slot);
    let stored = placer.entries[id].stored.as_ref().and_then(|it| it.part(slot));
    let is_as_stored = |running: &Running| {
        stored.is_some_and(|(share, detail)| {
            (share.replicas, detail.revision.as_ref()) == (running.given, Some(&running.revision))
        })
    };
    let all = &mut movement.move_states[id.index()].seen;
    let is_telling = match &seen {
        Observed::Running(it) => it.health != Health::Ready || !is_as_stored(it),
        Observed::Absent => true,
        _ => false,
    };
    if !is_named && !matches!(seen, Observed::Running(_)) {
        all.remove(&slot);
        return;
    }
    let known = all.entry(slot).or_default();
    let was_troubled = known.last().is_some_and(|it| !it.is_well());
    if !known.take(seen) {
        return;
    }
    movement.to_date.insert((id, slot));
    if known.is_absent() {
        movement.to_audit.insert(slot);
    }
    succession::wake_successors(placer, movement, id);
    // Nothing follows from a healthy share of a placement that runs as decided.
    let stored = placer.entries[id].stored.as_ref();
    let is_under_way = stored.is_some_and(|it| !it.notes().transit.is_empty());
    if is_telling || was_troubled || is_under_way || succession::concerns(placer, movement, id) {
        placer.queue.add(List::Unwritten, id);
    }
}

pub(crate) fn expect_reports(
    placer: &mut Placer,
    movement: &mut Movement,
    placement: &PlacementKey,
    is_reported: bool,
) {
    let Some(id) = placer.entries.find(placement) else { return };
    if std::mem::replace(&mut movement.move_state_mut(id).is_reported, is_reported) != is_reported {
        placer.queue.add(List::Unwritten, id);
    }
}

/// Starts the clocks of what has been observed since the last step.
pub(super) fn date_observations(placer: &Placer, movement: &mut Movement) {
    for (id, slot) in std::mem::take(&mut movement.to_date) {
        if let Some(seen) = movement.move_state_mut(id).seen.get_mut(&slot) {
            seen.date(placer.now);
        }
    }
}

/// Whether a placement's decision names a target, or is about to.
fn names(placer: &Placer, id: Id, slot: Slot) -> bool {
    let entry = &placer.entries[id];
    let written = entry.write.iter().flat_map(|write| &write.record);
    entry.stored.iter().chain(written).chain([placer.ledger.record(id)]).any(|it| it.names(slot))
}

/// Forgets what was seen on the targets that a placement has left.
pub(super) fn forget_left(placer: &Placer, movement: &mut Movement, id: Id) {
    movement.move_state_mut(id).seen.retain(|&slot, seen| {
        names(placer, id, slot) || (seen.running().is_some() && !placer.is_lost(slot, None))
    });
}

/// To be called when a target has changed, which may be that it is gone or is another.
pub(crate) fn note_target(placer: &mut Placer, movement: &mut Movement, slot: Slot, is_lost: bool) {
    movement.to_audit.insert(slot);
    movement.edits.set_target(
        slot,
        placer.ledger.fleet().target(slot).map(|it| &**it),
        placer.ledger.holders(slot),
    );
    for id in std::mem::take(&mut movement.parted_from_data) {
        placer.queue.add(List::Unwritten, id);
    }
    let mut ids: Vec<Id> = movement.waits.involved_in(slot).collect();
    for &id in &ids {
        placer.queue.add(List::Unwritten, id);
        succession::wake_successors(placer, movement, id);
    }
    if is_lost {
        ids.extend(placer.ledger.holders(slot));
        for id in ids {
            movement.move_state_mut(id).seen.remove(&slot);
        }
    }
}
