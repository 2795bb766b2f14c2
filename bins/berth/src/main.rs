//! The `berth` command: flags, files and the terminal. All else is in the libraries.

mod commands;
mod console;
mod exit;
mod input;
mod lookup;
mod progress;
mod selector;
mod suppose;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Cli;
use crate::console::Console;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let console = Console::new(&cli.console);
    match cli.command.run(&console) {
        Ok(status) => status.into(),
        Err(refusal) => {
            console.report(&refusal.0);
            exit::Status::Refused.into()
        }
    }
}
