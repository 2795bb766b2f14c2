//! The candidates in rank order: the best few selected, or all of them sorted.

use std::cmp::Reverse;

use berth_placement_api::matching::PREFER_NO_SCHEDULE;

use super::formula::Formula;
use super::scoring::{Scoring, Zones};
use crate::filter::{Tolerance, tolerance};
use crate::set::slots_of;
use crate::{Context, Slot, TargetSet};

/// After so many passes for one round each, sorting the rest is cheaper.
const ROUND_PASSES: u32 = 4;

/// A candidate. The derived order is the rank order, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ranked {
    pub(crate) newcomer: bool,
    pub(crate) tier: u32,
    has: Reverse<u32>,
    softly_tainted: bool,
    merit: Merit,
}

impl Ranked {
    pub(crate) fn slot(&self) -> Slot {
        self.merit.slot
    }

    /// The replicas that the placement has there now.
    pub(crate) fn has(&self) -> u32 {
        self.has.0
    }
}

/// The keys that need the columns. Lower is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    lead: u32,
    score: u32,
    replicas_of_others: u64,
    name: u32,
    slot: Slot,
}

/// A number that falls as a value rises.
#[inline]
fn descending(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_sign_negative() { bits } else { (u32::MAX >> 1) - bits }
}

/// All that the order of one placement's candidates depends on.
#[derive(Debug)]
pub(crate) struct Ranking<'a> {
    context: &'a Context<'a>,
    tiers: &'a [TargetSet],
    softly_tainted: TargetSet,
    total: Formula<'a>,
    lead: Option<Formula<'a>>,
    zones: Option<Zones<'a>>,
    replicas: &'a [u64],
    names: &'a [u32],
}

impl<'a> Ranking<'a> {
    pub(crate) fn new(
        context: &'a Context<'a>,
        scoring: &'a Scoring<'a>,
        tiers: &'a [TargetSet],
    ) -> Self {
        let (fleet, mut softly_tainted) = (context.fleet, TargetSet::default());
        for (taint, tainted) in fleet.index.taints() {
            if taint.effect == PREFER_NO_SCHEDULE
                && tolerance(&context.request.spec().tolerations, taint) == Tolerance::None
            {
                tainted.add_to(&mut softly_tainted);
            }
        }
        Self {
            context,
            tiers,
            softly_tainted,
            total: scoring.total(),
            lead: scoring.lead(),
            zones: scoring.zones,
            replicas: fleet.capacity.replicas(),
            names: fleet.name_order(),
        }
    }

    #[inline]
    fn merit(&self, slot: Slot) -> Merit {
        Merit {
            lead: self.lead.as_ref().map_or(0, |lead| descending(lead.at(slot))),
            score: descending(self.total.at(slot)),
            replicas_of_others: self.replicas[slot.index()],
            name: self.names[slot.index()],
            slot,
        }
    }

    #[inline]
    fn ranked(&self, merit: Merit) -> Ranked {
        let (slot, share) = (merit.slot, self.context.request.share(merit.slot));
        let tier = self.tiers.iter().position(|tier| tier.contains(slot));
        Ranked {
            newcomer: share.is_none(),
            tier: tier.unwrap_or(self.tiers.len()) as u32,
            has: Reverse(share.map_or(0, |share| share.replicas)),
            softly_tainted: self.softly_tainted.contains(slot),
            merit,
        }
    }

    /// All these candidates, in rank order.
    pub(crate) fn sorted(&self, candidates: &TargetSet) -> Vec<Ranked> {
        self.sorted_after(candidates.iter(), &mut self.no_rounds())
    }

    fn no_rounds(&self) -> Vec<u32> {
        self.zones.map_or_else(Vec::new, |zones| vec![0; zones.width()])
    }

    /// `rounds` counts, for each zone, the candidates that come before these.
    fn sorted_after(&self, slots: impl Iterator<Item = Slot>, rounds: &mut [u32]) -> Vec<Ranked> {
        let mut list: Vec<Ranked> = slots.map(|slot| self.ranked(self.merit(slot))).collect();
        list.sort_unstable();
        if let Some(zones) = self.zones {
            for ranked in &mut list {
                let round = &mut rounds[zones.of(ranked.slot())];
                (ranked.merit.lead, *round) = (*round, *round + 1);
            }
            list.sort_unstable();
        }
        list
    }

    /// The best `wanted` of a class, in order.
    fn best(&self, class: &TargetSet, wanted: usize) -> Vec<Merit> {
        // The best `wanted` all reach the peak of the block that has the `wanted`-th highest.
        let first = self.lead.as_ref().unwrap_or(&self.total);
        let peaks = first.peaks(&self.context.fleet.capacity, class.words());
        let least = nth_highest(&peaks, wanted);

        let mut best: Vec<Merit> = Vec::with_capacity(2 * wanted);
        let mut worst = None;
        for (index, (&word, &peak)) in class.words().iter().zip(&peaks).enumerate() {
            if peak < least || word == 0 {
                continue;
            }
            for merit in slots_of(index, first.reaching(index, word, least)).map(|s| self.merit(s))
            {
                if worst.is_none_or(|worst| merit < worst) {
                    best.push(merit);
                    if best.len() == 2 * wanted {
                        worst = Some(*best.select_nth_unstable(wanted - 1).1);
                        best.truncate(wanted);
                    }
                }
            }
        }
        best.sort_unstable();
        best.truncate(wanted);
        best
    }

