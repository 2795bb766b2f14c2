//! The order of the targets' keys, as numbers that are quick to compare.

use berth_placement_api::TargetKey;

use crate::Slot;

#[derive(Clone, Debug)]
pub(crate) struct NameOrder {
    /// By slot.
    pub(crate) positions: Vec<u32>,
    /// By position.
    pub(crate) slots: Vec<Slot>,
}

impl NameOrder {
    pub(super) fn of(keys: &[TargetKey]) -> Self {
        let mut slots: Vec<Slot> = (0..keys.len()).map(Slot::new).collect();
        slots.sort_by_key(|slot| &keys[slot.index()]);
        let mut positions = vec![0; slots.len()];
        (0..).zip(&slots).for_each(|(position, slot)| positions[slot.index()] = position);
        Self { positions, slots }
    }

    /// Takes in the last of the keys, which is new.
    pub(super) fn add_last(&mut self, keys: &[TargetKey]) {
        let new = self.slots.len();
        let at = self.slots.partition_point(|slot| keys[slot.index()] < keys[new]);
        self.slots.insert(at, Slot::new(new));
        self.positions.iter_mut().for_each(|later| *later += u32::from(*later >= at as u32));
        self.positions.push(at as u32);
    }
}
