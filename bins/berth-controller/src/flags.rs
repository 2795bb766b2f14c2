//! The command line.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use berth_controllers::Options;
use berth_daemon::parse_duration;
use berth_discovery::Root;
use berth_hub::Timing;
use berth_placement_api::WorkspacePath;

const EXAMPLES: &str = "\
Examples:
  # Outside a cluster, with the account that `berth init` made
  berth init --controller-kubeconfig-out controller.yaml
  berth-controller --kubeconfig controller.yaml

  # In a pod, with probes and metrics
  berth-controller --health-probe-bind-address :8081 --metrics-bind-address :8080 --log-format json

  # On kcp, for two parts of the tree only
  berth-controller --kubeconfig controller.yaml --root root:fleet --root root:shops";

/// Schedules a hub's placements, binds them to clusters, and sums up their status.
///
/// Run several for availability: one leads, and the others stand by.
#[derive(Debug, clap::Parser)]
#[command(name = "berth-controller", version, after_help = EXAMPLES)]
pub(crate) struct Flags {
    /// The hub's kubeconfig, which on kcp points to berth's workspace [default: $KUBECONFIG, ~/.kube/config, or the pod's account]
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig [default: its current one]
    #[arg(long, value_name = "NAME")]
    pub(crate) context: Option<String>,
    /// In a pod, the Secret that --kubeconfig is mounted from. Renewed tokens are written there [default: to the file]
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    kubeconfig_secret: Option<String>,
    /// The most requests to the hub at a time
    #[arg(long, value_name = "N", default_value = "32")]
    concurrency: NonZeroU16,

    /// Write only while holding the Lease; with =false, no other controller may run
    #[arg(long, help_heading = "Leader election", value_name = "BOOL", action = clap::ArgAction::Set)]
    #[arg(default_value = "true", default_missing_value = "true", num_args = 0..=1)]
    leader_elect: bool,
    /// How long the others wait for a leader that has stopped renewing the Lease
    #[arg(long, help_heading = "Leader election", value_name = "TIME", value_parser = parse_duration, default_value = "15s")]
    leader_elect_lease_duration: Duration,
    /// How long a leader goes on without renewing the Lease
    #[arg(long, help_heading = "Leader election", value_name = "TIME", value_parser = parse_duration, default_value = "10s")]
    leader_elect_renew_deadline: Duration,
    /// The time between two tries to win or renew the Lease
    #[arg(long, help_heading = "Leader election", value_name = "TIME", value_parser = parse_duration, default_value = "2s")]
    leader_elect_retry_period: Duration,

    /// Serve this workspace and all below it; repeats. Write PATH=LOGICAL-CLUSTER if its ancestors do not bind governance
    #[arg(long, help_heading = "kcp", value_name = "PATH", default_value = "root")]
    root: Vec<Root>,
    /// How often the grants that hold shares are checked again
    #[arg(long, help_heading = "kcp", value_name = "TIME", value_parser = interval, default_value = "30s")]
    review_interval: Duration,

    /// After most clusters became unreachable together, how long one must send heartbeats before failover resumes
    #[arg(long, help_heading = "Movement", value_name = "TIME", value_parser = parse_duration, default_value = "60s")]
    failover_pause: Duration,
    /// How long a deleted placement waits for a cluster that is not ready
    #[arg(long, help_heading = "Movement", value_name = "TIME", value_parser = parse_duration, default_value = "1m")]
    abandon_after: Duration,
    /// How long a move lists the old replicas beside the new ones, if nobody reports on them
    #[arg(long, help_heading = "Movement", value_name = "TIME", value_parser = parse_duration, default_value = "5m")]
    overlap: Duration,
    /// How long a cluster may fail to schedule replicas before they are placed elsewhere
    #[arg(long, help_heading = "Movement", value_name = "TIME", value_parser = parse_duration, default_value = "2m")]
    unschedulable_after: Duration,
    /// How long that cluster then gets no more of that placement
    #[arg(long, help_heading = "Movement", value_name = "TIME", value_parser = parse_duration, default_value = "10m")]
    room_limit_for: Duration,
    /// How long the first cluster of a rollout must stay Ready, unless the placement sets rollout.soakSeconds
    #[arg(long, help_heading = "Movement", value_name = "TIME", value_parser = parse_duration, default_value = "1m")]
    soak: Duration,
    /// How long edits of clusters' labels and taints must have stopped before they reach running shares
    #[arg(long, help_heading = "Movement", value_name = "TIME", value_parser = parse_duration, default_value = "30s")]
    target_edit_delay: Duration,

