//! One placement's turn: from the targets that would do, to shares.

mod candidates;
mod contest;
mod describe;
mod everywhere;
mod overflow;
mod terms;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use berth_placement_api::{DivisionMode, Resources, Timestamp};

use self::candidates::CandidateSet;
use self::terms::Terms;
use crate::room::Rooms;
use crate::{
    Context, Freed, Reason, Rejection, Request, Scheduler, Score, Share, Sieve, Slot, TargetSet,
};

/// A placement whose turn has begun. Each question is answered against the fleet as it stands.
#[derive(Debug)]
pub struct Turn<'a> {
    scheduler: &'a Scheduler,
    context: Context<'a>,
    sieve: Sieve,
    /// The candidates, once a survey has found them. Wording a refusal asks for them several times.
    surveyed: OnceLock<TargetSet>,
}

/// Where a placement should be, and what could change that.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Choice {
    /// Its shares, sorted by slot.
    pub shares: Vec<Share>,
    /// Why a placement that goes everywhere is missing from some target.
    pub shortfall: Option<Reason>,
    /// Whether it would take another target if one came.
    pub can_grow: bool,
    /// Whether more room on some target could change it.
    pub wants_room: bool,
    /// Whether the search ran out of steps, so that deciding again may give a better set.
    pub provisional: bool,
}

/// The verdict on every visible target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survey {
    /// The candidates.
    pub candidates: TargetSet,
    /// The others, each under its first reason.
    pub rejected: Vec<Rejected>,
    /// The incumbents that were held, under each reason for which a newcomer would be rejected.
    pub held: Vec<Rejected>,
}

/// Targets that were rejected for one reason.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rejected {
    /// The reason.
    pub reason: Rejection,
    /// The index in [`Surroundings::rules`](crate::Surroundings::rules) of the rule, if it was one.
    pub rule: Option<usize>,
    /// The targets.
    pub targets: TargetSet,
}

impl<'a> Turn<'a> {
    pub(crate) fn new(scheduler: &'a Scheduler, context: Context<'a>) -> Self {
        let sieve = Sieve::run(scheduler, &context, false);
        Self { scheduler, context, sieve, surveyed: OnceLock::new() }
    }

    /// The targets that would be candidates if they had the room.
    pub fn eligible(&self) -> &TargetSet {
        &self.sieve.candidates
    }

    /// Whether some incumbent stays where a newcomer would be rejected.
    pub fn holds_any(&self) -> bool {
        !self.sieve.held.is_empty()
    }

