//! The next write of a target's pages. One write carries every change that is due on its page.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_placement_api::layout::{page_name, target_namespace};
use berth_placement_api::limits::SHARES_PER_PAGE;
use berth_placement_api::{
    AllocatedShare, PlacementKey, Resources, TargetAllocation, TargetAllocationSpec, TargetKey,
};

use super::contents::look_for_garbage;
use super::entry::{Step, as_it_runs};
use super::state::{Allocation, AllocationCompleteness};
use super::{Allocator, Obstacle};
use crate::records::Record;
use crate::store::{CallResult, Notice, Urgency, Work};
use crate::{Address, Resource, after};

/// If more is due as soon as a write is answered, that is a burst, and this wait lets the next write carry more of it.
const BURST_PAUSE: Duration = Duration::from_millis(100);
/// While decisions keep coming, it waits again, until this long after the last write. A full page costs the hub as much as ten decisions.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// A write that carries so many changes needs no such help.
const FULL_BATCH: usize = SHARES_PER_PAGE / 2;

/// The changes of one page.
struct Batch {
    page: Option<u32>,
    /// `None` drops the entry.
    changes: BTreeMap<PlacementKey, Option<Box<AllocatedShare>>>,
    additions: usize,
    /// The most that the target's shares may take with these changes, once that has been needed.
    taken: Option<Resources>,
}

impl Batch {
    /// The page that a change of this share would go to, unless that is not this one.
    fn page_for(&self, allocation: &Allocation, key: &PlacementKey) -> Option<u32> {
        let has_room = |index: &u32| {
            allocation.pages.get(index).map_or(0, |it| it.shares.len()) + self.additions
                < SHARES_PER_PAGE
        };
        match (allocation.shares.get(key).and_then(|it| it.page), self.page) {
            (Some(own), page) => page.is_none_or(|it| it == own).then_some(own),
            (None, Some(page)) => Some(page).filter(has_room),
            (None, None) => (0..u32::MAX).find(has_room),
        }
    }
}

/// Whether the syncer has nothing new to do or to answer.
fn is_same_order(old: &AllocatedShare, new: &AllocatedShare) -> bool {
    let mut new = new.clone();
    (new.resources, new.succeeds) = (old.resources.clone(), old.succeeds.clone());
    *old == new
}

fn address(target: &TargetKey, page: u32) -> Address {
    Address::new(
        Resource::Allocation,
        &target.workspace,
        &target_namespace(&target.name),
        &page_name(page),
    )
}

