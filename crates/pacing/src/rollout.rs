//! Which clusters get a new revision next.
//!
//! One cluster gets it first, and must stay Ready for the soak time. Waves follow, for as long as every cluster that
//! has it stays Ready. What is known of the revision is committed too, so it outlasts the cluster that showed it.

use std::sync::Arc;
use std::time::Duration;

use berth_placement_api::{
    HeldBack, HoldReason, IntOrString, RolloutProgress, RolloutState, Timestamp,
};

use crate::{Cluster, Context, Health, Paced, Running, after};

const DEFAULT_PERCENT: usize = 25;

/// Whether a cluster gets the new revision now, and as what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Wait,
    /// The rollout stops while it is not Ready.
    OnTrial,
    /// It was unhealthy before, so it does not hold the revision back.
    Excused,
    /// It is a new share, and gets the stable revision instead.
    Stable,
}

/// The revision at which new shares start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    Current,
    /// No running share is left to try the current revision, so one new share does.
    First,
    /// The stable revision where that can run, and else the current one.
    Stable,
    /// The stable revision, or none.
    OnlyStable,
}

/// How a cluster fares on its old revision, in the order in which they get the new one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fitness {
    /// It has nothing to lose, so it waits for no wave.
    Broken,
    /// The last rollout stopped at it.
    Stuck,
    Well,
    /// It is unhealthy for a reason of its own, so it could prove nothing.
    Unwell,
}

impl Fitness {
    fn of(context: &Context<'_>, cluster: &Cluster<'_>) -> Self {
        let Context { desired, now, .. } = *context;
        let has_replicas =
            desired.application.is_some_and(|it| !it.demand.replica.requests.is_empty());
        let runs_stable = cluster.commitment.revision.as_ref() == desired.stable;
        match report(cluster) {
            _ if cluster.commitment.replicas == 0 && cluster.wanted() > Some(0) => Self::Broken,
            Some(it) if it.is_well() => Self::Well,
            Some(it) if it.health == Health::Failing => Self::Broken,
            // A new share that is still starting is about to restore the service.
            report if runs_stable && !report.is_some_and(|it| it.was_ready) => Self::Unwell,
            Some(it) if has_replicas && it.given > 0 && it.ready == 0 => Self::Broken,
            _ if cluster.commitment.on_trial => Self::Stuck,
            _ if cluster.commitment.was_unhealthy || is_stuck(cluster, now) => Self::Unwell,
            _ => Self::Well,
        }
    }
}

/// A cluster's report on the revision that it has, at whatever count.
fn report<'a>(cluster: &Cluster<'a>) -> Option<&'a Running> {
    cluster.report().filter(|it| Some(&it.revision) == cluster.commitment.revision.as_ref())
}

fn is_well(cluster: &Cluster<'_>) -> bool {
    report(cluster).is_some_and(Running::is_well)
}

/// Whether a cluster is unhealthy, and not just starting.
fn is_stuck(cluster: &Cluster<'_>, now: Timestamp) -> bool {
    report(cluster).is_some_and(|it| !it.is_well()) && !cluster.observation.is_starting(now)
}

/// Whether a cluster shows that its revision is bad. Pods that find no node say nothing of that.
fn shows_failure(cluster: &Cluster<'_>, now: Timestamp) -> bool {
    report(cluster).filter(|it| it.unschedulable == 0).is_some_and(|it| {
        let has_relapsed = it.was_ready && cluster.observation.well_since().is_none();
        // One that is slow to start only delays the rollout, until it leaves and can prove nothing any more.
        matches!(it.health, Health::Failing | Health::Failed)
            || ((has_relapsed || cluster.goal.is_none()) && is_stuck(cluster, now))
    })
}

/// Whether a share is moving away only because its rolling update finds no node for the extra pods.
fn leaves_to_surge(context: &Context<'_>, cluster: &Cluster<'_>) -> bool {
    cluster.goal.is_none()
        && cluster.is_reachable
        && context.fleet.target(cluster.slot).is_some_and(|it| !it.spec.draining)
        && report(cluster).is_some_and(|it| it.unschedulable > 0 && it.ready >= it.given)
}

