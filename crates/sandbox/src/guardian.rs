//! Ends a sandbox's processes and removes its directory, however its owner ends.
//!
//! The kernel closes a dead process's pipes, even after SIGKILL. Two shells wait for that. The anchor
//! leads the process group that every server joins, which keeps the group's id from being reused. The
//! sweeper has a group of its own, so that neither Ctrl-C nor its own signal reaches it.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

// The kernel sends SIGHUP to an orphaned group that has a stopped process.
const ANCHOR: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
// A server that is still dying may write one more file.
const SWEEPER: &str = r#"trap '' HUP INT TERM; read -r _; kill -s KILL -- "-$1"
for _ in 1 2 3 4 5; do rm -rf -- "$2" && break; sleep 1; done"#;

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
