//! The member's side of berth: inventory, apply and report.
//!
//! One syncer runs for each member cluster, and only dials out. It reports the cluster in its
//! SyncTarget's status, applies the shares of that target's allocation on the hub, and
//! says in its status how they fare. What it has made is recorded on the member itself.
//!
//! ```no_run
//! use tokio_util::sync::CancellationToken;
//!
//! # async fn example() -> Result<(), berth_syncer::Error> {
//! let mut options = berth_syncer::Options::new("fra-1");
//! options.hub_kubeconfig = Some("fra-1.hub.yaml".into());
//! options.probes.push("paris=edge.example.com:443".parse()?);
//! berth_syncer::run(options, CancellationToken::new()).await
//! # }
//! ```

mod client;
mod context;
mod hub;
mod inventory;
mod leftovers;
mod member;
mod metrics;
mod options;
mod reconcile;
mod share;
mod start;
mod status;

pub use crate::leftovers::{Leftover, Leftovers};
pub use crate::metrics::Metrics;
pub use crate::options::{Options, Probe};
pub use crate::start::run;

/// Why a syncer cannot run. A server that does not answer is no such reason: the syncer waits for it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range or malformed.
    #[error("{0}")]
    Options(String),
    /// The member's kubeconfig cannot be used.
    #[error("cannot connect to the member: {0}")]
    Member(berth_hub::Error),
    /// The hub's kubeconfig cannot be used.
    #[error(
        "cannot use {place}: {cause}; give --hub-kubeconfig the file that `berth join --hub-kubeconfig-out` writes"
    )]
    Credentials {
        /// Where it was looked for.
        place: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The member's records of what it runs cannot be read.
    #[error("cannot read berth's records on the member: {0}")]
    Records(String),
    /// One of the syncer's own tasks ended, which is a bug.
    #[error("a task of the syncer broke down; start it again, and please report the log")]
    Broken,
}
