//! The targets, laid out so that a decision is a few passes over flat arrays.

mod account;
mod capacity;
mod changes;
mod column;
mod index;
mod labels;
mod latency;
mod names;
mod nodes;
mod posting;

use std::sync::{Arc, OnceLock};

use berth_placement_api::matching::labels_of;
use berth_placement_api::{LabelSelector, SyncTarget, TargetKey, WorkspacePath};
use foldhash::HashMap;

pub(crate) use self::account::UNLIMITED;
pub use self::account::Usage;
pub(crate) use self::capacity::Capacity;
use self::index::Index;
use self::labels::LabelIndex;
pub(crate) use self::labels::{NO_DOMAIN, Topology};
pub(crate) use self::names::NameOrder;
pub(crate) use self::nodes::Nodes;
pub(crate) use self::posting::Posting;
use crate::rank::Leaderboards;
use crate::{Share, Slot, TargetSet};

/// The targets, indexed, with what is reserved on each.
///
/// A slot can be empty, because a share may be known before its target is, and may outlive it.
/// Methods that take a slot panic on one of another fleet.
#[derive(Clone, Debug, Default)]
pub struct Fleet {
    keys: Vec<TargetKey>,
    targets: Vec<Option<Arc<SyncTarget>>>,
    nodes: Vec<Option<Nodes>>,
    by_key: HashMap<TargetKey, Slot>,
    by_workspace: HashMap<WorkspacePath, Posting>,
    /// Built when first needed, so that loading a fleet sorts it once.
    name_order: OnceLock<NameOrder>,
    all: TargetSet,
    labels: LabelIndex,
    pub(crate) index: Index,
    pub(crate) capacity: Capacity,
    pub(crate) leaderboards: Leaderboards,
}

impl Fleet {
    /// Sets memory aside for so many more slots, which makes adding them quicker.
    pub fn preallocate(&mut self, slots: usize) {
        self.keys.reserve(slots);
        self.targets.reserve(slots);
        self.nodes.reserve(slots);
        self.by_key.reserve(slots);
        self.capacity.preallocate(slots);
    }

    /// The slot of this key, which is made, empty, if there is none.
    pub fn slot_for(&mut self, key: &TargetKey) -> Slot {
        self.slot(key).unwrap_or_else(|| {
            let slot = Slot::new(self.keys.len());
            self.by_key.insert(key.clone(), slot);
            self.keys.push(key.clone());
            self.targets.push(None);
            self.nodes.push(None);
            self.capacity.make_room_for(slot);
            // The positions of the names shift.
            self.capacity.changes.note_all();
            self.name_order.get_mut().into_iter().for_each(|order| order.add_last(&self.keys));
            slot
        })
    }

    /// Puts a valid target in a slot, or empties it, and returns what was there. Reservations stay.
    pub fn set(&mut self, slot: Slot, target: Option<Arc<SyncTarget>>) -> Option<Arc<SyncTarget>> {
        let before = self.targets[slot.index()].take();
        if let Some(before) = &before {
            self.labels.remove(slot, labels_of(&before.metadata));
            self.index.mark(slot, before, false);
        }
        match &target {
            Some(target) => {
                self.labels.add(slot, labels_of(&target.metadata));
                self.index.mark(slot, target, true);
                self.capacity.set(slot, target);
            }
            None => self.capacity.set(slot, &SyncTarget::default()),
        }
        let workspace = self.keys[slot.index()].workspace.clone();
        self.by_workspace.entry(workspace).or_default().set(slot, target.is_some());
        self.all.set(slot, target.is_some());
        self.nodes[slot.index()] = target.as_ref().and_then(Nodes::of);
        self.targets[slot.index()] = target;
        before
    }

    /// Counts a share against its target, whether or not it fits.
    pub fn reserve(&mut self, share: &Share) {
        self.capacity.book::<1>(share);
    }

    /// Stops counting a share that was reserved.
    pub fn release(&mut self, share: &Share) {
        self.capacity.book::<-1>(share);
    }

    /// The slot of this key, if it has one.
    pub fn slot(&self, key: &TargetKey) -> Option<Slot> {
        self.by_key.get(key).copied()
    }

    /// Every slot, the empty ones too.
    pub fn slots(&self) -> impl ExactSizeIterator<Item = Slot> + use<> {
        (0..self.keys.len()).map(Slot::new)
    }

    /// The identity of a slot's target.
    #[inline]
    pub fn key(&self, slot: Slot) -> &TargetKey {
        &self.keys[slot.index()]
    }

