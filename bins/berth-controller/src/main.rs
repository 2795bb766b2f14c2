//! berth's controller: schedules, binds, and sums up status.

mod flags;

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use berth_controllers::Metrics;
use berth_daemon::Registry;
use berth_hub::Hub;
use clap::Parser;

use crate::flags::Flags;

const RETRY: Duration = Duration::from_secs(2);

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// Two read all that a hub can send, and each further one would hold memory of its own.
#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    match run(&Flags::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(flags: &Flags) -> Result<(), Box<dyn Error>> {
    let mut options = flags.options()?;
    let mut registry = Registry::default();
    options.metrics = Metrics::register(&mut registry);
    let daemon = flags.daemon.start(registry).await?;
    let stop = daemon.stopping();
    let Some(hub) = stop.run_until_cancelled(connect(flags)).await.transpose()? else {
        return Ok(());
    };
    if !hub.is_kcp() {
        flags.check_for_plain_hub()?;
    }
    let (version, workspace) = (env!("CARGO_PKG_VERSION"), hub.workspace().as_str());
    tracing::info!(version, hub = %hub.config().cluster_url, kcp = hub.is_kcp(), workspace, "connected");
    options.ready = daemon.readiness();
    Ok(berth_controllers::run(hub, options, stop).await?)
}

/// Waits for a hub that is down, but not for a kubeconfig to become valid.
async fn connect(flags: &Flags) -> Result<Hub, berth_hub::Error> {
    loop {
        match Hub::connect(flags.kubeconfig.as_deref(), flags.context.as_deref()).await {
            Err(error) if error.code() == Some(401) => tracing::error!(
                %error,
                "locked out of the hub: `berth init --controller-kubeconfig-out FILE` writes a new kubeconfig"
            ),
            Err(error @ berth_hub::Error::Hub { .. }) => {
                tracing::warn!(%error, "waiting for the hub");
            }
            connected => return connected,
        }
        tokio::time::sleep(RETRY).await;
    }
}
