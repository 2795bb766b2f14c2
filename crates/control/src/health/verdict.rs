//! What the monitor can conclude of a target, and how that is written in its status.

use berth_placement_api::conditions::{FAILOVER_PAUSED, NO_READY_NODES, READY, find};
use berth_placement_api::{Condition, SyncTarget, TargetPhase};

const HEARD: &str = "SyncerHeard";
const SILENT: &str = "SyncerSilent";
const UNHEARD: &str = "NoHeartbeat";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Verdict {
    /// It has no syncer, or that has not been heard yet. Its status is left to others.
    #[default]
    Unheard,
    Heard,
    /// Its syncer is heard, and reports that no node is Ready.
    NoReadyNodes,
    Silent,
    /// It fell silent with most others.
    Paused,
    /// Its Lease is gone, as with its namespace, so its syncer has no way to be heard.
    LockedOut,
}

impl Verdict {
    /// The verdict that a leader left in a status.
    pub(super) fn stored(target: &SyncTarget) -> Self {
        match find(&target.status.conditions, READY).map(|ready| ready.reason.as_str()) {
            Some(HEARD) => Self::Heard,
            Some(NO_READY_NODES) => Self::NoReadyNodes,
            Some(SILENT) => Self::Silent,
            Some(FAILOVER_PAUSED) => Self::Paused,
            _ => Self::Unheard,
        }
    }

    /// Whether the time towards a failover runs.
    pub(super) fn is_down(self) -> bool {
        matches!(self, Self::NoReadyNodes | Self::Silent)
    }

    /// The phase, and the Ready condition without its times.
    pub(super) fn status(self) -> (TargetPhase, Condition) {
        let (phase, holds, reason, message) = match self {
            Self::Unheard => (
                TargetPhase::Pending,
                None,
                UNHEARD,
                "Its syncer has not been heard yet. If it is to have none, set spec.noSyncer.",
            ),
            Self::Heard => (TargetPhase::Ready, Some(true), HEARD, "Its syncer sends heartbeats."),
            Self::NoReadyNodes => (
                TargetPhase::NotReady,
                Some(false),
                NO_READY_NODES,
                "Its syncer sends heartbeats, but the cluster has no node that is Ready.",
            ),
            Self::Silent => (
                TargetPhase::NotReady,
                Some(false),
                SILENT,
                "Its syncer has stopped sending heartbeats, or does not send them steadily yet.",
            ),
            Self::LockedOut => (
                TargetPhase::NotReady,
                None,
                FAILOVER_PAUSED,
                "Its syncer's Lease has been deleted from the hub, so failover is paused.",
            ),
            Self::Paused => (
                TargetPhase::NotReady,
                None,
                FAILOVER_PAUSED,
                "Most targets fell silent together, so the hub is the likely fault and failover is \
                 paused. To move its shares anyway, drain it.",
            ),
        };
        (phase, Condition::new(READY, holds, reason, message))
    }
}

/// Whether the monitor gives a Ready condition this reason.
pub(crate) fn is_of_heartbeats(reason: &str) -> bool {
    [UNHEARD, HEARD, NO_READY_NODES, SILENT, FAILOVER_PAUSED].contains(&reason)
}
