//! berth's agent for one member cluster.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use berth_daemon::{Registry, parse_duration};
use berth_syncer::{Options, Probe};
use clap::Parser;

const EXAMPLES: &str = "\
Examples:
  # Inside the member, as `berth join` installs it
  berth-syncer --target fra-1

  # Outside it
  berth join fra-1 --hub-kubeconfig-out fra-1.hub.yaml
  berth-syncer --target fra-1 --hub-kubeconfig fra-1.hub.yaml --kubeconfig fra-1.yaml

  # Also report the round trip to Paris, and serve metrics
  berth-syncer --target fra-1 --probe paris=edge.example.com:443 --metrics-bind-address :8080";

/// Reports a member cluster to berth's hub, and runs on it what the hub places there
#[derive(Parser)]
#[command(name = "berth-syncer", version, after_help = EXAMPLES)]
struct Arguments {
    /// The name of the SyncTarget, as given to `berth join`
    #[arg(long, value_name = "NAME")]
    target: String,
    /// The hub's kubeconfig [default: the cluster's Secret berth-system/berth-hub]
    #[arg(long, value_name = "FILE")]
    hub_kubeconfig: Option<PathBuf>,
    /// The cluster's kubeconfig [default: $KUBECONFIG, ~/.kube/config, or the pod's account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context in the cluster's kubeconfig
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Report the round trip to this TCP port under this name (repeats)
    #[arg(long, value_name = "NAME=HOST:PORT")]
    probe: Vec<Probe>,
    /// The time between heartbeats. After four missed ones the cluster is NotReady
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    heartbeat: Duration,
    #[command(flatten)]
    daemon: berth_daemon::Flags,
}

// Two threads keep the heartbeat going while large content is parsed, on a node of any size.
#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    match run(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(arguments: Arguments) -> Result<(), Box<dyn std::error::Error>> {
    let mut options = Options::new(arguments.target);
    options.hub_kubeconfig = arguments.hub_kubeconfig;
    options.kubeconfig = arguments.kubeconfig;
    options.context = arguments.context;
    options.probes = arguments.probe;
    options.heartbeat = arguments.heartbeat;

    let mut registry = Registry::default();
    options.metrics.register(&mut registry);
    let daemon = arguments.daemon.start(registry).await?;
    options.ready = daemon.readiness();
    Ok(berth_syncer::run(options, daemon.stopping()).await?)
}
