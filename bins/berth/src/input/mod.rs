//! From flags to a loaded Planner, or to every error in the files.

mod elsewhere;
mod kustomize;
mod overlay;
mod paths;
mod reading;
mod sources;

use std::time::{Duration, Instant};

use berth_decision::{Plan, Planner};
use berth_files::{Diagnostic, Loaded};
use berth_placement_api::names::HOME_ANNOTATION;
use berth_placement_api::{Input, Timestamp, WorkspacePath};
use berth_report::Unsettled;
use clap::builder::Resettable;
use clap::{ArgGroup, Args};

pub(crate) use self::paths::Paths;
pub(crate) use self::reading::Reading;
use crate::console::Console;
use crate::exit::Refusal;
use crate::live::Connection;
use crate::progress::Progress;

#[derive(Args, Debug)]
// As a group, the error for no input names --live too.
#[command(mut_arg("files", |arg| arg.required_unless_present(Resettable::Reset)))]
#[command(group(ArgGroup::new("input").args(["files", "kustomizations", "live"]).required(true).multiple(true)))]
pub(crate) struct Files {
    #[command(flatten)]
    paths: Paths,
    /// The namespace of objects that name none [default: default]
    #[arg(short, long, value_name = "NAME", value_parser = parse_namespace)]
    pub(crate) namespace: Option<String>,
    /// The time to plan at, as in 2026-01-01T00:00:00Z [default: the clock]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    now: Option<Timestamp>,
    #[command(flatten)]
    hub: overlay::Overlay,
}

pub(crate) fn parse_namespace(text: &str) -> Result<String, &'static str> {
    // A namespace is named as a workspace is.
    match WorkspacePath::root().child(text) {
        Ok(_) => Ok(text.to_owned()),
        Err(_) => Err("write up to 63 of a-z, 0-9 and '-', with a letter or a digit at each end"),
    }
}

fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    text.parse().map_err(|_| "write a date, a time and an offset, as in 2026-01-01T00:00:00Z")
}

/// Valid objects, in a Planner that has placed nothing yet.
///
/// They and their plan are leaked: the process ends after one command, and freeing a large fleet takes long.
pub(crate) struct World {
    pub(crate) planner: &'static mut Planner,
    pub(crate) inputs: &'static [Input],
    /// The files that `inputs` are from, unless they are from a hub.
    pub(crate) files: Option<&'static Loaded>,
    pub(crate) warnings: Vec<Diagnostic>,
    pub(crate) now: Timestamp,
    pub(crate) reading_took: Duration,
    /// When the objects were parsed, and the Planner had seen none.
    pub(crate) parsed_at: Instant,
}

impl Files {
    pub(crate) fn load(&self, console: &Console) -> Result<World, Refusal> {
        self.load_from(&self.paths, self.now.unwrap_or_else(Timestamp::now), console)
    }

    /// Loads other paths in the same way.
    pub(crate) fn load_from(
        &self,
        paths: &Paths,
        now: Timestamp,
        console: &Console,
    ) -> Result<World, Refusal> {
        if self.hub.live {
            return self.hub.load(paths, self.namespace.as_deref(), now, console);
        }
        let started = Instant::now();
        let reading = Reading::new(paths, self.namespace.as_deref())?;
        let parsed_at = Instant::now();
        let inputs = reading.inputs();
        let planner = planner_at(home_of(inputs));
        let warnings = reading.judge(planner, inputs, |_| false)?;
        let files = Some(reading.loaded);
        Ok(World {
            planner,
            inputs,
            files,
            warnings,
            now,
            reading_took: parsed_at - started,
            parsed_at,
        })
    }

    /// The hub, if `--live` is given with no files by a user who may read only a part of the fleet.
    pub(crate) fn own_part(&self, console: &Console) -> Result<Option<Connection>, Refusal> {
        if self.hub.live && self.paths.is_empty() { self.hub.own_part(console) } else { Ok(None) }
    }

    /// With `--live`, says so if the hub has not reached the end state that a plan shows.
    pub(crate) fn note_unsettled(&self, world: &World) {
        if self.hub.live
            && let Some(note) = Unsettled::among(world.inputs).note()
        {
            Console::note(&note);
        }
    }

    pub(crate) fn reads_stdin(&self) -> bool {
        self.paths.has_stdin()
    }
}

impl World {
    pub(crate) fn plan(&mut self) -> &'static Plan {
        let mut bar = Progress::new("Placing");
        let plan = self
            .planner
            .plan_with_progress(self.now, &mut |it| bar.show(it.taken, it.taken + it.due));
        Box::leak(Box::new(plan))
    }
}

/// berth's own workspace, as a snapshot marks it.
fn home_of(inputs: &[Input]) -> WorkspacePath {
    let is_home = |input: &&Input| {
        use berth_placement_api::Kind::{PlacementPriorityClass, WorkloadKind};
        let Some((PlacementPriorityClass | WorkloadKind, metadata)) = input.object.header() else {
            return false;
        };
        let annotations = metadata.annotations.as_ref();
        annotations.is_some_and(|all| all.get(HOME_ANNOTATION).is_some_and(|it| it == "true"))
    };
    inputs.iter().find(is_home).map(|input| input.workspace.clone()).unwrap_or_default()
}

pub(crate) fn planner_at(home: WorkspacePath) -> &'static mut Planner {
    Box::leak(Box::new(Planner::builder().home(home).build()))
}
