//! One client for kcp and for Kubernetes: watches and leader election.
//!
//! A plain Kubernetes API server counts as a hub with the one workspace `root`.
//!
//! ```no_run
//! use berth_hub::{Change, Collection, Hub};
//! use berth_placement_api::SyncTarget;
//! use futures::StreamExt;
//!
//! # async fn example() -> Result<(), berth_hub::Error> {
//! let hub = Hub::connect(None, None).await?;
//! let mut targets = berth_hub::watch(hub.client(), Collection::of::<SyncTarget>());
//! while let Some(change) = targets.next().await {
//!     if let Change::Seen(key, _object) = change {
//!         println!("{}", key.name);
//!     }
//! }
//! # Ok(())
//! # }
//! ```

mod call;
mod collection;
mod connect;
mod decode;
mod election;
mod error;
mod hub;
pub mod raw;
mod watch;

pub use crate::call::{call, within};
pub use crate::collection::{Collection, Key};
pub use crate::connect::{client, config};
pub use crate::election::{Election, Leadership, Timing};
pub use crate::error::Error;
pub use crate::hub::Hub;
pub use crate::watch::{Change, watch};
