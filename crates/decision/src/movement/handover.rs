//! Make before break: which old replicas may stop.

use berth_placement_api::Timestamp;
use berth_placement_api::names::FORCE_DRAIN_ANNOTATION;
use berth_scheduler_core::{Fleet, Slot};

use super::legs::{Journey, Leg};
use super::replace::is_replacing;
use super::{Cause, after};
use crate::ledger::Stage;

fn is_forced(fleet: &Fleet, slot: Slot) -> bool {
    let annotations = fleet.target(slot).and_then(|target| target.metadata.annotations.as_ref());
    let value = annotations.and_then(|all| all.get(FORCE_DRAIN_ANNOTATION));
    fleet.target(slot).is_some_and(|it| it.spec.draining)
        && value.is_some_and(|value| value == "true")
}

impl Leg<'_> {
    /// The replicas that may be serving.
    fn perhaps_ready(&self, now: Timestamp) -> u32 {
        if self.seen.starting_until.is_some_and(|until| now < until) {
            return self.stage.replicas;
        }
        let report = if self.is_silent { self.seen.last() } else { self.seen.running() };
        report.map_or(u32::MAX, super::Running::serving).min(self.stage.replicas)
    }

    /// The replicas that others may stop for.
    fn surely_ready(&self, trusts_silent: bool) -> u32 {
        let report = match (self.is_silent, trusts_silent) {
            (false, _) => self.seen.running(),
            (true, true) => self.seen.last(),
            (true, false) => None,
        };
        let given = self.stage.revision.as_ref().map_or(0, |_| self.stage.replicas);
        report.map_or(0, super::Running::serving).min(given)
    }

    fn has_surplus(&self) -> bool {
        self.stage.revision.is_some()
            && !self.stage.is_retained()
            && self.wanted().is_none_or(|it| self.stage.replicas > it)
    }
}

