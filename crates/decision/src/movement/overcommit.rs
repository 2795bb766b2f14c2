//! Targets that have been promised more than they have.

use std::sync::Arc;

use berth_pacing::lacking;
use berth_placement_api::Resources;
use berth_scheduler_core::{Share, Slot};

use crate::ledger::Detail;
use crate::planner::List;
use crate::{Id, Planner};

impl Planner {
    /// Where more is promised or delivered than a target has, lets what is not there give way.
    ///
    /// A decision that was lost or came late can cause that, and so can a target that shrinks.
    pub(super) fn audit_targets(&mut self) {
        let Some(movement) = &mut self.movement else { return };
        for slot in std::mem::take(&mut movement.to_audit) {
            if self.fleet().target(slot).is_none() {
                continue;
            }
            if self.fleet().usages(slot).any(|(_, usage)| usage.free.is_some_and(|free| free < 0)) {
                self.take_back(vec![slot]);
                self.absent_from(slot).into_iter().for_each(|id| self.give_way(id, slot, None));
                for (id, delivered) in self.growing_on(slot) {
                    self.give_way(
                        id,
                        slot,
                        Some(&delivered).filter(|(share, _)| share.replicas > 0),
                    );
                }
            }
            let claim = self.movement.as_ref().and_then(|movement| movement.books.on(slot));
            let none = Resources::default();
            if claim
                .is_some_and(|it| lacking(self.fleet(), slot, &none, &it.occupied).next().is_some())
            {
                let undelivered = self.absent_from(slot).into_iter().chain(self.short_on(slot));
                undelivered
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|id| self.agenda.add(List::Unwritten, id));
            }
        }
    }

    /// The placements that hold a share on a target and have nothing there, the least important first.
    fn absent_from(&self, slot: Slot) -> Vec<Id> {
        let Some(movement) = &self.movement else { return Vec::new() };
        let mut ids = self.ledger.holders(slot).to_vec();
        ids.retain(|&id| {
            // What a placement that only decides runs there is somebody else's to know.
            self.ledger.record(id).part(slot).is_some_and(|(_, detail)| detail.revision.is_some())
                && self.entries[id].object().is_some()
                && self.entries[id].write.is_none()
                && movement.track(id).seen.get(&slot).is_some_and(|it| it.is_absent())
        });
        ids.sort_by_key(|&id| std::cmp::Reverse(&self.entries[id].order));
        ids
    }

    /// The placements that have been committed more on a target than is allocated to them there.
    fn short_on(&self, slot: Slot) -> impl Iterator<Item = Id> {
        self.ledger.holders(slot).iter().copied().filter(move |&id| {
            let seen =
                self.movement.as_ref().and_then(|it| it.track(id).seen.get(&slot)?.running());
            let runs = self.entries[id].stored.iter().flat_map(|it| it.runs());
            let mut both =
                runs.filter(|it| it.target == slot).zip(seen.and_then(|it| it.allocated.as_ref()));
            both.any(|(run, allocated)| !run.commitment.resources.fits_in(allocated))
        })
    }

    /// The shares on a target that have not been given all that they reserve, cut to what they have. The least important are first.
    fn growing_on(&self, slot: Slot) -> Vec<(Id, (Share, Detail))> {
        let delivered = |id: Id| {
            let (entry, (share, detail)) = (&self.entries[id], self.ledger.record(id).part(slot)?);
            let stored = entry.stored.as_ref().filter(|_| entry.write.is_none())?;
            let commitment = stored.runs().into_iter().find(|run| run.target == slot)?.commitment;
            let grows = !share.resources.fits_in(&commitment.resources)
                || (commitment.revision == detail.revision && commitment.replicas < share.replicas);
            (grows && commitment.revision.is_some()).then(|| {
                let mut cut = share.clone();
                cut.replicas = commitment.replicas.min(share.replicas);
                cut.resources = commitment.resources.least(&share.resources);
                (
                    id,
                    (
                        cut,
                        Detail {
                            revision: commitment.revision,
                            apis: commitment.apis,
                            ..detail.clone()
                        },
                    ),
                )
            })
        };
        let mut all: Vec<_> =
            self.ledger.holders(slot).iter().filter_map(|&id| delivered(id)).collect();
        all.sort_by_key(|&(id, _)| std::cmp::Reverse(&self.entries[id].order));
        all
    }

    /// Leaves a placement only so much of a share, if the target is still short of what that takes.
    fn give_way(&mut self, id: Id, slot: Slot, left: Option<&(Share, Detail)>) {
        let record = self.ledger.record(id);
        // A target that has been applied again has no capacity until its syncer reports, and still has the data.
        let is_unconfirmed = !self.fleet().is_ready(slot)
            || record.part(slot).is_some_and(|(share, detail)| self.has_lost_target(share, detail));
        if is_unconfirmed && self.entries[id].application().is_none_or(|it| it.pinned) {
            return;
        }
        let is_short = |name| self.fleet().usage(slot, name).free.is_some_and(|free| free < 0);
        if record.share(slot).is_some_and(|it| it.resources.iter().any(|(name, _)| is_short(name)))
        {
            let new = record.with_parts(record.parts().filter_map(|(share, detail)| {
                if share.slot == slot {
                    left.cloned()
                } else {
                    Some((share.clone(), detail.clone()))
                }
            }));
            self.commit(id, Arc::new(new));
            self.reconsider(id);
        }
    }
}
