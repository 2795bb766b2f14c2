//! The last stable revision, which a new share gets while the current one is unproven.

use std::sync::Arc;

use berth_manifests::SavedRevision;
use berth_pacing::{Commitment, Goal};
use berth_placement_api::PlacementKey;
use berth_placement_api::matching::{labels_of, selects};
use berth_scheduler_core::{Fleet, Slot, negotiate, share_size};

use super::{Movement, succession};
use crate::Placer;
use crate::placer::List;

/// What a share would be at the stable revision, if that can run on its target.
pub(super) fn fallback(
    fleet: &Fleet,
    stable: &SavedRevision,
    slot: Slot,
    goal: Goal<'_>,
) -> Option<Commitment> {
    let (opened, target) = (stable.open()?, fleet.target(slot)?);
    let needs = &opened.application.apis;
    // Where it was never meant to run, its overrides may be missing.
    let selector = opened.spec.cluster_selector.as_ref();
    let is_meant = selector.is_none_or(|it| selects(it, labels_of(&target.metadata)));
    let apis = negotiate(fleet, needs, &[slot]).pop()?;
    let lists_no_apis = goal.apis.is_empty();
    let is_served = lists_no_apis
        || needs
            .iter()
            .all(|it| apis.iter().any(|api| api.group == it.group && api.kind == it.kind));
    let resources = &share_size(fleet, &opened.application.demand, slot, goal.replicas);
    let revision = Some(stable.revision());
    (is_meant && is_served).then(|| Goal { resources, revision, apis: &apis, ..goal }.into())
}

pub(crate) fn is_stable(placer: &Placer, movement: &Movement, placement: &PlacementKey) -> bool {
    let Some(id) = placer.entries.find(placement) else {
        return false;
    };
    let entry = &placer.entries[id];
    let application = entry.application().filter(|it| !it.runs_to_completion);
    let Some((application, stored)) = application.zip(entry.stored.as_ref()) else {
        return false;
    };
    let mut reports = movement.move_state(id).seen.values().filter_map(|it| it.running());
    stored.history().rollout.is_none()
        && reports.any(|it| {
            it.is_well()
                && application.revision.as_ref() == Some(&it.revision)
                && (it.given > 0 || application.scaled.is_none())
        })
}

pub(crate) fn set_stable_revision(
    placer: &mut Placer,
    movement: &mut Movement,
    placement: &PlacementKey,
    revision: Option<Arc<SavedRevision>>,
) {
    let Some(id) = placer.entries.find(placement) else {
        return;
    };
    movement.move_state_mut(id).stable = revision;
    succession::refresh(placer, movement, id);
    if placer.entries[id].stored.as_ref().is_some_and(|it| it.history().rollout.is_some())
        || !succession::predecessors(placer, movement, id).is_empty()
    {
        placer.queue.add(List::Unwritten, id);
    }
}
