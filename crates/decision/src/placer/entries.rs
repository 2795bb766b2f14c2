//! What is known of each placement.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use berth_cel_policy::CompiledRule;
use berth_manifests::Application;
use berth_placement_api::{FieldError, ManifestId, PlacementKey, Selection, WorkloadPlacement};
use berth_scheduler_core::Share;
use foldhash::HashMap;

use crate::Id;
use crate::applications::Retained;
use crate::ledger::Record;
use crate::priority::{Class, Order};

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) order: Order,
    pub(crate) presence: Presence,
    /// What follows from the object and the others that it refers to.
    pub(super) resolved: Resolved,
    /// The decision as the hub has it, or as it was given.
    pub(crate) stored: Option<Arc<Record>>,
    /// The sequence number of the last write that is known to have landed, or 0.
    pub(super) sequence: i64,
    pub(crate) write: Option<PendingWrite>,
}

#[derive(Clone, Debug)]
pub(crate) enum Presence {
    /// Only its decision has been seen. The shares stay reserved.
    Unknown,
    Gone,
    Present(AuthoredPlacement),
}

/// A placement as its author wrote it.
#[derive(Clone, Debug)]
pub(crate) struct AuthoredPlacement {
    /// If it cannot be read, this has only the metadata.
    pub(super) object: Arc<WorkloadPlacement>,
    pub(super) readable: bool,
    pub(super) rules: Vec<CompiledRule>,
    pub(super) errors: Vec<FieldError>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Resolved {
    pub(super) application: Option<Application>,
    /// `None` unless the placement is valid.
    pub(super) class: Option<Class>,
    pub(super) errors: Vec<FieldError>,
    pub(super) retained: Option<Box<Retained>>,
    /// What its decision is to remember of what it selects.
    pub(super) selection: Option<Arc<Selection>>,
    /// If it has no application, and is paced: the objects that it means to run.
    pub(super) sought: Vec<ManifestId>,
}

/// A change that was handed out and not settled.
#[derive(Clone, Debug)]
pub(crate) struct PendingWrite {
    pub(super) sequence: i64,
    /// `None` deletes the decision.
    pub(crate) record: Option<Arc<Record>>,
    /// If its outcome is unknown: what the hub may still hold besides, which is reserved too.
    pub(super) doubt: Option<Vec<Share>>,
}

impl Entry {
    #[inline]
    pub(crate) fn key(&self) -> &PlacementKey {
        &self.order.key
    }

    #[inline]
    pub(super) fn written(&self) -> Option<&AuthoredPlacement> {
        match &self.presence {
            Presence::Present(written) => Some(written),
            Presence::Unknown | Presence::Gone => None,
        }
    }

    #[inline]
    pub(crate) fn object(&self) -> Option<&Arc<WorkloadPlacement>> {
        self.written().map(|written| &written.object)
    }

    pub(crate) fn is_readable(&self) -> bool {
        self.written().is_some_and(|written| written.readable)
    }

    pub(crate) fn rules(&self) -> &[CompiledRule] {
        self.written().map_or(&[], |written| &written.rules)
    }

    pub(crate) fn application(&self) -> Option<&Application> {
        self.resolved.application.as_ref()
    }

    /// The objects that it keeps running though it no longer selects them.
    pub(crate) fn retained(&self) -> Option<&Retained> {
        self.resolved.retained.as_deref()
    }

    /// The objects that it means to run, if it cannot be resolved. Their API group may be missing.
    pub(crate) fn sought(&self) -> &[ManifestId] {
        &self.resolved.sought
    }

    /// Its class, if it is valid.
    pub(crate) fn class(&self) -> Option<Class> {
        self.resolved.class
    }

