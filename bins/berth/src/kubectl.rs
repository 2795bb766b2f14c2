//! What the program does when kubectl starts it.

use std::env;
use std::path::PathBuf;

use clap::{Arg, Command, CommandFactory, FromArgMatches};

use crate::commands::Cli;
use crate::console::Console;
use crate::exit::Status;

/// The last line of an answer, which tells kubectl whether the shell should offer files.
const WITH_FILES: &str = ":0";
const WITHOUT_FILES: &str = ":4";

pub(crate) enum Role {
    Plugin,
    Completer,
}

impl Role {
    /// kubectl finds programs by their names.
    pub(crate) fn of_this_process() -> Option<Self> {
        match PathBuf::from(env::args_os().next()?).file_name()?.to_str()? {
            "kubectl-berth" => Some(Self::Plugin),
            "kubectl_complete-berth" => Some(Self::Completer),
            _ => None,
        }
    }
}

/// Reads the arguments. Help and errors of usage say `kubectl berth`.
pub(crate) fn parse() -> Cli {
    let mut command = with_plugin_examples(Cli::command()).bin_name("kubectl berth");
    Cli::from_arg_matches(&command.get_matches_mut())
        .unwrap_or_else(|error| error.format(&mut command).exit())
}

fn with_plugin_examples(mut command: Command) -> Command {
    if let Some(text) = command.get_after_help().map(ToString::to_string) {
        let text = text.replace("\n  berth ", "\n  kubectl berth ");
        command = command.after_help(text.replace("| berth ", "| kubectl berth "));
    }
    command.mut_subcommands(with_plugin_examples)
}

/// Prints what the last argument may become, one candidate a line.
pub(crate) fn complete() -> Status {
    let mut words: Vec<_> = env::args_os().skip(1).map(|it| it.display().to_string()).collect();
    let begun = words.pop().unwrap_or_default();
    let mut root = Cli::command();
    root.build();
    let mut lines = candidates(&root, &words, &begun);
    let directive = if lines.is_empty() { WITH_FILES } else { WITHOUT_FILES };
    lines.retain(|line| line.starts_with(&begun));
    lines.push(format!("{directive}\n"));
    Console::text(&lines.join("\n")).map_or(Status::Refused, |()| Status::Fine)
}

/// What may follow these words. A tab sets off a description.
fn candidates(mut command: &Command, words: &[String], begun: &str) -> Vec<String> {
    let mut awaited = None;
    for word in words {
        if awaited.take().is_none() {
            awaited = flag_with_value(command, word);
            command = command.find_subcommand(word).unwrap_or(command);
        }
    }
    let values = |argument: &Arg| -> Vec<String> {
        argument.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect()
    };
    if let Some(flag) = awaited {
        values(flag)
    } else if begun.starts_with('-') {
        let flags = command.get_arguments().filter(|it| !it.is_hide_set());
        let line = |it: &Arg| {
            Some(format!("--{}\t{}", it.get_long()?, it.get_help().cloned().unwrap_or_default()))
        };
        flags.filter_map(line).collect()
    } else {
        let line = |it: &Command| {
            format!("{}\t{}", it.get_name(), it.get_about().cloned().unwrap_or_default())
        };
        let commands = command.get_subcommands().map(line);
        commands.chain(command.get_positionals().flat_map(values)).collect()
    }
}

fn flag_with_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    command.get_arguments().filter(|it| it.get_action().takes_values()).find(|it| {
        it.get_long().is_some_and(|long| word == format!("--{long}"))
            || it.get_short().is_some_and(|short| word == format!("-{short}"))
    })
}
