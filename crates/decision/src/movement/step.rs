//! One step of a paced Planner.

use berth_placement_api::Timestamp;

use super::course::Course;
use crate::planner::{List, Presence};
use crate::{Budget, Change, Id, Planner, Step, Write};

/// After so many refusals in a row, nobody counts on a placement's next write.
const UNRELIABLE_AFTER: u32 = 2;

impl Planner {
    pub(crate) fn step_paced(&mut self, now: Timestamp, budget: Budget) -> Step {
        self.now = now;
        self.date_observations();
        self.resolve_all();
        self.check_shares();
        self.audit_targets();
        if let Some(movement) = &mut self.movement {
            while let Some(&(_, id)) = movement.alarms.first().filter(|&&(time, _)| time <= now) {
                movement.set_alarm(id, None);
                self.agenda.add(List::Unwritten, id);
            }
        }
        let (mut changes, mut visits, mut touched) = (Vec::new(), 0, Vec::new());
        loop {
            self.place(now, budget);
            self.queue_visits(&mut touched);
            while visits < budget.0
                && let Some(id) = self.movement.as_mut().and_then(|it| it.to_visit.pop())
            {
                changes.extend(self.visit(id));
                visits += 1;
            }
            self.queue_visits(&mut touched);
            if budget != Budget::UNLIMITED || !self.has_work() {
                break;
            }
        }
        touched.extend(self.agenda.take(List::Restated));
        touched.extend(self.movement.iter_mut().flat_map(|it| it.waits.find_cycles()));
        let alarm = self.movement.as_ref().and_then(|it| it.alarms.first()).map(|&(time, _)| time);
        let wake_at = alarm.into_iter().chain(self.agenda.next_deadline()).min();
        Step { changes, reconsidered: self.keys_of(&touched), more: self.has_work(), wake_at }
    }

    fn has_work(&self) -> bool {
        self.agenda.due() > 0 || self.movement.as_ref().is_some_and(|it| it.to_visit.len() > 0)
    }

    fn queue_visits(&mut self, touched: &mut Vec<Id>) {
        let Some(movement) = &mut self.movement else { return };
        for id in self.agenda.take(List::Unwritten) {
            movement.to_visit.push(id, &self.entries[id].order);
            touched.push(id);
        }
    }

    /// Hands out a placement's next decision, if it differs from the stored one.
    fn visit(&mut self, id: Id) -> Option<Change> {
        self.wake_predecessors(id);
        self.link_successors(id);
        let entry = &self.entries[id];
        // Settling the write brings it back.
        if entry.write.is_some() {
            return None;
        }
        if entry.object().is_none() && entry.stored.is_none() {
            self.verdicts.drop_set_aside(id);
            self.movement.as_mut()?.close(id, entry.key());
            self.agenda.add(List::Restated, id);
            self.entries.retire(id);
            return None;
        }
        if entry.stored.as_ref().is_some_and(|it| it.parts().any(|(_, detail)| detail.is_unsized)) {
            self.rebook(id);
        }
        if matches!(self.entries[id].presence, Presence::Unknown) {
            return None;
        }
        // The turn that follows from either brings it back, and one write then says it all.
        let (is_limited, mut limits) = self.limit_room(id)?;
        if is_limited || self.complete(id) {
            return None;
        }
        self.forget_left(id);
        self.find_bars(id);
        let Course { record, waits, lingers, contested, alarm, held_back } =
            self.course(self.movement.as_ref()?, id);
        let wanted = self.ledger.record(id).clone();
        // If it is not just a matter of time, the target has shrunk since the turn.
        self.take_back(contested);
        if !std::sync::Arc::ptr_eq(&wanted, self.ledger.record(id)) {
            return None;
        }

        let movement = self.movement.as_mut()?;
        movement.set_alarm(id, alarm.into_iter().chain(limits.alarm()).min());
        movement.forget_evictions(id);
        limits.held_back.extend(held_back);
        let was_held_back =
            std::mem::replace(&mut movement.track_mut(id).held_back, limits.held_back);
        if movement.waits.set(id, waits, lingers) || was_held_back != movement.track(id).held_back {
            self.agenda.add(List::Restated, id);
        }
        let is_unreliable = movement.track(id).refusals >= UNRELIABLE_AFTER;
        if movement.track(id).holds_fire && !self.awaits_victims(id) {
            self.reconsider(id);
        }
        let is_stored = match (&record, &self.entries[id].stored) {
            (Some(next), Some(stored)) => next.says_the_same(stored),
            (next, stored) => next.is_none() && stored.is_none(),
        };
        if is_stored {
            return None;
        }
        let change = self.hand_out(id, record);
        self.rebook(id);
        if is_unreliable {
            // Those that were given the room which it frees look elsewhere.
            self.settle(change.ticket, Write::Unknown);
        }
        Some(change)
    }
}
