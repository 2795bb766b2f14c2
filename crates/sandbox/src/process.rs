//! A process that a sandbox started, and its log.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, kill_process};

use crate::Error;

const POLL: Duration = Duration::from_millis(50);
/// Servers start in seconds, but many may start at once on a busy machine.
const START_DEADLINE: Duration = Duration::from_mins(4);

/// A signal for a [`Process`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(process::Signal);

impl Signal {
    /// Interrupts it, as Ctrl-C does.
    pub const INT: Self = Self(process::Signal::INT);
    /// Asks it to end, as Kubernetes does.
    pub const TERM: Self = Self(process::Signal::TERM);
    /// Ends it at once.
    pub const KILL: Self = Self(process::Signal::KILL);
    /// Freezes it.
    pub const STOP: Self = Self(process::Signal::STOP);
    /// Lets a frozen one go on.
    pub const CONT: Self = Self(process::Signal::CONT);
}

/// A handle to a process. Dropping it leaves the process running, until its sandbox ends.
#[derive(Clone, Debug)]
pub struct Process {
    name: String,
    log: PathBuf,
    child: Arc<Mutex<Child>>,
}

impl Process {
    pub(crate) fn start(name: &str, mut command: Command, log: PathBuf) -> Result<Self, Error> {
        let open = || File::options().create(true).append(true).open(&log);
        let stdout = open().map_err(Error::file("write", &log))?;
        let stderr = open().map_err(Error::file("write", &log))?;
        let child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn();
        let child = child.map_err(Error::file("run", command.get_program().as_ref()))?;
        Ok(Self { name: name.to_owned(), log, child: Arc::new(Mutex::new(child)) })
    }

    /// The name that it was started under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child().id()
    }

    /// Sends it a signal, unless it has ended.
    pub fn signal(&self, signal: Signal) {
        // Until it is reaped, which takes this lock, its id cannot pass to another process.
        let mut child = self.child();
        if matches!(child.try_wait(), Ok(None)) {
            let _ = kill_process(Pid::from_child(&child), signal.0);
        }
    }

    /// Sends it SIGKILL, and waits until it has ended.
    pub async fn kill(&self) {
        self.signal(Signal::KILL);
        self.wait().await;
    }

    /// Waits until it has ended.
    pub async fn wait(&self) -> ExitStatus {
        loop {
            if let Some(status) = self.exited() {
                return status;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// How it ended, if it has.
    pub fn exited(&self) -> Option<ExitStatus> {
        self.child().try_wait().ok().flatten()
    }

    /// Its output and its errors, after those of earlier processes of the same name.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The last lines of its log.
    pub fn tail(&self, lines: usize) -> String {
        let log = self.log();
        let all: Vec<&str> = log.lines().collect();
        all[all.len().saturating_sub(lines)..].join("\n")
    }

    /// Waits until `check` passes, and fails as soon as the process ends.
    pub(crate) async fn started<F: Future<Output = Result<(), String>>>(
        &self,
        check: impl Fn() -> F,
    ) -> Result<(), Error> {
        let start = Instant::now();
        let reason = loop {
            let Err(reason) = check().await else { return Ok(()) };
            if let Some(status) = self.exited() {
                break format!("it ended with {status}");
            }
            if start.elapsed() > START_DEADLINE {
                break reason;
            }
            tokio::time::sleep(4 * POLL).await;
        };
        Err(Error::NotStarted { name: self.name.clone(), reason, log: self.tail(15) })
    }

    /// Kills it and collects its status, without a runtime.
    pub(crate) fn reap(&self) {
        let mut child = self.child();
        let _ = child.kill();
        let _ = child.wait();
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
