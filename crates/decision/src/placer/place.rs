//! The first pure step: where everything should be.

use std::sync::Arc;

use berth_placement_api::matching::{labels_of, selects};
use berth_placement_api::names::REBALANCE_ANNOTATION;
use berth_placement_api::{DivisionMode, Timestamp};
use berth_scheduler_core::{
    Choice, Reason, Request, Share, Slot, Surroundings, TargetSet, Turn, share_size,
};

use super::queue::WakeEvent;
use super::{Failback, List, Notice, QueueingHints, TargetPresence, TurnAdjustment, TurnResult};
use crate::ledger::Record;
use crate::policy::eviction_budget::{self, EvictionBudget};
use crate::preempt::Eviction;
use crate::{Access, Id, Placer, jobs, warm};

/// With news from more targets than this, deciding again is cheaper than looking at each.
const NEWS_WORTH_READING: usize = 16;

/// How much work one call may do. It is counted in turns and never in time, so runs repeat exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget(pub(crate) usize);

impl Budget {
    /// Runs to the end.
    pub const UNLIMITED: Self = Self(usize::MAX);

    /// Stops after so many placements have had a turn.
    ///
    /// A [paced](crate::Builder::paced) Planner also hands out at most so many changes, and stops
    /// early once it has done a fixed amount of work on rules.
    pub fn steps(turns: usize) -> Self {
        Self(turns)
    }
}

/// How far placing has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The turns that this call gave.
    pub taken: usize,
    /// The turns that are due. More may follow from them.
    pub due: usize,
}

/// What pacing adds to a turn. The default is nothing.
#[derive(Default)]
pub(crate) struct PacingInput<'a> {
    /// What it loses counts against these.
    pub(crate) eviction_budgets: &'a [EvictionBudget],
    /// How far it was from failing back, if it may at all.
    pub(crate) failback: Option<Failback>,
    /// Whether its last victims have yet to leave, so that it may preempt no more.
    pub(crate) awaits_victims: bool,
}

/// How a turn ends.
struct TurnOutcome {
    /// `None` keeps what it holds.
    shares: Option<Vec<Share>>,
    turn_result: TurnResult,
    queueing_hints: QueueingHints,
    evictions: Vec<Eviction>,
    /// Whether another turn could give something else, once this one has changed the shares.
    provisional: bool,
}

impl TurnOutcome {
    fn waiting(reason: Reason, shares: Option<Vec<Share>>) -> Self {
        let queueing_hints = QueueingHints { room: true, targets: true, load: false };
        Self {
            shares,
            turn_result: TurnResult::Short(reason),
            queueing_hints,
            evictions: Vec::new(),
            provisional: true,
        }
    }

    fn of(choice: Choice, evictions: Vec<Eviction>) -> Self {
        Self {
            turn_result: choice.shortfall.map_or(TurnResult::Scheduled, TurnResult::Short),
            queueing_hints: QueueingHints {
                room: choice.wants_room,
                targets: choice.can_grow,
                load: false,
            },
            provisional: choice.provisional || choice.shortfall.is_some() || !evictions.is_empty(),
            shares: Some(choice.shares),
            evictions,
        }
    }
}

impl Placer {
    pub(crate) fn place(&mut self, now: Timestamp, budget: Budget) -> Progress {
        self.prepare(now);
        self.give_turns(budget, |placer, id| {
            placer.take_turn(id, &PacingInput::default());
            true
        })
    }

    /// Works out what follows from the changes since the last turns.
    pub(crate) fn prepare(&mut self, now: Timestamp) {
        (self.now, self.has_placed) = (now, true);
        self.resolve_all();
        self.queue.wake_overdue(now, &self.entries);
        self.check_shares();
    }

