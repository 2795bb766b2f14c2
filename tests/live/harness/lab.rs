//! A sandbox in which berth's binaries and kubectl are run.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use berth_sandbox::{Process, Programs, Sandbox};
use tokio::io::AsyncWriteExt;

use super::patience;

/// A sandbox that prints the ends of its logs if it is dropped by a failing test.
pub(crate) struct Lab {
    pub(crate) sandbox: Sandbox,
}

/// A command that is about to be run.
#[must_use]
pub(crate) struct Run {
    command: Command,
    line: String,
    input: String,
    transcript: PathBuf,
}

/// What a command did.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// One of berth's binaries, as cargo built it with this test.
pub(crate) fn binary(name: &str) -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let path = test.ancestors().nth(2).unwrap().join(name);
    assert!(path.is_file(), "{} is not built: run `cargo test --workspace`", path.display());
    path
}

impl Lab {
    pub(crate) async fn new() -> Self {
        let programs = Programs::find().await.unwrap_or_else(|error| panic!("{error}"));
        Self { sandbox: Sandbox::new(&programs).unwrap() }
    }

    /// A path in the directory in which all commands run.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.sandbox.dir().join(name)
    }

    /// Writes a file there.
    pub(crate) fn write(&self, name: &str, text: &str) -> PathBuf {
        std::fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// `berth`, with the words of `line` as its arguments.
    pub(crate) fn berth(&self, kubeconfig: &Path, line: &str) -> Run {
        self.run(&binary("berth"), kubeconfig, line)
    }

    /// `kubectl`, with the words of `line` as its arguments.
    pub(crate) fn kubectl(&self, kubeconfig: &Path, line: &str) -> Run {
        self.run(self.sandbox.programs().kubectl(), kubeconfig, line)
    }

    /// Starts one of berth's binaries in the background, logged to `NAME.log`.
    pub(crate) fn daemon(&self, name: &str, program: &str, line: &str) -> Process {
        self.sandbox.spawn(name, self.command(&binary(program), line)).unwrap()
    }

    /// Every log by its file's name, with `commands.log`: all that the commands printed.
    pub(crate) fn logs(&self) -> Vec<(String, String)> {
        let files = std::fs::read_dir(self.sandbox.dir()).unwrap().map(|file| file.unwrap().path());
        let read = |path: PathBuf| {
            let text = String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned();
            (path.file_name().unwrap().display().to_string(), text)
        };
        files.filter(|path| path.extension() == Some("log".as_ref())).map(read).collect()
    }

    /// A command that sees none of the user's clusters, proxies and caches.
    pub(crate) fn command(&self, program: &Path, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(line.split_whitespace()).current_dir(self.sandbox.dir());
        command.env_clear().env("HOME", self.sandbox.dir());
        // Under `.ci/coverage`, this is where a program counts its lines.
        command.envs(std::env::vars_os().filter(|(name, _)| name == "LLVM_PROFILE_FILE"));
        command
    }

    /// Any program, with the words of `line` as its arguments.
    pub(crate) fn run(&self, program: &Path, kubeconfig: &Path, line: &str) -> Run {
        let mut command = self.command(program, line);
        command.env("KUBECONFIG", kubeconfig);
        self.sandbox.adopt(&mut command);
        let line = format!("{} {line}", program.file_name().unwrap().display());
        Run { command, line, input: String::new(), transcript: self.path("commands.log") }
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        let mut logs = self.logs();
        logs.sort();
        for (name, log) in logs.iter().filter(|(name, _)| name != "commands.log") {
            let of_kubernetes = ["etcd", "-apiserver", "-controller-manager", "-scheduler"];
            let wanted = if of_kubernetes.iter().any(|part| name.contains(part)) { 2 } else { 25 };
            let lines: Vec<&str> = log.lines().collect();
            println!("--- the end of {name}");
            for line in &lines[lines.len().saturating_sub(wanted)..] {
                println!("{}", &line[..line.floor_char_boundary(400)]);
            }
        }
    }
}

impl Run {
    /// Adds an argument, which may hold spaces.
    pub(crate) fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.line = format!("{} {}", self.line, argument.as_ref().display());
        self.command.arg(argument);
        self
    }

    /// Gives it this on standard input.
    pub(crate) fn input(mut self, text: &str) -> Self {
        text.clone_into(&mut self.input);
        self
    }

    /// Runs it, however it ends.
    pub(crate) async fn outcome(self) -> Outcome {
        let Self { command, line, input, transcript } = self;
        let start = Instant::now();
        let mut command = tokio::process::Command::from(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        tokio::spawn(async move { stdin.write_all(input.as_bytes()).await });
        let output = tokio::time::timeout(2 * patience(), child.wait_with_output()).await;
        let output = output.unwrap_or_else(|_| panic!("`{line}` did not end")).unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        println!("{:5.1?} $ {line}", start.elapsed());
        let mut transcript = File::options().create(true).append(true).open(transcript).unwrap();
        write!(transcript, "$ {line}\n{stdout}{stderr}").unwrap();
        Outcome { code: output.status.code(), stdout, stderr }
    }

    /// Runs it, insists that it succeeds, and gives its standard output.
    pub(crate) async fn ok(self) -> String {
        let line = self.line.clone();
        let Outcome { code, stdout, stderr } = self.outcome().await;
        assert_eq!(code, Some(0), "`{line}` failed:\n{stdout}{stderr}");
        stdout
    }

    /// Runs it, insists that it fails, and gives its standard error.
    pub(crate) async fn fails(self) -> String {
        let line = self.line.clone();
        let Outcome { code, stdout, stderr } = self.outcome().await;
        assert!(code.is_some_and(|code| code != 0), "`{line}` gave {code:?}:\n{stdout}{stderr}");
        stderr
    }
}
