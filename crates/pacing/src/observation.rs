//! What the clusters report.

use std::sync::Arc;
use std::time::Duration;

use berth_placement_api::{Resources, Timestamp};

use crate::after;

/// How long replicas that are starting count as perhaps ready.
const STARTING_FOR: Duration = Duration::from_secs(30);

/// Replicas that are ready for less than this between two crashes count as unready throughout.
const RECOVERED_AFTER: Duration = Duration::from_secs(30);

/// An observation has no time. [`Observation::date`] gives it one.
const UNDATED: Timestamp = Timestamp::MAX;

/// What is known of one placement on one target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Observed {
    /// Nothing, or the member has not answered the last change. What may run there keeps its room.
    #[default]
    Unknown,
    /// Nothing of it is there, and nothing is on its way.
    Absent,
    /// The member has answered the last change.
    Running(Running),
}

/// What a member says of the share that it was last given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Running {
    /// The revision that it was given.
    pub revision: Arc<str>,
    /// The replicas that it was given.
    pub given: u32,
    /// The replicas that take room: more than it was given while some are stopping.
    pub present: u32,
    /// The replicas that are ready.
    pub ready: u32,
    /// The replicas for which it finds no node.
    pub unschedulable: u32,
    /// How the share fares as a whole.
    pub health: Health,
    /// Whether it has been Ready there at this revision.
    pub was_ready: bool,
    /// The completions that it was given, if it is part of a divided Job.
    pub completions: Option<u32>,
    /// The capacity that the cluster's allocation holds for it, if that is known. It then counts even if no decision says so.
    pub allocated: Option<Resources>,
}

/// How a share fares as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Health {
    /// Not all of it runs at this revision yet.
    #[default]
    Progressing,
    /// All of it does, and no pod of an older revision is left.
    Ready,
    /// The member refused something, or something fails to run.
    Failing,
    /// Its only pods were those of Jobs, and all have finished well.
    Completed,
    /// Its only pods were those of Jobs, all have ended, and at least one has failed.
    Failed,
}

/// What one cluster has reported of a placement, and since when.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// The last answer: `None` if that was that nothing is there.
    last: Option<Running>,
    /// Whether that still holds.
    is_current: bool,
    /// Since when the member has found no node for some of the replicas that it was given.
    unschedulable_since: Option<Timestamp>,
    /// Until when replicas that were last seen starting may have become ready, with the news still on its way.
    starting_until: Option<Timestamp>,
    /// Since when it has run this revision with no sign of trouble. Replicas that are only added are none.
    well_since: Option<Timestamp>,
    /// Since when some of its replicas have been unready.
    unready_since: Option<Timestamp>,
    /// When they were last found ready again.
    recovered_at: Option<Timestamp>,
}

impl Observation {
    /// Nothing has been reported.
    pub const UNKNOWN: &Self = &Self {
        last: None,
        is_current: false,
        unschedulable_since: None,
        starting_until: None,
        well_since: None,
        unready_since: None,
        recovered_at: None,
    };

    /// Whether nothing is there, and nothing is on its way.
    pub fn is_absent(&self) -> bool {
        self.is_current && self.last.is_none()
    }

    /// The answer to the last change, if there is one.
    pub fn running(&self) -> Option<&Running> {
        self.last.as_ref().filter(|_| self.is_current)
    }

    /// The last answer, which may be outdated.
    pub fn last(&self) -> Option<&Running> {
        self.last.as_ref()
    }

    /// Since when some of its replicas have found no node.
    pub fn unschedulable_since(&self) -> Option<Timestamp> {
        self.unschedulable_since
    }

    /// Since when some of its replicas have been unready, short recoveries aside.
    pub fn unready_since(&self) -> Option<Timestamp> {
        self.unready_since
    }

    pub(crate) fn well_since(&self) -> Option<Timestamp> {
        self.well_since
    }

    pub(crate) fn starting_until(&self) -> Option<Timestamp> {
        self.starting_until
    }

    /// Whether its replicas may have become ready, with the news still on its way.
    pub(crate) fn is_starting(&self, now: Timestamp) -> bool {
        self.starting_until.is_some_and(|until| now < until)
    }

    /// Takes an observation, and says whether it is news. [`date`](Self::date) must follow if it is.
    pub fn take(&mut self, observed: Observed) -> bool {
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
        self.unschedulable_since = (new.unschedulable > 0)
            .then(|| self.unschedulable_since.filter(|_| is_same_count).unwrap_or(UNDATED));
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
    pub fn date(&mut self, now: Timestamp) {
        if self.starting_until == Some(UNDATED) {
            self.starting_until = Some(after(now, STARTING_FOR));
        }
        let times = [
            &mut self.unschedulable_since,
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
    /// Whether all of it runs, or has run, as it should.
    pub fn is_well(&self) -> bool {
        matches!(self.health, Health::Ready | Health::Completed)
    }

    /// Whether its Jobs have ended, well or badly.
    pub fn has_ended(&self) -> bool {
        matches!(self.health, Health::Completed | Health::Failed)
    }

    /// Its ready replicas. An autoscaler may find fewer than it was given to be enough.
    pub(crate) fn serving(&self) -> u32 {
        if self.is_well() { self.ready.max(self.given) } else { self.ready }
    }
}