    /// When an incumbent's hold next runs out.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.sieve.deadline
    }

    /// Decides the placement.
    ///
    /// # Errors
    /// If there is no valid set.
    pub fn decide(&self) -> Result<Choice, Reason> {
        // Nodes are costly to check, so a first try checks only those of the best few.
        let Context { fleet, request } = self.context;
        let hopeful = request.mode() != DivisionMode::Everywhere
            && request.surroundings.allowance.is_empty()
            && fleet.index.listing_nodes.intersects(self.eligible());
        let first_try = || CandidateSet::new(self, None, true).decide().ok();
        hopeful.then(first_try).flatten().map_or_else(|| self.field(None).decide(), Ok)
    }

    /// Decides the placement as if this much more were free.
    ///
    /// # Errors
    /// If there is no valid set even so.
    pub fn decide_with(&self, freed: &Freed) -> Result<Choice, Reason> {
        self.field(Some(freed)).decide()
    }

    /// Whether there would be a valid set if this much more were free.
    pub fn is_feasible_with(&self, freed: &Freed) -> bool {
        let field = self.field(Some(freed));
        field.choose(&Terms::of(&field)).is_ok()
    }

    /// The first of the smallest valid sets, if this much more were free.
    pub fn smallest_set_with(&self, freed: &Freed) -> Option<TargetSet> {
        let field = self.field(Some(freed));
        let chosen = field.choose(&Terms::of(&field).smallest()).ok()?;
        Some(chosen.members.iter().map(|(ranked, _)| ranked.slot()).collect())
    }

    /// What a smallest valid set would hold in all, if there were no quota. For a placement that goes
    /// everywhere, that is every candidate.
    pub fn least_total(&self) -> Option<Resources> {
        let (field, request) = (self.field(None), &self.context.request);
        let shares = if request.demand.replicas == 0 {
            field.idle_shares()
        } else if request.mode() == DivisionMode::Everywhere {
            field.candidates.iter().map(|slot| field.share(slot, request.demand.replicas)).collect()
        } else {
            let terms = Terms { with_quota: false, ..Terms::of(&field).smallest() };
            field.shares(&field.choose(&terms).ok()?, terms.replicas).0
        };
        let mut total = Resources::default();
        shares.iter().for_each(|share: &Share| total.add(&share.resources, 1));
        Some(total)
    }

    /// Whether an eligible target would have room enough to be a candidate if this much more were free.
    pub fn has_room_with(&self, slot: Slot, freed: &Freed) -> bool {
        Rooms::new(self.context, Some(freed)).room(slot) >= Some(self.context.request.need())
    }

    /// Decides as if the incumbents that are not held were newcomers. `None` leaves it to [`decide`](Self::decide).
    pub fn rebalance(&self) -> Option<Choice> {
        let request = self.context.request;
        // These would lose their targets, and gain none for it.
        if request.pinned
            || request.demand.replicas == 0
            || request.mode() == DivisionMode::Everywhere
        {
            return None;
        }
        let held = request.shares.iter().filter(|share| self.sieve.held.contains(share.slot));
        let shares: Vec<Share> = held.cloned().collect();
        self.scheduler
            .turn(self.context.fleet, Request { shares: &shares, ..request })
            .decide()
            .ok()
    }

    /// Whether it has a share in another tier than the first.
    pub fn has_fallen_back(&self) -> bool {
        self.context.request.shares.iter().any(|share| self.tier(share.slot) > Some(0))
    }

    /// Decides as if the incumbents of its last tier were newcomers, if that moves replicas to an earlier one.
    pub fn failback(&self) -> Option<Choice> {
        let request = self.context.request;
        let last = request.shares.iter().filter_map(|share| self.tier(share.slot)).max()?;
        if request.pinned || last == 0 {
            return None;
        }
        let is_late = |share: &&Share| self.tier(share.slot) >= Some(last);
        let stays = |share: &&Share| !is_late(share) || self.sieve.held.contains(share.slot);
        let shares: Vec<Share> = request.shares.iter().filter(stays).cloned().collect();
        let turn = self.scheduler.turn(self.context.fleet, Request { shares: &shares, ..request });
        let choice = turn.decide().ok()?;
        let count = |shares: &[Share], late: bool| -> u64 {
            let counted = shares.iter().filter(|share| is_late(share) == late);
            counted.map(|share| u64::from(share.replicas)).sum()
        };
        let (old, new) = (request.shares, &choice.shares);
        (count(new, true) < count(old, true) && count(new, false) > count(old, false))
            .then_some(choice)
    }

    fn tier(&self, slot: Slot) -> Option<usize> {
        self.sieve.tiers.iter().position(|tier| tier.contains(slot))
    }

    /// For a placement with no valid set: the shares with its minimums waived and its replicas
    /// lowered as little as possible, if they put more replicas on Ready targets than it has there.
    pub fn make_do(&self) -> Option<Vec<Share>> {
        let shares = self.field(None).make_do()?;
        let fleet = self.context.fleet;
        // Nobody knows that its replicas have stopped, so they are no reason to move.
        let is_in_doubt = |slot| fleet.target(slot).is_some_and(|it| it.is_in_doubt());
        let on_ready = |shares: &[Share]| -> u64 {
            let ready =
                shares.iter().filter(|share| fleet.is_ready(share.slot) || is_in_doubt(share.slot));
            ready.map(|share| u64::from(share.replicas)).sum()
        };
        (on_ready(&shares) > on_ready(self.context.request.shares)).then_some(shares)
    }

    /// The verdict on every visible target.
    pub fn survey(&self) -> Survey {
        let sieve = Sieve::run(self.scheduler, &self.context, true);
        let (mut candidates, [mut rejected, held]) =
            (sieve.candidates, sieve.trace.unwrap_or_default());
        let rooms = Rooms::new(self.context, None);
        for reason in [Rejection::InsufficientResources, Rejection::NoNodeFits] {
            let mut targets = candidates.clone();
            match reason {
                Rejection::NoNodeFits => rooms.narrow_by_nodes(&mut candidates),
                _ => rooms.narrow_by_totals(&mut candidates, self.context.request.need()),
            }
            targets.subtract(&candidates);
            if !targets.is_empty() {
                rejected.push(Rejected { reason, rule: None, targets });
            }
        }
        self.surveyed.get_or_init(|| candidates.clone());
        Survey { candidates, rejected, held }
    }

    /// The candidates in rank order, each with its score and the replicas that it has room for.
    pub fn ranked(&self) -> Vec<(Slot, Score, u32)> {
        let field = self.field(None);
        let slots = field.sorted().into_iter().map(|ranked| ranked.slot());
        slots.map(|slot| (slot, field.scoring.score(slot), field.room(slot))).collect()
    }

    fn field<'f>(&'f self, freed: Option<&'f Freed>) -> CandidateSet<'f> {
        CandidateSet::new(self, freed, false)
    }
}
