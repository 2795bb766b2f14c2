//! Edits of targets' labels and taints that have not reached the running shares yet.
//!
//! A target's status has the labels and taints that were last accepted. A newcomer goes by the present ones. A share
//! that these would drive off has its turn against the accepted ones instead, so a half-finished edit moves nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_placement_api::matching::{NO_EXECUTE, labels_of, selects, tolerates};
use berth_placement_api::names::UNJOINING_TAINT;
use berth_placement_api::{SyncTarget, TargetKey, WorkloadPlacementSpec};
use berth_scheduler_core::{Slot, TargetSet, Turn};

use crate::ledger::Record;
use crate::{Id, Placer};

#[derive(Debug, Default)]
pub(crate) struct TargetEdits {
    /// Each target with an edit that waits, as it would be without that edit.
    unedited: BTreeMap<Slot, Arc<SyncTarget>>,
    /// The digest of each such edit, and the placements that the target had when it was made.
    residents: BTreeMap<Slot, (String, BTreeSet<Id>)>,
    /// For each placement, the targets that it would have left, or got other overrides on, but for that.
    spared: BTreeMap<Id, Vec<Slot>>,
}

/// The targets that one turn sees without their edits.
#[derive(Default)]
pub(super) struct Deferral {
    /// Each as it really is.
    edited: Vec<(Slot, Arc<SyncTarget>)>,
    /// Those that the edits would cost the whole share, or give other overrides.
    at_stake: Vec<Slot>,
}

impl TargetEdits {
    pub(super) fn set_target(&mut self, slot: Slot, target: Option<&SyncTarget>, holders: &[Id]) {
        self.unedited.remove(&slot);
        let residents = self.residents.remove(&slot);
        let Some(target) = target.filter(|it| it.has_unaccepted_edit()) else { return };
        let digest = target.terms_digest();
        let residents = residents.filter(|(known, _)| *known == digest);
        self.residents
            .insert(slot, residents.unwrap_or_else(|| (digest, holders.iter().copied().collect())));
        let (mut unedited, accepted) =
            (target.clone(), target.status.accepted.clone().unwrap_or_default());
        unedited.metadata.labels = Some(accepted.labels);
        // That taint is an order, and no edit.
        unedited.spec.taints.retain(|taint| taint.key == UNJOINING_TAINT);
        unedited.spec.taints.extend(accepted.taints);
        self.unedited.insert(slot, Arc::new(unedited));
    }

    pub(super) fn set_spared(&mut self, id: Id, slots: Vec<Slot>) {
        if slots.is_empty() {
            self.spared.remove(&id);
        } else {
            self.spared.insert(id, slots);
        }
    }

    pub(super) fn spared(&self, id: Id) -> impl Iterator<Item = Slot> {
        let slots = self.spared.get(&id).into_iter().flatten().copied();
        slots.filter(|slot| self.unedited.contains_key(slot))
    }
}

/// The replicas that a turn leaves on each of these targets. `None` takes the share away, now or when a toleration ends.
fn outlook(
    turn: &Turn<'_>,
    record: &Record,
    slots: &TargetSet,
    is_evicted: impl Fn(Slot) -> bool,
) -> Vec<Option<u32>> {
    let shares = turn.decide().map_or_else(|_| turn.make_do(), |choice| Some(choice.shares));
    let shares = shares.as_deref().unwrap_or(&record.shares);
    let kept = |slot| Some(shares[shares.binary_search_by_key(&slot, |it| it.slot).ok()?].replicas);
    slots
        .iter()
        .map(|slot| kept(slot).filter(|_| turn.eligible().contains(slot) && !is_evicted(slot)))
        .collect()
}

/// Whether two states of a target get different overrides, which would restart a share's pods with no rollout.
fn changes_overrides(spec: &WorkloadPlacementSpec, a: &SyncTarget, b: &SyncTarget) -> bool {
    let mut selectors = spec.overrides.iter().filter_map(|it| it.cluster_selector.as_ref());
    selectors.any(|it| selects(it, labels_of(&a.metadata)) != selects(it, labels_of(&b.metadata)))
}

