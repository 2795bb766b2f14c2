//! What a paced Planner is told, and what it tells.

use std::sync::Arc;
use std::time::Duration;

use berth_placement_api::{TargetKey, WorkspacePath};

/// The timers of movement.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pacing {
    /// How long a placement that only decides lists both its old and its new target.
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

/// Why a target does not run what was decided for it yet.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wait {
    /// The target.
    pub target: TargetKey,
    /// The cause, as one CamelCase word.
    pub reason: &'static str,
    /// The same in words and figures. It names nothing of another tenant's.
    pub message: String,
}

/// A policy whose evictions wait for somebody to acknowledge them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Brake {
    /// The policy's workspace.
    pub workspace: WorkspacePath,
    /// Its name.
    pub policy: String,
    /// The shares that it has evicted in this generation, and in others within the last hour.
    pub evicted: usize,
    /// Those that wait.
    pub held: usize,
}

/// Running totals of a Planner's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// The turns that placements have had.
    pub turns: u64,
    /// How often a placement's manifests were looked up.
    pub resolutions: u64,
    /// The victims of preemption.
    pub preemptions: u64,
    /// The evaluations of a CEL rule on a target.
    pub rule_evaluations: u64,
    /// Those of them that failed.
    pub rule_errors: u64,
}
