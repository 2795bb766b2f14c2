//! The commands, and the flags that several of them share.

mod apis;
mod apply;
mod check;
mod completion;
mod decided;
#[cfg(feature = "demo")]
mod demo;
mod eval;
mod explain;
mod grant;
mod import;
mod init;
mod join;
mod migrate;
mod plan;
mod recover;
mod report;
mod schemas;
mod snapshot;
mod status;
mod steer;
mod survive;

use berth_report::View;
use clap::{Args, Parser, Subcommand, ValueEnum};
use serde::Serialize;
use serde_json::{Value, json};

use crate::console::{Console, ConsoleFlags};
use crate::exit::{Refusal, Status};
use crate::live::HubFlags;

const EPILOGUE: &str = "\
Examples:
  berth plan -f fleet.yaml -f app/
  berth explain web -f fleet.yaml -f app/
  berth survive --by topology.kubernetes.io/region -f fleet.yaml -f app/
  berth apply -f app/ --wait
  berth status

Exit status:
  0  done, and every placement is scheduled
  1  done, and some placement is not, or would be stranded; or a wait ended badly
  2  bad input or usage, or the hub cannot be reached or refuses
  3  with plan --exit-code: something would change";

/// Places workloads on a fleet of Kubernetes clusters
#[derive(Debug, Parser)]
#[command(name = "berth", version, max_term_width = 100, after_help = EPILOGUE)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) console: ConsoleFlags,
    // As with kubectl, these may also stand before the command.
    #[command(flatten)]
    hub: HubFlags,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    Plan(plan::Plan),
    Check(check::Check),
    Explain(explain::Explain),
    Survive(survive::Survive),
    Report(report::Report),
    Apis(apis::Apis),
    Eval(eval::Eval),
    Wrap(apply::Wrap),
    Import(import::Import),
    Schemas(schemas::Schemas),
    /// Print the CustomResourceDefinitions of berth's kinds
    #[command(after_help = "Examples:\n  berth crds | kubectl apply -f -")]
    Crds,
    #[cfg(feature = "demo")]
    Demo(demo::Demo),
    Init(init::Init),
    Enable(init::Enable),
    Migrate(migrate::Migrate),
    Join(join::Join),
    Unjoin(join::Unjoin),
    Grant(grant::Grant),
    Trust(grant::Trust),
    Apply(apply::Apply),
    Delete(apply::Delete),
    Status(status::Status),
    /// Add no placement to some clusters. What runs there stays
    #[command(after_help = "Examples:\n  berth cordon fra-1")]
    Cordon(steer::Targets),
    /// End a cordon or a drain
    #[command(after_help = "Examples:\n  berth uncordon fra-1")]
    Uncordon(steer::Targets),
    Drain(steer::Drain),
    Rebalance(steer::Rebalance),
    Acknowledge(steer::Acknowledge),
    Recover(recover::Recover),
    Snapshot(snapshot::Snapshot),
    Completion(completion::Completion),
}

impl Command {
    pub(crate) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        match self {
            Self::Plan(command) => command.run(console),
            Self::Check(command) => command.run(console),
            Self::Explain(command) => command.run(console),
            Self::Survive(command) => command.run(console),
            Self::Report(command) => command.run(console),
            Self::Import(command) => command.run(console),
            Self::Schemas(command) => command.run(),
            Self::Apis(command) => command.run(console),
            Self::Eval(command) => command.run(console),
            Self::Wrap(command) => command.run(console),
            #[cfg(feature = "demo")]
            Self::Demo(command) => command.run(),
            Self::Init(command) => command.run(console),
            Self::Enable(command) => command.run(console),
            Self::Migrate(command) => command.run(console),
            Self::Join(command) => command.run(console),
            Self::Apply(command) => command.run(console),
            Self::Delete(command) => command.run(console),
            Self::Unjoin(command) => command.run(console),
            Self::Grant(command) => command.run(console),
            Self::Trust(command) => command.run(console),
            Self::Status(command) => command.run(console),
            Self::Drain(command) => command.run(console),
            Self::Rebalance(command) => command.run(console),
            Self::Acknowledge(command) => command.run(console),
            Self::Recover(command) => command.run(console),
            Self::Snapshot(command) => command.run(console),
            Self::Completion(command) => command.run(),
            Self::Cordon(targets) => targets.set_cordon(console, true),
            Self::Uncordon(targets) => targets.set_cordon(console, false),
            Self::Crds => Console::yaml(berth_placement_api::crds()).map(|()| Status::Fine),
        }
    }
}

#[derive(Args, Debug)]
struct Output {
    /// A table sums up what is long, and wide shows it all
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    Table,
    Wide,
    Json,
    Yaml,
}

impl Output {
    /// How to lay out a table, unless the format is one for programs.
    fn view(&self, console: &Console) -> Option<View> {
        matches!(self.format, Format::Table | Format::Wide)
            .then(|| console.view().wide(self.format == Format::Wide))
    }

    fn print(
        &self,
        console: &Console,
        data: &impl Serialize,
        table: impl FnOnce(View) -> String,
    ) -> Result<(), Refusal> {
        match self.view(console) {
            Some(view) => Console::text(&table(view)),
            None if self.format == Format::Json => Console::json(data),
            None => Console::yaml([data]),
        }
    }
}

#[derive(Args, Debug)]
struct DryRun {
    /// Print the objects, and send none
    #[arg(long)]
    dry_run: bool,
    /// How to print them [default: yaml]
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    output: Option<ObjectFormat>,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
enum ObjectFormat {
    #[default]
    Yaml,
    Json,
}

impl DryRun {
    fn print(&self, objects: Vec<Value>) -> Result<Status, Refusal> {
        self.output.unwrap_or_default().print(objects)
    }
}

impl ObjectFormat {
    fn print(self, objects: Vec<Value>) -> Result<Status, Refusal> {
        match self {
            Self::Yaml => Console::yaml(objects)?,
            Self::Json => {
                Console::json(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))?;
            }
        }
        Ok(Status::Fine)
    }
}
