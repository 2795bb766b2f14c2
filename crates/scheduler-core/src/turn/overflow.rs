//! Dividing over tiers, so that a later tier takes only what the earlier ones cannot.
//!
//! What already runs in a later tier stays there. Only a failback or a rebalance moves it back.

use std::cmp::Reverse;

use berth_placement_api::DivisionMode;

use super::candidates::CandidateSet;
use super::contest::{Chosen, Contest};
use super::terms::{Aim, Terms};
use crate::choose::Wish;
use crate::divide::{Part, divide};
use crate::rank::{Ranked, Ranking};
use crate::{Reason, TargetSet};

/// The choice of a set for a divided placement with tiers.
pub(super) struct Overflow<'a> {
    pub(super) field: &'a CandidateSet<'a>,
    pub(super) ranking: &'a Ranking<'a>,
    pub(super) terms: &'a Terms,
    pub(super) contest: &'a Contest<'a>,
}

impl Overflow<'_> {
    /// Opens one tier after another until there is a valid set. Its members are ordered by tier, and then by rank.
    pub(super) fn choose(&self) -> Result<Chosen, Reason> {
        let field = self.field;
        let running = field.context.request.shares.iter().filter(|share| share.replicas > 0);
        let mut pool: TargetSet = running.map(|share| share.slot).collect();
        pool.intersect_with(&field.candidates);
        let mut failure = Reason::ConstraintsUnmet;
        for (open, tier) in (0..).zip(&field.sieve.tiers) {
            let tier = tier.and(&field.candidates);
            if open > 0 && tier.is_empty() {
                continue;
            }
            pool.union_with(&tier);
            let attempt = if pool == tier {
                self.contest.among(&pool)
            } else {
                self.across_tiers(&pool, open)
            };
            match attempt {
                Err(Reason::SearchLimit) if !field.nodes_unchecked => failure = Reason::SearchLimit,
                Err(Reason::ConstraintsUnmet) => {}
                settled => return settled,
            }
        }
        Err(failure)
    }

    /// The set in which no tier after `open` grows.
    fn across_tiers(&self, pool: &TargetSet, open: u32) -> Result<Chosen, Reason> {
        if self.field.nodes_unchecked {
            return Err(Reason::SearchLimit);
        }
        if self.contest.is_hopeless(pool) {
            return Err(Reason::ConstraintsUnmet);
        }
        let ranked = self.ranking.sorted(pool);
        let fewest = self.fewest_after_earlier_tiers(&ranked, open)?;
        if self.terms.aim == Aim::Pack {
            return Ok(fewest);
        }
        let widest = self.widened(&fewest, &ranked, open);
        let cut_short = fewest.cut_short || !widest.as_ref().is_ok_and(|it| !it.cut_short);
        Ok(Chosen { cut_short, ..widest.unwrap_or(fewest) })
    }

    /// The smallest valid set that keeps the needed incumbents, and then all it can of the tiers before `open`.
    fn fewest_after_earlier_tiers(&self, ranked: &[Ranked], open: u32) -> Result<Chosen, Reason> {
        let (mut order, mut rest) = (Vec::with_capacity(ranked.len()), Vec::new());
        let (mut needed, mut earlier) = (Needed::default(), Vec::new());
        for &candidate in ranked {
            if candidate.has() > 0 && needed.admits(self, candidate) {
                order.push(candidate);
            } else if candidate.tier < open {
                earlier.push(candidate);
            } else {
                rest.push(candidate);
            }
        }
        // Where not all of them can be taken, the largest leave the least overflow.
        let capacity = |it: &Ranked| self.field.room(it.slot()).min(self.terms.replicas);
        earlier.sort_by_cached_key(|it| (it.tier, Reverse(capacity(it))));
        order.extend(earlier);
        let wish = Wish { stayers: order.len(), all_stay: false, smallest: true };
        order.extend(rest);
        self.solve(&order, open, usize::MAX, &wish)
    }

    /// The same set, with the replicas of the tier `open` spread over as many of its targets as possible.
    fn widened(&self, fewest: &Chosen, ranked: &[Ranked], open: u32) -> Result<Chosen, Reason> {
        let members = || fewest.members.iter().map(|&(member, _)| member);
        let parts = self.field.parts(fewest, self.terms.replicas);
        let in_open = members().zip(&parts).filter(|(member, _)| member.tier == open);
        let replicas: u32 = in_open.map(|(_, part)| part.gets).sum();

        let mut order: Vec<Ranked> = members().filter(|member| member.tier != open).collect();
        let (most, others) = (order.len() + replicas as usize, order.len());
        order.extend(ranked.iter().filter(|candidate| candidate.tier == open));
        let running = order[others..].iter().take_while(|candidate| candidate.has() > 0).count();
        let wish = Wish { stayers: others + running, all_stay: false, smallest: false };
        self.solve(&order, open, most, &wish)
    }

    fn solve(
        &self,
        order: &[Ranked],
        open: u32,
        most: usize,
        wish: &Wish,
    ) -> Result<Chosen, Reason> {
        let limit = |it: &Ranked| if it.tier > open { it.has() } else { u32::MAX };
        let mut chosen = self.contest.exactly(order, limit, most, wish)?;
        chosen.members.sort_unstable_by_key(|&(member, _)| (member.tier, member));
        Ok(chosen)
    }
}

/// Tells, for incumbents in rank order, whether those before them leave them any replica.
#[derive(Default)]
struct Needed {
    tier: u32,
    /// The fewest replicas that the incumbents so far keep.
    least: u32,
    /// What they keep if none of them shrinks.
    all: u32,
}

impl Needed {
    fn admits(&mut self, overflow: &Overflow<'_>, incumbent: Ranked) -> bool {
        let packs = overflow.terms.aim == Aim::Pack;
        // Only Pack empties a target while others of its tier have more than one replica.
        if packs || incumbent.tier != self.tier {
            (self.tier, self.least) = (incumbent.tier, self.all);
        }
        let is_needed = self.least < overflow.terms.replicas;
        let keeps = incumbent.has().min(overflow.field.room(incumbent.slot()));
        (self.least, self.all) = (self.least.saturating_add(1), self.all.saturating_add(keeps));
        is_needed
    }
}

/// Divides over `members`, which are ordered by tier. Each tier keeps what it has. More replicas go to the
/// earliest tier with free capacity, and a surplus leaves the latest. `mode` divides within each tier.
pub(super) fn divide_by_tier(
    mode: DivisionMode,
    replicas: u32,
    members: &[(Ranked, u32)],
    mut parts: &mut [Part],
) {
    let mut tiers = Vec::new();
    for tier in members.chunk_by(|a, b| a.0.tier == b.0.tier) {
        let own;
        (own, parts) = parts.split_at_mut(tier.len());
        let kept: u64 = own.iter().map(|part| u64::from(part.has.min(part.room))).sum();
        tiers.push((kept.max(tier.len() as u64), own));
    }
    let kept: u64 = tiers.iter().map(|(total, _)| total).sum();
    let mut surplus = kept.saturating_sub(replicas.into());
    for (total, parts) in tiers.iter_mut().rev() {
        let fewer = surplus.min(*total - parts.len() as u64);
        (*total, surplus) = (*total - fewer, surplus - fewer);
    }
    let mut missing = u64::from(replicas).saturating_sub(kept);
    for (total, parts) in tiers {
        let capacity: u64 = parts.iter().map(|part| u64::from(part.room)).sum();
        let growth = missing.min(capacity.saturating_sub(total));
        missing -= growth;
        divide(mode, (total + growth) as u32, parts);
    }
}
