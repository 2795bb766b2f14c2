//! What the bindings say, for the Planner.

use berth_decision::{Health, Observed, Running};
use berth_placement_api::conditions::{COMPLETED, FAILED, READY, holds};
use berth_placement_api::{
    ObjectState, PlacementBinding, PlacementBindingSpec, PlacementKey, TargetKey,
};

use crate::Controller;
use crate::queue::Work;

impl Controller {
    /// Tells the Planner what runs of a placement on a target.
    pub(crate) fn observe(&mut self, key: &PlacementKey, target: &TargetKey) {
        let Some(share) = self.records.share(key, target).filter(|_| self.term.is_some()) else {
            return;
        };
        let is_known = self.sees(&target.workspace, |sight| sight.provider)
            && !self.calls.is_busy(&Work::Binding(key.clone(), target.clone()));
        let decision = self.records.get(key).and_then(|it| it.decision.as_ref());
        let is_delivered = decision.is_some_and(|it| it.deliveries.get(target).is_some());
        let observed = match share.first() {
            _ if !is_known => Observed::Unknown,
            Some(_) if share.needs_fence(self.term) => Observed::Unknown,
            _ if share.is_held() => share.last_spec().map_or(Observed::Unknown, out_of_reach),
            // A binding that has vanished says nothing about its pods.
            None => match share.last_spec() {
                None if share.was_ready && is_delivered => Observed::Unknown,
                None => Observed::Absent,
                Some(spec) if share.obstacle.is_some() => out_of_reach(spec),
                Some(_) => Observed::Unknown,
            },
            Some(_) => self.reported(key, target).map_or(Observed::Unknown, running),
        };
        self.planner.observe(key, target, observed);
    }

    /// A share's binding, if it is this placement's, is not withdrawn, and has been answered.
    pub(crate) fn reported(
        &self,
        key: &PlacementKey,
        target: &TargetKey,
    ) -> Option<&PlacementBinding> {
        let record = self.records.get(key)?;
        let binding = &record.shares.get(target)?.first()?.binding;
        let is_own = record.decision.as_ref()?.placement.uid == binding.spec.placement_ref.uid;
        Some(binding).filter(|it| is_own && it.is_reported() && !it.spec.is_ending())
    }
}

/// A share that its syncer cannot answer for. It keeps its capacity, counts as unready, and may get a new revision.
fn out_of_reach(spec: &PlacementBindingSpec) -> Observed {
    if spec.is_ending() {
        return Observed::Unknown;
    }
    let mut running = Running::default();
    running.revision = spec.revision.as_str().into();
    running.given = spec.replicas.max(0).unsigned_abs();
    running.present = running.given;
    Observed::Running(running)
}

fn running(PlacementBinding { spec, status, .. }: &PlacementBinding) -> Observed {
    let count = |count: i32| count.max(0).unsigned_abs();
    let fails = |state| matches!(state, ObjectState::Failing | ObjectState::Refused);
    let mut running = Running::default();
    running.revision = spec.revision.as_str().into();
    running.given = count(spec.replicas);
    running.present = count(status.replicas);
    running.ready = count(status.ready_replicas);
    running.unschedulable = count(status.unschedulable_replicas);
    running.was_ready = status.ready_revision.as_ref() == Some(&spec.revision);
    running.completions = spec.completions.map(count);
    running.health = if holds(&status.conditions, COMPLETED) {
        Health::Completed
    } else if holds(&status.conditions, FAILED) {
        Health::Failed
    } else if holds(&status.conditions, READY) {
        Health::Ready
    } else if status.objects.iter().any(|object| fails(object.state)) {
        Health::Failing
    } else {
        Health::Progressing
    };
    Observed::Running(running)
}
