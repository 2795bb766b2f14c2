//! What a live hub says of its targets and placements.

mod fleet;
mod guests;
mod held;
mod placement;
#[cfg(test)]
mod tests;
mod unknown;
mod unsettled;

use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::conditions::RETAINED;
use berth_placement_api::{
    ClusterSummary, Condition, ObjectMeta, PlacementDecision, PlacementPhase, PlacementPolicy,
    PlacementQuota, ResourceList, SyncTarget, TargetAllocation, TargetKey, Timestamp,
    WorkloadPlacement, WorkspacePath,
};
use serde::Serialize;

pub use self::fleet::status;
pub use self::guests::Guest;
pub use self::placement::placement_status;
use self::unknown::Unknown;
pub use self::unsettled::Unsettled;
use crate::layout::{Page, Text, Tone};

/// The most bullets under one heading.
const BULLETS: usize = 10;

/// The objects of a hub, as far as its user may read them.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Overview {
    /// On kcp, the tree: each workspace comes before those below it.
    pub workspaces: Vec<WorkspaceSummary>,
    /// The targets.
    pub targets: Vec<Kept<SyncTarget>>,
    /// How many placements each target holds, by workspace and name, where its allocation can be read.
    pub shares: BTreeMap<WorkspacePath, BTreeMap<String, usize>>,
    /// What berth reserves on each target whose only capacity is its cells, where the decisions can be read.
    pub reserved: BTreeMap<WorkspacePath, BTreeMap<String, ResourceList>>,
    /// The placements.
    pub placements: Vec<Kept<WorkloadPlacement>>,
    /// On kcp, the other shares on the targets, each kept in its target's workspace.
    pub guests: Vec<Kept<Guest>>,
    /// The pages that list the shares of those placements, without the other shares.
    pub allocations: Vec<Kept<TargetAllocation>>,
    /// The policies.
    pub policies: Vec<Kept<PlacementPolicy>>,
    /// The quotas.
    pub quotas: Vec<Kept<PlacementQuota>>,
    /// The decisions whose placements went with their CRD, and whose workloads still run.
    pub orphaned: Vec<Kept<PlacementDecision>>,
    /// When each of the [`unknown_clusters`](Self::unknown_clusters) last reported, where its Lease can be read.
    #[serde(skip)]
    pub last_reports: BTreeMap<TargetKey, Timestamp>,
    /// What puts all the rest in doubt, such as a controller that does not run.
    pub warnings: Vec<String>,
    /// What could not be read, and why.
    pub unread: Vec<String>,
    /// Whether there may be targets or placements among that.
    #[serde(rename = "partial")]
    pub is_partial: bool,
    /// The workspaces that do not answer, so that nothing is known of what their targets run.
    pub silent: BTreeSet<WorkspacePath>,
}

/// An object, and the workspace that it is kept in.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Kept<K> {
    /// The workspace.
    pub workspace: WorkspacePath,
    /// The object.
    #[serde(flatten)]
    pub object: K,
}

impl<K> Kept<K> {
    /// This object in this workspace.
    pub fn new(workspace: WorkspacePath, object: K) -> Self {
        Self { workspace, object }
    }
}

/// One workspace of kcp.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct WorkspaceSummary {
    /// Its path.
    pub path: WorkspacePath,
    /// Its logical cluster, if that is known.
    pub cluster: Option<String>,
    /// Its shard, if that is known.
    pub shard: Option<String>,
    /// Who else may use its targets, if it has any and that is known.
    pub grants: Option<Vec<String>>,
}

/// As in `shop/web` and `root:fleet/fra-1`. The workspace `root` goes without saying.
fn name(workspace: &WorkspacePath, metadata: &ObjectMeta) -> String {
    let workspace = Some(workspace.as_str()).filter(|_| !workspace.is_root());
    let parts = [workspace, metadata.namespace.as_deref(), metadata.name.as_deref()];
    parts.into_iter().flatten().collect::<Vec<_>>().join("/")
}

fn is_observed(placement: &WorkloadPlacement) -> bool {
    placement.status.observed_generation == placement.metadata.generation
}

fn phase(placement: &WorkloadPlacement) -> Text {
    match placement.status.phase.unwrap_or_default() {
        _ if placement.metadata.deletion_timestamp.is_some() => Tone::Warn.of("Deleting"),
        phase @ (PlacementPhase::Scheduled | PlacementPhase::Completed) => Tone::Good.of(phase),
        phase @ (PlacementPhase::Pending | PlacementPhase::Degraded) => Tone::Warn.of(phase),
        phase => Tone::Bad.of(phase),
    }
}

/// As in `2/3`.
fn ready_of(ready: impl Into<i64>, all: impl Into<i64>) -> Text {
    let (ready, all) = (ready.into(), all.into());
    (if ready < all { Tone::Warn } else { Tone::Plain }).of(format!("{ready}/{all}"))
}

/// As in `?/3`.
fn unknown_of(all: impl Into<i64>) -> Text {
    Tone::Warn.of(format!("?/{}", all.into()))
}

