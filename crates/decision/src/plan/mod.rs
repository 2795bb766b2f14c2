//! The result of planning, as data. The table, the JSON and a status all print these values.

mod build;
mod clusters;
mod decision;
mod diagnose;
mod json;

use std::fmt;
use std::sync::Arc;

use berth_placement_api::{
    DivisionMode, ManifestId, NegotiatedApi, PlacementKey, Resources, TargetKey, WorkspacePath,
};
use berth_scheduler_core::{Reason, Rejection, Score, Usage};
use serde::Serialize;

/// Where everything goes. It serialises as `berth plan -o json` prints it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The placements, by workspace, namespace and name.
    pub placements: Vec<Outcome>,
    /// The targets, by workspace and name. One that no placement's workspace may use is left out.
    pub targets: Vec<TargetLoad>,
}

impl Plan {
    /// The outcome of one placement.
    pub fn get(&self, placement: &PlacementKey) -> Option<&Outcome> {
        let index = self.placements.binary_search_by(|it| it.placement.cmp(placement)).ok()?;
        self.placements.get(index)
    }
}

/// Where one placement goes, or why it does not.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The placement.
    pub placement: PlacementKey,
    /// Its state in a word.
    pub phase: Phase,
    /// How its targets and replicas differ from the present ones.
    pub change: Diff,
    /// Whether its shares get a new revision of the manifests.
    pub manifests_changed: bool,
    /// Whether it reserves other amounts for the same replicas on the same targets.
    pub resized: bool,
    /// How it shares out its replicas.
    pub mode: DivisionMode,
    /// The replicas that it asks for: in all if it divides, and else on each target.
    pub wanted_replicas: Option<u32>,
    /// Its priority.
    pub priority: i32,
    /// Its shares, by workspace and name.
    pub clusters: Vec<Cluster>,
    /// Its present targets and their replicas, by workspace and name.
    pub previous: Vec<(TargetKey, u32)>,
    /// Why it is not scheduled.
    pub reason: Option<Reason>,
    /// The same in words and figures, with the rejections summed up.
    pub message: Option<String>,
    /// The start of `message`, without the rejections.
    pub headline: Option<String>,
    /// If it is not scheduled: the visible targets that are no candidates, by reason and rule.
    pub rejected: Vec<Rejections>,
    /// The placements that displaced it.
    pub preempted_by: Vec<PlacementKey>,
    /// Its shares that an enforced rule rejects, and that it keeps for want of anywhere else.
    pub violations: Vec<Breach>,
    /// Its shares that a policy in Audit mode would reject.
    pub audited: Vec<Breach>,
    /// If it is pinned: the objects whose data keeps it where it is.
    pub data_holders: Vec<ManifestId>,
    uid: Option<String>,
    room_limits: Vec<(TargetKey, u32)>,
    notes: Option<Box<crate::ledger::DecisionState<TargetKey>>>,
}

/// The state of a placement, in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub enum Phase {
    /// It has all that it asks for.
    Scheduled,
    /// It holds a share, but not what it asks for.
    Degraded,
    /// It holds nothing.
    Unschedulable,
    /// It must be edited. It keeps what it holds.
    Invalid,
    /// It has not had a turn, or only its decision is known.
    Pending,
    /// It is gone, and its decision goes too.
    Deleted,
    /// Its Jobs have finished. It holds nothing, and is not planned until the spec of one changes.
    Completed,
    /// The same, and at least one of them has failed.
    Failed,
}

impl Phase {
    /// Whether nothing is left to be placed. That a Job has failed is not the plan's fault.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Scheduled | Self::Deleted | Self::Completed | Self::Failed)
    }
}

/// How the targets and the replicas of a placement differ from the present ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub enum Diff {
    /// They do not.
    None,
    /// It had none.
    Create,
    /// It had others.
    Update,
    /// The placement is gone.
    Delete,
}

/// What a placement holds on one target.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cluster {
    /// The target.
    pub target: TargetKey,
    /// The replicas that run there.
    pub replicas: u32,
    /// 100 when every target has all the replicas, and else its percentage of them.
    pub weight: u32,
    /// What is reserved.
    pub resources: Resources,
    /// The target's scores when it was chosen, if they are known.
    pub scores: Option<Scores>,
    /// The revision of the manifests that the share was reserved for.
    pub revision: Option<Arc<str>>,
    /// The version in which each kind is delivered, if the target lists its APIs.
    pub apis: Vec<NegotiatedApi>,
    /// What would keep a newcomer off this target, and lets this share stay.
    pub held: Vec<Hold>,
    target_uid: Option<String>,
    is_unsized: bool,
}

/// A reason for which a target would reject a placement that was not already there.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Hold {
    /// The reason.
    pub reason: Rejection,
    /// What it means for this target, in words and figures.
    pub message: String,
}

/// How a target scored. Each value is from 0 to 100, to three decimal places.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    score: Score,
    names: Arc<[Arc<str>]>,
}

impl Scores {
    pub(crate) fn new(score: Score, names: &Arc<[Arc<str>]>) -> Self {
        Self { score, names: names.clone() }
    }

    /// The weighted mean.
    pub fn total(&self) -> f64 {
        points(self.score.total)
    }

    /// What each scorer counted as, by name.
    pub fn parts(&self) -> impl Iterator<Item = (&str, f64)> {
        self.names.iter().zip(self.score.parts()).map(|(name, &value)| (&**name, points(value)))
    }
}

fn points(value: f32) -> f64 {
    (f64::from(value) * 1000.0).round().clamp(0.0, 100_000.0) / 1000.0
}

/// The targets that were rejected for one reason, and for a policy by one rule.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rejections {
    /// The reason.
    pub reason: Rejection,
    /// How many there are.
    pub count: usize,
    /// The one that is nearest to fitting, or the first by name.
    pub example: TargetKey,
    /// What the reason means for that one, in words and figures.
    pub message: String,
    /// The rule, if it was one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleRef>,
}

/// A rule. It prints as `rule eu-only of policy residency in root:bank`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct RuleRef {
    /// The workspace of its policy. A placement's own rule has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<WorkspacePath>,
    /// The name of its policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// Its name. An invalid policy counts as one rule without a name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// What its author wants a rejected tenant told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl fmt::Display for RuleRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.rule, self.policy.as_ref().zip(self.workspace.as_ref())) {
            (Some(rule), Some((policy, path))) => {
                write!(f, "rule {rule} of policy {policy} in {path}")
            }
            (None, Some((policy, path))) => write!(f, "policy {policy} in {path}"),
            (rule, None) => write!(f, "its own rule {}", rule.as_deref().unwrap_or_default()),
        }
    }
}

/// A share that a rule rejects.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Breach {
    /// The share's target.
    pub target: TargetKey,
    /// The rule.
    pub rule: RuleRef,
}

/// How full one target is.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TargetLoad {
    /// The target.
    pub target: TargetKey,
    /// Whether its phase is Ready.
    pub ready: bool,
    /// Whether it is being drained.
    pub draining: bool,
    /// Whether it is cordoned.
    pub cordoned: bool,
    /// How many placements hold a share on it.
    pub placements: usize,
    /// The figures of each resource that it lists or has reserved: cpu, memory, pods, and the rest by name.
    pub resources: Vec<(Arc<str>, Usage)>,
}

macro_rules! display_as_debug {
    ($($word:ty),*) => {$(
        impl fmt::Display for $word {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&format!("{self:?}"))
            }
        }
    )*};
}

display_as_debug!(Phase, Diff);
