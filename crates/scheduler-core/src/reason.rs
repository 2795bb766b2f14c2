//! Why a target is no candidate, and why a placement is not scheduled.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

/// Why a target is no candidate. The first of these that applies is its reason.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Rejection {
    /// Its phase is not Ready.
    NotReady,
    /// It is being drained.
    Draining,
    /// It is cordoned.
    Cordoned,
    /// It has no syncer, and the placement has manifests to deliver.
    NoSyncer,
    /// It fails the cluster selector, is in no tier, or has no weight.
    SelectorMismatch,
    /// It has a taint that the placement does not tolerate.
    UntoleratedTaint,
    /// Its owner does not let this tenant place cluster-scoped objects.
    NotPermitted,
    /// It serves some selected kind in no usable version.
    MissingApi,
    /// A rule rejects it.
    PolicyDenied,
    /// A rule fails on it.
    PolicyError,
    /// Its latency is too high, or unknown.
    TooFar,
    /// It lacks the label of a `spread` entry.
    MissingTopologyLabel,
    /// A placement that this one must be beside is not in its domain.
    AffinityUnmet,
    /// A placement that this one must keep away from is in its domain.
    AntiAffinityConflict,
    /// Its provider has given a grant, and the tenant does not trust that provider.
    NotTrusted,
    /// The registered filter of this name rejects it.
    Custom(Arc<str>),
    /// It has too little room.
    InsufficientResources,
    /// It has the room, but not on nodes that the pods fit and may use.
    NoNodeFits,
}

impl Rejection {
    /// The word that output and conditions use.
    pub fn as_str(&self) -> &str {
        match self {
            Self::NotReady => "NotReady",
            Self::Draining => "Draining",
            Self::Cordoned => "Cordoned",
            Self::NoSyncer => "NoSyncer",
            Self::SelectorMismatch => "SelectorMismatch",
            Self::UntoleratedTaint => "UntoleratedTaint",
            Self::NotPermitted => "NotPermitted",
            Self::MissingApi => "MissingAPI",
            Self::PolicyDenied => "PolicyDenied",
            Self::PolicyError => "PolicyError",
            Self::TooFar => "TooFar",
            Self::MissingTopologyLabel => "MissingTopologyLabel",
            Self::AffinityUnmet => "AffinityUnmet",
            Self::AntiAffinityConflict => "AntiAffinityConflict",
            Self::NotTrusted => "NotTrusted",
            Self::Custom(name) => name,
            Self::InsufficientResources => "InsufficientResources",
            Self::NoNodeFits => "NoNodeFits",
        }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Rejection {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// Why a placement is not scheduled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub enum Reason {
    /// Every target is rejected.
    NoCandidates,
    /// There are candidates, but no valid set of them.
    ConstraintsUnmet,
    /// There would be a valid set but for a quota.
    QuotaExceeded,
    /// The search ran out of steps. There may still be a valid set.
    SearchLimit,
    /// It is pinned to a target that no longer exists.
    PinnedTargetGone,
    /// It is pinned, and a target that holds its data cannot take it.
    DataElsewhere,
    /// It holds a share on a target of which nothing is known, so it is left as it is.
    TargetUnknown,
    /// It would still change after nine passes, so it is left as it is.
    Unstable,
    /// It must be edited.
    Invalid,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
