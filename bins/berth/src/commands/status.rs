//! `berth status`.

use std::time::Duration;

use berth_daemon::parse_duration;
use berth_placement_api::names::DEFAULT_NAMESPACE;
use berth_report::Overview;
use clap::Args;

use super::Output;
use crate::console::Console;
use crate::exit::{self, Refusal};
use crate::input::parse_namespace;
use crate::live::{Connection, HubFlags, split_placement};

/// Show a hub's clusters and placements, or one placement down to each object on each cluster
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  berth status\n  berth status web -n shop")]
pub(crate) struct Status {
    /// A placement, as NAME, NAMESPACE/NAME or WORKSPACE/NAMESPACE/NAME
    name: Option<String>,
    /// The namespace of the placements [default: the context's, or all if that is default]
    #[arg(short, long, value_name = "NAME", value_parser = parse_namespace)]
    namespace: Option<String>,
    /// The placements of every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// On kcp, how long to wait for the first answer of a shard. What it holds is then shown as unknown
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    hub: HubFlags,
}

impl Status {
    pub(super) fn run(&self, console: &Console) -> Result<exit::Status, Refusal> {
        let (live, flag) =
            (self.hub.connect_within(Some(self.timeout))?, self.namespace.as_deref());
        if let Some(name) = &self.name {
            let found = of_placement(&live, name, flag)?;
            self.output.print(console, &found.to_json(), |view| {
                berth_report::placement_status(&found, view)
            })?;
        } else {
            let own = Some(live.namespace(None)).filter(|it| *it != DEFAULT_NAMESPACE);
            let namespace = flag.or(own).filter(|_| !self.all_namespaces);
            let found = live.run(berth_admin::overview(&live.hub, namespace))?;
            self.output
                .print(console, &found.to_json(), |view| berth_report::status(&found, view))?;
        }
        Ok(exit::Status::Fine)
    }
}

/// One placement, as the user has named it.
pub(super) fn of_placement(
    live: &Connection,
    name: &str,
    namespace: Option<&str>,
) -> Result<Overview, Refusal> {
    let (workspace, name) = split_placement(name);
    let hub = live.hub_at(workspace)?;
    let (namespace, name) = name.split_once('/').map_or((namespace, name), |(a, b)| (Some(a), b));
    Ok(live.run(berth_admin::placement_overview(&hub, namespace, name))?)
}
