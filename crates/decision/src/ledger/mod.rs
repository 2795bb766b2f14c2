//! Who holds what, on which target and under which quota. It can be rolled back.

mod decision_state;
mod history;
mod quota;
mod record;

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_placement_api::{PlacementKey, SyncTarget, TargetKey, Timestamp};
use berth_scheduler_core::{Fleet, Share, Slot, TargetSet};
use foldhash::HashMap;

pub(crate) use self::decision_state::{
    AllowedShare, DecisionState, EvictedShares, PolicyGeneration,
};
pub(crate) use self::history::History;
pub(crate) use self::quota::{Quota, Quotas};
pub(crate) use self::record::{Record, ShareDetail};
use crate::Id;

/// So many holders fill one cache line.
const FIRST_HOLDERS: usize = 16;

/// Every record is reserved in the fleet, except for one that is lifted for its own turn.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    fleet: Fleet,
    /// The targets that have a uid. The bit is far likelier to be in the cache than the object.
    with_uid: TargetSet,
    pub(crate) quotas: Quotas,
    rows: Vec<(PlacementKey, Arc<Record>)>,
    holders: Vec<Vec<Id>>,
    nothing: Arc<Record>,
    /// The records that were replaced since the checkpoint, oldest first.
    journal: Option<Vec<(Id, Arc<Record>)>>,
    /// The slots whose load changed, for whoever caches what depends on it.
    pub(crate) touched: Vec<Slot>,
    /// Rises whenever what is reserved changes for longer than a turn.
    pub(crate) version: u64,
    evicted: Evictions,
}

/// What each generation of a policy has evicted at each time, and out of how many shares.
type Evictions = BTreeMap<(PolicyGeneration, Option<Timestamp>), (usize, usize)>;

impl Ledger {
    #[inline]
    pub(crate) fn fleet(&self) -> &Fleet {
        &self.fleet
    }

    pub(crate) fn preallocate(&mut self, targets: usize, placements: usize) {
        self.fleet.preallocate(targets);
        self.holders.reserve(targets);
        self.rows.reserve(placements);
    }

    pub(crate) fn slot_for(&mut self, key: &TargetKey) -> Slot {
        let slot = self.fleet.slot_for(key);
        self.holders.resize_with(self.fleet.slots().len(), Vec::new);
        slot
    }

    pub(crate) fn set_target(
        &mut self,
        slot: Slot,
        target: Option<Arc<SyncTarget>>,
    ) -> Option<Arc<SyncTarget>> {
        self.version += 1;
        self.with_uid.set(slot, target.as_ref().is_some_and(|it| it.metadata.uid.is_some()));
        self.fleet.set(slot, target)
    }

    #[inline]
    pub(crate) fn has_uid(&self, slot: Slot) -> bool {
        self.with_uid.contains(slot)
    }

    /// Gives a placement its row, which is the next one or one that holds nothing.
    pub(crate) fn open(&mut self, id: Id, key: &PlacementKey) {
        let row = (key.clone(), self.nothing.clone());
        match self.rows.get_mut(id.index()) {
            Some(reused) => *reused = row,
            None => self.rows.push(row),
        }
    }

    #[inline]
    pub(crate) fn record(&self, id: Id) -> &Arc<Record> {
        &self.rows[id.index()].1
    }

    #[inline]
    pub(crate) fn nothing(&self) -> &Arc<Record> {
        &self.nothing
    }

    #[inline]
    pub(crate) fn holders(&self, slot: Slot) -> &[Id] {
        &self.holders[slot.index()]
    }

    /// What the policies of this generation's name have evicted, in any generation.
    pub(crate) fn evicted(
        &self,
        policy_generation: &PolicyGeneration,
    ) -> impl Iterator<Item = EvictedShares> {
        let first =
            PolicyGeneration { uid: None, generation: i64::MIN, ..policy_generation.clone() };
        let all = self
            .evicted
            .range((first, None)..)
            .take_while(|((it, _), _)| it.is_of_policy(policy_generation));
        all.map(|((policy_generation, at), &(shares, out_of))| EvictedShares {
            policy_generation: policy_generation.clone(),
            at: *at,
            shares,
            out_of,
        })
    }