impl Journey<'_> {
    fn divides(&self) -> bool {
        self.spec().is_some_and(|spec| spec.division.mode.divides())
    }

    /// The replicas that should be ready on all targets together, even if it is short of room for them.
    fn wanted_in_all(&self) -> u64 {
        let runs = self.planner.ledger.record(self.id).history().jobs.as_ref();
        let has_ended_shares = runs.is_some_and(|it| it.ended_shares().next().is_some());
        let asked = self
            .application()
            .filter(|_| !has_ended_shares)
            .map_or(0, |it| u64::from(it.demand.replicas));
        let constraints = self.spec().and_then(|spec| spec.constraints.as_ref());
        let fewest = constraints.and_then(|it| it.min_clusters).filter(|_| !self.divides());
        let held =
            self.legs.iter().filter_map(|leg| leg.goal).map(|(it, _)| u64::from(it.replicas));
        held.sum::<u64>().max(asked * u64::from(fewest.map_or(1, i32::unsigned_abs)))
    }

    /// Whether a divided placement only asks for fewer replicas, with no move under way.
    fn is_scaled_down(&self) -> bool {
        let was = |slot| self.stored.share(slot).map_or(0, |share| share.replicas);
        let before: u64 = self.stored.shares.iter().map(|share| u64::from(share.replicas)).sum();
        self.divides()
            && self.application().is_some()
            && self.wanted_in_all() < before
            && self.legs.iter().all(|leg| {
                let goal = leg.goal.map_or(0, |(share, _)| share.replicas);
                goal.max(leg.stage.replicas) <= was(leg.slot)
            })
    }

    /// Stops the surplus replicas that are not needed to keep as many ready as are wanted, in a move and in a scale-down alike.
    pub(super) fn hand_over(&mut self) {
        if !self.legs.iter().any(Leg::has_surplus) {
            return;
        }
        let (fleet, divides) = (self.planner.fleet(), self.divides());
        let now = self.planner.now;
        let only_decides = self.application().is_some_and(|it| it.revision.is_none());
        // A share that never fails over must not hold up the others for as long as its target is silent.
        let trusts_silent =
            self.spec().zip(self.application()).is_some_and(|(spec, it)| !it.fails_over(spec));
        let in_place =
            |leg: &Leg<'_>| leg.surely_ready(trusts_silent).min(leg.wanted().unwrap_or(0));
        let ready: u64 = self.legs.iter().map(|leg| u64::from(in_place(leg))).sum();
        let mut missing = self.wanted_in_all().saturating_sub(ready);
        // A revision that has only just become Ready may yet crash, so no earlier one stops for it.
        let rollout = self.rollout.as_ref();
        let too_new =
            self.legs.iter().filter(|leg| rollout.is_some_and(|it| it.is_unproven_on(leg)));
        let proven = ready - too_new.map(|leg| u64::from(in_place(leg))).sum::<u64>();
        let mut missing_proven = self.wanted_in_all().saturating_sub(proven);
        let replacement = self.planner.ledger.record(self.id).history().replacement.as_ref();
        // Its turn may be about to add a share for one that it has lost, or must wait until it is valid.
        if self.application().is_none() || self.planner.agenda.is_due(self.id) {
            (missing, missing_proven) = (u64::MAX, u64::MAX);
        }

        let mut old: Vec<&mut Leg<'_>> =
            self.legs.iter_mut().filter(|it| it.has_surplus()).collect();
        old.sort_by_key(|leg| (leg.surely_ready(false) == 0, fleet.position(leg.slot)));
        for leg in old {
            let (wanted, floor) = (leg.wanted(), leg.wanted().unwrap_or(0));
            let need_not_wait = only_decides || is_forced(fleet, leg.slot);
            // Unready replicas that are being replaced may recover sooner than their replacements start.
            let is_replaced = is_replacing(replacement, fleet.key(leg.slot));
            let serving = if is_replaced { leg.stage.replicas } else { leg.perhaps_ready(now) };
            let spare = if need_not_wait { 0 } else { serving.saturating_sub(floor) };
            let is_behind = rollout.is_some_and(|it| it.is_behind(leg));
            let lacking = if is_behind { missing_proven } else { missing };
            let mut kept = spare.min(lacking.try_into().unwrap_or(u32::MAX));
            if kept == 0 {
                leg.cut_to(wanted);
                continue;
            }
            if !divides && wanted.is_none() {
                kept = leg.stage.replicas;
            }
            let sure = leg.surely_ready(false).saturating_sub(floor).min(kept);
            missing = missing.saturating_sub(sure.into());
            if is_behind {
                missing_proven = missing_proven.saturating_sub(sure.into());
            }
            leg.cut_to(Some(floor + kept));
            leg.wait = leg.wait.or(Some(Cause::Replacement));
        }
    }

    /// For a placement that only decides, nobody reports. So a target that it leaves is listed for a while.
    pub(super) fn overlap(&mut self) {
        let is_listed = |leg: &Leg<'_>| leg.stage.revision.is_none() && !leg.stage.withdrawn;
        let (fleet, now, is_plain) =
            (self.planner.fleet(), self.planner.now, self.is_scaled_down());
        for leg in self.legs.iter_mut().filter(|leg| is_listed(leg)) {
            match leg.goal {
                Some((share, detail)) if detail.revision.is_none() && leg.wait.is_none() => {
                    leg.stage = Stage::of(share, detail);
                }
                Some(_) if leg.stage.until.is_none() => {}
                _ if leg.stage.replicas == 0 || is_plain || is_forced(fleet, leg.slot) => {
                    leg.stage = Stage::default();
                }
                _ => {
                    let overlap = self.movement.pacing.overlap;
                    let until = *leg.stage.until.get_or_insert(after(now, overlap));
                    if until <= now || overlap.is_zero() {
                        leg.stage = Stage::default();
                    } else {
                        leg.wait = leg.wait.or(Some(Cause::Overlap));
                    }
                }
            }
        }
    }
}
