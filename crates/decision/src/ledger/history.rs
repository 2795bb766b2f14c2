//! What a decision remembers of the past. None of it refers to a row of the fleet.

use std::sync::Arc;

use berth_placement_api::{
    JobRuns, PlacementDecisionSpec, Replacement, RolloutProgress, Selection,
};

/// The fields of the same names in a [`PlacementDecisionSpec`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct History {
    pub(crate) selection: Option<Arc<Selection>>,
    pub(crate) rollout: Option<RolloutProgress>,
    pub(crate) replacement: Option<Replacement>,
    pub(crate) jobs: Option<JobRuns>,
    pub(crate) acknowledged: Option<String>,
    pub(crate) orphaned: bool,
    pub(crate) previous_uids: Vec<String>,
}

impl History {
    pub(super) const NONE: Self = Self {
        selection: None,
        rollout: None,
        replacement: None,
        jobs: None,
        acknowledged: None,
        orphaned: false,
        previous_uids: Vec::new(),
    };

    pub(super) fn read(spec: &PlacementDecisionSpec) -> Self {
        Self {
            selection: spec.selection.clone().map(Arc::new),
            rollout: spec.rollout.clone(),
            replacement: spec.replacement.clone(),
            jobs: spec.jobs.clone(),
            acknowledged: spec.acknowledged.clone(),
            orphaned: spec.orphaned,
            previous_uids: spec.previous_uids.clone(),
        }
    }

    pub(super) fn write(&self, spec: &mut PlacementDecisionSpec) {
        let Self { selection, rollout, replacement, jobs, acknowledged, orphaned, previous_uids } =
            self.clone();
        spec.selection = selection.map(Arc::unwrap_or_clone);
        (spec.rollout, spec.replacement, spec.jobs) = (rollout, replacement, jobs);
        (spec.acknowledged, spec.orphaned, spec.previous_uids) =
            (acknowledged, orphaned, previous_uids);
    }
}
