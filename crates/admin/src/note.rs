//! What a command tells while it runs.

use std::fmt;

/// Where a command sends its [`Note`]s. `&|_| {}` drops them.
pub type Notes<'a> = &'a (dyn Fn(Note) + Sync);

/// News from a running command. The texts hold the hub's words as they are: escape them for a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Note {
    /// This happened to the object so described.
    Changed(String, Change),
    /// The work goes on, and the user should know this.
    Warning(String),
    /// What the command is waiting for. It is sent again only when it differs.
    Waiting(String),
}

/// What happened to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// It is new.
    Created,
    /// It was there, and is different now.
    Configured,
    /// It was as wanted already.
    Unchanged,
    /// It runs as it is written.
    Ready,
    /// It was deleted.
    Deleted,
    /// The target takes no new placements.
    Cordoned,
    /// The target takes placements again.
    Uncordoned,
    /// The target is being emptied.
    Draining,
    /// All that can leave the target has left.
    Drained,
    /// The placement will be decided afresh.
    Rebalancing,
    /// What was held back may go ahead.
    Acknowledged,
    /// The placement will be decided as it runs.
    Adopted,
    /// The share will be removed from its cluster.
    Withdrawn,
    /// The share would have to leave its cluster.
    WouldLeave,
    /// What an earlier release stored for the target has been converted.
    Migrated,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Created => "created",
            Self::Configured => "configured",
            Self::Unchanged => "unchanged",
            Self::Ready => "is Ready",
            Self::Deleted => "deleted",
            Self::Cordoned => "cordoned",
            Self::Uncordoned => "uncordoned",
            Self::Draining => "is draining",
            Self::Drained => "drained",
            Self::Rebalancing => "will be rebalanced",
            Self::Acknowledged => "acknowledged",
            Self::Adopted => "adopted",
            Self::Withdrawn => "withdrawn",
            Self::WouldLeave => "would have to leave",
            Self::Migrated => "migrated",
        })
    }
}
