//! The second pure step: what may change now. And what becomes of the writes.

use std::sync::Arc;

use berth_placement_api::{PlacementDecision, PlacementKey, Timestamp};
use berth_scheduler_core::Share;

use super::agenda::News;
use super::entries::PendingWrite;
use super::{List, Presence};
use crate::ledger::Record;
use crate::{Budget, Id, Planner};

/// What one call of [`Planner::step`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "each change must be stored and settled"]
pub struct Step {
    /// The decisions to store. They are reserved already, and those that only free room come first.
    /// So store them in order, and after one that is not stored, settle the rest as refused.
    pub changes: Vec<Change>,
    /// The placements whose [`outcome`](Planner::outcome) may differ from what it was, in order.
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
    /// To be given to [`Planner::settle`]. Until then, this placement has no further change.
    pub ticket: Ticket,
    /// The placement.
    pub placement: PlacementKey,
    /// Its decision, or `None` to delete that.
    pub decision: Option<PlacementDecision>,
}

/// Names one [`Change`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(Id, u64);

/// What became of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Write {
    /// It landed.
    Stored,
    /// It certainly did not land. The placement goes back to what is stored, and is decided again.
    Refused,
    /// Nobody knows. Both the old and the new shares stay reserved, and the placement is left as it
    /// is, until its decision is read back and given to [`Planner::upsert`] or [`Planner::remove`].
    Unknown,
}

impl Planner {
    /// Places within a budget, and hands out the decisions that have changed.
    pub fn step(&mut self, now: Timestamp, budget: Budget) -> Step {
        let more = self.place(now, budget).due > 0;
        let mut ids = self.agenda.take(List::Restated);
        ids.extend(self.agenda.peek(List::Unwritten));
        let mut reconsidered: Vec<_> =
            ids.iter().map(|&id| self.entries[id].key().clone()).collect();
        reconsidered.sort();
        reconsidered.dedup();
        Step { changes: self.advance(), reconsidered, more, wake_at: self.agenda.next_deadline() }
    }

    /// Lets every change through at once, except that a placement has one write at a time.
    fn advance(&mut self) -> Vec<Change> {
        let mut changes = Vec::new();
        for id in self.agenda.take(List::Unwritten) {
            let (entry, record) = (&self.entries[id], self.ledger.record(id));
            let stored = entry.stored.as_ref().unwrap_or(self.ledger.nothing());
            let is_gone = matches!(entry.presence, Presence::Gone);
            let differs =
                if is_gone { entry.stored.is_some() } else { !record.says_the_same(stored) };
            if entry.write.is_some() || matches!(entry.presence, Presence::Unknown) {
                continue;
            }
            if !differs {
                if is_gone {
                    self.entries.retire(id);
                }
                continue;
            }
            let takes_room = !excess(record, stored).is_empty();
            let (placement, record) = (entry.key().clone(), (!is_gone).then(|| record.clone()));
            let decision = record.as_ref().and_then(|_| self.sketch(id, None).decision());
            self.tickets_issued += 1;
            let serial = self.tickets_issued;
            self.entries[id].write = Some(PendingWrite { serial, record, doubt: None });
            changes.push((takes_room, Change { ticket: Ticket(id, serial), placement, decision }));
        }
        changes.sort_by_key(|&(takes_room, _)| takes_room);
        changes.into_iter().map(|(_, change)| change).collect()
    }

    /// Says what became of a change. A ticket that the decision's arrival has overtaken is ignored.
    pub fn settle(&mut self, Ticket(id, serial): Ticket, outcome: Write) {
        let entry = self.entries.get(id);
        let Some(write) = entry.and_then(|it| it.write.clone()).filter(|it| it.serial == serial)
        else {
            return;
        };
        let stored = self.entries[id].stored.clone();
        match outcome {
            Write::Stored => self.read_back(id, write.record),
            Write::Refused => self.adopt(id, stored),
            Write::Unknown if write.doubt.is_some() => {}
            Write::Unknown => {
                let mut most = (**self.ledger.record(id)).clone();
                let mut doubt = Vec::new();
                for possible in stored.iter().chain(&write.record) {
                    let more = excess(possible, &most);
                    most = merged(&most, &more);
                    doubt.extend(more);
                }
                self.ledger.book(&doubt, true);
                self.entries[id].write = Some(PendingWrite { doubt: Some(doubt), ..write });
            }
        }
    }

    /// Takes the decision that the hub has, which is often the echo of a write.
    pub(super) fn read_back(&mut self, id: Id, read: Option<Arc<Record>>) {
        let entry = &mut self.entries[id];
        let same = |known: &Option<Arc<Record>>| match (known, &read) {
            (Some(known), Some(read)) => known.says_the_same(read),
            (known, read) => known.is_none() && read.is_none(),
        };
        if entry.is_in_doubt() {
            self.adopt(id, read);
        } else if let Some(write) = entry.write.take_if(|write| same(&write.record)) {
            entry.stored = write.record;
            self.agenda.add(List::Unwritten, id);
        } else if !same(&entry.stored) {
            self.adopt(id, read);
        }
    }

    /// Drops what was decided and not stored, and starts again from this decision.
    fn adopt(&mut self, id: Id, stored: Option<Arc<Record>>) {
        self.agenda.restart();
        let entry = &mut self.entries[id];
        let doubt = entry.write.take().and_then(|write| write.doubt).unwrap_or_default();
        entry.stored.clone_from(&stored);
        self.ledger.book(&doubt, false);
        for kind in [News::Room, News::Load] {
            doubt.iter().for_each(|share| self.agenda.announce(kind, share.slot, &self.entries));
        }
        self.commit(id, stored.unwrap_or_else(|| self.ledger.nothing().clone()));
        self.agenda.state_mut(id).bereft_in = 0;
        self.disturb(id);
    }
}

/// What one record reserves beyond another, target by target.
fn excess(record: &Record, over: &Record) -> Vec<Share> {
    let beyond = record.shares.iter().map(|share| {
        let mut resources = share.resources.clone();
        over.share(share.slot).into_iter().for_each(|other| resources.subtract(&other.resources));
        Share::new(share.slot, 0, resources)
    });
    beyond.filter(|share| !share.resources.is_empty()).collect()
}

fn merged(record: &Record, more: &[Share]) -> Record {
    let mut shares: Vec<Share> = record.shares.iter().chain(more).cloned().collect();
    shares.sort_by_key(|share| share.slot);
    shares.dedup_by(|later, first| {
        let same_target = later.slot == first.slot;
        first.resources.add(&later.resources, same_target.into());
        same_target
    });
    record.with(shares, Vec::new())
}
