//! How a placement fares on each of its targets.

use berth_decision::{Cluster, Outcome, Wait};
use berth_placement_api::conditions::{ALLOCATION_LOST, FAILOVER_PAUSED, READY, find};
use berth_placement_api::{
    AllocatedShare, ClusterSummary, HeldBack, HoldReason, ObjectState, PlacementKey, ShareReport,
    TargetKey,
};

use super::{DELIVERING, REPORTS_UNREADABLE, StatusWriter};
use crate::allocator::{Obstacle, Share};
use crate::clipped;
use crate::publish::{Reporting, Reports};

const LONGEST_MESSAGE: usize = 1024;

/// How bad it is that a target does not run what was decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    None,
    /// It is applied, and starting.
    Starting,
    /// It has not reached the member yet.
    Undelivered,
    /// A move or a rollout holds it back.
    Held,
    Silent,
    Failing,
    Refused,
}

#[derive(Debug)]
pub(super) struct ClusterState {
    pub(super) target: TargetKey,
    pub(super) summary: ClusterSummary,
    pub(super) trouble: Severity,
    /// Whether the member has accepted what was decided.
    pub(super) is_applied: bool,
    /// What is said of a Deployment that has what was decided, and is past its progress deadline.
    pub(super) overdue: Option<String>,
}

impl ClusterState {
    pub(super) fn new(target: &TargetKey, replicas: u32) -> Self {
        let mut summary = ClusterSummary::default();
        (summary.workspace, summary.cluster_name) =
            (target.workspace.clone(), target.name.to_string());
        summary.replicas = replicas.cast_signed();
        Self {
            target: target.clone(),
            summary,
            trouble: Severity::None,
            is_applied: true,
            overdue: None,
        }
    }

    /// How much it is to blame. One that only waits for others is the last to be named.
    pub(super) fn severity(&self) -> impl Ord + use<> {
        let waits =
            ["WaitingForReplacement", "Rollout", "Overlap"].contains(&&*self.summary.reason);
        (!waits, self.trouble)
    }

    fn note_wait(&mut self, waits: &[Wait]) -> Option<&'static str> {
        let index = waits.binary_search_by(|wait| wait.target.cmp(&self.target)).ok()?;
        let Wait { reason, message, .. } = &waits[index];
        self.note(Severity::Held, reason, message);
        Some(reason)
    }

    /// Keeps the worst that is said of it.
    fn note(&mut self, trouble: Severity, reason: &str, message: &str) {
        if trouble > self.trouble {
            self.trouble = trouble;
            // A provider writes these, and a condition's reason must be one word.
            let is_word = (1..=128).contains(&reason.len())
                && reason.chars().all(|c| c.is_ascii_alphanumeric());
            self.summary.reason = if is_word { reason.to_owned() } else { format!("{trouble:?}") };
            self.summary.message = clipped(message, LONGEST_MESSAGE);
        }
    }

    fn note_objects(&mut self, report: &ShareReport) {
        for it in &report.objects {
            let trouble = match it.state {
                ObjectState::Refused => Severity::Refused,
                ObjectState::Failing => Severity::Failing,
                ObjectState::Progressing => Severity::Starting,
                _ => continue,
            };
            let words = match (it.message.as_str(), it.ready_replicas.zip(it.replicas)) {
                ("", Some((ready, all))) => format!("{ready} of {all} pods are ready"),
                ("", None) => "is not ready yet".to_owned(),
                (words, _) => words.to_owned(),
            };
            self.note(trouble, &it.reason, &format!("{}: {words}", it.object));
        }
        if !report.state.is_applied() {
            self.note(Severity::Refused, &report.reason, &report.message);
        } else if !report.state.is_ready() {
            self.note(Severity::Starting, &report.reason, &report.message);
        }
    }
}

