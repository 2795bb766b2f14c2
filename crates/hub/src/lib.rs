//! berth's one client for kcp and for Kubernetes: calls, lists, watches and leader election.
//!
//! An [`ApiClient`] talks to any API server, also a member's. A [`Hub`] knows the way to each workspace.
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

mod client;
mod collection;
mod connect;
mod decode;
mod election;
mod error;
mod grant;
mod hub;
mod keeper;
mod route;
mod served;
mod shards;
mod silence;
mod source;
mod token;
mod watch;

pub use crate::client::{ApiClient, Settings, call, within};
pub use crate::collection::{Collection, Key, escape};
pub use crate::connect::{client, config};
pub use crate::election::{Election, Leadership, Timing};
pub use crate::error::Error;
pub use crate::grant::is_granted;
pub use crate::hub::Hub;
pub use crate::keeper::keep_token_fresh;
pub use crate::route::Route;
pub use crate::served::{Served, root_of};
pub use crate::shards::Shards;
pub use crate::source::Source;
pub use crate::token::{Renewal, Token};
pub use crate::watch::{Change, watch, watch_with};