    /// A number by which slots sort as their keys do.
    #[inline]
    pub fn position(&self, slot: Slot) -> u32 {
        self.names().positions[slot.index()]
    }

    /// The one of these targets whose key comes first.
    pub fn first(&self, targets: &TargetSet) -> Option<Slot> {
        // In a large set one of the first few keys is a member. So a walk that is no longer than
        // the set usually ends early, and at worst doubles the work.
        let mut earliest = self.names().slots.iter().copied().zip(targets.iter());
        let found = earliest.find_map(|(slot, _)| targets.contains(slot).then_some(slot));
        found.or_else(|| targets.iter().min_by_key(|&slot| self.position(slot)))
    }

    /// A slot's target, unless the slot is empty.
    #[inline]
    pub fn target(&self, slot: Slot) -> Option<&Arc<SyncTarget>> {
        self.targets[slot.index()].as_ref()
    }

    /// The value of one label of a target.
    pub fn label(&self, slot: Slot, key: &str) -> Option<&str> {
        labels_of(&self.target(slot)?.metadata).get(key).map(String::as_str)
    }

    /// The slots that hold a target.
    pub fn all(&self) -> &TargetSet {
        &self.all
    }

    /// Whether a slot holds a target that is Ready.
    #[inline]
    pub fn is_ready(&self, slot: Slot) -> bool {
        self.all.contains(slot) && !self.index.not_ready.contains(slot)
    }

    /// The targets of the workspaces that pass a test.
    pub fn in_workspaces(&self, mut wanted: impl FnMut(&WorkspacePath) -> bool) -> TargetSet {
        let mut set = TargetSet::default();
        for (_, members) in self.by_workspace.iter().filter(|(path, _)| wanted(path)) {
            members.add_to(&mut set);
        }
        set
    }

    /// Keeps the targets of one workspace.
    pub fn narrow_to_workspace(&self, set: &mut TargetSet, workspace: &WorkspacePath) {
        self.by_workspace.get(workspace).unwrap_or(&Posting::default()).narrow(set);
    }

    /// Keeps the targets that a selector matches.
    pub fn narrow(&self, set: &mut TargetSet, selector: &LabelSelector) {
        self.labels.narrow(set, selector);
    }

    /// Keeps the targets whose label has this value, or with `None` those that lack it.
    pub fn narrow_to_label(&self, set: &mut TargetSet, key: &str, value: Option<&str>) {
        self.labels.narrow_to_value(set, key, value);
    }

    /// Those of `among` that a selector matches.
    pub fn select(&self, among: &TargetSet, selector: &LabelSelector) -> TargetSet {
        let mut set = among.clone();
        self.narrow(&mut set, selector);
        set
    }

    /// Keeps the targets that have a label.
    pub(crate) fn narrow_to_labelled(&self, set: &mut TargetSet, key: &str) {
        self.labels.narrow_to_key(set, key);
    }

    /// The targets that have the same value of a label as one of these.
    pub fn domains_of(&self, targets: &TargetSet, key: &str) -> TargetSet {
        let (topology, mut set) = (self.topology(key), TargetSet::default());
        for slot in targets.iter() {
            if let Some(members) =
                topology.members(topology.of(slot)).filter(|_| !set.contains(slot))
            {
                members.add_to(&mut set);
            }
        }
        set
    }

    /// The figures of one resource on one target.
    pub fn usage(&self, slot: Slot, resource: &str) -> Usage {
        self.capacity.usage(slot, resource)
    }

    /// The figures of each resource that a target lists, limits or has reserved.
    pub fn usages(&self, slot: Slot) -> impl Iterator<Item = (&Arc<str>, Usage)> {
        self.capacity.usages(slot).filter(|(_, usage)| {
            usage.total.is_some() || usage.reserved > 0 || usage.free.is_some_and(|free| free > 0)
        })
    }

    #[inline]
    pub(crate) fn names(&self) -> &NameOrder {
        self.name_order.get_or_init(|| NameOrder::of(&self.keys))
    }

    pub(crate) fn topology(&self, key: &str) -> Topology<'_> {
        Topology::new(self.labels.get(key))
    }

    #[inline]
    pub(crate) fn nodes(&self, slot: Slot) -> Option<&Nodes> {
        // The bit is far likelier to be in the cache than the row.
        self.index.listing_nodes.contains(slot).then(|| self.nodes[slot.index()].as_ref())?
    }
}
