//! `berth recover`.

use berth_admin::Differences;
use berth_placement_api::terminal::escaped;
use clap::Args;

use crate::console::Console;
use crate::exit::{Refusal, Status};
use crate::live::{Changes, HubFlags};

const EXAMPLES: &str = "\
Examples:
  berth recover
  berth recover --adopt && berth apply -f app/
  berth recover --accept-hub";

const AFTER_RESTORE: &str = "
To keep what runs, run `berth recover --adopt`, and apply your newest files.
To roll the clusters back to what the hub has, run `berth recover --accept-hub`.
";

const AFTER_LOSS: &str = "
To keep what runs, apply its placements again. If the hub has them already, run `berth init`.
To remove what no placement is left for, run `berth recover --remove-orphans`.
";

/// Show where the clusters differ from a hub that was restored or has lost objects, and resolve that
#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Recover {
    /// Keep each placement on the clusters that run it. Apply your newest files afterwards
    #[arg(long)]
    adopt: bool,
    /// Roll back what is newer than the hub, and remove what it does not know. Volumes are kept
    #[arg(long, conflicts_with = "adopt")]
    accept_hub: bool,
    /// Remove the workloads whose placements the hub has lost, and roll nothing back. Volumes are kept
    #[arg(long, conflicts_with_all = ["adopt", "accept_hub"])]
    remove_orphans: bool,
    #[command(flatten)]
    hub: HubFlags,
}

impl Recover {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let (live, notes) = (self.hub.connect()?, console.notes(Changes::Shown));
        let differences = live.run(Differences::read(&live.hub))?;
        for share in &differences.shares {
            Console::text(&format!("{}\n", escaped(&share.to_string())))?;
        }
        if differences.shares.is_empty() {
            Console::text("No cluster reports a difference from the hub.\n")?;
        } else if self.adopt {
            live.run(differences.adopt(&live.hub, &notes))?;
            Console::note(
                "Apply your newest files now. A cluster is released once the hub asks for what it runs.",
            );
        } else if self.accept_hub {
            live.run(differences.accept_hub(&live.hub, &notes))?;
        } else if self.remove_orphans {
            live.run(differences.remove_orphans(&live.hub, &notes))?;
        } else {
            Console::text(if differences.is_hub_restored() { AFTER_RESTORE } else { AFTER_LOSS })?;
        }
        Ok(Status::Fine)
    }
}
