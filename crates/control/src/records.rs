//! What is known of each placement: the object, its decision, and its bindings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_placement_api::{
    DeletionPolicy, Object, ObjectMeta, PlacementKey, PlacementRef, TargetKey, Timestamp,
    WorkloadPlacementStatus,
};
use foldhash::HashMap;

use crate::binder::Share;
use crate::queue::Work;
use crate::scheduler::{Decision, Writing};
use crate::sorted::SortedMap;
use crate::{Address, Controller};

#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub(crate) struct Record {
    pub(crate) placement: Option<Placement>,
    /// The decision that the Planner takes to be stored. The binder follows this one.
    pub(crate) decision: Option<Arc<Decision>>,
    /// The decision that the hub is known to hold. It differs while somebody else's write is dealt with.
    pub(crate) on_hub: Option<Arc<Decision>>,
    /// Whether a binding was left as it is because those two differed.
    pub(crate) has_idle_bindings: bool,
    pub(crate) writing: Option<Writing>,
    /// Why the hub refused the last decision.
    pub(crate) refusal: Option<String>,
    /// The targets that the decision names, or that have a binding.
    pub(crate) shares: SortedMap<TargetKey, Box<Share>>,
    /// Whether the placement is proven gone, or is being deleted.
    pub(crate) is_gone: bool,
    /// Whether it went with its CRD, which is no order to remove anything.
    pub(crate) is_orphaned: bool,
    /// Whether the hub has refused to store again the orphaned decision that was deleted.
    pub(crate) is_deletion_void: bool,
}

/// What is known of the WorkloadPlacement CRD.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) enum PlacementCrd {
    /// As on kcp, which has none.
    #[default]
    Unknown,
    /// With its uid.
    Present(String),
    /// It is being deleted or is missing, which takes every placement with it.
    Gone,
}

impl PlacementCrd {
    pub(crate) fn is_gone(&self) -> bool {
        *self == Self::Gone
    }

    pub(crate) fn uid(&self) -> Option<&str> {
        if let Self::Present(uid) = self { Some(uid) } else { None }
    }

    /// Whether the CRD that had this uid has been deleted.
    pub(crate) fn has_replaced(&self, uid: Option<&str>) -> bool {
        self.is_gone() || self.uid().zip(uid).is_some_and(|(now, then)| now != then)
    }
}

#[derive(Debug)]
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
    /// Whether the Planner has been given it.
    pub(crate) is_fed: bool,
}

impl Record {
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

    pub(crate) fn has_finalizer(&self) -> bool {
        self.finalizers.iter().any(|it| it == berth_placement_api::names::FINALIZER)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Records {
    pub(crate) by_key: BTreeMap<PlacementKey, Record>,
    holders: HashMap<TargetKey, BTreeSet<PlacementKey>>,
    /// The work that looks after each decision, binding and copy.
    owners: HashMap<Address, Work>,
}

impl Records {
    pub(crate) fn get(&self, key: &PlacementKey) -> Option<&Record> {
        self.by_key.get(key)
    }

    pub(crate) fn get_mut(&mut self, key: &PlacementKey) -> Option<&mut Record> {
        self.by_key.get_mut(key)
    }

    pub(crate) fn open(&mut self, key: &PlacementKey) -> &mut Record {
        self.by_key.entry(key.clone()).or_default()
    }

    pub(crate) fn share(&self, key: &PlacementKey, target: &TargetKey) -> Option<&Share> {
        self.get(key)?.shares.get(target).map(Box::as_ref)
    }

    pub(crate) fn open_share(&mut self, key: &PlacementKey, target: &TargetKey) -> &mut Share {
        self.holders.entry(target.clone()).or_default().insert(key.clone());
        self.open(key).shares.open(target.clone())
    }

    pub(crate) fn close_share(&mut self, key: &PlacementKey, target: &TargetKey) {
        self.get_mut(key).map(|record| record.shares.remove(target));
        if self.holders.get_mut(target).is_some_and(|all| all.remove(key) && all.is_empty()) {
            self.holders.remove(target);
        }
    }

    pub(crate) fn holders(&self, target: &TargetKey) -> Vec<PlacementKey> {
        self.holders.get(target).into_iter().flatten().cloned().collect()
    }

    pub(crate) fn held_targets(&self) -> BTreeSet<TargetKey> {
        self.holders.keys().cloned().collect()
    }

    pub(crate) fn owner(&self, address: &Address) -> Option<&Work> {
        self.owners.get(address)
    }

    /// Notes who looks after an object, and returns who did.
    pub(crate) fn set_owner(&mut self, address: &Address, work: Option<Work>) -> Option<Work> {
        match work {
            Some(work) => self.owners.insert(address.clone(), work),
            None => self.owners.remove(address),
        }
    }

    /// Whether this work stores a decision that the hub has refused, and that is handed out anew each time.
    pub(crate) fn is_refused(&self, work: &Work) -> bool {
        matches!(work, Work::Decision(key) if self.get(key).is_some_and(|it| it.refusal.is_some()))
    }
}

impl Controller {
    /// Forgets a placement of which nothing is left.
    pub(crate) fn tidy(&mut self, key: &PlacementKey) {
        if self.is_revision_abandoned(key) {
            self.queue_if_leading(Work::Revision(key.clone()));
        }
        let is_empty = self.records.get(key).is_some_and(|record| {
            let decided = record.decision.is_some() || record.on_hub.is_some();
            record.placement.is_none()
                && !decided
                && record.writing.is_none()
                && record.shares.is_empty()
        });
        let work = Work::Decision(key.clone());
        if is_empty && !self.calls.is_busy(&work) && self.publisher.outlets_of(key).next().is_none()
        {
            self.records.by_key.remove(key);
            self.doubts.remove(&Address::of_placement(key));
            self.queue.forgive(&work);
        }
    }
}
