//! The exact choice under at most one `spread` entry, in O(n log n).
//!
//! For one size, the sets that keep to `maxPerDomain` and can still reach `minDomains` form a
//! matroid. So filling a set greedily by room gives the roomiest completion, and that stays the
//! roomiest when a candidate replaces the smallest member that it can replace. A valid set stays
//! valid as it grows, so what can be in any valid set can be in one of the largest size.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::tally::Domains;
use super::{Bounds, Item, Spread, Wish, by_room};

pub(super) fn choose(items: &[Item], bounds: &Bounds, wish: &Wish) -> Option<Vec<usize>> {
    let anywhere = Spread { min_domains: 1, max_per_domain: usize::MAX, width: 1 };
    let entry = bounds.spread.first().copied().unwrap_or(anywhere);
    let matroid = Matroid { items, entry, room: bounds.room, by_room: by_room(items) };
    let largest = matroid.rank().min(bounds.max);
    if largest < bounds.min {
        return None;
    }

    let mut set = matroid.completed(&[], largest)?;
    let kept: Vec<usize> = (0..wish.stayers).filter(|&index| set.keep(index)).collect();
    if wish.all_stay && kept.len() < wish.stayers {
        return None;
    }
    if wish.smallest {
        let (mut too_small, mut enough) = (bounds.min.max(kept.len()) - 1, largest);
        while enough - too_small > 1 {
            let size = too_small.midpoint(enough);
            *(if matroid.completed(&kept, size).is_some() {
                &mut enough
            } else {
                &mut too_small
            }) = size;
        }
        set = matroid.completed(&kept, enough)?;
    }
    for index in 0..items.len() {
        set.keep(index);
    }
    Some(set.kept())
}

struct Matroid<'a> {
    items: &'a [Item],
    entry: Spread,
    room: u64,
    by_room: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Outside,
    /// In the set only to complete it.
    Filling,
    Kept,
}

/// A valid set: what is kept, and the roomiest filling.
struct Completed<'a> {
    matroid: &'a Matroid<'a>,
    places: Vec<Place>,
    domains: Domains,
    room: u64,
    /// The filling, the smallest last. Entries that have since left it are skipped.
    filling: Vec<usize>,
    filling_by_domain: Vec<Vec<usize>>,
    /// The filling whose domain has another member, so that it can go without uncovering it.
    spare: BinaryHeap<Reverse<(u32, usize)>>,
}

impl Matroid<'_> {
    fn domain(&self, index: usize) -> u32 {
        self.items[index].domains.first().copied().unwrap_or(0)
    }

    /// The size of the largest set that keeps to `maxPerDomain`.
    fn rank(&self) -> usize {
        let mut counts = vec![0; self.entry.width];
        (0..self.items.len()).for_each(|index| counts[self.domain(index) as usize] += 1);
        counts.into_iter().map(|count: usize| count.min(self.entry.max_per_domain)).sum()
    }

    /// The roomiest set of this size that holds `kept`, if that is valid.
    fn completed(&self, kept: &[usize], size: usize) -> Option<Completed<'_>> {
        let mut set = Completed {
            matroid: self,
            places: vec![Place::Outside; self.items.len()],
            domains: Domains { counts: smallvec::smallvec![0; self.entry.width], covered: 0 },
            room: 0,
            filling: Vec::new(),
            filling_by_domain: vec![Vec::new(); self.entry.width],
            spare: BinaryHeap::new(),
        };
        let mut left = size;
        let offers = kept.iter().map(|&index| (index, Place::Kept));
        for (index, place) in offers.chain(self.by_room.iter().map(|&i| (i, Place::Filling))) {
            let domain = self.domain(index);
            if set.places[index] != Place::Outside {
                continue;
            }
            if left > 0 && set.domains.admit(&self.entry, domain, left - 1) {
                left -= 1;
                set.enter(index, place);
            } else if place == Place::Kept {
                return None;
            }
        }
        (left == 0 && set.room >= self.room).then_some(set)
    }
}

impl Completed<'_> {
    fn kept(&self) -> Vec<usize> {
        (0..self.places.len()).filter(|&index| self.places[index] == Place::Kept).collect()
    }

    fn room_of(&self, index: usize) -> u32 {
        self.matroid.items[index].room
    }

    fn enter(&mut self, index: usize, place: Place) {
        let domain = self.matroid.domain(index);
        // Its domain's lone member, if that is filling, is about to become spare.
        if self.domains.counts[domain as usize] == 1
            && let Some(lone) = self.smallest_in(domain)
        {
            self.spare.push(Reverse((self.room_of(lone), lone)));
        }
        self.places[index] = place;
        self.domains.add(domain);
        self.room += u64::from(self.room_of(index));
        if place == Place::Filling {
            self.filling.push(index);
            self.filling_by_domain[domain as usize].push(index);
            self.spare.push(Reverse((self.room_of(index), index)));
        }
    }

    /// Keeps an item if some valid set holds it and all that is kept.
    fn keep(&mut self, index: usize) -> bool {
        if self.places[index] != Place::Outside {
            self.places[index] = Place::Kept;
            return true;
        }
        let Some(leaving) = self.smallest_replaceable(self.matroid.domain(index)) else {
            return false;
        };
        let without = self.room - u64::from(self.room_of(leaving));
        if without + u64::from(self.room_of(index)) < self.matroid.room {
            return false;
        }
        self.places[leaving] = Place::Outside;
        self.domains.remove(self.matroid.domain(leaving));
        self.room = without;
        self.enter(index, Place::Kept);
        true
    }

    fn smallest_replaceable(&mut self, domain: u32) -> Option<usize> {
        let (count, entry) = (self.domains.counts[domain as usize] as usize, &self.matroid.entry);
        if count >= entry.max_per_domain {
            self.smallest_in(domain)
        } else if count > 0 && self.domains.covered <= entry.min_domains {
            let (own, spare) = (self.smallest_in(domain), self.smallest_spare());
            own.into_iter().chain(spare).min_by_key(|&index| self.room_of(index))
        } else {
            last_filling(&mut self.filling, &self.places)
        }
    }

    fn smallest_in(&mut self, domain: u32) -> Option<usize> {
        last_filling(&mut self.filling_by_domain[domain as usize], &self.places)
    }

    fn smallest_spare(&mut self) -> Option<usize> {
        while let Some(&Reverse((_, index))) = self.spare.peek() {
            let shared = self.domains.counts[self.matroid.domain(index) as usize] > 1;
            if shared && self.places[index] == Place::Filling {
                return Some(index);
            }
            self.spare.pop();
        }
        None
    }
}

fn last_filling(list: &mut Vec<usize>, places: &[Place]) -> Option<usize> {
    while list.pop_if(|index| places[*index] != Place::Filling).is_some() {}
    list.last().copied()
}
