//! A placement's status, summed up over its targets.

use std::sync::Arc;

use berth_decision::{Breach, Diff, HeldBack, Outcome, Phase, Reason, Rejection, Rejections};
use berth_placement_api::conditions::{
    APPLIED, COMPLIANT, HELD, NOT_REPORTED, READY, SCHEDULED, STALLED,
};
use berth_placement_api::{
    Condition, DecisionSummary, DeletionPolicy, HoldReason, PlacementKey, PlacementPhase,
    WorkloadPlacementStatus,
};

use super::clusters::{ClusterState, Severity};
use super::{DECISION_REFUSED, NOTHING_TO_APPLY, REPORTS_UNREADABLE, StatusWriter, counted};
use crate::decision::Decision;
use crate::publish::Reporting;
use crate::store::Urgency;

/// Only so many targets say why they lag, and so many warnings are listed, to keep a status small.
const MOST_MESSAGES: usize = 50;

const WAITING_FOR_REMOVAL: &str = "WaitingForRemoval";

impl StatusWriter<'_> {
    /// The status that a placement should have, without generations and times, unless that is not known yet.
    pub(super) fn sum_up(
        &mut self,
        key: &PlacementKey,
    ) -> Option<(WorkloadPlacementStatus, Vec<Rejections>)> {
        let record = self.records.get_mut(key)?;
        // A refused decision is handed out again at once, unless it is no longer wanted.
        record.refusal.take_if(|_| record.writing.is_none());
        let record = self.records.get(key)?;
        let (placement, refusal) = (record.placement.as_ref()?, record.refusal.clone());
        if placement.deleted_at.is_some() {
            return Some((self.deleting(key, placement.status.clone()), Vec::new()));
        }
        if !placement.is_fed {
            return self.awaiting_applications(key).map(|status| (status, Vec::new()));
        }
        let mut status = WorkloadPlacementStatus::default();
        if let Some(decision) = &record.decision {
            status.selection = decision.selection.as_deref().cloned();
            status.rollout = decision.rollout.as_deref().cloned();
        }
        if let Some(contents) = self.planner.contents(key) {
            let application = contents.application;
            status.revision = application.revision.as_deref().map(str::to_owned);
            let absent = application.absent.iter().map(|id| {
                let label = if id.kind == "Secret" {
                    ", or holds without the label berth.dev/secret=source"
                } else {
                    ""
                };
                format!("its pods refer to {id}, which the hub lacks{label}")
            });
            let warnings = absent.chain(application.warnings.iter().map(ToString::to_string));
            status.warnings = warnings.take(MOST_MESSAGES).collect();
        }
        let waits = self.planner.waits(key);
        if waits.iter().any(|it| it.reason == WAITING_FOR_REMOVAL) {
            return Some((self.succeeding(key, status), Vec::new()));
        }
        let outcome = self.planner.is_decided(key).then(|| self.planner.outcome(key)).flatten();
        let is_stored = |outcome: &Outcome| outcome.change == Diff::None || refusal.is_some();
        let Some(outcome) = outcome.filter(is_stored) else {
            self.store.enqueue_status(key, Urgency::Later);
            let is_earlier = |it: &Arc<Decision>| it.placement.uid.as_deref() != placement.uid();
            let waits =
                record.writing.is_none() && record.decision.as_ref().is_some_and(is_earlier);
            return waits.then(|| (self.succeeding(key, status), Vec::new()));
        };
        let held_there =
            outcome.clusters.iter().flat_map(|it| it.held.iter().map(move |by| (it, by)));
        let untrusted = held_there.filter(|(_, by)| by.reason == Rejection::NotTrusted);
        let untrusted =
            untrusted.map(|(it, by)| format!("it cannot grow on {}: {}", it.target, by.message));
        status.warnings.extend(untrusted.take(MOST_MESSAGES.saturating_sub(status.warnings.len())));
        status.phase = Some(match outcome.phase {
            Phase::Scheduled => PlacementPhase::Scheduled,
            Phase::Degraded => PlacementPhase::Degraded,
            Phase::Unschedulable => PlacementPhase::Unschedulable,
            Phase::Invalid => PlacementPhase::Invalid,
            Phase::Completed => PlacementPhase::Completed,
            Phase::Failed => PlacementPhase::Failed,
            _ => return None,
        });
        let delivers =
            status.revision.is_some() || outcome.clusters.iter().any(|it| it.revision.is_some());
        let reporting =
            self.publications.reports(key).filter(|_| !delivers).map(|it| &it.reporting);
        if reporting == Some(&Reporting::Awaited) {
            return None;
        }
        let is_counted = delivers || reporting == Some(&Reporting::Current);
        let cluster_states = if delivers {
            self.cluster_states(&outcome, status.revision.as_deref(), &waits)
        } else {
            self.listed_cluster_states(&outcome, &waits)
        };
        let leaving = self.leaving(key, &outcome.clusters, &waits);
        let scheduled = scheduled(&outcome, refusal.as_deref());
        let mut holds = self.planner.held_back(key);
        holds.splice(..0, self.held_by_target(key));
        let ready = ready(&outcome, &scheduled, &cluster_states, is_counted);
        let ready = reporting.and_then(|it| unknown(it, &ready, &outcome)).unwrap_or(ready);
        let ready = holds.first().and_then(unready_for).unwrap_or(ready);
        let stalled = (outcome.phase == Phase::Invalid)
            .then(|| Condition::new(STALLED, Some(true), &scheduled.reason, &scheduled.message))
            .or_else(|| overdue(&cluster_states));
        status.conditions = [
            scheduled,
            applied(&cluster_states, delivers && !has_ended(&outcome)),
            compliant(&outcome),
            ready,
        ]
        .into();
        status.conditions.extend(stalled);
        status.conditions.extend(held(&holds));
        self.publications.report_copies(key, self.records, &mut status.conditions)?;
        status.wanted_replicas = outcome.wanted_replicas.map(i64::from);
        list(&mut status, cluster_states, leaving);
        status.ready_replicas.take_if(|_| !is_counted);
        Some((status, outcome.rejected))
    }

    /// The status of a placement that gets no decision until it is known where Argo CD runs it, if that takes an operator.
    fn awaiting_applications(&self, key: &PlacementKey) -> Option<WorkloadPlacementStatus> {
        let Reporting::Unreadable(cause) = self.publications.origin_unknown(key, self.records)?
        else {
            return None;
        };
        // A lost decision is rebuilt from the rest.
        let mut status = self.records.get(key)?.placement.as_ref()?.status.clone();
        let message = format!("It is not decided until it is known where it runs already. {cause}");
        status.phase = Some(PlacementPhase::Pending);
        status.ready_replicas = None;
        status.conditions = vec![Condition::new(READY, None, REPORTS_UNREADABLE, message)];
        Some(status)
    }

    /// The hold of one of its targets, if that concerns the placement.
    fn held_by_target(&self, key: &PlacementKey) -> Option<HeldBack> {
        self.allocations.shares_of(key).find_map(|(target, share)| {
            let held = self.targets.hold(target)?;
            (held.reason != HoldReason::HubRestored || share.is_held()).then_some(held)
        })
    }

    /// The status of a placement whose name the stored decision still has for another.
    fn succeeding(
        &self,
        key: &PlacementKey,
        mut status: WorkloadPlacementStatus,
    ) -> WorkloadPlacementStatus {
        let leaving = self.leaving(key, &[], &[]);
        let place = leaving.first().map(|it| format!(" from {}", it.target)).unwrap_or_default();
        let message = format!(
            "An earlier placement of this name is still being removed{place}. \
             For a cluster that is gone for good, berth unjoin --force ends the wait."
        );
        status.phase = Some(PlacementPhase::Pending);
        status.conditions = vec![Condition::new(READY, Some(false), WAITING_FOR_REMOVAL, message)];
        status.conditions.extend(held(&self.planner.held_back(key)));
        list(&mut status, Vec::new(), leaving);
        status
    }

    fn deleting(
        &self,
        key: &PlacementKey,
        mut status: WorkloadPlacementStatus,
    ) -> WorkloadPlacementStatus {
        let leaving = self.leaving(key, &[], &self.planner.waits(key));
        let policy = self.records.get(key).and_then(|it| it.placement.as_ref()?.deletion_policy());
        let fate = match policy {
            Some(DeletionPolicy::Orphan) => "left running on",
            _ if self.planner.has_successor(key) => {
                "handed to the placement that selects them now, on"
            }
            _ => "removed from",
        };
        let message =
            format!("Its workloads are being {fate} {}.", counted(leaving.len(), "cluster"));
        status.conditions = vec![Condition::new(READY, Some(false), "Deleting", message)];
        status.conditions.extend(held(&self.planner.held_back(key)));
        list(&mut status, Vec::new(), leaving);
        status
    }
}

