//! Which targets get a new revision next.
//!
//! One cluster gets it first, and must stay Ready for the soak time. Waves follow, for as long as every cluster that
//! has it stays Ready. What is known of the revision is kept in the decision, so it outlasts the cluster that showed it.

use std::sync::Arc;
use std::time::Duration;

use berth_placement_api::{
    HoldReason, IntOrString, PlacementKey, RolloutProgress, RolloutState, Timestamp,
    WorkloadPlacementSpec,
};
use berth_scheduler_core::Fleet;

use super::legs::Leg;
use super::{Health, Running, after};
use crate::HeldBack;

const DEFAULT_PERCENT: usize = 25;

/// How a target fares on its old revision, in the order in which they get the new one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fitness {
    /// It has nothing to lose, so it waits for no wave.
    Broken,
    /// The last rollout stopped at it.
    Stuck,
    Well,
    /// It is unhealthy for a reason of its own, so it could prove nothing.
    Unwell,
}

/// Whether a target gets the new revision now, and as what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admission {
    Wait,
    /// The rollout stops while it is not Ready.
    OnTrial,
    /// It was unhealthy before, so it does not hold the revision back.
    Excused,
}

impl Leg<'_> {
    /// The member's answer for the revision that it has, at whatever count.
    fn report(&self) -> Option<&Running> {
        let report = if self.is_silent { self.seen.last() } else { self.seen.running() };
        report.filter(|it| Some(&it.revision) == self.stage.revision.as_ref())
    }

    fn is_well(&self) -> bool {
        self.report().is_some_and(Running::is_well)
    }

    /// Whether it is unhealthy, and not just starting.
    fn is_stuck(&self, now: Timestamp) -> bool {
        self.report().is_some_and(|it| !it.is_well())
            && self.seen.starting_until.is_none_or(|until| until <= now)
    }

    /// Whether it shows that its revision is bad. Pods that find no node say nothing of that.
    fn has_failed(&self, now: Timestamp) -> bool {
        self.report().is_some_and(|it| {
            let is_failing = matches!(it.health, Health::Failing | Health::Failed);
            it.unschedulable == 0 && (is_failing || (self.goal.is_none() && self.is_stuck(now)))
        })
    }

    fn fitness(&self, has_replicas: bool, now: Timestamp) -> Fitness {
        match self.report() {
            _ if self.stage.replicas == 0 && self.wanted() > Some(0) => Fitness::Broken,
            Some(it) if it.is_well() => Fitness::Well,
            Some(it) if it.health == Health::Failing => Fitness::Broken,
            Some(it) if has_replicas && it.given > 0 && it.ready == 0 => Fitness::Broken,
            _ if self.stage.on_trial => Fitness::Stuck,
            _ if self.stage.was_unhealthy || self.is_stuck(now) => Fitness::Unwell,
            _ => Fitness::Well,
        }
    }
}

/// The rollout of one placement's current revision, during one visit.
pub(super) struct Rollout<'a> {
    fleet: &'a Fleet,
    spec: &'a WorkloadPlacementSpec,
    revision: &'a Arc<str>,
    now: Timestamp,
    soak: Duration,
    /// `None` until the first wave has been given out.
    state: Option<RolloutState>,
    failed_on: Option<String>,
    /// When the soak that is under way ends.
    pub(super) soaks_until: Option<Timestamp>,
    /// Whether a reachable cluster was on trial when the visit began.
    had_trial: bool,
}

