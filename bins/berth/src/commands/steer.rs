//! The commands that set off or allow a move: `cordon`, `uncordon`, `drain`, `rebalance` and `acknowledge`.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_admin::{AcknowledgeOptions, DrainOptions};
use berth_daemon::parse_duration;
use clap::Args;

use crate::console::Console;
use crate::exit::{Refusal, Status};
use crate::input::parse_namespace;
use crate::live::{Changes, HubFlags, split_placement, split_target};

const DRAIN_EXAMPLES: &str = "\
Examples:
  # See first what would move
  berth plan --live --drain fra-1

  berth drain fra-1
  berth uncordon fra-1";

const REBALANCE_EXAMPLES: &str = "\
Examples:
  berth rebalance shop/web
  berth rebalance --all -A";

const ACKNOWLEDGE_EXAMPLES: &str = "\
Examples:
  # See which edits of targets are held, and let them through
  berth acknowledge --dry-run
  berth acknowledge

  berth acknowledge eu-only
  berth acknowledge shop/web";

#[derive(Args, Debug)]
pub(crate) struct Targets {
    /// The clusters, as NAME or WORKSPACE/NAME
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    hub: HubFlags,
}

impl Targets {
    pub(super) fn set_cordon(&self, console: &Console, is_closed: bool) -> Result<Status, Refusal> {
        let (live, notes) = (self.hub.connect()?, console.notes(Changes::Shown));
        for name in &self.names {
            let (workspace, name) = split_target(name);
            let hub = live.hub_at(workspace)?;
            if is_closed {
                live.run(berth_admin::cordon(&hub, name, &notes))?;
            } else {
                live.run(berth_admin::uncordon(&hub, name, &notes))?;
            }
        }
        Ok(Status::Fine)
    }
}

/// Move every placement that can move off a cluster, and wait for that
#[derive(Args, Debug)]
#[command(after_help = DRAIN_EXAMPLES)]
pub(crate) struct Drain {
    /// The cluster, as NAME or WORKSPACE/NAME
    name: String,
    /// Stop every placement's replicas here before those that replace them are ready
    #[arg(long)]
    force: bool,
    /// How long to wait. The drain goes on afterwards
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    hub: HubFlags,
}

impl Drain {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let mut options = DrainOptions::default();
        (options.force, options.timeout) = (self.force, self.timeout);
        let (live, notes) = (self.hub.connect()?, console.notes(Changes::Shown));
        let (workspace, name) = split_target(&self.name);
        let hub = live.hub_at(workspace)?;
        console.outcome(live.run(berth_admin::drain(&hub, name, &options, &notes)))
    }
}

/// Have placements decided afresh, as if they held nothing
#[derive(Args, Debug)]
#[command(after_help = REBALANCE_EXAMPLES)]
pub(crate) struct Rebalance {
    /// The placements, as NAME, NAMESPACE/NAME or WORKSPACE/NAMESPACE/NAME
    #[arg(value_name = "NAME", required_unless_present = "all", conflicts_with = "all")]
    names: Vec<String>,
    /// Every placement of the namespace
    #[arg(long)]
    all: bool,
    /// Their namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = parse_namespace)]
    namespace: Option<String>,
    /// With --all: of every namespace
    #[arg(short = 'A', long, conflicts_with_all = ["names", "namespace"])]
    all_namespaces: bool,
    #[command(flatten)]
    hub: HubFlags,
}

impl Rebalance {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let (live, notes) = (self.hub.connect()?, console.notes(Changes::Shown));
        let namespace = (!self.all_namespaces).then(|| live.namespace(self.namespace.as_deref()));
        let mut by_workspace = BTreeMap::<_, Vec<String>>::new();
        for (workspace, name) in self.names.iter().map(|it| split_placement(it)) {
            by_workspace.entry(workspace).or_default().push(name.to_owned());
        }
        if self.all {
            by_workspace.insert(None, Vec::new());
        }
        for (workspace, names) in by_workspace {
            live.run(berth_admin::rebalance(&live.hub_at(workspace)?, namespace, &names, &notes))?;
        }
        Ok(Status::Fine)
    }
}

/// Release what berth holds back: edits of clusters, a braked policy, or a change to one placement
#[derive(Args, Debug)]
#[command(after_help = ACKNOWLEDGE_EXAMPLES)]
pub(crate) struct Acknowledge {
    /// A held placement as NAMESPACE/NAME, or a braked PlacementPolicy, which may then evict all that it rejects [default: the held edits of all clusters]
    #[arg(group = "subject")]
    name: Option<String>,
    /// A placement that is held, as NAME, NAMESPACE/NAME or WORKSPACE/NAMESPACE/NAME
    #[arg(long, value_name = "NAME", group = "subject")]
    placement: Option<String>,
    /// The namespace of the placement [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = parse_namespace, requires = "subject")]
    namespace: Option<String>,
    /// Remove from the clusters the objects that the placement no longer selects, and keeps running
    #[arg(long, requires = "placement")]
    remove: bool,
    /// Say what would be released, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    hub: HubFlags,
}

impl Acknowledge {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let mut options = AcknowledgeOptions::default();
        (options.dry_run, options.remove) = (self.dry_run, self.remove);
        let (live, notes) =
            (self.hub.connect()?, console.notes(Changes::supposed_if(self.dry_run)));
        // A policy has no namespace.
        let namespaced =
            self.name.as_ref().filter(|it| it.contains('/') || self.namespace.is_some());
        console.outcome(match (&self.name, self.placement.as_ref().or(namespaced)) {
            (Some(policy), None) => {
                live.run(berth_admin::acknowledge(&live.hub, policy, &options, &notes))
            }
            (_, Some(placement)) => {
                let (workspace, name) = split_placement(placement);
                let (namespace, name) = name
                    .split_once('/')
                    .unwrap_or((live.namespace(self.namespace.as_deref()), name));
                let hub = live.hub_at(workspace)?;
                live.run(berth_admin::acknowledge_placement(
                    &hub, namespace, name, &options, &notes,
                ))
            }
            (None, None) => live.run(berth_admin::acknowledge_targets(&live.hub, &options, &notes)),
        })
    }
}
