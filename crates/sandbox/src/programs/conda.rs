//! The programs as conda-forge builds them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{KUBERNETES_VERSION, locate};
use crate::guardian::Guardian;

/// Makes an environment at `prefix`, with the first installer in `folders`.
pub(super) fn install(folders: &[PathBuf], prefix: &Path) -> Result<(), String> {
    let installer = ["micromamba", "mamba", "conda"].iter().find_map(|name| locate(folders, name));
    let installer = installer.ok_or("none of micromamba, mamba and conda is installed")?;
    let failed = |error: std::io::Error| format!("cannot run {}: {error}", installer.display());
    let mut command = Command::new(&installer);
    command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
    command.arg("--prefix").arg(prefix).arg("etcd");
    command
        .args(["server", "client"].map(|part| format!("kubernetes-{part}={KUBERNETES_VERSION}")));

    // An installer that outlived its owner would write to the cache without holding the lock.
    let scratch = tempfile::tempdir().map_err(failed)?;
    let guardian = Guardian::start(scratch.path()).map_err(failed)?;
    guardian.adopt(&mut command);
    let output = command.env("TMPDIR", scratch.path()).stdin(Stdio::null()).output();
    let output = output.map_err(failed)?;
    if output.status.success() {
        return Ok(());
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    let last = errors.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or("");
    Err(format!("{} ended with {}: {last}", installer.display(), output.status))
}