impl<'a> Rollout<'a> {
    pub(super) fn new(
        (fleet, now): (&'a Fleet, Timestamp),
        (spec, revision): (&'a WorkloadPlacementSpec, &'a Arc<str>),
        default_soak: Duration,
        stored: Option<&RolloutProgress>,
    ) -> Self {
        let stored = stored.filter(|it| *it.revision == **revision);
        let seconds = spec.rollout.as_ref().and_then(|it| it.soak_seconds);
        Self {
            fleet,
            spec,
            revision,
            now,
            soak: seconds.map_or(default_soak, |it| Duration::from_secs(it.unsigned_abs())),
            state: stored.map(|it| it.state),
            failed_on: stored.and_then(|it| it.failed_on.clone()),
            soaks_until: None,
            had_trial: false,
        }
    }

    fn has_it(&self, leg: &Leg<'_>) -> bool {
        leg.stage.revision.as_ref() == Some(self.revision) && !leg.stage.is_retained()
    }

    /// Whether a target runs an earlier revision.
    pub(super) fn is_behind(&self, leg: &Leg<'_>) -> bool {
        leg.stage.revision.as_ref().is_some_and(|it| it != self.revision)
            && !leg.stage.is_retained()
    }

    /// Whether there is an earlier revision to protect. An unreachable cluster does not keep a finished rollout open.
    pub(super) fn is_under_way(&self, legs: &[Leg<'_>]) -> bool {
        let is_undecided = matches!(self.state, Some(RolloutState::Started | RolloutState::Failed));
        legs.iter().any(|leg| self.is_behind(leg) && (is_undecided || !leg.is_silent))
    }

    pub(super) fn has_failed(&self) -> bool {
        self.state == Some(RolloutState::Failed)
    }

    /// Whether a target's replicas are too new for older ones to stop on their account.
    pub(super) fn is_unproven_on(&self, leg: &Leg<'_>) -> bool {
        self.has_it(leg) && self.state != Some(RolloutState::Proven)
    }

    /// Takes an operator's word that the revision is good. What is unhealthy now no longer counts against it.
    pub(super) fn acknowledge(&mut self, legs: &mut [Leg<'_>]) {
        (self.state, self.failed_on) = (Some(RolloutState::Proven), None);
        for leg in legs.iter_mut().filter(|leg| self.has_it(leg) && !leg.is_well()) {
            (leg.stage.on_trial, leg.stage.was_unhealthy) = (false, true);
        }
    }

    /// Draws the conclusions from what the targets that have the revision report.
    pub(super) fn judge(&mut self, legs: &mut [Leg<'_>]) {
        for leg in legs.iter_mut().filter(|leg| leg.stage.was_unhealthy && leg.is_well()) {
            (leg.stage.on_trial, leg.stage.was_unhealthy) = (true, false);
        }
        let updated: Vec<&Leg<'_>> = legs.iter().filter(|leg| self.has_it(leg)).collect();
        let on_trial = || updated.iter().filter(|leg| leg.stage.on_trial);
        self.had_trial = on_trial().any(|leg| !leg.is_silent);
        if self.state.is_none() && on_trial().next().is_some() {
            self.state = Some(RolloutState::Started);
        }
        let failed = on_trial().filter(|leg| leg.has_failed(self.now));
        if let Some(target) = failed.map(|leg| self.fleet.key(leg.slot)).min() {
            self.state = Some(RolloutState::Failed);
            self.failed_on.get_or_insert_with(|| target.to_string());
            return;
        }
        if self.state == Some(RolloutState::Proven) {
            return;
        }
        // Only the cluster on which it failed can show that it has recovered.
        let witnesses = updated.iter().filter(|leg| {
            self.failed_on.as_ref().is_none_or(|it| *it == self.fleet.key(leg.slot).to_string())
        });
        self.soaks_until = witnesses.filter_map(|leg| self.soaked_at(leg)).min();
        if self.soaks_until.take_if(|until| *until <= self.now).is_some() {
            (self.state, self.failed_on) = (Some(RolloutState::Proven), None);
        }
    }

    /// When a target will have been Ready for the soak time, if it is Ready.
    fn soaked_at(&self, leg: &Leg<'_>) -> Option<Timestamp> {
        let since = leg.seen.well_since.filter(|_| leg.is_well() && !leg.is_silent)?;
        if self.soak.is_zero() {
            return Some(self.now);
        }
        // Nobody saw how it fared while its cluster was unreachable.
        let reachable_since = self.fleet.target(leg.slot).and_then(|it| it.ready_changed_at());
        Some(after(reachable_since.map_or(since, |it| it.min(self.now).max(since)), self.soak))
    }

    /// Says of each target whether it gets the revision now, if it is behind.
    pub(super) fn next_wave(&self, legs: &[Leg<'_>], has_replicas: bool) -> Vec<Admission> {
        let mut wave = vec![Admission::Wait; legs.len()];
        if self.has_failed() {
            return wave;
        }
        let order_by = self.spec.rollout.as_ref().and_then(|rollout| rollout.order_by.as_deref());
        // A silent target could not pass its trial, and would stop the rollout for no fault of that.
        let due = legs.iter().enumerate().filter(|(_, leg)| {
            self.is_behind(leg)
                && !leg.is_silent
                && leg
                    .deliverable()
                    .is_some_and(|(_, it)| it.revision.as_ref() == Some(self.revision))
        });
        let due = due.map(|(index, leg)| {
            let label = order_by.and_then(|key| self.fleet.label(leg.slot, key));
            let number = label.and_then(|label| label.parse::<u64>().ok());
            let rank =
                (label.is_none(), number.is_none(), number, label, self.fleet.position(leg.slot));
            (leg.fitness(has_replicas, self.now), rank, index)
        });
        let mut due: Vec<_> = due.collect();
        due.sort_unstable();

        let mut left = self.wave_size(legs);
        for (fitness, _, index) in due {
            // One that the last revision broke must prove this one, or each bad revision would break another cluster.
            let is_excused = match fitness {
                Fitness::Broken => !legs[index].stage.on_trial,
                Fitness::Unwell => self.state.is_some(),
                Fitness::Stuck | Fitness::Well => false,
            };
            if fitness == Fitness::Broken || left > 0 {
                wave[index] = if is_excused { Admission::Excused } else { Admission::OnTrial };
                left = left.saturating_sub(usize::from(fitness != Fitness::Broken || !is_excused));
            }
        }
        wave
    }

    fn wave_size(&self, legs: &[Leg<'_>]) -> usize {
        let staying = || legs.iter().filter(|leg| leg.goal.is_some());
        let is_waiting =
            staying().any(|leg| self.has_it(leg) && leg.stage.on_trial && !leg.is_well());
        let percent = match self.spec.rollout.as_ref().and_then(|it| it.max_unavailable.as_ref()) {
            _ if self.state.is_none() => return 1,
            _ if self.state != Some(RolloutState::Proven) || is_waiting => return 0,
            Some(IntOrString::Int(count)) => return count.unsigned_abs().max(1) as usize,
            Some(IntOrString::String(text)) => {
                text.trim_end_matches('%').parse().unwrap_or(DEFAULT_PERCENT)
            }
            None => DEFAULT_PERCENT,
        };
        (staying().count() * percent / 100).max(1)
    }

    /// Takes what the targets have been given in this visit. Returns what the decision is to remember, and what is held back.
    pub(super) fn conclude(
        mut self,
        key: &PlacementKey,
        legs: &mut [Leg<'_>],
    ) -> (Option<RolloutProgress>, Option<HeldBack>) {
        let has_trial = legs.iter().any(|leg| self.has_it(leg) && leg.stage.on_trial);
        match self.state {
            None if has_trial => self.state = Some(RolloutState::Started),
            // The first cluster was taken away with nothing against the revision, so another takes its place.
            Some(RolloutState::Started) if !has_trial && self.had_trial => self.state = None,
            _ => {}
        }
        if !self.is_under_way(legs) {
            // Nothing waits for the last wave, so its end needs no write.
            for leg in legs {
                (leg.stage.on_trial, leg.stage.was_unhealthy) = (false, false);
            }
            return (None, None);
        }
        let Some(state) = self.state else { return (None, None) };
        let (revision, anyway) = (self.revision, "roll it out anyway");
        let hold = match (&self.failed_on, self.soaks_until) {
            _ if state == RolloutState::Proven => None,
            (Some(target), _) => {
                let what = format_args!(
                    "Revision {revision} failed on {target}, and reaches no other cluster until it recovers there or is replaced"
                );
                Some(HeldBack::of_placement(HoldReason::RevisionFailed, key, what, anyway))
            }
            (None, Some(_)) => {
                let what = format_args!(
                    "Revision {revision} must stay Ready on its first cluster for {} s",
                    self.soak.as_secs()
                );
                Some(HeldBack::of_placement(HoldReason::Soaking, key, what, "go on at once"))
            }
            (None, None)
                if legs
                    .iter()
                    .any(|leg| self.has_it(leg) && leg.stage.on_trial && !leg.is_silent) =>
            {
                None
            }
            (None, None) => {
                let what = format_args!(
                    "The first cluster to get revision {revision} was lost before it had proven that revision"
                );
                Some(HeldBack::of_placement(HoldReason::RevisionUnproven, key, what, anyway))
            }
        };
        let mut progress = RolloutProgress::default();
        (progress.revision, progress.state, progress.failed_on) =
            (revision.to_string(), state, self.failed_on);
        (Some(progress), hold)
    }
}
