//! The keys by which candidates are ordered.

use std::cmp::Reverse;

use berth_placement_api::matching::PREFER_NO_SCHEDULE;

use super::formula::Formula;
use super::scoring::{Scoring, Zones};
use crate::filter::{Tolerance, tolerance};
use crate::fleet::{Capacity, NameOrder};
use crate::{Context, Slot, TargetSet};

/// A candidate. The derived order is the rank order, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ranked {
    pub(crate) newcomer: bool,
    pub(crate) tier: u32,
    has: Reverse<u32>,
    softly_tainted: bool,
    pub(super) merit: Merit,
    slot: Slot,
}

impl Ranked {
    pub(crate) fn slot(&self) -> Slot {
        self.slot
    }

    /// The replicas that the placement has there now.
    pub(crate) fn has(&self) -> u32 {
        self.has.0
    }
}

/// The keys that need the columns, as one number. Lower is better, and no two targets tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Merit(u128);

impl Merit {
    /// The lead, the score, the replicas of others, and the position of the name.
    #[inline]
    fn new(keys: [u32; 4]) -> Self {
        Self(keys.into_iter().fold(0, |all, key| all << u32::BITS | u128::from(key)))
    }

    fn with_lead(self, lead: u32) -> Self {
        Self(self.0 << u32::BITS >> u32::BITS | Self::new([lead, 0, 0, 0]).0)
    }
}

/// What the fleet's own columns count in the lead, if there is one, and in the score.
pub(super) type Weights = (Option<[u32; 2]>, [u32; 2]);

/// A number that falls as a value rises.
#[inline]
fn descending(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_sign_negative() { bits } else { (u32::MAX >> 1) - bits }
}

/// All that the order of one placement's candidates depends on.
#[derive(Debug)]
pub(crate) struct Ranking<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) tiers: &'a [TargetSet],
    pub(super) softly_tainted: TargetSet,
    total: Formula<'a>,
    lead: Option<Formula<'a>>,
    pub(super) zones: Option<Zones<'a>>,
    capacity: &'a Capacity,
    names: &'a NameOrder,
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
            capacity: &fleet.capacity,
            names: fleet.names(),
        }
    }

    #[inline(always)]
    pub(super) fn merit(&self, slot: Slot) -> Merit {
        self.merit_at(self.first_key().at(slot), slot)
    }

    #[inline]
    pub(super) fn slot(&self, merit: Merit) -> Slot {
        self.names.slots[merit.0 as u32 as usize]
    }

    #[inline(always)]
    pub(super) fn ranked(&self, merit: Merit) -> Ranked {
        let slot = self.slot(merit);
        let share = self.context.request.share(slot);
        let tier = self.tiers.iter().position(|tier| tier.contains(slot));
        Ranked {
            newcomer: share.is_none(),
            tier: tier.unwrap_or(self.tiers.len()) as u32,
            has: Reverse(share.map_or(0, |share| share.replicas)),
            softly_tainted: self.softly_tainted.contains(slot),
            merit,
            slot,
        }
    }

    /// All these candidates, in rank order.
    pub(crate) fn sorted(&self, candidates: &TargetSet) -> Vec<Ranked> {
        self.sorted_after(candidates.iter(), &mut self.no_rounds())
    }

    pub(super) fn no_rounds(&self) -> Vec<u32> {
        self.zones.map_or_else(Vec::new, |zones| vec![0; zones.width()])
    }

    /// `rounds` counts, for each zone, the candidates that come before these.
    pub(super) fn sorted_after(
        &self,
        slots: impl Iterator<Item = Slot>,
        rounds: &mut [u32],
    ) -> Vec<Ranked> {
        let mut list: Vec<Ranked> = slots.map(|slot| self.ranked(self.merit(slot))).collect();
        list.sort_unstable();
        if let Some(zones) = self.zones {
            for ranked in &mut list {
                let round = &mut rounds[zones.of(ranked.slot())];
                (ranked.merit, *round) = (ranked.merit.with_lead(*round), *round + 1);
            }
            list.sort_unstable();
        }
        list
    }

    /// All that merits depend on besides the fleet, if they depend on no more.
    pub(super) fn weights(&self) -> Option<Weights> {
        let lead = match &self.lead {
            Some(lead) => Some(lead.weights_in(self.capacity)?),
            None => None,
        };
        Some((lead, self.total.weights_in(self.capacity)?))
    }

    /// The first of the keys that need the columns.
    pub(super) fn first_key(&self) -> &Formula<'a> {
        self.lead.as_ref().unwrap_or(&self.total)
    }

    /// The merit of a candidate whose [first key](Self::first_key) is known.
    #[inline(always)]
    pub(super) fn merit_at(&self, first_key: f32, slot: Slot) -> Merit {
        let (lead, score) = match self.lead {
            Some(_) => (descending(first_key), descending(self.total.at(slot))),
            None => (0, descending(first_key)),
        };
        // Past four billion replicas on one target, the name breaks the tie.
        let replicas_of_others = self.capacity.replicas(slot).try_into().unwrap_or(u32::MAX);
        Merit::new([lead, score, replicas_of_others, self.names.positions[slot.index()]])
    }

    /// The candidates of a class that are in its earliest round, in order.
    pub(super) fn next_round(
        &self,
        class: &TargetSet,
        zones: Zones<'_>,
        rounds: &mut [u32],
    ) -> Vec<Merit> {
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
        let zone = |&merit: &Merit| zones.of(self.slot(merit));
        let earliest = round.iter().map(|merit| rounds[zone(merit)]).min();
        round.retain(|merit| Some(rounds[zone(merit)]) == earliest);
        round.iter().for_each(|merit| rounds[zone(merit)] += 1);
        round.sort_unstable();
        round
    }
}
