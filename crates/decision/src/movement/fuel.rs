//! Turns whose work on rules is bounded, and charged to their workspace.

use berth_cel_policy::limits::STEPS;

use crate::ledger::Record;
use crate::planner::{List, Standing};
use crate::{Budget, Id, Outcome, Planner};

/// The steps of CEL after which a turn is put off, and after which a call ends.
const PER_TURN: u64 = STEPS / 2;
const PER_CALL: u64 = 4 * STEPS;
/// So many steps of CEL count as much as one turn.
const TURN: u64 = 250;

/// The steps of CEL that one call has left, if it is limited.
pub(crate) struct Fuel(Option<u64>);

impl Fuel {
    pub(crate) fn of(budget: Budget) -> Self {
        Self((budget != Budget::UNLIMITED).then_some(PER_CALL))
    }

    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.0 == Some(0)
    }
}

impl Planner {
    /// Gives a placement its turn, or as much of it as its rules get through.
    pub(crate) fn take_paced_turn(&mut self, id: Id, fuel: &mut Fuel) {
        if self.entries[id].is_in_doubt() {
            return;
        }
        let version = self.ledger.version;
        if self.movement.as_ref().is_some_and(|it| it.track(id).began_at.is_none()) {
            self.verdicts.drop_set_aside(id);
        }
        self.verdicts.limit(id, if fuel.0.is_some() { PER_TURN } else { u64::MAX });
        let deferral = self.defer_edits(id);
        let evicting = self.expel(id);
        let may_move = self.impediment(id).is_none()
            && self.entries[id].application().is_some_and(|application| !application.pinned);
        let mut all = if may_move { self.rations(id) } else { Vec::new() };
        all.iter_mut().for_each(|ration| ration.follow(&evicting));
        if !self.verdicts.ran_dry() {
            self.take_turn(id, &all);
        }
        self.end_deferral(id, deferral);
        let is_unfinished = self.verdicts.ran_dry();
        let spent = self.verdicts.end_limit();
        fuel.0 = fuel.0.map(|left| left.saturating_sub(spent));

        let is_short = matches!(self.agenda.state(id).standing, Standing::Short(_));
        let holds_fire = is_short && self.awaits_victims(id);
        let Some(track) = self.movement.as_mut().map(|it| it.track_mut(id)) else { return };
        if is_unfinished {
            track.began_at.get_or_insert(version);
            self.agenda.wake(id, &self.entries);
        } else {
            track.holds_fire = holds_fire;
            // A rule that reads load may have judged some target before that changed.
            let is_stale = track.began_at.take().is_some_and(|began_at| began_at != version);
            if is_stale && self.verdicts.has_set_aside(id) && self.agenda.state(id).wants_news() {
                self.agenda.wake(id, &self.entries);
            }
            self.note_spared(id, if may_move { all } else { evicting });
            self.agenda.add(List::Restated, id);
            self.agenda.add(List::Unwritten, id);
        }
        self.agenda.charge(&self.entries[id].order, spent / TURN);
    }

    /// A placement's outcome, without the words and the findings if its rules are too slow to give them now.
    pub(crate) fn report_within_limit(&mut self, id: Id, before: Option<&Record>) -> Outcome {
        self.verdicts.limit(id, PER_CALL);
        let outcome = self.report(id, before);
        let ran_dry = self.verdicts.ran_dry();
        self.verdicts.end_limit();
        if ran_dry { self.sketch(id, before) } else { outcome }
    }
}
