//! Skylines, kept from one decision to the next.
//!
//! A decision changes a few rows, so the next one with the same weights finds most blocks as they were.

use std::hash::BuildHasher;
use std::sync::Mutex;

use foldhash::fast::FixedState;

use super::skyline::{Skyline, Summit};

/// How many combinations of weights and candidates are remembered. A clash costs only time.
const MEMOS: usize = 128;
/// So many words tell most sets of candidates apart.
const TELLING_WORDS: usize = 4;
/// At least so many changes are remembered.
const CHANGES: usize = 4096;
/// Where more blocks than this have changed, most will change again before anybody opens them.
const WORTH_OPENING: usize = 16;

/// The weights of the fleet's own Resource and Load columns, as bits.
pub(crate) type Weights = [u32; 2];

#[derive(Default)]
pub(super) struct Peaks {
    memos: Mutex<Vec<Memo>>,
    /// The block of each of the last changes, and how many changes came before those.
    changes: Vec<u32>,
    forgotten: u64,
}

#[derive(Default)]
struct Memo {
    weights: Weights,
    words: Vec<u64>,
    /// How many changes the skyline has taken in.
    seen: u64,
    skyline: Skyline,
    /// Where the blocks that are out of date are listed, with a mark for each so that none is listed twice.
    stale: Vec<usize>,
    is_stale: Vec<bool>,
}

impl Peaks {
    /// Notes that a score in this block has changed.
    #[inline]
    pub(super) fn touch(&mut self, block: usize) {
        if self.changes.len() == 2 * CHANGES {
            self.changes.drain(..CHANGES);
            self.forgotten += CHANGES as u64;
        }
        self.changes.push(block as u32);
    }

    /// The skyline of a set. `survey` gives each block that has changed, or whose candidates have,
    /// and is told whether to open it. Another thread that is deciding on this fleet is not waited for.
    pub(super) fn get(
        &self,
        weights: Weights,
        words: &[u64],
        survey: impl Fn(usize, u64, bool) -> (f32, Summit),
    ) -> Option<Skyline> {
        let mut memos = self.memos.try_lock().ok()?;
        if memos.is_empty() {
            memos.resize_with(MEMOS, Memo::default);
        }
        let telling = &words[..words.len().min(TELLING_WORDS)];
        let memo = &mut memos[FixedState::default().hash_one((weights, telling)) as usize % MEMOS];

        let unseen = memo.seen.checked_sub(self.forgotten).map(|at| &self.changes[at as usize..]);
        let fits = memo.weights == weights && memo.words.len() == words.len();
        // So many changes leave few blocks as they were.
        if let Some(unseen) = unseen.filter(|unseen| fits && unseen.len() <= 2 * words.len()) {
            memo.find_stale(words, unseen);
            let open = memo.stale.len() <= WORTH_OPENING;
            while let Some(block) = memo.stale.pop() {
                memo.is_stale[block] = false;
                memo.skyline.set(block, survey(block, words[block], open));
            }
        } else {
            let open = words.len() <= WORTH_OPENING;
            memo.skyline = Skyline::of(words.len(), |block| survey(block, words[block], open));
            memo.weights = weights;
            words.clone_into(&mut memo.words);
            memo.is_stale.resize(words.len(), false);
        }
        memo.seen = self.forgotten + self.changes.len() as u64;
        Some(memo.skyline.clone())
    }
}

impl Memo {
    fn find_stale(&mut self, words: &[u64], changes: &[u32]) {
        let mut mark = |block: usize| {
            if self.is_stale.get_mut(block).is_some_and(|it| !std::mem::replace(it, true)) {
                self.stale.push(block);
            }
        };
        changes.iter().for_each(|&block| mark(block as usize));
        if self.words != words {
            (0..words.len()).filter(|&block| self.words[block] != words[block]).for_each(mark);
            self.words.copy_from_slice(words);
        }
    }
}

/// It is bounded, and no part of the fleet's state.
impl std::fmt::Debug for Peaks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Peaks").finish_non_exhaustive()
    }
}

/// A copy of a fleet goes its own way, so it remembers nothing.
impl Clone for Peaks {
    fn clone(&self) -> Self {
        Self::default()
    }
}
