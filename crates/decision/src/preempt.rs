//! Making room for a placement that has no valid set, by disturbing as little as possible.

use std::collections::BTreeSet;

use berth_placement_api::{Demand, DivisionMode, Resources};
use berth_scheduler_core::{Choice, Freed, Share, Slot, TargetSet, Turn, share_size};

use crate::{Id, Placer};

/// What is left of a victim's share: fewer replicas, or nothing.
pub(crate) struct Eviction {
    pub(crate) victim: Id,
    pub(crate) slot: Slot,
    pub(crate) left: Option<Share>,
}

/// A share that may be taken. A full fleet has many, so nothing more is looked up until it is needed.
#[derive(Clone, Copy)]
struct Preemptible {
    id: Id,
    priority: i32,
    slot: Slot,
}

impl Placer {
    /// The placement's choice once some others are evicted, and those evictions.
    pub(crate) fn preempt(&self, id: Id, turn: &Turn<'_>) -> Option<(Choice, Vec<Eviction>)> {
        let entry = &self.entries[id];
        let (class, demand) = (entry.class()?, &entry.application()?.demand);
        let lowest = self.entries.lowest_preemptible_priority()?;
        if !class.preempts || lowest >= class.priority || demand.replicas == 0 {
            return None;
        }
        let mut freed = Freed::default();
        let everywhere = entry.object()?.spec.division.mode == DivisionMode::Everywhere;
        let mut evictions = Vec::new();
        if everywhere {
            for slot in turn.eligible().iter() {
                let fits = |freed: &Freed| turn.has_room_with(slot, freed);
                if !fits(&freed) {
                    let preemptible =
                        self.possible_victims(id, class.priority, std::iter::once(slot));
                    let spared = self
                        .lowest_that_suffices(preemptible, fits)
                        .map(|(preemptible, _)| preemptible);
                    evictions.extend(self.take(spared.unwrap_or_default(), &mut freed, fits));
                }
            }
        } else {
            let fits = |freed: &Freed| turn.is_feasible_with(freed);
            let preemptible = self.possible_victims(id, class.priority, turn.eligible().iter());
            let (mut preemptible, all_freed) = self.lowest_that_suffices(preemptible, fits)?;
            let set: TargetSet = turn.smallest_set_with(&all_freed)?;
            preemptible.retain(|it| set.contains(it.slot));
            evictions = self.take(preemptible, &mut freed, fits);
        }

        let choice = turn.decide_with(&freed).ok()?;
        if everywhere {
            // A quota may keep it off a target all the same.
            evictions.retain(|&Eviction { slot, .. }| {
                let wanted = share_size(self.ledger.fleet(), demand, slot, demand.replicas);
                let index = choice.shares.binary_search_by_key(&slot, |share| share.slot);
                index.is_ok_and(|index| choice.shares[index].resources == wanted)
            });
        }
        (!evictions.is_empty()).then_some((choice, evictions))
    }

    fn possible_victims(
        &self,
        preemptor: Id,
        above: i32,
        slots: impl Iterator<Item = Slot>,
    ) -> Vec<Preemptible> {
        let held =
            slots.flat_map(|slot| self.ledger.holders(slot).iter().map(move |&id| (slot, id)));
        let preemptible = held.filter_map(|(slot, id)| {
            let priority = self.entries.preemptible_at(id).filter(|&priority| priority < above)?;
            (!self.needs(preemptor, id) && !self.is_in_doubt(id)).then_some(Preemptible {
                id,
                priority,
                slot,
            })
        });
        preemptible.collect()
    }

    fn shares_of<'a>(
        &'a self,
        preemptible: impl Iterator<Item = &'a Preemptible>,
    ) -> impl Iterator<Item = (Id, &'a Share)> {
        preemptible.filter_map(|it| Some((it.id, self.ledger.record(it.id).share(it.slot)?)))
    }

    /// The victims up to the lowest priority at which evicting them all would do, and what that frees.
    fn lowest_that_suffices(
        &self,
        mut preemptible: Vec<Preemptible>,
        fits: impl Fn(&Freed) -> bool,
    ) -> Option<(Vec<Preemptible>, Freed)> {
        let mut levels = BTreeSet::new();
        levels.extend(preemptible.iter().map(|it| it.priority));
        let levels: Vec<i32> = levels.into_iter().collect();
        let (mut low, mut high, mut best) = (0, levels.len(), None);
        while low < high {
            // The lowest level is the cheapest to try, and usually the answer.
            let level = if low == 0 { 0 } else { low.midpoint(high - 1) };
            let mut freed = Freed::default();
            let within =
                self.shares_of(preemptible.iter().filter(|it| it.priority <= levels[level]));
            within.for_each(|(_, share)| freed.add(share.slot, &share.resources));
            if fits(&freed) {
                (high, best) = (level, Some(freed));
            } else {
                low = level + 1;
            }
        }
        let freed = best?;
        preemptible.retain(|it| it.priority <= levels[high]);
        Some((preemptible, freed))
    }

    /// A placement's demand, if it can lose replicas one by one.
    fn divisible(&self, id: Id) -> Option<&Demand> {
        let entry = &self.entries[id];
        entry.object()?.spec.division.mode.divides().then_some(&entry.application()?.demand)
    }

    /// Evicts all possible victims, then gives back as much as `fits` allows, the most important first.
    fn take(
        &self,
        mut preemptible: Vec<Preemptible>,
        freed: &mut Freed,
        fits: impl Fn(&Freed) -> bool,
    ) -> Vec<Eviction> {
        let fleet = self.ledger.fleet();
        preemptible.sort_by_key(|it| (&self.entries[it.id].order, fleet.position(it.slot)));
        self.shares_of(preemptible.iter())
            .for_each(|(_, share)| freed.add(share.slot, &share.resources));
        let mut evictions = Vec::new();
        for (id, share) in self.shares_of(preemptible.iter()) {
            let slot = share.slot;
            let mut can_keep = |resources: &Resources| {
                freed.subtract(slot, resources);
                let still_fits = fits(freed);
                freed.add(slot, resources);
                still_fits
            };
            let mut left = can_keep(&share.resources).then(|| share.clone());
            if let Some(demand) = self.divisible(id).filter(|_| left.is_none()) {
                let (mut keeps, mut cannot) = (0, share.replicas);
                while cannot - keeps > 1 {
                    let replicas = keeps.midpoint(cannot);
                    let smaller =
                        shrunk(share, &share_size(fleet, demand, slot, replicas), replicas);
                    if can_keep(&smaller.resources) {
                        (keeps, left) = (smaller.replicas, Some(smaller));
                    } else {
                        cannot = smaller.replicas;
                    }
                }
            }
            if let Some(left) = &left {
                freed.subtract(slot, &left.resources);
            }
            if left.as_ref().is_none_or(|left| left.replicas < share.replicas) {
                evictions.push(Eviction { victim: id, slot, left });
            }
        }
        evictions
    }
}

/// A share with fewer replicas. It may have been reserved for other manifests than today's, so it
/// keeps at least its proportion of what it records.
fn shrunk(share: &Share, today: &Resources, replicas: u32) -> Share {
    let amounts = share.resources.iter().map(|(name, recorded)| {
        let scaled = u128::from(recorded.unsigned_abs()) * u128::from(replicas);
        let proportion = scaled.div_ceil(share.replicas.into()).try_into().unwrap_or(recorded);
        (name, today.get(name).clamp(proportion, recorded))
    });
    let mut smaller = share.clone();
    (smaller.replicas, smaller.resources) = (replicas, amounts.collect());
    smaller
}
