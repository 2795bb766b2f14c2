//! A weighted sum of columns, four targets at a time.

use wide::f32x4;

use super::{Scores, Values};
use crate::Slot;
use crate::set::BLOCK;

/// Half a block: as many sums as fit the registers of every x86-64 and Arm processor.
const LANES: usize = 8;
const HALF: usize = BLOCK / 2;

/// For four bits of a set, the sums to start from: 0 for a member, and else minus infinity.
static START: [[f32; 4]; 16] = {
    let mut table = [[f32::NEG_INFINITY; 4]; 16];
    let mut index = 0;
    while index < 64 {
        if (index / 4) >> (index % 4) & 1 == 1 {
            table[index / 4][index % 4] = 0.0;
        }
        index += 1;
    }
    table
};

/// It leaves out what is the same for all. The scalar and the vector forms give the same bits.
#[derive(Debug, Default)]
pub(super) struct Formula<'a> {
    terms: Vec<(f32, &'a [f32])>,
}

impl<'a> Formula<'a> {
    pub(super) fn add(&mut self, weight: f32, scores: &'a Scores<'_>) {
        match &scores.0 {
            Values::Column(values, factor) if weight != 0.0 => {
                self.terms.push((weight * factor, values));
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) fn at(&self, slot: Slot) -> f32 {
        self.terms.iter().fold(0.0, |sum, (weight, column)| {
            sum + weight * column.get(slot.index()).copied().unwrap_or(0.0)
        })
    }

    /// For each word of a set, the highest value among its members, or minus infinity.
    pub(super) fn peaks(&self, words: &[u64]) -> Vec<f32> {
        let terms = self.terms.as_slice();
        let peak = |(index, &word): (usize, &u64)| {
            let mut peak = f32x4::splat(f32::NEG_INFINITY);
            for half in (0..2).filter(|_| word != 0) {
                let sums = sums(terms, index, word, half);
                let pair = |lane: usize| sums[lane].fast_max(sums[lane + 4]);
                peak = peak.fast_max(pair(0).fast_max(pair(1)).fast_max(pair(2).fast_max(pair(3))));
            }
            let [a, b, c, d] = peak.to_array();
            higher(higher(a, b), higher(c, d))
        };
        words.iter().enumerate().map(peak).collect()
    }

    /// The members of a word whose value reaches `least`.
    #[inline]
    pub(super) fn reaching(&self, index: usize, word: u64, least: f32) -> u64 {
        let mut bits = 0;
        for half in 0..2 {
            for (lane, sum) in sums(&self.terms, index, word, half).into_iter().enumerate() {
                let reached = sum.simd_ge(f32x4::splat(least)).to_bitmask();
                bits |= u64::from(reached) << (half * HALF + lane * 4);
            }
        }
        bits & word
    }
}

#[inline]
fn higher(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline]
fn sums(terms: &[(f32, &[f32])], index: usize, word: u64, half: usize) -> [f32x4; LANES] {
    let bits = word >> (half * HALF);
    let mut sums =
        std::array::from_fn(|lane| f32x4::from_array(START[(bits >> (lane * 4)) as usize & 15]));
    for &(weight, column) in terms {
        let Some(values) = column.as_chunks::<HALF>().0.get(index * 2 + half) else { continue };
        for (sum, &four) in sums.iter_mut().zip(values.as_chunks::<4>().0) {
            *sum += f32x4::splat(weight) * f32x4::from_array(four);
        }
    }
    sums
}
