//! What the controller tells its surroundings about itself.

use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::{
    DivisionMode, HeldBack, HoldReason, PlacementKey, PlacementPhase, WorkspacePath,
};

use crate::parts::Parts;
use crate::records::Record;
use crate::{StuckSeconds, Troubles};

/// What the controller needs to have found out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interests {
    /// The workspaces of the placements and targets that decisions or allocations name, and that have not been told.
    pub workspaces: BTreeSet<WorkspacePath>,
    /// The pairs of a tenant and another workspace on whose targets it holds a share.
    pub holding: BTreeSet<(WorkspacePath, WorkspacePath)>,
    /// The tenants that could use a new grant, because a placement of theirs lacks something or goes everywhere.
    pub wanting: BTreeSet<WorkspacePath>,
}

/// Counts for metrics.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Figures {
    /// The Planner's running totals.
    pub planner: berth_decision::Counters,
    /// How many placements are in each phase.
    pub placements: BTreeMap<String, u64>,
    /// How many placements are in trouble.
    pub troubles: Troubles,
    /// How long the oldest of them have made no progress.
    pub stuck: StuckSeconds,
    /// How many placements have something held back, for every [`HoldReason`].
    pub held: BTreeMap<String, u64>,
    /// How many policies are braked.
    pub braked: u64,
    /// How many targets are in each phase.
    pub targets: BTreeMap<String, u64>,
    /// The running total of targets rejected for placements that were not scheduled, by reason.
    pub rejections: BTreeMap<String, u64>,
    /// The depth of each queue.
    pub queues: BTreeMap<&'static str, u64>,
    /// Whether failover is paused.
    pub paused: bool,
}

impl Interests {
    pub(crate) fn of(parts: &Parts) -> Self {
        let workspaces = parts.store.pending_reads.workspaces().cloned().collect();
        let mut interests = Self { workspaces, ..Interests::default() };
        for (key, record) in &parts.records.by_key {
            let targets = record.on_hub.iter().flat_map(|decision| decision.targets.keys());
            let others = targets.map(|it| &it.workspace).filter(|it| **it != key.workspace);
            interests.holding.extend(others.map(|it| (key.workspace.clone(), it.clone())));
            let wants = record.placement.as_ref().is_some_and(|placement| {
                use PlacementPhase::{Completed, Failed, Invalid, Scheduled};
                !matches!(placement.status.phase, Some(Scheduled | Completed | Failed | Invalid))
                    || placement
                        .spec()
                        .is_some_and(|it| it.division.mode == DivisionMode::Everywhere)
            });
            interests.wanting.extend(wants.then(|| key.workspace.clone()));
        }
        interests
    }
}

impl Figures {
    pub(crate) fn of(parts: &mut Parts) -> Self {
        let records = parts.records.by_key.iter();
        let statuses = records.filter_map(|(key, it)| Some((key, &it.placement.as_ref()?.status)));
        let stuck = parts.tallies.stuck.look(statuses, parts.store.now);
        let mut held = BTreeMap::from(HoldReason::ALL.map(|reason| (reason.to_string(), 0)));
        held.extend(tally(
            parts.records.by_key.iter().flat_map(|(key, it)| hold_reasons(parts, key, it)),
        ));
        let placements = parts.records.by_key.values().filter_map(|it| it.placement.as_ref());
        Self {
            planner: parts.planner.counters(),
            troubles: Troubles::count(placements.clone().map(|it| &it.status)),
            stuck,
            held,
            braked: parts.governance.braked() as u64,
            placements: tally(placements.map(|it| it.status.phase.unwrap_or_default())),
            targets: tally(parts.targets.phases()),
            rejections: parts.tallies.rejections.clone(),
            queues: parts.store.queue.depths(),
            paused: parts.targets.is_paused(),
        }
    }
}

fn hold_reasons(parts: &Parts, key: &PlacementKey, record: &Record) -> BTreeSet<HoldReason> {
    let Some(placement) = &record.placement else {
        let is_orphaned = record.on_hub.as_ref().is_some_and(|it| it.is_orphaned)
            || parts.allocations.shares_of(key).any(|(_, share)| share.is_orphaned);
        return is_orphaned.then_some(HoldReason::Orphaned).into_iter().collect();
    };
    HeldBack::among(&placement.status.conditions).iter().map(|it| it.reason).collect()
}

fn tally<P: Ord + std::fmt::Debug>(phases: impl Iterator<Item = P>) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    phases.for_each(|phase| *counts.entry(phase).or_default() += 1);
    counts.into_iter().map(|(phase, count)| (format!("{phase:?}"), count)).collect()
}
