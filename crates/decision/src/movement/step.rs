//! One step of a paced Planner.

use berth_placement_api::{HoldReason, Timestamp};

use super::next_decision::{self, NextDecision};
use super::{
    Movement, completion, observe, overcommit, placer_events, replace, reservations, rule_budget,
    succession, violations, waits,
};
use crate::placer::{List, Presence};
use crate::{Budget, Change, Id, Placer, Step, Write};

/// After so many refusals in a row, nobody counts on a placement's next write.
const UNRELIABLE_AFTER: u32 = 2;

pub(crate) fn step(
    placer: &mut Placer,
    movement: &mut Movement,
    now: Timestamp,
    budget: Budget,
) -> Step {
    placer.now = now;
    observe::date_observations(placer, movement);
    placer.resolve_all();
    placer.check_shares();
    placer_events::catch_up(placer, movement);
    overcommit::audit_targets(placer, movement);
    while let Some(&(_, id)) = movement.alarms.first().filter(|&&(time, _)| time <= now) {
        movement.set_alarm(id, None);
        placer.queue.add(List::Unwritten, id);
    }
    let (mut changes, mut visits, mut touched) = (Vec::new(), 0, Vec::new());
    loop {
        rule_budget::place(placer, movement, now, budget);
        queue_visits(placer, movement, &mut touched);
        while visits < budget.0
            && let Some(id) = movement.to_visit.pop()
        {
            changes.extend(visit(placer, movement, id));
            placer_events::catch_up(placer, movement);
            visits += 1;
        }
        queue_visits(placer, movement, &mut touched);
        if budget != Budget::UNLIMITED || !has_work(placer, movement) {
            break;
        }
    }
    touched.extend(placer.queue.take(List::Restated));
    touched.extend(movement.waits.find_cycles());
    let alarm = movement.alarms.first().map(|&(time, _)| time);
    let wake_at = alarm.into_iter().chain(placer.queue.next_deadline()).min();
    Step {
        changes,
        reconsidered: placer.keys_of(&touched),
        more: has_work(placer, movement),
        wake_at,
    }
}

fn has_work(placer: &Placer, movement: &Movement) -> bool {
    placer.queue.due() > 0 || movement.to_visit.len() > 0
}

fn queue_visits(placer: &mut Placer, movement: &mut Movement, touched: &mut Vec<Id>) {
    let decided = movement.visited_early.extract_if(.., |&id| !placer.queue.is_due(id));
    for id in decided.collect::<Vec<_>>().into_iter().chain(placer.queue.take(List::Unwritten)) {
        movement.to_visit.push(id, &placer.entries[id].order);
        touched.push(id);
    }
}

/// Hands out a placement's next decision, if it differs from the stored one.
fn visit(placer: &mut Placer, movement: &mut Movement, id: Id) -> Option<Change> {
    succession::wake_predecessors(placer, movement, id);
    let entry = &placer.entries[id];
    // Settling the write brings it back.
    if entry.write.is_some() {
        return None;
    }
    if entry.object().is_none() && entry.stored.is_none() {
        if !placer.ledger.record(id).shares.is_empty() {
            // It went with its CRD before these were stored. Freeing them brings it back.
            placer.commit(id, placer.ledger.nothing().clone());
            return None;
        }
        placer.verdicts.drop_set_aside(id);
        succession::refresh(placer, movement, id);
        movement.close(id, placer.entries[id].key());
        placer.queue.add(List::Restated, id);
        placer.entries.retire(id);
        return None;
    }
    if entry.stored.as_ref().is_some_and(|it| it.parts().any(|(_, detail)| detail.is_unsized)) {
        reservations::update_reservations(placer, movement, id);
    }
    if matches!(placer.entries[id].presence, Presence::Unknown) {
        return None;
    }
    // The turn that follows from either brings it back, and one write then says it all.
    let (is_limited, mut limits) = replace::limit_room(placer, movement, id);
    if is_limited || completion::complete(placer, movement, id) {
        return None;
    }
    observe::forget_left(placer, movement, id);
    succession::forget_removed(placer, movement, id);
    violations::find_bars(placer, movement, id);
    let awaited_until = succession::await_successor(placer, movement, id);
    succession::review_handover(placer, movement, id);
    let NextDecision { record, waits, lingers, contested, replaced, alarm, held_back } =
        next_decision::next_decision(placer, movement, id, awaited_until.is_some());
    if placer.queue.is_due(id) && !lingers.is_empty() {
        movement.visited_early.insert(id);
    }
    let wanted = placer.ledger.record(id).clone();
    // If it is not just a matter of time, the target has shrunk since the turn.
    placer.take_back(contested);
    if !std::sync::Arc::ptr_eq(&wanted, placer.ledger.record(id)) {
        return None;
    }

    let review_at = movement.move_state(id).succession.handover.alarm(placer.now);
    let alarms = [alarm, limits.alarm(), awaited_until, review_at];
    movement.set_alarm(id, alarms.into_iter().flatten().min());
    movement.move_state_mut(id).evictions.clear();
    movement.move_state_mut(id).succession.replaced = replaced;
    succession::wake_predecessors(placer, movement, id);
    limits.held_back.extend(held_back);
    if limits.held_back.iter().any(|it| it.reason == HoldReason::DataElsewhere) {
        movement.parted_from_data.insert(id);
    }
    let was_held_back =
        std::mem::replace(&mut movement.move_state_mut(id).held_back, limits.held_back);
    if movement.waits.set(id, waits, lingers) || was_held_back != movement.move_state(id).held_back
    {
        placer.queue.add(List::Restated, id);
    }
    let is_unreliable = movement.move_state(id).refusals >= UNRELIABLE_AFTER;
    if movement.move_state(id).is_awaiting_victims && !waits::awaits_victims(placer, movement, id) {
        placer.reconsider(id);
    }
    let is_stored = match (&record, &placer.entries[id].stored) {
        (Some(next), Some(stored)) => next.says_the_same(stored),
        (next, stored) => next.is_none() && stored.is_none(),
    };
    if is_stored {
        return None;
    }
    let change = placer.hand_out(id, record);
    reservations::update_reservations(placer, movement, id);
    if is_unreliable {
        // Those that were given the room which it frees look elsewhere.
        placer.settle(change.ticket, Write::Unknown);
    }
    Some(change)
}