/// The rollout of one placement's current revision.
pub(crate) struct Rollout<'a> {
    context: &'a Context<'a>,
    revision: &'a Arc<str>,
    soak: Duration,
    /// `None` until the first wave has been given out.
    state: Option<RolloutState>,
    failed_on: Option<String>,
    /// When the soak that is under way ends.
    soaks_until: Option<Timestamp>,
    /// Whether a reachable cluster was on trial before anything was changed.
    had_trial: bool,
}

impl<'a> Rollout<'a> {
    /// Finds out what is known of the current revision, if the placement has one and serves with it.
    pub(crate) fn judge(context: &'a Context<'a>, clusters: &mut [Cluster<'_>]) -> Option<Self> {
        let desired = &context.desired;
        let revision =
            desired.application.filter(|it| !it.runs_to_completion)?.revision.as_ref()?;
        let committed = context.rollout.filter(|it| *it.revision == **revision);
        let seconds = desired.spec.rollout.as_ref().and_then(|it| it.soak_seconds);
        let mut rollout = Self {
            context,
            revision,
            soak: seconds
                .map_or(context.settings.soak, |it| Duration::from_secs(it.unsigned_abs())),
            state: committed.map(|it| it.state),
            failed_on: committed.and_then(|it| it.failed_on.clone()),
            soaks_until: None,
            had_trial: false,
        };
        let holds = [HoldReason::RevisionFailed, HoldReason::RevisionUnproven, HoldReason::Soaking];
        if committed.is_some() && desired.acknowledged.is_some_and(|it| holds.contains(&it)) {
            rollout.acknowledge(clusters);
        }
        if rollout.is_under_way(clusters) {
            rollout.weigh_reports(clusters);
        }
        Some(rollout)
    }

    fn has_it(&self, cluster: &Cluster<'_>) -> bool {
        cluster.commitment.revision.as_ref() == Some(self.revision)
            && !cluster.commitment.is_retained()
    }

    fn is_on_trial(&self, cluster: &Cluster<'_>) -> bool {
        self.has_it(cluster) && cluster.commitment.on_trial
    }

    /// Whether a cluster runs an earlier revision.
    pub(crate) fn is_behind(&self, cluster: &Cluster<'_>) -> bool {
        cluster.commitment.revision.as_ref().is_some_and(|it| it != self.revision)
            && !cluster.commitment.is_retained()
    }

    /// Whether there is an earlier revision to protect. An unreachable cluster does not keep a finished rollout open.
    pub(crate) fn is_under_way(&self, clusters: &[Cluster<'_>]) -> bool {
        let is_undecided = matches!(self.state, Some(RolloutState::Started | RolloutState::Failed));
        (is_undecided && self.context.desired.stable.is_some())
            || clusters.iter().any(|it| self.is_behind(it) && (is_undecided || it.is_reachable))
    }

    pub(crate) fn start(&self, clusters: &[Cluster<'_>]) -> Start {
        let behind = || clusters.iter().filter(|it| self.is_behind(it));
        let is_anywhere = behind().next().is_some();
        let serves = |it: &Cluster<'_>| self.has_it(it) && it.is_reachable && is_well(it);
        let holders = || clusters.iter().filter(|it| self.has_it(it));
        let is_untried =
            holders().next().is_some() && holders().all(|it| leaves_to_surge(self.context, it));
        match self.state {
            Some(RolloutState::Failed) if is_anywhere => Start::OnlyStable,
            Some(RolloutState::Proven) => Start::Current,
            // The current revision alone serves, and a move is no reason to go back from it.
            Some(RolloutState::Started) if !is_anywhere && clusters.iter().any(serves) => {
                Start::Current
            }
            // At the stable revision, the new share would need the very surge that it moved to avoid.
            Some(RolloutState::Started) if is_untried => Start::First,
            None if !behind().any(|it| it.is_reachable && it.goal.is_some()) => Start::First,
            _ => Start::Stable,
        }
    }

    fn has_failed(&self) -> bool {
        self.state == Some(RolloutState::Failed)
    }

    pub(crate) fn is_proven(&self) -> bool {
        self.state == Some(RolloutState::Proven)
    }

    /// Whether a cluster's replicas are too new for older ones to stop on their account.
    pub(crate) fn is_unproven_on(&self, cluster: &Cluster<'_>) -> bool {
        self.has_it(cluster) && !self.is_proven()
    }

    /// Takes an operator's word that the revision is good. What is unhealthy now no longer counts against it.
    fn acknowledge(&mut self, clusters: &mut [Cluster<'_>]) {
        (self.state, self.failed_on) = (Some(RolloutState::Proven), None);
        for cluster in clusters.iter_mut().filter(|it| self.has_it(it) && !is_well(it)) {
            (cluster.commitment.on_trial, cluster.commitment.was_unhealthy) = (false, true);
        }
    }

    fn note_first_wave(&mut self, clusters: &[Cluster<'_>]) {
        if self.state.is_none() && clusters.iter().any(|it| self.is_on_trial(it)) {
            self.state = Some(RolloutState::Started);
        }
    }

    /// If the first cluster was taken away with nothing against the revision, another may take its place.
    pub(crate) fn reopen_first_wave(&mut self, clusters: &[Cluster<'_>]) {
        let is_replaceable = self.had_trial && !clusters.iter().any(|it| self.is_on_trial(it));
        self.state.take_if(|state| *state == RolloutState::Started && is_replaceable);
    }

    fn weigh_reports(&mut self, clusters: &mut [Cluster<'_>]) {
        let Context { fleet, now, .. } = *self.context;
        for cluster in clusters.iter_mut().filter(|it| it.commitment.was_unhealthy && is_well(it)) {
            (cluster.commitment.on_trial, cluster.commitment.was_unhealthy) = (true, false);
        }
        self.had_trial = clusters.iter().any(|it| self.is_on_trial(it) && it.is_reachable);
        self.note_first_wave(clusters);
        let failed = clusters.iter().filter(|it| self.is_on_trial(it) && shows_failure(it, now));
        if let Some(target) = failed.map(|it| fleet.key(it.slot)).min() {
            self.state = Some(RolloutState::Failed);
            self.failed_on.get_or_insert_with(|| target.to_string());
        } else if !self.is_proven() {
            // Only the cluster on which it failed can show that it has recovered.
            let may_prove = |it: &&Cluster<'_>| {
                self.has_it(it)
                    && self
                        .failed_on
                        .as_ref()
                        .is_none_or(|name| *name == fleet.key(it.slot).to_string())
            };
            self.soaks_until =
                clusters.iter().filter(may_prove).filter_map(|it| self.soaked_at(it)).min();
            if self.soaks_until.take_if(|until| *until <= now).is_some() {
                (self.state, self.failed_on) = (Some(RolloutState::Proven), None);
            }
        }
    }

    /// When a cluster will have been Ready for the soak time, if it is Ready.
    fn soaked_at(&self, cluster: &Cluster<'_>) -> Option<Timestamp> {
        let Context { fleet, now, .. } = *self.context;
        let since = cluster
            .observation
            .well_since()
            .filter(|_| is_well(cluster) && cluster.is_reachable)?;
        if self.soak.is_zero() {
            return Some(now);
        }
        // Nobody saw how it fared while it was unreachable.
        let reachable_since = fleet.target(cluster.slot).and_then(|it| it.ready_changed_at());
        Some(after(reachable_since.map_or(since, |it| it.min(now).max(since)), self.soak))
    }

    /// Says of each cluster whether it gets the revision now, if it is behind.
    ///
    /// One that cannot be updated, as for lack of room, takes no place in the wave, but keeps back those that `orderBy` puts after it.
    pub(crate) fn next_wave(
        &mut self,
        clusters: &[Cluster<'_>],
        can_update: impl Fn(&Cluster<'_>) -> bool,
    ) -> Vec<Admission> {
        let mut wave = vec![Admission::Wait; clusters.len()];
        if self.has_failed() {
            return wave;
        }
        self.note_first_wave(clusters);
        let mut left = self.wave_size(clusters);
        let mut blocked_label = None;
        for (fitness, label, index) in self.due(clusters) {
            if blocked_label.is_some_and(|it| it != label) {
                left = 0;
            }
            // One that the last revision broke must prove this one, or each bad revision would break another cluster.
            let is_excused = match fitness {
                Fitness::Broken => !clusters[index].commitment.on_trial,
                Fitness::Unwell => self.state.is_some(),
                Fitness::Stuck | Fitness::Well => false,
            };
            if fitness == Fitness::Broken || left > 0 {
                wave[index] = if is_excused { Admission::Excused } else { Admission::OnTrial };
                if fitness == Fitness::Broken && is_excused {
                    continue;
                }
                if can_update(&clusters[index]) {
                    left = left.saturating_sub(1);
                } else {
                    blocked_label.get_or_insert(label);
                }
            }
        }
        wave
    }

    /// The clusters that are to get the revision, in order, each with its `orderBy` label and its index.
    fn due(&self, clusters: &[Cluster<'_>]) -> Vec<(Fitness, Option<&'a str>, usize)> {
        let Context { fleet, desired, .. } = *self.context;
        let order_by = desired.spec.rollout.as_ref().and_then(|it| it.order_by.as_deref());
        // An unreachable cluster could not pass its trial, and would stop the rollout for no fault of that.
        let due = clusters.iter().enumerate().filter(|(_, it)| {
            self.is_behind(it)
                && it.is_reachable
                && !it.awaits_handover
                && it.deliverable().is_some_and(|goal| goal.revision == Some(self.revision))
        });
        let due = due.map(|(index, cluster)| {
            let label = order_by.and_then(|key| fleet.label(cluster.slot, key));
            let number = label.and_then(|label| label.parse::<u64>().ok());
            let rank =
                (label.is_none(), number.is_none(), number, label, fleet.position(cluster.slot));
            (Fitness::of(self.context, cluster), rank, index)
        });
        let mut due: Vec<_> = due.collect();
        due.sort_unstable();
        due.into_iter().map(|(fitness, (.., label, _), index)| (fitness, label, index)).collect()
    }

    fn wave_size(&self, clusters: &[Cluster<'_>]) -> usize {
        let staying = || clusters.iter().filter(|it| it.goal.is_some());
        let is_waiting = staying().any(|it| self.is_on_trial(it) && !is_well(it));
        let stated =
            self.context.desired.spec.rollout.as_ref().and_then(|it| it.max_unavailable.as_ref());
        let percent = match stated {
            _ if self.state.is_none() => return 1,
            _ if !self.is_proven() || is_waiting => return 0,
            Some(IntOrString::Int(count)) => return count.unsigned_abs().max(1) as usize,
            Some(IntOrString::String(text)) => {
                text.trim_end_matches('%').parse().unwrap_or(DEFAULT_PERCENT)
            }
            None => DEFAULT_PERCENT,
        };
        (staying().count() * percent / 100).max(1)
    }

    /// Takes what the clusters are to be given, and says what is to be committed of the revision.
    pub(crate) fn conclude(mut self, clusters: &mut [Cluster<'_>]) -> Paced {
        self.note_first_wave(clusters);
        self.reopen_first_wave(clusters);
        if !self.is_under_way(clusters) {
            // Nothing waits for the last wave, so its end needs no write.
            clusters.iter_mut().for_each(|cluster| cluster.commitment.end_trial());
            return Paced::default();
        }
        let rollout = self.state.map(|state| {
            let mut progress = RolloutProgress::default();
            (progress.revision, progress.state) = (self.revision.to_string(), state);
            progress.failed_on.clone_from(&self.failed_on);
            progress
        });
        Paced { rollout, held_back: self.held_back(clusters), wake_at: self.soaks_until }
    }

    fn held_back(&self, clusters: &[Cluster<'_>]) -> Option<HeldBack> {
        let (revision, anyway) = (self.revision, "roll it out anyway");
        let (reason, what, purpose) = match (&self.failed_on, self.soaks_until) {
            _ if self.state? == RolloutState::Proven => return None,
            _ if !clusters.iter().any(|it| self.is_behind(it)) => return None,
            (Some(target), _) => {
                let what = format!(
                    "Revision {revision} failed on {target}, and reaches no other cluster until it recovers there or is replaced"
                );
                (HoldReason::RevisionFailed, what, anyway)
            }
            (None, Some(_)) => {
                let what = format!(
                    "Revision {revision} must stay Ready on its first cluster for {} s",
                    self.soak.as_secs()
                );
                (HoldReason::Soaking, what, "go on at once")
            }
            (None, None) if clusters.iter().any(|it| self.is_on_trial(it) && it.is_reachable) => {
                return None;
            }
            (None, None) => {
                let what = format!(
                    "The first cluster to get revision {revision} was lost before it had proven that revision"
                );
                (HoldReason::RevisionUnproven, what, anyway)
            }
        };
        Some(HeldBack::of_placement(reason, self.context.desired.key, what, purpose))
    }
}
