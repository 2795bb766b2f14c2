//! The choice under several `spread` entries or uneven costs, by backtracking in rank order.

use foldhash::HashMap;

use super::tally::Tally;
use super::{Bounds, Found, Item, Wish, by_room};

/// Up to so many candidates the search always runs to its end.
const ALWAYS_EXACT: usize = 16;
/// Looks at a candidate, for one choice. They take a few milliseconds.
const STEPS: usize = 2_000_000;

pub(super) fn choose(items: &[Item], bounds: &Bounds, wish: &Wish) -> Found {
    let mut kinds = HashMap::default();
    let kind_of = items.iter().map(|item| {
        let next = kinds.len();
        *kinds.entry((&item.domains, &item.costs)).or_insert(next)
    });
    let mut search = Search {
        items,
        bounds,
        kind_of: kind_of.collect(),
        by_room: by_room(items),
        steps: if items.len() <= ALWAYS_EXACT { usize::MAX } else { STEPS },
    };
    let set = search.best(wish);
    Found { set, cut_short: search.steps == 0 }
}

struct Search<'a> {
    items: &'a [Item],
    bounds: &'a Bounds,
    /// Items of one kind differ only in room and rank.
    kind_of: Vec<usize>,
    by_room: Vec<usize>,
    steps: usize,
}

/// A set that is being built, and the items that may still join it.
struct Branch<'a> {
    tally: Tally<'a>,
    open: Vec<bool>,
    /// Each item that was taken, with the length that `closed` had before.
    taken: Vec<(usize, usize)>,
    closed: Vec<usize>,
}

impl Search<'_> {
    fn best(&mut self, wish: &Wish) -> Option<Vec<usize>> {
        let (min, max) = (self.bounds.min, self.bounds.max.min(self.items.len()));
        let mut kept: Vec<usize> = (0..if wish.all_stay { wish.stayers } else { 0 }).collect();
        let mut best = self.first(&kept, min, max)?;

        for index in kept.len()..wish.stayers {
            kept.push(index);
            if best.binary_search(&index).is_err() {
                match self.first(&kept, min, max) {
                    Some(set) => best = set,
                    None => drop(kept.pop()),
                }
            }
        }

        // `best` is the first valid set that holds what is kept, so also the first of its size.
        if wish.smallest {
            let sizes = min.max(kept.len())..best.len();
            return sizes.into_iter().find_map(|size| self.first(&kept, size, size)).or(Some(best));
        }
        while let Some(larger) = self.first(&kept, best.len() + 1, max) {
            best = larger;
        }
        Some(best)
    }

    fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_sub(steps);
        self.steps > 0
    }

    /// The first valid set of `min` to `max` items that holds `kept`, taking before leaving out.
    fn first(&mut self, kept: &[usize], min: usize, max: usize) -> Option<Vec<usize>> {
        if min > max || !self.spend(self.items.len()) {
            return None;
        }
        let mut tally = Tally::new(self.bounds);
        for item in kept.iter().map(|&index| &self.items[index]) {
            if tally.bar(item, max).is_some() {
                return None;
            }
            tally.add(item);
        }
        let useful = self.useful(kept, max);
        let mut open = vec![false; self.items.len()];
        useful.iter().for_each(|&index| open[index] = true);
        let by_room: Vec<usize> = self.by_room.iter().copied().filter(|&i| open[i]).collect();
        let mut branch = Branch { tally, open, taken: Vec::new(), closed: Vec::new() };

        while self.spend(useful.len() * (self.bounds.spread.len() + 2)) {
            if self.is_hopeful(&branch, &by_room, min, max) {
                self.take_greedily(&mut branch, &useful, max);
                if branch.tally.size >= min && branch.tally.is_valid() {
                    let mut set: Vec<usize> =
                        branch.taken.iter().map(|&(index, _)| index).collect();
                    set.extend(kept);
                    set.sort_unstable();
                    return Some(set);
                }
            }
            self.leave_out_last(&mut branch, &useful)?;
        }
        None
    }

    /// The items besides `kept`, without those for which enough earlier ones would serve as well.
    fn useful(&self, kept: &[usize], max: usize) -> Vec<usize> {
        let per_kind = self.bounds.spread.iter().map(|e| e.max_per_domain).fold(max, usize::min);
        let mut is_kept = vec![false; self.items.len()];
        kept.iter().for_each(|&index| is_kept[index] = true);
        let mut roomiest: HashMap<usize, Vec<u32>> = HashMap::default();
        let useful = (0..self.items.len()).filter(|&index| !is_kept[index]).filter(|&index| {
            let (rooms, room) =
                (roomiest.entry(self.kind_of[index]).or_default(), self.items[index].room);
            let as_good = rooms.partition_point(|&earlier| earlier >= room);
            if as_good < per_kind {
                rooms.insert(as_good, room);
                rooms.truncate(per_kind);
            }
            as_good < per_kind
        });
        useful.collect()
    }

    fn take_greedily(&self, branch: &mut Branch<'_>, useful: &[usize], max: usize) {
        for &index in useful {
            if branch.open[index] && branch.tally.bar(&self.items[index], max).is_none() {
                branch.tally.add(&self.items[index]);
                branch.taken.push((index, branch.closed.len()));
                branch.open[index] = false;
                branch.closed.push(index);
            }
        }
    }

    /// Undoes the last take. With that item go all that it could stand in for in a set.
    fn leave_out_last(&self, branch: &mut Branch<'_>, useful: &[usize]) -> Option<()> {
        let (last, closed) = branch.taken.pop()?;
        branch.tally.remove(&self.items[last]);
        branch.closed.drain(closed..).for_each(|index| branch.open[index] = true);
        for &index in &useful[useful.partition_point(|&index| index < last)..] {
            if branch.open[index]
                && self.kind_of[index] == self.kind_of[last]
                && self.items[index].room <= self.items[last].room
            {
                branch.open[index] = false;
                branch.closed.push(index);
            }
        }
        Some(())
    }

    /// Whether the branch could be completed under each constraint taken alone.
    fn is_hopeful(&self, branch: &Branch<'_>, by_room: &[usize], min: usize, max: usize) -> bool {
        let tally = &branch.tally;
        let open = by_room.iter().filter(|&&index| branch.open[index]).map(|&i| &self.items[i]);
        let open: Vec<&Item> = open.filter(|item| tally.bar(item, max).is_none()).collect();

        let mut more = open.len().min(max - tally.size);
        for (index, (&spent, &budget)) in tally.spent.iter().zip(&self.bounds.budget).enumerate() {
            let cheapest = open.iter().map(|item| item.costs[index]).min().unwrap_or(0);
            let affordable = (i128::from(budget) - spent).checked_div(cheapest.into());
            more = more.min(affordable.and_then(|n| n.try_into().ok()).unwrap_or(usize::MAX));
        }
        let suffices = |added: usize, room: u64| {
            tally.size + added >= min && tally.room + room >= self.bounds.room
        };
        let mut entries = self.bounds.spread.iter().zip(&tally.spread).enumerate();
        suffices(more, open[..more].iter().map(|item| u64::from(item.room)).sum())
            && entries.all(|(index, (entry, domains))| {
                let (mut domains, mut added, mut room) = (domains.clone(), 0, 0);
                for item in &open {
                    if added < more && domains.admit(entry, item.domains[index], more - added - 1) {
                        domains.add(item.domains[index]);
                        (added, room) = (added + 1, room + u64::from(item.room));
                    }
                }
                domains.covered >= entry.min_domains && suffices(added, room)
            })
    }
}
