//! Who waits for what, and which moves wait for each other.

use std::collections::{BTreeMap, BTreeSet};

use berth_pacing::WaitReason;
use berth_placement_api::PlacementKey;
use berth_scheduler_core::Slot;
use foldhash::HashMap;

use super::Movement;
use super::{Wait, unlist};
use crate::{Id, Placer};

const CYCLE: (&str, &str) = (
    "Cycle",
    "its room is held by moves that wait for each other: add room, or scale one of them down. \
     `berth drain --force` on a cluster that one is leaving also ends it, but stops all that runs there",
);

#[derive(Debug, Default)]
pub(super) struct Waits {
    by_placement: HashMap<Id, Waiting>,
    for_room: HashMap<Slot, BTreeSet<Id>>,
    /// Those that take more room than their share.
    lingering: HashMap<Slot, BTreeSet<Id>>,
    /// Those that both wait for room and hold on to some.
    tangled: BTreeSet<Id>,
    /// Where they wait for room that will never be free.
    deadlocked: BTreeSet<(Id, Slot)>,
    has_changed: bool,
}

/// Both are sorted by slot.
#[derive(Debug, Default, PartialEq)]
struct Waiting {
    causes: Vec<(Slot, WaitReason)>,
    lingers: Vec<Slot>,
}

impl Waiting {
    fn holds_on_to(&self, slot: Slot) -> bool {
        let index = self.causes.binary_search_by_key(&slot, |&(slot, _)| slot);
        index.is_ok_and(|index| self.causes[index].1.holds_on())
    }

    fn wants_room(&self) -> impl Iterator<Item = Slot> {
        self.causes
            .iter()
            .filter(|(_, cause)| *cause == WaitReason::Capacity)
            .map(|&(slot, _)| slot)
    }
}

impl Waits {
    /// Says what a placement waits for and where it lingers, and returns whether that is new.
    pub(super) fn set(
        &mut self,
        id: Id,
        causes: Vec<(Slot, WaitReason)>,
        lingers: Vec<Slot>,
    ) -> bool {
        let (new, none) = (Waiting { causes, lingers }, Waiting::default());
        if *self.by_placement.get(&id).unwrap_or(&none) == new {
            return false;
        }
        let old = self.by_placement.remove(&id).unwrap_or_default();
        old.causes.iter().for_each(|(slot, _)| unlist(&mut self.for_room, slot, id));
        old.lingers.iter().for_each(|slot| unlist(&mut self.lingering, slot, id));
        for &(slot, _) in new.causes.iter().filter(|(_, cause)| cause.is_for_capacity()) {
            self.for_room.entry(slot).or_default().insert(id);
        }
        for &slot in &new.lingers {
            self.lingering.entry(slot).or_default().insert(id);
        }
        self.has_changed |= self.tangled.remove(&id) || old.lingers != new.lingers;
        if new.wants_room().next().is_some() && new.lingers.iter().any(|&it| new.holds_on_to(it)) {
            self.has_changed |= self.tangled.insert(id);
        }
        self.by_placement.extend((new != none).then_some((id, new)));
        true
    }

    pub(super) fn for_room_on(&self, slot: Slot) -> impl Iterator<Item = Id> {
        self.for_room.get(&slot).into_iter().flatten().copied()
    }

    /// Those that wait for room on a target, or linger there.
    pub(super) fn involved_in(&self, slot: Slot) -> impl Iterator<Item = Id> {
        self.for_room_on(slot).chain(self.lingering.get(&slot).into_iter().flatten().copied())
    }

    pub(super) fn causes(&self, id: Id) -> &[(Slot, WaitReason)] {
        self.by_placement.get(&id).map_or(&[], |waiting| &waiting.causes)
    }

    /// Finds the moves that wait for each other, and returns those for which that has changed.
    pub(super) fn find_cycles(&mut self) -> Vec<Id> {
        if !std::mem::take(&mut self.has_changed) {
            return Vec::new();
        }
        // Whoever can get further is struck out, until only those are left that wait for each other.
        let mut stuck = self.tangled.clone();
        let deadlocked = loop {
            let mut is_jammed: BTreeMap<Slot, bool> = BTreeMap::new();
            let mut found = BTreeSet::new();
            for (id, slot) in stuck.iter().flat_map(|id| {
                self.by_placement
                    .get(id)
                    .into_iter()
                    .flat_map(Waiting::wants_room)
                    .map(|s| (*id, s))
            }) {
                let Some(holders) = self.lingering.get(&slot) else { continue };
                let stays = |it: &Id| stuck.contains(it) && self.by_placement[it].holds_on_to(slot);
                if *is_jammed.entry(slot).or_insert_with(|| holders.iter().all(stays))
                    && holders.iter().any(|&other| other != id)
                {
                    found.insert((id, slot));
                }
            }
            let left: BTreeSet<Id> = found.iter().map(|&(id, _)| id).collect();
            if left.len() == stuck.len() {
                break found;
            }
            stuck = left;
        };
        let changed =
            deadlocked.symmetric_difference(&self.deadlocked).map(|&(id, _)| id).collect();
        self.deadlocked = deadlocked;
        changed
    }
}

pub(crate) fn waits(placer: &Placer, movement: &Movement, placement: &PlacementKey) -> Vec<Wait> {
    let Some(id) = placer.entries.find(placement) else {
        return Vec::new();
    };
    let waits = movement.waits.causes(id).iter().map(|&(slot, cause)| {
        let is_deadlocked = movement.waits.deadlocked.contains(&(id, slot));
        let (reason, message) = if is_deadlocked { CYCLE } else { cause.words() };
        Wait { target: placer.fleet().key(slot).clone(), reason, message: message.to_owned() }
    });
    let mut waits: Vec<Wait> = waits.collect();
    waits.sort_by(|a, b| a.target.cmp(&b.target));
    waits
}

/// Whether a placement waits for room in which victims of preemption still run.
pub(crate) fn awaits_victims(placer: &Placer, movement: &Movement, id: Id) -> bool {
    movement.waits.causes(id).iter().any(|&(slot, cause)| {
        cause.is_for_capacity()
            && placer.fleet().is_ready(slot)
            && placer.fleet().target(slot).is_some_and(|it| !it.spec.draining)
            && movement.reservations.on(slot).is_some_and(|claim| claim.victims > 0)
    })
}