fn list(
    status: &mut WorkloadPlacementStatus,
    cluster_states: Vec<ClusterState>,
    leaving: Vec<ClusterState>,
) {
    let sum =
        |of: fn(&ClusterState) -> i32| cluster_states.iter().map(|it| i64::from(of(it))).sum();
    status.clusters = i64::try_from(cluster_states.len()).ok();
    status.replicas = Some(sum(|it| it.summary.replicas));
    status.ready_replicas = Some(sum(|it| it.summary.ready_replicas.min(it.summary.replicas)));
    let mut decision = DecisionSummary::default();
    decision.clusters = cluster_states.into_iter().map(|it| it.summary).collect();
    decision.leaving = leaving.into_iter().map(|it| it.summary).collect();
    let all = decision.clusters.iter_mut().chain(&mut decision.leaving);
    all.filter(|it| !it.message.is_empty()).skip(MOST_MESSAGES).for_each(|it| it.message.clear());
    status.decision = Some(decision);
}

fn has_ended(outcome: &Outcome) -> bool {
    matches!(outcome.phase, Phase::Completed | Phase::Failed)
}

/// The condition of the most urgent hold. Each other one is a further line of its message, which starts with the reason.
fn held(holds: &[HeldBack]) -> Option<Condition> {
    let (first, others) = holds.split_first()?;
    let others = others.iter().map(|it| format!("{}: {}", it.reason, it.message));
    let lines = std::iter::once(first.message.clone()).chain(others);
    let lines: Vec<_> = lines.map(|it| it.replace('\n', " ")).collect();
    Some(Condition::new(HELD, Some(true), &first.reason.to_string(), lines.join("\n")))
}

