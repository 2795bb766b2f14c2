//! The most that the hub's decisions may come to, whichever of the writes under way land.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_placement_api::Resources;
use berth_scheduler_core::Slot;

use super::Movement;
use crate::ledger::{Record, ShareDetail};
use crate::placer::List;
use crate::{Id, Placer};

/// By slot, the sum of the claims of all placements.
#[derive(Debug, Default)]
pub(super) struct Reservations(Vec<Reservation>);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Reservation {
    /// What is reserved in `clusters`.
    pub(super) promised: Resources,
    /// What may be running.
    pub(super) occupied: Resources,
    /// The victims of preemption that are leaving.
    pub(super) victims: usize,
}

impl Reservations {
    pub(super) fn on(&self, slot: Slot) -> Option<&Reservation> {
        self.0.get(slot.index())
    }

    fn on_mut(&mut self, slot: Slot) -> &mut Reservation {
        self.0.resize_with(self.0.len().max(slot.index() + 1), Reservation::default);
        &mut self.0[slot.index()]
    }
}

/// What one placement claims of each target, if either of these records may be the stored one.
fn claims(records: &[Option<Arc<Record>>; 2]) -> BTreeMap<Slot, Reservation> {
    let mut claims: BTreeMap<Slot, Reservation> = BTreeMap::new();
    for record in records.iter().flatten() {
        for share in &record.shares {
            claims.entry(share.slot).or_default().promised.raise_to(&share.resources);
        }
        for run in record.runs() {
            let claim = claims.entry(run.target).or_default();
            claim.occupied.raise_to(&run.commitment.resources);
            // A suspended victim is not cut, and may never leave.
            let is_cut =
                run.commitment.withdrawn || run.commitment.sized_for > run.commitment.replicas;
            claim.victims |= usize::from(run.commitment.preempted && is_cut);
        }
    }
    claims
}

/// A placement's stored record, with the ledger's size for each share that has none.
pub(super) fn baseline(placer: &Placer, id: Id) -> Option<Arc<Record>> {
    let stored = placer.entries[id].stored.as_ref()?;
    if !stored.parts().any(|(_, detail)| detail.is_unsized) {
        return Some(stored.clone());
    }
    let mut sized = stored.with_parts(stored.parts().map(|(share, detail)| {
        let known = placer.ledger.record(id).share(share.slot).filter(|_| detail.is_unsized);
        let mut share = share.clone();
        known.iter().for_each(|known| share.resources.raise_to(&known.resources));
        (share, ShareDetail { is_unsized: false, ..detail.clone() })
    }));
    sized.edit_notes(|notes| notes.clone_from(stored.notes()));
    Some(Arc::new(sized))
}

/// Brings the reservations up to date with a placement's writes, and wakes those that wait for what it frees.
pub(crate) fn update_reservations(placer: &mut Placer, movement: &mut Movement, id: Id) {
    let written = placer.entries[id].write.as_ref().and_then(|write| write.record.clone());
    let records = [baseline(placer, id), written];
    let (old, new) = (claims(&movement.move_state(id).booked), claims(&records));
    if placer.entries[id].write.is_none() {
        movement.to_audit.extend(new.keys());
    }
    movement.move_state_mut(id).booked = records;
    for (&slot, claim) in &old {
        let total = movement.reservations.on_mut(slot);
        total.promised.subtract(&claim.promised);
        total.occupied.subtract(&claim.occupied);
        total.victims -= claim.victims;
        let frees = new.get(&slot).is_none_or(|now| {
            !claim.promised.fits_in(&now.promised)
                || !claim.occupied.fits_in(&now.occupied)
                || now.victims < claim.victims
        });
        if frees {
            movement.waits.for_room_on(slot).for_each(|id| placer.queue.add(List::Unwritten, id));
        }
    }
    for (&slot, claim) in &new {
        let total = movement.reservations.on_mut(slot);
        total.promised.add(&claim.promised, 1);
        total.occupied.add(&claim.occupied, 1);
        total.victims += claim.victims;
    }
}
