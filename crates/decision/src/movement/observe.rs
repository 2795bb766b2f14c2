//! What the targets report.

use std::time::Duration;

use berth_placement_api::{PlacementKey, TargetKey, Timestamp};
use berth_scheduler_core::Slot;

use super::{Health, Observed, Running, after};
use crate::ledger::Stage;
use crate::planner::List;
use crate::{Id, Planner};

/// How long replicas that are starting count as perhaps ready.
const STARTING_FOR: Duration = Duration::from_secs(30);

/// Replicas that are ready for less than this between two crashes count as unready throughout.
const RECOVERED_AFTER: Duration = Duration::from_secs(30);

/// An observation has no time. The next step gives it one.
const UNDATED: Timestamp = Timestamp::MAX;

/// What is known of one placement on one target.
#[derive(Clone, Debug, Default)]
pub(super) struct Seen {
    /// The last answer: `None` if that was that nothing is there.
    last: Option<Running>,
    /// Whether that still holds.
    is_current: bool,
    /// Since when the member has found no node for some of the replicas that it was given.
    pub(super) stuck_since: Option<Timestamp>,
    /// Until when replicas that were last seen starting may have become ready, with the news still on its way.
    pub(super) starting_until: Option<Timestamp>,
    /// Since when it has run this revision with no sign of trouble. Replicas that are only added are none.
    pub(super) well_since: Option<Timestamp>,
    /// Since when some of its replicas have been unready.
    pub(super) unready_since: Option<Timestamp>,
    /// When they were last found ready again.
    recovered_at: Option<Timestamp>,
}

impl Seen {
    pub(super) const UNKNOWN: &Self = &Self {
        last: None,
        is_current: false,
        stuck_since: None,
        starting_until: None,
        well_since: None,
        unready_since: None,
        recovered_at: None,
    };

    pub(super) fn is_absent(&self) -> bool {
        self.is_current && self.last.is_none()
    }

    pub(super) fn running(&self) -> Option<&Running> {
        self.last.as_ref().filter(|_| self.is_current)
    }

    pub(super) fn last(&self) -> Option<&Running> {
        self.last.as_ref()
    }

    /// The member's answer, if it is to just what a stage gives it.
    pub(super) fn answer_to(&self, stage: &Stage) -> Option<&Running> {
        self.running().filter(|it| {
            Some(&it.revision) == stage.revision.as_ref() && it.given == stage.replicas
        })
    }

    /// Takes an observation, and says whether it is news.
    fn take(&mut self, observed: Observed) -> bool {
        let answer = match observed {
            Observed::Unknown => return std::mem::take(&mut self.is_current),
            Observed::Absent => None,
            Observed::Running(running) => Some(running),
        };
        let is_news = !std::mem::replace(&mut self.is_current, true) || self.last != answer;
        if self.last == answer {
            return is_news;
        }
        let Some(new) = answer else {
            *self = Self { is_current: true, ..Self::default() };
            return true;
        };
        let old = self.last.take().filter(|old| old.revision == new.revision);
        if old.is_none() {
            *self = Self { is_current: true, ..Self::default() };
        }
        let is_same_count = old.as_ref().is_some_and(|old| old.given == new.given);
        self.stuck_since = (new.unschedulable > 0)
            .then(|| self.stuck_since.filter(|_| is_same_count).unwrap_or(UNDATED));
        let is_starting = new.health == Health::Progressing && new.unschedulable == 0;
        self.starting_until = is_starting.then_some(UNDATED);
        let is_growing =
            is_starting && old.is_some_and(|old| new.ready >= old.ready && new.given > old.ready);
        if new.is_well() {
            self.well_since.get_or_insert(UNDATED);
        } else if !is_growing {
            self.well_since = None;
        }
        if new.serving() < new.given {
            self.unready_since.get_or_insert(UNDATED);
        } else if self.unready_since.is_some() {
            self.recovered_at.get_or_insert(UNDATED);
        }
        self.last = Some(new);
        true
    }

