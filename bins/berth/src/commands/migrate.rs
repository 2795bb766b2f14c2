//! `berth migrate`.

use clap::Args;

use crate::console::Console;
use crate::exit::{Refusal, Status};
use crate::live::{Changes, HubFlags};

const EXAMPLES: &str = "\
Examples:
  berth migrate

  # On kcp, in each workspace that has targets
  berth migrate --context fleet";

/// Convert the PlacementBindings of the first release, and say what is left of the upgrade
#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Migrate {
    #[command(flatten)]
    hub: HubFlags,
}

impl Migrate {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let (live, notes) = (self.hub.connect()?, console.notes(Changes::Shown));
        let left = live.run(berth_admin::migrate(&live.hub, &notes))?;
        if left.is_empty() {
            Changes::Shown.show("Nothing is left to migrate.");
        }
        for step in &left {
            Changes::Shown.show(step);
        }
        Ok(Status::Fine)
    }
}
