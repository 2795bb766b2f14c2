//! What is known of each placement: the object, and its decision.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_placement_api::{
    AllocatedShare, DeletionPolicy, Object, ObjectMeta, PlacementKey, PlacementRef, TargetKey,
    Timestamp, WorkloadPlacementStatus, WorkspacePath,
};

use crate::decision::{Decision, PendingDecision};
use crate::definition::PlacementCrd;
use crate::store::Work;

#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub(crate) struct Record {
    pub(crate) placement: Option<Placement>,
    /// The decision that the Planner takes to be stored. The allocator follows this one.
    pub(crate) decision: Option<Arc<Decision>>,
    /// The decision that the hub is known to hold. It differs while somebody else's write is dealt with.
    pub(crate) on_hub: Option<Arc<Decision>>,
    /// Whether it has lost its decision, and what runs of it is not known yet.
    pub(crate) awaits_allocations: bool,
    /// Whether the Planner gets it only once it has its finalizer.
    pub(crate) awaits_finalizer: bool,
    pub(crate) writing: Option<PendingDecision>,
    /// Why the hub refused the last decision.
    pub(crate) refusal: Option<String>,
    /// Whether the placement is proven gone, or is being deleted.
    pub(crate) is_gone: bool,
    /// Whether it went with its CRD or vanished, which is no order to remove anything.
    pub(crate) is_orphaned: bool,
}

#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub(crate) struct Placement {
    /// As the Planner gets it: without the status, and without the metadata that every write changes.
    pub(crate) object: Object,
    pub(crate) finalizers: Vec<String>,
    /// When it was first seen to be deleted.
    pub(crate) deleted_at: Option<Timestamp>,
    /// Whether it was seen to be deleted with `--cascade=orphan`. The garbage collector soon removes the sign of that.
    pub(crate) orphans_dependents: bool,
    pub(crate) status: WorkloadPlacementStatus,
    /// The status that the one under way replaces, for the events that follow from the change.
    pub(crate) replaced_status: Option<Box<WorkloadPlacementStatus>>,
    /// Whether this controller has looked for holds that an earlier one wrote, and may not have announced.
    pub(crate) are_holds_announced: bool,
    /// Until then, a status that only shows its clusters' progress is not written.
    pub(crate) quiet_until: Option<Timestamp>,
    /// Whether the Planner has been given it.
    pub(crate) is_fed: bool,
    /// Of one that is being deleted: whether the Planner has been told what it selects.
    pub(crate) is_selection_told: bool,
}

impl Record {
    /// Whether it went with its CRD, and its decision does not say so yet.
    pub(crate) fn awaits_orphan_mark(&self) -> bool {
        self.is_orphaned && self.decision.as_ref().is_some_and(|it| !it.is_orphaned)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.placement.is_none()
            && self.decision.is_none()
            && self.on_hub.is_none()
            && self.writing.is_none()
    }

    /// Whether the hub holds the decision that the Planner takes to be stored.
    pub(crate) fn is_in_step(&self) -> bool {
        Decision::are_same(self.decision.as_deref(), self.on_hub.as_deref())
    }

    /// Whether its decision names a target.
    pub(crate) fn names(&self, target: &TargetKey) -> bool {
        self.decision.as_ref().is_some_and(|it| it.targets.contains_key(target))
    }

    /// Whether the decision that is being stored changes what a target is to run.
    pub(crate) fn is_changing(&self, target: &TargetKey) -> bool {
        self.writing.as_ref().is_some_and(|writing| {
            let [new, old] =
                [&writing.decision, &self.decision].map(|it| it.as_ref()?.deliveries.get(target));
            new != old
        })
    }

    /// Whether its decision has a share for its own, or has inherited it from a placement that nobody deleted.
    pub(crate) fn owns(&self, share: &AllocatedShare, crd: &PlacementCrd) -> bool {
        self.decision.as_ref().is_some_and(|decision| {
            let live = self.placement.as_ref().filter(|it| it.deleted_at.is_none());
            let is_current = live.is_some_and(|it| it.uid() == decision.placement.uid.as_deref());
            let inherits = *crd == PlacementCrd::Exported && (is_current || decision.is_orphaned);
            // After a move to a new kcp, the syncers' reports name the old logical clusters.
            let is_same_tenant = share.unverified
                || decision.logical_cluster.as_ref().is_none_or(|it| *it == share.tenant);
            decision.owns(share, crd) || (inherits && is_same_tenant && !share.is_ending())
        })
    }

    /// Whether a share runs on, and its placement has gone with no deletion.
    pub(crate) fn has_left(&self, share: &AllocatedShare, crd: &PlacementCrd) -> bool {
        let has_vanished = *crd == PlacementCrd::Exported
            && !self.is_gone
            && (self.is_orphaned || self.is_other_than(&share.placement_ref));
        crd.left(share) || (has_vanished && !share.is_ending())
    }

