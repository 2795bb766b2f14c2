//! `berth apply`, `berth delete` and `berth wrap`.

use std::time::Duration;

use berth_admin::{ApplyOptions, Changeset};
use berth_daemon::parse_duration;
use berth_decision::Problem;
use berth_files::Severity;
use berth_placement_api::FieldPath;
use clap::Args;

use super::ObjectFormat;
use crate::console::Console;
use crate::exit::{Refusal, Status, error};
use crate::input::{Paths, Reading, parse_namespace, planner_at};
use crate::live::{Changes, Connection, HubFlags};

const APPLY_EXAMPLES: &str = "\
Examples:
  berth apply -f app/ --wait
  helm template shop ./chart | berth apply -n shop -f - -f placement.yaml --prune

  # See first what would move
  berth plan --live -f app/ --prune";

const WRAP_EXAMPLES: &str = "\
Examples:
  berth wrap -f app/ > hub/app.yaml
  berth wrap -k overlays/prod | kubectl apply -f -";

#[derive(Args, Debug)]
struct Manifests {
    #[command(flatten)]
    paths: Paths,
    /// The namespace of objects that name none [default: the context's, or default]
    #[arg(short, long, value_name = "NAME", value_parser = parse_namespace)]
    namespace: Option<String>,
}

impl Manifests {
    fn read_for(&self, live: &Connection) -> Result<Reading, Refusal> {
        Reading::new(&self.paths, Some(live.namespace(self.namespace.as_deref())))
    }
}

/// Store the files that `plan` reads on the hub, and so run them
#[derive(Args, Debug)]
#[command(after_help = APPLY_EXAMPLES)]
#[allow(clippy::struct_excessive_bools, reason = "each is a flag of the command")]
pub(crate) struct Apply {
    #[command(flatten)]
    files: Manifests,
    /// Delete what an earlier apply of this set stored, and the files no longer have
    #[arg(long)]
    prune: bool,
    /// Prune without asking, even what is pinned or more than half of the set
    #[arg(short, long)]
    yes: bool,
    /// The name of the set that the files are [default: the set that their placements are in]
    #[arg(long, value_name = "NAME")]
    set: Option<String>,
    /// Wait until the placements are Ready
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,
    /// Have the hub check each object, and store none
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    #[command(flatten)]
    hub: HubFlags,
}

impl Apply {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let mut options = ApplyOptions::default();
        (options.prune, options.set, options.wait) = (self.prune, self.set.clone(), self.wait);
        (options.timeout, options.dry_run) = (self.timeout, self.dry_run);
        options.confirmed = self.yes;
        let live = self.hub.connect()?;
        let reading = self.files.read_for(&live)?;
        if self.prune && self.files.paths.has_stdin() && !reading.has_piped_object() {
            reading.well_formed()?;
            let cause = "standard input has no object, so the command before the pipe may have \
                         failed, and --prune would delete all that it prints";
            return Err(error(cause).into());
        }
        let mut changeset = (live.run(Changeset::prepare(&live.hub, reading.inputs(), &options)))
            .map_err(|error| reading.refusal(error))?;

        let home = changeset.home();
        // What is wrong on the hub is not the files' fault, and the controller judges what the user may not read.
        let is_excused = |problem: &Problem| {
            problem.input >= reading.inputs().len()
                || (home.is_none() && problem.error.path == FieldPath::of("spec.priorityClassName"))
        };
        let planner = planner_at(home.unwrap_or(live.hub.workspace()).clone());
        let advise = |mut refusal: Refusal| {
            refusal.0.extend(reading.locate(Severity::Warning, &changeset.rename_advice()));
            refusal
        };
        console.report(&reading.judge(planner, &changeset.world()?, is_excused).map_err(advise)?);
        console.report(&reading.locate(Severity::Warning, changeset.warnings()));
        if let Some(loss) = changeset.unconfirmed_loss().filter(|_| !self.dry_run) {
            match Console::ask(&format!("{loss}.\nType yes to go on: ")) {
                Some(true) => changeset.confirm(),
                Some(false) => return Err(error("cancelled, and nothing was written").into()),
                // With nobody to ask, applying it says what is needed.
                None => {}
            }
        }

        let notes = console.notes(Changes::supposed_if(self.dry_run));
        console.outcome(live.run(changeset.apply(&live.hub, &notes)))
    }
}

/// Take what `apply` stored off the hub, and so off the clusters
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  berth delete -f app/")]
pub(crate) struct Delete {
    #[command(flatten)]
    files: Manifests,
    /// How long to wait for the workloads to be removed
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,
    /// Say what would be deleted
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    hub: HubFlags,
}

impl Delete {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let mut options = ApplyOptions::default();
        (options.timeout, options.dry_run) = (self.timeout, self.dry_run);
        let live = self.hub.connect()?;
        let reading = self.files.read_for(&live)?;
        console.report(&reading.well_formed()?);
        let notes = console.notes(Changes::supposed_if(self.dry_run));
        match live.run(berth_admin::delete(&live.hub, reading.inputs(), &options, &notes)) {
            Err(error @ berth_admin::Error::Input(_)) => Err(reading.refusal(error)),
            other => console.outcome(other),
        }
    }
}

/// Print the files as a hub stores them, with each plain manifest in a Workload
#[derive(Args, Debug)]
#[command(after_help = WRAP_EXAMPLES)]
pub(crate) struct Wrap {
    #[command(flatten)]
    files: Manifests,
    /// How to print them
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: ObjectFormat,
    #[command(flatten)]
    hub: HubFlags,
}

impl Wrap {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let namespace = match &self.files.namespace {
            Some(given) => Some(given.clone()),
            None => self.hub.context_namespace()?,
        };
        let reading = Reading::new(&self.files.paths, namespace.as_deref())?;
        console.report(&reading.well_formed()?);
        let wrapped = berth_admin::wrap(reading.inputs()).map_err(|it| reading.refusal(it))?;
        console.report(&reading.locate(Severity::Warning, &wrapped.warnings));
        self.output.print(wrapped.objects)
    }
}
