//! The status writer: it sums up each placement, and keeps its finalizer.

mod clusters;
mod events;
mod governance;
mod placement;
mod stuck;
mod summary;
mod troubles;
mod wide;
mod workloads;

use std::collections::BTreeMap;

use berth_decision::Planner;
use berth_placement_api::conditions::{NOT_DISCOVERED, READY, SCHEDULED, stamp};
use berth_placement_api::{Condition, PlacementPhase, Timestamp, WorkloadPlacementStatus};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::governance::Governance;
pub use self::stuck::StuckSeconds;
use self::stuck::StuckTimers;
pub use self::troubles::Troubles;
pub(crate) use self::wide::WidePlacements;
pub(crate) use self::workloads::Workloads;
use crate::allocator::Allocations;
use crate::health::Targets;
use crate::publish::Publications;
use crate::records::Records;
use crate::store::Store;
use crate::{Settings, replacing};

/// The reason of a placement whose decision the hub does not store.
pub(crate) const DECISION_REFUSED: &str = "DecisionRefused";
/// The reason of a share on which its cluster has yet to report.
pub(crate) const DELIVERING: &str = "Delivering";

/// The reason of the Applied condition of a placement that has no manifests to deliver.
pub(crate) const NOTHING_TO_APPLY: &str = "NothingToApply";
/// The reason of a share whose reports cannot be read.
const REPORTS_UNREADABLE: &str = "ReportsUnreadable";

pub(crate) struct StatusWriter<'a> {
    pub(crate) store: &'a mut Store,
    pub(crate) planner: &'a mut Planner,
    pub(crate) records: &'a mut Records,
    pub(crate) tallies: &'a mut Tallies,
    pub(crate) wide: &'a mut WidePlacements,
    pub(crate) settings: &'a Settings,
    pub(crate) allocations: &'a Allocations,
    pub(crate) targets: &'a Targets,
    pub(crate) publications: &'a Publications,
}

/// What is counted of statuses, for metrics.
#[derive(Debug, Default)]
pub(crate) struct Tallies {
    /// The targets rejected for placements that were not scheduled, by reason.
    pub(crate) rejections: BTreeMap<String, u64>,
    pub(crate) stuck: StuckTimers,
}

/// The merge patch that tells a placement that the walk did not reach its workspace, unless its status says so already.
pub fn undiscovered(placement: &Value, missing: &str, now: Timestamp) -> Option<Value> {
    let old = WorkloadPlacementStatus::deserialize(&placement["status"]).unwrap_or_default();
    let mut new = not_discovered(missing);
    new.observed_generation = placement["metadata"]["generation"].as_i64();
    stamp(&mut new.conditions, &old.conditions, new.observed_generation, now);
    let mut patch = status_patch(&old, &new)?;
    patch["metadata"] = json!({"resourceVersion": placement["metadata"]["resourceVersion"]});
    Some(patch)
}

/// It has no counts, since nothing would keep them true.
fn not_discovered(missing: &str) -> WorkloadPlacementStatus {
    let message = format!(
        "The workspace {missing} has not bound berth's governance export, so the policies above \
         this placement are unknown. An administrator of {missing} must run berth enable there."
    );
    let mut new = WorkloadPlacementStatus::default();
    new.phase = Some(PlacementPhase::Pending);
    let condition = |type_| Condition::new(type_, Some(false), NOT_DISCOVERED, &message);
    new.conditions = vec![condition(SCHEDULED), condition(READY)];
    new
}

/// The merge patch from one status to another, if they differ.
fn status_patch<S: Serialize + PartialEq>(old: &S, new: &S) -> Option<Value> {
    let value = |status| serde_json::to_value(status).unwrap_or_default();
    (old != new).then(|| json!({"status": replacing(&value(old), value(new))}))
}

fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
