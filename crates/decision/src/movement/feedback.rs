//! What the targets' reports change in where a placement should be.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_placement_api::{DivisionMode, Resources, Timestamp};
use berth_scheduler_core::{Share, Slot};

use super::books::{lacking, least};
use super::{Health, after};
use crate::planner::{List, Standing};
use crate::{Id, Planner};

impl Planner {
    /// Frees the shares of a placement whose Jobs have all finished, and says whether it did.
    pub(super) fn complete(&mut self, id: Id) -> bool {
        let (entry, record) = (&self.entries[id], self.ledger.record(id));
        let revision = entry.class().and(entry.application()).and_then(|it| it.revision.as_ref());
        let (Some(movement), Some(revision), Some(stored)) =
            (&self.movement, revision, &entry.stored)
        else {
            return false;
        };
        let is_done = |slot| {
            let report = movement.track(id).seen.get(&slot).and_then(|it| it.running());
            stored.share(slot).is_some()
                && report
                    .is_some_and(|it| it.health == Health::Completed && it.revision == *revision)
        };
        let is_missing_somewhere = self.agenda.state(id).standing != Standing::Scheduled
            && entry.object().is_some_and(|it| it.spec.division.mode == DivisionMode::Everywhere);
        if record.shares.is_empty()
            || is_missing_somewhere
            || stored.placement_uid != record.placement_uid
            || !record.slots().all(is_done)
        {
            return false;
        }
        let mut new = record.with_parts([]);
        new.edit_notes(|notes| notes.completed = Some(revision.clone()));
        self.commit(id, Arc::new(new));
        self.reconsider(id);
        true
    }

    /// Sets and ends a placement's room limits. Returns whether any changed, and when one next may.
    pub(super) fn limit_room(&mut self, id: Id) -> (bool, Option<Timestamp>) {
        let (record, now) = (self.ledger.record(id).clone(), self.now);
        let Some(movement) = &mut self.movement else { return (false, None) };
        let mut limits: BTreeMap<Slot, u32> = record.room_limits.iter().copied().collect();
        let mut ends: BTreeMap<Slot, Timestamp> =
            record.notes().limits_until.iter().copied().collect();
        for (slot, _) in ends.extract_if(.., |_, end| *end <= now) {
            limits.remove(&slot);
        }
        let mut alarms = Vec::new();
        for (&slot, seen) in &mut movement.tracks[id.index()].seen {
            let Some((share, report)) = record.share(slot).zip(seen.running()) else { continue };
            let runs = report.given.saturating_sub(report.unschedulable).max(report.ready);
            if report.unschedulable == 0 || runs >= share.replicas.min(report.given) {
                continue;
            }
            let due =
                after(*seen.stuck_since.get_or_insert(now), movement.pacing.unschedulable_after);
            if now < due {
                alarms.push(due);
            } else if limits.get(&slot).is_none_or(|&limit| runs < limit) {
                limits.insert(slot, runs);
                ends.insert(slot, after(now, movement.pacing.room_limit_for));
            }
        }
        let alarm = alarms.into_iter().chain(ends.values().copied().filter(|&end| end > now)).min();
        let (limits, ends): (Vec<_>, Vec<_>) =
            (limits.into_iter().collect(), ends.into_iter().collect());
        let has_changed = limits != record.room_limits;
        if has_changed || ends != record.notes().limits_until {
            let mut new = (*record).clone();
            new.room_limits = limits;
            new.edit_notes(|notes| notes.limits_until = ends);
            self.commit(id, Arc::new(new));
        }
        if has_changed {
            self.reconsider(id);
        }
        (has_changed, alarm)
    }

    /// Where more is promised or delivered than a target has, lets what is not there give way.
    ///
    /// A late write of an earlier leader can cause that, and so can a target that shrinks.
    pub(super) fn audit_targets(&mut self) {
        let Some(movement) = &mut self.movement else { return };
        for slot in std::mem::take(&mut movement.to_audit) {
            if self.fleet().target(slot).is_none() {
                continue;
            }
            if self.fleet().usages(slot).any(|(_, usage)| usage.free.is_some_and(|free| free < 0)) {
                self.take_back(vec![slot]);
                self.absent_from(slot).into_iter().for_each(|id| self.give_way(id, slot, None));
                for (id, delivered) in self.growing_on(slot) {
                    self.give_way(id, slot, Some(&delivered));
                }
            }
            let claim = self.movement.as_ref().and_then(|movement| movement.books.on(slot));
            let none = Resources::default();
            if claim.is_some_and(|it| {
                lacking(self.fleet(), slot, [&none, &none, &it.occupied]).next().is_some()
            }) {
                self.absent_from(slot)
                    .into_iter()
                    .for_each(|id| self.agenda.add(List::Unwritten, id));
            }
        }
    }

    /// The placements that hold a share on a target and have nothing there, the least important first.
    fn absent_from(&self, slot: Slot) -> Vec<Id> {
        let Some(movement) = &self.movement else { return Vec::new() };
        let mut ids = self.ledger.holders(slot).to_vec();
        ids.retain(|&id| {
            // What a placement that only decides runs there is somebody else's to know.
            self.ledger.record(id).part(slot).is_some_and(|(_, detail)| detail.revision.is_some())
                && self.entries[id].object().is_some()
                && self.entries[id].write.is_none()
                && movement.track(id).seen.get(&slot).is_some_and(|it| it.is_absent())
        });
        ids.sort_by_key(|&id| std::cmp::Reverse(&self.entries[id].order));
        ids
    }

    /// The shares on a target that have not been given all their replicas, cut to what they have. The least important are first.
    fn growing_on(&self, slot: Slot) -> Vec<(Id, Share)> {
        let delivered = |id: Id| {
            let (entry, (share, detail)) = (&self.entries[id], self.ledger.record(id).part(slot)?);
            let stored = entry.stored.as_ref().filter(|_| entry.write.is_none())?;
            let stage = stored.runs().into_iter().find(|run| run.target == slot)?.stage;
            let grows = (1..share.replicas).contains(&stage.replicas);
            (grows && stage.revision.is_some() && stage.revision == detail.revision).then(|| {
                let mut cut = share.clone();
                cut.replicas = stage.replicas;
                cut.resources = least(&stage.resources, &share.resources);
                (id, cut)
            })
        };
        let mut all: Vec<_> =
            self.ledger.holders(slot).iter().filter_map(|&id| delivered(id)).collect();
        all.sort_by_key(|&(id, _)| std::cmp::Reverse(&self.entries[id].order));
        all
    }

    /// Leaves a placement only so much of a share, if the target is still short of what that takes.
    fn give_way(&mut self, id: Id, slot: Slot, left: Option<&Share>) {
        let record = self.ledger.record(id);
        let is_short = |name| self.fleet().usage(slot, name).free.is_some_and(|free| free < 0);
        if record.share(slot).is_some_and(|it| it.resources.iter().any(|(name, _)| is_short(name)))
        {
            let new = record.with_parts(record.parts().filter_map(|(share, detail)| {
                Some((if share.slot == slot { left? } else { share }.clone(), detail.clone()))
            }));
            self.commit(id, Arc::new(new));
            self.reconsider(id);
        }
    }
}
