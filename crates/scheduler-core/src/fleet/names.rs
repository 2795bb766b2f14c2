//! The order of the targets' keys, as numbers that are quick to compare.

use berth_placement_api::TargetKey;

#[derive(Clone, Debug)]
pub(super) struct NameOrder {
    /// By slot.
    pub(super) positions: Vec<u32>,
    /// By position.
    pub(super) rows: Vec<usize>,
}

impl NameOrder {
    pub(super) fn of(keys: &[TargetKey]) -> Self {
        let mut rows: Vec<usize> = (0..keys.len()).collect();
        rows.sort_by_key(|&row| &keys[row]);
        let mut positions = vec![0; rows.len()];
        (0..).zip(&rows).for_each(|(position, &row)| positions[row] = position);
        Self { positions, rows }
    }

    /// Takes in the last of the keys, which is new.
    pub(super) fn add_last(&mut self, keys: &[TargetKey]) {
        let new = self.rows.len();
        let at = self.rows.partition_point(|&row| keys[row] < keys[new]);
        self.rows.insert(at, new);
        self.positions.iter_mut().for_each(|later| *later += u32::from(*later >= at as u32));
        self.positions.push(at as u32);
    }
}
