//! Turns whose work on rules is bounded, and charged to their workspace.

use berth_cel_policy::limits::STEPS;
use berth_placement_api::Timestamp;

use super::{Movement, brake, edits, placer_events, waits};
use crate::ledger::Record;
use crate::placer::{List, PacingInput, TurnResult};
use crate::policy::eviction_budget;
use crate::{Budget, Id, Outcome, Placer, Progress};

/// The steps of CEL after which a turn is put off, and after which a call ends.
const PER_TURN: u64 = STEPS / 2;
const PER_CALL: u64 = 4 * STEPS;
/// So many steps of CEL count as much as one turn.
const TURN: u64 = 250;

/// Gives turns until none is due, or the budget or the fuel is spent.
pub(crate) fn place(
    placer: &mut Placer,
    movement: &mut Movement,
    now: Timestamp,
    budget: Budget,
) -> Progress {
    // The steps of CEL that this call has left, if it is limited.
    let mut fuel = (budget != Budget::UNLIMITED).then_some(PER_CALL);
    placer.prepare(now);
    placer_events::catch_up(placer, movement);
    placer.give_turns(budget, |placer, id| {
        take_turn(placer, movement, id, &mut fuel);
        placer_events::catch_up(placer, movement);
        fuel != Some(0)
    })
}

/// Gives a placement its turn, or as much of it as its rules get through.
fn take_turn(placer: &mut Placer, movement: &mut Movement, id: Id, fuel: &mut Option<u64>) {
    if placer.entries[id].is_in_doubt() {
        return;
    }
    let version = placer.ledger.version;
    if movement.move_state(id).began_at.is_none() {
        placer.verdicts.drop_set_aside(id);
    }
    placer.verdicts.limit(id, if fuel.is_some() { PER_TURN } else { u64::MAX });
    let deferral = edits::defer_edits(placer, &movement.edits, id);
    let evicting = brake::evict_rejected(placer, movement, id);
    let may_move = placer.reason_to_skip(id).is_none()
        && placer.entries[id].application().is_some_and(|application| !application.pinned);
    let mut all = if may_move { eviction_budget::eviction_budgets(placer, id) } else { Vec::new() };
    all.iter_mut().for_each(|eviction_budget| eviction_budget.follow(&evicting));
    if !placer.verdicts.is_exhausted() {
        let terms = PacingInput {
            eviction_budgets: &all,
            failback: Some(movement.move_state(id).failback),
            awaits_victims: waits::awaits_victims(placer, movement, id),
        };
        if let Some(failback) = placer.take_turn(id, &terms) {
            movement.move_state_mut(id).failback = failback;
        }
    }
    edits::end_deferral(placer, &mut movement.edits, id, deferral);
    let is_unfinished = placer.verdicts.is_exhausted();
    let spent = placer.verdicts.end_limit();
    *fuel = fuel.map(|left| left.saturating_sub(spent));

    let is_short = matches!(placer.queue.state(id).turn_result, TurnResult::Short(_));
    let is_awaiting_victims = is_short && waits::awaits_victims(placer, movement, id);
    let move_state = movement.move_state_mut(id);
    if is_unfinished {
        move_state.began_at.get_or_insert(version);
        placer.queue.wake(id, &placer.entries);
    } else {
        move_state.is_awaiting_victims = is_awaiting_victims;
        // A rule that reads load may have been evaluated on some target before that changed.
        let is_stale = move_state.began_at.take().is_some_and(|began_at| began_at != version);
        if is_stale && placer.verdicts.has_set_aside(id) && placer.queue.state(id).wants_events() {
            placer.queue.wake(id, &placer.entries);
        }
        brake::note_spared(placer, &mut movement.brakes, id, if may_move { all } else { evicting });
        placer.queue.state_mut(id).is_spared = movement.spares(id);
        placer.queue.add(List::Restated, id);
        placer.queue.add(List::Unwritten, id);
    }
    placer.queue.charge(&placer.entries[id].order, spent / TURN);
}

/// A placement's outcome, without the words and the findings if its rules are too slow to give them now.
pub(crate) fn report_within_limit(placer: &mut Placer, id: Id, before: Option<&Record>) -> Outcome {
    placer.verdicts.limit(id, PER_CALL);
    let outcome = placer.report(id, before);
    let is_exhausted = placer.verdicts.is_exhausted();
    placer.verdicts.end_limit();
    if is_exhausted { placer.sketch(id, before) } else { outcome }
}