    /// Has `take_turn` called for those that are due, for as long as it returns true.
    pub(crate) fn give_turns(
        &mut self,
        budget: Budget,
        mut take_turn: impl FnMut(&mut Self, Id) -> bool,
    ) -> Progress {
        let (mut taken, mut goes_on) = (0_usize, true);
        while taken < budget.0 && goes_on {
            if taken.is_multiple_of(warm::AT_ONCE) {
                warm::upcoming(self);
            }
            let Some((id, news)) = self.queue.next(&self.entries) else { break };
            let news = news.filter(|news| news.len() <= NEWS_WORTH_READING).map(<[Slot]>::to_vec);
            if news.is_some_and(|news| !self.is_concerned(id, &news)) {
                self.queue.keep_waiting(id);
            } else {
                goes_on = take_turn(self, id);
            }
            taken += 1;
        }
        self.verdicts.forget_load(&mut self.ledger.touched);
        let due = self.queue.due();
        if due == 0 {
            self.queue.finish_run();
        }
        Progress { taken, due }
    }

    /// Whether news from these targets could matter to a placement.
    fn is_concerned(&self, id: Id, news: &[Slot]) -> bool {
        let (entry, record) = (&self.entries[id], self.ledger.record(id));
        let selector = entry.object().and_then(|it| it.spec.cluster_selector.as_ref());
        let could_use = |slot: Slot| {
            let provider = &self.fleet().key(slot).workspace;
            self.fleet().target(slot).is_some_and(|target| {
                selector.is_none_or(|selector| selects(selector, labels_of(&target.metadata)))
                    && self.workspaces.access(&entry.key().workspace, provider) == Access::Allowed
            })
        };
        // One that is missing from a target is whole again once it no longer belongs there.
        let is_missing = self.queue.state(id).turn_result != TurnResult::Scheduled
            && entry.object().is_some_and(|it| it.spec.division.mode == DivisionMode::Everywhere);
        is_missing
            || self.queue.state(id).turn_result == TurnResult::Short(Reason::DataElsewhere)
            || news.iter().any(|&slot| record.share(slot).is_some() || could_use(slot))
            || self.ledger.quotas.headroom(entry.key(), record).next().is_some()
    }

    /// Why a placement is left as it is without a turn.
    pub(crate) fn reason_to_skip(&self, id: Id) -> Option<TurnResult> {
        let (entry, record) = (&self.entries[id], self.ledger.record(id));
        if entry.object().is_none() {
            return Some(TurnResult::Undecided);
        }
        let is_unknown = |slot: Slot| {
            matches!(
                self.target_presence[slot.index()],
                TargetPresence::Unseen | TargetPresence::Unreadable
            )
        };
        let reason = if entry.class().is_none() {
            Reason::Invalid
        } else if record.notes().completed.is_some()
            && entry.application().is_some_and(|it| {
                it.revision == record.notes().completed
                    || record
                        .history()
                        .jobs
                        .as_ref()
                        .is_some_and(|runs| jobs::have_all_ended(runs, it))
            })
        {
            return Some(TurnResult::Completed);
        } else if record.parts().any(|(share, detail)| self.has_lost_target(share, detail)) {
            Reason::PinnedTargetGone
        } else if record.slots().any(is_unknown) {
            Reason::TargetUnknown
        } else {
            return None;
        };
        Some(TurnResult::Short(reason))
    }

