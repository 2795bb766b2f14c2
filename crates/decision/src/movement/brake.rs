//! The brake on what a policy evicts.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_pacing::Eviction;
use berth_placement_api::HoldReason;
use berth_scheduler_core::TargetSet;

use super::{Brake, Movement};
use crate::ledger::Edition;
use crate::policy::ration::{Ration, allowance, count_losses, counted_losses, is_in_force, ration};
use crate::{HeldBack, Id, Placer};

#[derive(Debug, Default)]
pub(crate) struct Brakes {
    /// For each placement, how many of its shares each brake holds.
    held: BTreeMap<Id, Vec<(Edition, usize)>>,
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

pub(crate) fn brakes(placer: &Placer, movement: &Movement) -> Vec<Brake> {
    let mut held: BTreeMap<&Edition, usize> = BTreeMap::new();
    for (edition, shares) in movement.brakes.held.values().flatten() {
        *held.entry(edition).or_default() += shares;
    }
    held.retain(|edition, _| is_in_force(placer, edition));
    let brakes = held.into_iter().map(|(edition, held)| Brake {
        workspace: edition.workspace.clone(),
        policy: edition.policy.clone(),
        evicted: counted_losses(placer, edition).map(|it| it.shares).sum(),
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

/// Drops what rules with `onViolation: Evict` reject, as far as their brakes allow. Returns their rations.
pub(super) fn expel(placer: &mut Placer, movement: &mut Movement, id: Id) -> Vec<Ration> {
    let record = placer.ledger.record(id).clone();
    let held: TargetSet = record.slots().collect();
    let mut named = held.clone();
    if let Some(stored) = &placer.entries[id].stored {
        named.extend(stored.slots().chain(stored.notes().transit.iter().map(|run| run.target)));
    }
    let rejections = placer.rejections(id, &named, true);
    if rejections.is_empty() || placer.verdicts.ran_dry() {
        return Vec::new();
    }
    let (mut expelled, mut rations) = (TargetSet::default(), Vec::new());
    for (edition, rejected) in rejections {
        let Some(edition) = edition else {
            expelled.union_with(&rejected);
            continue;
        };
        let may_evict =
            allowance(placer, &edition).0 > 0 && !has_nowhere_to_go(placer, id, &rejected);
        let mut ration = ration(placer, edition, &rejected.and(&held));
        if may_evict {
            // Replicas that are leaving anyway cost nothing, but they too wait once the brake is on.
            expelled.union_with(&rejected.without(&held));
        } else {
            ration.spare(&rejected.and(&held));
        }
        expelled.union_with(&ration.may_go);
        rations.push(ration);
    }
    movement.track_mut(id).evictions.extend(expelled.iter().map(|slot| (slot, Eviction::Expelled)));
    if expelled.intersects(&held) {
        let kept = record.parts().filter(|(share, _)| !expelled.contains(share.slot));
        let mut new = record.with_parts(kept.map(|(share, it)| (share.clone(), it.clone())));
        count_losses(placer, &mut new, &rations);
        placer.commit(id, Arc::new(new));
    }
    rations
}

/// Notes which of a placement's shares stay only because of a brake.
pub(super) fn note_spared(placer: &mut Placer, brakes: &mut Brakes, id: Id, rations: Vec<Ration>) {
    let record = placer.ledger.record(id);
    let held = rations.into_iter().filter_map(|Ration { edition, spared, .. }| {
        let shares = spared.iter().filter(|&slot| record.share(slot).is_some()).count();
        (shares > 0).then_some((edition, shares))
    });
    brakes.set_held(id, held.collect());
}
