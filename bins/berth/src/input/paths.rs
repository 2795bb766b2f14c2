//! The flags that name the input.

use std::path::{Path, PathBuf};

use clap::Args;

use super::kustomize;
use super::sources::{STDIN, name_of};

/// What to read.
#[derive(Args, Debug, Default)]
pub(crate) struct Paths {
    /// A file, a folder (read recursively) or - for standard input. Repeats
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    #[arg(required_unless_present = "kustomizations")]
    pub(super) files: Vec<PathBuf>,
    /// A folder with a kustomization, which kustomize or kubectl renders. Repeats
    #[arg(short = 'k', long = "kustomize", value_name = "DIR")]
    pub(super) kustomizations: Vec<PathBuf>,
}

impl Paths {
    /// For a flag that takes both: a folder with a kustomization is rendered, and the rest is read.
    pub(crate) fn detect(paths: &[PathBuf]) -> Self {
        let (kustomizations, files) =
            paths.iter().cloned().partition(|path| kustomize::file_in(path).is_some());
        Self { files, kustomizations }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.kustomizations.is_empty()
    }

    pub(crate) fn has_stdin(&self) -> bool {
        self.files.iter().any(|path| path == Path::new(STDIN))
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.files.iter().chain(&self.kustomizations).map(|path| name_of(path)).collect()
    }
}
