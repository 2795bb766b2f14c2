//! What becomes of the writes, and of the decisions that come back from the hub.

use std::sync::Arc;

use berth_scheduler_core::{Share, Slot};

use super::entries::PendingWrite;
use super::queue::WakeEvent;
use super::{List, Notice, Ticket, TurnResult};
use crate::ledger::Record;
use crate::{Id, Placer};

/// What became of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Write {
    /// It landed.
    Stored,
    /// It certainly did not land. The placement goes back to what is stored, and is decided again.
    Refused,
    /// Nobody knows. Both the old and the new shares stay reserved, and the placement is left as it
    /// is, until the ticket is settled again or the new decision arrives.
    Unknown,
}

impl Placer {
    pub(crate) fn settle(&mut self, Ticket(id, sequence): Ticket, outcome: Write) {
        let write = self.entries.get(id).and_then(|entry| entry.write.clone());
        let Some(write) = write.filter(|write| write.sequence == sequence) else { return };
        match outcome {
            Write::Stored => self.confirm(id, write),
            Write::Refused => {
                self.notify(Notice::Written { id, has_landed: false });
                self.adopt(id, self.entries[id].stored.clone());
            }
            Write::Unknown if write.doubt.is_some() => {}
            Write::Unknown => {
                let doubt = self.held_on_hub_besides(id);
                self.ledger.book(&doubt, true);
                let slots = doubt.iter().map(|share| share.slot).collect();
                self.entries[id].write = Some(PendingWrite { doubt: Some(doubt), ..write });
                self.take_back(slots);
            }
        }
    }

    /// As [`Entry::is_in_doubt`](super::Entry::is_in_doubt), but it reads no entry that has no write under way.
    pub(crate) fn is_in_doubt(&self, id: Id) -> bool {
        self.writing.contains(&id) && self.entries[id].is_in_doubt()
    }

    /// The most that the hub may hold for a placement beyond what the ledger does.
    pub(super) fn held_on_hub_besides(&self, id: Id) -> Vec<Share> {
        let entry = &self.entries[id];
        let possible =
            entry.stored.iter().chain(entry.write.iter().flat_map(|write| &write.record));
        let mut shares: Vec<Share> =
            possible.flat_map(|it| it.beyond(self.ledger.record(id))).collect();
        shares.sort_by_key(|share| share.slot);
        shares.dedup_by(|later, first| {
            if later.slot == first.slot {
                first.resources.raise_to(&later.resources);
            }
            later.slot == first.slot
        });
        shares
    }

    /// Takes a decision from the hub, or its deletion. It is often the echo of a write, and can be late.
    pub(super) fn read_back(&mut self, id: Id, read: Option<Arc<Record>>, sequence: Option<i64>) {
        self.last_sequence = self.last_sequence.max(sequence.unwrap_or(0));
        let entry = &self.entries[id];
        if sequence.is_some_and(|sequence| sequence < entry.sequence) {
            return;
        }
        let same = |known: &Option<Arc<Record>>| match (known, &read) {
            (Some(known), Some(read)) => known.says_the_same(read),
            (known, read) => known.is_none() && read.is_none(),
        };
        if let Some(write) = entry.write.clone().filter(|write| same(&write.record)) {
            return self.confirm(id, write);
        }
        if !same(&entry.stored) {
            self.adopt(id, read);
        }
        self.entries[id].sequence = sequence.unwrap_or(0);
    }

    fn confirm(&mut self, id: Id, write: PendingWrite) {
        self.entries[id].sequence = write.sequence;
        self.notify(Notice::Written { id, has_landed: true });
        if write.doubt.is_some() {
            return self.adopt(id, write.record);
        }
        (self.entries[id].stored, self.entries[id].write) = (write.record, None);
        self.writing.remove(&id);
        self.queue.add(List::Unwritten, id);
        self.review_claims(id);
        self.notify(Notice::Stored(id));
    }

    /// Drops what was decided and not stored, and starts again from this decision.
    fn adopt(&mut self, id: Id, stored: Option<Arc<Record>>) {
        self.queue.restart();
        self.writing.remove(&id);
        let entry = &mut self.entries[id];
        let doubt = entry.write.take().and_then(|write| write.doubt).unwrap_or_default();
        entry.stored.clone_from(&stored);
        self.ledger.book(&doubt, false);
        for kind in [WakeEvent::Room, WakeEvent::Load] {
            doubt.iter().for_each(|share| self.queue.announce(kind, share.slot, &self.entries));
        }
        let regained = self.restore(id, stored.unwrap_or_else(|| self.ledger.nothing().clone()));
        self.take_back(regained);
        self.review_claims(id);
        self.notify(Notice::Stored(id));
    }

    /// Puts an earlier record back, and returns the targets on which that takes more.
    fn restore(&mut self, id: Id, record: Arc<Record>) -> Vec<Slot> {
        let regained =
            record.beyond(self.ledger.record(id)).iter().map(|share| share.slot).collect();
        let (old, new) = (self.ledger.record(id).history(), record.history());
        if (&old.selection, &old.acknowledged, old.orphaned)
            != (&new.selection, &new.acknowledged, new.orphaned)
            || !self.volumes.is_empty()
        {
            self.unresolved.push(id);
        }
        self.commit(id, record);
        self.notify(Notice::Restored(id));
        let state = self.queue.state_mut(id);
        (state.unassigned_in_cycle, state.turn_result) = (0, TurnResult::Undecided);
        self.requeue_with_peers(id);
        regained
    }

    /// Where room that had been freed is taken after all, undoes what was put in it and not yet handed out.
    pub(crate) fn take_back(&mut self, mut slots: Vec<Slot>) {
        // Before the first turn, every record is a stored one.
        while let Some(slot) = slots.pop().filter(|_| self.has_placed) {
            if self.fleet().usages(slot).all(|(_, usage)| usage.free.is_none_or(|free| free >= 0)) {
                continue;
            }
            let mut holders = self.ledger.holders(slot).to_vec();
            holders.sort_unstable();
            for id in holders {
                let entry = &self.entries[id];
                let promised = entry.write.as_ref().map_or(&entry.stored, |write| &write.record);
                let promised = promised.as_ref().unwrap_or(self.ledger.nothing()).clone();
                let is_sized = promised.part(slot).is_none_or(|(_, detail)| !detail.is_unsized);
                let grew =
                    self.ledger.record(id).beyond(&promised).iter().any(|it| it.slot == slot);
                if grew && is_sized && !entry.is_in_doubt() {
                    self.queue.restart();
                    slots.extend(self.restore(id, promised));
                }
            }
        }
    }
}
