//! What each target of one placement may run next.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_manifests::Application;
use berth_placement_api::{HoldReason, Resources, WorkloadPlacementSpec};
use berth_scheduler_core::{Share, Slot, share_size};

use super::books::{lacking, least};
use super::completion::retained_until;
use super::course::Course;
use super::rollout::{Admission, Rollout};
use super::{Cause, Haste, Movement, Running, Seen};
use crate::holds::acknowledged_reason;
use crate::ledger::{Detail, Record, Run, Stage};
use crate::{Access, Id, Planner};

/// One placement on its way from what is stored to what is wanted.
pub(super) struct Journey<'a> {
    pub(super) planner: &'a Planner,
    pub(super) movement: &'a Movement,
    pub(super) id: Id,
    pub(super) stored: &'a Record,
    pub(super) legs: Vec<Leg<'a>>,
    /// `None` unless the placement has manifests that can be rendered.
    pub(super) rollout: Option<Rollout<'a>>,
}

/// The same on one target.
pub(super) struct Leg<'a> {
    pub(super) slot: Slot,
    uid: Option<String>,
    pub(super) goal: Option<(&'a Share, &'a Detail)>,
    /// Whether the next decision reserves the goal.
    is_reserved: bool,
    /// It starts as stored, and ends as it is to be stored.
    pub(super) stage: Stage,
    /// What the books count for it.
    booked: Resources,
    pub(super) seen: &'a Seen,
    pub(super) is_silent: bool,
    pub(super) wait: Option<Cause>,
}

impl<'a> Leg<'a> {
    /// Its goal, if that is something to deliver and has its room reserved.
    pub(super) fn deliverable(&self) -> Option<(&'a Share, &'a Detail)> {
        self.goal.filter(|(_, detail)| self.is_reserved && detail.revision.is_some())
    }

    /// The replicas that it is to be given in the end, unless that is nothing at all.
    pub(super) fn wanted(&self) -> Option<u32> {
        self.goal.filter(|(_, detail)| detail.revision.is_some()).map(|(share, _)| share.replicas)
    }

    /// Lowers its replicas, or with `None` takes all away. The room stays taken.
    pub(super) fn cut_to(&mut self, replicas: Option<u32>) {
        let stage = &mut self.stage;
        match replicas {
            _ if stage.withdrawn => {}
            None if stage.revision.is_none() => *stage = Stage::default(),
            None => {
                let (resources, preempted) = (stage.resources.clone(), stage.preempted);
                *stage = Stage { resources, preempted, withdrawn: true, ..Stage::default() };
            }
            Some(fewer) if fewer < stage.replicas => {
                (stage.sized_for, stage.replicas) = (stage.sized_for.max(stage.replicas), fewer);
            }
            Some(_) => {}
        }
    }
}

impl<'a> Journey<'a> {
    /// Starts from the stored record. The next one has those shares of the wanted one that can be reserved.
    pub(super) fn new(
        planner: &'a Planner,
        movement: &'a Movement,
        id: Id,
        [stored, next, wanted]: [&'a Record; 3],
    ) -> Self {
        let mut runs: BTreeMap<Slot, Option<Run>> = wanted.slots().map(|it| (it, None)).collect();
        runs.extend(stored.runs().into_iter().map(|run| (run.target, Some(run))));
        let legs = runs.into_iter().map(|(slot, run)| {
            let booked = run.as_ref().map(|run| run.stage.resources.clone()).unwrap_or_default();
            let run = run.filter(|run| !planner.is_lost(slot, run.uid.as_ref()));
            let (uid, stage) = run.map(|run| (run.uid, run.stage)).unwrap_or_default();
            let goal = wanted.part(slot);
            let is_lost =
                goal.is_some_and(|(share, detail)| planner.has_lost_target(share, detail));
            let is_reserved = !is_lost && goal.is_some() && goal == next.part(slot);
            let unreserved = if is_lost { Cause::TargetGone } else { Cause::Promised };
            Leg {
                slot,
                uid,
                goal,
                is_reserved,
                stage,
                booked,
                seen: movement.track(id).seen.get(&slot).map_or(Seen::UNKNOWN, Box::as_ref),
                is_silent: !planner.fleet().is_ready(slot),
                wait: (goal.is_some() && !is_reserved).then_some(unreserved),
            }
        });
        Self { planner, movement, id, stored, legs: legs.collect(), rollout: None }
    }

    pub(super) fn spec(&self) -> Option<&'a WorkloadPlacementSpec> {
        self.planner.entries[self.id].object().map(|placement| &placement.spec)
    }

