//! `berth demo`: a whole fleet on this machine.

mod advice;
mod kcp;
mod plain;
mod stage;

use std::path::PathBuf;

use berth_sandbox::Programs;
use clap::Args;
use tokio::signal::unix::{SignalKind, signal};

use self::stage::Stage;
use crate::console::Console;
use crate::exit::{Refusal, Status, error};

const EPILOGUE: &str = "\
The hub and the members are real Kubernetes control planes on loopback. No container runs: a \
stand-in for the kubelet reports on the pods. If etcd and the Kubernetes programs are not in \
$KUBEBUILDER_ASSETS or on PATH, they are fetched into ~/.cache/berth.

Examples:
  berth demo --dir demo
  berth status --kubeconfig demo/hub.kubeconfig
  berth demo --kcp";

/// Run a hub and three member clusters on this machine, until interrupted
#[derive(Args, Debug)]
#[command(after_help = EPILOGUE)]
pub(crate) struct Demo {
    /// Use kcp as the hub, or a stand-in if there is none on PATH, with a provider and two tenants
    #[arg(long)]
    kcp: bool,
    /// Where to keep the kubeconfigs while it runs [default: a temporary folder]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

impl Demo {
    pub(crate) fn run(&self) -> Result<Status, Refusal> {
        let runtime = tokio::runtime::Runtime::new()
            .map_err(|cause| error(format!("cannot start the runtime: {cause}")))?;
        runtime.block_on(async {
            let listen = |kind| signal(kind).map_err(failure);
            let mut interrupt = listen(SignalKind::interrupt())?;
            let mut terminate = listen(SignalKind::terminate())?;
            // Dropping the demo ends its servers and removes its files.
            tokio::select! {
                refusal = Box::pin(self.perform()) => refusal,
                _ = interrupt.recv() => Ok(Status::Fine),
                _ = terminate.recv() => Ok(Status::Fine),
            }
        })
    }

    /// Ends only if something fails.
    async fn perform(&self) -> Result<Status, Refusal> {
        if let Some(dir) = &self.dir {
            stage::check_free(dir, if self.kcp { &kcp::WORKSPACES } else { &[] })?;
        }
        if Programs::installed().is_none() {
            Console::note("Fetching etcd and the Kubernetes programs, which is done only once");
        }
        let stage = Stage::new(&Programs::find().await.map_err(failure)?, self.dir.as_deref())?;
        let set_up = async {
            let (_hub, advice) = if self.kcp {
                let (hub, advice) = Box::pin(kcp::set_up(&stage)).await?;
                (Some(hub), advice)
            } else {
                (None, plain::set_up(&stage).await?)
            };
            Console::text(&advice.finish())?;
            std::future::pending().await
        };
        tokio::select! {
            refusal = set_up => refusal,
            refusal = stage.breakdown() => Err(refusal),
        }
    }
}

/// An error of any part, as the command's own.
#[allow(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
fn failure(cause: impl ToString) -> Refusal {
    error(cause.to_string()).into()
}
