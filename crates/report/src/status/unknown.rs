//! The clusters that are down or unreachable. What they last reported is not shown as true.

use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::conditions::{ALLOCATION_LOST, FAILOVER_PAUSED};
use berth_placement_api::{
    ClusterSummary, TargetAllocation, TargetKey, TargetPhase, Timestamp, WorkloadPlacement,
};
use serde_json::{Value, json};

use super::{Kept, Overview, entries, only_decides};

/// The reasons by which a placement's status says so, for users who may not read the target.
const REASONS: [&str; 5] =
    [ALLOCATION_LOST, "TargetNotReady", "TargetUnknown", "TargetGone", FAILOVER_PAUSED];

pub(super) struct Unknown {
    /// The clusters whose own status says so, or whose workspace is silent. Only that holds for every placement on them.
    down: BTreeSet<TargetKey>,
    /// Those, and the ones that the user cannot read and that a share blames. Each has the time of
    /// its last report, if the user may read that.
    clusters: BTreeMap<TargetKey, Option<Timestamp>>,
}

fn target_of(cluster: &ClusterSummary) -> TargetKey {
    TargetKey::new(&cluster.workspace, &cluster.cluster_name)
}

impl Unknown {
    pub(super) fn of(overview: &Overview) -> Self {
        let down = overview.targets.iter().filter_map(|Kept { workspace, object: target }| {
            let is_down =
                target.status.phase == Some(TargetPhase::NotReady) && !target.spec.no_syncer;
            Some(TargetKey::new(workspace, target.metadata.name.as_ref().filter(|_| is_down)?))
        });
        let shares = overview.placements.iter().map(|it| entries(&it.object));
        let shares = shares.flat_map(|(shares, leaving)| shares.iter().chain(leaving));
        let silent = shares.filter(|it| overview.silent.contains(&it.workspace)).map(target_of);
        let down: BTreeSet<_> = down.chain(silent).collect();
        let read: BTreeSet<_> = (overview.targets.iter())
            .filter_map(|it| Some(TargetKey::new(&it.workspace, it.object.metadata.name.as_ref()?)))
            .collect();
        let blamed = overview.placements.iter().flat_map(|it| {
            let (shares, leaving) = entries(&it.object);
            shares.iter().chain(leaving).filter(|it| REASONS.contains(&&*it.reason)).map(target_of)
        });
        let with_time = |target: TargetKey| {
            let at = overview.last_reports.get(&target).copied();
            (target, at)
        };
        let unread = blamed.filter(|it| !read.contains(it));
        Self { clusters: down.iter().cloned().chain(unread).map(with_time).collect(), down }
    }

    pub(super) fn contains(&self, cluster: &ClusterSummary) -> bool {
        REASONS.contains(&&*cluster.reason) || self.down.contains(&target_of(cluster))
    }

    /// As in `last report at 2026-01-01T00:00:00Z`.
    pub(super) fn last_report(&self, target: &TargetKey) -> Option<String> {
        Some(format!("last report at {:.0}", (*self.clusters.get(target)?)?))
    }

    /// The ready replicas of a placement that are known, and the replicas of which nothing is.
    pub(super) fn replicas(&self, placement: &WorkloadPlacement) -> (i64, i64) {
        let (mut ready, mut unknown) = (placement.status.ready_replicas.unwrap_or(0), 0);
        for share in entries(placement).0.iter().filter(|it| self.contains(it)) {
            ready -= i64::from(share.ready_replicas.min(share.replicas));
            unknown += i64::from(share.replicas);
        }
        (ready.max(0), unknown)
    }

    fn mask_placement(&self, placement: &WorkloadPlacement, shown: &mut Value) {
        let (shares, leaving) = entries(placement);
        for (list, clusters) in [("clusters", shares), ("leaving", leaving)] {
            for (index, cluster) in clusters.iter().enumerate() {
                if self.contains(cluster) {
                    let at = self.clusters.get(&target_of(cluster)).copied().flatten();
                    mask_count(&mut shown["status"]["decision"][list][index], at);
                }
            }
        }
        if let (ready, unknown @ 1..) = self.replicas(placement) {
            shown["status"]["readyReplicas"] = ready.into();
            shown["status"]["unknownReplicas"] = unknown.into();
        }
    }

    fn mask_page(&self, page: &Kept<TargetAllocation>, shown: &mut Value) {
        let target = TargetKey::new(&page.workspace, &page.object.spec.cluster_name);
        let Some(&at) = self.clusters.get(&target) else { return };
        let reports = shown.pointer_mut("/status/shares").and_then(Value::as_array_mut);
        for report in reports.into_iter().flatten() {
            mask_count(report, at);
            (report["state"], report["reason"]) = ("Unknown".into(), "TargetNotReady".into());
            report["message"] = Value::Null;
            let objects = report.get_mut("objects").and_then(Value::as_array_mut);
            for object in objects.into_iter().flatten() {
                *object = json!({"object": object["object"], "state": "Unknown"});
            }
        }
    }
}

fn mask_count(status: &mut Value, last_report: Option<Timestamp>) {
    status["readyReplicas"] = Value::Null;
    status["lastReportTime"] = last_report.map(|it| format!("{it:.0}")).into();
}

impl Overview {
    /// The clusters that are down or unreachable, so that nothing is known of what runs there.
    pub fn unknown_clusters(&self) -> Vec<TargetKey> {
        Unknown::of(self).clusters.into_keys().collect()
    }

    /// All of it as JSON, in which the states and ready counts of those clusters are unknown.
    pub fn to_json(&self) -> Value {
        let (unknown, mut shown) = (Unknown::of(self), json!(self));
        for (index, placement) in self.placements.iter().enumerate() {
            if !only_decides(&placement.object) {
                unknown.mask_placement(&placement.object, &mut shown["placements"][index]);
            }
        }
        for (index, page) in self.allocations.iter().enumerate() {
            unknown.mask_page(page, &mut shown["allocations"][index]);
        }
        let cluster = |(target, at): (&TargetKey, &Option<Timestamp>)| {
            let at = at.map(|it| format!("{it:.0}"));
            json!({"workspace": target.workspace, "name": *target.name, "lastReportTime": at})
        };
        shown["unknownClusters"] = unknown.clusters.iter().map(cluster).collect();
        shown
    }
}
