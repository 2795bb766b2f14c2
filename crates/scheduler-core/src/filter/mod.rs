//! Which targets would do if they had the room.

mod rows;

use berth_placement_api::Timestamp;

use crate::{Context, Rejected, Rejection, Scheduler, TargetSet};

/// Rejects targets, a whole set at a time.
///
/// A placement is decided again when it or a target changes. So a verdict must rest on those two
/// objects alone, and not on what others have reserved.
pub trait Filter: Send + Sync {
    /// Tells the sieve which of its [`candidates`](Sieve::candidates) will not do.
    fn filter(&self, context: &Context<'_>, sieve: &mut Sieve);
}

/// The targets that are still in the running, as the filters go by.
#[derive(Clone, Debug)]
pub struct Sieve {
    pub(crate) candidates: TargetSet,
    /// Incumbents that stay where a newcomer would be rejected. They get no more replicas.
    pub(crate) held: TargetSet,
    /// The candidates of each tier, if the placement has tiers.
    pub(crate) tiers: Vec<TargetSet>,
    /// When the next hold ends.
    pub(crate) deadline: Option<Timestamp>,
    /// Who was rejected and why, and who was held. It is kept only when somebody asks.
    pub(crate) trace: Option<[Vec<Rejected>; 2]>,
    holdable: TargetSet,
    pinned: bool,
    reason: Rejection,
    rule: Option<usize>,
}

impl Sieve {
    pub(crate) fn run(scheduler: &Scheduler, context: &Context<'_>, traced: bool) -> Self {
        let request = &context.request;
        // A held share cannot grow, and a divided placement leaves no chosen target empty.
        let least = if request.mode().divides() { request.need() } else { 0 };
        let holdable = request.shares.iter().filter(|share| share.replicas >= least);
        let mut sieve = Self {
            candidates: request.surroundings.visible.and(context.fleet.all()),
            held: TargetSet::default(),
            tiers: Vec::new(),
            deadline: None,
            trace: traced.then(Default::default),
            holdable: holdable.map(|share| share.slot).collect(),
            pinned: request.pinned,
            reason: Rejection::NotPermitted,
            rule: None,
        };
        sieve.reject_newcomers(&request.surroundings.unconfirmed);
        for (reason, row) in &rows::BUILT_IN {
            if traced {
                sieve.reason = reason.clone();
            }
            row.filter(context, &mut sieve);
        }
        for (name, filter) in &scheduler.filters {
            if traced {
                sieve.reason = Rejection::Custom(name.clone());
            }
            filter.filter(context, &mut sieve);
        }
        sieve
    }

    /// The targets that no filter has rejected so far.
    pub fn candidates(&self) -> &TargetSet {
        &self.candidates
    }

    /// Rejects these targets. The placement leaves those that it is on, unless it is pinned.
    #[inline]
    pub fn reject(&mut self, targets: &TargetSet) {
        self.reject_but_hold(targets, TargetSet::EMPTY);
    }

    /// Rejects these targets, except that what already runs on them stays.
    #[inline]
    pub fn reject_newcomers(&mut self, targets: &TargetSet) {
        self.reject_but_hold(targets, targets);
    }

    fn keep_only(&mut self, targets: &TargetSet) {
        self.reject(&self.candidates.without(targets));
    }

    /// Rejects the candidates that `narrow` takes out of a set.
    fn keep(&mut self, narrow: impl FnOnce(&mut TargetSet)) {
        if self.is_plain() {
            return narrow(&mut self.candidates);
        }
        let mut kept = self.candidates.clone();
        narrow(&mut kept);
        self.keep_only(&kept);
    }

    /// Rejects `targets`, except for the incumbents among them that are in `holding`.
    #[inline]
    fn reject_but_hold(&mut self, targets: &TargetSet, holding: &TargetSet) {
        // Most filters reject nothing.
        if !targets.words().is_empty() {
            self.sort_out(targets, holding);
        }
    }

    /// Whether a rejection only takes targets out.
    fn is_plain(&self) -> bool {
        self.trace.is_none() && self.holdable.words().is_empty()
    }

    fn sort_out(&mut self, targets: &TargetSet, holding: &TargetSet) {
        if self.trace.is_none() && !self.holdable.intersects(targets) {
            return self.candidates.subtract(targets);
        }
        let mut rejected = self.candidates.and(targets);
        let mut held = rejected.and(&self.holdable);
        if !self.pinned {
            held.intersect_with(holding);
        }
        rejected.subtract(&held);
        self.held.union_with(&held);
        self.candidates.subtract(&rejected);
        for (list, targets) in self.trace.iter_mut().flatten().zip([rejected, held]) {
            if !targets.is_empty() {
                list.push(Rejected { reason: self.reason.clone(), rule: self.rule, targets });
            }
        }
    }

    /// Whether a hold of so many seconds from `start` still lasts. A missing start is long ago.
    fn still_holds(&mut self, start: Option<Timestamp>, seconds: i64, now: Timestamp) -> bool {
        let Some(start) = start.filter(|_| seconds > 0) else { return false };
        let end = start.checked_add(std::time::Duration::from_secs(seconds.unsigned_abs()));
        let end = end.unwrap_or(Timestamp::MAX);
        if now < end {
            self.deadline = Some(self.deadline.map_or(end, |earlier| earlier.min(end)));
        }
        now < end
    }
}

pub(crate) use self::rows::{Tolerance, tolerance};
