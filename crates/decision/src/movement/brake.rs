//! The brake on what one generation of a policy evicts.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_scheduler_core::{Slot, TargetSet};
use foldhash::HashMap;

use super::{Brake, Haste};
use crate::ledger::{Edition, Losses, Record};
use crate::{Id, Planner};

/// A generation that nobody has acknowledged evicts one share in so many.
const ONE_IN: usize = 10;

#[derive(Debug, Default)]
pub(crate) struct Brakes {
    /// For each placement, how many of its shares each brake holds.
    held: BTreeMap<Id, Vec<(Edition, usize)>>,
    /// The shares under each edition that has evicted nothing, counted once in this run.
    census: (u32, HashMap<Edition, usize>),
}

/// What becomes of the shares of one placement that one edition rejects.
pub(crate) struct Ration {
    pub(crate) edition: Edition,
    out_of: usize,
    may_go: TargetSet,
    pub(crate) spared: TargetSet,
}

impl Brakes {
    pub(crate) fn holds(&self, id: Id) -> bool {
        self.held.contains_key(&id)
    }

    pub(super) fn set_held(&mut self, id: Id, held: Vec<(Edition, usize)>) {
        if held.is_empty() {
            self.held.remove(&id);
        } else {
            self.held.insert(id, held);
        }
    }
}

impl Planner {
    /// The policies whose evictions wait, in order. It is cheap when there are none.
    pub fn brakes(&self) -> Vec<Brake> {
        let mut held: BTreeMap<&Edition, usize> = BTreeMap::new();
        for (edition, shares) in
            self.movement.iter().flat_map(|it| it.brakes.held.values()).flatten()
        {
            *held.entry(edition).or_default() += shares;
        }
        held.retain(|edition, _| self.is_in_force(edition));
        let brakes = held.into_iter().map(|(edition, held)| Brake {
            workspace: edition.workspace.clone(),
            policy: edition.policy.clone(),
            evicted: self.ledger.evicted(edition).map_or(0, |(shares, _)| shares),
            held,
        });
        brakes.collect()
    }

    fn is_in_force(&self, edition: &Edition) -> bool {
        let policy = self.policies.get(&edition.workspace, &edition.policy);
        policy.and_then(|policy| policy.edition()).as_ref() == Some(edition)
    }

    /// How many shares an edition has evicted, and out of how many.
    fn tally(&mut self, edition: &Edition) -> (usize, usize) {
        if let Some(tally) = self.ledger.evicted(edition) {
            return tally;
        }
        let Self { movement, policies, entries, ledger, agenda, .. } = self;
        let policy = policies.get(&edition.workspace, &edition.policy);
        let Some((movement, policy)) = movement.as_mut().zip(policy) else { return (0, 0) };
        if movement.brakes.census.0 != agenda.run() {
            movement.brakes.census = (agenda.run(), HashMap::default());
        }
        let count = || {
            let under = entries.iter().filter_map(|(id, entry)| {
                let (placement, tenant) = (entry.object()?, &entry.key().workspace);
                let providers =
                    ledger.record(id).slots().map(|it| &ledger.fleet().key(it).workspace);
                Some(providers.filter(|it| policy.binds(tenant, placement, it)).count())
            });
            under.sum()
        };
        (0, *movement.brakes.census.1.entry(edition.clone()).or_insert_with(count))
    }

    /// How many more shares an edition may evict, and out of how many.
    fn allowance(&mut self, edition: &Edition) -> (usize, usize) {
        let (evicted, out_of) = self.tally(edition);
        ((out_of / ONE_IN).max(1).saturating_sub(evicted), out_of)
    }

    fn ration(&mut self, edition: Edition, rejected: &TargetSet) -> Ration {
        let (left, out_of) = self.allowance(&edition);
        let mut slots: Vec<Slot> = rejected.iter().collect();
        slots.sort_by_key(|&slot| self.fleet().position(slot));
        let may_go: TargetSet = slots.into_iter().take(left).collect();
        Ration { edition, out_of, spared: rejected.without(&may_go), may_go }
    }

    /// The rations of all the braked policies that reject a share of a placement.
    #[inline]
    pub(crate) fn rations(&mut self, id: Id) -> Vec<Ration> {
        if self.movement.is_none() {
            return Vec::new();
        }
        let held = self.ledger.record(id).slots().collect();
        let rejections = self.rejections(id, &held, false).into_iter();
        rejections
            .filter_map(|(edition, rejected)| Some(self.ration(edition?, &rejected)))
            .collect()
    }

    /// Notes in a placement's new record the shares that it has lost within these rations.
    pub(crate) fn count_losses(&self, new: &mut Record, rations: &[Ration]) {
        for Ration { edition, out_of, may_go, .. } in rations {
            let shares = may_go.iter().filter(|&slot| new.share(slot).is_none()).count();
            if shares == 0 {
                continue;
            }
            new.edit_notes(|notes| {
                let all = &mut notes.evictions;
                all.retain(|lost| self.is_in_force(&lost.edition));
                match all.iter_mut().find(|lost| lost.edition == *edition) {
                    Some(lost) => lost.shares += shares,
                    None => all.push(Losses { edition: edition.clone(), shares, out_of: *out_of }),
                }
                all.sort();
            });
        }
    }

    /// Drops what rules with `onViolation: Evict` reject, as far as their brakes allow. Returns their rations.
    pub(super) fn expel(&mut self, id: Id) -> Vec<Ration> {
        let record = self.ledger.record(id).clone();
        let held: TargetSet = record.slots().collect();
        let mut named = held.clone();
        if let Some(stored) = &self.entries[id].stored {
            named.extend(stored.slots().chain(stored.notes().transit.iter().map(|run| run.target)));
        }
        let rejections = self.rejections(id, &named, true);
        if rejections.is_empty() || self.verdicts.ran_dry() {
            return Vec::new();
        }
        let (mut expelled, mut rations) = (TargetSet::default(), Vec::new());
        for (edition, rejected) in rejections {
            let Some(edition) = edition else {
                expelled.union_with(&rejected);
                continue;
            };
            // Replicas that are leaving anyway cost nothing, but they too wait once the brake is on.
            if self.allowance(&edition).0 > 0 {
                expelled.union_with(&rejected.without(&held));
            }
            let ration = self.ration(edition, &rejected.and(&held));
            expelled.union_with(&ration.may_go);
            rations.push(ration);
        }
        if let Some(movement) = &mut self.movement {
            movement
                .track_mut(id)
                .haste
                .extend(expelled.iter().map(|slot| (slot, Haste::Expelled)));
        }
        if expelled.intersects(&held) {
            let kept = record.parts().filter(|(share, _)| !expelled.contains(share.slot));
            let mut new = record.with_parts(kept.map(|(share, it)| (share.clone(), it.clone())));
            self.count_losses(&mut new, &rations);
            self.commit(id, Arc::new(new));
        }
        rations
    }

    /// Notes which of a placement's shares stay only because of a brake.
    pub(super) fn note_spared(&mut self, id: Id, rations: Vec<Ration>) {
        let record = self.ledger.record(id);
        let held = rations.into_iter().filter_map(|Ration { edition, spared, .. }| {
            let shares = spared.iter().filter(|&slot| record.share(slot).is_some()).count();
            (shares > 0).then_some((edition, shares))
        });
        if let Some(movement) = &mut self.movement {
            movement.brakes.set_held(id, held.collect());
        }
    }
}
