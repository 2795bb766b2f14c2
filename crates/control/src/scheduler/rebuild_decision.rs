//! The decision that a placement must have had, going by what runs.

use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::conditions::{APPLIED, SCHEDULED, find};
use berth_placement_api::names::{ACKNOWLEDGED_ANNOTATION, REBALANCE_ANNOTATION};
use berth_placement_api::{
    AllocatedShare, ClusterShare, Interim, PlacementDecisionSpec, PlacementKey, PlacementPhase,
    PlacementRef, TargetKey,
};

use crate::records::Placement;
use crate::status::{DECISION_REFUSED, DELIVERING, NOTHING_TO_APPLY};

/// The targets that a placement's status lists. Only the controller writes that.
pub(super) fn listed(placement: &Placement) -> impl Iterator<Item = TargetKey> {
    let all = placement.status.decision.iter().flat_map(|it| it.clusters.iter().chain(&it.leaving));
    all.map(|it| TargetKey::new(&it.workspace, &it.cluster_name))
}

/// Whether it has no allocations, and says in its status all that there is to know.
pub(super) fn only_decides(placement: &Placement) -> bool {
    let status = &placement.status;
    let applies_nothing =
        find(&status.conditions, APPLIED).is_some_and(|it| it.reason == NOTHING_TO_APPLY);
    status.replicas.is_some()
        && (status.ready_replicas.is_none() || (applies_nothing && status.revision.is_none()))
}

/// The decision under which what is `running`, or `published` for other tools, stays as it is, if anything does.
///
/// A target that `is_untold` keeps the share that the status gives it, at the `stable` revision if there is one.
pub(super) fn decision<'a>(
    key: &PlacementKey,
    placement: &Placement,
    published: &BTreeMap<TargetKey, u32>,
    running: impl Iterator<Item = (&'a TargetKey, &'a AllocatedShare)>,
    is_untold: impl Fn(&TargetKey) -> bool,
    stable: Option<&str>,
) -> Option<PlacementDecisionSpec> {
    let (status, uid) = (&placement.status, placement.uid());
    let mut spec = PlacementDecisionSpec::default();
    let mut shares = BTreeMap::new();
    let share_on = |target: &TargetKey, replicas: i32| {
        let mut share = ClusterShare::default();
        (share.workspace, share.cluster_name) = (target.workspace.clone(), target.name.to_string());
        share.replicas = replicas.max(0);
        share
    };
    let only_decides = only_decides(placement);
    let is_refused =
        find(&status.conditions, SCHEDULED).is_some_and(|it| it.reason == DECISION_REFUSED);
    for it in status.decision.iter().flat_map(|it| &it.clusters) {
        let target = TargetKey::new(&it.workspace, &it.cluster_name);
        // The status also shows a decision that the hub has refused, of which nothing was delivered.
        let was_never_given = is_refused && (only_decides || it.reason == DELIVERING);
        if (only_decides || is_untold(&target)) && !was_never_given {
            let mut share = share_on(&target, it.replicas);
            share.revision =
                stable.map(str::to_owned).or(status.revision.clone()).filter(|_| !only_decides);
            shares.insert(target, share);
        }
    }
    for (target, replicas) in published {
        shares.insert(target.clone(), share_on(target, replicas.cast_signed()));
    }
    if matches!(status.phase, Some(PlacementPhase::Completed | PlacementPhase::Failed)) {
        spec.completed.clone_from(&status.revision);
    }
    for (target, running) in running {
        let mut share = share_on(target, running.replicas);
        share.cluster_uid.clone_from(&running.cluster_uid);
        share.revision = Some(running.revision.clone()).filter(|it| !it.is_empty());
        share.resources = share.revision.as_ref().map(|_| running.resources.to_list());
        shares.insert(target.clone(), share);
        let earlier = running.placement_ref.uid.clone().filter(|it| Some(it.as_str()) != uid);
        spec.previous_uids.extend(earlier.filter(|it| !spec.previous_uids.contains(it)));
    }
    if shares.is_empty() && spec.completed.is_none() {
        return None;
    }
    spec.clusters = shares.into_values().collect();
    put_on_trial(&mut spec);
    // Without these, what is held back would go ahead.
    (spec.selection, spec.rollout) = (status.selection.clone(), status.rollout.clone());
    // These requests were acted on by the decision that was lost.
    let annotation = |name| placement.metadata()?.annotations.as_ref()?.get(name).cloned();
    (spec.rebalanced, spec.acknowledged) =
        (annotation(REBALANCE_ANNOTATION), annotation(ACKNOWLEDGED_ANNOTATION));
    spec.placement_ref.insert(PlacementRef::from(key)).uid = uid.map(str::to_owned);
    Some(spec)
}

/// Clusters that run different revisions were in a rollout. Which had been given the new one is lost, so each must prove its own.
fn put_on_trial(spec: &mut PlacementDecisionSpec) {
    let revisions: BTreeSet<_> =
        spec.clusters.iter().filter_map(|it| it.revision.as_ref()).collect();
    if revisions.len() < 2 {
        return;
    }
    for share in &mut spec.clusters {
        let Some(resources) = share.resources.clone() else { continue };
        let mut interim = Interim::default();
        (interim.replicas, interim.revision) = (share.replicas, share.revision.clone());
        (interim.resources, interim.on_trial) = (resources, true);
        let known = spec.interim.iter().position(|it| *it == interim);
        share.interim = i32::try_from(known.unwrap_or(spec.interim.len())).ok();
        spec.interim.extend(known.is_none().then_some(interim));
    }
}
