//! The candidates of one turn, and the choice among them.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use berth_placement_api::matching::{labels_of, selects};
use berth_placement_api::{DivisionMode, Resources};
use smallvec::{SmallVec, smallvec};

use super::contest::{Chosen, Contest};
use super::overflow::{Overflow, divide_by_tier};
use super::terms::{Aim, Terms};
use super::{Choice, Turn};
use crate::divide::{Part, divide};
use crate::fleet::Topology;
use crate::rank::{Ranked, Ranking, Scoring};
use crate::request::count;
use crate::room::Rooms;
use crate::{Context, Freed, Reason, Share, Sieve, Slot, TargetSet};

/// Working out the room of so many targets costs about as much as a pass over the columns.
const SINGLE_LOOKS: usize = 16;

pub(super) struct CandidateSet<'a> {
    pub(super) context: Context<'a>,
    pub(super) sieve: &'a Sieve,
    pub(super) rooms: Rooms<'a>,
    pub(super) candidates: TargetSet,
    /// Whether `candidates` still has the newcomers whose nodes will not do.
    pub(super) nodes_unchecked: bool,
    pub(super) scoring: Scoring<'a>,
    /// One for each `spread` entry.
    pub(super) topologies: Vec<Topology<'a>>,
}

impl<'a> CandidateSet<'a> {
    pub(super) fn new(turn: &'a Turn<'a>, freed: Option<&'a Freed>, nodes_unchecked: bool) -> Self {
        let Turn { scheduler, context, ref sieve, ref surveyed } = *turn;
        let rooms = Rooms::new(context, freed);
        let known = surveyed.get().filter(|_| freed.is_none() && !nodes_unchecked);
        let mut candidates = known.unwrap_or(&sieve.candidates).clone();
        if known.is_none() {
            rooms.narrow_by_totals(&mut candidates, context.request.need());
            if nodes_unchecked {
                let shares = context.request.shares.iter();
                let misfits = shares.filter(|share| !rooms.fits_nodes(share.slot));
                misfits.for_each(|share| candidates.remove(share.slot));
            } else {
                rooms.narrow_by_nodes(&mut candidates);
            }
        }
        let scoring = Scoring::new(scheduler, &context, &candidates);
        let spread = context.request.spread().iter();
        let topologies = spread.map(|entry| context.fleet.topology(&entry.topology_key)).collect();
        Self { context, sieve, rooms, candidates, nodes_unchecked, scoring, topologies }
    }

    /// How many candidates hold a share.
    pub(super) fn incumbents(&self) -> usize {
        self.context.request.shares.iter().filter(|s| self.candidates.contains(s.slot)).count()
    }

    /// Whether it is pinned to a target that lacks the label of a `spread` entry.
    pub(super) fn holds_unlabelled(&self, entry: usize) -> bool {
        let (fleet, request) = (self.context.fleet, &self.context.request);
        let key = &request.spread()[entry].topology_key;
        request.pinned && request.shares.iter().any(|share| fleet.label(share.slot, key).is_none())
    }

    fn strands_pinned_share(&self) -> bool {
        self.context.request.pinned && self.incumbents() < self.context.request.shares.len()
    }

    #[inline]
    pub(super) fn room(&self, slot: Slot) -> u32 {
        let (room, request) = (self.rooms.room(slot).unwrap_or(0), &self.context.request);
        if request.mode().divides() && self.sieve.held.contains(slot) {
            room.min(request.share(slot).map_or(0, |share| share.replicas))
        } else {
            room
        }
    }

    /// The room of the roomiest `count` of a pool of candidates. It stops counting at `enough`.
    pub(super) fn roomiest(&self, pool: &TargetSet, count: usize, enough: u64) -> u64 {
        let (mut best, mut sum) = (BinaryHeap::new(), 0);
        let (mut rest, mut looks) = (Cow::Borrowed(pool), count.saturating_add(SINGLE_LOOKS));
        loop {
            let mut last = None;
            for slot in rest.iter().take(looks) {
                let room = self.room(slot);
                last = Some(slot);
                if best.len() < count {
                    sum += u64::from(room);
                    if sum >= enough {
                        return sum;
                    }
                    best.push(Reverse(room));
                } else if let Some(mut least) = best.peek_mut().filter(|least| least.0 < room) {
                    sum += u64::from(room - least.0);
                    least.0 = room;
                }
            }
            let Some(last) = last.filter(|_| best.len() == count && sum < enough) else {
                return sum;
            };
            // Only those with more room than the least of the best can still count.
            let to_beat = best.peek().map_or(0, |&Reverse(least)| least);
            rest.to_mut().remove_through(last);
            self.rooms.narrow_by_totals(rest.to_mut(), to_beat + 1);
            looks = looks.saturating_mul(2);
        }
    }

