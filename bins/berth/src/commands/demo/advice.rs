//! What the demo suggests, as commands that can be pasted into a shell.

use std::env;
use std::path::Path;

use berth_placement_api::terminal::escaped;

pub(super) struct Advice {
    /// How the user's shell finds this program.
    pub(super) berth: String,
    /// How it finds kubectl.
    pub(super) kubectl: String,
    text: String,
}

impl Advice {
    pub(super) fn new(kubectl: &Path) -> Self {
        let berth = env::current_exe().map_or_else(|_| "berth".to_owned(), |path| command(&path));
        let text = "\nThe application is Ready. Try these in another terminal.\n".to_owned();
        Self { berth, kubectl: command(kubectl), text }
    }

    /// Adds some commands under a heading.
    pub(super) fn suggest(&mut self, heading: &str, commands: &[String]) {
        self.text.extend(["\n", &escaped(heading), "\n"]);
        for command in commands {
            self.text.extend(["  ", &escaped(command), "\n"]);
        }
    }

    pub(super) fn finish(self) -> String {
        self.text + "\nCtrl-C stops the demo, and removes all that it made.\n"
    }
}

/// A path as one word of a shell.
pub(super) fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    if path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c)) {
        path.into_owned()
    } else {
        format!("'{}'", path.replace('\'', r"'\''"))
    }
}

/// A program's bare name if that runs it, and else its path.
fn command(program: &Path) -> String {
    let name = Path::new(program.file_name().unwrap_or_default());
    let folders = env::var_os("PATH").unwrap_or_default();
    let first = env::split_paths(&folders).find_map(|folder| folder.join(name).canonicalize().ok());
    quoted(if first.is_some() && first == program.canonicalize().ok() { name } else { program })
}