    /// The candidates of a class that are in its earliest round, in order.
    fn next_round(&self, class: &TargetSet, zones: Zones<'_>, rounds: &mut [u32]) -> Vec<Merit> {
        let mut leaders: Vec<(f32, Option<Merit>)> = vec![(f32::NEG_INFINITY, None); rounds.len()];
        for slot in class.iter() {
            let (value, (to_beat, leader)) = (self.total.at(slot), &mut leaders[zones.of(slot)]);
            if value >= *to_beat {
                let merit = self.merit(slot);
                if leader.is_none_or(|leader| merit < leader) {
                    (*to_beat, *leader) = (value, Some(merit));
                }
            }
        }
        let mut round: Vec<Merit> = leaders.into_iter().filter_map(|(_, leader)| leader).collect();
        let earliest = round.iter().map(|merit| rounds[zones.of(merit.slot)]).min();
        round.retain(|merit| Some(rounds[zones.of(merit.slot)]) == earliest);
        round.iter().for_each(|merit| rounds[zones.of(merit.slot)] += 1);
        round.sort_unstable();
        round
    }
}

/// The `n`-th highest value, from 1, or minus infinity if there are too few.
fn nth_highest(values: &[f32], n: usize) -> f32 {
    const FEW: usize = 16;
    if n > values.len() {
        return f32::NEG_INFINITY;
    }
    if n > FEW {
        return *values.to_vec().select_nth_unstable_by(n - 1, |a, b| b.total_cmp(a)).1;
    }
    let mut highest = [f32::NEG_INFINITY; FEW];
    let highest = &mut highest[..n];
    for &value in values {
        if value > highest[n - 1] {
            let mut carried = value;
            for kept in highest.iter_mut() {
                let higher = carried > *kept;
                (*kept, carried) = if higher { (carried, *kept) } else { (*kept, carried) };
            }
        }
    }
    highest[n - 1]
}

/// The candidates in rank order, found as they are asked for.
#[derive(Debug)]
pub(crate) struct Ranker<'a> {
    ranking: &'a Ranking<'a>,
    /// Found and not yet given out, the best last.
    ready: Vec<Ranked>,
    remaining: TargetSet,
    batch: usize,
    rounds: Vec<u32>,
    passes: u32,
}

impl<'a> Ranker<'a> {
    /// `expected` is how many will probably be asked for.
    pub(crate) fn new(ranking: &'a Ranking<'a>, candidates: &TargetSet, expected: usize) -> Self {
        let own = ranking.context.request.shares.iter().map(|share| share.slot);
        let mut rounds = ranking.no_rounds();
        let mut ready = ranking.sorted_after(own.filter(|&s| candidates.contains(s)), &mut rounds);
        ready.reverse();
        let mut remaining = candidates.clone();
        ready.iter().for_each(|ranked| remaining.remove(ranked.slot()));
        let batch = expected.saturating_sub(ready.len()).max(1);
        Self { ranking, ready, remaining, batch, rounds, passes: 0 }
    }

    /// The incumbents in rank order, for as long as nothing has been taken.
    pub(crate) fn incumbents(&self) -> impl Iterator<Item = &Ranked> {
        self.ready.iter().rev()
    }

    /// The newcomers yet to be found, from which the caller may take those that it would not accept.
    /// Rounds count every candidate, so with rounds none can be taken.
    pub(crate) fn remaining(&mut self) -> Option<&mut TargetSet> {
        self.ranking.zones.is_none().then_some(&mut self.remaining)
    }

    /// The remaining newcomers that tier and soft taints put first, unless that is all of them.
    fn first_class(&self) -> Option<TargetSet> {
        let tier = self.ranking.tiers.iter().find(|tier| tier.intersects(&self.remaining));
        let tier = tier.map(|tier| tier.and(&self.remaining));
        let (all, soft) = (tier.as_ref().unwrap_or(&self.remaining), &self.ranking.softly_tainted);
        let untainted = all.intersects(soft).then(|| all.without(soft));
        untainted.filter(|untainted| !untainted.is_empty()).or(tier)
    }

    fn refill(&mut self) {
        let (ranking, class) = (self.ranking, self.first_class());
        let class = class.as_ref().unwrap_or(&self.remaining);
        let found = match ranking.zones {
            None => ranking.best(class, self.batch),
            Some(zones) if self.passes < ROUND_PASSES => {
                ranking.next_round(class, zones, &mut self.rounds)
            }
            Some(_) => {
                let sorted = ranking.sorted_after(class.iter(), &mut self.rounds);
                sorted.into_iter().map(|ranked| ranked.merit).collect()
            }
        };
        found.iter().for_each(|merit| self.remaining.remove(merit.slot));
        self.ready.extend(found.into_iter().rev().map(|merit| ranking.ranked(merit)));
        self.passes += 1;
        self.batch = (self.batch * 2).min(berth_placement_api::limits::TARGETS);
    }
}

impl Iterator for Ranker<'_> {
    type Item = Ranked;

    fn next(&mut self) -> Option<Ranked> {
        if self.ready.is_empty() && !self.remaining.is_empty() {
            self.refill();
        }
        self.ready.pop()
    }
}
