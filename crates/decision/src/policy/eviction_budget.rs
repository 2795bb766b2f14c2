//! How many shares a policy may still evict. Only a paced Planner limits that.

use std::time::Duration;

use berth_pacing::after;
use berth_placement_api::Timestamp;
use berth_scheduler_core::{Slot, TargetSet};
use foldhash::HashMap;

use crate::ledger::{EvictedShares, PolicyGeneration, Record};
use crate::{Id, Placer};

/// A generation that nobody has acknowledged evicts one share in so many.
const ONE_IN: usize = 10;
/// For so long, what other generations have evicted counts too. So editing a wrong policy evicts no more.
const COUNTED_FOR: Duration = Duration::from_hours(1);

/// The shares under each policy generation that has evicted nothing, counted once in a run.
#[derive(Debug, Default)]
pub(crate) struct ShareCounts {
    run: u32,
    shares: HashMap<PolicyGeneration, usize>,
}

/// What becomes of the shares of one placement that one policy generation rejects.
pub(crate) struct EvictionBudget {
    pub(crate) policy_generation: PolicyGeneration,
    out_of: usize,
    pub(crate) may_go: TargetSet,
    pub(crate) spared: TargetSet,
    /// When more may go, because what an earlier generation evicted stops counting.
    pub(crate) replenished_at: Option<Timestamp>,
}

impl EvictionBudget {
    pub(crate) fn spare(&mut self, slots: &TargetSet) {
        self.may_go = self.may_go.without(slots);
        self.spared.union_with(slots);
    }

    /// Also spares what these budgets of the same policy generation do.
    pub(crate) fn follow(&mut self, others: &[Self]) {
        if let Some(other) = others.iter().find(|it| it.policy_generation == self.policy_generation)
        {
            self.spare(&other.spared);
        }
    }
}

pub(crate) fn is_in_force(placer: &Placer, policy_generation: &PolicyGeneration) -> bool {
    let policy = placer.policies.get(&policy_generation.workspace, &policy_generation.policy);
    policy.and_then(|policy| policy.policy_generation()).as_ref() == Some(policy_generation)
}

fn is_recent(placer: &Placer, lost: &EvictedShares) -> bool {
    lost.at.is_some_and(|at| placer.now < after(at, COUNTED_FOR))
}

/// The evictions that count against a policy generation.
pub(crate) fn counted_losses(
    placer: &Placer,
    policy_generation: &PolicyGeneration,
) -> impl Iterator<Item = EvictedShares> {
    placer
        .ledger
        .evicted(policy_generation)
        .filter(move |lost| lost.policy_generation == *policy_generation || is_recent(placer, lost))
}

/// How many shares count against a policy generation, and out of how many.
fn tally(placer: &mut Placer, policy_generation: &PolicyGeneration) -> (usize, usize) {
    let losses = counted_losses(placer, policy_generation).map(|it| (it.shares, it.out_of));
    if let Some(tally) = losses.reduce(|a, b| (a.0 + b.0, a.1.max(b.1))) {
        return tally;
    }
    let Placer { share_counts, policies, entries, ledger, queue, .. } = placer;
    let Some(policy) = policies.get(&policy_generation.workspace, &policy_generation.policy) else {
        return (0, 0);
    };
    if share_counts.run != queue.run() {
        *share_counts = ShareCounts { run: queue.run(), ..ShareCounts::default() };
    }
    let count = || {
        let under = entries.iter().filter_map(|(id, entry)| {
            let (placement, tenant) = (entry.object()?, &entry.key().workspace);
            let providers = ledger.record(id).slots().map(|it| &ledger.fleet().key(it).workspace);
            Some(providers.filter(|it| policy.binds(tenant, placement, it)).count())
        });
        under.sum()
    };
    (0, *share_counts.shares.entry(policy_generation.clone()).or_insert_with(count))
}

/// How many more shares a policy generation may evict, and out of how many.
pub(crate) fn allowance(
    placer: &mut Placer,
    policy_generation: &PolicyGeneration,
) -> (usize, usize) {
    let (evicted, out_of) = tally(placer, policy_generation);
    ((out_of / ONE_IN).max(1).saturating_sub(evicted), out_of)
}

pub(crate) fn eviction_budget(
    placer: &mut Placer,
    policy_generation: PolicyGeneration,
    rejected: &TargetSet,
) -> EvictionBudget {
    let (left, out_of) = allowance(placer, &policy_generation);
    let mut slots: Vec<Slot> = rejected.iter().collect();
    slots.sort_by_key(|&slot| placer.fleet().position(slot));
    let may_go: TargetSet = slots.into_iter().take(left).collect();
    let spared = rejected.without(&may_go);
    let earlier = counted_losses(placer, &policy_generation)
        .filter(|lost| lost.policy_generation != policy_generation && !spared.is_empty());
    let replenished_at = earlier.filter_map(|lost| lost.at).min().map(|at| after(at, COUNTED_FOR));
    EvictionBudget { policy_generation, out_of, may_go, spared, replenished_at }
}

/// The budgets of all the braked policies that reject a share of a placement.
#[inline]
pub(crate) fn eviction_budgets(placer: &mut Placer, id: Id) -> Vec<EvictionBudget> {
    if !placer.is_paced() {
        return Vec::new();
    }
    let held = placer.ledger.record(id).slots().collect();
    let rejections = placer.rejections(id, &held, false).into_iter();
    rejections
        .filter_map(|(policy_generation, rejected)| {
            Some(eviction_budget(placer, policy_generation?, &rejected))
        })
        .collect()
}

/// Notes in a placement's new record the shares that it has lost within these budgets.
pub(crate) fn count_losses(placer: &Placer, new: &mut Record, eviction_budgets: &[EvictionBudget]) {
    for EvictionBudget { policy_generation, out_of, may_go, .. } in eviction_budgets {
        let shares = may_go.iter().filter(|&slot| new.share(slot).is_none()).count();
        if shares == 0 {
            continue;
        }
        new.edit_notes(|notes| {
            let all = &mut notes.evictions;
            let at = Timestamp::from_second(placer.now.as_second()).ok();
            all.retain(|lost| {
                is_in_force(placer, &lost.policy_generation) || is_recent(placer, lost)
            });
            match all.iter_mut().find(|lost| lost.policy_generation == *policy_generation) {
                Some(lost) => (lost.shares, lost.at) = (lost.shares + shares, at),
                None => {
                    all.push(EvictedShares {
                        policy_generation: policy_generation.clone(),
                        at,
                        shares,
                        out_of: *out_of,
                    });
                }
            }
            all.sort();
        });
    }
}
