//! The types of conditions, and how to keep a list of them.

use crate::{Condition, SyncTarget, Time, Timestamp};

/// Of a placement: it has all that it asks for.
pub const SCHEDULED: &str = "Scheduled";
/// Of a placement: the members accepted every manifest.
pub const APPLIED: &str = "Applied";
/// Of a placement: no rule rejects a share that it holds.
pub const COMPLIANT: &str = "Compliant";
/// Of a placement: this generation runs. Of a target: its syncer is heard. Of a policy or a quota: it is in force.
pub const READY: &str = "Ready";
/// Of a placement that has `publish`: every copy says what was decided.
pub const PUBLISHED: &str = "Published";
/// Only an edit can cure what is wrong.
pub const STALLED: &str = "Stalled";
/// Of a policy: it has evicted all that it may until its generation is acknowledged.
pub const BRAKED: &str = "Braked";
/// Of a placement or a target: berth holds a change back. The message ends with the command that releases it.
pub const HELD: &str = "Held";

/// The reason of a target's Ready condition under which its shares are held, however long it is NotReady.
pub const FAILOVER_PAUSED: &str = "FailoverPaused";
/// The reason of a target's Ready condition while its syncer is heard, and none of its nodes is Ready.
pub const NO_READY_NODES: &str = "NoReadyNodes";
/// The reason of a leaving cluster on which only Jobs that have ended are left. It is no move, and no trouble.
pub const RETAINED: &str = "Retained";
/// The reason of a share whose allocation has been deleted, so that its cluster cannot report on it.
pub const ALLOCATION_LOST: &str = "AllocationLost";
/// The reason of a Ready condition that is Unknown, because another tool deploys the placement and reports nothing. It is no trouble.
pub const NOT_REPORTED: &str = "NotReported";
/// The reason of a placement's conditions while the controller does not reach its workspace.
pub const NOT_DISCOVERED: &str = "WorkspaceNotDiscovered";

/// The longest message that Kubernetes' conventions allow.
const LONGEST_MESSAGE: usize = 32_768;

impl Condition {
    /// A condition that is True or False, or with `None` Unknown. A message that is too long is cut.
    pub fn new(type_: &str, holds: Option<bool>, reason: &str, message: impl Into<String>) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
        let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let [type_, status, reason] = [type_, status, reason].map(str::to_owned);
        Self { type_, status, reason, message, ..Self::default() }
    }
}

impl SyncTarget {
    /// Whether its shares are held however long it is NotReady. Draining it ends that.
    pub fn is_failover_paused(&self) -> bool {
        !self.spec.draining && self.is_in_doubt()
    }

    /// Whether it is NotReady for what is probably the hub's fault, so that its replicas may well be running.
    pub fn is_in_doubt(&self) -> bool {
        find(&self.status.conditions, READY).is_some_and(|it| it.reason == FAILOVER_PAUSED)
    }
}

/// The condition of this type.
pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// Whether the condition of this type is True.
pub fn holds(conditions: &[Condition], type_: &str) -> bool {
    find(conditions, type_).is_some_and(|condition| condition.status == "True")
}

/// Gives new conditions their generation and their times. One whose status is as before keeps its time.
pub fn stamp(new: &mut [Condition], old: &[Condition], generation: Option<i64>, now: Timestamp) {
    // A hub stores whole seconds, and what is read back must equal what was written.
    let now = Time(Timestamp::from_second(now.as_second()).unwrap_or(now));
    for condition in new {
        let before = find(old, &condition.type_).filter(|old| old.status == condition.status);
        let since = before.and_then(|old| old.last_transition_time.clone());
        condition.last_transition_time = since.or_else(|| Some(now.clone()));
        condition.observed_generation = generation;
    }
}
