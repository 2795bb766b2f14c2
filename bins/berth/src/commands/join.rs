//! `berth join` and `berth unjoin`.

use std::path::PathBuf;
use std::time::Duration;

use berth_admin::{JoinOptions, Remains, UnjoinOptions};
use berth_daemon::parse_duration;
use clap::Args;
use tokio::runtime::Runtime;

use super::DryRun;
use crate::console::Console;
use crate::exit::{Refusal, Status, error};
use crate::live::{
    CertificateFlags, Changes, HubFlags, check_destination, runtime, write_credentials,
};

const JOIN_EXAMPLES: &str = "\
Examples:
  # Run the syncer in the cluster
  berth join fra-1 --label region=eu --cluster-kubeconfig fra-1.yaml --image IMAGE --wait
  berth join fra-1 --image IMAGE | kubectl --kubeconfig fra-1.yaml apply -f -

  # Run it elsewhere
  berth join fra-1 --hub-kubeconfig-out syncer.yaml
  berth-syncer --target fra-1 --hub-kubeconfig syncer.yaml --kubeconfig fra-1.yaml";

const UNJOIN_EXAMPLES: &str = "\
Examples:
  berth unjoin fra-1 --cluster-kubeconfig fra-1.yaml

  # The hub, or the provider's workspace, is gone
  berth unjoin fra-1 --without-hub --cluster-kubeconfig fra-1.yaml";

/// Register a cluster with the hub, and set up its syncer
#[derive(Args, Debug)]
#[command(after_help = JOIN_EXAMPLES)]
pub(crate) struct Join {
    /// The cluster's name
    name: String,
    /// A label of the cluster. Repeats, or takes several with commas between
    #[arg(short, long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = parse_label)]
    label: Vec<(String, String)>,
    /// Take no placements until `berth uncordon`
    #[arg(long)]
    cordoned: bool,
    /// The syncer runs outside the cluster: write its kubeconfig for the hub, and make no Deployment
    #[arg(long, value_name = "FILE", conflicts_with_all = ["image", "wait"])]
    hub_kubeconfig_out: Option<PathBuf>,
    #[command(flatten)]
    cluster: Cluster,
    /// Give a cluster that has joined a new token
    #[arg(long)]
    renew: bool,
    /// An image that has berth-syncer. Required, unless the syncer runs outside or has been set up already
    #[arg(long)]
    image: Option<String>,
    /// Where the syncer reaches the hub [default: as in the last join, or else where you do]
    #[arg(long, value_name = "URL")]
    hub_server: Option<String>,
    /// Wait until the cluster is Ready
    #[arg(long, requires = "Cluster", conflicts_with = "dry_run")]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    dry_run: DryRun,
    #[command(flatten)]
    certificate: CertificateFlags,
    #[command(flatten)]
    hub: HubFlags,
}

#[derive(Args, Debug)]
struct Cluster {
    /// The cluster's own kubeconfig, through which the syncer's objects there are managed
    #[arg(long, value_name = "FILE")]
    cluster_kubeconfig: Option<PathBuf>,
    /// The cluster's context, in that kubeconfig or in the default one
    #[arg(long, value_name = "NAME")]
    cluster_context: Option<String>,
}

fn parse_label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, as in region=eu")?;
    Ok((key.to_owned(), value.to_owned()))
}

impl Cluster {
    fn client(&self, runtime: &Runtime) -> Result<Option<kube::Client>, Refusal> {
        let (path, context) = (self.cluster_kubeconfig.as_deref(), self.cluster_context.as_deref());
        if path.is_none() && context.is_none() {
            return Ok(None);
        }
        let client =
            runtime.block_on(async { berth_hub::client(berth_hub::config(path, context).await?) });
        client.map(Some).map_err(|cause| error(format!("the cluster's kubeconfig: {cause}")).into())
    }
}

