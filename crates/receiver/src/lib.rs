//! The syncer's side of the delivery protocol, as a state machine without I/O.
//!
//! A [`Receiver`] is told the pages of its target's allocation, and says for each share what the member is to do. It is
//! the last gate: it refuses an allocation that is older than what it has accepted, and growth beyond what the cluster
//! offers. Only a withdrawal removes anything. It reads no clock, so a simulation can drive the very code that runs live.
//!
//! ```
//! use berth_placement_api::{SyncTarget, Timestamp};
//! use berth_receiver::{Order, Receiver};
//! use serde_json::{from_value, json};
//!
//! let target: SyncTarget = from_value(json!({"status": {"availableResources": {"cpu": 4}}}))?;
//! let share = |name, cpu| json!({
//!     "name": name, "generation": 1, "placementRef": {"namespace": "shop", "name": name}, "tenant": "root",
//!     "memberNamespace": "shop", "namespaces": "Same", "revision": "r", "replicas": 1, "resources": {"cpu": cpu},
//! });
//! let spec = json!({"clusterName": "fra-1", "shares": [share("web", 3), share("api", 2)]});
//!
//! let (mut receiver, now) = (Receiver::default(), Timestamp::UNIX_EPOCH);
//! receiver.allocation_mut().replace(vec![("page-0".into(), Some(from_value(json!({"spec": spec}))?))]);
//! receiver.check_for_restore(&receiver.before_reading_target(), &target, now);
//! assert!(matches!(receiver.order("web", &target, now), Order::Follow(_)));
//! assert!(matches!(receiver.order("api", &target, now), Order::Refuse { .. }));
//! # Ok::<(), serde_json::Error>(())
//! ```

mod accepted;
mod allocation;
mod history;
mod receiver;
mod reports;
#[cfg(test)]
mod tests;

pub use crate::accepted::Accepted;
pub use crate::allocation::{Allocation, Listed, Wanted};
pub use crate::history::History;
pub use crate::receiver::{Order, Reading, Receiver};
pub use crate::reports::PageReport;
