//! In a burst of decisions, the hub's capacity goes to delivering them first.
//!
//! Statuses and their events are a third of a placement's writes, and no workload waits for them. Only the placements
//! that were decided in the burst are kept waiting, so the status of any other is as prompt as ever.

use std::collections::VecDeque;
use std::time::Duration;

use berth_placement_api::{PlacementKey, Timestamp};
use foldhash::HashSet;

use crate::after;

/// A burst is over when no decision has joined it for so long.
const LULL: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(crate) struct StatusDeferral {
    last_joined: Timestamp,
    /// The placements whose statuses wait, each with the latest time at which that ends. The oldest is first.
    waiting: VecDeque<(Timestamp, PlacementKey)>,
    members: HashSet<PlacementKey>,
}

impl StatusDeferral {
    /// Notes a decision that is made while the hub is busy.
    pub(crate) fn join(&mut self, key: &PlacementKey, now: Timestamp) {
        self.last_joined = now;
        if self.members.insert(key.clone()) {
            self.waiting.push_back((after(now, LONGEST_WAIT), key.clone()));
        }
    }

    /// Whether a decision has joined within this time, so that more are likely.
    pub(crate) fn has_grown_within(&self, time: Duration, now: Timestamp) -> bool {
        now < after(self.last_joined, time)
    }

    pub(crate) fn delays(&self, key: &PlacementKey) -> bool {
        self.members.contains(key)
    }

    /// When the next status has waited enough.
    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.waiting.front().map(|&(until, _)| until.min(after(self.last_joined, LULL)))
    }

    /// The next placement whose status has waited enough.
    pub(crate) fn release(&mut self, now: Timestamp) -> Option<PlacementKey> {
        self.wake_at().filter(|due| *due <= now)?;
        let (_, key) = self.waiting.pop_front()?;
        self.members.remove(&key);
        Some(key)
    }
}

#[cfg(test)]
mod tests {
    use berth_placement_api::WorkspacePath;

    use super::*;

    #[test]
    fn a_status_waits_until_the_burst_ends_and_for_ten_seconds_at_most() {
        let [first, last, other] =
            ["first", "last", "other"].map(|it| PlacementKey::new(&WorkspacePath::root(), "a", it));
        let (mut status_deferral, at) =
            (StatusDeferral::default(), |it| Timestamp::from_millisecond(it).unwrap());
        status_deferral.join(&first, at(0));
        for time in [400, 9900] {
            status_deferral.join(&first, at(time));
            status_deferral.join(&last, at(time));
        }
        assert!(status_deferral.delays(&first) && !status_deferral.delays(&other));
        assert_eq!(
            (status_deferral.release(at(9999)), status_deferral.wake_at()),
            (None, Some(at(10_000)))
        );
        assert_eq!(
            (status_deferral.release(at(10_000)), status_deferral.release(at(10_000))),
            (Some(first), None)
        );
        assert_eq!(status_deferral.release(at(10_900)), Some(last.clone()));
        assert!(!status_deferral.delays(&last) && status_deferral.wake_at().is_none());
    }
}
