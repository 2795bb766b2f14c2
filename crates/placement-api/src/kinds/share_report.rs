//! What a syncer says of one share.

use super::resource::{is_default, parts, words};
use crate::{AllocatedShare, ManifestRef};

impl ShareReport {
    /// Whether it describes the share as that is now.
    pub fn answers(&self, share: &AllocatedShare) -> bool {
        self.observed_generation == share.generation
    }
}

impl ShareState {
    /// Whether the cluster has accepted every manifest.
    pub fn is_applied(self) -> bool {
        matches!(self, Self::NotReady | Self::Ready | Self::Completed | Self::Failed)
    }

    /// Whether all of the share runs, or has run, as it should.
    pub fn is_ready(self) -> bool {
        matches!(self, Self::Ready | Self::Completed)
    }
}

words! {
    /// The state of a share on a cluster.
    pub enum ShareState {
        /// Some manifest is refused, or waits. What was applied before still runs.
        #[default]
        NotApplied,
        /// The cluster offers too little for it, so nothing of it was changed.
        InsufficientCapacity,
        /// Every manifest is applied, and something does not run yet, or fails to.
        NotReady,
        /// All of it runs as it is written.
        Ready,
        /// Its only pods were those of Jobs, and all have finished well.
        Completed,
        /// Its only pods were those of Jobs, all have ended, and at least one has failed.
        Failed,
        /// It is withdrawn or orphaned, and that is under way.
        Removing,
        /// Its objects and their pods are gone or, if it is orphaned, no longer berth's.
        Removed,
    }
}

parts! {
    /// How a share fares on its cluster.
    pub struct ShareReport {
        /// The share's name.
        pub name: String,
        /// The generation of the share that this describes.
        #[serde(default, skip_serializing_if = "is_default")]
        pub observed_generation: i64,
        /// Its state in a word.
        pub state: ShareState,
        /// Why it is not Ready or not Removed, as one CamelCase word.
        #[serde(default, skip_serializing_if = "is_default")]
        pub reason: String,
        /// The cluster's error message.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: String,
        /// The replicas that take room on the cluster: those asked for, or more while some are still stopping.
        #[serde(default, skip_serializing_if = "is_default")]
        pub replicas: i32,
        /// The replicas that are ready.
        #[serde(default, skip_serializing_if = "is_default")]
        pub ready_replicas: i32,
        /// The replicas for which the cluster has no node, or no capacity.
        #[serde(default, skip_serializing_if = "is_default")]
        pub unschedulable_replicas: i32,
        /// The last revision at which the share was Ready on this cluster.
        #[serde(default, skip_serializing_if = "is_default")]
        pub ready_revision: Option<String>,
        /// With InsufficientCapacity: what the cluster runs of it instead.
        #[serde(default, skip_serializing_if = "is_default")]
        pub accepted: Option<Box<AllocatedShare>>,
        /// The objects that have pods or are not ready, by group, kind and name.
        #[serde(default, skip_serializing_if = "is_default")]
        pub objects: Vec<ObjectStatus>,
        /// How many further objects it has. They are no worse off than those that are listed.
        #[serde(default, skip_serializing_if = "is_default")]
        pub other_objects: i32,
    }

    /// How one object fares on a cluster.
    pub struct ObjectStatus {
        /// The object.
        pub object: ManifestRef,
        /// Its state in a word.
        pub state: ObjectState,
        /// The pods that it should have, if it has pods.
        #[serde(default, skip_serializing_if = "is_default")]
        pub replicas: Option<i32>,
        /// The replicas that are ready.
        #[serde(default, skip_serializing_if = "is_default")]
        pub ready_replicas: Option<i32>,
        /// Why it is not ready, as one CamelCase word, such as ImagePullBackOff.
        #[serde(default, skip_serializing_if = "is_default")]
        pub reason: String,
        /// The cluster's error message.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: String,
        /// Whether it is a Deployment that is past its progress deadline.
        #[serde(default, skip_serializing_if = "is_default")]
        pub overdue: bool,
    }
}

words! {
    /// The state of an object on a cluster.
    pub enum ObjectState {
        /// It is applied, or about to be, and on its way to being ready.
        #[default]
        Progressing,
        /// It runs as it is written.
        Ready,
        /// It is a Job or a Pod that has finished well.
        Completed,
        /// It is applied, and something keeps it from running, such as a bad image.
        Failing,
        /// The cluster refused it, or it is somebody else's. What was applied before still runs.
        Refused,
    }
}
