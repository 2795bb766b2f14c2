//! One placement against one fleet: filter, score, choose and divide.
//!
//! A [`Fleet`] keeps targets as bitsets and columns. A [`Scheduler`] takes a [`Request`] through a
//! [`Turn`], which gives shares or the reason that there are none. Whatever involves other
//! placements, such as policy, affinity and quota, arrives as plain data in [`Surroundings`].
//! Most programs want the Planner of `berth-decision`, which does that for many placements.
//!
//! ```
//! use std::sync::Arc;
//! use berth_placement_api::*;
//! use berth_scheduler_core::{Fleet, Request, Scheduler, Surroundings};
//!
//! let root = WorkspacePath::root();
//! let mut fleet = Fleet::default();
//! for (name, cpu) in [("small", 2), ("large", 64)] {
//!     let target = serde_json::json!({"status": {"availableResources": {"cpu": cpu}}});
//!     let slot = fleet.slot_for(&TargetKey::new(&root, name));
//!     fleet.set(slot, Some(Arc::new(serde_json::from_value(target)?)));
//! }
//!
//! let (key, placement) = (PlacementKey::new(&root, "shop", "web"), WorkloadPlacement::default());
//! let mut demand = Demand::default();
//! demand.replicas = 3;
//! demand.replica.requests.set("cpu", 1000);
//! let surroundings = Surroundings::seeing(fleet.all().clone());
//! let request = Request::new(&key, &placement, &demand, &surroundings, Timestamp::UNIX_EPOCH);
//!
//! let choice = Scheduler::default().turn(&fleet, request).decide().expect("it fits");
//! assert_eq!(fleet.key(choice.shares[0].slot).to_string(), "large");
//! # Ok::<(), serde_json::Error>(())
//! ```

// A turn's steps hand over small structs, and a call that returns one through memory stalls the processor.
#![expect(clippy::inline_always)]

mod choose;
mod divide;
mod filter;
mod fleet;
mod negotiate;
mod rank;
mod reason;
mod request;
mod room;
mod scheduler;
mod set;
mod turn;

pub use crate::filter::{Filter, Sieve};
pub use crate::fleet::{Fleet, Usage};
pub use crate::negotiate::{by_preference, negotiate};
pub use crate::rank::{Order, Score, Scorer, Scores, Strategy};
pub use crate::reason::{Reason, Rejection};
pub use crate::request::{Context, Request, RuleVerdicts, Share, Surroundings};
pub use crate::room::{Freed, share_size};
pub use crate::scheduler::Scheduler;
pub use crate::set::{Slot, TargetSet};
pub use crate::turn::{Choice, Rejected, Survey, Turn};
