//! Targets that have been promised more than they have.

use std::sync::Arc;

use berth_pacing::lacking;
use berth_placement_api::Resources;
use berth_scheduler_core::{Share, Slot};

use super::Movement;
use crate::ledger::ShareDetail;
use crate::placer::List;
use crate::{Id, Placer};

/// Where more is promised or delivered than a target has, lets what is not there give way.
///
/// A decision that was lost or came late can cause that, and so can a target that shrinks.
pub(super) fn audit_targets(placer: &mut Placer, movement: &mut Movement) {
    for slot in std::mem::take(&mut movement.to_audit) {
        if placer.fleet().target(slot).is_none() {
            continue;
        }
        if placer.fleet().usages(slot).any(|(_, usage)| usage.free.is_some_and(|free| free < 0)) {
            placer.take_back(vec![slot]);
            absent_from(placer, movement, slot)
                .into_iter()
                .for_each(|id| give_way(placer, id, slot, None));
            for (id, delivered) in growing_on(placer, slot) {
                give_way(
                    placer,
                    id,
                    slot,
                    Some(&delivered).filter(|(share, _)| share.replicas > 0),
                );
            }
        }
        let claim = movement.reservations.on(slot);
        let none = Resources::default();
        if claim
            .is_some_and(|it| lacking(placer.fleet(), slot, &none, &it.occupied).next().is_some())
        {
            let undelivered = absent_from(placer, movement, slot)
                .into_iter()
                .chain(short_on(placer, movement, slot));
            undelivered
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|id| placer.queue.add(List::Unwritten, id));
        }
    }
}

/// The placements that hold a share on a target and have nothing there, the least important first.
fn absent_from(placer: &Placer, movement: &Movement, slot: Slot) -> Vec<Id> {
    let mut ids = placer.ledger.holders(slot).to_vec();
    ids.retain(|&id| {
        // What a placement that only decides runs there is somebody else's to know.
        placer.ledger.record(id).part(slot).is_some_and(|(_, detail)| detail.revision.is_some())
            && placer.entries[id].object().is_some()
            && placer.entries[id].write.is_none()
            && movement.move_state(id).seen.get(&slot).is_some_and(|it| it.is_absent())
    });
    ids.sort_by_key(|&id| std::cmp::Reverse(&placer.entries[id].order));
    ids
}

/// The placements that have been committed more on a target than is allocated to them there.
fn short_on(placer: &Placer, movement: &Movement, slot: Slot) -> impl Iterator<Item = Id> {
    placer.ledger.holders(slot).iter().copied().filter(move |&id| {
        let seen = movement.move_state(id).seen.get(&slot).and_then(|it| it.running());
        let runs = placer.entries[id].stored.iter().flat_map(|it| it.runs());
        let mut both =
            runs.filter(|it| it.target == slot).zip(seen.and_then(|it| it.allocated.as_ref()));
        both.any(|(run, allocated)| !run.commitment.resources.fits_in(allocated))
    })
}

/// The shares on a target that have not been given all that they reserve, cut to what they have. The least important are first.
fn growing_on(placer: &Placer, slot: Slot) -> Vec<(Id, (Share, ShareDetail))> {
    let delivered = |id: Id| {
        let (entry, (share, detail)) = (&placer.entries[id], placer.ledger.record(id).part(slot)?);
        let stored = entry.stored.as_ref().filter(|_| entry.write.is_none())?;
        if stored.part(slot).is_some_and(|(_, detail)| detail.is_unsized) {
            // What it has been given is unknown, which is not the same as nothing.
            return None;
        }
        let commitment = stored.runs().into_iter().find(|run| run.target == slot)?.commitment;
        let grows = !share.resources.fits_in(&commitment.resources)
            || (commitment.revision == detail.revision && commitment.replicas < share.replicas);
        (grows && (commitment.revision.is_some() || detail.revision.is_none())).then(|| {
            let mut cut = share.clone();
            cut.replicas = commitment.replicas.min(share.replicas);
            cut.resources = commitment.resources.least(&share.resources);
            (
                id,
                (
                    cut,
                    ShareDetail {
                        revision: commitment.revision,
                        apis: commitment.apis,
                        ..detail.clone()
                    },
                ),
            )
        })
    };
    let mut all: Vec<_> =
        placer.ledger.holders(slot).iter().filter_map(|&id| delivered(id)).collect();
    all.sort_by_key(|&(id, _)| std::cmp::Reverse(&placer.entries[id].order));
    all
}

/// Leaves a placement only so much of a share, if the target is still short of what that takes.
fn give_way(placer: &mut Placer, id: Id, slot: Slot, left: Option<&(Share, ShareDetail)>) {
    let record = placer.ledger.record(id);
    // A target that has been applied again has no capacity until its syncer reports, and still has the data.
    let is_unconfirmed = !placer.fleet().is_ready(slot)
        || record.part(slot).is_some_and(|(share, detail)| placer.has_lost_target(share, detail));
    if is_unconfirmed && placer.entries[id].application().is_none_or(|it| it.pinned) {
        return;
    }
    let is_short = |name| placer.fleet().usage(slot, name).free.is_some_and(|free| free < 0);
    if record.share(slot).is_some_and(|it| it.resources.iter().any(|(name, _)| is_short(name))) {
        let new = record.with_parts(record.parts().filter_map(|(share, detail)| {
            if share.slot == slot { left.cloned() } else { Some((share.clone(), detail.clone())) }
        }));
        placer.commit(id, Arc::new(new));
        placer.reconsider(id);
    }
}
