//! `berth explain`.

use clap::Args;

use super::Output;
use crate::console::Console;
use crate::exit::{Refusal, Status, error};
use crate::input::Files;
use crate::lookup;
use crate::suppose::Suppose;

const EXAMPLES: &str = "\
Examples:
  # Why is it there, or why does it not fit?
  berth explain shop/web -f fleet.yaml -f app/

  # Where would it go if a cluster were drained?
  berth explain web -f fleet.yaml -f app/ -f state.yaml --drain fra-1

  # Take the first fix as a JSON Patch
  berth explain web -f fleet.yaml -f app/ -o json | jq '.fixes[0].patch'";

/// Show each cluster's verdict on one placement, and what would get it scheduled
#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Explain {
    /// The placement, as NAME, NAMESPACE/NAME or WORKSPACE/NAMESPACE/NAME
    name: String,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    suppose: Suppose,
}

impl Explain {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        if let Some(live) = self.files.own_part(console)?.filter(|_| self.suppose.is_empty()) {
            let namespace = self.files.namespace.as_deref();
            return super::decided::show(&live, Some(&self.name), namespace, &self.output, console);
        }
        let world = self.files.load(console)?;
        console.report(&world.warnings);
        let key = lookup::placement(world.planner, &self.name, self.files.namespace.as_deref())?;
        self.suppose.apply(world.planner)?;
        self.files.note_unsettled(&world);
        // Nothing is placed first, so that each fix is tried as a fresh run would plan it.
        let explanation = world.planner.explain(world.now, &key).ok_or_else(|| {
            error(format!("the placement {key} cannot be read, so there is nothing to explain"))
        })?;
        self.output
            .print(console, &explanation, |view| berth_report::explanation(&explanation, view))?;
        Ok(Status::trouble_if(!explanation.outcome.phase.is_success()))
    }
}
