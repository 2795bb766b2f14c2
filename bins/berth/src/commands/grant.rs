//! `berth grant`.

use berth_placement_api::WorkspacePath;
use clap::Args;

use crate::console::Console;
use crate::exit::{Refusal, Status};
use crate::live::{Changes, HubFlags};

/// On kcp, let a workspace use the targets of this one
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  berth grant root:shop\n  berth grant root:shop --revoke")]
pub(crate) struct Grant {
    /// Its path, or the name of its logical cluster
    workspace: WorkspacePath,
    /// Withdraw the grant. That workspace's workloads are removed from these targets
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    hub: HubFlags,
}

impl Grant {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let (live, notes) = (self.hub.connect()?, console.notes(Changes::Shown));
        console.outcome(if self.revoke {
            live.run(berth_admin::revoke(&live.hub, &self.workspace, &notes))
        } else {
            live.run(berth_admin::grant(&live.hub, &self.workspace, &notes))
        })
    }
}
