//! Returning to an earlier tier.

use std::time::Duration;

use berth_pacing::after;
use berth_placement_api::Timestamp;
use berth_scheduler_core::{Choice, Turn};

use crate::{Id, Placer};

/// How far a placement is from returning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Failback {
    #[default]
    Unwanted,
    /// It asks to, and is in its first tier or nowhere.
    Needless,
    /// No earlier tier would take it.
    Impossible,
    /// One would have, at every turn since then.
    Possible { since: Timestamp, due: Timestamp },
}

impl Failback {
    pub(crate) fn deadline(self) -> Option<Timestamp> {
        match self {
            Self::Possible { due, .. } => Some(due),
            _ => None,
        }
    }
}

impl Placer {
    /// How far a placement is from returning to an earlier tier, and its choice if the time has come.
    #[inline]
    pub(crate) fn consider_failback(
        &self,
        id: Id,
        turn: &Turn<'_>,
        before: Option<Failback>,
    ) -> (Failback, Option<Choice>) {
        let Some(before) = before else { return (Failback::Unwanted, None) };
        let seconds =
            self.entries[id].object().and_then(|it| it.spec.failover.failback_after_seconds);
        let Some(seconds) = seconds else { return (Failback::Unwanted, None) };
        if !turn.has_fallen_back() {
            return (Failback::Needless, None);
        }
        let Some(choice) = turn.failback() else { return (Failback::Impossible, None) };
        let since = match before {
            Failback::Possible { since, .. } => since,
            _ => self.now,
        };
        // A target may have failed and come back between two turns.
        let new = choice.shares.iter().filter(|it| self.ledger.record(id).share(it.slot).is_none());
        let ready_at = new.filter_map(|it| self.fleet().target(it.slot)?.ready_changed_at());
        let since = ready_at.fold(since, Timestamp::max).min(self.now);
        let due = after(since, Duration::from_secs(seconds.unsigned_abs()));
        if due <= self.now || seconds == 0 {
            return (Failback::Impossible, Some(choice));
        }
        (Failback::Possible { since, due }, None)
    }
}