    /// What the other objects mean for a placement whose shares are lifted, and what its rules read.
    pub(crate) fn surroundings(&mut self, id: Id) -> (Surroundings, QueueingHints) {
        let (entry, fleet, record) =
            (&self.entries[id], self.ledger.fleet(), self.ledger.record(id));
        let tenant = &entry.key().workspace;
        let mut surroundings = Surroundings::seeing(self.workspaces.usable(fleet, tenant));
        for slot in record.slots() {
            if self.workspaces.access(tenant, &fleet.key(slot).workspace) == Access::Unknown {
                surroundings.visible.insert(slot);
                surroundings.unconfirmed.insert(slot);
            }
        }
        if let Some(scope) = entry.object().and_then(|it| it.spec.workspaces.as_ref()) {
            self.workspaces.narrow(fleet, &mut surroundings.visible, scope);
        }
        if let Some(placement) = entry.object().filter(|_| self.trust.is_required()) {
            let distrust = self.trust.lacking(fleet, &self.policies, tenant, &placement.spec);
            (surroundings.untrusted, surroundings.revoked) = (distrust.untrusted, distrust.revoked);
        }
        for limit in self.ledger.quotas.headroom(entry.key(), record) {
            match surroundings.allowance.iter_mut().find(|(name, _)| name == limit.resource) {
                Some((_, most)) => *most = limit.left.min(*most),
                None => surroundings.allowance.push((limit.resource.clone(), limit.left)),
            }
        }
        match self.amendment(id, &mut surroundings.visible) {
            Some(amendment) => drop(self.amendments.insert(id, amendment)),
            None if self.amendments.is_empty() => {}
            None => drop(self.amendments.remove(&id)),
        }
        let reads = self.add_rules(id, &mut surroundings);
        self.add_affinity(id, &mut surroundings);
        (surroundings, reads)
    }

    #[inline]
    fn amendment(&self, id: Id, visible: &mut TargetSet) -> Option<TurnAdjustment> {
        let (entry, record) = (&self.entries[id], self.ledger.record(id));
        let runs = record.history().jobs.as_ref();
        if runs.is_none() && self.volumes.is_empty() {
            return None;
        }
        let (placement, application) = (entry.object()?, entry.application()?);
        let runs = runs
            .filter(|runs| application.runs_to_completion && jobs::are_current(runs, application));
        let remainder = runs.and_then(|runs| {
            TurnAdjustment::remainder(
                (placement, application),
                runs,
                record.shares.len(),
                self.fleet(),
                visible,
            )
        });
        let follows_data = application.pinned
            && record.shares.is_empty()
            && placement.spec.division.mode != DivisionMode::Everywhere;
        if remainder.is_some() || !follows_data {
            return remainder;
        }
        TurnAdjustment::follow_data(
            &placement.spec,
            self.volumes.sites(self.fleet(), entry.key(), &application.data_holders),
        )
    }

    /// Whether a placement is to follow its data to a target that would reject it.
    ///
    /// A member can report any volume, so that never lets a placement past a selector or a rule.
    pub(crate) fn is_cut_off_from_data(&self, id: Id, turn: &Turn<'_>) -> bool {
        let amendment = self.amendments.get(&id);
        amendment.is_some_and(|it| {
            it.data_sites().any(|slot| turn.holds_any() || !turn.eligible().contains(slot))
        })
    }

    /// The turn of a placement that is valid and whose shares are lifted.
    pub(crate) fn turn<'a>(&'a self, id: Id, surroundings: &'a Surroundings) -> Option<Turn<'a>> {
        let (entry, record) = (&self.entries[id], self.ledger.record(id));
        let (placement, application) = (entry.object()?, entry.application()?);
        let mut request =
            Request::new(entry.key(), placement, &application.demand, surroundings, self.now);
        (request.apis, request.shares) = (&application.apis, &record.shares);
        (request.pinned, request.cluster_scoped) = (application.pinned, application.cluster_scoped);
        request.singleton = application.singleton;
        request.delivers = application.revision.is_some();
        request.room_limits = &record.room_limits;
        if !self.amendments.is_empty() {
            self.amendments.get(&id).inspect(|amendment| amendment.apply(&mut request));
        }
        Some(self.scheduler.turn(self.fleet(), request))
    }

    /// The value of a placement's annotation that asks to rebalance it, unless that has been done.
    pub(super) fn asks_to_rebalance(&self, id: Id) -> Option<&String> {
        let annotations = self.entries[id].object()?.metadata.annotations.as_ref()?;
        let done = self.ledger.record(id).notes().rebalanced.as_ref();
        annotations.get(REBALANCE_ANNOTATION).filter(|&value| Some(value) != done)
    }

