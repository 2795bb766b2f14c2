//! The second pure step: what may change now.

use std::sync::Arc;

use berth_placement_api::{PlacementDecision, PlacementKey, Resources, Timestamp};
use berth_scheduler_core::{Share, Slot};
use foldhash::HashMap;

use super::entries::PendingWrite;
use super::{List, Presence};
use crate::ledger::Record;
use crate::{Budget, Id, Placer};

/// Changes are listed much as they were decided, so they need no more sweeps than there are passes.
const SWEEPS: usize = 10;

/// What one call of [`Planner::step`](crate::Planner::step) did.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "each change must be stored and settled"]
pub struct Step {
    /// The decisions to store. They are reserved already, and each comes after those that free its room.
    /// So store them in order, and after one that is not stored, settle the rest as refused.
    ///
    /// Those of a [paced](crate::Builder::paced) Planner are independent: any of them may land, in any order.
    pub changes: Vec<Change>,
    /// The placements whose [`outcome`](crate::Planner::outcome) or [`waits`](crate::Planner::waits) may have changed, in order.
    pub reconsidered: Vec<PlacementKey>,
    /// Whether the budget ran out before the work did.
    pub more: bool,
    /// When to step again even if nothing happens.
    pub wake_at: Option<Timestamp>,
}

/// One decision to store or delete.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// To be given to [`Planner::settle`](crate::Planner::settle). Until then, this placement has no further change.
    pub ticket: Ticket,
    /// The placement.
    pub placement: PlacementKey,
    /// Its decision, or `None` to delete that.
    pub decision: Option<PlacementDecision>,
}

/// Names one [`Change`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub(super) Id, pub(super) i64);

impl Placer {
    pub(crate) fn step(&mut self, now: Timestamp, budget: Budget) -> Step {
        let more = self.place(now, budget).due > 0;
        let mut ids = self.queue.take(List::Restated);
        ids.extend(self.queue.peek(List::Unwritten));
        let reconsidered = self.keys_of(&ids);
        Step { changes: self.advance(), reconsidered, more, wake_at: self.queue.next_deadline() }
    }

    pub(crate) fn keys_of(&self, ids: &[Id]) -> Vec<PlacementKey> {
        let mut keys: Vec<_> = ids.iter().map(|&id| self.entries[id].key().clone()).collect();
        keys.sort();
        keys.dedup();
        keys
    }

    /// Lets every change through at once, unless it has to wait for a write that is under way.
    fn advance(&mut self) -> Vec<Change> {
        let mut due = self.queue.take(List::Unwritten);
        due.retain(|&id| self.needs_write(id));
        self.hold_back(&mut due);
        due.sort_by_cached_key(|&id| !self.growth(id).is_empty());
        let changes = self.in_safe_order(due).into_iter().map(|id| {
            let record = self.entries[id].object().map(|_| self.ledger.record(id).clone());
            self.hand_out(id, record)
        });
        changes.collect()
    }

    fn needs_write(&mut self, id: Id) -> bool {
        let entry = &self.entries[id];
        let stored = entry.stored.as_ref().unwrap_or(self.ledger.nothing());
        match entry.presence {
            _ if entry.write.is_some() => false,
            Presence::Unknown => false,
            Presence::Present(_) => !self.ledger.record(id).says_the_same(stored),
            Presence::Gone if entry.stored.is_some() => true,
            Presence::Gone => {
                self.entries.retire(id);
                false
            }
        }
    }

    /// What a placement holds beyond its stored decision.
    fn growth(&self, id: Id) -> Vec<Share> {
        let stored = self.entries[id].stored.as_ref().unwrap_or(self.ledger.nothing());
        self.ledger.record(id).beyond(stored)
    }

    /// Leaves for a later step the changes that need room which the hub may not have freed yet.
    fn hold_back(&mut self, due: &mut Vec<Id>) {
        let mut unconfirmed: HashMap<Slot, Resources> = HashMap::default();
        // What a write in doubt may hold is reserved, and needs no waiting for.
        let under_way = self.writing.iter().copied().filter(|&id| !self.entries[id].is_in_doubt());
        let mut waiting: Vec<Id> = under_way.collect();
        while !waiting.is_empty() {
            for share in waiting.iter().flat_map(|&id| self.held_on_hub_besides(id)) {
                unconfirmed.entry(share.slot).or_default().add(&share.resources, 1);
            }
            let lacks_room = |more: &Share| {
                let Some(unconfirmed) = unconfirmed.get(&more.slot) else { return false };
                more.resources.iter().any(|(name, _)| {
                    let (free, amount) =
                        (self.fleet().usage(more.slot, name).free, unconfirmed.get(name));
                    amount > 0 && free.is_some_and(|free| free < amount)
                })
            };
            // A change that waits frees nothing yet either.
            waiting = due.extract_if(.., |id| self.growth(*id).iter().any(lacks_room)).collect();
            waiting.iter().for_each(|&id| self.queue.add(List::Unwritten, id));
        }
    }

    /// Puts each change after those that free its room. Changes that wait for each other come last.
    fn in_safe_order(&self, mut due: Vec<Id>) -> Vec<Id> {
        // For each target, what the changes that are still to be ordered take and free.
        let mut flux: HashMap<Slot, [Resources; 2]> = HashMap::default();
        let effects =
            |id: Id| [self.growth(id), self.held_on_hub_besides(id)].into_iter().enumerate();
        for (side, shares) in due.iter().flat_map(|&id| effects(id)) {
            shares
                .iter()
                .for_each(|it| flux.entry(it.slot).or_default()[side].add(&it.resources, 1));
        }
        let mut ordered = Vec::with_capacity(due.len());
        for _ in 0..SWEEPS {
            ordered.extend(due.extract_if(.., |&mut id| {
                let fits = self.growth(id).iter().all(|more| {
                    let [taken, freed] = &flux[&more.slot];
                    more.resources.iter().filter(|&(name, _)| freed.get(name) > 0).all(
                        |(name, amount)| {
                            let free = self.fleet().usage(more.slot, name).free;
                            free.is_none_or(|free| {
                                free.saturating_add(taken.get(name) - amount) >= freed.get(name)
                            })
                        },
                    )
                });
                for (side, shares) in effects(id).filter(|_| fits) {
                    shares.iter().for_each(|it| {
                        flux.entry(it.slot).or_default()[side].subtract(&it.resources);
                    });
                }
                fits
            }));
        }
        ordered.extend(due);
        ordered
    }

    /// Starts the write of a record, or with `None` the deletion of the decision.
    pub(crate) fn hand_out(&mut self, id: Id, record: Option<Arc<Record>>) -> Change {
        self.last_sequence = self.last_sequence.saturating_add(1);
        let (sequence, entry) = (self.last_sequence, &self.entries[id]);
        let mut decision = record.as_ref().map(|it| self.sketch_of(id, it, None).to_decision());
        decision.iter_mut().for_each(|decision| decision.spec.sequence = Some(sequence));
        let placement = entry.key().clone();
        self.entries[id].write = Some(PendingWrite { sequence, record, doubt: None });
        self.writing.insert(id);
        Change { ticket: Ticket(id, sequence), placement, decision }
    }
}
