//! `berth apis`.

use std::collections::BTreeMap;

use clap::Args;

use super::Output;
use crate::console::Console;
use crate::exit::{Refusal, Status};
use crate::input::Files;

/// List the kinds that each workspace's clusters serve, and the version common to them
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  berth apis -f fleet.yaml")]
pub(crate) struct Apis {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    output: Output,
}

impl Apis {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let world = self.files.load(console)?;
        console.report(&world.warnings);
        let workspaces = world.planner.apis();
        let data = BTreeMap::from([("workspaces", &workspaces)]);
        self.output.print(console, &data, |view| berth_report::apis(&workspaces, view))?;
        Ok(Status::Fine)
    }
}
