//! The workspaces of a hub, their objects, and who may use whose targets.
//!
//! [`Discovery`] turns a hub into the [`Event`](berth_control::Event)s that the controller reads, and finds
//! the URL for each of its requests. It says that something is gone only when that is proven.
//!
//! All that it concludes is concluded without I/O: the [`Tree`] of workspaces, the cache of [`Reviews`], and
//! a private model of shards, watches and proofs.
//!
//! ```no_run
//! use berth_discovery::{Discovery, Options};
//!
//! # async fn example() -> Result<(), berth_hub::Error> {
//! let hub = berth_hub::Hub::connect(None, None).await?;
//! let mut discovery = Discovery::start(hub, &Options::default());
//! while !discovery.is_synced() {
//!     for event in discovery.next().await {
//!         if let berth_control::Event::Sight(workspace, _) = event {
//!             println!("{workspace}");
//!         }
//!     }
//! }
//! # Ok(())
//! # }
//! ```

mod call;
mod driver;
mod kinds;
mod membership;
mod model;
mod options;
mod probe;
mod reviews;
mod tree;

pub use crate::call::Call;
pub use crate::driver::Discovery;
pub use crate::kinds::plural;
pub use crate::model::{DefinitionRead, Figures};
pub use crate::options::{Options, Root};
pub use crate::reviews::{Review, Reviews};
pub use crate::tree::{Step, Tree};
