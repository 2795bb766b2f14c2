//! `berth explain`.

use std::num::NonZero;

use berth_decision::Explanation;
use berth_placement_api::{Input, Object};
use clap::Args;

use super::Output;
use crate::console::Console;
use crate::exit::{Refusal, Status, error};
use crate::input::{Files, World};
use crate::lookup;
use crate::suppose::Suppose;

const EXAMPLES: &str = "\
Examples:
  # Why is it there, or why does it not fit?
  berth explain shop/web -f fleet.yaml -f app/

  # Where would it go if a cluster were drained?
  berth explain web -f fleet.yaml -f app/ -f state.yaml --drain fra-1

  # Print the placement's file with the first fix made
  berth explain web -f fleet.yaml -f app.yaml --fix 1 > fixed.yaml

  # Take the first fix as a JSON Patch
  berth explain web -f fleet.yaml -f app/ -o json | jq '.fixes[0].patch'";

/// Show each cluster's verdict on one placement, and what would get it scheduled
#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Explain {
    /// The placement, as NAME, NAMESPACE/NAME or WORKSPACE/NAMESPACE/NAME
    name: String,
    /// Print the placement's file with the fix of this number made, and its other documents unchanged
    #[arg(long, value_name = "NUMBER", conflicts_with_all = ["live", "format"])]
    fix: Option<NonZero<usize>>,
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
        if let Some(number) = self.fix {
            return Console::text(&fixed_file(&world, &explanation, number)?)
                .map(|()| Status::Fine);
        }
        self.output
            .print(console, &explanation, |view| berth_report::explanation(&explanation, view))?;
        Ok(Status::trouble_if(!explanation.outcome.phase.is_success()))
    }
}

fn fixed_file(
    world: &World,
    explanation: &Explanation,
    number: NonZero<usize>,
) -> Result<String, Refusal> {
    let key = &explanation.outcome.placement;
    let fix = explanation.fixes.get(number.get() - 1).ok_or_else(|| {
        error(format!(
            "there is no fix {number} for {key}; leave out --fix to see why, or which there are"
        ))
    })?;
    let is_it = |Input { workspace, object, .. }: &Input| match object {
        Object::WorkloadPlacement(it) => {
            *workspace == key.workspace
                && it.metadata.namespace.as_deref() == Some(&*key.namespace)
                && it.metadata.name.as_deref() == Some(&*key.name)
        }
        _ => false,
    };
    let apply = |mut placement| {
        let patch: json_patch::Patch = serde_json::from_value(fix.patch.clone()).ok()?;
        json_patch::patch(&mut placement, &patch).ok().map(|()| placement)
    };
    let found = world.files.zip(world.inputs.iter().position(is_it));
    found.and_then(|(files, input)| files.rewrite(input, apply)).ok_or_else(|| {
        error(format!(
            "the patch does not fit {key} as it is written, so {} by hand",
            fix.description
        ))
        .into()
    })
}
