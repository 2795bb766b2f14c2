//! A weighted sum of columns, four targets at a time.

use std::borrow::Cow;

use wide::f32x4;

use super::skyline::{Skyline, Summit, highest_lane};
use super::{Scores, Values};
use crate::Slot;
use crate::fleet::Capacity;
use crate::set::BLOCK;

/// The most terms that are summed as they are read. Any before them are added up beforehand.
const TERMS: usize = 3;

/// For four bits of a set, the sums to start from: 0 for a member, and else minus infinity.
static START: [f32x4; 16] = {
    let mut table = [f32x4::ZERO; 16];
    let mut bits = 0;
    while bits < 16 {
        let (mut lanes, mut lane) = ([f32::NEG_INFINITY; 4], 0);
        while lane < 4 {
            if bits >> lane & 1 == 1 {
                lanes[lane] = 0.0;
            }
            lane += 1;
        }
        table[bits] = f32x4::from_array(lanes);
        bits += 1;
    }
    table
};

/// It leaves out what is the same for all. The scalar and the vector forms give the same bits.
#[derive(Debug, Default)]
pub(super) struct Formula<'a> {
    terms: [(f32, Cow<'a, [f32]>); TERMS],
    count: usize,
}

/// Runs a method with the number of terms as a constant, so that its loops unroll.
macro_rules! unrolled {
    ($formula:ident.$method:ident($($argument:expr),*)) => {
        match $formula.count {
            0 | 1 => $formula.$method::<1>($($argument),*),
            2 => $formula.$method::<2>($($argument),*),
            _ => $formula.$method::<TERMS>($($argument),*),
        }
    };
}

impl<'a> Formula<'a> {
    pub(super) fn add(&mut self, weight: f32, scores: &'a Scores<'_>) {
        let Values::Column(values, factor) = &scores.0 else { return };
        if weight == 0.0 {
            return;
        }
        if self.count == TERMS {
            let [(first_weight, first), (second_weight, second), _] = &self.terms;
            let at = |column: &[f32], row: usize| column.get(row).copied().unwrap_or(0.0);
            let rows = 0..first.len().max(second.len());
            let sums =
                rows.map(|row| first_weight * at(first, row) + second_weight * at(second, row));
            self.terms[1] = (1.0, sums.collect());
            self.terms.rotate_left(1);
            self.count -= 1;
        }
        self.terms[self.count] = (weight * factor, Cow::Borrowed(values));
        self.count += 1;
    }

    #[inline]
    pub(super) fn at(&self, slot: Slot) -> f32 {
        self.terms.iter().fold(0.0, |sum, (weight, column)| {
            column.get(slot.index()).map_or(sum, |value| sum + weight * value)
        })
    }

    /// The highest value in each block of a set.
    pub(super) fn skyline(&self, words: &[u64]) -> Skyline {
        unrolled!(self.skyline_of(words))
    }

    /// For each block of a set, the highest value in each lane, which is every fourth target.
    pub(super) fn lane_peaks(&self, words: &[u64]) -> Vec<[f32; 4]> {
        unrolled!(self.lane_peaks_of(words))
    }

    /// The members of a word that have at least this value.
    pub(super) fn reaching(&self, index: usize, word: u64, least: f32) -> u64 {
        unrolled!(self.reaching_of(index, word, least))
    }

    /// The highest value among the members of a word, and who has it.
    pub(super) fn open(&self, index: usize, word: u64) -> (f32, Summit) {
        unrolled!(self.open_of(index, word))
    }

    fn skyline_of<const N: usize>(&self, words: &[u64]) -> Skyline {
        Skyline::of(words.len(), |block| match words[block] {
            0 => f32::NEG_INFINITY,
            word => highest(self.sums::<N>(block, word)),
        })
    }

    fn lane_peaks_of<const N: usize>(&self, words: &[u64]) -> Vec<[f32; 4]> {
        let peaks = words.iter().enumerate().map(|(block, &word)| match word {
            0 => [f32::NEG_INFINITY; 4],
            word => highest_by_lane(self.sums::<N>(block, word)).to_array(),
        });
        peaks.collect()
    }

    fn reaching_of<const N: usize>(&self, index: usize, word: u64, least: f32) -> u64 {
        let (sums, least) = (self.sums::<N>(index, u64::MAX), f32x4::splat(least));
        let four = |at: usize| u64::from(sums(at).simd_ge(least).to_bitmask()) << (4 * at);
        word & (0..BLOCK / 4).fold(0, |members, at| members | four(at))
    }

    /// The weights of the fleet's own two columns as bits, if it has each at most once and no other.
    pub(super) fn weights_in(&self, capacity: &Capacity) -> Option<[u32; 2]> {
        let own = [capacity.resource_scores(), capacity.common_load_scores()];
        let mut weights = [0; 2];
        for (weight, column) in &self.terms[..self.count] {
            let index = own.iter().position(|&own| std::ptr::eq(own, column.as_ref()))?;
            (weights[index] == 0).then(|| weights[index] = weight.to_bits())?;
        }
        Some(weights)
    }

    fn open_of<const N: usize>(&self, index: usize, word: u64) -> (f32, Summit) {
        let mut sums: [f32x4; BLOCK / 4] = std::array::from_fn(self.sums::<N>(index, word));
        let (peak, mut members) = (highest(|at| sums[at]), 0);
        for (at, four) in sums.iter_mut().enumerate() {
            let at_peak = four.simd_eq(f32x4::splat(peak));
            members |= u64::from(at_peak.to_bitmask()) << (4 * at);
            *four += at_peak & f32x4::splat(f32::NEG_INFINITY);
        }
        (peak, Summit { members: members & word, runner_up: highest(|at| sums[at]) })
    }

    /// The sums of one block, by groups of four targets.
    #[inline]
    fn sums<const N: usize>(&self, index: usize, word: u64) -> impl Fn(usize) -> f32x4 {
        let terms: [(f32x4, &[f32; BLOCK]); N] = std::array::from_fn(|term| {
            let (weight, column) = &self.terms[term];
            (f32x4::splat(*weight), column.as_chunks().0.get(index).unwrap_or(&[0.0; BLOCK]))
        });
        #[inline(always)]
        move |at| {
            terms.iter().fold(START[(word >> (4 * at)) as usize & 15], |sum, (weight, block)| {
                sum + *weight * f32x4::from_array(block.as_chunks().0[at])
            })
        }
    }
}

/// The highest value of a block, which is given by groups of four targets.
#[inline(always)]
fn highest(four: impl Fn(usize) -> f32x4) -> f32 {
    highest_lane(highest_by_lane(four))
}

#[inline(always)]
fn highest_by_lane(four: impl Fn(usize) -> f32x4) -> f32x4 {
    let sixteen =
        |at: usize| four(at).fast_max(four(at + 1)).fast_max(four(at + 2).fast_max(four(at + 3)));
    sixteen(0).fast_max(sixteen(4)).fast_max(sixteen(8).fast_max(sixteen(12)))
}
