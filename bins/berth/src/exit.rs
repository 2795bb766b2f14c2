//! How a run ends.

use std::process::ExitCode;

use berth_files::{Diagnostic, Severity};

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Fine = 0,
    /// A placement is not scheduled, or would be stranded.
    Trouble = 1,
    /// Bad input or usage.
    Refused = 2,
    /// With `--exit-code`: all is scheduled, and something would change.
    Changes = 3,
}

impl Status {
    pub(crate) fn trouble_if(has_trouble: bool) -> Self {
        if has_trouble { Self::Trouble } else { Self::Fine }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

/// Why a command cannot do its work: at least one error, among any warnings.
#[derive(Debug)]
pub(crate) struct Refusal(pub(crate) Vec<Diagnostic>);

impl Refusal {
    /// Says which flag the errors are about.
    pub(crate) fn of_flag(mut self, flag: &str) -> Self {
        for diagnostic in &mut self.0 {
            diagnostic.object = Some(match &diagnostic.object {
                Some(object) => format!("{flag}: {object}"),
                None => flag.to_owned(),
            });
        }
        self
    }
}

impl From<Diagnostic> for Refusal {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

/// An error with no place in a file.
pub(crate) fn error(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Severity::Error, message)
}