    /// Reserves shares that belong to no record, or releases them.
    pub(crate) fn book(&mut self, shares: &[Share], reserved: bool) {
        self.version += 1;
        book(&mut self.fleet, &mut self.touched, shares, reserved);
    }

    /// Takes a placement's shares off the fleet, so that it sees only what the others hold.
    #[inline]
    pub(crate) fn lift(&mut self, id: Id) {
        book(&mut self.fleet, &mut self.touched, &self.rows[id.index()].1.shares, false);
    }

    /// Ends a [`lift`](Self::lift), with a new record or with the same.
    pub(crate) fn end_lift(&mut self, id: Id, new: Option<Arc<Record>>) {
        let (key, record) = &mut self.rows[id.index()];
        let old = new.map(|new| std::mem::replace(record, new));
        book(&mut self.fleet, &mut self.touched, &record.shares, true);
        if let Some(old) = old {
            for slot in old.slots().filter(|&slot| record.share(slot).is_none()) {
                let holders = &mut self.holders[slot.index()];
                if let Some(index) = holders.iter().rposition(|&holder| holder == id) {
                    holders.swap_remove(index);
                }
            }
            for slot in record.slots().filter(|&slot| old.share(slot).is_none()) {
                let holders = &mut self.holders[slot.index()];
                if holders.capacity() == 0 {
                    holders.reserve(FIRST_HOLDERS);
                }
                holders.push(id);
            }
            self.quotas.book(key, &old, -1);
            self.quotas.book(key, record, 1);
            self.version += 1;
            if old.notes.is_some() || record.notes.is_some() {
                recount_evictions(&mut self.evicted, &old, record);
            }
            if let Some(journal) = &mut self.journal {
                journal.push((id, old));
            }
        }
    }

    pub(crate) fn replace(&mut self, id: Id, new: Arc<Record>) {
        self.lift(id);
        self.end_lift(id, Some(new));
    }

    /// Brings the quotas' accounts up to date, and returns the quotas that have changed.
    pub(crate) fn recount_quotas(&mut self) -> Vec<Quota> {
        self.quotas.recount(self.rows.iter().map(|(key, record)| (key, &**record)))
    }

    pub(crate) fn checkpoint(&mut self) {
        self.journal = Some(Vec::new());
    }

    /// Each placement whose record was replaced since the checkpoint, with the one that it had then.
    pub(crate) fn replaced(&self) -> HashMap<Id, &Arc<Record>> {
        self.journal.iter().flatten().rev().map(|(id, record)| (*id, record)).collect()
    }

    pub(crate) fn rollback(&mut self) {
        for (id, record) in self.journal.take().into_iter().flatten().rev() {
            self.replace(id, record);
        }
    }
}

fn recount_evictions(all: &mut Evictions, old: &Record, new: &Record) {
    for lost in &new.notes().evictions {
        let (shares, out_of) = all.entry((lost.policy_generation.clone(), lost.at)).or_default();
        (*shares, *out_of) = (*shares + lost.shares, lost.out_of.max(*out_of));
    }
    for lost in &old.notes().evictions {
        let key = (lost.policy_generation.clone(), lost.at);
        if let Some((shares, _)) = all.get_mut(&key) {
            *shares -= lost.shares;
            if *shares == 0 {
                all.remove(&key);
            }
        }
    }
}

#[inline]
fn book(fleet: &mut Fleet, touched: &mut Vec<Slot>, shares: &[Share], reserved: bool) {
    for share in shares {
        if reserved {
            fleet.reserve(share);
        } else {
            fleet.release(share);
        }
        touched.push(share.slot);
    }
}
