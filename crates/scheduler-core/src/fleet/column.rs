//! One resource on every target, for the passes that look at them all.

use std::sync::Arc;

use berth_placement_api::names::{CPU, MEMORY};
use wide::f32x4;

use super::account::Account;
use crate::set::{BLOCK, slots_of};
use crate::{Slot, TargetSet};

/// Every whole number below this is a float of its own.
const EXACT_BELOW: i64 = 1 << f32::MANTISSA_DIGITS;

/// It repeats what the accounts say, in whole blocks of rows.
#[derive(Clone, Debug)]
pub(super) struct Column {
    pub(super) name: Arc<str>,
    /// The utilisation of a target that does not list the resource.
    unlisted: f32,
    /// Rounded, since floats compare four at a time on every processor.
    free: Vec<f32>,
    /// For each block, a value that no target in it has less free than.
    floor: Vec<f32>,
    /// The same for the whole fleet. It only ever falls.
    lowest: f32,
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
            free: vec![0.0; rows],
            floor: vec![0.0; rows / BLOCK],
            lowest: if rows > 0 { 0.0 } else { f32::INFINITY },
            utilization: vec![unlisted; rows],
        }
    }

    pub(super) fn grow(&mut self, rows: usize) {
        // A row without a target is never a candidate, and must not pull its block's floor down.
        self.free.resize(rows, f32::INFINITY);
        self.floor.resize(rows / BLOCK, f32::INFINITY);
        self.utilization.resize(rows, self.unlisted);
    }

    /// Copies an account into its row, and returns the utilisation. Unless more may have become
    /// free, it only writes the row, and so never waits for memory.
    #[inline]
    pub(super) fn show(&mut self, row: usize, account: &Account, may_rise: bool) -> f32 {
        let (usage, free) = (account.usage(), account.free() as f32);
        let floor = &mut self.floor[row / BLOCK];
        let lifts_floor = may_rise && self.free[row] <= *floor && free > *floor;
        self.free[row] = free;
        *floor = if lifts_floor { least_of_block(&self.free, row) } else { lower(*floor, free) };
        self.lowest = lower(self.lowest, free);

        let utilization =
            if usage.total.is_some() { usage.utilization().min(1.0) as f32 } else { self.unlisted };
        self.utilization[row] = utilization;
        utilization
    }

    /// Keeps the targets that have this much free. `exact` gives what rounding leaves open.
    pub(super) fn narrow(&self, set: &mut TargetSet, amount: i64, exact: impl Fn(Slot) -> i64) {
        let rounded = amount as f32;
        if rounded < self.lowest {
            return;
        }
        let (blocks, wanted) =
            (self.free.as_chunks().0.iter().zip(&self.floor), f32x4::splat(rounded));
        for (index, (word, (block, &floor))) in set.words_mut().iter_mut().zip(blocks).enumerate() {
            if rounded < floor || *word == 0 {
                continue;
            }
            *word &= lanes_where(block, |free| free.simd_ge(wanted));
            if amount >= EXACT_BELOW && *word != 0 {
                let open = *word & lanes_where(block, |free| free.simd_eq(wanted));
                for slot in slots_of(index, open).filter(|&slot| exact(slot) < amount) {
                    *word &= !(1 << (slot.index() % BLOCK));
                }
            }
        }
    }
}

/// The word of the rows of a block that pass a test.
#[inline]
fn lanes_where(block: &[f32; BLOCK], test: impl Fn(f32x4) -> f32x4) -> u64 {
    block.as_chunks().0.iter().enumerate().fold(0, |bits, (at, &four)| {
        bits | u64::from(test(f32x4::from_array(four)).to_bitmask()) << (4 * at)
    })
}

/// Unlike `f32::min`, it is one instruction.
#[inline]
fn lower(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline(never)]
fn least_of_block(free: &[f32], row: usize) -> f32 {
    free[row / BLOCK * BLOCK..][..BLOCK].iter().copied().fold(f32::INFINITY, lower)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_that_round_alike_are_told_apart() {
        for amount in [5, EXACT_BELOW - 1, EXACT_BELOW, EXACT_BELOW + 1, 1 << 40, i64::MAX - 2] {
            let (mut column, free) = (Column::new(MEMORY, 0), [amount - 1, amount, amount + 1]);
            column.grow(BLOCK);
            for (row, free) in free.into_iter().enumerate() {
                let mut account = Account::default();
                account.set(Some(free), 0, free);
                column.show(row, &account, true);
            }
            let mut set: TargetSet = (0..3).map(Slot::new).collect();
            column.narrow(&mut set, amount, |slot| free[slot.index()]);
            assert_eq!(set, (1..3).map(Slot::new).collect(), "{amount}");
        }
    }
}
