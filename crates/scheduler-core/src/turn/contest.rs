//! The valid set within a pool of candidates, by the cheapest method that is exact.

use super::field::Field;
use super::terms::{Aim, Terms};
use crate::choose::{self, Bounds, Item, Wish, greedy};
use crate::rank::{Ranked, Ranker, Ranking};
use crate::{Reason, Slot, TargetSet};

/// After so many of the best turn out to lack the nodes, checking them all is the cheaper way.
const MISFITS: usize = 64;

/// A valid set.
pub(super) struct Chosen {
    /// In rank order, each with its room, or under a mode that does not divide with 0.
    pub(super) members: Vec<(Ranked, u32)>,
    pub(super) cut_short: bool,
}

/// One attempt at a valid set.
pub(super) struct Contest<'a> {
    field: &'a Field<'a>,
    ranking: &'a Ranking<'a>,
    terms: &'a Terms,
    bounds: Bounds,
    priced: Vec<(&'a str, i64)>,
}

impl<'a> Contest<'a> {
    pub(super) fn new(field: &'a Field<'a>, ranking: &'a Ranking<'a>, terms: &'a Terms) -> Self {
        let (bounds, priced) = terms.bounds(field);
        Self { field, ranking, terms, bounds, priced }
    }

    fn item(&self, slot: Slot) -> Item {
        let mut item = Item::within(&self.bounds);
        self.describe(slot, &mut item);
        item
    }

    #[inline(always)]
    fn describe(&self, slot: Slot, item: &mut Item) {
        let field = self.field;
        item.room = if self.bounds.room > 0 { field.room(slot) } else { 0 };
        for (topology, domain) in field.topologies.iter().zip(&mut item.domains) {
            *domain = topology.of(slot);
        }
        for (index, &(name, more)) in self.priced.iter().enumerate() {
            item.costs[index] = field.rooms.base_on(slot).get(name).saturating_add(more);
        }
    }

    /// How many of the incumbents, from the best, stay if they can.
    fn stayers<'r>(&self, incumbents: impl Iterator<Item = &'r Ranked>) -> usize {
        let mut missing = self.terms.replicas;
        match self.terms.aim {
            Aim::Smallest if !self.field.context.request.pinned => 0,
            Aim::Largest | Aim::Smallest => incumbents.count(),
            Aim::Pack => {
                let needed = |ranked: &&Ranked| {
                    let before = missing;
                    missing = missing.saturating_sub(ranked.has());
                    before > 0
                };
                incumbents.take_while(needed).count()
            }
        }
    }

    /// No valid set within the pool is larger.
    fn largest(&self, pool: &TargetSet) -> usize {
        let mut largest = pool.len_up_to(self.bounds.max);
        for (entry, topology) in self.bounds.spread.iter().zip(&self.field.topologies) {
            if entry.max_per_domain < largest {
                let counts = topology.census(pool).into_iter();
                largest = largest.min(counts.map(|count| count.min(entry.max_per_domain)).sum());
            }
        }
        largest
    }

    /// Whether even the roomiest targets are too small, which on a full fleet saves ranking them all.
    fn lacks_room(&self, pool: &TargetSet, largest: usize) -> bool {
        let needed = self.bounds.room;
        needed > 0
            && !self.field.nodes_unchecked
            && self.field.roomiest(pool, largest, needed) < needed
    }

    /// `before` is the pool without its newest tier, from the second tier on.
    pub(super) fn among(
        &self,
        pool: &TargetSet,
        before: Option<(&TargetSet, u32)>,
    ) -> Result<Chosen, Reason> {
        let largest = self.largest(pool);
        if largest < self.bounds.min || self.lacks_room(pool, largest) {
            return Err(Reason::ConstraintsUnmet);
        }
        let to_fill = before.filter(|_| self.terms.aim == Aim::Pack);
        if let Some(members) = self.greedily(pool, largest, to_fill.map(|(earlier, _)| earlier)) {
            return Ok(Chosen { members, cut_short: false });
        }
        if self.field.nodes_unchecked {
            return Err(Reason::SearchLimit);
        }

        let ranked = self.ranking.sorted(pool);
        let items: Vec<Item> = ranked.iter().map(|ranked| self.item(ranked.slot())).collect();
        let earlier = (0..ranked.len())
            .filter(|&i| to_fill.is_some_and(|(_, newest)| ranked[i].tier < newest));
        let wish = Wish {
            stayers: self.stayers(ranked.iter().take_while(|ranked| !ranked.newcomer)),
            all_stay: self.field.context.request.pinned,
            fill_first: earlier.collect(),
            smallest: self.terms.aim != Aim::Largest,
        };
        let choose::Found { set, cut_short } = choose::choose(&items, &self.bounds, &wish);
        let set =
            set.ok_or(if cut_short { Reason::SearchLimit } else { Reason::ConstraintsUnmet })?;
        let members = set.into_iter().map(|index| (ranked[index], items[index].room)).collect();
        Ok(Chosen { members, cut_short })
    }

    fn greedily(
        &self,
        pool: &TargetSet,
        largest: usize,
        to_fill: Option<&TargetSet>,
    ) -> Option<Vec<(Ranked, u32)>> {
        let expected = if self.terms.aim == Aim::Largest { largest } else { self.bounds.min };
        let ranker =
            Ranker::new(self.ranking, pool, expected.max(to_fill.map_or(0, TargetSet::len)));
        let stayers = self.stayers(ranker.incumbents());
        let (size, required) = if self.terms.aim == Aim::Largest {
            (largest, if self.field.context.request.pinned { stayers } else { 0 })
        } else {
            let required: Vec<Slot> = match to_fill {
                None => ranker.incumbents().take(stayers).map(Ranked::slot).collect(),
                // Only then are the targets that must be taken the first in rank.
                Some(earlier)
                    if stayers == ranker.incumbents().count() && !self.field.nodes_unchecked =>
                {
                    earlier.iter().collect()
                }
                Some(_) => return None,
            };
            let room: u64 = required.iter().map(|&slot| u64::from(self.item(slot).room)).sum();
            let size = required.len() + usize::from(room < self.bounds.room);
            (self.bounds.min.max(size), required.len())
        };
        let mut stream = Candidates { contest: self, ranker, misfits: 0 };
        (size <= largest).then(|| greedy::take(&mut stream, &self.bounds, size, required))?
    }
}

struct Candidates<'a> {
    contest: &'a Contest<'a>,
    ranker: Ranker<'a>,
    misfits: usize,
}

impl greedy::Stream for Candidates<'_> {
    type Candidate = Ranked;

    #[inline(always)]
    fn next(&mut self, item: &mut Item) -> Option<Ranked> {
        let field = self.contest.field;
        while self.misfits < MISFITS {
            let ranked = self.ranker.next()?;
            if !field.nodes_unchecked || field.rooms.fits_nodes(ranked.slot()) {
                self.contest.describe(ranked.slot(), item);
                return Some(ranked);
            }
            self.misfits += 1;
        }
        None
    }

    fn close(&mut self, entry: usize, domain: u32) {
        if let Some(members) = self.contest.field.topologies[entry].members(domain) {
            self.ranker.leave_out(members);
        }
    }
}
