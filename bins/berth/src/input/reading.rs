//! The objects of some files, and the way back from what is wrong with them to their lines.

use std::collections::HashSet;

use berth_decision::{Planner, Problem};
use berth_files::{Diagnostic, Loaded, Options, Severity};
use berth_placement_api::{FieldError, Input};

use super::{Paths, elsewhere, sources};
use crate::exit::{Refusal, error};

pub(crate) struct Reading {
    pub(super) loaded: &'static Loaded,
    /// Of the paths and of how the files are written.
    diagnostics: Vec<Diagnostic>,
}

impl Reading {
    pub(crate) fn new(paths: &Paths, namespace: Option<&str>) -> Result<Self, Refusal> {
        let (sources, mut diagnostics) = sources::gather(paths)?;
        let mut options = Options::default();
        options.namespace = namespace.map(str::to_owned);
        let loaded: &Loaded = Box::leak(Box::new(berth_files::read(sources, &options)));
        diagnostics.extend_from_slice(loaded.diagnostics());
        if loaded.inputs().is_empty() && !paths.is_empty() && !has_errors(&diagnostics) {
            diagnostics.push(error(format!("there is no object in {}", paths.names().join(", "))));
            return Err(Refusal(diagnostics));
        }
        Ok(Self { loaded, diagnostics })
    }

    pub(crate) fn inputs(&self) -> &'static [Input] {
        self.loaded.inputs()
    }

    /// Whether any object came from standard input.
    pub(crate) fn has_piped_object(&self) -> bool {
        let mut places = (0..self.inputs().len()).filter_map(|input| self.loaded.location(input));
        places.any(|place| place.file == sources::STDIN_NAME)
    }

    /// The warnings, if the files are well written, whatever they may refer to.
    pub(crate) fn well_formed(&self) -> Result<Vec<Diagnostic>, Refusal> {
        let mut diagnostics = self.diagnostics.clone();
        for (index, input) in self.inputs().iter().enumerate() {
            let severity =
                if input.object.is_stored() { Severity::Warning } else { Severity::Error };
            let errors = input.object.validate();
            diagnostics.extend(errors.iter().map(|it| self.loaded.locate(index, severity, it)));
        }
        let diagnostics = in_order(diagnostics);
        if has_errors(&diagnostics) { Err(Refusal(diagnostics)) } else { Ok(diagnostics) }
    }

    /// Loads `world`, which begins with these objects, and gives their warnings or all that is wrong.
    ///
    /// The errors that are `excused` count for nothing, and leave the Planner unfit for planning.
    pub(crate) fn judge(
        &self,
        planner: &mut Planner,
        world: &[Input],
        excused: impl Fn(&Problem) -> bool,
    ) -> Result<Vec<Diagnostic>, Refusal> {
        let (mut errors, mut warnings, is_valid) = match planner.load(world) {
            Ok(warnings) => (Vec::new(), warnings, true),
            Err(bad) => {
                let is_explained = !bad.errors.is_empty();
                (bad.errors, bad.warnings, is_explained)
            }
        };
        errors.retain(|it| !excused(it));
        elsewhere::add_hints(&mut errors, world);
        warnings.retain(|it| it.input < self.inputs().len());
        let mut diagnostics = self.diagnostics.clone();
        diagnostics.extend(errors.iter().map(|it| self.place(Severity::Error, it)));
        diagnostics.extend(warnings.iter().map(|it| self.place(Severity::Warning, it)));
        let diagnostics = in_order(diagnostics);
        if has_errors(&diagnostics) || !is_valid {
            Err(Refusal(diagnostics))
        } else {
            Ok(diagnostics)
        }
    }

    fn place(&self, severity: Severity, problem: &Problem) -> Diagnostic {
        let mut diagnostic = self.loaded.locate(problem.input, severity, &problem.error);
        if let Some(first) = problem.first.and_then(|first| self.loaded.location(first)) {
            diagnostic.message = format!("{}; first given at {first}", diagnostic.message);
        }
        if problem.input >= self.inputs().len() {
            diagnostic.object = Some(format!("{} on the hub", problem.object));
        }
        diagnostic
    }

    pub(crate) fn at(&self, input: usize, severity: Severity, error: &FieldError) -> Diagnostic {
        self.loaded.locate(input, severity, error)
    }

    pub(crate) fn locate(
        &self,
        severity: Severity,
        problems: &[berth_admin::Problem],
    ) -> Vec<Diagnostic> {
        problems.iter().map(|it| self.loaded.locate(it.input, severity, &it.error)).collect()
    }

    /// Why these objects cannot be stored. The files' own errors come first, as the likelier cause.
    pub(crate) fn refusal(&self, error: berth_admin::Error) -> Refusal {
        match (self.well_formed(), error) {
            (Err(refusal), _) => refusal,
            (_, berth_admin::Error::Input(problems)) => {
                Refusal(self.locate(Severity::Error, &problems))
            }
            (_, other) => other.into(),
        }
    }
}

fn has_errors(diagnostics: &[Diagnostic]) -> bool {
    diagnostics.iter().any(|it| it.severity == Severity::Error)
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