    /// Decides a placement, unless its rules run out of fuel. If it did, returns how far that is from failing back.
    pub(crate) fn take_turn(&mut self, id: Id, terms: &PacingInput<'_>) -> Option<Failback> {
        // Reading its decision back gives it another turn.
        if self.entries[id].is_in_doubt() {
            return None;
        }
        let rebalance = std::mem::take(&mut self.queue.state_mut(id).rebalance);
        if let Some(turn_result) = self.reason_to_skip(id) {
            self.queue.conclude(id, turn_result, QueueingHints::default(), None);
            return None;
        }
        self.ledger.lift(id);
        let (surroundings, reads) = self.surroundings(id);
        let turn = self.turn(id, &surroundings).filter(|_| !self.verdicts.is_exhausted());
        let Some(turn) = turn else {
            self.queue.state_mut(id).rebalance = rebalance;
            self.ledger.end_lift(id, None);
            return None;
        };
        let (failback, back) = self.consider_failback(id, &turn, terms.failback);
        let mut turn_outcome = match back {
            Some(choice) => TurnOutcome::of(choice, Vec::new()),
            None => self.rule(id, &turn, rebalance || self.asks_to_rebalance(id).is_some(), terms),
        };
        let replenished = terms
            .eviction_budgets
            .iter()
            .filter_map(|eviction_budget| eviction_budget.replenished_at);
        let deadline = replenished.chain(turn.deadline()).chain(failback.deadline()).min();
        self.queue.state_mut(id).is_held = turn.holds_any();
        self.counters.turns += 1;

        let old = self.ledger.record(id).clone();
        let mut moves =
            turn_outcome.shares.as_ref().is_some_and(|shares| !old.holds_the_same(shares));
        if moves && self.queue.count_move(id) {
            (turn_outcome, moves) = (TurnOutcome::waiting(Reason::Unstable, None), false);
        }
        let mut new = self.next_record(
            id,
            turn_outcome.shares,
            moves && turn_outcome.turn_result == TurnResult::Scheduled,
        );
        new.iter_mut()
            .for_each(|new| eviction_budget::count_losses(self, new, terms.eviction_budgets));
        self.ledger.end_lift(id, new.map(Arc::new));
        // The victims' decisions are handed out before their preemptor's.
        self.evict(id, turn_outcome.evictions);
        self.wake_on_events(id, &old);

        let mut queueing_hints = turn_outcome.queueing_hints;
        if queueing_hints != QueueingHints::default() {
            queueing_hints.room |= reads.room;
            queueing_hints.load |= reads.load;
        }
        if let Failback::Impossible | Failback::Possible { .. } = failback {
            let load = queueing_hints.load || reads.load || failback != Failback::Impossible;
            queueing_hints = QueueingHints { room: true, targets: true, load };
        }
        self.queue.conclude(id, turn_outcome.turn_result, queueing_hints, deadline);
        if moves && (turn_outcome.provisional || failback != Failback::Unwanted) {
            self.queue.wake(id, &self.entries);
        }
        tracing::trace!(placement = %self.entries[id].key(), turn_result = ?turn_outcome.turn_result, moves, "took a turn");
        Some(failback)
    }

    fn rule(
        &self,
        id: Id,
        turn: &Turn<'_>,
        rebalance: bool,
        terms: &PacingInput<'_>,
    ) -> TurnOutcome {
        if !self.amendments.is_empty() && self.is_cut_off_from_data(id, turn) {
            return TurnOutcome::waiting(Reason::DataElsewhere, None);
        }
        let mut decided =
            rebalance.then(|| turn.rebalance()).flatten().map_or_else(|| turn.decide(), Ok);
        if let Some(choice) =
            decided.as_mut().ok().filter(|it| self.would_only_reshuffle_jobs(id, &it.shares))
        {
            choice.shares.clone_from(&self.ledger.record(id).shares);
        }
        if !decided.as_ref().is_ok_and(|choice| choice.shortfall.is_none())
            && !terms.awaits_victims
            && let Some((choice, evictions)) = self.preempt(id, turn)
        {
            return TurnOutcome::of(choice, evictions);
        }
        match decided {
            Ok(choice) => TurnOutcome::of(choice, Vec::new()),
            Err(reason) => {
                let came_with_shares = !self.ledger.record(id).shares.is_empty()
                    || self.queue.state(id).unassigned_in_cycle == self.queue.run();
                TurnOutcome::waiting(reason, came_with_shares.then(|| turn.make_do()).flatten())
            }
        }
    }

