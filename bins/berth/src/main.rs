//! The `berth` command: flags, files and the terminal. All else is in the libraries.

mod commands;
mod console;
mod exit;
mod input;
mod kubectl;
mod live;
mod lookup;
mod progress;
mod selector;
mod suppose;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Cli;
use crate::console::Console;
use crate::kubectl::Role;

/// A large plan is millions of small allocations, and this one also takes far fewer page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = match Role::of_this_process() {
        None => Cli::parse(),
        Some(Role::Plugin) => kubectl::parse(),
        Some(Role::Completer) => return kubectl::complete().into(),
    };
    let console = Console::new(&cli.console);
    match cli.command.run(&console) {
        Ok(status) => status.into(),
        Err(refusal) => {
            console.report(&refusal.0);
            exit::Status::Refused.into()
        }
    }
}
