//! How a turn differs from what a placement asks for, because of what has already happened.

use berth_manifests::Application;
use berth_placement_api::{
    Demand, DivisionMode, JobRuns, MaxClusters, Resources, TargetKey, WorkloadPlacement,
    WorkloadPlacementSpec,
};
use berth_scheduler_core::{Fleet, Request, Share, Slot, TargetSet};

#[derive(Clone, Debug)]
pub(crate) enum TurnAdjustment {
    /// It is pinned and holds nothing, so the targets that have its data count as its incumbents.
    FollowData(Vec<Share>),
    /// Its Jobs have ended on some targets, so only the rest is to be placed.
    Remainder(Box<(WorkloadPlacement, Demand)>),
}

/// The fewest targets that a placement may have.
pub(crate) fn fewest_clusters(spec: &WorkloadPlacementSpec) -> usize {
    let stated = spec.constraints.iter().flat_map(|constraints| {
        constraints.spread.iter().filter_map(|it| it.min_domains).chain(constraints.min_clusters)
    });
    stated.fold(1, i32::max).unsigned_abs() as usize
}

impl TurnAdjustment {
    /// `sites` hold its data, the most recently used first. Of more than it may have, it takes those.
    pub(super) fn follow_data(spec: &WorkloadPlacementSpec, mut sites: Vec<Slot>) -> Option<Self> {
        sites.truncate(match spec.constraints.as_ref().and_then(|it| it.max_clusters) {
            Some(MaxClusters::Count(most)) => most.unsigned_abs() as usize,
            None if spec.strategy.as_deref() != Some("Spread") => fewest_clusters(spec),
            _ => usize::MAX,
        });
        sites.sort_unstable();
        let shares = sites.iter().map(|&slot| Share::new(slot, 0, Resources::default()));
        (!sites.is_empty()).then(|| Self::FollowData(shares.collect()))
    }

    /// What is left to run beside `running` shares. The targets that have done their part are hidden.
    pub(super) fn remainder(
        (placement, application): (&WorkloadPlacement, &Application),
        runs: &JobRuns,
        running: usize,
        fleet: &Fleet,
        visible: &mut TargetSet,
    ) -> Option<Self> {
        let ended = runs.ended_shares().count();
        if ended == 0 {
            return None;
        }
        // A target that has run its own completions can take on those of a lost one.
        let done = runs.ended_shares().filter(|it| it.failed || it.completions.is_none());
        let slots =
            done.filter_map(|it| fleet.slot(&TargetKey::new(&it.workspace, &it.cluster_name)));
        slots.for_each(|slot| visible.remove(slot));

        let (mut rest, mut demand) = (placement.clone(), application.demand.clone());
        let mode = rest.spec.division.mode;
        if mode != DivisionMode::Everywhere {
            let constraints = rest.spec.constraints.get_or_insert_default();
            constraints.spread.iter_mut().for_each(|entry| entry.min_domains = None);
            constraints.min_clusters = None;
            if mode.divides() {
                let left = demand.replicas.saturating_sub(runs.ended_replicas());
                demand.replicas = left.max(demand.replicas.min(1));
            } else {
                let left =
                    fewest_clusters(&placement.spec).saturating_sub(ended).max(running).max(1);
                let left = i32::try_from(left).unwrap_or(i32::MAX);
                (constraints.min_clusters, constraints.max_clusters) =
                    (Some(left), Some(MaxClusters::Count(left)));
            }
        }
        Some(Self::Remainder(Box::new((rest, demand))))
    }

    pub(super) fn apply<'a>(&'a self, request: &mut Request<'a>) {
        match self {
            Self::FollowData(shares) => request.shares = shares,
            Self::Remainder(rest) => (request.placement, request.demand) = (&rest.0, &rest.1),
        }
    }

    /// The targets that have its data, if it is to follow that.
    pub(crate) fn data_sites(&self) -> impl Iterator<Item = Slot> {
        let shares = if let Self::FollowData(shares) = self { &shares[..] } else { &[] };
        shares.iter().map(|share| share.slot)
    }
}
