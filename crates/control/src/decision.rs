//! A stored decision, in the form in which the controller keeps it.

use std::sync::Arc;

use berth_decision::Ticket;
use berth_placement_api::{
    AllocatedShare, Delivery, HoldReason, JobRuns, PlacementDecision, PlacementDecisionSpec,
    PlacementRef, RolloutProgress, Selection, TargetKey, WorkspacePath,
};

use crate::definition::PlacementCrd;
use crate::sorted::SortedMap;
use crate::{Address, as_text};

/// A decision, as far as the allocator needs it.
#[derive(Debug)]
pub(crate) struct Decision {
    pub(crate) placement: PlacementRef,
    pub(crate) deliveries: SortedMap<TargetKey, Delivery>,
    /// The replicas that another tool is to run now, on each target that gets no manifests from berth.
    pub(crate) listed: SortedMap<TargetKey, u32>,
    /// Every target that it names, with its uid.
    pub(crate) targets: SortedMap<TargetKey, Option<String>>,
    /// Those from which all is to be removed.
    withdrawn: SortedMap<TargetKey, ()>,
    /// Those that it is leaving.
    leaving: SortedMap<TargetKey, ()>,
    /// Those whose shares give no resources yet, as in a decision that was rebuilt from a status.
    without_size: SortedMap<TargetKey, ()>,
    pub(crate) jobs: Option<Box<JobRuns>>,
    pub(crate) selection: Option<Box<Selection>>,
    pub(crate) rollout: Option<Box<RolloutProgress>>,
    pub(crate) is_orphaned: bool,
    /// Whether its placement was deleted in favour of another.
    pub(crate) has_successor: bool,
    /// Whether it last gave up objects that went with the Workload CRD. Nobody has deleted those.
    pub(crate) has_lost_manifests: bool,
    pub(crate) definition_uid: Option<String>,
    pub(crate) logical_cluster: Option<String>,
    /// The placements from which it was taken over.
    previous_uids: Box<[String]>,
    pub(crate) term: Option<i64>,
    /// As JSON, which takes a fraction of the memory.
    pub(crate) spec: Box<str>,
}

/// A change that the Planner has handed out.
#[derive(Debug)]
pub(crate) struct PendingDecision {
    pub(crate) ticket: Ticket,
    /// `None` deletes the decision.
    pub(crate) decision: Option<Arc<Decision>>,
    pub(crate) is_sent: bool,
    /// Whether it counts against the number of decisions under way. One that is stuck must not stop the others.
    pub(crate) is_counted: bool,
}

fn listed(spec: &PlacementDecisionSpec) -> impl Iterator<Item = (TargetKey, u32)> {
    let passing = |index| {
        let interim = spec.interim_at(index)?;
        (interim.revision.is_none() && !interim.withdrawn).then_some(interim.replicas)
    };
    let staying = spec.clusters.iter().filter(|it| it.revision.is_none()).map(move |it| {
        (&it.workspace, &it.cluster_name, it.interim.map_or(Some(it.replicas), passing))
    });
    let leaving =
        spec.leaving.iter().map(move |it| (&it.workspace, &it.cluster_name, passing(it.interim)));
    staying.chain(leaving).filter_map(|(workspace, name, replicas)| {
        Some((TargetKey::new(workspace, name), replicas?.unsigned_abs()))
    })
}

impl Decision {
    pub(crate) fn new(spec: &PlacementDecisionSpec) -> Self {
        let without_size =
            spec.clusters.iter().filter(|it| it.resources.is_none() && it.interim.is_none());
        // Ended Jobs reserve nothing, and a placement that is renamed takes them over.
        let leaving = spec
            .leaving
            .iter()
            .filter(|it| spec.interim_at(it.interim).is_none_or(|it| it.until.is_none()));
        Self {
            placement: spec.placement_ref.clone().unwrap_or_default(),
            deliveries: spec.deliveries().into_iter().map(|it| (it.target.clone(), it)).collect(),
            listed: listed(spec).collect(),
            targets: spec.targets().into_iter().collect(),
            jobs: spec.jobs.clone().map(Box::new),
            selection: spec.selection.clone().map(Box::new),
            rollout: spec.rollout.clone().map(Box::new),
            is_orphaned: spec.orphaned,
            has_successor: spec.has_successor,
            has_lost_manifests: spec.acknowledged.as_deref().and_then(HoldReason::acknowledged_by)
                == Some(HoldReason::ManifestsLost),
            definition_uid: spec.definition_uid.clone(),
            logical_cluster: spec.logical_cluster.clone(),
            previous_uids: spec.previous_uids.as_slice().into(),
            term: spec.term,
            withdrawn: spec.withdrawn().map(|target| (target, ())).collect(),
            leaving: leaving
                .map(|it| (TargetKey::new(&it.workspace, &it.cluster_name), ()))
                .collect(),
            without_size: without_size
                .map(|it| (TargetKey::new(&it.workspace, &it.cluster_name), ()))
                .collect(),
            spec: as_text(spec),
        }
    }

    /// Whether a share is the decision's own, or was left to it by a placement that went with its CRD.
    pub(crate) fn owns(&self, share: &AllocatedShare, crd: &PlacementCrd) -> bool {
        let placement = &share.placement_ref;
        let is_inherited = crd.left(share) && (self.definition_uid.is_some() || self.is_orphaned);
        is_inherited
            || placement.uid == self.placement.uid
            || placement.uid.as_ref().is_some_and(|uid| self.previous_uids.contains(uid))
    }

    pub(crate) fn withdraws(&self, target: &TargetKey) -> bool {
        self.withdrawn.contains_key(target)
    }

    /// Whether a target that runs nothing of it may be given its delivery.
    pub(crate) fn may_start_on(&self, target: &TargetKey) -> bool {
        self.has_size_on(target) && !self.leaving.contains_key(target)
    }

    pub(crate) fn has_size_on(&self, target: &TargetKey) -> bool {
        !self.without_size.contains_key(target)
    }

    pub(crate) fn are_same(a: Option<&Self>, b: Option<&Self>) -> bool {
        a.map(|it| &it.spec) == b.map(|it| &it.spec)
    }

    pub(crate) fn spec(&self) -> PlacementDecisionSpec {
        serde_json::from_str(&self.spec).unwrap_or_default()
    }

    /// The same, marked to outlast its placement. From then on only the mark says so, and removing that is an order.
    pub(crate) fn orphaned(&self, term: Option<i64>) -> Self {
        let mut spec = self.spec();
        (spec.orphaned, spec.definition_uid, spec.term) = (true, None, term);
        // Or its release would orphan it again.
        spec.has_successor = false;
        Self::new(&spec)
    }

    /// The same without its shares on the targets of some providers.
    pub(crate) fn without(
        &self,
        is_out: impl Fn(&WorkspacePath) -> bool,
        term: Option<i64>,
    ) -> Self {
        let mut spec = self.spec();
        spec.clusters.retain(|it| !is_out(&it.workspace));
        spec.leaving.retain(|it| !is_out(&it.workspace));
        spec.term = term;
        Self::new(&spec)
    }

    pub(crate) fn object(&self, address: &Address) -> PlacementDecision {
        let mut decision = PlacementDecision::new(&address.name, self.spec());
        decision.metadata.namespace = Some(address.namespace.clone());
        decision
    }
}