/// A placement that runs objects which it no longer selects is not Ready, however well they run.
fn unready_for(held: &HeldBack) -> Option<Condition> {
    matches!(
        held.reason,
        HoldReason::HubRestored | HoldReason::ObjectsUnselected | HoldReason::ManifestsLost
    )
    .then(|| Condition::new(READY, Some(false), &held.reason.to_string(), &held.message))
}

/// What stands for `ready` if nothing is known of the replicas that another tool deploys.
fn unknown(reporting: &Reporting, ready: &Condition, outcome: &Outcome) -> Option<Condition> {
    match reporting {
        Reporting::Nobody if ready.status == "True" => {
            let message = format!(
                "{}, all decided. No report on its copies is read, so it moves on a timer.",
                extent(outcome)
            );
            Some(Condition::new(READY, None, NOT_REPORTED, message))
        }
        Reporting::Unreadable(cause) if ready.reason == REPORTS_UNREADABLE => {
            Some(Condition::new(READY, None, REPORTS_UNREADABLE, cause))
        }
        _ => None,
    }
}

fn scheduled(outcome: &Outcome, refusal: Option<&str>) -> Condition {
    let no =
        |reason: &str, message: String| Condition::new(SCHEDULED, Some(false), reason, message);
    match (refusal, outcome.reason) {
        (Some(cause), _) => no(DECISION_REFUSED, format!("The hub refused its decision: {cause}")),
        (None, Some(reason)) => {
            let mut message = format!(
                "{}.",
                outcome.message.as_deref().unwrap_or_default().trim_end_matches('.')
            );
            // Another tenant's names are not this one's to know.
            let by = outcome.preempted_by.iter().map(|other| {
                if other.workspace == outcome.placement.workspace {
                    format!(" Displaced by {}/{}.", other.namespace, other.name)
                } else {
                    " Displaced by a placement of another workspace.".to_owned()
                }
            });
            message.extend(by.collect::<std::collections::BTreeSet<_>>());
            if let Some(Breach { rule, target, .. }) = outcome.violations.first() {
                message = format!("{message} It keeps a share on {target}, which {rule} rejects.");
            } else if outcome.reason == Some(Reason::NoCandidates)
                && outcome.rejected.is_empty()
                && !outcome.placement.workspace.is_root()
            {
                message = format!(
                    "{message} A provider lets it in with berth grant {}.",
                    outcome.placement.workspace
                );
            }
            no(&reason.to_string(), message)
        }
        (None, None) if outcome.phase == Phase::Completed => {
            Condition::new(SCHEDULED, Some(true), "Completed", "Its Jobs have finished.")
        }
        (None, None) if outcome.phase == Phase::Failed => {
            let message = "Its Jobs have ended, and at least one has failed. A Job runs again when its spec changes.";
            Condition::new(SCHEDULED, Some(true), "Failed", message)
        }
        (None, None) => {
            Condition::new(SCHEDULED, Some(true), SCHEDULED, format!("{}.", extent(outcome)))
        }
    }
}

fn extent(outcome: &Outcome) -> String {
    let replicas: u64 = outcome.clusters.iter().map(|it| u64::from(it.replicas)).sum();
    format!("{} on {}", counted(replicas, "replica"), counted(outcome.clusters.len(), "cluster"))
}

/// A False condition in the words of the target that fares worst.
fn blame<'a>(
    type_: &str,
    cluster_states: impl DoubleEndedIterator<Item = &'a ClusterState> + Clone,
) -> Option<Condition> {
    let troubled = cluster_states.filter(|it| it.trouble != Severity::None);
    let ClusterState { target, summary, .. } =
        troubled.clone().rev().max_by_key(|it| it.severity())?;
    let message = match troubled.count() - 1 {
        0 => format!("{target}: {}", summary.message),
        more => format!(
            "{target}: {} (and {} not ready)",
            summary.message,
            counted(more, "more cluster")
        ),
    };
    Some(Condition::new(type_, Some(false), &summary.reason, message))
}

