//! What an expression is evaluated against.

use std::fmt;

use berth_placement_api::{ObjectMeta, SyncTarget, WorkloadPlacement, WorkspacePath};

/// How full a target is, for callers that know of reservations which its status does not show.
pub trait Usage: Sync {
    /// What is used over the total, not capped, and 1 where the total is 0.
    fn utilization(&self, resource: &str) -> f64;
    /// What is left, in whole units.
    fn free(&self, resource: &str) -> f64;
}

/// One target and one placement, as the variables of an expression. It only borrows.
#[derive(Clone, Copy)]
pub struct Bindings<'a> {
    pub(crate) target: &'a SyncTarget,
    pub(crate) workspace: &'a WorkspacePath,
    pub(crate) shard: &'a str,
    pub(crate) placement: &'a WorkloadPlacement,
    pub(crate) placement_workspace: &'a WorkspacePath,
    pub(crate) placement_shard: &'a str,
    pub(crate) usage: Option<&'a dyn Usage>,
}

impl<'a> Bindings<'a> {
    /// Binds the two objects and their workspaces, with no shards and nothing reserved.
    pub fn new(
        target: &'a SyncTarget,
        workspace: &'a WorkspacePath,
        placement: &'a WorkloadPlacement,
        placement_workspace: &'a WorkspacePath,
    ) -> Self {
        Self {
            target,
            workspace,
            shard: "",
            placement,
            placement_workspace,
            placement_shard: "",
            usage: None,
        }
    }

    /// Names the kcp shards of the target and of the placement.
    pub fn shards(self, shard: &'a str, placement_shard: &'a str) -> Self {
        Self { shard, placement_shard, ..self }
    }

    /// Answers `utilization` and `free` from `usage`, and not from the target's own status.
    pub fn usage(self, usage: &'a dyn Usage) -> Self {
        Self { usage: Some(usage), ..self }
    }

    pub(crate) fn metadata(&self, side: Side) -> &'a ObjectMeta {
        match side {
            Side::Target => &self.target.metadata,
            Side::Placement => &self.placement.metadata,
        }
    }

    pub(crate) fn workspace_of(&self, side: Side) -> &'a str {
        match side {
            Side::Target => self.workspace.as_str(),
            Side::Placement => self.placement_workspace.as_str(),
        }
    }

    pub(crate) fn shard_of(&self, side: Side) -> &'a str {
        match side {
            Side::Target => self.shard,
            Side::Placement => self.placement_shard,
        }
    }
}

impl fmt::Debug for Bindings<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bindings")
            .field("target", &self.target.metadata.name)
            .field("workspace", self.workspace)
            .field("placement", &self.placement.metadata.name)
            .field("placement_workspace", self.placement_workspace)
            .finish_non_exhaustive()
    }
}

/// One of the two objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Target,
    Placement,
}

impl Side {
    pub(crate) fn variable(self) -> &'static str {
        match self {
            Self::Target => "target",
            Self::Placement => "placement",
        }
    }
}
