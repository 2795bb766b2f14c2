//! Shares that a rule rejects, and that stay because there is nowhere else or a brake holds them.
//!
//! What runs there goes on. But a share can be decided long before it is delivered, and a rule that
//! came in between must stop it.

use berth_scheduler_core::TargetSet;

use crate::planner::List;
use crate::{Id, Planner};

/// The steps of CEL that a visit may start. Its verdicts are usually known from the last turn.
const PER_VISIT: u64 = 25_000;

impl Planner {
    /// Whether some target of a placement does not run its share yet.
    fn has_more_to_deliver(&self, id: Id) -> bool {
        self.movement.as_ref().is_some_and(|movement| {
            !movement.waits.causes(id).is_empty()
                || movement.track(id).seen.values().any(|it| it.is_absent())
        })
    }

    /// Has a placement visited, if a change of the rules or of its targets can stop or free a delivery.
    pub(crate) fn recheck_bars(&mut self, id: Id) {
        if self.has_more_to_deliver(id) {
            self.agenda.add(List::Unwritten, id);
        }
    }

    pub(super) fn find_bars(&mut self, id: Id) {
        let held: TargetSet = self.ledger.record(id).slots().collect();
        self.verdicts.limit(id, PER_VISIT);
        let mut rejections = self.rejections(id, &held, false);
        // Until the rules have judged them all, no share grows. A turn that is due goes on with that.
        if self.verdicts.ran_dry() {
            rejections = vec![(None, held)];
            if !self.agenda.is_due(id) {
                self.agenda.add(List::Unwritten, id);
            }
        }
        self.verdicts.end_limit();
        let barred = rejections.iter().flat_map(|(_, rejected)| rejected.iter()).collect();
        if let Some(movement) = &mut self.movement {
            movement.track_mut(id).barred = barred;
        }
    }
}
