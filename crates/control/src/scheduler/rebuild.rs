//! The decision that a placement must have had, going by what runs.

use std::collections::BTreeMap;

use berth_placement_api::names::{ACKNOWLEDGED_ANNOTATION, REBALANCE_ANNOTATION};
use berth_placement_api::{
    ClusterShare, PlacementBindingSpec, PlacementDecisionSpec, PlacementKey, PlacementPhase,
    PlacementRef, TargetKey,
};

use crate::binder::Share;
use crate::records::{Placement, Record};

/// What runs of a share. Where the syncer contradicts the binding, it is right.
fn running(share: &Share) -> Option<&PlacementBindingSpec> {
    let spec = share.report.as_ref().map_or_else(|| share.last_spec(), |it| it.running.as_ref());
    spec.filter(|it| !it.is_ending())
}

/// The targets that a placement's status lists, with their replicas. Only the controller writes that.
pub(crate) fn listed(placement: &Placement) -> impl Iterator<Item = (TargetKey, i32)> {
    let all = placement.status.decision.iter().flat_map(|it| it.clusters.iter().chain(&it.leaving));
    all.map(|it| (TargetKey::new(&it.workspace, &it.cluster_name), it.replicas))
}

/// The targets that are said to run a placement. Any provider can say that.
pub(crate) fn claimants(record: &Record) -> impl Iterator<Item = &TargetKey> {
    record.shares.iter().filter(|(_, share)| running(share).is_some()).map(|(target, _)| target)
}

/// The decision under which what runs on the `believed` targets stays as it is, if anything does.
pub(crate) fn decision(
    key: &PlacementKey,
    record: &Record,
    believed: &[TargetKey],
) -> Option<PlacementDecisionSpec> {
    let placement = record.placement.as_ref()?;
    let (status, uid) = (&placement.status, placement.uid());
    let mut spec = PlacementDecisionSpec::default();
    let mut shares = BTreeMap::new();
    let share_on = |target: &TargetKey, replicas: i32| {
        let mut share = ClusterShare::default();
        (share.workspace, share.cluster_name) = (target.workspace.clone(), target.name.to_string());
        share.replicas = replicas.max(0);
        share
    };
    // One that only decides has no bindings, and says in its status all that there is to know.
    if status.replicas.is_some() && status.ready_replicas.is_none() {
        for it in status.decision.iter().flat_map(|it| &it.clusters) {
            let target = TargetKey::new(&it.workspace, &it.cluster_name);
            shares.insert(target.clone(), share_on(&target, it.replicas));
        }
    }
    if matches!(status.phase, Some(PlacementPhase::Completed | PlacementPhase::Failed)) {
        spec.completed.clone_from(&status.revision);
    }
    for target in believed {
        let Some(running) = record.shares.get(target).and_then(|it| running(it)) else { continue };
        let mut share = share_on(target, running.replicas);
        share.cluster_uid.clone_from(&running.cluster_uid);
        share.revision = Some(running.revision.clone()).filter(|it| !it.is_empty());
        shares.insert(target.clone(), share);
        let earlier = running.placement_ref.uid.clone().filter(|it| Some(it.as_str()) != uid);
        spec.previous_uids.extend(earlier.filter(|it| !spec.previous_uids.contains(it)));
    }
    if shares.is_empty() && spec.completed.is_none() {
        return None;
    }
    spec.clusters = shares.into_values().collect();
    // These requests were acted on by the decision that was lost.
    let annotation = |name| placement.metadata()?.annotations.as_ref()?.get(name).cloned();
    (spec.rebalanced, spec.acknowledged) =
        (annotation(REBALANCE_ANNOTATION), annotation(ACKNOWLEDGED_ANNOTATION));
    spec.placement_ref.insert(PlacementRef::from(key)).uid = uid.map(str::to_owned);
    Some(spec)
}
