//! The record that a turn ends in: its shares, their details, and what it remembers.

use berth_placement_api::{HoldReason, JobRuns};
use berth_scheduler_core::{Share, Slot, negotiate, share_size};

use crate::holds::new_acknowledgement;
use crate::jobs::{Resize, Runs};
use crate::ledger::{Record, ShareDetail};
use crate::{Id, Placer};

impl Placer {
    /// What a decision with these shares is to remember of its Jobs.
    fn next_job_runs(&self, id: Id, shares: &[Share]) -> Option<JobRuns> {
        let (entry, old) = (&self.entries[id], self.ledger.record(id));
        let (placement, application) = (entry.object()?, entry.application()?);
        let total = application.completions.filter(|_| placement.spec.division.mode.divides());
        if total.is_none() && (old.history().jobs.is_none() || !application.runs_to_completion) {
            return None;
        }
        let mut runs = Runs::of(old.history().jobs.as_ref(), application);
        if let Some(total) = total {
            let resize = |share: &Share| Resize {
                target: self.fleet().key(share.slot).clone(),
                before: old.share(share.slot).map_or(0, |it| it.replicas),
                after: share.replicas,
            };
            let mut shares: Vec<Resize> = shares.iter().map(resize).collect();
            shares.sort_by(|a, b| a.target.cmp(&b.target));
            if application.scaled.as_ref().is_none_or(|it| it.kind != "Job") {
                runs.forget_shares();
            }
            runs.divide(total, &shares);
        }
        runs.record()
    }

    /// Brings up to date what a new record remembers.
    #[inline]
    fn update_history(&self, id: Id, new: &mut Record) {
        let (entry, old) = (&self.entries[id], self.ledger.record(id));
        let acknowledged = entry.object().and_then(|it| new_acknowledgement(it, old));
        // Nothing runs before the first share, so there is nothing to remember.
        let has_run = !new.shares.is_empty() || old.history().selection.is_some();
        let selection = entry.resolved.selection.as_ref().filter(|_| has_run);
        let jobs = self.next_job_runs(id, &new.shares);
        if acknowledged.is_none()
            && selection == old.history().selection.as_ref()
            && jobs == old.history().jobs
        {
            return;
        }
        new.edit_notes(|notes| {
            let history = &mut notes.history;
            (history.selection, history.jobs) = (selection.cloned(), jobs);
            if let Some(value) = acknowledged {
                history.acknowledged = Some(value.clone());
                history.replacement.take_if(|_| {
                    HoldReason::acknowledged_by(value) == Some(HoldReason::ReplacementFailed)
                });
            }
        });
    }

    /// The record with these shares, or with those that it has, unless it would be the same in all.
    pub(super) fn next_record(
        &self,
        id: Id,
        shares: Option<Vec<Share>>,
        recovered: bool,
    ) -> Option<Record> {
        let (entry, old) = (&self.entries[id], self.ledger.record(id));
        // A decision has only its best scores. Filling in the others could change which those are.
        let is_scored = old.shares.iter().any(|share| share.score.is_some());
        let shares = shares.filter(|shares| !(is_scored && old.holds_the_same(shares)));
        let shares = shares.unwrap_or_else(|| old.shares.clone());
        let details = self.details(id, &shares);
        let mut new = old.with(shares, details);
        if !new.shares.is_empty() {
            new.placement_uid = entry.object().and_then(|placement| placement.metadata.uid.clone());
        }
        if recovered && self.queue.state(id).displaced_in != self.queue.run() {
            new.preempted_by.clear();
        }
        if let Some(value) = self.asks_to_rebalance(id) {
            new.edit_notes(|notes| notes.rebalanced = Some(value.clone()));
        }
        if old.notes().completed.is_some() {
            new.edit_notes(|notes| notes.completed = None);
        }
        self.update_history(id, &mut new);
        (!new.says_the_same(old) || new.shares != old.shares).then_some(new)
    }

    fn details(&self, id: Id, shares: &[Share]) -> Vec<ShareDetail> {
        let (fleet, old) = (self.fleet(), self.ledger.record(id));
        let Some(application) = self.entries[id].application() else { return Vec::new() };
        let uid = |share: &Share| fleet.target(share.slot)?.metadata.uid.clone();
        if application.revision.is_none() && !shares.iter().any(|it| self.ledger.has_uid(it.slot)) {
            return Vec::new();
        }
        let slots: Vec<Slot> = shares.iter().map(|share| share.slot).collect();
        let negotiated = shares.iter().zip(negotiate(fleet, &application.apis, &slots));
        let details = negotiated.map(|(share, mut apis)| {
            let today = share_size(fleet, &application.demand, share.slot, share.replicas);
            let recorded = old.part(share.slot).map(|(_, detail)| detail);
            // A share that was kept for want of better is not reserved for the new revision.
            let is_unfit = !today.fits_in(&share.resources)
                || (application.revision.is_some()
                    && fleet.target(share.slot).is_some_and(|it| it.spec.no_syncer));
            if let Some(recorded) = recorded.filter(|_| is_unfit) {
                return recorded.clone();
            }
            apis.sort();
            ShareDetail {
                target_uid: uid(share),
                revision: application.revision.clone(),
                apis,
                is_unsized: false,
            }
        });
        details.collect()
    }
}
