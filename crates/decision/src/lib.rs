//! berth's Planner: many placements on one fleet, offline or live.
//!
//! [`plan`] decides a set of objects in one call, as `berth plan` does:
//!
//! ```
//! use berth_decision::api::{Input, SyncTarget, Timestamp, WorkloadPlacement, WorkspacePath};
//! use serde_json::{from_value, json};
//!
//! let target: SyncTarget = from_value(json!({
//!     "metadata": {"name": "fra-1"},
//!     "status": {"availableResources": {"cpu": "8", "memory": "32Gi"}},
//! }))?;
//! let placement: WorkloadPlacement = from_value(json!({
//!     "metadata": {"name": "web"},
//!     "spec": {"replicas": 3, "resourceRequirements": {"requests": {"cpu": "2"}}},
//! }))?;
//! let (root, now) = (WorkspacePath::root(), Timestamp::UNIX_EPOCH);
//!
//! let inputs = [Input::new(root.clone(), target.clone()), Input::new(root.clone(), placement.clone())];
//! let plan = berth_decision::plan(&inputs, now)?;
//! assert_eq!(plan.placements[0].clusters[0].target.to_string(), "fra-1");
//!
//! // An operator feeds the same engine one event at a time, and stores what changes.
//! use berth_decision::{Budget, Planner, Write};
//!
//! let mut planner = Planner::default();
//! planner.upsert(&root, target)?;
//! planner.upsert(&root, placement)?;
//! let step = planner.step(now, Budget::steps(10_000));
//! for change in step.changes {
//!     assert_eq!(change.decision.expect("it is not deleted").spec.clusters[0].replicas, 3);
//!     planner.settle(change.ticket, Write::Stored);
//! }
//!
//! // What is only supposed leaves no trace.
//! let fra = berth_decision::api::TargetKey::new(&root, "fra-1");
//! let changed = planner.what_if(now, |trial| trial.fail(&fra));
//! assert_eq!(changed[0].phase, berth_decision::Phase::Degraded);
//! assert!(planner.step(now, Budget::UNLIMITED).changes.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To rank or reject targets in your own way, register a [`Scorer`](core::Scorer), a
//! [`Filter`](core::Filter) or a [`Strategy`](core::Strategy) with [`Planner::builder`].
//!
//! Nothing here does I/O or reads a clock. As with any library on `k8s-openapi`, the final binary
//! chooses the Kubernetes version: `k8s-openapi = { version = "0.29", features = ["v1_33"] }`.

mod affinity;
mod applications;
mod audit;
mod contents;
mod explain;
mod holds;
mod inspect;
mod jobs;
mod ledger;
mod load;
mod movement;
mod parallel;
mod placement_index;
mod placer;
mod plan;
mod planner;
mod policy;
mod preempt;
mod priority;
mod survive;
mod trust;
mod volumes;
mod warm;
mod workspaces;

/// What a scorer, a filter or a strategy is written with.
pub mod core {
    pub use berth_scheduler_core::{
        Context, Filter, Fleet, Order, Request, RuleVerdicts, Score, Scorer, Scores, Share, Sieve,
        Slot, Strategy, Surroundings, TargetSet, Usage,
    };
}

pub use berth_cel_policy::{CompileError, EvalError};
pub use berth_pacing::{Health, Observed, Pacing, Running};
pub use berth_placement_api as api;
pub use berth_placement_api::HeldBack;
pub use berth_scheduler_core::{Reason, Rejection};

pub use crate::audit::{Fault, Finding, audit};
pub use crate::contents::Contents;
pub use crate::explain::{Explanation, Fix, Obstacle, TargetVerdict, Verdict};
pub use crate::inspect::{Evaluation, ServedKind, WorkspaceApis};
pub use crate::load::{BadInput, Problem};
pub use crate::movement::{Brake, Counters, Wait};
use crate::placer::Placer;
pub use crate::placer::{Budget, Change, Invalid, Progress, Step, Ticket, Trial, Write};
pub use crate::plan::{
    Breach, Cluster, Diff, Hold, Outcome, Phase, Plan, Rejections, RuleRef, Scores, TargetLoad,
};
pub use crate::planner::{Builder, Planner};
pub use crate::survive::{Scenario, Survival};
pub use crate::workspaces::Access;

/// Decides a whole world of objects, in which whatever is not given does not exist.
///
/// # Errors
/// Only for bad input. A placement that does not fit is part of the plan.
pub fn plan(inputs: &[api::Input], now: api::Timestamp) -> Result<Plan, BadInput> {
    let mut planner = Planner::default();
    planner.load(inputs)?;
    Ok(planner.plan(now))
}

/// A placement's row in the Planner. Like a slot, it never breaks a tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Id(u32);

impl Id {
    fn index(self) -> usize {
        self.0 as usize
    }
}
