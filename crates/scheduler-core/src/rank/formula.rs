//! A weighted sum of columns, four targets at a time.

use std::borrow::Cow;

use wide::f32x4;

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

    /// For each word of a set, the highest value among its members, or minus infinity.
    pub(super) fn peaks(&self, capacity: &Capacity, words: &[u64]) -> Vec<f32> {
        unrolled!(self.peaks_of(capacity, words))
    }

    /// The members of a word whose value reaches `least`.
    pub(super) fn reaching(&self, index: usize, word: u64, least: f32) -> u64 {
        unrolled!(self.reaching_of(index, word, least))
    }

    fn peaks_of<const N: usize>(&self, capacity: &Capacity, words: &[u64]) -> Vec<f32> {
        let peak = |index: usize, word: u64| {
            if word == 0 {
                return f32::NEG_INFINITY;
            }
            let sum = self.sums::<N>(index, word);
            let four = |at: usize| {
                sum(at).fast_max(sum(at + 1)).fast_max(sum(at + 2).fast_max(sum(at + 3)))
            };
            let [a, b, c, d] =
                four(0).fast_max(four(4)).fast_max(four(8).fast_max(four(12))).to_array();
            higher(higher(a, b), higher(c, d))
        };
        match self.weights_in(capacity) {
            Some(weights) => capacity.peaks(weights, words, peak),
            None => words.iter().enumerate().map(|(index, &word)| peak(index, word)).collect(),
        }
    }

    /// The weights of the fleet's own two columns, if the formula has each at most once and no other.
    fn weights_in(&self, capacity: &Capacity) -> Option<[u32; 2]> {
        let own = [capacity.resource_scores(), capacity.common_load_scores()];
        let mut weights = [0; 2];
        for (weight, column) in &self.terms[..self.count] {
            let index = own.iter().position(|&own| std::ptr::eq(own, column.as_ref()))?;
            (weights[index] == 0).then(|| weights[index] = weight.to_bits())?;
        }
        Some(weights)
    }

    fn reaching_of<const N: usize>(&self, index: usize, word: u64, least: f32) -> u64 {
        let (sum, least) = (self.sums::<N>(index, word), f32x4::splat(least));
        let reached =
            (0..BLOCK / 4).map(|at| u64::from(sum(at).simd_ge(least).to_bitmask()) << (4 * at));
        word & reached.fold(0, |all, four| all | four)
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

#[inline]
fn higher(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}
