//! The failures that a test can ask for.

use std::collections::BTreeMap;

use crate::Shard;

/// A failure that lasts from [`inject`](crate::StandIn::inject) until [`clear`](crate::StandIn::clear).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// The shard's own address drops every connection, and the front answers 502 for its workspaces.
    ShardDown(Shard),
    /// The shard takes requests, at its own address and through the front, and answers none until this ends.
    ShardHung(Shard),
    /// The front lacks the key of service accounts' tokens, and answers them with 401.
    UnknownSigningKey,
    /// It says that it is kcp v0.31.
    OldRelease,
    /// The shard's virtual workspaces answer every request with 403.
    Forbidden(Shard),
    /// Every SubjectAccessReview fails with 500.
    FailingReviews,
    /// Every fifth patch through a virtual workspace fails with 409.
    Conflicts,
}

/// The faults in force, each with the number of requests that it has met.
#[derive(Debug, Default)]
pub(crate) struct Faults(BTreeMap<Fault, u64>);

impl Faults {
    pub(crate) fn inject(&mut self, fault: Fault) {
        self.0.insert(fault, 0);
    }

    pub(crate) fn clear(&mut self, fault: Fault) {
        self.0.remove(&fault);
    }

    pub(crate) fn lasts(&self, fault: Fault) -> bool {
        self.0.contains_key(&fault)
    }

    pub(crate) fn met(&self, fault: Fault) -> u64 {
        self.0.get(&fault).copied().unwrap_or_default()
    }

    /// Whether the request at hand is to fail with this fault.
    pub(crate) fn strikes(&mut self, fault: Fault) -> bool {
        self.0.get_mut(&fault).is_some_and(|met| {
            *met += 1;
            fault != Fault::Conflicts || *met % 5 == 0
        })
    }
}
