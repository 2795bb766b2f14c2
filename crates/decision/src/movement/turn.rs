//! Turns whose work on rules is bounded, and charged to their workspace.

use berth_cel_policy::limits::STEPS;
use berth_placement_api::Timestamp;

use super::{Movement, brake, edits, notices, waits};
use crate::ledger::Record;
use crate::placer::{List, Standing, TurnTerms};
use crate::policy::ration;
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
    notices::catch_up(placer, movement);
    placer.give_turns(budget, |placer, id| {
        take_turn(placer, movement, id, &mut fuel);
        notices::catch_up(placer, movement);
        fuel != Some(0)
    })
}

/// Gives a placement its turn, or as much of it as its rules get through.
fn take_turn(placer: &mut Placer, movement: &mut Movement, id: Id, fuel: &mut Option<u64>) {
    if placer.entries[id].is_in_doubt() {
        return;
    }
    let version = placer.ledger.version;
    if movement.track(id).began_at.is_none() {
        placer.verdicts.drop_set_aside(id);
    }
    placer.verdicts.limit(id, if fuel.is_some() { PER_TURN } else { u64::MAX });
    let deferral = edits::defer_edits(placer, &movement.edits, id);
    let evicting = brake::expel(placer, movement, id);
    let may_move = placer.impediment(id).is_none()
        && placer.entries[id].application().is_some_and(|application| !application.pinned);
    let mut all = if may_move { ration::rations(placer, id) } else { Vec::new() };
    all.iter_mut().for_each(|ration| ration.follow(&evicting));
    if !placer.verdicts.ran_dry() {
        let terms = TurnTerms {
            rations: &all,
            failback: Some(movement.track(id).failback),
            awaits_victims: waits::awaits_victims(placer, movement, id),
        };
        if let Some(failback) = placer.take_turn(id, &terms) {
            movement.track_mut(id).failback = failback;
        }
    }
    edits::end_deferral(placer, &mut movement.edits, id, deferral);
    let is_unfinished = placer.verdicts.ran_dry();
    let spent = placer.verdicts.end_limit();
    *fuel = fuel.map(|left| left.saturating_sub(spent));

    let is_short = matches!(placer.agenda.state(id).standing, Standing::Short(_));
    let holds_fire = is_short && waits::awaits_victims(placer, movement, id);
    let track = movement.track_mut(id);
    if is_unfinished {
        track.began_at.get_or_insert(version);
        placer.agenda.wake(id, &placer.entries);
    } else {
        track.holds_fire = holds_fire;
        // A rule that reads load may have judged some target before that changed.
        let is_stale = track.began_at.take().is_some_and(|began_at| began_at != version);
        if is_stale && placer.verdicts.has_set_aside(id) && placer.agenda.state(id).wants_news() {
            placer.agenda.wake(id, &placer.entries);
        }
        brake::note_spared(placer, &mut movement.brakes, id, if may_move { all } else { evicting });
        placer.agenda.state_mut(id).is_spared = movement.spares(id);
        placer.agenda.add(List::Restated, id);
        placer.agenda.add(List::Unwritten, id);
    }
    placer.agenda.charge(&placer.entries[id].order, spent / TURN);
}

/// A placement's outcome, without the words and the findings if its rules are too slow to give them now.
pub(crate) fn report_within_limit(placer: &mut Placer, id: Id, before: Option<&Record>) -> Outcome {
    placer.verdicts.limit(id, PER_CALL);
    let outcome = placer.report(id, before);
    let ran_dry = placer.verdicts.ran_dry();
    placer.verdicts.end_limit();
    if ran_dry { placer.sketch(id, before) } else { outcome }
}
