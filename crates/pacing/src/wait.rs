//! Why a cluster does not run its goal yet.

/// Why a target does not run what was decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitReason {
    /// Stored decisions still promise its capacity to others.
    Promised,
    /// Others still run in its capacity.
    Capacity,
    /// Its old replicas stay until the new ones are ready.
    Replacement,
    /// It keeps an earlier revision until its wave.
    Rollout,
    /// It keeps an earlier revision until a workload has passed from one placement to another.
    Handover,
    /// The placement is suspended.
    Suspended,
    /// It has not reported its replicas gone.
    Stopping,
    /// Nobody reports on its replacement, so it stays listed for a time.
    Overlap,
    /// An earlier placement of this name is still being removed.
    Predecessor,
    /// The placement is pinned to it, and it no longer exists.
    TargetGone,
    /// A rule rejects a share that is kept for want of better.
    Barred,
    /// Its Jobs have ended, and stay for their logs.
    Retained,
    /// It would start at a revision that has failed.
    RevisionFailed,
}

impl WaitReason {
    /// Whether it waits for others to free capacity.
    pub fn is_for_capacity(self) -> bool {
        matches!(self, Self::Promised | Self::Capacity)
    }

    /// Whether old replicas stay until their placement gets further.
    pub fn holds_on(self) -> bool {
        matches!(self, Self::Replacement | Self::Rollout | Self::Handover | Self::Capacity)
    }

    /// The reason in a status, and its message.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Promised | Self::Capacity => {
                ("WaitingForRoom", "its room is not free until other replicas have stopped")
            }
            Self::Replacement => {
                ("WaitingForReplacement", "its old replicas stay until the new ones are ready")
            }
            Self::Rollout => {
                ("Rollout", "it keeps an earlier revision until the clusters before it are ready")
            }
            Self::Handover => (
                "WaitingForHandover",
                "it keeps an earlier revision until a workload has passed from one placement to another",
            ),
            Self::Suspended => ("Suspended", "nothing changes while spec.suspend is set"),
            Self::Stopping => ("Stopping", "the cluster has not reported its replicas gone"),
            Self::Overlap => ("Overlap", "it stays listed for a while beside its replacement"),
            Self::Predecessor => {
                ("WaitingForRemoval", "an earlier placement of this name is still being removed")
            }
            Self::Barred => ("PolicyDenied", "a rule rejects this cluster, so it gets no more"),
            Self::Retained => ("Retained", "its Jobs have ended, and stay for their logs"),
            Self::RevisionFailed => (
                "RevisionFailed",
                "it gets nothing while the newest revision is failing on another cluster",
            ),
            Self::TargetGone => ("TargetGone", "the cluster that it is pinned to no longer exists"),
        }
    }
}
