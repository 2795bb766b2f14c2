//! What a decision remembers of the past, so that a new leader knows it too.

use super::resource::{is_default, parts, words};
use crate::{ManifestRef, Time, WorkspacePath};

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
        /// The target's workspace. The default is root.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// The target's name.
        pub cluster_name: String,
        /// The revision that they ran.
        pub revision: String,
    }

    /// The runs of a placement whose only pods are those of Jobs.
    pub struct JobRuns {
        /// The Jobs that `shares` is about.
        #[serde(default, skip_serializing_if = "is_default")]
        pub current: Vec<JobSpecDigest>,
        /// Each target's part in them, if it has ended or has completions of its own.
        #[serde(default, skip_serializing_if = "is_default")]
        pub shares: Vec<JobShare>,
        /// The Jobs that have ended everywhere. They run again only when their own spec changes.
        #[serde(default, skip_serializing_if = "is_default")]
        pub ended: Vec<JobSpecDigest>,
        /// Whether they failed on some target.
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

    /// What one target does of a placement's Jobs.
    pub struct JobShare {
        /// The target's workspace. The default is root.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// The target's name.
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
