//! `berth survive`.

use berth_decision::Scenario;
use berth_report::SurvivalReport;
use clap::Args;

use super::Output;
use crate::console::Console;
use crate::exit::{Refusal, Status};
use crate::input::{Files, World};
use crate::lookup;
use crate::progress::Progress;

const EXAMPLES: &str = "\
Examples:
  # Lose each region in turn
  berth survive --by topology.kubernetes.io/region -f fleet.yaml -f app/

  # Lose each cluster in turn, from the present state
  berth survive -f fleet.yaml -f app/ -f state.yaml";

/// Fail each cluster, zone or region in turn, and show what moves and what is stranded
#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Survive {
    /// Clusters with the same value of this label fail together [default: each alone]
    #[arg(long, value_name = "LABEL")]
    by: Option<String>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    output: Output,
}

impl Survive {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let mut world = self.files.load(console)?;
        console.report(&world.warnings);
        let mut report = SurvivalReport::default();
        if let Some(label) = &self.by {
            lookup::label_values(world.planner, label)
                .map_err(|refusal| refusal.of_flag("--by"))?;
            let targets = lookup::labelled(world.planner);
            report.unlabelled_targets = targets.filter(|(_, it)| !it.contains_key(label)).count();
            report.by = Some(label.clone());
        }
        report.unscheduled_placements =
            world.plan().placements.iter().filter(|it| !it.phase.is_success()).count();

        report.scenarios = scenarios(&mut world, self.by.as_deref());

        self.output.print(console, &report, |view| berth_report::survival(&report, view))?;
        Ok(Status::trouble_if(report.scenarios.iter().any(|it| !it.stranded.is_empty())))
    }
}

/// Plans every failure, with a progress bar.
pub(super) fn scenarios(world: &mut World, label: Option<&str>) -> Vec<Scenario> {
    let scenarios = world.planner.survive(world.now, label);
    let (mut progress, all) = (Progress::new("Failing"), scenarios.len());
    (1..).zip(scenarios).inspect(|(done, _)| progress.show(*done, all)).map(|(_, it)| it).collect()
}