    /// Whether new shares would only spread a divided Job's replicas otherwise. Its completions could not follow them.
    #[inline]
    fn would_only_reshuffle_jobs(&self, id: Id, new: &[Share]) -> bool {
        let (record, fleet) = (self.ledger.record(id), self.fleet());
        let Some((runs, application)) =
            record.history().jobs.as_ref().zip(self.entries[id].application())
        else {
            return false;
        };
        let total = |shares: &[Share]| shares.iter().map(|it| u64::from(it.replicas)).sum::<u64>();
        runs.shares.iter().any(|it| it.completions.is_some())
            && application.scaled.as_ref().is_some_and(|it| it.kind == "Job")
            && record.room_limits.is_empty()
            && total(new) == total(&record.shares)
            && record.shares.iter().all(|old| {
                new.binary_search_by_key(&old.slot, |it| it.slot).is_ok()
                    && old.resources
                        == share_size(fleet, &application.demand, old.slot, old.replicas)
            })
    }

    fn evict(&mut self, preemptor: Id, mut evictions: Vec<Eviction>) {
        evictions.sort_by_key(|eviction| (eviction.victim, eviction.slot));
        for losses in evictions.chunk_by(|a, b| a.victim == b.victim) {
            let (victim, old) = (losses[0].victim, self.ledger.record(losses[0].victim));
            let mut new = old.with_parts(old.parts().filter_map(|(share, detail)| {
                match losses.binary_search_by_key(&share.slot, |loss| loss.slot) {
                    Ok(index) => Some((losses[index].left.clone()?, detail.clone())),
                    Err(_) => Some((share.clone(), detail.clone())),
                }
            }));
            let run = self.queue.run();
            if std::mem::replace(&mut self.queue.state_mut(victim).displaced_in, run) != run {
                new.preempted_by.clear();
            }
            new.preempted_by.push(self.entries[preemptor].key().clone());
            new.preempted_by.sort();
            new.preempted_by.dedup();
            tracing::debug!(victim = %self.entries[victim].key(), by = %self.entries[preemptor].key(), "preempted");
            self.counters.preemptions += 1;
            for Eviction { slot, left, .. } in losses {
                let left = left.as_ref().map_or(0, |share| share.replicas);
                self.notify(Notice::Preempted { victim, slot: *slot, left });
            }
            self.commit(victim, Arc::new(new));
            self.queue.wake(victim, &self.entries);
        }
    }

    /// Replaces a placement's record, and wakes those to whom that matters.
    pub(crate) fn commit(&mut self, id: Id, new: Arc<Record>) {
        let old = self.ledger.record(id).clone();
        self.ledger.replace(id, new);
        self.queue.add(List::Unwritten, id);
        self.wake_on_events(id, &old);
    }

    fn wake_on_events(&mut self, id: Id, old: &Arc<Record>) {
        let Self { queue, entries, ledger, .. } = self;
        let new = ledger.record(id);
        if Arc::ptr_eq(old, new) {
            return;
        }
        queue.add(List::Unwritten, id);
        for share in &old.shares {
            if new.share(share.slot).is_none_or(|now| !share.resources.fits_in(&now.resources)) {
                queue.announce(WakeEvent::Room, share.slot, entries);
            }
        }
        if !old.holds_the_same(&new.shares) {
            old.slots()
                .chain(new.slots())
                .for_each(|slot| queue.announce(WakeEvent::Load, slot, entries));
        }
        if new.shares.is_empty() && !old.shares.is_empty() {
            queue.state_mut(id).unassigned_in_cycle = queue.run();
        }
        if !old.slots().eq(new.slots()) {
            self.wake_peers(id);
        }
    }
}
