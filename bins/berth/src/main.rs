//! The `berth` command: flags, files and the terminal. All else is in the libraries.

mod commands;
mod console;
mod exit;
mod input;
mod live;
mod lookup;
mod progress;
mod selector;
mod suppose;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Cli;
use crate::console::Console;

/// A large plan is millions of small allocations, and this one also takes far fewer page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
