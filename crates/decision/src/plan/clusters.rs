//! The shares of a record, as a plan lists them.
//!
//! They are most of a large plan, so another core drafts them while the placing goes on.

use std::sync::Arc;

use berth_placement_api::{DivisionMode, TargetKey, Timestamp};
use berth_scheduler_core::Slot;

use super::{Cluster, Scores};
use crate::ledger::Record;
use crate::placer::{Entry, List};
use crate::{Budget, Id, Placer, Progress, parallel};

/// Few enough that a progress bar moves, and enough that stopping costs nothing.
const TURNS_AT_A_TIME: usize = 256;

/// The clusters of one record, which its placement may no longer have.
pub(super) type ClusterShares = (Arc<Record>, Vec<Cluster>);

pub(super) fn mode_of(entry: &Entry) -> DivisionMode {
    entry.object().map_or(DivisionMode::Duplicate, |it| it.spec.division.mode)
}

impl Placer {
    /// Places to the end, and returns by row the drafts that were done meanwhile.
    pub(super) fn place_and_draft(
        &mut self,
        now: Timestamp,
        report: &mut dyn FnMut(Progress),
    ) -> Vec<Option<ClusterShares>> {
        let mut all = self.place(now, Budget::steps(0));
        let is_shared = parallel::is_shared(all.due);
        let (fleet, scorers) = (self.fleet(), self.scorer_names.clone());
        let slots = fleet.slots().filter(|_| is_shared);
        let names: Vec<_> = slots.map(|it| (fleet.position(it), fleet.key(it).clone())).collect();
        let mut place = |hand_over: &dyn Fn(Vec<_>)| {
            while all.due > 0 {
                let listed = self.queue.peek(List::Unwritten).len();
                let Progress { taken, due } = self.place(now, Budget::steps(TURNS_AT_A_TIME));
                all = Progress { taken: all.taken + taken, due };
                let changed = self.queue.peek(List::Unwritten).iter().skip(listed);
                let job =
                    |&id: &Id| (id, self.ledger.record(id).clone(), mode_of(&self.entries[id]));
                hand_over(changed.map(job).collect());
                report(all);
            }
        };
        if !is_shared {
            place(&drop);
            return Vec::new();
        }
        let name = |slot: Slot| (names[slot.index()].0, &names[slot.index()].1);
        let done = parallel::offload(place, |(id, record, mode): (Id, Arc<Record>, _)| {
            let clusters = list(&record, mode, &scorers, name);
            (id, (record, clusters))
        });
        let mut drafts = vec![None; self.entries.iter().len()];
        done.into_iter().for_each(|(id, draft)| drafts[id.index()] = Some(draft));
        drafts
    }

    pub(super) fn clusters(&self, id: Id, record: &Record) -> Vec<Cluster> {
        let name = |slot| (self.fleet().position(slot), self.fleet().key(slot));
        list(record, mode_of(&self.entries[id]), &self.scorer_names, name)
    }
}

/// `name` gives a slot's position in the order of the keys, and its key.
fn list<'a>(
    record: &Record,
    mode: DivisionMode,
    scorers: &Arc<[Arc<str>]>,
    name: impl Fn(Slot) -> (u32, &'a TargetKey),
) -> Vec<Cluster> {
    let all: u64 = record.shares.iter().map(|share| u64::from(share.replicas)).sum();
    let percent =
        |replicas: u32| (u64::from(replicas) * 100 + all / 2).checked_div(all).unwrap_or(0);
    let mut parts: Vec<_> = record.parts().collect();
    parts.sort_unstable_by_key(|(share, _)| name(share.slot).0);
    let clusters = parts.into_iter().map(|(share, detail)| Cluster {
        target: name(share.slot).1.clone(),
        replicas: share.replicas,
        weight: if mode.divides() { percent(share.replicas) as u32 } else { 100 },
        resources: share.resources.clone(),
        scores: share.score.clone().map(|score| Scores::new(score, scorers)),
        revision: detail.revision.clone(),
        apis: detail.apis.clone(),
        held: Vec::new(),
        target_uid: detail.target_uid.clone(),
        is_unsized: detail.is_unsized,
    });
    clusters.collect()
}
