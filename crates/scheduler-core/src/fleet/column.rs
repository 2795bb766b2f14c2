//! One resource on every target, for the passes that look at them all.

use std::sync::Arc;

use berth_placement_api::names::{CPU, MEMORY};
use wide::{i8x16, i16x8, i16x16};

use super::account::{UNLIMITED, Usage};
use crate::set::{BLOCK, slots_of};
use crate::{Slot, TargetSet};

/// An amount rounded down to ten binary digits, of which every processor compares eight at a time.
/// A greater amount never has a lower grade.
type Grade = i16;

/// The digits that a grade keeps after the first.
const DIGITS: u32 = 9;

#[inline]
fn grade(amount: i64) -> Grade {
    let amount = amount.max(0).unsigned_abs();
    let zeros = (amount | 1).leading_zeros();
    // The first digit carries into the length.
    let digits = amount << zeros >> (u64::BITS - 1 - DIGITS);
    (u64::from((u64::BITS - 1 - zeros) << DIGITS) + digits) as Grade
}

/// It repeats what the accounts say, in whole blocks of rows.
#[derive(Clone, Debug)]
pub(super) struct Column {
    pub(super) name: Arc<str>,
    /// The utilisation of a target that does not list the resource.
    unlisted: f32,
    free: Vec<Grade>,
    /// For each block, a grade that no target in it is below.
    floor: Vec<Grade>,
    /// The same for the whole fleet. It only ever falls.
    lowest: Grade,
    /// At most 1.
    pub(super) utilization: Vec<f32>,
}

impl Column {
    /// A resource of which the rows that there are have none.
    pub(super) fn new(name: &str, rows: usize) -> Self {
        let unlisted = if matches!(name, CPU | MEMORY) { 1.0 } else { 0.0 };
        Self {
            name: name.into(),
            unlisted,
            free: vec![0; rows],
            floor: vec![0; rows / BLOCK],
            lowest: if rows > 0 { 0 } else { Grade::MAX },
            utilization: vec![unlisted; rows],
        }
    }

    pub(super) fn grow(&mut self, rows: usize) {
        // A row without a target is never a candidate, and must not pull its block's floor down.
        self.free.resize(rows, Grade::MAX);
        self.floor.resize(rows / BLOCK, Grade::MAX);
        self.utilization.resize(rows, self.unlisted);
    }

    /// Copies an account into its row, and returns the utilisation. Unless more may have become
    /// free, it only writes the row, and so never waits for memory.
    #[inline]
    pub(super) fn show(&mut self, row: usize, usage: Usage, may_rise: bool) -> f32 {
        let free = grade(usage.free.unwrap_or(UNLIMITED));
        let floor = &mut self.floor[row / BLOCK];
        let lifts_floor = may_rise && self.free[row] <= *floor && free > *floor;
        self.free[row] = free;
        *floor = if lifts_floor { least_of_block(&self.free, row) } else { free.min(*floor) };
        self.lowest = self.lowest.min(free);

        let utilization =
            if usage.total.is_some() { usage.utilization().min(1.0) as f32 } else { self.unlisted };
        self.utilization[row] = utilization;
        utilization
    }

    /// Keeps the targets that have this much free. `exact` gives what rounding leaves open.
    pub(super) fn narrow(&self, set: &mut TargetSet, amount: i64, exact: impl Fn(Slot) -> i64) {
        let (wanted, short) = (grade(amount), grade(amount.saturating_sub(1)));
        // All above `short` have enough. Unless the amount is round, so may those at it.
        if short < self.lowest {
            return;
        }
        let blocks = self.free.as_chunks().0.iter().zip(&self.floor);
        for (index, (word, (block, &floor))) in set.words_mut().iter_mut().zip(blocks).enumerate() {
            if short < floor || *word == 0 {
                continue;
            }
            let mut kept = lanes_where(block, |free| free.simd_gt(i16x8::splat(short)));
            if wanted == short {
                let open = *word & lanes_where(block, |free| free.simd_eq(i16x8::splat(short)));
                for slot in slots_of(index, open).filter(|&slot| exact(slot) >= amount) {
                    kept |= 1 << (slot.index() % BLOCK);
                }
            }
            *word &= kept;
        }
    }
}

/// The word of the rows of a block that pass a test.
#[inline]
fn lanes_where(block: &[Grade; BLOCK], test: impl Fn(i16x8) -> i16x8) -> u64 {
    let pairs = block.as_chunks().0.as_chunks().0.iter().enumerate();
    pairs.fold(0, |bits, (at, &[low, high]): (_, &[[Grade; 8]; 2])| {
        let passed = [low, high].map(|eight| test(i16x8::from_array(eight)));
        let bytes = i8x16::from_i16x16_saturate(wide::bytemuck::cast::<_, i16x16>(passed));
        bits | u64::from(bytes.to_bitmask()) << (16 * at)
    })
}

#[inline(never)]
fn least_of_block(free: &[Grade], row: usize) -> Grade {
    free[row / BLOCK * BLOCK..][..BLOCK].iter().copied().fold(Grade::MAX, Grade::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_that_round_alike_are_told_apart() {
        let round =
            (0..63).flat_map(|shift| [1, 3, 1023, 1025].map(|it: i64| it.checked_mul(1 << shift)));
        let near = round.flatten().flat_map(|it| [it - 1, it, it + 1]).chain([i64::MAX - 1]);
        for amount in near.filter(|&amount| amount > 0) {
            let free = [i64::MIN, -1, 0, amount / 2, amount - 1, amount, amount + 1, i64::MAX];
            let mut column = Column::new(MEMORY, 0);
            column.grow(BLOCK);
            for row in 0..BLOCK {
                column.show(row, Usage { free: Some(free[row % 8]), ..Usage::default() }, true);
            }
            let mut set: TargetSet = (0..BLOCK).map(Slot::new).collect();
            column.narrow(&mut set, amount, |slot| free[slot.index() % 8]);
            let enough = (0..BLOCK).filter(|row| row % 8 >= 5);
            assert_eq!(set, enough.map(Slot::new).collect(), "{amount}");
        }
    }
}
