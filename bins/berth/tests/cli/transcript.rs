//! Runs the `console` blocks of a Markdown page, and compares what they show with what happens.
//!
//! A line that starts with `$ berth`, `$ cargo run --release --`, `$ cat` or `$ echo $?` is given to
//! `sh`, so it may quote, pipe, redirect, and go on after a `\`. Other commands are only shown. Below it
//! stand its output and errors together, where a line `...` stands for any lines.
//!
//! A `yaml` block whose first line is a comment such as `# web.yaml` is written to that file, for
//! the commands below it.
//!
//! With `BERTH_UPDATE_DOCS=1`, output that has no `...` is rewritten instead. A file name in
//! place of the 1, such as `failover.md`, rewrites only that page.

use std::io::Read;
use std::path::Path;
use std::{env, fs, io};

use crate::scratch::{BERTH, Scratch};

const ANY_LINES: &str = "...";
const CARGO_RUN: &str = "cargo run --release --";

/// Returns how many commands ran, and a report of each that printed something else.
pub(crate) fn check(page: &Path, scratch: &Scratch) -> (usize, Vec<String>) {
    let updates = env::var_os("BERTH_UPDATE_DOCS")
        .is_some_and(|value| value == "1" || page.file_name() == Some(&value));
    let text = fs::read_to_string(page).unwrap();
    let mut lines = text.lines().peekable();
    let (mut new, mut faults) = (String::new(), Vec::new());
    let (mut is_console, mut ran, mut status) = (false, 0, 0);
    let mut keep = |line: &str| new.extend([line, "\n"]);
    while let Some(line) = lines.next() {
        keep(line);
        if line.starts_with("```") {
            is_console = line.trim_end() == "```console";
        }
        if line == "```yaml"
            && let Some(name) = lines.peek().copied().and_then(file_name)
        {
            let block = lines.clone().take_while(|line| !line.starts_with("```"));
            // The name may be a link to a file that a reader has saved in the repository.
            let _ = fs::remove_file(scratch.path(name));
            scratch.write(name, block.flat_map(|line| [line, "\n"]).collect::<String>());
        }
        let Some(mut command) = line.strip_prefix("$ ").filter(|_| is_console).and_then(runnable)
        else {
            continue;
        };
        while let Some(more) = lines.next_if(|_| command.ends_with('\\')) {
            keep(more);
            command.extend(["\n", more]);
        }
        let is_output = |line: &&str| !line.starts_with("$ ") && !line.starts_with("```");
        let shown: Vec<&str> = std::iter::from_fn(|| lines.next_if(is_output)).collect();

        let printed = run(scratch, &command, &mut status);
        let printed: Vec<&str> = printed.trim_end().lines().map(str::trim_end).collect();
        let blanks = shown.iter().rev().take_while(|line| line.trim().is_empty()).count();
        let (expected, gap) = shown.split_at(shown.len() - blanks);
        ran += 1;
        if updates && !expected.iter().any(|line| line.trim() == ANY_LINES) {
            printed.iter().chain(gap).for_each(|line| keep(line));
            continue;
        }
        shown.iter().for_each(|line| keep(line));
        if !matches(expected, &printed) {
            let (page, shown, printed) = (page.display(), expected.join("\n"), printed.join("\n"));
            faults
                .push(format!("{page}: $ {command}\n--- shown\n{shown}\n--- printed\n{printed}\n"));
        }
    }
    if updates && ran > 0 && new != text {
        fs::write(page, new).unwrap();
    }
    (ran, faults)
}

/// The file that the first line of a `yaml` block names.
pub(crate) fn file_name(line: &str) -> Option<&str> {
    let is_yaml = |name: &&str| Path::new(name).extension().is_some_and(|it| it == "yaml");
    line.strip_prefix("# ").filter(|name| !name.contains([' ', '/'])).filter(is_yaml)
}

fn runnable(command: &str) -> Option<String> {
    if let Some(arguments) = command.strip_prefix(CARGO_RUN) {
        return Some(format!("berth{arguments}"));
    }
    let is_known =
        matches!(command.split(' ').next(), Some("berth" | "cat")) || command == "echo $?";
    is_known.then(|| command.to_owned())
}

/// `status` is that of the command before, and becomes that of this one.
fn run(scratch: &Scratch, command: &str, status: &mut i32) -> String {
    let (mut reader, writer) = io::pipe().unwrap();
    let mut child = (scratch.command("sh").env("BERTH", BERTH).arg("-c"))
        .arg(format!("berth() {{ \"$BERTH\" \"$@\"; }}; (exit {status}); {command}"))
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    let mut printed = String::new();
    reader.read_to_string(&mut printed).unwrap();
    *status = child.wait().unwrap().code().unwrap();
    printed
}

fn matches(expected: &[&str], printed: &[&str]) -> bool {
    match (expected, printed) {
        ([first, rest @ ..], _) if first.trim() == ANY_LINES => {
            (0..=printed.len()).any(|skipped| matches(rest, &printed[skipped..]))
        }
        ([a, expected @ ..], [b, printed @ ..]) => a.trim_end() == *b && matches(expected, printed),
        _ => expected.is_empty() && printed.is_empty(),
    }
}

#[test]
fn only_dots_stand_for_other_lines() {
    let printed = ["a", "b", "c"];
    assert!(matches(&["a", "...", "c"], &printed));
    assert!(matches(&["...", "a", "b", "c", "..."], &printed));
    assert!(!matches(&["a", "c"], &printed));
    assert!(!matches(&["a", "b"], &printed));
    assert!(!matches(&["...", "b"], &printed));
}
