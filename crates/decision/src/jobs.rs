//! What runs once, runs once: which Jobs have ended where, and who does which completions.

use std::cmp::Reverse;

use berth_manifests::Application;
use berth_placement_api::{
    JobRuns, JobShare, JobSpecDigest, ManifestRef, TargetKey, Time, Timestamp,
};

/// One target's replicas before and after a turn.
pub(crate) struct Resize {
    pub(crate) target: TargetKey,
    pub(crate) before: u32,
    pub(crate) after: u32,
}

/// The runs of one placement's Jobs, in the making.
pub(crate) struct Runs(JobRuns);

fn digests(application: &Application) -> impl Iterator<Item = JobSpecDigest> {
    application.jobs.iter().map(|job| {
        let mut digest = JobSpecDigest::default();
        (digest.object, digest.digest) = (ManifestRef::from(&job.id), job.digest.to_string());
        digest
    })
}

/// Whether every Job of an application has ended with the spec that it has now.
pub(crate) fn have_all_ended(runs: &JobRuns, application: &Application) -> bool {
    application.runs_to_completion && digests(application).all(|job| runs.ended.contains(&job))
}

/// Whether these runs are those of an application's Jobs as they are now.
pub(crate) fn are_current(runs: &JobRuns, application: &Application) -> bool {
    digests(application).all(|job| runs.current.contains(&job) || runs.ended.contains(&job))
}

impl Runs {
    /// Goes on from the recorded runs, or starts anew if a Job has been added or changed.
    pub(crate) fn of(recorded: Option<&JobRuns>, application: &Application) -> Self {
        if let Some(runs) =
            recorded.filter(|runs| are_current(runs, application) && !runs.current.is_empty())
        {
            return Self(runs.clone());
        }
        let has_ended = |job: &JobSpecDigest| {
            application.runs_to_completion && recorded.is_some_and(|runs| runs.ended.contains(job))
        };
        let mut runs = JobRuns::default();
        (runs.ended, runs.current) = digests(application).partition(has_ended);
        Self(runs)
    }

    /// What a decision is to remember, unless that is nothing.
    pub(crate) fn record(self) -> Option<JobRuns> {
        (!self.0.shares.is_empty() || !self.0.ended.is_empty()).then_some(self.0)
    }

    pub(crate) fn recorded(&self) -> &JobRuns {
        &self.0
    }

    fn open(&mut self, target: &TargetKey) -> &mut JobShare {
        let index = self.0.position(target).unwrap_or_else(|index| {
            let mut share = JobShare::default();
            (share.workspace, share.cluster_name) =
                (target.workspace.clone(), target.name.to_string());
            self.0.shares.insert(index, share);
            index
        });
        &mut self.0.shares[index]
    }

    /// Notes that the Jobs of a share have ended.
    pub(crate) fn end(&mut self, target: &TargetKey, replicas: u32, failed: bool, at: Timestamp) {
        self.0.failed |= failed;
        let share = self.open(target);
        share.ended_replicas = share.ended_replicas.saturating_add_unsigned(replicas);
        share.ended_completions = share.completions.unwrap_or(0);
        (share.ended_at, share.failed) = (Some(Time(at)), failed);
    }

    /// Notes that no share is left to run.
    pub(crate) fn end_everywhere(&mut self) {
        let JobRuns { current, ended, .. } = &mut self.0;
        ended.retain(|old| current.iter().all(|job| job.object != old.object));
        ended.extend(current.iter().cloned());
    }

    /// Divides `total` completions among the targets that have a share now, in order of their names.
    ///
    /// A running Job cannot give completions back, so each keeps its part. Only what a lost share had is divided
    /// again, among those that take its replicas.
    pub(crate) fn divide(&mut self, total: u32, shares: &[Resize]) {
        for it in &mut self.0.shares {
            let target = TargetKey::new(&it.workspace, &it.cluster_name);
            if shares.binary_search_by(|share| share.target.cmp(&target)).is_err() {
                it.completions = it.ended_at.is_some().then_some(it.ended_completions);
            }
        }
        self.0.shares.retain(|it| it.completions.is_some());
        let assigned = self.0.shares.iter().filter_map(|it| it.completions).map(i32::unsigned_abs);
        let free = assigned.fold(total, u32::saturating_sub);
        let is_first = self.0.shares.is_empty();
        let grows = !is_first && shares.iter().any(|it| it.after > it.before);
        let weights = shares
            .iter()
            .map(|it| if grows { it.after.saturating_sub(it.before) } else { it.after });
        for (share, more) in shares.iter().zip(apportion(free, &weights.collect::<Vec<_>>())) {
            let completions = self.open(&share.target).completions.get_or_insert(0);
            *completions = completions.saturating_add_unsigned(more);
        }
    }

    /// Forgets who had which completions, as a CronJob may at any time.
    pub(crate) fn forget_shares(&mut self) {
        self.0.shares.clear();
    }
}

/// Parts of a total in proportion to weights, by the largest remainder. With no weight at all, each is 0.
fn apportion(total: u32, weights: &[u32]) -> Vec<u32> {
    let sum: u64 = weights.iter().copied().map(u64::from).sum();
    if sum == 0 {
        return vec![0; weights.len()];
    }
    let scaled = |index: usize| u64::from(total) * u64::from(weights[index]);
    let mut parts: Vec<u32> =
        (0..weights.len()).map(|index| (scaled(index) / sum) as u32).collect();
    let left = total - parts.iter().sum::<u32>();
    let mut order: Vec<usize> = (0..weights.len()).collect();
    order.sort_by_key(|&index| Reverse(scaled(index) % sum));
    order.into_iter().take(left as usize).for_each(|index| parts[index] += 1);
    parts
}