    /// Whether a share is not ending, and is this very placement's or one that it may yet take up.
    pub(crate) fn is_running_as(&self, share: &AllocatedShare, crd: &PlacementCrd) -> bool {
        let decided = self.decision.as_ref().map(|it| it.placement.uid.as_deref());
        let uid = decided.or_else(|| self.placement.as_ref().map(Placement::uid));
        let may_take_up = decided.is_none() && (share.unverified || self.has_left(share, crd));
        (uid == Some(share.placement_ref.uid.as_deref()) || may_take_up) && !share.is_ending()
    }

    /// Whether a later placement is known to have taken the name of this one.
    pub(crate) fn is_other_than(&self, earlier: &PlacementRef) -> bool {
        self.placement.as_ref().is_some_and(|it| it.is_fed && it.uid() != earlier.uid.as_deref())
    }
}

impl Placement {
    pub(crate) fn metadata(&self) -> Option<&ObjectMeta> {
        self.object.header().map(|(_, metadata)| metadata)
    }

    pub(crate) fn uid(&self) -> Option<&str> {
        self.metadata()?.uid.as_deref()
    }

    pub(crate) fn spec(&self) -> Option<&berth_placement_api::WorkloadPlacementSpec> {
        if let Object::WorkloadPlacement(it) = &self.object { Some(&it.spec) } else { None }
    }

    /// What its deletion does to its workloads, if that can be told.
    pub(crate) fn deletion_policy(&self) -> Option<DeletionPolicy> {
        self.orphans_dependents
            .then_some(DeletionPolicy::Orphan)
            .or(self.spec().map(|it| it.deletion_policy))
    }

    /// Whether it has workloads or copies to remove, and nothing holds it back for that yet.
    pub(crate) fn needs_finalizer(&self) -> bool {
        let selects =
            self.spec().is_some_and(|spec| !spec.only_decides() || !spec.publish.is_empty());
        selects && self.deleted_at.is_none() && !self.has_finalizer()
    }

    pub(crate) fn has_finalizer(&self) -> bool {
        self.finalizers.iter().any(|it| it == berth_placement_api::names::FINALIZER)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Records {
    pub(crate) by_key: BTreeMap<PlacementKey, Box<Record>>,
    pub(crate) placement_crd: PlacementCrd,
    /// How many decisions are handed out and not settled.
    pub(crate) deciding: usize,
}

impl Records {
    pub(crate) fn get(&self, key: &PlacementKey) -> Option<&Record> {
        self.by_key.get(key).map(Box::as_ref)
    }

    pub(crate) fn get_mut(&mut self, key: &PlacementKey) -> Option<&mut Record> {
        self.by_key.get_mut(key).map(Box::as_mut)
    }

    pub(crate) fn open(&mut self, key: &PlacementKey) -> &mut Record {
        self.by_key.entry(key.clone()).or_default()
    }

    /// The uid of the CRD under which a placement exists, unless it is being deleted.
    pub(crate) fn definition_of(&self, key: &PlacementKey) -> Option<String> {
        self.get(key)?.placement.as_ref().filter(|it| it.deleted_at.is_none())?;
        self.placement_crd.uid().map(str::to_owned)
    }

    /// Whether the hub's decision is for a placement that its CRD took with it, as a late write's can be.
    pub(crate) fn went_with_crd(&self, key: &PlacementKey) -> bool {
        let Some((record, decision)) = self.get(key).and_then(|it| Some((it, it.on_hub.as_ref()?)))
        else {
            return false;
        };
        let definition = decision.definition_uid.as_deref();
        definition.is_some()
            && self.placement_crd.took(definition)
            && record.placement.as_ref().is_none_or(|it| {
                it.deleted_at.is_some() || it.uid() != decision.placement.uid.as_deref()
            })
    }

    pub(crate) fn placements_in(
        &self,
        path: &WorkspacePath,
    ) -> impl Iterator<Item = &PlacementKey> {
        let from = self.by_key.range(PlacementKey::new(path, "", "")..);
        from.map(|(key, _)| key).take_while(move |key| key.workspace == *path)
    }

    /// The latest term in which a stored decision was written.
    pub(crate) fn last_term(&self) -> i64 {
        self.by_key.values().filter_map(|it| it.on_hub.as_ref()?.term).max().unwrap_or(0)
    }

    /// Whether this work stores a decision that the hub has refused, and that is handed out anew each time.
    pub(crate) fn is_refused(&self, work: &Work) -> bool {
        matches!(work, Work::Decision(key) if self.get(key).is_some_and(|it| it.refusal.is_some()))
    }
}
