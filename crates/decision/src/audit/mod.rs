//! A second opinion on a plan.
//!
//! It shares no logic with the search, so that a fault there cannot hide itself here: it reads the
//! objects anew, and checks one share at a time with plain loops.

mod filters;
mod placement;
mod resources;
mod tiers;
mod totals;
mod world;

use std::fmt;

use berth_placement_api::{Input, PlacementKey, TargetKey, Timestamp};
use berth_scheduler_core::Rejection;

use self::world::World;
use crate::Plan;

/// One way in which a plan breaks the contract.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// The promise that is broken.
    pub fault: Fault,
    /// The placement. For a sum, it is the first one that added to it.
    pub placement: PlacementKey,
    /// The target, if it is about one.
    pub target: Option<TargetKey>,
    /// What is wrong, in words and figures.
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Some(target) => write!(f, "{} on {target}: {}", self.placement, self.message),
            None => write!(f, "{}: {}", self.placement, self.message),
        }
    }
}

/// A promise that a plan breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// A share grew on a target that is promised more than it has.
    Overcommitted,
    /// A placement grew under a quota that is passed.
    OverQuota,
    /// A share must not exist: its placement or target is gone, its workspace may not use the
    /// target, or a rule evicts it.
    Void,
    /// A share came, grew or stayed on a target that is rejected for this reason.
    Rejected(Rejection),
    /// A placement is outside its `workspaces`, or is scheduled against its `constraints`.
    Constraints,
    /// A scheduled placement has not the replicas that it asks for.
    Replicas,
    /// A share reserves something else than its replicas need.
    Reservation,
    /// A pinned placement left a target.
    PinnedMoved,
    /// A placement lost what it had, with nothing in its place and nobody entitled to displace it.
    Dropped,
    /// A later tier grew while a share in an earlier one could have.
    Tiers,
}

/// Checks a plan against the objects that it was made from, in time near their number.
///
/// The inputs are a closed world, as for [`plan`](crate::plan), and their decisions are the state
/// before. What those held already is no fault: a target may stay overcommitted, as long as nothing
/// grows on it. It does not check that the best targets were chosen, nor what depends on the order
/// of turns, which is affinity and the rules that read a target's load.
///
/// ```
/// use berth_decision::api::{Input, SyncTarget, Timestamp, WorkloadPlacement, WorkspacePath};
/// use berth_decision::{Fault, audit, plan};
///
/// let target: SyncTarget = serde_json::from_str(r#"{"metadata": {"name": "fra-1"}}"#)?;
/// let web: WorkloadPlacement = serde_json::from_str(r#"{"metadata": {"name": "web"}}"#)?;
/// let (root, now) = (WorkspacePath::root(), Timestamp::UNIX_EPOCH);
/// let inputs = [Input::new(root.clone(), target), Input::new(root, web)];
///
/// let mut plan = plan(&inputs, now)?;
/// assert_eq!(audit(&inputs, &plan, now), []);
/// plan.placements[0].clusters.clear();
/// assert_eq!(audit(&inputs, &plan, now)[0].fault, Fault::Replicas);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn audit(inputs: &[Input], plan: &Plan, now: Timestamp) -> Vec<Finding> {
    let world = World::read(inputs, now);
    let subjects = world.subjects(plan);
    let mut findings = Vec::new();
    for subject in &subjects {
        placement::check(&world, subject, &mut findings);
    }
    totals::check_targets(&world, &subjects, &mut findings);
    tiers::check(&world, &subjects, &mut findings);
    totals::check_quotas(&world, &subjects, &mut findings);
    findings
}
