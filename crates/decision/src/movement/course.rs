//! The next decision of one placement that is safe to store.

use std::sync::Arc;

use berth_placement_api::{DivisionMode, Resources, Timestamp};
use berth_scheduler_core::{Share, Slot};

use super::books::{lacking, least};
use super::legs::Journey;
use super::{Cause, Movement};
use crate::ledger::{Detail, Record};
use crate::{HeldBack, Id, Planner};

pub(super) struct Course {
    /// `None` if there is to be no decision.
    pub(super) record: Option<Arc<Record>>,
    pub(super) waits: Vec<(Slot, Cause)>,
    /// The targets on which it takes more room than its share.
    pub(super) lingers: Vec<Slot>,
    /// The targets whose room other decisions have yet to give up.
    pub(super) contested: Vec<Slot>,
    pub(super) alarm: Option<Timestamp>,
    pub(super) held_back: Option<HeldBack>,
}

impl Planner {
    /// The course of a placement that has no write under way.
    pub(super) fn course(&self, movement: &Movement, id: Id) -> Course {
        let (entry, nothing) = (&self.entries[id], self.ledger.nothing());
        let booked = movement.track(id).booked[0].as_ref();
        let (mut stored, wanted) = (booked.unwrap_or(nothing), self.ledger.record(id));
        let uid = entry.object().and_then(|placement| placement.metadata.uid.as_ref());
        let is_replaced = self.is_replaced(id, stored) && !stored.history().orphaned;
        let heir_waits = wanted.slots().map(|slot| (slot, Cause::Predecessor));
        if entry.object().is_none() || (is_replaced && !self.may_succeed(id, stored)) {
            let mut journey = Journey::new(self, movement, id, [stored, nothing, nothing]);
            journey.abandon();
            let mut farewell = Record::default();
            farewell.placement_uid.clone_from(&stored.placement_uid);
            let mut course = journey.finish(farewell);
            course.record.take_if(|record| record.notes().transit.is_empty());
            if course.record.is_some() || !is_replaced {
                course.waits.extend(heir_waits);
                course.waits.sort_by_key(|&(slot, _)| slot);
                course.waits.dedup_by_key(|&mut (slot, _)| slot);
                return course;
            }
            stored = nothing;
        }

        let contested = self.contested(movement, booked.unwrap_or(nothing), wanted);
        let mut next =
            if contested.is_empty() { (**wanted).clone() } else { without_growth(wanted, stored) };
        next.placement_uid = uid.or(stored.placement_uid.as_ref()).cloned();
        let mut journey = Journey::new(self, movement, id, [stored, &next, wanted]);
        journey.travel();
        let mut course = journey.finish(next.clone());
        if booked.is_none() {
            course.record.take_if(|it| it.shares.is_empty() && it.notes().completed.is_none());
        }
        Course { contested, ..course }
    }

    /// Whether all that is left of an earlier placement of this name is withdrawn from silent targets, and this one
    /// would fail over from those anyway. It then takes on the wait for them.
    fn may_succeed(&self, id: Id, earlier: &Record) -> bool {
        let entry = &self.entries[id];
        let runs = earlier.runs();
        entry.object().zip(entry.application()).is_some_and(|(placement, application)| {
            // An add-on that waited for one dead cluster would be missing from all the others.
            let is_add_on = placement.spec.division.mode == DivisionMode::Everywhere
                && !application.pinned
                && placement.spec.failover.enabled != Some(false);
            is_add_on || application.fails_over(&placement.spec)
        }) && !runs.is_empty()
            && runs.iter().all(|run| run.stage.withdrawn && !self.fleet().is_ready(run.target))
    }

    /// The targets on which a record would promise too much, if no other write landed.
    fn contested(&self, movement: &Movement, stored: &Record, wanted: &Record) -> Vec<Slot> {
        let none = Resources::default();
        let is_contested = |share: &&Share| {
            let own = stored.share(share.slot).map_or(&none, |it| &it.resources);
            let total = movement.books.on(share.slot).map_or(&none, |it| &it.promised);
            !share.resources.fits_in(own)
                && lacking(self.fleet(), share.slot, [total, own, &share.resources])
                    .any(|name| share.resources.get(name) > own.get(name))
        };
        wanted.shares.iter().filter(is_contested).map(|share| share.slot).collect()
    }
}

/// A record that gives up all that `wanted` does, and takes nothing. So two placements can swap places.
fn without_growth(wanted: &Record, stored: &Record) -> Record {
    wanted.with_parts(wanted.parts().filter_map(|(share, detail)| -> Option<(Share, Detail)> {
        let (old, old_detail) = stored.part(share.slot)?;
        if share.resources.fits_in(&old.resources) {
            return Some((share.clone(), detail.clone()));
        }
        let mut kept = old.clone();
        kept.replicas = old.replicas.min(share.replicas);
        kept.resources = least(&old.resources, &share.resources);
        Some((kept, old_detail.clone()))
    }))
}