impl Join {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        check_destination(self.hub_kubeconfig_out.as_deref())?;
        let live = self.hub.connect()?;
        let mut options = JoinOptions::default();
        options.labels.extend(self.label.iter().cloned());
        (options.cordoned, options.renew) = (self.cordoned, self.renew);
        (options.image, options.hub_server) = (self.image.clone(), self.hub_server.clone());
        options.member = self.cluster.client(&live.runtime)?;
        options.outside = self.hub_kubeconfig_out.is_some();
        options.dry_run = self.dry_run.dry_run;
        options.certificate = self.certificate.read()?;
        let prints_manifests = options.member.is_none() && !options.outside;
        let changes = if prints_manifests { Changes::Aside } else { Changes::Shown };
        let notes = console.notes(changes);

        let joined = live.run(berth_admin::join(&live.hub, &self.name, &options, &notes))?;
        if options.dry_run {
            return self.dry_run.print([joined.hub_objects, joined.member_objects].concat());
        }
        if let Some(path) = &self.hub_kubeconfig_out {
            write_credentials(&joined.credentials, path)?;
            changes.show(&format!("Wrote {}.", path.display()));
        }
        if prints_manifests {
            Console::yaml(&joined.member_objects)?;
        }
        if self.wait {
            let ready = berth_admin::wait_for_target(&live.hub, &self.name, self.timeout, &notes);
            return console.outcome(live.run(ready));
        }
        if let Some(end) = joined.credentials.expires() {
            changes.show(&format!("Start the syncer before {end}. It then renews its own token."));
        }
        Ok(Status::Fine)
    }
}

/// Empty a cluster, and remove all that `join` made
#[derive(Args, Debug)]
#[command(after_help = UNJOIN_EXAMPLES)]
pub(crate) struct Unjoin {
    /// The cluster's name
    name: String,
    /// Do not drain. It is for a dead cluster: nothing will remove what berth has put there
    #[arg(long)]
    force: bool,
    /// Ask no hub: list what berth has put on the cluster, and remove it on a yes. Volumes stay
    #[arg(long, requires = "Cluster", conflicts_with = "force")]
    without_hub: bool,
    /// With --without-hub: do not ask
    #[arg(short, long, requires = "without_hub")]
    yes: bool,
    /// How long to wait for the cluster to be empty
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    hub: HubFlags,
}

impl Unjoin {
    fn run_without_hub(&self, console: &Console) -> Result<Status, Refusal> {
        let (runtime, name) = (runtime()?, &self.name);
        let member = self.cluster.client(&runtime)?;
        let member = member.ok_or_else(|| error("--without-hub needs --cluster-kubeconfig"))?;
        let remains = runtime.block_on(Remains::read(member, name))?;
        if remains.is_empty() {
            Changes::Shown.show(&format!("The cluster has nothing of a target named {name}."));
            return Ok(Status::Fine);
        }
        Changes::Shown.show(&format!("For the target {name}, the cluster has:"));
        remains.describe().iter().for_each(|line| Changes::Shown.show(&format!("  {line}")));
        if !self.yes && !Console::confirm("Remove all this, and keep the volumes?") {
            Console::note("Nothing was removed. Answer yes, or give --yes.");
            return Ok(Status::Trouble);
        }
        let notes = console.notes(Changes::Shown);
        console.outcome(runtime.block_on(remains.remove(self.timeout, &notes)))
    }

    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        if self.without_hub {
            return self.run_without_hub(console);
        }
        let (live, notes) = (self.hub.connect()?, console.notes(Changes::Shown));
        let mut options = UnjoinOptions::default();
        (options.force, options.timeout) = (self.force, self.timeout);
        options.member = self.cluster.client(&live.runtime)?;
        let unjoined = live.run(berth_admin::unjoin(&live.hub, &self.name, &options, &notes));
        let had_syncer = unjoined.as_ref().is_ok_and(|it| it.had_syncer);
        let status = console.outcome(unjoined.map(drop))?;
        if had_syncer && options.member.is_none() {
            Changes::Shown
                .show("Its syncer has no access any more. Stop it, and on the cluster run:");
            Changes::Shown.show(
                "  kubectl delete --ignore-not-found clusterrole,clusterrolebinding berth-syncer",
            );
            Changes::Shown.show("  kubectl delete --ignore-not-found -n berth-system deploy/berth-syncer sa/berth-syncer secret/berth-hub");
        }
        Ok(status)
    }
}
