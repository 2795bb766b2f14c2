//! The work that is due, now or later. Workspaces and kinds of work take turns.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use berth_placement_api::{PlacementKey, TargetKey, Timestamp, WorkspacePath};
use foldhash::HashMap;

use crate::{Address, Resource, after};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const SLOWEST_RETRY: Duration = Duration::from_secs(10);

/// One thing to bring up to date. Each has at most one call under way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Work {
    /// A placement's stored decision.
    Decision(PlacementKey),
    /// A target's pages.
    Allocation(TargetKey),
    /// A placement's content in one provider's workspace.
    Content(PlacementKey, WorkspacePath),
    /// A placement's finalizer and its status.
    Placement(PlacementKey),
    /// A target's phase.
    Target(TargetKey),
    /// The status of a policy or a quota.
    Governance(Address),
    /// The status of a Workload.
    Workload(Address),
    /// Whether an object that a decision names still exists.
    LiveRead(Address),
    /// An event that is to be created.
    Event(Address),
    /// The copies of a decision that one entry of `publish` asks for.
    Publication(Destination),
    /// A placement's stored stable revision.
    Revision(PlacementKey),
}

/// One entry of a placement's `publish`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Destination {
    pub(crate) placement: PlacementKey,
    pub(crate) resource: Resource,
    pub(crate) namespace: Box<str>,
}

/// The kinds of work, by the names of their queues.
const KINDS: [&str; 7] =
    ["decisions", "allocations", "placements", "others", "revisions", "events", "contents"];

type Lane = (usize, WorkspacePath);

impl Work {
    fn lane(&self) -> Lane {
        let (kind, workspace) = match self {
            Self::Decision(key) => (0, &key.workspace),
            Self::Allocation(key) => (1, &key.workspace),
            Self::Content(key, _) => (6, &key.workspace),
            Self::Placement(key) => (2, &key.workspace),
            Self::Target(key) => (3, &key.workspace),
            Self::Revision(key) => (4, &key.workspace),
            Self::Governance(address) | Self::LiveRead(address) => (3, &address.workspace),
            Self::Publication(destination) => (3, &destination.placement.workspace),
            // A burst of these must not hold up a target's phase.
            Self::Event(address) | Self::Workload(address) => (5, &address.workspace),
        };
        (kind, workspace.clone())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    /// When each is due, or `None` if it is in a lane already.
    due: HashMap<Work, Option<Timestamp>>,
    timers: BTreeSet<(Timestamp, Work)>,
    lanes: BTreeMap<Lane, VecDeque<Work>>,
    last_lane: Option<Lane>,
    failures: HashMap<Work, u32>,
}

impl Queue {
    pub(crate) fn add(&mut self, work: Work) {
        match self.due.insert(work.clone(), None) {
            Some(None) => return,
            Some(Some(time)) => drop(self.timers.remove(&(time, work.clone()))),
            None => {}
        }
        self.lanes.entry(work.lane()).or_default().push_back(work);
    }

    /// Adds work for later, unless it is due earlier anyway.
    pub(crate) fn add_at(&mut self, work: Work, time: Timestamp) {
        match self.due.get(&work) {
            Some(None) => return,
            Some(&Some(known)) if known <= time => return,
            Some(&Some(known)) => drop(self.timers.remove(&(known, work.clone()))),
            None => {}
        }
        self.due.insert(work.clone(), Some(time));
        self.timers.insert((time, work));
    }

    /// Adds work that failed, later each time.
    pub(crate) fn retry(&mut self, work: Work, now: Timestamp) {
        let failures = self.failures.entry(work.clone()).or_default();
        let time = after(now, (FIRST_RETRY * (1 << (*failures).min(12))).min(SLOWEST_RETRY));
        *failures = failures.saturating_add(1);
        self.add_at(work, time);
    }

    pub(crate) fn forget(&mut self, work: &Work) {
        self.failures.remove(work);
    }

    pub(crate) fn next(&mut self, now: Timestamp) -> Option<Work> {
        while let Some((_, work)) = self.timers.first().filter(|(time, _)| *time <= now) {
            self.add(work.clone());
        }
        let later = self.last_lane.as_ref().map_or(Unbounded, Excluded);
        let mut lanes = self.lanes.range((later, Unbounded)).chain(&self.lanes);
        let lane = lanes.next()?.0.clone();
        let waiting = self.lanes.get_mut(&lane)?;
        let work = waiting.pop_front()?;
        if waiting.is_empty() {
            self.lanes.remove(&lane);
        }
        self.last_lane = Some(lane);
        self.due.remove(&work);
        Some(work)
    }

    pub(crate) fn wake_at(&self, now: Timestamp) -> Option<Timestamp> {
        if self.lanes.is_empty() { self.timers.first().map(|&(time, _)| time) } else { Some(now) }
    }

    pub(crate) fn depths(&self) -> BTreeMap<&'static str, u64> {
        let mut depths: BTreeMap<_, _> = KINDS.into_iter().map(|kind| (kind, 0)).collect();
        for ((kind, _), waiting) in &self.lanes {
            *depths.entry(KINDS[*kind]).or_default() += waiting.len() as u64;
        }
        depths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(workspace: &str, name: usize) -> Work {
        Work::Placement(PlacementKey::new(
            &workspace.parse().unwrap(),
            "default",
            &name.to_string(),
        ))
    }

    #[test]
    fn a_backlog_in_one_workspace_delays_another_by_one_turn() {
        let mut queue = Queue::default();
        (0..1000).for_each(|name| queue.add(status("root:a", name)));
        queue.add(status("root:b", 0));
        let first: Vec<_> = (0..2).filter_map(|_| queue.next(Timestamp::UNIX_EPOCH)).collect();
        assert_eq!(first, [status("root:a", 0), status("root:b", 0)]);
    }

    #[test]
    fn work_is_due_once_and_at_the_earliest_time_given() {
        let (mut queue, at) = (Queue::default(), |second| Timestamp::from_second(second).unwrap());
        for second in [5, 2, 9] {
            queue.add_at(status("root", 0), at(second));
        }
        assert_eq!((queue.next(at(1)), queue.wake_at(at(1))), (None, Some(at(2))));
        assert_eq!(queue.next(at(2)), Some(status("root", 0)));
        assert_eq!((queue.next(at(10)), queue.wake_at(at(10))), (None, None));
    }
}