fn evicts_in_time(spec: &WorkloadPlacementSpec, target: &SyncTarget) -> bool {
    let lasting = || spec.tolerations.iter().filter(|it| it.toleration_seconds.is_none());
    let mut evicting = target.spec.taints.iter().filter(|taint| taint.effect == NO_EXECUTE);
    evicting.any(|taint| !lasting().any(|it| tolerates(it, taint)))
}

pub(crate) fn shares_at_stake(
    placer: &Placer,
    edits: &TargetEdits,
    target: &TargetKey,
) -> Option<usize> {
    let slot = placer.fleet().slot(target)?;
    let holders = placer.ledger.holders(slot);
    let is_at_stake =
        |&&id: &&Id| edits.spared.get(&id).is_some_and(|it| it.binary_search(&slot).is_ok());
    (!holders.iter().any(|&id| placer.queue.is_due(id)))
        .then(|| holders.iter().filter(is_at_stake).count())
}

/// Takes back, for one turn, the edits that would cost a placement replicas.
pub(super) fn defer_edits(placer: &mut Placer, edits: &TargetEdits, id: Id) -> Deferral {
    if edits.unedited.is_empty() {
        return Deferral::default();
    }
    let record = placer.ledger.record(id).clone();
    let mut unedited: Vec<_> = record
        .slots()
        .filter_map(|slot| Some((slot, edits.unedited.get(&slot)?.clone())))
        .collect();
    let spec = placer.entries[id].object().map(|it| &it.spec);
    let overridden = unedited.iter().filter(|(slot, old)| {
        // One that came later has had the edit's overrides from its start.
        let is_resident = edits.residents.get(slot).is_some_and(|(_, all)| all.contains(&id));
        spec.filter(|_| is_resident)
            .zip(placer.fleet().target(*slot))
            .is_some_and(|(spec, new)| changes_overrides(spec, old, new))
    });
    let mut deferral =
        Deferral { at_stake: overridden.map(|&(slot, _)| slot).collect(), ..Deferral::default() };
    let slots = unedited.iter().map(|&(slot, _)| slot).collect();
    let mut now = outlook_on(placer, id, &slots).into_iter();
    let mut lost = TargetSet::default();
    unedited.retain(|&(slot, _)| {
        let kept = now.next().flatten();
        lost.set(slot, kept.is_none());
        kept < record.share(slot).map(|share| share.replicas)
    });
    let slots: TargetSet = unedited.iter().map(|&(slot, _)| slot).collect();
    let edited = unedited
        .into_iter()
        .filter_map(|(slot, it)| Some((slot, placer.install_target(slot, Some(it))?)));
    let edited: Vec<_> = edited.collect();
    for ((slot, target), kept) in edited.into_iter().zip(outlook_on(placer, id, &slots)) {
        if kept.is_none() && !lost.contains(slot) {
            // It came after the edit, and needs that.
            placer.install_target(slot, Some(target));
            continue;
        }
        deferral.at_stake.extend((kept.is_some() && lost.contains(slot)).then_some(slot));
        deferral.edited.push((slot, target));
    }
    deferral.at_stake.sort_unstable();
    deferral.at_stake.dedup();
    deferral
}

pub(super) fn end_deferral(
    placer: &mut Placer,
    edits: &mut TargetEdits,
    id: Id,
    Deferral { edited, at_stake }: Deferral,
) {
    for (slot, target) in edited {
        placer.install_target(slot, Some(target));
    }
    edits.set_spared(id, at_stake);
}

fn outlook_on(placer: &mut Placer, id: Id, slots: &TargetSet) -> Vec<Option<u32>> {
    if slots.is_empty() {
        return Vec::new();
    }
    let (record, evicted) = (placer.ledger.record(id).clone(), placer.evicted_by_rules(id));
    let seen = placer.look(id, |placer, turn, _| {
        let entry = &placer.entries[id];
        let movable = entry.object().filter(|_| entry.application().is_some_and(|it| !it.pinned));
        outlook(turn, &record, slots, |slot| {
            let pair = movable.zip(placer.fleet().target(slot));
            evicted.contains(slot)
                || pair.is_some_and(|(placement, target)| evicts_in_time(&placement.spec, target))
        })
    });
    // An invalid placement has no turn, and only a rule can evict it.
    let kept = |slot| record.share(slot).filter(|_| !evicted.contains(slot)).map(|it| it.replicas);
    seen.unwrap_or_else(|| slots.iter().map(kept).collect())
}
