//! What every part of the controller shares: what is known of the hub, the calls under way, and the work that is due.

mod calls;
mod events;
mod pending_reads;
mod queue;
mod status_deferral;
mod versions;
mod workspace;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use berth_placement_api::{PlacementKey, TargetKey, Timestamp, WorkspacePath};
use foldhash::HashMap;

use self::calls::Calls;
pub(crate) use self::calls::{CallOutcome, CallResult};
use self::events::Events;
use self::pending_reads::PendingReads;
use self::queue::Queue;
pub(crate) use self::queue::{Destination, Work};
use self::status_deferral::StatusDeferral;
use self::versions::Versions;
pub(crate) use self::versions::{Freshness, Version};
use self::workspace::Workspace;
use crate::{Address, Sight, after};

#[derive(Debug)]
pub(crate) struct Store {
    pub(crate) now: Timestamp,
    /// `None` in a standby.
    pub(crate) term: Option<i64>,
    pub(crate) queue: Queue,
    pub(crate) status_deferral: StatusDeferral,
    pub(crate) calls: Calls,
    pub(crate) versions: Versions,
    pub(crate) workspaces: BTreeMap<WorkspacePath, Workspace>,
    pub(crate) pending_reads: PendingReads,
    events: Events,
    /// The work that looks after each object that the controller makes.
    owners: HashMap<Address, Work>,
    notices: VecDeque<Notice>,
}

/// What one part tells the others. They hear of it before the Planner takes its next step.
#[derive(Debug)]
pub(crate) enum Notice {
    /// A placement or its decision has changed.
    Placement(PlacementKey),
    /// A target has changed, or how much of it can be seen.
    Target {
        target: TargetKey,
        /// Whether its shares, or what their placements' statuses say, may depend on the change.
        concerns_shares: bool,
    },
    /// An object on the hub belongs to a placement, of which nothing else may be known.
    Mentioned(PlacementKey),
    /// What other tools report of a placement may have changed.
    Reports(PlacementKey),
    /// Nothing may be left of a placement.
    Released(PlacementKey),
}

/// How soon a placement's status is looked at. The wait lets several changes share one write.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Urgency {
    Now,
    /// This may be its last change for a while.
    Soon,
    /// More is likely to follow.
    Later,
}

impl Store {
    /// `identity` names this controller in its events.
    pub(crate) fn new(identity: &str) -> Self {
        Self {
            now: Timestamp::MIN,
            term: None,
            queue: Queue::default(),
            status_deferral: StatusDeferral::default(),
            calls: Calls::default(),
            versions: Versions::default(),
            workspaces: BTreeMap::new(),
            pending_reads: PendingReads::default(),
            events: Events::new(identity),
            owners: HashMap::default(),
            notices: VecDeque::new(),
        }
    }

    pub(crate) fn sees(&self, path: &WorkspacePath, part: impl Fn(&Sight) -> bool) -> bool {
        self.workspaces.get(path).is_some_and(|workspace| part(&workspace.sight))
    }

    /// A standby queues nothing, since it looks at everything when it starts to lead.
    pub(crate) fn queue_if_leading(&mut self, work: Work) {
        if self.term.is_some() {
            self.queue.add(work);
        }
    }

    /// The same, for later.
    pub(crate) fn queue_after(&mut self, work: Work, delay: Duration) {
        if self.term.is_some() {
            self.queue.add_at(work, after(self.now, delay));
        }
    }

    /// Has a placement's status brought up to date.
    pub(crate) fn enqueue_status(&mut self, key: &PlacementKey, urgency: Urgency) {
        let delay = match urgency {
            Urgency::Now => 0,
            Urgency::Soon => 50,
            Urgency::Later => 1000,
        };
        self.queue_after(Work::Placement(key.clone()), Duration::from_millis(delay));
    }

    pub(crate) fn notify(&mut self, notice: Notice) {
        self.notices.push_back(notice);
    }

    pub(crate) fn next_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    pub(crate) fn owner(&self, address: &Address) -> Option<&Work> {
        self.owners.get(address)
    }

    /// Notes who looks after an object, and returns who did.
    pub(crate) fn set_owner(&mut self, address: &Address, work: Option<Work>) -> Option<Work> {
        match work {
            Some(work) => self.owners.insert(address.clone(), work),
            None => self.owners.remove(address),
        }
    }
}