/// Tools that wait for a placement give up on it as they would on the Deployment itself.
fn overdue(cluster_states: &[ClusterState]) -> Option<Condition> {
    let message = cluster_states
        .iter()
        .find_map(|it| Some(format!("{}: {}", it.target, it.overdue.as_ref()?)))?;
    Some(Condition::new(STALLED, Some(true), "ProgressDeadlineExceeded", message))
}

fn applied(cluster_states: &[ClusterState], delivers: bool) -> Condition {
    blame(APPLIED, cluster_states.iter().filter(|it| !it.is_applied)).unwrap_or_else(|| {
        if !delivers {
            Condition::new(APPLIED, Some(true), NOTHING_TO_APPLY, "It has no manifests to deliver.")
        } else if cluster_states.is_empty() {
            Condition::new(APPLIED, Some(false), "NoShares", "It holds no share.")
        } else {
            Condition::new(APPLIED, Some(true), APPLIED, "Every cluster accepted the manifests.")
        }
    })
}

fn compliant(outcome: &Outcome) -> Condition {
    let words = |breaches: &[Breach], verb: &str| {
        let first = breaches.first()?;
        let more = match breaches.len() - 1 {
            0 => String::new(),
            more => format!(" (and {more} more)"),
        };
        Some(format!("{} {verb} its share on {}{more}.", first.rule, first.target))
    };
    match (words(&outcome.violations, "rejects"), words(&outcome.audited, "would reject")) {
        (Some(message), _) => Condition::new(COMPLIANT, Some(false), "PolicyDenied", message),
        (None, Some(message)) => Condition::new(COMPLIANT, Some(true), "AuditFindings", message),
        (None, None) => {
            Condition::new(COMPLIANT, Some(true), COMPLIANT, "No rule rejects a share.")
        }
    }
}

fn ready(
    outcome: &Outcome,
    scheduled: &Condition,
    cluster_states: &[ClusterState],
    is_counted: bool,
) -> Condition {
    if scheduled.status != "True" || has_ended(outcome) {
        return Condition::new(
            READY,
            Some(outcome.phase == Phase::Completed && scheduled.status == "True"),
            &scheduled.reason,
            &scheduled.message,
        );
    }
    blame(READY, cluster_states.iter()).unwrap_or_else(|| {
        let is_short = |it: &ClusterState| it.summary.ready_replicas < it.summary.replicas;
        let state = match (is_counted, cluster_states.iter().any(is_short)) {
            (false, _) => "all decided",
            (true, false) => "all ready",
            (true, true) => "at most. All that its autoscaler asks for are ready",
        };
        Condition::new(READY, Some(true), READY, format!("{}, {state}.", extent(outcome)))
    })
}

#[cfg(test)]
mod tests {
    use berth_decision::{Budget, Planner};
    use berth_files::{Options, Source};
    use berth_placement_api::{Timestamp, WorkspacePath};

    use super::*;

    #[test]
    fn a_victim_is_told_who_displaced_it_only_within_its_own_workspace() {
        let text = "{apiVersion: placement.kcp.io/v1alpha1, kind: WorkloadPlacement, metadata: {name: low}, spec: {}}";
        let files = berth_files::read(vec![Source::new("low", text.into())], &Options::default());
        let mut planner = Planner::default();
        planner.load(files.inputs()).unwrap();
        let _ = planner.step(Timestamp::UNIX_EPOCH, Budget::UNLIMITED);
        let root = WorkspacePath::root();
        let mut outcome = planner.outcome(&PlacementKey::new(&root, "default", "low")).unwrap();
        outcome.preempted_by = vec![
            PlacementKey::new(&root, "shop", "neighbour"),
            PlacementKey::new(&root.child("rival").unwrap(), "secret", "takeover"),
        ];
        let Condition { message, .. } = scheduled(&outcome, None);
        assert!(message.contains("shop/neighbour") && message.contains("another workspace"));
        assert!(
            ["rival", "secret", "takeover"].iter().all(|it| !message.contains(it)),
            "{message}"
        );
    }

    #[test]
    fn each_hold_has_a_line_of_the_condition() {
        let hold = |reason| HeldBack::new(reason, "It\nwaits", "go on", "it");
        let both = held(&[HoldReason::ObjectsUnselected, HoldReason::RevisionFailed].map(hold));
        let Condition { reason, message, .. } = both.unwrap();
        assert_eq!(reason, "ObjectsUnselected");
        let line = "It waits. To go on, run: it";
        assert_eq!(message, format!("{line}\nRevisionFailed: {line}"));
    }
}
