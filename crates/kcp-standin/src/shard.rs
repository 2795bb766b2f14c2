//! The two shards.

/// One of the two shards.
///
/// A Workspace chooses its shard as on kcp, by `spec.location.selector` over the label `name`.
/// Without a selector it gets one at random.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Shard {
    /// The shard `root`, which holds the workspace `root`.
    Root,
    /// The shard `beta`.
    Beta,
}

impl Shard {
    pub(crate) const ALL: [Self; 2] = [Self::Root, Self::Beta];

    /// The shard's name, which is also the value of its label `name`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Root => "root",
            Self::Beta => "beta",
        }
    }

    pub(crate) fn index(self) -> usize {
        self as usize
    }
}