/// A placement's ready replicas, as in `2/3`, `?/3` and `2/5 (3 unknown)`.
fn ready_in_all(placement: &WorkloadPlacement, unknown: &Unknown) -> Text {
    let all = placement.status.replicas.unwrap_or(0);
    match unknown.replicas(placement) {
        (ready, 0) => ready_of(ready, all),
        (_, unknown) if unknown >= all => unknown_of(all),
        (ready, unknown) => Tone::Warn.of(format!("{ready}/{all} ({unknown} unknown)")),
    }
}

/// Whether all that is left on a cluster is Jobs that have ended.
fn is_retained(cluster: &ClusterSummary) -> bool {
    cluster.reason == RETAINED
}

fn has_ended(placement: &WorkloadPlacement) -> bool {
    matches!(placement.status.phase, Some(PlacementPhase::Completed | PlacementPhase::Failed))
}

/// The shares of a placement, and what is leaving.
fn entries(placement: &WorkloadPlacement) -> (&[ClusterSummary], &[ClusterSummary]) {
    placement.status.decision.as_ref().map_or((&[], &[]), |it| (&it.clusters, &it.leaving))
}

/// Whether it delivers no manifests, so that nobody counts its ready replicas.
fn only_decides(placement: &WorkloadPlacement) -> bool {
    placement.status.replicas.is_some() && placement.status.ready_replicas.is_none()
}

/// As in `2/3`, or just what was decided. A cluster that such a placement leaves has no count.
fn replicas_on(
    placement: &WorkloadPlacement,
    cluster: &ClusterSummary,
    is_leaving: bool,
    unknown: &Unknown,
) -> Option<Text> {
    match (only_decides(placement), is_leaving) {
        _ if is_retained(cluster) => None,
        // What it was last told to run says nothing of what is still there.
        (false, true) if unknown.contains(cluster) => None,
        (false, _) if unknown.contains(cluster) => Some(unknown_of(cluster.replicas)),
        (true, false) => Some(cluster.replicas.into()),
        (true, true) if cluster.replicas == 0 => None,
        _ => Some(ready_of(cluster.ready_replicas, cluster.replicas)),
    }
}

/// The ready replicas that `readyReplicas` leaves out, as in `, and 2 still serving where it is leaving`.
fn still_serving(placement: &WorkloadPlacement, unknown: &Unknown) -> String {
    let serves = |it: &&ClusterSummary| !unknown.contains(it) && !is_retained(it);
    let (shares, leaving) = entries(placement);
    let beyond = |it: &ClusterSummary| i64::from(it.ready_replicas) - i64::from(it.replicas);
    let surplus: i64 = shares.iter().filter(serves).map(|it| beyond(it).max(0)).sum();
    let left: i64 =
        leaving.iter().filter(serves).map(|it| i64::from(it.ready_replicas.max(0))).sum();
    let place = match (left, surplus) {
        (0, 0) => return String::new(),
        (_, 0) => "leaving",
        (0, _) => "shrinking",
        _ => "leaving or shrinking",
    };
    format!(", and {} still serving where it is {place}", left + surplus)
}

/// What each move waits for, as in `is leaving fra-1: Cycle: ...`.
fn waits(placement: &WorkloadPlacement) -> impl Iterator<Item = String> {
    const WAITS: [&str; 5] =
        ["WaitingForReplacement", "WaitingForRoom", "Cycle", "Rollout", "Suspended"];
    let (shares, leaving) = entries(placement);
    let waiting = shares.iter().filter(|it| WAITS.contains(&it.reason.as_str()));
    let leaving = leaving.iter().filter(|it| !is_retained(it));
    let all = leaving.map(|it| (it, "is leaving")).chain(waiting.map(|it| (it, "waits on")));
    all.map(|(it, verb)| {
        let target = TargetKey::new(&it.workspace, &it.cluster_name);
        cause(&format!("{verb} {target}"), &cause(&it.reason, &it.message))
    })
}

/// As in `wants 10` and `wants 2 on each cluster`, if a placement was given less than that.
fn shortfall(placement: &WorkloadPlacement) -> Option<Text> {
    let status = &placement.status;
    let is_over = placement.metadata.deletion_timestamp.is_some() || has_ended(placement);
    let wanted = status.wanted_replicas.filter(|_| !is_over)?;
    let (given, each) = if placement.spec.division.mode.divides() {
        (status.replicas.unwrap_or(0), "")
    } else {
        let shares = status.decision.iter().flat_map(|it| &it.clusters);
        (shares.map(|it| i64::from(it.replicas)).min().unwrap_or(0), " on each cluster")
    };
    (given < wanted).then(|| Tone::Warn.of(format!("wants {wanted}{each}")))
}

/// As in `ImagePullBackOff: no such image`.
fn cause(reason: &str, message: &str) -> String {
    let parts = [reason, message].into_iter().filter(|it| !it.is_empty());
    parts.collect::<Vec<_>>().join(": ")
}

fn cause_of(condition: &Condition) -> String {
    cause(&condition.reason, &condition.message)
}

fn warnings(page: &mut Page, overview: &Overview) {
    for warning in &overview.warnings {
        page.paragraph(Tone::Warn.of(warning));
    }
}
