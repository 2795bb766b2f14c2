//! Which of the ranked candidates form the set.
//!
//! Three methods give the same answer, each for what the one before cannot do:
//! - [`greedy`] takes the best few as they come, which settles nearly every decision;
//! - [`matroid`] is exact at any size for one `spread` entry;
//! - [`search`] backtracks, within a number of steps.

pub(crate) mod greedy;
mod matroid;
mod search;
mod tally;
#[cfg(test)]
mod tests;

use smallvec::{SmallVec, smallvec};

/// What makes a set valid.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bounds {
    /// At least 1, and at least each `min_domains`.
    pub(crate) min: usize,
    pub(crate) max: usize,
    /// What the rooms must add up to.
    pub(crate) room: u64,
    pub(crate) spread: SmallVec<[Spread; 2]>,
    /// What the costs may add up to. It is set only where they differ between targets.
    pub(crate) budget: SmallVec<[i64; 2]>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    pub(crate) min_domains: usize,
    pub(crate) max_per_domain: usize,
    /// A number above every domain.
    pub(crate) width: usize,
}

/// A candidate, as far as validity goes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Item {
    pub(crate) room: u32,
    /// One for each `spread` entry.
    pub(crate) domains: SmallVec<[u32; 4]>,
    /// One for each entry of the budget.
    pub(crate) costs: SmallVec<[i64; 2]>,
}

impl Item {
    /// An item of zeros, with a place for each entry of these bounds.
    #[inline]
    pub(crate) fn within(bounds: &Bounds) -> Self {
        let (domains, costs) =
            (smallvec![0; bounds.spread.len()], smallvec![0; bounds.budget.len()]);
        Self { room: 0, domains, costs }
    }
}

/// Which valid set is wanted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wish {
    /// So many of the first items stay, each if it can.
    pub(crate) stayers: usize,
    /// No set without all the stayers is valid.
    pub(crate) all_stay: bool,
    /// The smallest set, and not the largest.
    pub(crate) smallest: bool,
}

/// The end of a choice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Found {
    /// The indexes of the items, ascending.
    pub(crate) set: Option<Vec<usize>>,
    /// Whether the steps ran out, so that there may be a set, or a better one.
    pub(crate) cut_short: bool,
}

/// Chooses among items that are in rank order.
pub(crate) fn choose(items: &[Item], bounds: &Bounds, wish: &Wish) -> Found {
    if bounds.spread.len() <= 1 && bounds.budget.is_empty() {
        Found { set: matroid::choose(items, bounds, wish), cut_short: false }
    } else {
        search::choose(items, bounds, wish)
    }
}

/// The indexes of the items, the one with the most room first.
fn by_room(items: &[Item]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..items.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse(items[index].room));
    order
}
