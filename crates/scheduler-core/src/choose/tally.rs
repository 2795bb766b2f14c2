//! The sums of a set that is being built.

use smallvec::SmallVec;

use super::{Bounds, Item};

#[derive(Clone, Debug)]
pub(super) struct Tally<'a> {
    bounds: &'a Bounds,
    pub(super) size: usize,
    pub(super) room: u64,
    pub(super) spread: SmallVec<[Domains; 1]>,
    pub(super) spent: SmallVec<[i128; 1]>,
}

/// The set under one `spread` entry.
#[derive(Clone, Debug)]
pub(super) struct Domains {
    pub(super) counts: SmallVec<[u32; 32]>,
    pub(super) covered: usize,
}

/// Why no valid set of a size holds an item and all that a tally has. It stays so as the tally grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bar {
    /// Its domain under the entry with this index can take no more.
    Domain(usize),
    Other,
}

impl Domains {
    #[inline]
    pub(super) fn add(&mut self, domain: u32) {
        let count = &mut self.counts[domain as usize];
        self.covered += usize::from(*count == 0);
        *count += 1;
    }

    #[inline]
    pub(super) fn remove(&mut self, domain: u32) {
        let count = &mut self.counts[domain as usize];
        *count -= 1;
        self.covered -= usize::from(*count == 0);
    }

    /// Whether a domain can take one more, with `left` places to fill after that.
    #[inline]
    pub(super) fn admit(&self, entry: &super::Spread, domain: u32, left: usize) -> bool {
        let count = self.counts[domain as usize] as usize;
        count < entry.max_per_domain
            && self.covered + usize::from(count == 0) + left >= entry.min_domains
    }
}

impl<'a> Tally<'a> {
    pub(super) fn new(bounds: &'a Bounds) -> Self {
        let empty = |width| Domains { counts: smallvec::smallvec![0; width], covered: 0 };
        let spread = bounds.spread.iter().map(|entry| empty(entry.width)).collect();
        Self {
            bounds,
            size: 0,
            room: 0,
            spread,
            spent: smallvec::smallvec![0; bounds.budget.len()],
        }
    }

    /// What keeps an item out of every valid set of at most `size`, as far as the sums show.
    #[inline(always)]
    pub(super) fn bar(&self, item: &Item, size: usize) -> Option<Bar> {
        let Some(left) = size.checked_sub(self.size + 1) else { return Some(Bar::Other) };
        let entries = self.bounds.spread.iter().zip(self.spread.iter()).zip(item.domains.iter());
        for (index, ((entry, set), &domain)) in entries.enumerate() {
            if !set.admit(entry, domain, left) {
                return Some(Bar::Domain(index));
            }
        }
        let too_small = left == 0 && self.room + u64::from(item.room) < self.bounds.room;
        (too_small || (!item.costs.is_empty() && self.cannot_afford(item))).then_some(Bar::Other)
    }

    fn cannot_afford(&self, item: &Item) -> bool {
        let mut costs = self.spent.iter().zip(&item.costs).zip(&self.bounds.budget);
        costs.any(|((&spent, &cost), &most)| spent + i128::from(cost) > most.into())
    }

    #[inline]
    pub(super) fn add(&mut self, item: &Item) {
        self.size += 1;
        self.room += u64::from(item.room);
        self.spread.iter_mut().zip(&item.domains).for_each(|(set, &domain)| set.add(domain));
        if !item.costs.is_empty() {
            self.spent.iter_mut().zip(&item.costs).for_each(|(spent, &c)| *spent += i128::from(c));
        }
    }

    pub(super) fn remove(&mut self, item: &Item) {
        self.size -= 1;
        self.room -= u64::from(item.room);
        self.spread.iter_mut().zip(&item.domains).for_each(|(set, &domain)| set.remove(domain));
        self.spent.iter_mut().zip(&item.costs).for_each(|(spent, &c)| *spent -= i128::from(c));
    }

    /// Whether a set whose items all passed [`bar`](Self::bar) is valid.
    pub(super) fn is_valid(&self) -> bool {
        let mut entries = self.bounds.spread.iter().zip(&self.spread);
        self.size >= self.bounds.min
            && self.room >= self.bounds.room
            && entries.all(|(entry, set)| set.covered >= entry.min_domains)
    }
}
