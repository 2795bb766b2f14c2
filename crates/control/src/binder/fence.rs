//! Keeping an earlier leader's writes of bindings from landing.
//!
//! A leader that was stopped between its check of the Lease and a write sends that write when it wakes.
//! It can only have been making a binding agree with the decision, since no decision overtakes such a
//! write. So where the two differ when a new leader takes office, that one first writes the binding as
//! it is, which voids the old precondition. So it does before it frees what a share has given up, since
//! a leader in between may have taken a change back that is still on its way.

use std::collections::BTreeSet;

use berth_placement_api::{Delivery, PlacementKey, TargetKey};

use super::Share;
use crate::Controller;
use crate::queue::Work;

/// The annotation of a binding that names the term of the leader that last wrote it.
pub(super) const TERM_ANNOTATION: &str = "berth.dev/term";

/// What an earlier leader was to deliver to a target.
#[derive(Debug)]
pub(super) enum Inherited {
    Nothing,
    Share { replicas: u32, revision: String, is_shrinking: bool },
}

impl Share {
    /// Whether an earlier leader's write of the first part may still land.
    pub(super) fn needs_fence(&self, term: Option<i64>) -> bool {
        let Some(first) = self.first().filter(|first| first.term != term) else { return false };
        let spec = &first.binding.spec;
        match &self.inherited {
            None => false,
            Some(Inherited::Nothing) => !spec.is_ending(),
            Some(Inherited::Share { replicas, revision, is_shrinking }) => {
                *is_shrinking
                    || spec.is_ending()
                    || (spec.replicas, &spec.revision) != (replicas.cast_signed(), revision)
            }
        }
    }
}

impl Controller {
    /// Whether the decision that is to be stored changes a delivery whose binding is being written.
    pub(crate) fn overtakes_a_binding(&self, key: &PlacementKey) -> bool {
        self.records.get(key).is_some_and(|record| {
            let mut changing = record.shares.keys().filter(|target| record.is_changing(target));
            changing.any(|target| self.calls.is_busy(&Work::Binding(key.clone(), target.clone())))
        })
    }

    /// Whether to hold back what an earlier leader was to deliver. Its decision may have landed late, in room that is taken.
    pub(super) fn is_unbacked(&self, key: &PlacementKey, delivery: &Delivery) -> bool {
        let Some(share) = self.records.share(key, &delivery.target) else { return false };
        let is_inherited = matches!(&share.inherited, Some(Inherited::Share { replicas, revision, .. })
            if (*replicas, revision) == (delivery.replicas, &delivery.revision));
        let bound = share.first().map(|first| &first.binding.spec).filter(|it| !it.is_ending());
        let may_grow = bound.is_none_or(|it| {
            it.revision != delivery.revision || it.replicas < delivery.replicas.cast_signed()
        });
        is_inherited && may_grow && !self.planner.has_room_for_deliveries(&delivery.target)
    }

    /// Notes what the earlier leader was to deliver for a placement.
    pub(crate) fn inherit(&mut self, key: &PlacementKey) {
        let Some(decision) = self.records.get(key).and_then(|it| it.on_hub.clone()) else { return };
        let shrinking = decision.shrinking();
        let status =
            self.records.get(key).and_then(|it| it.placement.as_ref()?.status.decision.as_ref());
        let ready: BTreeSet<TargetKey> =
            (status.iter().flat_map(|it| it.clusters.iter().chain(&it.leaving)))
                .filter(|it| it.ready_replicas > 0)
                .map(|it| TargetKey::new(&it.workspace, &it.cluster_name))
                .collect();
        for target in decision.targets.keys() {
            let inherited =
                decision.deliveries.get(target).map_or(Inherited::Nothing, |it| Inherited::Share {
                    replicas: it.replicas,
                    revision: it.revision.clone(),
                    is_shrinking: shrinking.contains(target),
                });
            let share = self.records.open_share(key, target);
            share.was_ready = share.first().is_none() && ready.contains(target);
            share.inherited = Some(inherited);
        }
    }

    /// Writes a share's binding as it is, if that is needed, and says whether the share has to wait.
    pub(super) fn fence(&mut self, work: &Work, key: &PlacementKey, target: &TargetKey) -> bool {
        let share = self.records.share(key, target).filter(|it| it.needs_fence(self.term));
        let Some(spec) = share.and_then(|it| Some(it.first()?.spec())) else { return false };
        if self.sees(&target.workspace, |sight| sight.provider) {
            self.store_part(work, key, target, spec);
        }
        true
    }
}