    /// Let any placement publish its decision in this namespace of its workspace; repeats
    #[arg(long, help_heading = "Other tools", value_name = "NAME", value_parser = namespace)]
    publish_namespace: Vec<String>,
    /// Keep a SyncTarget with no syncer for each ClusterProfile in this namespace; repeats. On kcp, write WORKSPACE/NAMESPACE
    #[arg(long, help_heading = "Other tools", value_name = "NAMESPACE", value_parser = inventory)]
    cluster_profiles: Vec<(WorkspacePath, String)>,

    #[command(flatten)]
    pub(crate) daemon: berth_daemon::Flags,
}

impl Flags {
    pub(crate) fn options(&self) -> Result<Options, berth_hub::Error> {
        let timing = Timing::new(
            self.leader_elect_lease_duration,
            self.leader_elect_renew_deadline,
            self.leader_elect_retry_period,
        );
        let mut options = Options::default();
        options.election = self.leader_elect.then_some(timing).transpose()?;
        options.kubeconfig_secret.clone_from(&self.kubeconfig_secret);
        options.concurrency = self.concurrency.get().into();
        options.discovery.roots.clone_from(&self.root);
        options.discovery.review_interval = self.review_interval;
        options.failover_pause = self.failover_pause;
        options.abandon_after = self.abandon_after;
        options.pacing.overlap = self.overlap;
        options.pacing.unschedulable_after = self.unschedulable_after;
        options.pacing.room_limit_for = self.room_limit_for;
        options.pacing.soak = self.soak;
        options.pacing.target_edit_delay = self.target_edit_delay;
        options.publish_namespaces.clone_from(&self.publish_namespace);
        options.profile_namespaces.clone_from(&self.cluster_profiles);
        Ok(options)
    }

    /// Refuses what only kcp could serve.
    pub(crate) fn check_for_plain_hub(&self) -> Result<(), String> {
        match self.cluster_profiles.iter().find(|(workspace, _)| !workspace.is_root()) {
            Some((workspace, namespace)) => Err(format!(
                "--cluster-profiles {workspace}/{namespace} names a workspace, but the hub is not kcp: give only the namespace"
            )),
            None => Ok(()),
        }
    }
}

fn namespace(text: &str) -> Result<String, String> {
    // A workspace's name is spelt as a namespace's is.
    match WorkspacePath::root().child(text) {
        Ok(_) => Ok(text.to_owned()),
        Err(_) => Err("a namespace has up to 63 of a-z, 0-9 and '-'".to_owned()),
    }
}

fn inventory(text: &str) -> Result<(WorkspacePath, String), String> {
    let (workspace, name) = text.split_once('/').unwrap_or(("root", text));
    Ok((workspace.parse::<WorkspacePath>().map_err(|it| it.to_string())?, namespace(name)?))
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = parse_duration(text)?;
    if interval < Duration::from_millis(100) {
        Err("write 100ms or more".to_owned())
    } else {
        Ok(interval)
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn a_plain_hub_has_profiles_in_no_other_workspace() {
        let check =
            |value| Flags::parse_from(["", "--cluster-profiles", value]).check_for_plain_hub();
        assert_eq!(check("fleet"), Ok(()));
        assert!(check("root:a/b").unwrap_err().contains("root:a/b names a workspace"));
    }

    #[test]
    fn the_defaults_are_the_librarys() {
        let settings = |options: Options| {
            let Options {
                election,
                discovery,
                failover_pause,
                abandon_after,
                pacing,
                concurrency,
                ..
            } = options;
            (
                election,
                discovery.roots,
                discovery.review_interval,
                failover_pause,
                abandon_after,
                pacing,
                concurrency,
            )
        };
        assert_eq!(
            settings(Flags::parse_from([""]).options().unwrap()),
            settings(Options::default())
        );
    }
}
