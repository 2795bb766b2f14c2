//! The two sides of a tenant's use of a provider: `berth grant` and `berth trust`.

use std::time::Duration;

use berth_admin::{Reach, RevokeOptions};
use berth_daemon::parse_duration;
use berth_placement_api::WorkspacePath;
use clap::Args;

use crate::console::Console;
use crate::exit::{Refusal, Status};
use crate::live::{Changes, HubFlags};

const GRANT_EXAMPLES: &str = "\
Examples:
  berth grant root:shop root:lab
  berth grant root:teams --subtree

  # See what would have to leave, and move it away
  berth grant root:shop --revoke --dry-run
  berth grant root:shop --revoke";

/// On kcp, let other workspaces use the clusters of this one
#[derive(Args, Debug)]
#[command(after_help = GRANT_EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub(crate) struct Grant {
    /// Their paths, or the names of their logical clusters
    #[arg(required = true, value_name = "WORKSPACE")]
    tenants: Vec<WorkspacePath>,
    /// Each with all the workspaces below it, also those that are made later
    #[arg(long)]
    subtree: bool,
    /// Withdraw the grants, once their workloads are ready elsewhere and have left these clusters
    #[arg(long)]
    revoke: bool,
    /// Remove their workloads at once, even if they run nowhere else
    #[arg(long, requires = "revoke")]
    force: bool,
    /// List the workloads that would have to leave, and change nothing
    #[arg(long, requires = "revoke")]
    dry_run: bool,
    /// How long to wait for them to leave. They go on leaving afterwards
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration, requires = "revoke")]
    timeout: Duration,
    #[command(flatten)]
    hub: HubFlags,
}

impl Grant {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let (live, notes) = (self.hub.connect()?, console.notes(Changes::Shown));
        let reach = reach(self.subtree);
        console.outcome(if self.revoke {
            let mut options = RevokeOptions::default();
            (options.reach, options.timeout) = (reach, self.timeout);
            (options.force, options.dry_run) = (self.force, self.dry_run);
            live.run(berth_admin::revoke(&live.hub, &self.tenants, &options, &notes))
        } else {
            live.run(berth_admin::grant(&live.hub, &self.tenants, reach, &notes))
        })
    }
}

/// On kcp, let providers run the workloads in and below this workspace, and so read their Secrets
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  berth trust root:fleet\n  berth trust root:fleet --revoke")]
pub(crate) struct Trust {
    /// The paths of their workspaces
    #[arg(required = true, value_name = "WORKSPACE")]
    providers: Vec<WorkspacePath>,
    /// Each with all the workspaces below it, also those that are made later
    #[arg(long)]
    subtree: bool,
    /// Take the trust back. What runs there leaves once it is ready elsewhere
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    hub: HubFlags,
}

impl Trust {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let (live, notes) = (self.hub.connect()?, console.notes(Changes::Shown));
        let reach = reach(self.subtree);
        console.outcome(if self.revoke {
            live.run(berth_admin::revoke_trust(&live.hub, &self.providers, reach, &notes))
        } else {
            live.run(berth_admin::trust(&live.hub, &self.providers, reach, &notes))
        })
    }
}

fn reach(is_subtree: bool) -> Reach {
    if is_subtree { Reach::Subtree } else { Reach::Workspace }
}
