//! What a paced Planner tells.

use berth_placement_api::{TargetKey, WorkspacePath};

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
