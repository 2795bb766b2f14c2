//! How many shares a policy may still evict. Only a paced Planner rations them.

use std::time::Duration;

use berth_pacing::after;
use berth_placement_api::Timestamp;
use berth_scheduler_core::{Slot, TargetSet};
use foldhash::HashMap;

use crate::ledger::{Edition, Losses, Record};
use crate::{Id, Placer};

/// A generation that nobody has acknowledged evicts one share in so many.
const ONE_IN: usize = 10;
/// For so long, what other generations have evicted counts too. So editing a wrong policy evicts no more.
const COUNTED_FOR: Duration = Duration::from_hours(1);

/// The shares under each edition that has evicted nothing, counted once in a run.
#[derive(Debug, Default)]
pub(crate) struct Census {
    run: u32,
    shares: HashMap<Edition, usize>,
}

/// What becomes of the shares of one placement that one edition rejects.
pub(crate) struct Ration {
    pub(crate) edition: Edition,
    out_of: usize,
    pub(crate) may_go: TargetSet,
    pub(crate) spared: TargetSet,
    /// When more may go, because what an earlier generation evicted stops counting.
    pub(crate) replenished_at: Option<Timestamp>,
}

impl Ration {
    pub(crate) fn spare(&mut self, slots: &TargetSet) {
        self.may_go = self.may_go.without(slots);
        self.spared.union_with(slots);
    }

    /// Also spares what these rations of the same edition do.
    pub(crate) fn follow(&mut self, others: &[Self]) {
        if let Some(other) = others.iter().find(|it| it.edition == self.edition) {
            self.spare(&other.spared);
        }
    }
}

pub(crate) fn is_in_force(placer: &Placer, edition: &Edition) -> bool {
    let policy = placer.policies.get(&edition.workspace, &edition.policy);
    policy.and_then(|policy| policy.edition()).as_ref() == Some(edition)
}

fn is_recent(placer: &Placer, lost: &Losses) -> bool {
    lost.at.is_some_and(|at| placer.now < after(at, COUNTED_FOR))
}

/// The evictions that count against an edition.
pub(crate) fn counted_losses(placer: &Placer, edition: &Edition) -> impl Iterator<Item = Losses> {
    placer
        .ledger
        .evicted(edition)
        .filter(move |lost| lost.edition == *edition || is_recent(placer, lost))
}

/// How many shares count against an edition, and out of how many.
fn tally(placer: &mut Placer, edition: &Edition) -> (usize, usize) {
    let losses = counted_losses(placer, edition).map(|it| (it.shares, it.out_of));
    if let Some(tally) = losses.reduce(|a, b| (a.0 + b.0, a.1.max(b.1))) {
        return tally;
    }
    let Placer { census, policies, entries, ledger, agenda, .. } = placer;
    let Some(policy) = policies.get(&edition.workspace, &edition.policy) else { return (0, 0) };
    if census.run != agenda.run() {
        *census = Census { run: agenda.run(), ..Census::default() };
    }
    let count = || {
        let under = entries.iter().filter_map(|(id, entry)| {
            let (placement, tenant) = (entry.object()?, &entry.key().workspace);
            let providers = ledger.record(id).slots().map(|it| &ledger.fleet().key(it).workspace);
            Some(providers.filter(|it| policy.binds(tenant, placement, it)).count())
        });
        under.sum()
    };
    (0, *census.shares.entry(edition.clone()).or_insert_with(count))
}

/// How many more shares an edition may evict, and out of how many.
pub(crate) fn allowance(placer: &mut Placer, edition: &Edition) -> (usize, usize) {
    let (evicted, out_of) = tally(placer, edition);
    ((out_of / ONE_IN).max(1).saturating_sub(evicted), out_of)
}

pub(crate) fn ration(placer: &mut Placer, edition: Edition, rejected: &TargetSet) -> Ration {
    let (left, out_of) = allowance(placer, &edition);
    let mut slots: Vec<Slot> = rejected.iter().collect();
    slots.sort_by_key(|&slot| placer.fleet().position(slot));
    let may_go: TargetSet = slots.into_iter().take(left).collect();
    let spared = rejected.without(&may_go);
    let earlier = counted_losses(placer, &edition)
        .filter(|lost| lost.edition != edition && !spared.is_empty());
    let replenished_at = earlier.filter_map(|lost| lost.at).min().map(|at| after(at, COUNTED_FOR));
    Ration { edition, out_of, may_go, spared, replenished_at }
}

/// The rations of all the braked policies that reject a share of a placement.
#[inline]
pub(crate) fn rations(placer: &mut Placer, id: Id) -> Vec<Ration> {
    if !placer.is_paced() {
        return Vec::new();
    }
    let held = placer.ledger.record(id).slots().collect();
    let rejections = placer.rejections(id, &held, false).into_iter();
    rejections.filter_map(|(edition, rejected)| Some(ration(placer, edition?, &rejected))).collect()
}

/// Notes in a placement's new record the shares that it has lost within these rations.
pub(crate) fn count_losses(placer: &Placer, new: &mut Record, rations: &[Ration]) {
    for Ration { edition, out_of, may_go, .. } in rations {
        let shares = may_go.iter().filter(|&slot| new.share(slot).is_none()).count();
        if shares == 0 {
            continue;
        }
        new.edit_notes(|notes| {
            let all = &mut notes.evictions;
            let at = Timestamp::from_second(placer.now.as_second()).ok();
            all.retain(|lost| is_in_force(placer, &lost.edition) || is_recent(placer, lost));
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
