//! The best score in each block of targets, kept from one decision to the next.
//!
//! A decision changes a few rows, so the next one with the same weights finds most blocks as they were.

use std::hash::BuildHasher;
use std::sync::Mutex;

use foldhash::fast::FixedState;

/// How many combinations of weights and candidates are remembered. A clash costs only time.
const MEMOS: usize = 128;
/// So many words tell most sets of candidates apart.
const TELLING_WORDS: usize = 4;

/// The weights of the fleet's own Resource and Load columns, as bits.
pub(crate) type Weights = [u32; 2];

#[derive(Debug, Default)]
pub(crate) struct Peaks(Mutex<Vec<Memo>>);

#[derive(Debug, Default)]
struct Memo {
    weights: Weights,
    /// For each block, the candidates and the version for which its peak holds.
    of: Vec<(u64, u64)>,
    peaks: Vec<f32>,
}

impl Peaks {
    /// The peak of each word, from `compute` where the block or its candidates have changed.
    pub(super) fn get(
        &self,
        weights: Weights,
        words: &[u64],
        versions: &[u64],
        compute: impl Fn(usize, u64) -> f32,
    ) -> Vec<f32> {
        // Another thread that is deciding on this fleet is not waited for.
        let Ok(mut memos) = self.0.try_lock() else {
            return words.iter().enumerate().map(|(index, &word)| compute(index, word)).collect();
        };
        memos.resize_with(MEMOS, Memo::default);
        let telling = &words[..words.len().min(TELLING_WORDS)];
        let memo = &mut memos[FixedState::default().hash_one((weights, telling)) as usize % MEMOS];
        if std::mem::replace(&mut memo.weights, weights) != weights {
            memo.of.clear();
            memo.peaks.clear();
        }
        memo.of.resize(words.len(), (0, 0));
        memo.peaks.resize(words.len(), f32::NEG_INFINITY);
        let blocks = words.iter().zip(versions).zip(memo.of.iter_mut().zip(&mut memo.peaks));
        for (index, ((&word, &version), (of, peak))) in blocks.enumerate() {
            if *of != (word, version) {
                (*of, *peak) = ((word, version), compute(index, word));
            }
        }
        memo.peaks.clone()
    }
}

/// A copy of a fleet goes its own way, so it remembers nothing.
impl Clone for Peaks {
    fn clone(&self) -> Self {
        Self::default()
    }
}
