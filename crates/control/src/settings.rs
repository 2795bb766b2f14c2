//! What an operator can set.

use std::time::Duration;

use berth_decision::{Builder, Pacing};
use berth_placement_api::WorkspacePath;
use berth_placement_api::layout::CONTROLLER;

/// The settings of a [`Controller`](crate::Controller).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// berth's own workspace.
    pub home: WorkspacePath,
    /// Whether the hub is kcp.
    pub kcp: bool,
    /// The name of this controller among its peers, for events.
    pub identity: String,
    /// About the most requests that are unanswered at a time.
    pub concurrency: usize,
    /// How long some target must be heard before a pause of failover ends.
    pub pause: Duration,
    /// How long a deleted placement waits for a target that is NotReady.
    pub abandon_after: Duration,
    /// The timers of movement.
    pub pacing: Pacing,
    /// The Planner's scorers, filters and strategies. Its home, its pacing and its default access are the controller's to set.
    pub planner: Builder,
    /// The namespaces in which any placement of the same workspace may publish its decision.
    pub publish_namespaces: Vec<String>,
    /// The namespaces, each with its workspace, whose ClusterProfiles become targets.
    pub profile_namespaces: Vec<(WorkspacePath, String)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            home: WorkspacePath::root(),
            kcp: false,
            identity: CONTROLLER.to_owned(),
            concurrency: 32,
            pause: Duration::from_mins(1),
            abandon_after: Duration::from_mins(1),
            pacing: Pacing::default(),
            planner: Builder::default(),
            publish_namespaces: Vec::new(),
            profile_namespaces: Vec::new(),
        }
    }
}
