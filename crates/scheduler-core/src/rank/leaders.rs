//! The best candidates, kept in order from one decision to the next.
//!
//! A decision changes a few targets, so the next one with the same weights and much the same
//! candidates has only those to place anew. One pass over the fleet serves many decisions.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Mutex, MutexGuard};

use foldhash::fast::FixedState;

use super::ranking::{Merit, Ranking, Weights};
use super::shortlist::Shortlist;
use crate::set::slots_of;
use crate::{Slot, TargetSet};

/// How many combinations of weights and candidates are remembered. A clash costs only time.
const BOARDS: usize = 128;
/// So many words tell most sets of candidates apart.
const TELLING_WORDS: usize = 4;
/// Filling a board costs several decisions, so it waits until one has been asked for so often.
const WORTH_FILLING: u32 = 3;
/// A board is filled anew when it has fewer than so many times what a decision wants.
const RESERVE: usize = 3;
/// A board starts with twice as many targets as the fleet has blocks, within these limits.
const SHORTEST: usize = 64;
const LONGEST: usize = 512;

/// They are bounded, and no part of the fleet's state.
#[derive(Default)]
pub(crate) struct Leaderboards(Mutex<Vec<Board>>);

#[derive(Debug, Default)]
struct Board {
    weights: Weights,
    candidates: TargetSet,
    /// How many of the fleet's changes it has taken in.
    seen: u64,
    /// How often in a row it has been asked for.
    asked: u32,
    /// Every candidate that is no worse than `cutoff`, the best last.
    merits: Vec<Merit>,
    cutoff: Option<Merit>,
    listed: TargetSet,
}

/// The best of some candidates, from the best on. There may be any number of them.
#[derive(Debug)]
pub(super) struct Leaders<'a> {
    boards: MutexGuard<'a, Vec<Board>>,
    board: usize,
    left: usize,
}

impl<'a> Leaders<'a> {
    /// Another thread that is deciding on this fleet is not waited for.
    pub(super) fn of(ranking: &Ranking<'a>, candidates: &TargetSet, wanted: usize) -> Option<Self> {
        let (fleet, weights) = (ranking.context.fleet, ranking.weights()?);
        let mut boards = fleet.leaderboards.0.try_lock().ok()?;
        if boards.is_empty() {
            boards.resize_with(BOARDS, Board::default);
        }
        let words = candidates.words();
        let telling = &words[..words.len().min(TELLING_WORDS)];
        let index = FixedState::default().hash_one((weights, telling)) as usize % BOARDS;
        let (board, length) = (&mut boards[index], (2 * words.len()).clamp(SHORTEST, LONGEST));

        if board.weights != weights || !board.catch_up(ranking, candidates, length) {
            board.candidates.clone_from(candidates);
            (board.weights, board.asked) = (weights, 0);
            board.clear();
        }
        (board.seen, board.asked) = (fleet.capacity.changes.count(), board.asked.saturating_add(1));
        let length = length.max(3 * RESERVE * wanted).max((board.asked as usize).min(LONGEST));
        if board.merits.len() > 2 * length
            || (board.merits.len() < RESERVE * wanted && board.asked >= WORTH_FILLING)
        {
            board.fill(ranking, 2 * RESERVE * wanted, length);
        }
        let likely = board.merits.iter().rev().take(wanted);
        likely.for_each(|&merit| fleet.capacity.warm(ranking.slot(merit)));
        let left = board.merits.len();
        Some(Self { boards, board: index, left })
    }

    /// The next that passes a test. Those before it are passed over for good.
    #[inline]
    pub(super) fn next_where(&mut self, test: impl Fn(&Merit) -> bool) -> Option<Merit> {
        let merits = &self.boards[self.board].merits[..self.left];
        let found = merits.iter().rposition(test);
        self.left = found.unwrap_or(0);
        found.map(|index| merits[index])
    }
}

impl Board {
    /// Takes in what has changed, unless that is more than `most` targets.
    fn catch_up(&mut self, ranking: &Ranking<'_>, candidates: &TargetSet, most: usize) -> bool {
        let changed = ranking.context.fleet.capacity.changes.after(self.seen);
        let Some(changed) = changed.filter(|changed| changed.len() <= most) else { return false };
        if self.candidates.words() != candidates.words() {
            let mut differing = candidates.without(&self.candidates);
            differing.union_with(&self.candidates.without(candidates));
            if differing.len_up_to(most) == most {
                return false;
            }
            self.candidates.clone_from(candidates);
            self.place(ranking, &differing.iter().collect::<Vec<_>>());
        }
        self.place(ranking, changed);
        true
    }

    /// Puts these targets where they now belong, which may be nowhere.
    fn place(&mut self, ranking: &Ranking<'_>, slots: &[Slot]) {
        let Some(cutoff) = self.cutoff else { return };
        let Self { merits, listed, candidates, .. } = self;
        let mut stale = 0;
        for &slot in slots {
            stale += usize::from(listed.contains(slot));
            listed.remove(slot);
        }
        // They were mostly chosen as the best, so they are near the end.
        let mut from = merits.len();
        while stale > 0 && from > 0 {
            from -= 1;
            stale -= usize::from(!listed.contains(ranking.slot(merits[from])));
        }
        let mut kept = from;
        for index in from..merits.len() {
            merits[kept] = merits[index];
            kept += usize::from(listed.contains(ranking.slot(merits[index])));
        }
        merits.truncate(kept);
        for &slot in slots.iter().filter(|&&slot| candidates.contains(slot)) {
            let merit = ranking.merit(slot);
            if merit <= cutoff && !listed.contains(slot) {
                listed.insert(slot);
                merits.insert(merits.partition_point(|&other| other > merit), merit);
            }
        }
    }

    fn clear(&mut self) {
        self.merits.clear();
        self.listed.words_mut().fill(0);
        self.cutoff = None;
    }

    /// Lists at least the best `least` candidates, or all, and at most twice `length`.
    #[inline(never)]
    fn fill(&mut self, ranking: &Ranking<'_>, least: usize, length: usize) {
        self.clear();
        let (key, words) = (ranking.first_key(), self.candidates.words());
        let lanes = key.lane_peaks(words);
        // A value that the peaks of so many lanes reach is reached by at least so many candidates.
        let mut peaks = lanes.as_flattened().to_vec();
        peaks.retain(|&peak| peak > f32::NEG_INFINITY);
        let reaching = (peaks.len() - peaks.len() / 4).min(length);
        let level = match reaching.checked_sub(1).filter(|_| reaching >= least) {
            Some(index) => *peaks.select_nth_unstable_by(index, |a, b| b.total_cmp(a)).1,
            None => f32::NEG_INFINITY,
        };
        let mut slots = Vec::with_capacity(2 * length);
        for (block, (peaks, &word)) in lanes.iter().zip(words).enumerate() {
            if word != 0 && peaks.iter().any(|&peak| peak >= level) {
                slots.extend(slots_of(block, key.reaching(block, word, level)));
            }
        }
        let mut best = Shortlist::new(length);
        best.merits.reserve(slots.len().min(2 * length));
        slots.into_iter().for_each(|slot| best.offer(ranking.merit(slot)));
        best.sort();
        self.cutoff = best.merits.last().copied();
        self.listed.extend(best.merits.iter().map(|&merit| ranking.slot(merit)));
        self.merits.extend(best.merits.iter().rev());
    }
}

impl fmt::Debug for Leaderboards {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Leaderboards").finish_non_exhaustive()
    }
}

/// A copy of a fleet goes its own way, so it remembers nothing.
impl Clone for Leaderboards {
    fn clone(&self) -> Self {
        Self::default()
    }
}
