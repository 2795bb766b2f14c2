//! From flags to a loaded Planner, or to every error in the files.

mod sources;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use berth_decision::{Budget, Plan, Planner, Problem};
use berth_files::{Diagnostic, Loaded, Options, Severity};
use berth_placement_api::{Input, Timestamp, WorkspacePath};
use clap::Args;

use crate::exit::{Refusal, error};
use crate::progress::Progress;

/// Few enough that the bar moves, and enough that stopping for it costs nothing.
const TURNS_BETWEEN_UPDATES: usize = 512;

#[derive(Args, Debug)]
pub(crate) struct Files {
    /// A file, a folder (read recursively) or - for standard input. Repeats
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The namespace of objects that name none [default: default]
    #[arg(short, long, value_name = "NAME", value_parser = parse_namespace)]
    pub(crate) namespace: Option<String>,
    /// The time to plan at, as in 2026-01-01T00:00:00Z [default: the clock]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    now: Option<Timestamp>,
}

fn parse_namespace(text: &str) -> Result<String, &'static str> {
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
    pub(crate) warnings: Vec<Diagnostic>,
    pub(crate) now: Timestamp,
    pub(crate) reading_took: Duration,
    /// When the objects were parsed, and the Planner had seen none.
    pub(crate) parsed_at: Instant,
}

impl Files {
    pub(crate) fn load(&self) -> Result<World, Refusal> {
        self.load_from(&self.paths, self.now.unwrap_or_else(Timestamp::now))
    }

    /// Loads other paths in the same way.
    pub(crate) fn load_from(&self, paths: &[PathBuf], now: Timestamp) -> Result<World, Refusal> {
        let started = Instant::now();
        let (sources, mut diagnostics) = sources::gather(paths)?;
        let mut options = Options::default();
        options.namespace.clone_from(&self.namespace);
        let loaded: &Loaded = Box::leak(Box::new(berth_files::read(sources, &options)));
        let parsed_at = Instant::now();

        let planner = Box::leak(Box::<Planner>::default());
        let (errors, warnings, is_valid) = match planner.load(loaded.inputs()) {
            Ok(warnings) => (Vec::new(), warnings, true),
            Err(bad) => (bad.errors, bad.warnings, false),
        };
        diagnostics.extend_from_slice(loaded.diagnostics());
        diagnostics.extend(errors.iter().map(|it| locate(loaded, Severity::Error, it)));
        diagnostics.extend(warnings.iter().map(|it| locate(loaded, Severity::Warning, it)));
        let mut diagnostics = in_order(diagnostics);

        if diagnostics.iter().any(|it| it.severity == Severity::Error) || !is_valid {
            return Err(Refusal(diagnostics));
        }
        if loaded.inputs().is_empty() {
            let paths: Vec<String> = paths.iter().map(|path| sources::name_of(path)).collect();
            diagnostics.push(error(format!("there is no object in {}", paths.join(", "))));
            return Err(Refusal(diagnostics));
        }
        let (inputs, reading_took) = (loaded.inputs(), parsed_at - started);
        Ok(World { planner, inputs, warnings: diagnostics, now, reading_took, parsed_at })
    }

    pub(crate) fn reads_stdin(&self) -> bool {
        has_stdin(&self.paths)
    }
}

pub(crate) fn has_stdin(paths: &[PathBuf]) -> bool {
    paths.iter().any(|path| path == Path::new(sources::STDIN))
}

impl World {
    pub(crate) fn plan(&mut self) -> &'static Plan {
        self.place();
        Box::leak(Box::new(self.planner.plan(self.now)))
    }

    /// Gives every turn that is due, with a progress bar.
    pub(crate) fn place(&mut self) {
        let (mut progress, mut done) = (Progress::new("Placing"), 0);
        loop {
            let step = self.planner.place(self.now, Budget::steps(TURNS_BETWEEN_UPDATES));
            if step.due == 0 {
                return;
            }
            done += step.taken;
            progress.show(done, done + step.due);
        }
    }
}

fn locate(loaded: &Loaded, severity: Severity, problem: &Problem) -> Diagnostic {
    let mut diagnostic = loaded.locate(problem.input, severity, &problem.error);
    if let Some(first) = problem.first.and_then(|first| loaded.location(first)) {
        diagnostic.message = format!("{}; first given at {first}", diagnostic.message);
    }
    diagnostic
}

/// Sorts by place, and keeps one of each: the reader and the Planner both report a malformed object.
fn in_order(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    diagnostics.sort_by(|a, b| (&a.file, a.line, a.column).cmp(&(&b.file, b.line, b.column)));
    let mut seen = HashSet::new();
    let is_first: Vec<bool> = diagnostics
        .iter()
        .map(|it| seen.insert((it.severity, &it.file, it.line, it.column, &it.field, &it.message)))
        .collect();
    diagnostics.into_iter().zip(is_first).filter_map(|(it, first)| first.then_some(it)).collect()
}
