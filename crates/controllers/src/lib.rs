//! Runs the controller's logic against a hub.
//!
//! [`run`] joins three things: discovery, which reads; [`berth_control::Controller`], which decides and does
//! no I/O; and the election, without whose Lease nothing is written.
//!
//! ```no_run
//! use berth_controllers::{Metrics, Options};
//! use tokio_util::sync::CancellationToken;
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let mut registry = prometheus_client::registry::Registry::default();
//! let mut options = Options::default();
//! options.metrics = Metrics::register(&mut registry);
//! let hub = berth_hub::Hub::connect(None, None).await?;
//! berth_controllers::run(hub, options, CancellationToken::new()).await?;
//! # Ok(())
//! # }
//! ```

mod clock;
mod endpoints;
mod metrics;
mod options;
mod session;
mod writes;

use berth_hub::Hub;
use tokio_util::sync::CancellationToken;

pub use crate::metrics::Metrics;
pub use crate::options::Options;
use crate::session::Session;

/// As much as a main thread has, which is what the engine is tested on.
const STACK: usize = 8 << 20;

/// Why the controller ended without being asked to. Nothing that a hub does is such a reason.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system refused a thread.
    #[error("cannot start the controller's thread: {0}")]
    Thread(std::io::Error),
    /// The controller's thread panicked.
    #[error("the controller stopped on a fault of its own; please report the message above")]
    Panicked,
}

/// Runs a controller until `stop` is cancelled. It then finishes its writes, and releases the Lease.
///
/// A controller that loses the Lease forgets all that it knew, and starts again as a standby.
///
/// # Errors
/// If its thread cannot be started, or panics.
pub async fn run(hub: Hub, options: Options, stop: CancellationToken) -> Result<(), Error> {
    let stop = stop.child_token();
    let _stop_if_dropped = stop.clone().drop_guard();
    let keeper = berth_hub::keep_token_fresh(hub.clone(), options.kubeconfig_secret.clone());
    tokio::spawn(stop.clone().run_until_cancelled_owned(keeper));
    let (done, ended) = tokio::sync::oneshot::channel();
    let runtime = tokio::runtime::Handle::current();
    // On a thread of its own, a long tick holds up neither the Lease's renewal nor the probes.
    let work = move || {
        runtime.block_on(async {
            while !stop.is_cancelled() {
                Box::pin(Session::new(&hub, &options).run(&stop)).await;
            }
        });
        let _ = done.send(());
    };
    std::thread::Builder::new()
        .name("controller".into())
        .stack_size(STACK)
        .spawn(work)
        .map_err(Error::Thread)?;
    ended.await.map_err(|_| Error::Panicked)
}
