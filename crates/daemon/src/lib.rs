//! What a long-running program of berth needs: probes, metrics, logs and signals.
//!
//! ```no_run
//! use clap::Parser;
//!
//! #[derive(Parser)]
//! struct Arguments {
//!     #[command(flatten)]
//!     daemon: berth_daemon::Flags,
//! }
//!
//! # async fn example() -> Result<(), berth_daemon::Error> {
//! let daemon = Arguments::parse().daemon.start(berth_daemon::Registry::default()).await?;
//! daemon.readiness().send_replace(true);
//! daemon.stopping().cancelled().await;
//! # Ok(())
//! # }
//! ```

mod duration;
mod logs;
mod serve;

pub use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use crate::duration::parse_duration;
use crate::logs::{Format, Level};
use crate::serve::Address;

/// Why a program cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An address is taken or not this machine's.
    #[error("cannot listen on {address}: {cause}; give {flag} another address")]
    Listen {
        /// The flag that names it.
        flag: &'static str,
        /// The address.
        address: String,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The system refused a signal handler.
    #[error("cannot handle signals: {0}")]
    Signals(std::io::Error),
}

/// The flags that every long-running program has.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Monitoring", about = None, long_about = None)]
#[group(skip)]
pub struct Flags {
    /// Serve /metrics here, such as :8080 or 127.0.0.1:8080 [default: off]
    #[arg(long, value_name = "ADDRESS")]
    metrics_bind_address: Option<Address>,
    /// Serve /healthz and /readyz here, such as :8081 [default: off]
    #[arg(long, value_name = "ADDRESS")]
    health_probe_bind_address: Option<Address>,
    /// How to write the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// The least important messages to log
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

impl Flags {
    /// Starts the log, the signal handlers and the servers that the flags ask for.
    ///
    /// # Errors
    /// If an address cannot be listened on.
    pub async fn start(&self, registry: Registry) -> Result<Daemon, Error> {
        logs::start(self.log_format, self.log_level);
        let daemon =
            Daemon { ready: watch::Sender::new(false), stopping: CancellationToken::new() };
        stop_on_signal(daemon.stopping())?;
        let (metrics, probes) =
            (self.metrics_bind_address.as_ref(), self.health_probe_bind_address.as_ref());
        serve::start(metrics, probes, registry, daemon.clone()).await?;
        Ok(daemon)
    }
}

/// The state of a running program. Clones share it.
#[derive(Clone, Debug)]
pub struct Daemon {
    ready: watch::Sender<bool>,
    stopping: CancellationToken,
}

impl Daemon {
    /// Where to say what `/readyz` answers. A program starts as not ready.
    pub fn readiness(&self) -> watch::Sender<bool> {
        self.ready.clone()
    }

    /// A token that SIGTERM and SIGINT cancel. A second signal ends the process at once.
    pub fn stopping(&self) -> CancellationToken {
        self.stopping.clone()
    }

    fn is_ready(&self) -> bool {
        *self.ready.borrow() && !self.stopping.is_cancelled()
    }
}

fn stop_on_signal(stopping: CancellationToken) -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signals)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::Signals)?;
    tokio::spawn(async move {
        for first in [true, false] {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if first {
                tracing::info!("stopping");
                stopping.cancel();
            }
        }
        std::process::exit(1);
    });
    Ok(())
}