    /// What is wrong with how it refers to other objects.
    pub(crate) fn reference_errors(&self) -> &[FieldError] {
        &self.resolved.errors
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = &FieldError> {
        self.written().into_iter().flat_map(|written| &written.errors).chain(&self.resolved.errors)
    }

    /// Whether nobody knows which decision the hub holds.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.write.as_ref().is_some_and(|write| write.doubt.is_some())
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Entries {
    rows: Vec<Entry>,
    by_key: HashMap<PlacementKey, Id>,
    unused: Vec<Id>,
    /// By row, the priority of those that can be victims. It is a column because preemption reads it all.
    preemptible_at: Vec<Option<i32>>,
    preemptible_by_priority: BTreeMap<i32, usize>,
}

impl Entries {
    pub(crate) fn preallocate(&mut self, more: usize) {
        self.rows.reserve(more);
        self.by_key.reserve(more);
    }

    pub(super) fn get(&self, id: Id) -> Option<&Entry> {
        self.rows.get(id.index())
    }

    pub(crate) fn find(&self, key: &PlacementKey) -> Option<Id> {
        self.by_key.get(key).copied()
    }

    /// The row of a key, and whether it was made just now.
    pub(super) fn find_or_add(&mut self, key: PlacementKey) -> (Id, bool) {
        let vacant = match self.by_key.entry(key) {
            std::collections::hash_map::Entry::Occupied(known) => return (*known.get(), false),
            std::collections::hash_map::Entry::Vacant(vacant) => vacant,
        };
        let (order, resolved) = (Order::last(vacant.key().clone()), Resolved::default());
        let entry = Entry {
            order,
            presence: Presence::Unknown,
            resolved,
            stored: None,
            sequence: 0,
            write: None,
        };
        let id = self.unused.pop().unwrap_or(Id(self.rows.len() as u32));
        match self.rows.get_mut(id.index()) {
            Some(reused) => *reused = entry,
            None => self.rows.push(entry),
        }
        vacant.insert(id);
        (id, true)
    }

    /// Frees the row of a placement that is gone and holds nothing.
    pub(crate) fn retire(&mut self, id: Id) {
        let key = &self.rows[id.index()].order.key;
        if self.by_key.get(key) == Some(&id) {
            self.by_key.remove(key);
            self.unused.push(id);
        }
    }

    /// Every row. One that is free is gone and has no decision.
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (Id, &Entry)> {
        self.rows.iter().enumerate().map(|(row, entry)| (Id(row as u32), entry))
    }

    pub(crate) fn ids_where(&self, wanted: impl Fn(&Entry) -> bool) -> Vec<Id> {
        self.iter().filter(|(_, entry)| wanted(entry)).map(|(id, _)| id).collect()
    }

    pub(super) fn set_resolved(&mut self, id: Id, resolved: Resolved) {
        let is_free = resolved.application.as_ref().is_some_and(|application| !application.pinned);
        let new =
            resolved.class.filter(|class| class.preemptible && is_free).map(|class| class.priority);
        self.preemptible_at.resize(self.rows.len(), None);
        if let Some(priority) = std::mem::replace(&mut self.preemptible_at[id.index()], new)
            && let Some(count) = self.preemptible_by_priority.get_mut(&priority)
        {
            *count -= 1;
            if *count == 0 {
                self.preemptible_by_priority.remove(&priority);
            }
        }
        self[id].resolved = resolved;
        if let Some(priority) = new {
            *self.preemptible_by_priority.entry(priority).or_default() += 1;
        }
    }

    /// A placement's priority, if it can be a victim.
    #[inline]
    pub(crate) fn preemptible_at(&self, id: Id) -> Option<i32> {
        self.preemptible_at.get(id.index()).copied().flatten()
    }

    pub(crate) fn lowest_preemptible_priority(&self) -> Option<i32> {
        self.preemptible_by_priority.keys().next().copied()
    }
}

impl Index<Id> for Entries {
    type Output = Entry;

    #[inline]
    fn index(&self, id: Id) -> &Entry {
        &self.rows[id.index()]
    }
}

impl IndexMut<Id> for Entries {
    #[inline]
    fn index_mut(&mut self, id: Id) -> &mut Entry {
        &mut self.rows[id.index()]
    }
}