    pub(super) fn sorted(&self) -> Vec<Ranked> {
        Ranking::new(&self.context, &self.scoring, &self.sieve.tiers).sorted(&self.candidates)
    }

    pub(super) fn share(&self, slot: Slot, replicas: u32) -> Share {
        let mut share = Share::new(slot, replicas, Resources::default());
        self.fill_in(&mut share);
        share
    }

    /// Sizes and scores a share where it lies, since moving it afterwards stalls the processor.
    #[inline]
    fn fill_in(&self, share: &mut Share) {
        self.rooms.add_size(&mut share.resources, share.slot, share.replicas);
        match self.context.request.share(share.slot) {
            Some(Share { score: recorded @ Some(_), .. }) => share.score.clone_from(recorded),
            _ => share.score = Some(self.scoring.score(share.slot)),
        }
    }

    /// The incumbents that are candidates, at no replicas.
    pub(super) fn idle_shares(&self) -> Vec<Share> {
        let slots = self.context.request.shares.iter().map(|share| share.slot);
        slots.filter(|&slot| self.candidates.contains(slot)).map(|s| self.share(s, 0)).collect()
    }

    pub(super) fn decide(&self) -> Result<Choice, Reason> {
        let request = &self.context.request;
        if request.demand.replicas == 0 && !self.strands_pinned_share() {
            // The base still runs, and may have grown.
            let shares = self.idle_shares();
            let is_allowed = request.surroundings.allowance.iter().all(|(name, most)| {
                let amounts = shares.iter().map(|share| share.resources.get(name));
                amounts.fold(0, i64::saturating_add) <= *most
            });
            let choice = Choice { shares, ..Choice::default() };
            return is_allowed.then_some(choice).ok_or(Reason::QuotaExceeded);
        }
        if request.mode() == DivisionMode::Everywhere {
            return self.everywhere();
        }
        let terms = Terms::of(self);
        let chosen = self.choose(&terms).map_err(|reason| self.blame_quota(&terms, reason))?;
        let (shares, capped) = self.shares(&chosen, terms.replicas);

        let max = if terms.max_follows_zones { usize::MAX } else { terms.max };
        let max = if request.mode().divides() { max.min(terms.replicas as usize) } else { max };
        let can_grow = terms.aim == Aim::Largest && shares.len() < max;
        // Under several constraints, more room on a candidate can make a larger set valid.
        let entangled = terms.spread.len() > 1 || !request.surroundings.allowance.is_empty();
        let wants_room =
            capped || (can_grow && (entangled || self.candidates != self.sieve.candidates));
        // Once a later tier has shrunk, an earlier one may spread over more targets.
        let provisional = chosen.cut_short
            || (self.sieve.tiers.len() > 1
                && request.mode().divides()
                && !request.shares.is_empty());
        Ok(Choice { shares, shortfall: None, can_grow, wants_room, provisional })
    }

    fn blame_quota(&self, terms: &Terms, reason: Reason) -> Reason {
        let quota_alone = reason == Reason::ConstraintsUnmet
            && !self.context.request.surroundings.allowance.is_empty()
            && self.choose(&Terms { with_quota: false, ..terms.clone() }).is_ok();
        if quota_alone { Reason::QuotaExceeded } else { reason }
    }

    pub(super) fn make_do(&self) -> Option<Vec<Share>> {
        let request = &self.context.request;
        if request.mode() == DivisionMode::Everywhere || request.demand.replicas == 0 {
            return None;
        }
        let terms = Terms::of(self).without_minimums();
        let attempt = |replicas| {
            let chosen = self.choose(&Terms { replicas, ..terms.clone() }).ok()?;
            Some(self.shares(&chosen, replicas).0)
        };
        if !request.mode().divides() {
            return attempt(terms.replicas);
        }
        let room =
            self.candidates.iter().fold(0_u32, |sum, slot| sum.saturating_add(self.room(slot)));
        let (mut best, mut fits, mut fails) = (None, 0, terms.replicas.min(room) + 1);
        let mut replicas = fails - 1;
        while replicas > fits {
            match attempt(replicas) {
                Some(shares) => (best, fits) = (Some(shares), replicas),
                None => fails = replicas,
            }
            replicas = fits.midpoint(fails);
        }
        best
    }

