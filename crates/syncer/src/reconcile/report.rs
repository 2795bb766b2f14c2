//! Hands over a share's report, once it is worth a write.

use berth_placement_api::ShareReport;
use berth_receiver::Listed;
use tokio::time::Instant;

use super::pass::Pass;
use crate::status::{ready_revision, steady};

impl Pass<'_> {
    /// Until every object `is_settled`, applied or refused, the report keeps its earlier generation.
    pub(super) fn report(&mut self, listed: &Listed, mut new: ShareReport, is_settled: bool) {
        let share = &listed.share;
        let old = self.context.cache().receiver.last_report(listed).cloned().unwrap_or_default();
        new.name.clone_from(&share.name);
        new.observed_generation =
            if is_settled { share.generation } else { old.observed_generation };
        new.ready_revision = ready_revision(share, &old, &new);
        steady(&mut new, &old);
        match self.memory.throttle.wait(&old, &new, share.replicas, Instant::now()) {
            None => {}
            Some(pause) if !pause.is_zero() => self.retry_in(pause),
            Some(_) => {
                self.context.cache().receiver.report(listed, new);
                self.context.reports_changed.notify_one();
                self.memory.throttle.written();
            }
        }
    }
}
