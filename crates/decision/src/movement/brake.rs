//! The brake on what a policy evicts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use berth_pacing::{Eviction, after};
use berth_placement_api::{HoldReason, Timestamp};
use berth_scheduler_core::{Slot, TargetSet};
use foldhash::HashMap;

use super::Brake;
use crate::ledger::{Edition, Losses, Record};
use crate::{HeldBack, Id, Planner};

/// A generation that nobody has acknowledged evicts one share in so many.
const ONE_IN: usize = 10;
/// For so long, what other generations have evicted counts too. So editing a wrong policy evicts no more.
const COUNTED_FOR: Duration = Duration::from_hours(1);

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
    /// When more may go, because what an earlier generation evicted stops counting.
    pub(crate) replenished_at: Option<Timestamp>,
}

impl Ration {
    fn spare(&mut self, slots: &TargetSet) {
        self.may_go = self.may_go.without(slots);
        self.spared.union_with(slots);
    }

    /// Also spares what these rations of the same edition do.
    pub(super) fn follow(&mut self, others: &[Self]) {
        if let Some(other) = others.iter().find(|it| it.edition == self.edition) {
            self.spare(&other.spared);
        }
    }
}

impl Brakes {
    pub(crate) fn holds(&self, id: Id) -> bool {
        self.held.contains_key(&id)
    }

    pub(super) fn held_back(&self, id: Id) -> Option<HeldBack> {
        let (edition, _) = self.held.get(&id)?.first()?;
        let what = format_args!(
            "Policy {} in {} rejects a share of it, but may evict no more, nor what has nowhere else to go",
            edition.policy, edition.workspace
        );
        let command = format_args!("berth acknowledge {}", edition.policy);
        Some(HeldBack::new(
            HoldReason::TooManyEvictions,
            what,
            "let the policy evict the rest",
            command,
        ))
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
            evicted: self.counted_losses(edition).map(|it| it.shares).sum(),
            held,
        });
        brakes.collect()
    }

    fn is_in_force(&self, edition: &Edition) -> bool {
        let policy = self.policies.get(&edition.workspace, &edition.policy);
        policy.and_then(|policy| policy.edition()).as_ref() == Some(edition)
    }

    fn is_recent(&self, lost: &Losses) -> bool {
        lost.at.is_some_and(|at| self.now < after(at, COUNTED_FOR))
    }

    /// The evictions that count against an edition.
    fn counted_losses(&self, edition: &Edition) -> impl Iterator<Item = Losses> {
        self.ledger
            .evicted(edition)
            .filter(move |lost| lost.edition == *edition || self.is_recent(lost))
    }

    /// How many shares count against an edition, and out of how many.
    fn tally(&mut self, edition: &Edition) -> (usize, usize) {
        let losses = self.counted_losses(edition).map(|it| (it.shares, it.out_of));
        if let Some(tally) = losses.reduce(|a, b| (a.0 + b.0, a.1.max(b.1))) {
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

    /// Whether a placement could start on no other target, so that to evict it would be an outage.
    fn has_nowhere_to_go(&mut self, id: Id) -> bool {
        self.entries[id].application().is_none_or(|it| it.pinned)
            || self.look(id, |_, turn, _| turn.eligible().is_empty()) != Some(false)
    }

    fn ration(&mut self, edition: Edition, rejected: &TargetSet) -> Ration {
        let (left, out_of) = self.allowance(&edition);
        let mut slots: Vec<Slot> = rejected.iter().collect();
        slots.sort_by_key(|&slot| self.fleet().position(slot));
        let may_go: TargetSet = slots.into_iter().take(left).collect();
        let spared = rejected.without(&may_go);
        let earlier = self
            .counted_losses(&edition)
            .filter(|lost| lost.edition != edition && !spared.is_empty());
        let replenished_at =
            earlier.filter_map(|lost| lost.at).min().map(|at| after(at, COUNTED_FOR));
        Ration { edition, out_of, may_go, spared, replenished_at }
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
                let at = Timestamp::from_second(self.now.as_second()).ok();
                all.retain(|lost| self.is_in_force(&lost.edition) || self.is_recent(lost));
                match all.iter_mut().find(|lost| lost.edition == *edition) {
                    Some(lost) => (lost.shares, lost.at) = (lost.shares + shares, at),
                    None => {
                        all.push(Losses { edition: edition.clone(), at, shares, out_of: *out_of });
                    }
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
            let may_evict = self.allowance(&edition).0 > 0 && !self.has_nowhere_to_go(id);
            let mut ration = self.ration(edition, &rejected.and(&held));
            if may_evict {
                // Replicas that are leaving anyway cost nothing, but they too wait once the brake is on.
                expelled.union_with(&rejected.without(&held));
            } else {
                ration.spare(&rejected.and(&held));
            }
            expelled.union_with(&ration.may_go);
            rations.push(ration);
        }
        if let Some(movement) = &mut self.movement {
            movement
                .track_mut(id)
                .evictions
                .extend(expelled.iter().map(|slot| (slot, Eviction::Expelled)));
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
