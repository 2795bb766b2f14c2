//! Ends a sandbox's processes and removes its directory, however its owner ends.
//!
//! The kernel closes a dead process's pipes, even after SIGKILL. Two shells wait for that. The anchor
//! leads the process group that every server joins, which keeps the group's id from being reused. The
//! sweeper has a group of its own, so that neither Ctrl-C nor its own signal reaches it.

use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

// The kernel sends SIGHUP to an orphaned group that has a stopped process.
const ANCHOR: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
// It reads the paths outside the directory that must go too. A dying server may write one more file.
const SWEEPER: &str = r#"trap '' HUP INT TERM; group=$1 dir=$2; set --
while IFS= read -r path; do set -- "$path" "$@"; done
kill -s KILL -- "-$group"
for path; do rm -f -- "$path" || rmdir -- "$path"; done
for _ in 1 2 3 4 5; do rm -rf -- "$dir" && break; sleep 1; done"#;

#[derive(Debug)]
pub(crate) struct Guardian {
    anchor: Child,
    sweeper: Child,
}

impl Guardian {
    pub(crate) fn start(dir: &Path) -> io::Result<Self> {
        let mut anchor = shell(ANCHOR).spawn()?;
        // The sweeper holds the anchor's pipe, so the group also ends if the sweeper is killed.
        let lifeline = anchor.stdin.take().map_or_else(Stdio::null, Stdio::from);
        let sweeper = shell(SWEEPER).arg(anchor.id().to_string()).arg(dir).stdout(lifeline).spawn();
        match sweeper {
            Ok(sweeper) => Ok(Self { anchor, sweeper }),
            Err(error) => anchor.wait().and(Err(error)),
        }
    }

    /// Has a file, or a folder if it is empty by then, removed at the end. The last goes first.
    pub(crate) fn sweep(&self, path: &Path) -> io::Result<()> {
        let mut line = std::path::absolute(path)?.into_os_string().into_vec();
        if line.contains(&b'\n') {
            return Err(io::Error::other("its path has a line break"));
        }
        line.push(b'\n');
        self.sweeper.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?.write_all(&line)
    }

    /// Makes the process that `command` starts one of those that are ended.
    pub(crate) fn adopt(&self, command: &mut Command) {
        command.process_group(self.anchor.id().cast_signed());
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.sweeper.wait();
        let _ = self.anchor.wait();
    }
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "berth-sandbox"]).process_group(0).current_dir("/");
    command.env("PATH", search_path());
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// `rm` must be found even if the owner runs with a bare PATH.
fn search_path() -> std::ffi::OsString {
    let mut path = std::ffi::OsString::from("/usr/bin:/bin:");
    path.push(std::env::var_os("PATH").unwrap_or_default());
    path
}
