//! `berth init` and `berth enable`.

use std::path::PathBuf;

use berth_admin::{EnableOptions, InitOptions};
use berth_placement_api::WorkspacePath;
use berth_placement_api::names::WORKSPACE_ANNOTATION;
use clap::Args;

use super::DryRun;
use crate::console::Console;
use crate::exit::{Refusal, Status};
use crate::live::{CertificateFlags, Changes, HubFlags, check_destination, write_credentials};

const INIT_EXAMPLES: &str = "\
Examples:
  berth init --controller-kubeconfig-out controller.kubeconfig
  berth init --dry-run -o yaml

  # On kcp, let a group register clusters
  berth init --provider-group platform-team";

const ENABLE_EXAMPLES: &str = "\
Examples:
  berth enable --context shop
  berth enable --context fleet --provider
  berth enable --context root --governance";

/// Install or upgrade berth's APIs, account and roles on a hub
#[derive(Args, Debug)]
#[command(after_help = INIT_EXAMPLES)]
pub(crate) struct Init {
    /// Write a kubeconfig for a controller that runs outside the hub's cluster
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    controller_kubeconfig_out: Option<PathBuf>,
    /// Let the controller read ClusterProfiles and keep SyncTargets for them, as its flag of this name asks
    #[arg(long)]
    cluster_profiles: bool,
    #[command(flatten)]
    dry_run: DryRun,
    /// Let this user enable workspaces as providers. Repeats
    #[arg(long, value_name = "NAME", help_heading = "kcp")]
    provider_user: Vec<String>,
    /// Let this group enable workspaces as providers. Repeats
    #[arg(long, value_name = "NAME", help_heading = "kcp")]
    provider_group: Vec<String>,
    /// The identity hash of the export tenancy.kcp.io [default: read from root]
    #[arg(long, value_name = "HASH", help_heading = "kcp")]
    workspaces_identity: Option<String>,
    /// Install a second berth, although another workspace has one
    #[arg(long, help_heading = "kcp")]
    separate: bool,
    /// Go on although an export's identity is lost. All that workspaces have stored through it disappears
    #[arg(long, help_heading = "kcp")]
    new_identity: bool,
    #[command(flatten)]
    certificate: CertificateFlags,
    #[command(flatten)]
    hub: HubFlags,
}

impl Init {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        check_destination(self.controller_kubeconfig_out.as_deref())?;
        let mut options = InitOptions::default();
        options.workspaces_identity.clone_from(&self.workspaces_identity);
        options.provider_users.clone_from(&self.provider_user);
        options.provider_groups.clone_from(&self.provider_group);
        options.cluster_profiles = self.cluster_profiles;
        (options.separate, options.new_identity) = (self.separate, self.new_identity);
        let certificate = self.certificate.read()?;
        options.controller_user = certificate.as_ref().map(|it| it.user().to_owned());
        let (live, notes) = (self.hub.connect()?, console.notes(Changes::Shown));
        if self.dry_run.dry_run {
            return self.dry_run.print(live.run(berth_admin::init_objects(&live.hub, &options))?);
        }
        let status = console.outcome(live.run(berth_admin::init(&live.hub, &options, &notes)))?;
        if let Some(path) = &self.controller_kubeconfig_out {
            let credentials = match &certificate {
                Some(it) => live.run(berth_admin::certified_controller(&live.hub, it, &notes)),
                None => live.run(berth_admin::controller_credentials(&live.hub, &notes)),
            }?;
            write_credentials(&credentials, path)?;
            Changes::Shown.show(&format!("Wrote {}.", path.display()));
            if let Some(end) = credentials.expires() {
                Changes::Shown.show(&format!(
                    "Start the controller before {end}. It then renews its token, in that file."
                ));
            }
        }
        Ok(status)
    }
}

/// On kcp, bind this workspace and its ancestors to berth's APIs
#[derive(Args, Debug)]
#[command(after_help = ENABLE_EXAMPLES)]
pub(crate) struct Enable {
    /// Bind it as a provider of clusters, and not as a tenant. Run both for a workspace that is both
    #[arg(long)]
    provider: bool,
    /// Bind only policies and quotas, as for a parent that is neither a tenant nor a provider
    #[arg(long, conflicts_with_all = ["provider", "interop"])]
    governance: bool,
    /// Also bind the kinds for other tools, which `publish` and ClusterProfiles need
    #[arg(long)]
    interop: bool,
    /// The workspace in which `berth init` was run [default: look for it]
    #[arg(long, value_name = "PATH")]
    home: Option<WorkspacePath>,
    #[command(flatten)]
    dry_run: DryRun,
    #[command(flatten)]
    hub: HubFlags,
}

impl Enable {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let mut options = EnableOptions::default();
        (options.provider, options.home) = (self.provider, self.home.clone());
        (options.interop, options.governance) = (self.interop, self.governance);
        let (live, notes) = (self.hub.connect()?, console.notes(Changes::Shown));
        if !self.dry_run.dry_run {
            return console.outcome(live.run(berth_admin::enable(&live.hub, &options, &notes)));
        }
        let bindings = live.run(berth_admin::enable_objects(&live.hub, &options))?;
        let bindings = bindings.into_iter().map(|(workspace, mut binding)| {
            binding["metadata"]["annotations"][WORKSPACE_ANNOTATION] = workspace.as_str().into();
            binding
        });
        self.dry_run.print(bindings.collect())
    }
}
