//! berth's results as tables, Markdown and a web page.
//!
//! Each function takes a result of `berth-decision` and gives the text that the command line prints.
//! Long results are summed up, trouble first, and users' text cannot give orders to a terminal.
//!
//! ```
//! use berth_placement_api::{Input, SyncTarget, Timestamp, WorkloadPlacement, WorkspacePath};
//! use berth_report::View;
//! use serde_json::{from_value, json};
//!
//! let target: SyncTarget = from_value(json!({
//!     "metadata": {"name": "fra-1"},
//!     "status": {"availableResources": {"cpu": "8", "memory": "32Gi"}},
//! }))?;
//! let placement: WorkloadPlacement =
//!     from_value(json!({"metadata": {"name": "web"}, "spec": {"replicas": 3}}))?;
//! let root = WorkspacePath::root();
//! let inputs = [Input::new(root.clone(), target), Input::new(root, placement)];
//! let plan = berth_decision::plan(&inputs, Timestamp::UNIX_EPOCH)?;
//!
//! let table = berth_report::plan(&plan, View::default());
//! assert_eq!(table.lines().nth(1), Some("+ default/web  Scheduled  3         fra-1 (3)"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod explain;
mod html;
mod inspect;
mod layout;
mod markdown;
mod plan;
mod regression;
mod status;
mod survive;
mod words;

pub use crate::explain::explanation;
pub use crate::html::Html;
pub use crate::inspect::{apis, evaluations, inventory};
pub use crate::layout::View;
pub use crate::markdown::markdown;
pub use crate::plan::plan;
pub use crate::regression::{Baseline, Regressions, decisions};
pub use crate::status::{
    Guest, Kept, Overview, Unsettled, WorkspaceSummary, placement_status, status,
};
pub use crate::survive::{SurvivalReport, survival};
