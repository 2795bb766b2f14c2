//! A stored decision, in the form in which the controller keeps it.

use std::collections::BTreeSet;

use berth_placement_api::{
    Delivery, JobRuns, PlacementDecision, PlacementDecisionSpec, PlacementRef, TargetKey,
};

use crate::sorted::SortedMap;
use crate::{Address, as_text};

/// A decision, as far as the binder needs it.
#[derive(Debug)]
pub(crate) struct Decision {
    pub(crate) placement: PlacementRef,
    pub(crate) deliveries: SortedMap<TargetKey, Delivery>,
    /// Every target that it names, with its uid.
    pub(crate) targets: SortedMap<TargetKey, Option<String>>,
    pub(crate) jobs: Option<Box<JobRuns>>,
    pub(crate) is_orphaned: bool,
    /// Whether its Jobs have ended everywhere.
    pub(crate) has_ended: bool,
    /// The placements from which it was taken over.
    previous_uids: Box<[String]>,
    pub(super) term: Option<i64>,
    pub(super) sequence: Option<i64>,
    /// As JSON, which takes a fraction of the memory.
    pub(super) spec: Box<str>,
}

impl Decision {
    pub(super) fn new(spec: &PlacementDecisionSpec) -> Self {
        Self {
            placement: spec.placement_ref.clone().unwrap_or_default(),
            deliveries: spec.deliveries().into_iter().map(|it| (it.target.clone(), it)).collect(),
            targets: spec.targets().into_iter().collect(),
            jobs: spec.jobs.clone().map(Box::new),
            is_orphaned: spec.orphaned,
            has_ended: spec.completed.is_some(),
            previous_uids: spec.previous_uids.as_slice().into(),
            term: spec.term,
            sequence: spec.sequence,
            spec: as_text(spec),
        }
    }

    /// Whether what was delivered for this placement is the decision's own.
    pub(crate) fn owns(&self, placement: &PlacementRef) -> bool {
        placement.uid == self.placement.uid
            || placement.uid.as_ref().is_some_and(|uid| self.previous_uids.contains(uid))
    }

    /// The targets that may still run more replicas, or another revision, than they are given.
    pub(crate) fn shrinking(&self) -> BTreeSet<TargetKey> {
        let spec = self.spec();
        let staying = spec.clusters.iter().map(|it| (&it.workspace, &it.cluster_name, it.interim));
        let leaving =
            spec.leaving.iter().map(|it| (&it.workspace, &it.cluster_name, Some(it.interim)));
        let shrinking = staying.chain(leaving).filter(|(.., index)| {
            index.and_then(|it| spec.interim_at(it)).is_some_and(|it| it.sized_for > 0 || it.mixed)
        });
        shrinking.map(|(workspace, name, _)| TargetKey::new(workspace, name)).collect()
    }

    pub(crate) fn spec(&self) -> PlacementDecisionSpec {
        serde_json::from_str(&self.spec).unwrap_or_default()
    }

    pub(super) fn object(&self, address: &Address) -> PlacementDecision {
        let mut decision = PlacementDecision::new(&address.name, self.spec());
        decision.metadata.namespace = Some(address.namespace.clone());
        decision
    }
}