impl StatusWriter<'_> {
    /// Each share of a placement that delivers manifests of this revision.
    pub(super) fn cluster_states(
        &self,
        outcome: &Outcome,
        revision: Option<&str>,
        waits: &[Wait],
    ) -> Vec<ClusterState> {
        let state = |Cluster { target, replicas, .. }: &Cluster| {
            let mut state = ClusterState::new(target, *replicas);
            let answer = self.note_member(&outcome.placement, &mut state, waits);
            let decided = answer.filter(|(entry, _)| {
                entry.replicas == replicas.cast_signed()
                    && revision.is_none_or(|new| new == entry.revision)
            });
            state.is_applied = decided.is_some_and(|(_, report)| report.state.is_applied());
            let overdue =
                decided.and_then(|(_, report)| report.objects.iter().find(|it| it.overdue));
            state.overdue = overdue.map(|it| {
                clipped(
                    &format!("{} is past its progress deadline: {}", it.object, it.message),
                    LONGEST_MESSAGE,
                )
            });
            if decided.is_none() {
                if self.targets.target(target).is_some_and(|it| it.spec.no_syncer) {
                    state.note(Severity::Refused, "NoSyncer", "it has no syncer to deliver this");
                }
                if answer.is_some_and(|(entry, _)| self.is_as_decided(outcome, target, entry)) {
                    let message = "it keeps an earlier revision until the new one can be scheduled";
                    state.note(Severity::Held, "EarlierRevision", message);
                }
                state.note(
                    Severity::Undelivered,
                    DELIVERING,
                    "its syncer has not answered the last change yet",
                );
            }
            answer.into_iter().for_each(|(_, report)| state.note_objects(report));
            state
        };
        outcome.clusters.iter().map(state).collect()
    }

    /// Each share of a placement that only decides.
    pub(super) fn listed_cluster_states(
        &self,
        outcome: &Outcome,
        waits: &[Wait],
    ) -> Vec<ClusterState> {
        let reports = self.publications.reports(&outcome.placement);
        let state = |Cluster { target, replicas, .. }: &Cluster| {
            let mut state = ClusterState::new(target, *replicas);
            if let Some(reports) = reports.filter(|it| it.reporting != Reporting::Nobody) {
                state.note_wait(waits);
                self.note_report(reports, &mut state);
            }
            state
        };
        outcome.clusters.iter().map(state).collect()
    }

    /// Notes what the tool that deploys a share says of it.
    fn note_report(&self, reports: &Reports, state: &mut ClusterState) {
        if !self.is_in_touch(&state.target) {
            return self.note_silence(state);
        }
        if let Reporting::Unreadable(cause) = &reports.reporting {
            return state.note(Severity::Silent, REPORTS_UNREADABLE, cause);
        }
        let (report, wanted) = (reports.shares.get(&state.target), state.summary.replicas);
        let ready = report.map_or(0, |it| i32::try_from(it.ready).unwrap_or(i32::MAX));
        state.summary.ready_replicas = ready;
        match report.and_then(|it| it.degradation.as_ref()) {
            _ if ready >= wanted => {}
            Some(it) if it.is_failing => state.note(Severity::Failing, it.reason, &it.message),
            Some(it) => state.note(Severity::Undelivered, it.reason, &it.message),
            None => {
                let message = format!("{ready} of {wanted} replicas are reported ready");
                state.note(Severity::Starting, "PodsNotReady", &message);
            }
        }
    }

    /// Whether a placement that is not scheduled asks no more of a target than this.
    fn is_as_decided(&self, outcome: &Outcome, target: &TargetKey, entry: &AllocatedShare) -> bool {
        let decision = self.records.get(&outcome.placement).and_then(|it| it.decision.as_ref());
        let delivery = decision.and_then(|it| it.deliveries.get(target));
        outcome.reason.is_some()
            && delivery.is_some_and(|it| {
                *it.revision == *entry.revision && it.replicas.cast_signed() == entry.replicas
            })
    }

    /// The targets that hold no share any more, and may still run replicas.
    pub(super) fn leaving(
        &self,
        key: &PlacementKey,
        shares: &[Cluster],
        waits: &[Wait],
    ) -> Vec<ClusterState> {
        let Some(decision) = self.records.get(key).and_then(|it| it.decision.as_ref()) else {
            return Vec::new();
        };
        let has_share =
            |target: &TargetKey| shares.binary_search_by(|it| it.target.cmp(target)).is_ok();
        let leaving = self.allocations.shares_of(key).filter(|(target, _)| !has_share(target)).filter_map(|(target, share)| {
            if let Some(&replicas) = decision.listed.get(target) {
                return Some(self.listed_leaving(key, ClusterState::new(target, replicas), waits));
            }
            if !decision.targets.contains_key(target) {
                // Its SyncTarget was deleted, or its decision has yet to learn of it.
                let left = share.listed().filter(|it| !it.is_ending())?;
                let mut state = ClusterState::new(target, left.replicas.unsigned_abs());
                if self.is_in_touch(target) {
                    state.note(Severity::Held, "WaitingForReplacement", "its old replicas stay until the new ones are ready");
                } else {
                    state.note(Severity::Silent, "TargetGone", "its SyncTarget was deleted, so its replicas run on until that is applied or joined again");
                }
                return Some(state);
            }
            let mut state = ClusterState::new(target, decision.deliveries.get(target).map_or(0, |it| it.replicas));
            self.note_member(key, &mut state, waits);
            state.note(Severity::Starting, "Removing", "its replicas are being removed");
            Some(state)
        });
        leaving.collect()
    }

    /// A target that another tool is to leave. What is wrong with its replicas no longer matters.
    fn listed_leaving(
        &self,
        key: &PlacementKey,
        mut state: ClusterState,
        waits: &[Wait],
    ) -> ClusterState {
        state.note_wait(waits);
        state.note(Severity::Starting, "Removing", "its replicas are being removed");
        if let Some(reports) =
            self.publications.reports(key).filter(|it| it.reporting != Reporting::Nobody)
        {
            let mut reported = ClusterState::new(&state.target, 0);
            self.note_report(reports, &mut reported);
            state.summary.ready_replicas = reported.summary.ready_replicas;
        }
        state
    }

    /// Notes what stands between the decision and the member, and returns what the member has answered.
    fn note_member(
        &self,
        key: &PlacementKey,
        state: &mut ClusterState,
        waits: &[Wait],
    ) -> Option<(&AllocatedShare, &ShareReport)> {
        let target = state.target.clone();
        // Jobs that have ended wait for nothing, whatever becomes of their cluster.
        if state.note_wait(waits) == Some("Retained") {
            return None;
        }
        let share = self.allocations.share(key, &target);
        let is_lost = share.is_some_and(|it| it.listed().is_none() && it.running().is_some());
        match self.allocations.obstacle(key, &target) {
            Some(Obstacle::Refused(cause)) if is_lost => {
                let holds =
                    self.targets.target(&target).map(|it| HeldBack::among(&it.status.conditions));
                let message = if holds
                    .iter()
                    .flatten()
                    .any(|it| it.reason == HoldReason::TargetNamespaceLost)
                {
                    "it runs on, but its allocation went with its target's namespace".to_owned()
                } else {
                    format!(
                        "it runs on, but the hub has lost its allocation and refuses a new one, which berth init may fix: {cause}"
                    )
                };
                state.note(Severity::Refused, ALLOCATION_LOST, &message);
            }
            Some(Obstacle::Undeliverable(cause)) => {
                state.note(Severity::Held, "Undeliverable", &cause);
            }
            Some(Obstacle::Refused(cause)) => {
                state.note(
                    Severity::Refused,
                    "AllocationRefused",
                    &format!("the hub refused its allocation: {cause}"),
                );
            }
            None => {}
        }
        if self.is_in_touch(&target) {
            // Until a renamed placement takes a cluster over, its pods run under the old name.
            let former =
                self.planner.predecessors(key).filter_map(|it| self.allocations.share(it, &target));
            let serving = share
                .into_iter()
                .chain(former)
                .find(|it| it.listed().is_some_and(|it| !it.is_ending()));
            state.summary.ready_replicas =
                serving.and_then(Share::last_report).map_or(0, |it| it.ready_replicas.max(0));
            let (share, record) = (share?, self.records.get(key)?);
            return share
                .answered()
                .filter(|(entry, _)| record.is_running_as(entry, &self.records.placement_crd));
        }
        self.note_silence(state);
        None
    }

    fn note_silence(&self, state: &mut ClusterState) {
        let target = &state.target;
        let ready = self.targets.target(target).and_then(|it| find(&it.status.conditions, READY));
        match ready.filter(|_| self.store.sees(&target.workspace, |sight| sight.provider)) {
            Some(ready) if ready.reason == FAILOVER_PAUSED => {
                state.note(Severity::Silent, FAILOVER_PAUSED, &ready.message);
            }
            Some(ready) => state.note(Severity::Silent, "TargetNotReady", &ready.message),
            None => state.note(Severity::Silent, "TargetUnknown", "the target cannot be read"),
        }
    }
}
