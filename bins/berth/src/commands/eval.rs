//! `berth eval`.

use std::collections::BTreeMap;

use berth_decision::Evaluation;
use berth_placement_api::TargetKey;
use clap::Args;
use serde::Serialize;
use serde_json::Value;

use super::Output;
use crate::console::Console;
use crate::exit::{Refusal, Status, error};
use crate::input::Files;
use crate::lookup;

const EXAMPLES: &str = r#"Examples:
  # Which clusters would a rule let through?
  berth eval "target.hasLabel('env', 'prod')" -f fleet.yaml

  # Any value will do, and the expression can see a placement
  berth eval "placement.metadata.labels" --placement web -f fleet.yaml -f app/"#;

/// Try one CEL expression on every cluster, as the plan leaves it
#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Eval {
    /// The expression, which may give any type
    expression: String,
    /// The placement that the expression sees. Only the clusters that it may use are listed
    #[arg(long, value_name = "NAME")]
    placement: Option<String>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    target: &'a TargetKey,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl<'a> From<&'a Evaluation> for Row<'a> {
    fn from(Evaluation { target, result, .. }: &'a Evaluation) -> Self {
        Self {
            target,
            value: result.as_ref().ok(),
            error: result.as_ref().err().map(ToString::to_string),
        }
    }
}

impl Eval {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let mut world = self.files.load(console)?;
        console.report(&world.warnings);
        let placement = (self.placement.as_ref())
            .map(|name| lookup::placement(world.planner, name, self.files.namespace.as_deref()))
            .transpose()
            .map_err(|refusal| refusal.of_flag("--placement"))?;
        world.plan();
        let results =
            world.planner.evaluate(&self.expression, placement.as_ref()).map_err(|bad| {
                let errors = bad.problems().iter().map(|problem| {
                    let mut diagnostic = error(&problem.message);
                    diagnostic.excerpt = Some(problem.excerpt.clone());
                    diagnostic.suggestion.clone_from(&problem.suggestion);
                    diagnostic
                });
                Refusal(errors.collect())
            })?;
        let data = BTreeMap::from([("targets", results.iter().map(Row::from).collect::<Vec<_>>())]);
        self.output.print(console, &data, |view| berth_report::evaluations(&results, view))?;
        Ok(Status::Fine)
    }
}
