//! The commands, one a file.

mod plan;

use clap::{Parser, Subcommand, ValueEnum};

use crate::console::{Console, ConsoleFlags};
use crate::exit::{Refusal, Status};

/// Places workloads on a fleet of Kubernetes clusters
#[derive(Debug, Parser)]
#[command(name = "berth", version, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) console: ConsoleFlags,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    Plan(plan::Flags),
}

impl Command {
    pub(crate) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        match self {
            Self::Plan(flags) => flags.run(console),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    Json,
    Yaml,
}
