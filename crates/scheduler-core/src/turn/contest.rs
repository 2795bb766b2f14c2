//! The valid set within a pool of candidates, by the cheapest method that is exact.

use super::candidates::CandidateSet;
use super::terms::{Aim, Terms};
use crate::choose::{self, Bounds, Item, Wish, greedy};
use crate::rank::{Ranked, Ranker, Ranking};
use crate::{Reason, Slot, TargetSet};

/// After so many of the best turn out to lack the nodes, checking them all is the cheaper way.
const MISFITS: usize = 64;

/// A valid set.
pub(super) struct Chosen {
    /// In rank order within each tier, each with its room, or under a mode that does not divide with 0.
    pub(super) members: Vec<(Ranked, u32)>,
    pub(super) cut_short: bool,
}

/// One attempt at a valid set.
pub(super) struct Contest<'a> {
    field: &'a CandidateSet<'a>,
    ranking: &'a Ranking<'a>,
    terms: &'a Terms,
    bounds: Bounds,
    priced: Vec<(&'a str, i64)>,
}

impl<'a> Contest<'a> {
    pub(super) fn new(
        field: &'a CandidateSet<'a>,
        ranking: &'a Ranking<'a>,
        terms: &'a Terms,
    ) -> Self {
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

    /// Whether the pool plainly has no valid set.
    pub(super) fn is_hopeless(&self, pool: &TargetSet) -> bool {
        let largest = self.largest(pool);
        largest < self.bounds.min || self.lacks_room(pool, largest)
    }

    pub(super) fn among(&self, pool: &TargetSet) -> Result<Chosen, Reason> {
        let largest = self.largest(pool);
        if largest < self.bounds.min || self.lacks_room(pool, largest) {
            return Err(Reason::ConstraintsUnmet);
        }
        if let Some(members) = self.greedily(pool, largest) {
            return Ok(Chosen { members, cut_short: false });
        }
        if self.field.nodes_unchecked {
            return Err(Reason::SearchLimit);
        }

        let ranked = self.ranking.sorted(pool);
        let wish = Wish {
            stayers: self.stayers(ranked.iter().take_while(|ranked| !ranked.newcomer)),
            all_stay: self.field.context.request.pinned,
            smallest: self.terms.aim != Aim::Largest,
        };
        self.exactly(&ranked, |_| u32::MAX, usize::MAX, &wish)
    }

    /// The wished set of at most `most` of these candidates, which are in order of preference.
    /// It is valid even if each takes no more replicas than its `limit`.
    pub(super) fn exactly(
        &self,
        order: &[Ranked],
        limit: impl Fn(&Ranked) -> u32,
        most: usize,
        wish: &Wish,
    ) -> Result<Chosen, Reason> {
        let (mut items, mut rooms) = (Vec::with_capacity(order.len()), Vec::new());
        for candidate in order {
            let item = self.item(candidate.slot());
            rooms.push(item.room);
            items.push(Item { room: item.room.min(limit(candidate)), ..item });
        }
        let bounds = Bounds { max: self.bounds.max.min(most), ..self.bounds.clone() };
        let choose::Found { set, cut_short } = choose::choose(&items, &bounds, wish);
        let set =
            set.ok_or(if cut_short { Reason::SearchLimit } else { Reason::ConstraintsUnmet })?;
        let members = set.into_iter().map(|index| (order[index], rooms[index])).collect();
        Ok(Chosen { members, cut_short })
    }

    fn greedily(&self, pool: &TargetSet, largest: usize) -> Option<Vec<(Ranked, u32)>> {
        let expected = if self.terms.aim == Aim::Largest { largest } else { self.bounds.min };
        let ranker = Ranker::new(self.ranking, pool, expected);
        let stayers = self.stayers(ranker.incumbents());
        let (size, required) = if self.terms.aim == Aim::Largest {
            (largest, if self.field.context.request.pinned { stayers } else { 0 })
        } else {
            let required = ranker.incumbents().take(stayers);
            let room: u64 = required.map(|it| u64::from(self.item(it.slot()).room)).sum();
            let size = stayers + usize::from(room < self.bounds.room);
            (self.bounds.min.max(size), stayers)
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
