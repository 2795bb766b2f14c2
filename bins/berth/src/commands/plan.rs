//! `berth plan`.

use std::path::PathBuf;

use berth_decision::{Diff, Outcome};
use berth_report::{Baseline, Regressions, View};
use clap::{Args, ValueEnum};

use super::{Format, Output};
use crate::console::Console;
use crate::exit::{Refusal, Status, error};
use crate::input::{Files, Paths, World};
use crate::suppose::Suppose;

const EXAMPLES: &str = "\
Examples:
  # See where everything goes
  berth plan -f fleet.yaml -f app/

  # Keep the decisions, and plan the loss of a region against them
  berth plan -f fleet.yaml -f app/ -o yaml > state.yaml
  berth plan -f fleet.yaml -f app/ -f state.yaml --fail topology.kubernetes.io/region=eu-west

  # Try a change against a live hub
  berth plan --live -f app/

  # Plan a kustomize overlay
  berth plan -f fleet.yaml -k overlays/prod

  # Plan a Helm chart
  helm template shop ./chart | berth plan -n shop -f - -f fleet.yaml -f placement.yaml

  # Fail a pull request only for what it makes worse
  berth plan -f deploy/ --fail-on regression --base ../main/deploy/";

/// Show where every replica goes, and what would change
#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Plan {
    #[command(flatten)]
    files: Files,
    /// A table sums up what is long, wide shows it all, and markdown is for a pull request's comment
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: PlanFormat,
    /// End standard error with the times taken, as one line of JSON
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    suppose: Suppose,
    #[command(flatten)]
    gate: Gate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum PlanFormat {
    Table,
    Wide,
    Json,
    Yaml,
    Markdown,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Exit status")]
struct Gate {
    /// Exit with 3 if nothing fails and something would change
    #[arg(long)]
    exit_code: bool,
    /// What exits with 1: any placement that is not scheduled, or only one that is made worse
    #[arg(long, value_name = "WHAT", default_value = "unscheduled")]
    fail_on: FailOn,
    /// The files before the change, for --fail-on regression. A kustomization is rendered. Repeats [default: the present state]
    #[arg(long, value_name = "PATH")]
    base: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum FailOn {
    Unscheduled,
    Regression,
}

impl Plan {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        self.check_usage()?;
        if let Some(live) = self.files.own_part(console)?.filter(|_| self.suppose.is_empty()) {
            let format = match self.output {
                PlanFormat::Table | PlanFormat::Markdown => Format::Table,
                PlanFormat::Wide => Format::Wide,
                PlanFormat::Json => Format::Json,
                PlanFormat::Yaml => Format::Yaml,
            };
            return super::decided::show(&live, None, None, &Output { format }, console);
        }
        let mut world = self.files.load(console)?;
        console.report(&world.warnings);
        self.suppose.apply(world.planner)?;
        self.files.note_unsettled(&world);
        let plan = world.plan();
        let scheduling_took = world.parsed_at.elapsed();
        let regressions = self.regressions(&world, plan, console)?;

        let view = console.view().wide(self.output == PlanFormat::Wide);
        match self.output {
            PlanFormat::Table | PlanFormat::Wide => Console::text(&berth_report::plan(plan, view)),
            PlanFormat::Json => Console::json(plan),
            PlanFormat::Yaml => Console::yaml(berth_report::decisions(plan)),
            PlanFormat::Markdown => {
                Console::text(&berth_report::markdown(plan, regressions.as_ref()))
            }
        }?;
        match (&regressions, self.output) {
            (None, _) | (_, PlanFormat::Markdown) => {}
            (Some(found), PlanFormat::Table | PlanFormat::Wide) => {
                Console::text(&found.render(view))?;
            }
            (Some(found), _) => Console::note(found.render(View::default()).trim_end()),
        }
        if self.stats {
            let [load, schedule] = [world.reading_took, scheduling_took].map(|it| it.as_secs_f64());
            Console::note(&format!(
                r#"{{"loadSeconds": {load:.6}, "scheduleSeconds": {schedule:.6}}}"#
            ));
        }

        let fails = match regressions {
            Some(found) => !found.worse.is_empty(),
            None => plan.placements.iter().any(|it| !it.phase.is_success()),
        };
        let changes = |it: &Outcome| it.change != Diff::None || it.manifests_changed || it.resized;
        if !fails && self.gate.exit_code && plan.placements.iter().any(changes) {
            return Ok(Status::Changes);
        }
        Ok(Status::trouble_if(fails))
    }

    fn check_usage(&self) -> Result<(), Refusal> {
        if !self.gate.base.is_empty() && self.gate.fail_on != FailOn::Regression {
            return Err(error("--base needs --fail-on regression").into());
        }
        if Paths::detect(&self.gate.base).has_stdin() && self.files.reads_stdin() {
            return Err(error("only one of -f and --base can read standard input").into());
        }
        Ok(())
    }

    fn regressions(
        &self,
        world: &World,
        plan: &berth_decision::Plan,
        console: &Console,
    ) -> Result<Option<Regressions>, Refusal> {
        if self.gate.fail_on != FailOn::Regression {
            return Ok(None);
        }
        let baseline = if self.gate.base.is_empty() {
            Baseline::State(world.inputs)
        } else {
            let base = self.files.load_from(&Paths::detect(&self.gate.base), world.now, console);
            Baseline::Plan(base.map_err(|refusal| refusal.of_flag("--base"))?.plan())
        };
        Ok(Some(Regressions::find(plan, baseline)))
    }
}
