//! The timers.

use std::time::Duration;

/// The timers of movement.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pacing {
    /// How long a move lists the old replicas beside the new ones, if nobody reports on them.
    pub overlap: Duration,
    /// How long a member may fail to schedule replicas before they are placed elsewhere.
    pub unschedulable_after: Duration,
    /// How long the room limit that follows from that lasts.
    pub room_limit_for: Duration,
    /// How long the first cluster of a rollout must stay Ready, unless the placement says otherwise.
    pub soak: Duration,
    /// How long edits of targets' labels and taints must have stopped before they are accepted for running shares.
    pub target_edit_delay: Duration,
}

impl Default for Pacing {
    fn default() -> Self {
        Self {
            overlap: Duration::from_mins(5),
            unschedulable_after: Duration::from_mins(2),
            room_limit_for: Duration::from_mins(10),
            soak: Duration::from_mins(1),
            target_edit_delay: Duration::from_secs(30),
        }
    }
}
