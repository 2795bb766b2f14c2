//! The controller's logic, as a state machine without I/O.

mod event;
mod request;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_placement_api::{Timestamp, WorkspacePath};

pub use crate::event::{Address, Event, Resource, Sight};
pub use crate::request::{Action, Answer, Request, RequestId};

/// The settings of a [`Controller`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// berth's own workspace.
    pub home: WorkspacePath,
    /// Whether the hub is kcp.
    pub kcp: bool,
    /// The name of this controller among its peers, for events.
    pub identity: String,
    /// The most requests that are unanswered at a time.
    pub concurrency: usize,
    /// How long some target must be heard before a pause of failover ends.
    pub pause: Duration,
    /// How long a deleted placement waits for a target that is NotReady.
    pub abandon_after: Duration,
    /// The timers of movement.
    pub pacing: berth_decision::Pacing,
}

/// What one call of [`Controller::tick`] asks for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tick {
    /// The calls to make.
    pub requests: Vec<Request>,
    /// When to tick again even if nothing happens. It is `now` if there is more to do.
    pub wake_at: Option<Timestamp>,
    /// How many turns the Planner gave.
    pub turns: usize,
}

/// What the controller needs to have found out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interests {
    /// The workspaces that decisions or bindings name, and of which no [`Sight`] has been given.
    pub workspaces: BTreeSet<WorkspacePath>,
    /// The pairs of a tenant and another workspace on whose targets it holds a share.
    pub holding: BTreeSet<(WorkspacePath, WorkspacePath)>,
    /// The tenants that could use a new grant, because a placement of theirs lacks something or goes everywhere.
    pub wanting: BTreeSet<WorkspacePath>,
}

/// Counts for metrics.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Figures {
    /// The Planner's running totals.
    pub planner: berth_decision::Counters,
    /// How many placements are in each phase.
    pub placements: BTreeMap<String, u64>,
    /// How many targets are in each phase.
    pub targets: BTreeMap<String, u64>,
    /// The running total of targets rejected for placements that were not scheduled, by reason.
    pub rejections: BTreeMap<String, u64>,
    /// The depth of each queue.
    pub queues: BTreeMap<&'static str, u64>,
    /// Whether failover is paused.
    pub paused: bool,
}

/// The scheduler loop, the binder, the status aggregator and the health monitor.
#[derive(Debug)]
pub struct Controller(Settings);

impl Controller {
    /// A standby that knows nothing yet.
    pub fn new(settings: Settings) -> Self {
        Self(settings)
    }

    /// Takes news. `now` must never go back.
    pub fn handle(&mut self, _event: Event, _now: Timestamp) {}

    /// Takes the answer to a request.
    pub fn answer(&mut self, _id: RequestId, _answer: Answer, _now: Timestamp) {}

    /// Does a bounded amount of work. A standby asks for nothing.
    pub fn tick(&mut self, _now: Timestamp) -> Tick {
        Tick::default()
    }

    /// What it needs to have found out. This reads every decision, so ask about once a second at most.
    pub fn interests(&self) -> Interests {
        Interests::default()
    }

    /// Counts for metrics.
    pub fn figures(&self) -> Figures {
        Figures::default()
    }
}

/// The merge patch that tells a placement that the walk did not reach its workspace, unless its status says so already.
pub fn undiscovered(_placement: &serde_json::Value, _missing: &str, _now: Timestamp) -> Option<serde_json::Value> {
    None
}
