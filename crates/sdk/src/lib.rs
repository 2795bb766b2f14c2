//! berth for Rust operators: the scheduler that places workloads on a fleet of clusters, and the controller that runs it.
//!
//! | To | Use |
//! |---|---|
//! | Schedule a set of objects once | [`plan`], with objects from [`api`] or [`files`] |
//! | Keep placements scheduled as objects change | [`Planner`] |
//! | Rank or reject clusters in your own way | [`plugin`] |
//! | Run berth's controller with your plugins | `controller`, behind the default feature of that name |
//!
//! ```
//! use berth_sdk::api::{Input, SyncTarget, Timestamp, WorkloadPlacement, WorkspacePath};
//! use serde_json::{from_value, json};
//!
//! let cluster: SyncTarget = from_value(json!({
//!     "metadata": {"name": "fra-1"},
//!     "status": {"availableResources": {"cpu": "8", "memory": "32Gi"}},
//! }))?;
//! let placement: WorkloadPlacement = from_value(json!({
//!     "metadata": {"name": "web"},
//!     "spec": {"replicas": 3, "resourceRequirements": {"requests": {"cpu": "2"}}},
//! }))?;
//! let root = WorkspacePath::root();
//! let inputs = [Input::new(root.clone(), cluster), Input::new(root, placement)];
//!
//! let plan = berth_sdk::plan(&inputs, Timestamp::UNIX_EPOCH)?;
//! assert_eq!(plan.placements[0].clusters[0].target.to_string(), "fra-1");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The scheduler does no I/O and reads no clock. As with kube, your binary chooses the Kubernetes version:
//! `k8s-openapi = { version = "0.29", features = ["v1_33"] }`.

pub use berth_decision::{
    Access, BadInput, Budget, Builder, Change, Invalid, Outcome, Phase, Plan, Planner, Step,
    Ticket, Trial, Write, plan,
};
pub use berth_placement_api as api;

/// Reads YAML and JSON as kubectl does.
pub mod files {
    pub use berth_files::{Diagnostic, Loaded, Options, Severity, Source, read};
}

/// Scorers, filters and strategies, which are registered on a [`Builder`].
pub mod plugin {
    pub use berth_decision::core::*;
}

/// The parts of a [`Plan`], and the answers of [`Planner::explain`] and [`Planner::survive`].
pub mod results {
    pub use berth_decision::{
        Breach, Cluster, Diff, Explanation, Fix, HeldBack, Hold, Obstacle, Reason, Rejection,
        Rejections, RuleRef, Scenario, Scores, Survival, TargetLoad, TargetVerdict, Verdict,
    };
}

/// Safe moves and rollouts, for a [`Planner`] that is told what each cluster runs.
pub mod pacing {
    pub use berth_decision::{Contents, Health, Observed, Pacing, Running, Wait};
}

/// berth's controller, which takes a [`Builder`] in [`Options::planner`](controller::Options::planner).
#[cfg(feature = "controller")]
pub mod controller {
    pub use berth_controllers::{Error, Metrics, Options, run};
    pub use berth_hub::Hub;
    pub use tokio_util::sync::CancellationToken;
}
