//! A folder of one test's own, and runs of berth in it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use serde_json::Value;

pub(crate) const BERTH: &str = env!("CARGO_BIN_EXE_berth");

pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub(crate) fn new() -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("cli-{}-{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&folder).unwrap();
        Self(folder)
    }

    /// One that has these objects in `in.yaml`.
    pub(crate) fn with(objects: &[String]) -> Self {
        let scratch = Self::new();
        scratch.write("in.yaml", objects.concat());
        scratch
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn link(&self, name: &str, to: impl AsRef<Path>) {
        std::os::unix::fs::symlink(to, self.path(name)).unwrap();
    }

    /// A program that runs here, whatever the settings of the person who runs the tests.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.0)
            .stdin(Stdio::null())
            .env("KUBECONFIG", self.path("no-kubeconfig"));
        for name in ["RUST_LOG", "NO_COLOR", "CLICOLOR_FORCE", "COLUMNS"] {
            command.env_remove(name);
        }
        command
    }

    /// berth with these arguments, which are split at spaces.
    pub(crate) fn berth(&self, arguments: &str) -> Command {
        let mut command = self.command(BERTH);
        command.args(arguments.split_whitespace());
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.berth(arguments))
    }

    /// Feeds these parts to standard input, for as long as berth reads.
    pub(crate) fn pipe<'a>(
        &self,
        arguments: &str,
        parts: impl IntoIterator<Item = &'a str> + Send,
    ) -> Run {
        let mut command = self.berth(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        thread::scope(|scope| {
            scope
                .spawn(move || parts.into_iter().try_for_each(|it| stdin.write_all(it.as_bytes())));
            child.wait_with_output().unwrap().into()
        })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) status: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl From<Output> for Run {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let [out, err] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: status.code().unwrap(), out, err }
    }
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.out, self.err);
        self
    }

    /// Exits with 2, prints no result, and says these things in this order.
    #[track_caller]
    pub(crate) fn refuses(self, phrases: &[&str]) -> Self {
        assert_eq!((self.status, self.out.as_str()), (2, ""), "{}", self.err);
        let mut rest = self.err.as_str();
        for phrase in phrases {
            assert!(
                rest.contains(phrase),
                "{phrase:?} is missing or out of order in\n{}",
                self.err
            );
            rest = rest.split_once(phrase).unwrap().1;
        }
        self
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}