    /// Gives the last observation its time.
    fn date(&mut self, now: Timestamp) {
        if self.starting_until == Some(UNDATED) {
            self.starting_until = Some(after(now, STARTING_FOR));
        }
        let times = [
            &mut self.stuck_since,
            &mut self.well_since,
            &mut self.unready_since,
            &mut self.recovered_at,
        ];
        times.into_iter().flatten().filter(|time| **time == UNDATED).for_each(|time| *time = now);
        if self.last.as_ref().is_some_and(|it| it.serving() < it.given)
            && self.recovered_at.take().is_some_and(|time| after(time, RECOVERED_AFTER) <= now)
        {
            self.unready_since = Some(now);
        }
    }
}

impl Running {
    pub(super) fn is_well(&self) -> bool {
        matches!(self.health, Health::Ready | Health::Completed)
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.health, Health::Completed | Health::Failed)
    }

    /// Its ready replicas. An autoscaler may find fewer than it was given to be enough.
    pub(super) fn serving(&self) -> u32 {
        if self.is_well() { self.ready.max(self.given) } else { self.ready }
    }
}

impl Planner {
    /// Says what a target reports of a placement. Only a [paced](crate::Builder::paced) Planner listens.
    ///
    /// It ignores a placement or a target that it does not know, and it does not remember
    /// [`Observed::Absent`] for a target that the decision does not name. So observe every target
    /// of a decision after that is stored. To repeat an observation costs nothing.
    pub fn observe(&mut self, placement: &PlacementKey, target: &TargetKey, seen: Observed) {
        let Some((id, slot)) = self.entries.find(placement).zip(self.fleet().slot(target)) else {
            return;
        };
        let is_named = self.names(id, slot);
        let Some(movement) = &mut self.movement else { return };
        let all = &mut movement.tracks[id.index()].seen;
        let is_telling = match &seen {
            Observed::Running(it) => it.health != Health::Ready,
            Observed::Absent => true,
            Observed::Unknown => false,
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
        // Nothing follows from a healthy share of a placement that runs as decided.
        let stored = self.entries[id].stored.as_ref();
        let is_under_way = stored.is_some_and(|it| !it.notes().transit.is_empty());
        if is_telling || was_troubled || is_under_way {
            self.agenda.add(List::Unwritten, id);
        }
    }

    /// Starts the clocks of what has been observed since the last step.
    pub(super) fn date_observations(&mut self) {
        let Some(movement) = &mut self.movement else { return };
        for (id, slot) in std::mem::take(&mut movement.to_date) {
            if let Some(seen) = movement.track_mut(id).seen.get_mut(&slot) {
                seen.date(self.now);
            }
        }
    }

    /// Whether a placement's decision names a target, or is about to.
    fn names(&self, id: Id, slot: Slot) -> bool {
        let entry = &self.entries[id];
        let written = entry.write.iter().flat_map(|write| &write.record);
        entry.stored.iter().chain(written).chain([self.ledger.record(id)]).any(|it| it.names(slot))
    }

    /// Forgets what was seen on the targets that a placement has left.
    pub(super) fn forget_left(&mut self, id: Id) {
        let Some(mut movement) = self.movement.take() else { return };
        movement.track_mut(id).seen.retain(|&slot, seen| {
            self.names(id, slot) || (seen.running().is_some() && !self.is_lost(slot, None))
        });
        self.movement = Some(movement);
    }

    /// To be called when a target has changed, which may be that it is gone or is another.
    pub(crate) fn note_target(&mut self, slot: Slot, is_lost: bool) {
        let Some(movement) = &mut self.movement else { return };
        movement.to_audit.insert(slot);
        movement.edits.set_target(slot, self.ledger.fleet().target(slot).map(|it| &**it));
        let mut ids: Vec<Id> = movement.waits.involved_in(slot).collect();
        ids.iter().for_each(|&id| self.agenda.add(List::Unwritten, id));
        if is_lost {
            ids.extend(self.ledger.holders(slot));
            for id in ids {
                movement.track_mut(id).seen.remove(&slot);
            }
        }
    }
}
