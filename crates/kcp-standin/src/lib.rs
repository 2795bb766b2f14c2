//! A stand-in for kcp over real API servers, for the demo and the tests.
//!
//! Each workspace is a kube-apiserver of its own. In front of them, the stand-in adds kcp's addressing,
//! its virtual workspaces and its access rules. It has two shards, each with one etcd, one ordered log of
//! changes and one address. It knows nothing of the programs that run against it, and it exists to be as
//! strict as kcp.
//!
//! | folder | job |
//! |---|---|
//! | `store` | follows each shard's etcd, and holds what every workspace stores |
//! | `front` | answers clients: `/clusters/…` and the virtual workspaces of APIExports |
//! | `admission` | kcp's admission rules, which the API servers call as a webhook |
//! | `controllers` | makes workspaces, binds exports, lists endpoints and deletes contents |
//!
//! ```no_run
//! use berth_kcp_standin::{Fault, Options, Shard, StandIn};
//! use berth_sandbox::Programs;
//!
//! # async fn run() -> Result<(), berth_kcp_standin::Error> {
//! let kcp = StandIn::start(&Programs::find().await?, Options::default()).await?;
//! println!("kubectl --kubeconfig {} get workspaces", kcp.kubeconfig().display());
//! kcp.inject(Fault::ShardDown(Shard::Beta));
//! # Ok(())
//! # }
//! ```

mod admission;
mod claims;
mod controllers;
mod error;
mod faults;
mod front;
mod json;
mod kinds;
mod shard;
mod standin;
mod state;
mod store;

pub use error::Error;
pub use faults::Fault;
pub use shard::Shard;
pub use standin::{Options, StandIn};
