//! `berth check`.

use clap::Args;

use crate::console::Console;
use crate::exit::{Refusal, Status};
use crate::input::Files;

const EXAMPLES: &str = "\
Examples:
  berth check -f fleet.yaml -f app/
  berth check -k overlays/prod";

/// Validate objects and type-check their rules, and plan nothing
#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Check {
    #[command(flatten)]
    files: Files,
}

impl Check {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let world = self.files.load(console)?;
        console.report(&world.warnings);
        Console::text(&berth_report::inventory(world.inputs, console.view()))?;
        Ok(Status::Fine)
    }
}
