//! Takes in what the Placer has done.

use berth_pacing::Eviction;

use super::{Movement, observe, reservations, succession, violations};
use crate::Placer;
use crate::placer::Notice;

/// To be called after anything that may have changed the Placer, before anything else is asked of the two.
pub(crate) fn catch_up(placer: &mut Placer, movement: &mut Movement) {
    while let Some(notice) = placer.next_notice() {
        match notice {
            Notice::Opened(id) => movement.open(id, placer.entries[id].key()),
            Notice::Checked(id) => violations::recheck_bars(placer, movement, id),
            Notice::Resolved(id) | Notice::Ended(id) => succession::refresh(placer, movement, id),
            Notice::Preempted { victim, slot, left } => {
                movement.move_state_mut(victim).evictions.insert(slot, Eviction::Preempted(left));
            }
            Notice::Written { id, has_landed } => {
                let refusals = &mut movement.move_state_mut(id).refusals;
                *refusals = if has_landed { 0 } else { refusals.saturating_add(1) };
            }
            Notice::Restored(id) => movement.move_state_mut(id).evictions.clear(),
            Notice::Stored(id) => {
                reservations::update_reservations(placer, movement, id);
                succession::refresh(placer, movement, id);
            }
            Notice::Target { slot, is_lost } => {
                observe::note_target(placer, movement, slot, is_lost);
            }
            Notice::Tenant(tenant) => {
                movement
                    .tenants
                    .get(&tenant)
                    .into_iter()
                    .flatten()
                    .for_each(|&id| placer.reconsider(id));
            }
        }
    }
}
