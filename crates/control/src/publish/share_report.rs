//! What another tool says of one share that it deploys.

use std::time::Duration;

use berth_decision::{Health, Observed, Running};
use berth_placement_api::Timestamp;

use crate::after;

/// How long a tool may take to act on what it has read, and the news of that to arrive.
const ACTS_WITHIN: Duration = Duration::from_secs(10);

/// Why a share does not run as it is listed. The greater is the worse.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Degradation {
    /// Whether waiting is unlikely to cure it.
    pub(crate) is_failing: bool,
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

impl Degradation {
    pub(super) fn pending(reason: &'static str, message: impl Into<String>) -> Self {
        Self { is_failing: false, reason, message: message.into() }
    }

    pub(super) fn failing(reason: &'static str, message: impl Into<String>) -> Self {
        Self { is_failing: true, ..Self::pending(reason, message) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Report {
    /// The replicas that the tool last set out to run.
    pub(super) given: u32,
    /// Those that are known to be ready. More may be.
    pub(crate) ready: u32,
    pub(crate) degradation: Option<Degradation>,
}

impl Report {
    /// Nothing runs.
    pub(super) fn none(degradation: Degradation) -> Self {
        Self { given: 0, ready: 0, degradation: Some(degradation) }
    }

    /// Adds another part of the same share, which is only as ready as all its parts.
    pub(super) fn join(&mut self, other: &Self) {
        (self.given, self.ready) = (self.given.max(other.given), self.ready.min(other.ready));
        self.degradation = self.degradation.take().max(other.degradation.clone());
    }

    pub(super) fn observed(&self) -> Observed {
        let mut running = Running::default();
        (running.given, running.present, running.ready) = (self.given, self.given, self.ready);
        running.health = match &self.degradation {
            None => Health::Ready,
            Some(it) if it.is_failing => Health::Failing,
            Some(_) => Health::Progressing,
        };
        Observed::Running(running)
    }
}

/// A share has been cut, and its tool has not been seen to follow.
///
/// If the cut is taken back, the report looks right again. But the tool may have read the cut, and be about to carry it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PendingScaleDown {
    to: u32,
    /// Once it has been taken back: until when the tool may still act on it.
    pub(super) until: Option<Timestamp>,
}

impl PendingScaleDown {
    /// What is open now that so many replicas are asked for.
    pub(super) fn next(
        old: Option<Self>,
        asked: u32,
        report: &Report,
        now: Timestamp,
    ) -> Option<Self> {
        let old = old.filter(|it| it.to < report.given);
        if asked < report.given {
            return Some(Self { to: old.map_or(asked, |it| it.to.min(asked)), until: None });
        }
        let Self { to, until } = old?;
        let until = until.unwrap_or(after(now, ACTS_WITHIN));
        (now < until).then_some(Self { to, until: Some(until) })
    }

    /// Leaves a report only the replicas that stay ready whatever the tool has read.
    pub(super) fn limit(self, report: &mut Report) {
        report.ready = report.ready.min(self.to);
        let message = "the tool that deploys it may still be carrying out an earlier change";
        report.degradation.get_or_insert(Degradation::pending("Delivering", message));
    }
}
