//! What a decision remembers of the past, so that a new leader knows it too.

use super::resource::{is_default, parts, words};
use crate::{ManifestRef, TargetKey, Time, WorkspacePath};

parts! {
    /// The objects that a placement's selectors have selected.
    pub struct Selection {
        /// A digest of the fields of the placement that select objects.
        pub digest: String,
        /// The objects.
        #[serde(default, skip_serializing_if = "is_default")]
        pub objects: Vec<ManifestRef>,
        /// The uid that the Workload CRD had.
        #[serde(default, skip_serializing_if = "is_default")]
        pub definition_uid: Option<String>,
    }

    /// How far one revision has proven itself.
    pub struct RolloutProgress {
        /// The revision.
        pub revision: String,
        /// What is known of it.
        pub state: RolloutState,
        /// If it has failed: the cluster on which that was seen.
        #[serde(default, skip_serializing_if = "is_default")]
        pub failed_on: Option<String>,
    }

    /// A cluster whose replicas stayed unready.
    pub struct Replacement {
        /// The cluster's workspace. The default is root.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// The cluster's name.
        pub cluster_name: String,
        /// The revision that they ran.
        pub revision: String,
    }

    /// The runs of a placement whose only pods are those of Jobs.
    pub struct JobRuns {
        /// The Jobs that `shares` is about.
        #[serde(default, skip_serializing_if = "is_default")]
        pub current: Vec<JobSpecDigest>,
        /// Each cluster's part in them, if it has ended or has completions of its own, by workspace and name.
        #[serde(default, skip_serializing_if = "is_default")]
        pub shares: Vec<JobShare>,
        /// The Jobs that have ended everywhere. They run again only when their own spec changes.
        #[serde(default, skip_serializing_if = "is_default")]
        pub ended: Vec<JobSpecDigest>,
        /// Whether they failed on some cluster.
        #[serde(default, skip_serializing_if = "is_default")]
        pub failed: bool,
    }

    /// One Job, with one spec.
    pub struct JobSpecDigest {
        /// The Job.
        pub object: ManifestRef,
        /// A digest of its spec.
        pub digest: String,
    }

    /// What one cluster does of a placement's Jobs.
    pub struct JobShare {
        /// The cluster's workspace. The default is root.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// The cluster's name.
        pub cluster_name: String,
        /// Its part of the completions of a divided Job, those that have ended included.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub completions: Option<i32>,
        /// The completions that it had when its Jobs last ended.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub ended_completions: i32,
        /// The replicas with which its Jobs ended. They are not placed again.
        #[schemars(range(min = 0))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub ended_replicas: i32,
        /// When they ended, if they have.
        #[serde(default, skip_serializing_if = "is_default")]
        pub ended_at: Option<Time>,
        /// Whether one of them failed.
        #[serde(default, skip_serializing_if = "is_default")]
        pub failed: bool,
    }
}

impl Replacement {
    /// Whether it is the replicas on this cluster that are being replaced.
    pub fn is_on(&self, target: &TargetKey) -> bool {
        (&self.workspace, &*self.cluster_name) == (&target.workspace, &*target.name)
    }
}

impl JobRuns {
    /// Where a cluster is in `shares`, or where it would go.
    ///
    /// # Errors
    /// If it is not there.
    pub fn position(&self, target: &TargetKey) -> Result<usize, usize> {
        let wanted = (&target.workspace, &*target.name);
        self.shares.binary_search_by(|it| (&it.workspace, &*it.cluster_name).cmp(&wanted))
    }

    /// A cluster's part.
    pub fn share(&self, target: &TargetKey) -> Option<&JobShare> {
        self.shares.get(self.position(target).ok()?)
    }

    /// The parts of the clusters on which Jobs have ended.
    pub fn ended_shares(&self) -> impl Iterator<Item = &JobShare> {
        self.shares.iter().filter(|share| share.ended_at.is_some())
    }

    /// The replicas with which they ended, on all clusters together.
    pub fn ended_replicas(&self) -> u32 {
        self.shares
            .iter()
            .map(|share| share.ended_replicas.unsigned_abs())
            .fold(0, u32::saturating_add)
    }

    /// The Jobs that ended in an earlier run and have not changed, which no cluster is to be given again.
    pub fn skipped(&self) -> impl Iterator<Item = &ManifestRef> {
        self.ended.iter().filter(|job| !self.current.contains(job)).map(|job| &job.object)
    }
}

words! {
    /// What is known of a revision that is being rolled out.
    pub enum RolloutState {
        /// The first wave has it, and has not been Ready for long enough.
        #[default]
        Started,
        /// It has been Ready for long enough, so further waves follow.
        Proven,
        /// It has failed on a cluster, and reaches no other until it recovers.
        Failed,
    }
}
