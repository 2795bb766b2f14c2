//! What an operator chooses.

use std::time::Duration;

use berth_decision::{Builder, Pacing};
use berth_hub::Timing;
use berth_placement_api::WorkspacePath;
use tokio::sync::watch;

use crate::Metrics;

/// The settings of [`run`](crate::run).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The name of this controller, which no peer may share. The default is the host's, with a random suffix.
    pub identity: String,
    /// The timers of the election. Without them it leads at once, and must be the only controller.
    pub election: Option<Timing>,
    /// The roots of the walk, and how often grants are reviewed.
    pub discovery: berth_discovery::Options,
    /// How long some target must be heard before a pause of failover ends.
    pub failover_pause: Duration,
    /// How long a deleted placement waits for a target that is NotReady.
    pub abandon_after: Duration,
    /// The timers of movement.
    pub pacing: Pacing,
    /// The Planner's builder, with any scorers, filters and strategies of your own.
    pub planner: Builder,
    /// The namespaces in which any placement of the same workspace may publish its decision.
    pub publish_namespaces: Vec<String>,
    /// The namespaces, each with its workspace, whose ClusterProfiles become targets.
    pub profile_namespaces: Vec<(WorkspacePath, String)>,
    /// The Secret of this pod's namespace from which the hub's kubeconfig is mounted. Renewed tokens are written there.
    pub kubeconfig_secret: Option<String>,
    /// The most requests that are unanswered at a time.
    pub concurrency: usize,
    /// Where it counts what it does.
    pub metrics: Metrics,
    /// Where it says whether its caches are synced. A standby is ready too.
    pub ready: watch::Sender<bool>,
}

impl Default for Options {
    fn default() -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "berth-controller".to_owned());
        let settings = berth_control::Settings::default();
        Self {
            identity: format!("{host:.100}_{:012x}", fastrand::u64(..1 << 48)),
            election: Some(Timing::default()),
            discovery: berth_discovery::Options::default(),
            failover_pause: settings.pause,
            abandon_after: settings.abandon_after,
            pacing: settings.pacing,
            planner: settings.planner,
            publish_namespaces: settings.publish_namespaces,
            profile_namespaces: settings.profile_namespaces,
            kubeconfig_secret: None,
            concurrency: settings.concurrency,
            metrics: Metrics::default(),
            ready: watch::Sender::new(false),
        }
    }
}
