//! Shares that a rule rejects, and that stay because there is nowhere else or a brake holds them.
//!
//! What runs there goes on. But a share can be decided long before it is delivered, and a rule that
//! came in between must stop it.

use berth_scheduler_core::TargetSet;

use super::Movement;
use crate::placer::List;
use crate::{Id, Placer};

/// The steps of CEL that a visit may start. Its verdicts are usually known from the last turn.
const PER_VISIT: u64 = 25_000;

/// Whether some target of a placement does not run its share yet.
fn has_more_to_deliver(movement: &Movement, id: Id) -> bool {
    !movement.waits.causes(id).is_empty()
        || movement.move_state(id).seen.values().any(|it| it.is_absent())
}

/// Has a placement visited, if a change of the rules or of its targets can stop or free a delivery.
pub(crate) fn recheck_bars(placer: &mut Placer, movement: &Movement, id: Id) {
    if has_more_to_deliver(movement, id) {
        placer.queue.add(List::Unwritten, id);
    }
}

pub(super) fn find_bars(placer: &mut Placer, movement: &mut Movement, id: Id) {
    let held: TargetSet = placer.ledger.record(id).slots().collect();
    placer.verdicts.limit(id, PER_VISIT);
    let mut rejections = placer.rejections(id, &held, false);
    // Until the rules have been evaluated on them all, no share grows. A turn that is due goes on with that.
    if placer.verdicts.is_exhausted() {
        rejections = vec![(None, held)];
        if !placer.queue.is_due(id) {
            placer.queue.add(List::Unwritten, id);
        }
    }
    placer.verdicts.end_limit();
    let barred = rejections.iter().flat_map(|(_, rejected)| rejected.iter()).collect();
    movement.move_state_mut(id).barred = barred;
}