    /// What can be rendered now.
    pub(super) fn application(&self) -> Option<&'a Application> {
        let entry = &self.planner.entries[self.id];
        entry.class().and(entry.application())
    }

    /// Takes everything away at once.
    pub(super) fn abandon(&mut self) {
        self.legs.iter_mut().for_each(|leg| leg.cut_to(None));
        self.clear_absent(|_| true);
    }

    /// Goes as far as is safe now.
    pub(super) fn travel(&mut self) {
        let is_suspended = self.spec().is_some_and(|spec| spec.suspend);
        self.make_haste(is_suspended);
        self.retain_ended_jobs();
        self.judge_revision();
        if is_suspended {
            self.stand_still();
        } else if self.planner.ledger.record(self.id).notes().completed.is_some() {
            let running = self.legs.iter_mut().filter(|leg| !leg.stage.is_retained());
            running.for_each(|leg| leg.cut_to(None));
            self.clear_absent(|_| true);
        } else {
            // What is not there starts afresh, so it gives way if its room has gone.
            self.clear_absent(|_| true);
            self.hand_over();
            self.deliver_all();
        }
        self.overlap();
        let mut legs = std::mem::take(&mut self.legs);
        legs.iter_mut().for_each(|leg| self.release(leg));
        self.legs = legs;
    }

    /// Frees the capacity of Jobs that have ended, and leaves them on their member until their time is up.
    fn retain_ended_jobs(&mut self) {
        let (planner, application) = (self.planner, self.application());
        let runs = planner.ledger.record(self.id).history().jobs.as_ref();
        for leg in self.legs.iter_mut().filter(|leg| leg.stage.revision.is_some()) {
            let target = planner.fleet().key(leg.slot);
            let ended = runs.and_then(|runs| retained_until(runs, application, target));
            let is_draining = planner.fleet().target(leg.slot).is_some_and(|it| it.spec.draining);
            // One that took on more completions after it had ended is running, even if it has lost them again.
            let has_ended =
                leg.stage.is_retained() || leg.seen.last().is_some_and(Running::has_ended);
            match ended.filter(|_| has_ended && leg.goal.is_none()) {
                Some(until) if planner.now < until && !is_draining => {
                    let Stage { replicas, revision, apis, .. } = std::mem::take(&mut leg.stage);
                    leg.stage =
                        Stage { replicas, revision, apis, until: Some(until), ..Stage::default() };
                    leg.wait = Some(Cause::Retained);
                }
                Some(_) => {
                    leg.stage.resources = Resources::default();
                    leg.cut_to(None);
                }
                None if leg.stage.is_retained() && leg.goal.is_none() => leg.cut_to(None),
                None => {}
            }
        }
    }

    /// Finds out what is known of the current revision. Jobs serve nobody, so they need no rollout.
    fn judge_revision(&mut self) {
        let application = self.application().filter(|it| !it.runs_to_completion);
        let Some(current) = self.spec().zip(application.and_then(|it| it.revision.as_ref())) else {
            return;
        };
        let (planner, stored) = (self.planner, self.stored.history());
        let mut rollout = Rollout::new(
            (planner.fleet(), planner.now),
            current,
            self.movement.pacing.soak,
            stored.rollout.as_ref(),
        );
        let acknowledged = planner.ledger.record(self.id).history().acknowledged.as_ref();
        let reason = acknowledged
            .filter(|&it| Some(it) != stored.acknowledged.as_ref())
            .and_then(|it| acknowledged_reason(it));
        let is_for_it = stored.rollout.as_ref().is_some_and(|it| *it.revision == **current.1);
        if is_for_it
            && matches!(
                reason,
                Some(
                    HoldReason::RevisionFailed | HoldReason::RevisionUnproven | HoldReason::Soaking
                )
            )
        {
            rollout.acknowledge(&mut self.legs);
        }
        if rollout.is_under_way(&self.legs) {
            rollout.judge(&mut self.legs);
        }
        self.rollout = Some(rollout);
    }

    fn deliver_all(&mut self) {
        let mut legs = std::mem::take(&mut self.legs);
        let has_replicas =
            self.application().is_some_and(|it| !it.demand.replica.requests.is_empty());
        let rollout = self.rollout.as_ref().filter(|it| it.is_under_way(&legs));
        let usual = if self.application().is_some_and(|it| it.runs_to_completion) {
            Admission::Excused
        } else {
            Admission::Wait
        };
        let wave =
            rollout.map_or_else(|| vec![usual; legs.len()], |it| it.next_wave(&legs, has_replicas));
        for (leg, admission) in legs.iter_mut().zip(wave) {
            let is_new = leg.stage.revision.is_none() && leg.deliverable().is_some();
            if is_new && rollout.is_some_and(Rollout::has_failed) {
                leg.wait = Some(Cause::RevisionFailed);
                continue;
            }
            self.deliver(leg, admission);
            leg.stage.on_trial |= is_new && rollout.is_some() && leg.stage.revision.is_some();
        }
        self.legs = legs;
    }

    fn clear_absent(&mut self, may: impl Fn(&Leg<'_>) -> bool) {
        for leg in &mut self.legs {
            let was_delivered = leg.stage.revision.is_some() || leg.stage.withdrawn;
            if was_delivered && leg.seen.is_absent() && may(leg) {
                leg.stage = Stage::default();
            }
        }
    }

    /// Takes away what waits for no replacement.
    fn make_haste(&mut self, is_suspended: bool) {
        let (planner, haste) = (self.planner, &self.movement.track(self.id).haste);
        let tenant = &planner.entries[self.id].key().workspace;
        for leg in &mut self.legs {
            let provider = &planner.fleet().key(leg.slot).workspace;
            let is_denied = planner.workspaces.access(tenant, provider) == Access::Denied;
            let left = match haste.get(&leg.slot) {
                _ if is_denied => None,
                Some(Haste::Expelled) => None,
                Some(&Haste::Preempted(left)) => Some(left),
                // It was suspended when it was preempted, or has been cut already.
                None if leg.stage.preempted => {
                    Some(self.stored.share(leg.slot).map_or(0, |share| share.replicas))
                }
                None => continue,
            };
            let Some(left) = left.map(|left| left.max(leg.wanted().unwrap_or(0))) else {
                leg.cut_to(None);
                continue;
            };
            let is_delivered = leg.stage.revision.is_some();
            leg.stage.preempted |= is_delivered && leg.stage.replicas > left;
            if !is_suspended || !is_delivered {
                leg.cut_to(leg.wanted().map(|_| left).or((left > 0).then_some(left)));
            }
        }
    }

    fn stand_still(&mut self) {
        self.clear_absent(|leg| {
            leg.goal.is_none_or(|(share, detail)| leg.stage != Stage::of(share, detail))
        });
        for leg in &mut self.legs {
            let given = leg.stage.revision.as_ref().map(|it| (it, leg.stage.replicas));
            let wanted =
                leg.goal.and_then(|(share, it)| Some((it.revision.as_ref()?, share.replicas)));
            if given != wanted {
                leg.wait = leg.wait.or(Some(Cause::Suspended));
            }
        }
    }

    /// Whether a leg may take this much. What it takes already needs no room.
    fn has_room(&self, leg: &Leg<'_>, needed: &Resources) -> bool {
        let none = Resources::default();
        let total = self.movement.books.on(leg.slot).map_or(&none, |claim| &claim.occupied);
        needed.fits_in(&leg.stage.resources)
            || lacking(self.planner.fleet(), leg.slot, [total, &leg.booked, needed])
                .all(|name| needed.get(name) <= leg.stage.resources.get(name))
    }

    /// What so many replicas of the current revision need.
    fn size_today(&self, slot: Slot, replicas: u32) -> Option<Resources> {
        Some(share_size(self.planner.fleet(), &self.application()?.demand, slot, replicas))
    }

    /// Gives a target its share if there is room, but a new revision only in its wave.
    fn deliver(&self, leg: &mut Leg<'_>, admission: Admission) {
        let Some((share, detail)) = leg.deliverable() else { return };
        let nothing = Stage::default();
        let old = if leg.stage.is_retained() { &nothing } else { &leg.stage };
        let grows = old.revision.is_none() || share.replicas > old.replicas;
        if grows && self.movement.track(self.id).barred.contains(&leg.slot) {
            leg.wait = Some(Cause::Barred);
            return;
        }
        // No rule can judge a target that is not known, and a share of no replicas would fit it.
        if grows && self.planner.fleet().target(leg.slot).is_none() {
            leg.wait = Some(Cause::Room);
            return;
        }
        let is_outdated = old.revision.is_some() && old.revision != detail.revision;
        let mut new = if is_outdated && admission == Admission::Wait {
            leg.wait = leg.wait.or(Some(Cause::Rollout));
            let covered = old.replicas.max(old.sized_for);
            if share.replicas <= old.replicas || covered == 0 {
                return;
            }
            // The old revision's pods are no longer known, but their base does not grow with them.
            let resources = scaled(&old.resources, share.replicas.max(covered), covered);
            Stage { replicas: share.replicas, resources, ..old.clone() }
        } else if old.revision.is_some() && !is_outdated {
            let (replicas, apis) = (share.replicas.max(old.replicas), detail.apis.clone());
            Stage { replicas, apis, resources: share.resources.clone(), ..old.clone() }
        } else {
            let mut new = Stage::of(share, detail);
            if is_outdated && old.replicas > share.replicas {
                new.replicas = old.replicas;
                new.resources = self.size_today(leg.slot, old.replicas).unwrap_or(new.resources);
            }
            let mixed = is_outdated || old.withdrawn;
            let [on_trial, was_unhealthy] =
                [Admission::OnTrial, Admission::Excused].map(|it| is_outdated && admission == it);
            Stage { mixed, on_trial, was_unhealthy, preempted: old.preempted, ..new }
        };
        if self.has_room(leg, &new.resources) {
            new.resources.raise_to(&old.resources);
            if new.revision != old.revision && is_outdated {
                self.reserve_surge(leg, &mut new);
            }
            leg.stage = new;
        } else {
            leg.wait = Some(Cause::Room);
        }
    }

    /// Adds the extra pods of a rolling update, if there is room.
    ///
    /// Without room the revision goes out all the same, since it may restart no pod. If one then finds no node, the share moves.
    fn reserve_surge(&self, leg: &Leg<'_>, new: &mut Stage) {
        let Some(application) = self.application().filter(|it| !it.surge.is_empty()) else {
            return;
        };
        let mut peak = self.size_today(leg.slot, new.replicas).unwrap_or_default();
        // What it holds for an unfinished update has the surge in it already.
        if !leg.stage.mixed {
            peak.raise_to(&leg.stage.resources);
        }
        peak.add(&application.surge.resources(new.replicas), 1);
        if self.has_room(leg, &peak) {
            new.resources.raise_to(&peak);
        }
    }

    /// Frees the room that a target has reported to be free.
    fn release(&self, leg: &mut Leg<'_>) {
        let stage = &leg.stage;
        let is_down = leg.seen.answer_to(stage).is_some_and(|it| {
            it.present <= it.given && (!stage.mixed || it.is_well() || it.present == 0)
        });
        if !is_down || stage.is_retained() {
            return;
        }
        let own = leg.goal.filter(|(share, detail)| {
            (share.replicas, &detail.revision) == (stage.replicas, &stage.revision)
        });
        let size = if let Some((share, _)) = own {
            Some(share.resources.clone())
        } else if self.application().is_some_and(|it| it.revision == stage.revision) {
            self.size_today(leg.slot, stage.replicas)
        } else if stage.preempted && stage.sized_for > stage.replicas {
            // The preemptor must not wait for a rollout, so this is reckoned as preemption does.
            let mut size = scaled(&stage.resources, stage.replicas, stage.sized_for);
            size.raise_to(&self.size_today(leg.slot, stage.replicas).unwrap_or_default());
            Some(size)
        } else {
            None
        };
        if let Some(size) = size {
            let stage = &mut leg.stage;
            stage.resources = least(&stage.resources, &size);
            (stage.sized_for, stage.mixed) = (0, false);
            // A suspended victim has not been cut yet.
            stage.preempted &= leg.wait == Some(Cause::Suspended);
        }
    }

    /// Adds to the next record what differs from its shares.
    pub(super) fn finish(mut self, mut next: Record) -> Course {
        let soaks_until = self.rollout.as_ref().and_then(|it| it.soaks_until);
        let (progress, held_back) = match self.rollout.take() {
            Some(rollout) => rollout.conclude(self.planner.entries[self.id].key(), &mut self.legs),
            // What is known of a revision outlasts an edit that makes the placement invalid for a while.
            None if self.application().is_none() && self.spec().is_some() => {
                (self.stored.history().rollout.clone(), None)
            }
            None => {
                self.legs
                    .iter_mut()
                    .for_each(|leg| (leg.stage.on_trial, leg.stage.was_unhealthy) = (false, false));
                (None, None)
            }
        };
        let (mut transit, mut waits, mut lingers) = (Vec::new(), Vec::new(), Vec::new());
        let kept = self.legs.iter().filter(|leg| leg.wait == Some(Cause::Replacement));
        let doubts =
            kept.filter_map(|leg| leg.seen.starting_until.filter(|&it| it > self.planner.now));
        let alarm = self
            .legs
            .iter()
            .filter_map(|leg| leg.stage.until)
            .chain(doubts)
            .chain(soaks_until)
            .min();
        for Leg { slot, mut uid, goal, mut stage, wait, .. } in self.legs {
            let mut settled = Stage::default();
            if let Some((share, detail)) = next.part(slot) {
                uid.clone_from(&detail.target_uid);
                settled = Stage::of(share, detail);
                let is_given =
                    (stage.replicas, &stage.revision) == (share.replicas, &detail.revision);
                if is_given && stage.resources == share.resources {
                    (stage.sized_for, stage.mixed, stage.preempted) = (0, false, false);
                }
            }
            let stopping = stage.withdrawn.then_some(Cause::Stopping);
            waits.extend(wait.or(stopping).map(|cause| (slot, cause)));
            let is_within = |(share, _): (&Share, _)| stage.resources.fits_in(&share.resources);
            if stage != Stage::default() && !goal.is_some_and(is_within) {
                lingers.push(slot);
            }
            if stage != settled {
                transit.push(Run { target: slot, uid, stage });
            }
        }
        next.edit_notes(|notes| (notes.transit, notes.history.rollout) = (transit, progress));
        Course {
            record: Some(Arc::new(next)),
            waits,
            lingers,
            contested: Vec::new(),
            alarm,
            held_back,
        }
    }
}

/// Each amount times a fraction, rounded up.
fn scaled(resources: &Resources, times: u32, over: u32) -> Resources {
    let scale = |amount: i64| {
        let product = u128::from(amount.unsigned_abs()) * u128::from(times);
        product.div_ceil(over.max(1).into()).try_into().unwrap_or(i64::MAX)
    };
    resources.iter().map(|(name, amount)| (name, scale(amount))).collect()
}