impl Allocator<'_> {
    /// Makes the next write of a target's pages, if they need any.
    pub(crate) fn allocate(&mut self, work: &Work, target: &TargetKey) {
        if self.allocations.get(target).is_none()
            || !self.store.sees(&target.workspace, |it| it.provider)
        {
            return;
        }
        for key in std::mem::take(&mut self.allocations.open(target).writing) {
            self.allocations.open_share(&key, target).is_being_written = false;
            self.observe(&key, target);
            self.allocations.open(target).mark_due(&key);
        }
        let allocation = self.allocations.open(target);
        allocation.unblock();
        if let Some(until) = allocation.gathers_until.filter(|until| self.store.now < *until) {
            return self.store.queue.add_at(work.clone(), until);
        }
        let batch = self.gather(target);
        if self.awaits_more(target, &batch) {
            let (allocation, until) =
                (self.allocations.open(target), after(self.store.now, BURST_PAUSE));
            batch.changes.keys().for_each(|key| allocation.mark_due(key));
            allocation.gathers_until = Some(until);
            return self.store.queue.add_at(work.clone(), until);
        }
        let allocation = self.allocations.open(target);
        let unclaimed = allocation.pages.iter().find(|(_, it)| Some(it.term) != self.store.term);
        match (unclaimed.map(|(&index, _)| index), batch.page) {
            (None, Some(page)) if allocation.pages.contains_key(&page) => {
                return self.write(work, target, page, batch.changes);
            }
            // A page is claimed as it is, and created empty, so that a create which lands late does nothing.
            (Some(page), _) | (None, Some(page)) => self.write(work, target, page, BTreeMap::new()),
            (None, None) => self.reconcile_pages(work, target),
        }
        batch.changes.keys().for_each(|key| self.allocations.open(target).mark_due(key));
        if !self.store.calls.is_busy(work) {
            self.set_refusal(target, None);
            if self.targets.target(target).is_none() {
                self.allocations.tidy(target);
            }
        }
    }

    fn awaits_more(&mut self, target: &TargetKey, batch: &Batch) -> bool {
        let (now, allocation) = (self.store.now, self.allocations.open(target));
        !batch.changes.is_empty()
            && batch.changes.len() + allocation.due.len() < FULL_BATCH
            && now < after(allocation.written_at, LONGEST_PAUSE)
            && self.store.status_deferral.has_grown_within(BURST_PAUSE, now)
    }

    pub(crate) fn page_answered(&mut self, target: &TargetKey, call_result: CallResult) {
        match call_result {
            CallResult::Done(_) => {
                let allocation = self.allocations.open(target);
                allocation.written_at = self.store.now;
                let is_other =
                    |key| allocation.shares.get(key).is_some_and(|it| !it.is_being_written);
                if (1..FULL_BATCH).contains(&allocation.writing.len())
                    && allocation.due.iter().any(is_other)
                {
                    allocation.gathers_until = Some(after(self.store.now, BURST_PAUSE));
                }
                self.set_refusal(target, None);
            }
            CallResult::Overtaken => {}
            CallResult::Refused(cause) => self.set_refusal(target, Some(cause)),
        }
    }

    fn set_refusal(&mut self, target: &TargetKey, refusal: Option<String>) {
        let allocation = self.allocations.open(target);
        if allocation.refusal != refusal {
            allocation.refusal = refusal;
            allocation.shares.keys().for_each(|key| self.store.enqueue_status(key, Urgency::Later));
        }
    }

    /// Works out the shares that are due. Those of other pages than the first that changes stay due.
    fn gather(&mut self, target: &TargetKey) -> Batch {
        let mut batch = Batch { page: None, changes: BTreeMap::new(), additions: 0, taken: None };
        for key in std::mem::take(&mut self.allocations.open(target).due) {
            let allocation = self.allocations.open(target);
            let Some(page) = batch.page_for(allocation, &key) else {
                allocation.due.push_back(key);
                continue;
            };
            let Some(share) = allocation.shares.get_mut(&key) else { continue };
            let (is_listed, had_content) = (share.page.is_some(), share.next_content.take());
            (share.is_due, share.awaits_answer) = (false, false);
            if share.is_refused() {
                allocation.blocked.insert(key.clone());
            }
            let change = match self.admissible_step(&key, target, &mut batch) {
                Step::List(entry) => Some(Some(entry)),
                Step::Drop if is_listed => Some(None),
                Step::Drop => {
                    if self.allocations.open_share(&key, target).forget_entry() {
                        look_for_garbage(self.store, &key, target);
                        // It may be due to start afresh.
                        self.reconsider(&key, target);
                    }
                    None
                }
                Step::Leave => None,
            };
            self.note_orphan(&key, target, change.is_none());
            let share = self.allocations.open_share(&key, target);
            if had_content.is_some_and(|it| !share.contents().any(|kept| *kept == it)) {
                look_for_garbage(self.store, &key, target);
            }
            if let Some(change) = change {
                (batch.page, batch.additions) =
                    (Some(page), batch.additions + usize::from(!is_listed));
                batch.changes.insert(key, change);
            } else if share.is_empty() && !self.records.get(&key).is_some_and(|it| it.names(target))
            {
                self.allocations.close_share(&key, target);
                self.store.enqueue_status(&key, Urgency::Soon);
                self.store.notify(Notice::Released(key));
            }
        }
        batch
    }

    /// Has the target's status tell of a share that is left as it runs, and of which the hub has nothing.
    fn note_orphan(&mut self, key: &PlacementKey, target: &TargetKey, is_left: bool) {
        let is_unknown = self.records.get(key).is_none_or(Record::is_empty)
            && !self.store.pending_reads.contains(&Address::of_placement(key));
        let share = self.allocations.open_share(key, target);
        let is_orphaned = is_left
            && is_unknown
            && share.entry.is_none()
            && share.running().is_some()
            && !share.is_held();
        if std::mem::replace(&mut share.is_orphaned, is_orphaned) != is_orphaned {
            self.store.queue.add(Work::Target(target.clone()));
        }
    }

    /// A share's next step, as far as it can be taken now and changes anything.
    fn admissible_step(
        &mut self,
        key: &PlacementKey,
        target: &TargetKey,
        batch: &mut Batch,
    ) -> Step {
        let (step, obstacle) = match self.next_step(key, target) {
            Ok(Step::List(entry)) => match self.admit(key, target, &entry, batch) {
                Ok(()) => (Some(Step::List(entry)), None),
                Err(obstacle) => (None, obstacle),
            },
            Ok(step) => (Some(step), None),
            Err(cause) => {
                self.retry_later(key, target);
                (None, Some(Obstacle::Undeliverable(cause)))
            }
        };
        let share = self.allocations.open_share(key, target);
        if share.obstacle != obstacle {
            share.obstacle = obstacle;
            self.store.enqueue_status(key, Urgency::Later);
        }
        match step.unwrap_or_else(|| {
            self.records
                .get(key)
                .and_then(|it| {
                    as_it_runs(it, share, self.targets.target(target), &self.records.placement_crd)
                })
                .into()
        }) {
            Step::List(entry) if share.listed() == Some(&entry) => Step::Leave,
            step => step,
        }
    }

    /// Counts an entry in the batch if it may be listed now. It fails with no obstacle while it only waits for a write.
    fn admit(
        &mut self,
        key: &PlacementKey,
        target: &TargetKey,
        entry: &AllocatedShare,
        batch: &mut Batch,
    ) -> Result<(), Option<Obstacle>> {
        let share = self.allocations.open_share(key, target);
        let (held, is_new) = (share.held(), share.last().is_none());
        if let Some(content) = &entry.content {
            let is_other = !share.has_had(content);
            share.next_content = is_other.then(|| content.clone());
            if !self.contents.is_stored(key, &target.workspace, content) {
                self.store.queue.add(Work::Content(key.clone(), target.workspace.clone()));
                if is_other {
                    return Err(share
                        .obstacle
                        .clone()
                        .filter(|it| matches!(it, Obstacle::Refused(_))));
                }
            }
        }
        if entry.resources.fits_in(&held) && !is_new {
            return Ok(());
        }
        let allocation = self.allocations.open(target);
        let cluster = self
            .targets
            .target(target)
            .filter(|_| allocation.knowledge == AllocationCompleteness::Complete);
        let Some(cluster) = cluster else {
            allocation.blocked.insert(key.clone());
            return Err(None);
        };
        let taken = batch.taken.get_or_insert_with(|| allocation.taken());
        let mut others = taken.clone();
        others.subtract(&held);
        for predecessor in self.planner.predecessors(key).filter_map(|it| allocation.shares.get(it))
        {
            others.subtract(&predecessor.held());
        }
        if let Some(name) = cluster.lacks(&held, &entry.resources, &others) {
            let cause =
                format!("the cluster offers too little {name} for it, beside what it still runs");
            self.retry_later(key, target);
            return Err(Some(Obstacle::Undeliverable(cause)));
        }
        let mut grown = entry.resources.clone();
        grown.subtract(&held);
        taken.add(&grown, 1);
        Ok(())
    }

    /// Writes a page with these changes, in this leader's term.
    fn write(
        &mut self,
        work: &Work,
        target: &TargetKey,
        index: u32,
        changes: BTreeMap<PlacementKey, Option<Box<AllocatedShare>>>,
    ) {
        let allocation = self.allocations.open(target);
        let page = allocation.pages.get(&index);
        let generation = page.map_or(0, |it| it.generation).saturating_add(1);
        let mut spec = TargetAllocationSpec::default();
        (spec.cluster_name, spec.term) =
            (target.name.to_string(), self.store.term.unwrap_or_default());
        if index == 0 {
            spec.volumes = allocation.volumes.remembered().to_vec();
        }
        let unchanged =
            page.iter().flat_map(|it| &it.shares).filter(|key| !changes.contains_key(key));
        spec.shares =
            unchanged.filter_map(|key| allocation.shares.get(key)?.listed().cloned()).collect();
        for (key, change) in changes {
            let share = self.allocations.open_share(&key, target);
            share.is_being_written = true;
            if let Some(mut entry) = change {
                if !share.listed().is_some_and(|old| is_same_order(old, &entry)) {
                    entry.generation = generation;
                    tracing::info!(
                        placement = %key, %target, replicas = entry.replicas, revision = entry.revision,
                        withdrawn = entry.withdrawn, orphaned = entry.orphaned, "allocating"
                    );
                }
                spec.shares.push(*entry);
            }
            self.observe(&key, target);
            self.allocations.open(target).writing.push(key);
        }
        spec.shares.sort_by(|a, b| a.name.cmp(&b.name));
        let address = address(target, index);
        let mut page = TargetAllocation::new(&address.name, spec);
        page.metadata.namespace = Some(address.namespace.clone());
        self.store.put(work, address, serde_json::to_value(page).unwrap_or_default());
    }

    /// Gives a joined target its first page, and takes away what no page should list, and the pages that list nothing.
    fn reconcile_pages(&mut self, work: &Work, target: &TargetKey) {
        let is_joined = self.targets.is_joined(target);
        let has_syncer =
            is_joined && self.targets.target(target).is_some_and(|it| !it.spec.no_syncer);
        let Allocation { pages, volumes, .. } = self.allocations.open(target);
        let is_first_due = if pages.contains_key(&0) { !volumes.is_stored() } else { has_syncer };
        let unneeded =
            pages.iter().find(|(index, it)| it.shares.is_empty() && (**index > 0 || !is_joined));
        if let Some((&index, _)) = unneeded {
            self.store.delete(work, address(target, index));
        } else if let Some((&index, _)) = pages.iter().find(|(_, it)| it.has_strays) {
            self.write(work, target, index, BTreeMap::new());
        } else if is_first_due {
            self.write(work, target, 0, BTreeMap::new());
        }
    }
}
