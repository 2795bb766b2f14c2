//! Rendering a kustomization with the user's own kustomize or kubectl.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Command, Stdio};

use berth_files::Diagnostic;

use crate::exit::error;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// Each program with its subcommand, in order of preference.
const RENDERERS: [[&str; 2]; 2] = [["kustomize", "build"], ["kubectl", "kustomize"]];

/// The name of the file that makes a folder a kustomization, if it has one.
pub(super) fn file_in(folder: &Path) -> Option<&'static str> {
    FILE_NAMES.into_iter().find(|name| folder.join(name).is_file())
}

/// The objects of a kustomization, as YAML.
pub(super) fn render(folder: &Path) -> Result<Vec<u8>, Box<Diagnostic>> {
    let failure =
        |cause: &str| Box::new(error(format!("cannot render {}: {cause}", folder.display())));
    if !folder.is_dir() {
        return Err(failure("-k takes the folder that has the kustomization.yaml"));
    }
    if file_in(folder).is_none() {
        return Err(failure("it has no kustomization.yaml; read plain manifests with -f"));
    }
    for [program, subcommand] in RENDERERS {
        match run(program, subcommand, folder) {
            Ok(Ok(yaml)) => return Ok(yaml),
            Ok(Err(said)) => {
                return Err(failure(&format!("{program} {subcommand} failed: {said}")));
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(failure(&format!("cannot run {program}: {cause}"))),
        }
    }
    Err(failure("neither kustomize nor kubectl is on PATH; install one of them"))
}

/// The standard output of a run that succeeds, or else its error message.
fn run(program: &str, subcommand: &str, folder: &Path) -> io::Result<Result<Vec<u8>, String>> {
    // After `./`, a folder's name can be taken for neither a flag nor a URL.
    let folder = Path::new(".").join(folder);
    let output = Command::new(program).arg(subcommand).arg(folder).stdin(Stdio::null()).output()?;
    if output.status.success() {
        return Ok(Ok(output.stdout));
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
    Ok(Err(if said.is_empty() { output.status.to_string() } else { said }))
}