    /// Tries the incumbents with the first tier, then with the first two, and so on.
    pub(super) fn choose(&self, terms: &Terms) -> Result<Chosen, Reason> {
        if self.candidates.is_empty() {
            return Err(Reason::NoCandidates);
        }
        if self.strands_pinned_share() {
            return Err(Reason::ConstraintsUnmet);
        }
        // Rounds, and the number of zones, count true candidates only.
        if self.nodes_unchecked && self.scoring.zones.is_some() {
            return Err(Reason::SearchLimit);
        }
        let tiers = &self.sieve.tiers;
        let ranking = Ranking::new(&self.context, &self.scoring, tiers);
        let contest = Contest::new(self, &ranking, terms);
        if tiers.is_empty() || terms.aim == Aim::Smallest {
            return contest.among(&self.candidates);
        }
        if self.context.request.mode().divides() {
            return Overflow { field: self, ranking: &ranking, terms, contest: &contest }.choose();
        }
        let mut pool: TargetSet = self.context.request.shares.iter().map(|s| s.slot).collect();
        pool.intersect_with(&self.candidates);
        let mut failure = Reason::ConstraintsUnmet;
        for (newest, tier) in tiers.iter().enumerate() {
            let before = pool.clone();
            pool.union_with(&tier.and(&self.candidates));
            if newest > 0 && pool == before {
                continue;
            }
            match contest.among(&pool) {
                Err(Reason::SearchLimit) if !self.nodes_unchecked => failure = Reason::SearchLimit,
                Err(Reason::ConstraintsUnmet) => {}
                settled => return settled,
            }
        }
        Err(failure)
    }

    /// What each member of a valid set gets.
    #[inline]
    pub(super) fn parts(&self, chosen: &Chosen, replicas: u32) -> SmallVec<[Part; 8]> {
        let mode = self.context.request.mode();
        let mut parts: SmallVec<[Part; 8]> = smallvec![Part::default(); chosen.members.len()];
        for (part, &(ranked, room)) in parts.iter_mut().zip(&chosen.members) {
            let weight = self.weight(ranked.slot(), room);
            *part = Part { weight, room, has: ranked.has(), gets: replicas };
        }
        if mode.divides() && self.sieve.tiers.len() > 1 {
            divide_by_tier(mode, replicas, &chosen.members, &mut parts);
        } else if mode.divides() {
            divide(mode, replicas, &mut parts);
        }
        parts
    }

    /// The shares of a valid set, and whether room alone keeps one of them from growing.
    pub(super) fn shares(&self, chosen: &Chosen, replicas: u32) -> (Vec<Share>, bool) {
        let (mode, parts) = (self.context.request.mode(), self.parts(chosen, replicas));
        let parts = &parts[..];
        let capped = matches!(mode, DivisionMode::Even | DivisionMode::Weighted)
            && parts.len() > 1
            && parts.iter().any(|part| part.gets == part.room && part.room < self.rooms.most);
        // A slot and its replicas as one number, which sorts without a branch.
        let mut given: SmallVec<[u64; 8]> = smallvec![0; parts.len()];
        for ((given, part), (ranked, _)) in given.iter_mut().zip(parts).zip(&chosen.members) {
            *given = (ranked.slot().index() as u64) << u32::BITS | u64::from(part.gets);
        }
        given.sort_unstable();
        let blank = |&both: &u64| {
            Share::new(Slot::new((both >> u32::BITS) as usize), both as u32, Resources::default())
        };
        let mut shares: Vec<Share> = given.iter().map(blank).collect();
        shares.iter_mut().for_each(|share| self.fill_in(share));
        (shares, capped)
    }

    fn weight(&self, slot: Slot, room: u32) -> u32 {
        let division = &self.context.request.spec().division;
        match division.mode {
            DivisionMode::Capacity => room,
            DivisionMode::Weighted if let Some(target) = self.context.fleet.target(slot) => {
                let labels = labels_of(&target.metadata);
                let entry = division.weights.iter().find(|entry| selects(&entry.selector, labels));
                entry.map_or(1, |entry| count(entry.weight).max(1))
            }
            _ => 1,
        }
    }
}
