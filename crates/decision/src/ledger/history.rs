//! What a decision remembers of the past. None of it refers to a row of the fleet.

use std::sync::Arc;

use berth_placement_api::{
    JobRuns, ManifestRef, PlacementDecisionSpec, Replacement, RolloutProgress, Selection,
};

/// The fields of the same names in a [`PlacementDecisionSpec`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct History {
    pub(crate) selection: Option<Arc<Selection>>,
    pub(crate) workloads: Vec<ManifestRef>,
    pub(crate) released_workloads: Vec<ManifestRef>,
    pub(crate) has_successor: bool,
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
        workloads: Vec::new(),
        released_workloads: Vec::new(),
        has_successor: false,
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
            workloads: spec.workloads.clone(),
            released_workloads: spec.released_workloads.clone(),
            has_successor: spec.has_successor,
            rollout: spec.rollout.clone(),
            replacement: spec.replacement.clone(),
            jobs: spec.jobs.clone(),
            acknowledged: spec.acknowledged.clone(),
            orphaned: spec.orphaned,
            previous_uids: spec.previous_uids.clone(),
        }
    }

    pub(super) fn write(&self, spec: &mut PlacementDecisionSpec) {
        let own = self.clone();
        spec.selection = own.selection.map(Arc::unwrap_or_clone);
        (spec.workloads, spec.released_workloads) = (own.workloads, own.released_workloads);
        (spec.rollout, spec.replacement, spec.jobs) = (own.rollout, own.replacement, own.jobs);
        (spec.acknowledged, spec.previous_uids) = (own.acknowledged, own.previous_uids);
        (spec.has_successor, spec.orphaned) = (own.has_successor, own.orphaned);
    }
}
