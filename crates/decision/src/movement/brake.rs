//! The brake on what a policy evicts.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_pacing::Eviction;
use berth_placement_api::HoldReason;
use berth_scheduler_core::TargetSet;

use super::{Brake, Movement};
use crate::ledger::PolicyGeneration;
use crate::policy::eviction_budget::{
    EvictionBudget, allowance, count_losses, counted_losses, eviction_budget, is_in_force,
};
use crate::{HeldBack, Id, Placer};

#[derive(Debug, Default)]
pub(crate) struct Brakes {
    /// For each placement, how many of its shares each brake holds.
    held: BTreeMap<Id, Vec<(PolicyGeneration, usize)>>,
}

impl Brakes {
    pub(crate) fn holds(&self, id: Id) -> bool {
        self.held.contains_key(&id)
    }

    pub(super) fn held_back(&self, id: Id) -> Option<HeldBack> {
        let (policy_generation, _) = self.held.get(&id)?.first()?;
        let what = format_args!(
            "Policy {} in {} rejects a share of it, but may evict no more, nor what has nowhere else to go",
            policy_generation.policy, policy_generation.workspace
        );
        let command = format_args!("berth acknowledge {}", policy_generation.policy);
        Some(HeldBack::new(
            HoldReason::TooManyEvictions,
            what,
            "let the policy evict the rest",
            command,
        ))
    }

    pub(super) fn set_held(&mut self, id: Id, held: Vec<(PolicyGeneration, usize)>) {
        if held.is_empty() {
            self.held.remove(&id);
        } else {
            self.held.insert(id, held);
        }
    }
}

pub(crate) fn brakes(placer: &Placer, movement: &Movement) -> Vec<Brake> {
    let mut held: BTreeMap<&PolicyGeneration, usize> = BTreeMap::new();
    for (policy_generation, shares) in movement.brakes.held.values().flatten() {
        *held.entry(policy_generation).or_default() += shares;
    }
    held.retain(|policy_generation, _| is_in_force(placer, policy_generation));
    let brakes = held.into_iter().map(|(policy_generation, held)| Brake {
        workspace: policy_generation.workspace.clone(),
        policy: policy_generation.policy.clone(),
        evicted: counted_losses(placer, policy_generation).map(|it| it.shares).sum(),
        held,
    });
    brakes.collect()
}

/// Whether a placement could run on no target but these, so that to evict it would be an outage.
fn has_nowhere_to_go(placer: &mut Placer, id: Id, rejected: &TargetSet) -> bool {
    // What a brake spares counts as eligible.
    placer.entries[id].application().is_none_or(|it| it.pinned)
        || placer.look(id, |_, turn, _| turn.eligible().without(rejected).is_empty()) != Some(false)
}

/// Drops what rules with `onViolation: Evict` reject, as far as their brakes allow. Returns their eviction budgets.
pub(super) fn evict_rejected(
    placer: &mut Placer,
    movement: &mut Movement,
    id: Id,
) -> Vec<EvictionBudget> {
    let record = placer.ledger.record(id).clone();
    let held: TargetSet = record.slots().collect();
    let mut named = held.clone();
    if let Some(stored) = &placer.entries[id].stored {
        named.extend(stored.slots().chain(stored.notes().transit.iter().map(|run| run.target)));
    }
    let rejections = placer.rejections(id, &named, true);
    if rejections.is_empty() || placer.verdicts.is_exhausted() {
        return Vec::new();
    }
    let (mut expelled, mut eviction_budgets) = (TargetSet::default(), Vec::new());
    for (policy_generation, rejected) in rejections {
        let Some(policy_generation) = policy_generation else {
            expelled.union_with(&rejected);
            continue;
        };
        let may_evict = allowance(placer, &policy_generation).0 > 0
            && !has_nowhere_to_go(placer, id, &rejected);
        let mut eviction_budget = eviction_budget(placer, policy_generation, &rejected.and(&held));
        if may_evict {
            // Replicas that are leaving anyway cost nothing, but they too wait once the brake is on.
            expelled.union_with(&rejected.without(&held));
        } else {
            eviction_budget.spare(&rejected.and(&held));
        }
        expelled.union_with(&eviction_budget.may_go);
        eviction_budgets.push(eviction_budget);
    }
    movement
        .move_state_mut(id)
        .evictions
        .extend(expelled.iter().map(|slot| (slot, Eviction::Expelled)));
    if expelled.intersects(&held) {
        let kept = record.parts().filter(|(share, _)| !expelled.contains(share.slot));
        let mut new = record.with_parts(kept.map(|(share, it)| (share.clone(), it.clone())));
        count_losses(placer, &mut new, &eviction_budgets);
        placer.commit(id, Arc::new(new));
    }
    eviction_budgets
}

/// Notes which of a placement's shares stay only because of a brake.
pub(super) fn note_spared(
    placer: &mut Placer,
    brakes: &mut Brakes,
    id: Id,
    eviction_budgets: Vec<EvictionBudget>,
) {
    let record = placer.ledger.record(id);
    let held = eviction_budgets.into_iter().filter_map(
        |EvictionBudget { policy_generation, spared, .. }| {
            let shares = spared.iter().filter(|&slot| record.share(slot).is_some()).count();
            (shares > 0).then_some((policy_generation, shares))
        },
    );
    brakes.set_held(id, held.collect());
}
