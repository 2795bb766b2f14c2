//! Everything that one decision depends on, besides the fleet.

use std::sync::Arc;

use berth_placement_api::{
    ApiNeed, Constraints, Demand, DivisionMode, PlacementKey, Resources, Timestamp,
    WorkloadPlacement, WorkloadPlacementSpec,
};

use crate::{Fleet, Score, Slot, TargetSet};

/// What one placement holds on one target.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Share {
    /// The target.
    pub slot: Slot,
    /// The replicas that run there.
    pub replicas: u32,
    /// What is reserved.
    pub resources: Resources,
    /// The target's score when it was chosen.
    pub score: Option<Score>,
}

impl Share {
    /// A share with no score.
    pub fn new(slot: Slot, replicas: u32, resources: Resources) -> Self {
        Self { slot, replicas, resources, score: None }
    }
}

/// One placement, as it stands when its turn comes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Request<'a> {
    /// Its identity.
    pub key: &'a PlacementKey,
    /// The object, which must be valid.
    pub placement: &'a WorkloadPlacement,
    /// Its pods.
    pub demand: &'a Demand,
    /// What follows from the other objects.
    pub surroundings: &'a Surroundings,
    /// The time of the decision.
    pub now: Timestamp,
    /// The kinds that a target must serve.
    pub apis: &'a [ApiNeed],
    /// Whether it must keep every target that it has.
    pub pinned: bool,
    /// Whether it must never run twice, and so stays on an unreachable target unless it sets `failover.enabled`.
    pub singleton: bool,
    /// Whether it places cluster-scoped objects.
    pub cluster_scoped: bool,
    /// Whether it has manifests, and does not only decide.
    pub delivers: bool,
    /// What it holds, sorted by slot. The fleet must not count these as reserved.
    pub shares: &'a [Share],
    /// The most replicas that some targets proved able to run, sorted by slot.
    pub room_limits: &'a [(Slot, u32)],
}

impl<'a> Request<'a> {
    /// A placement that holds nothing and needs no API.
    pub fn new(
        key: &'a PlacementKey,
        placement: &'a WorkloadPlacement,
        demand: &'a Demand,
        surroundings: &'a Surroundings,
        now: Timestamp,
    ) -> Self {
        let (apis, shares, room_limits) = (&[], &[], &[]);
        let (pinned, cluster_scoped) = (false, false);
        Self {
            key,
            placement,
            demand,
            surroundings,
            now,
            apis,
            pinned,
            singleton: false,
            cluster_scoped,
            delivers: false,
            shares,
            room_limits,
        }
    }

    pub(crate) fn spec(&self) -> &'a WorkloadPlacementSpec {
        &self.placement.spec
    }

    pub(crate) fn mode(&self) -> DivisionMode {
        self.spec().division.mode
    }

    pub(crate) fn constraints(&self) -> Option<&'a Constraints> {
        self.spec().constraints.as_ref()
    }

    pub(crate) fn spread(&self) -> &'a [berth_placement_api::Spread] {
        self.constraints().map_or(&[], |constraints| &constraints.spread)
    }

    /// The replicas that a target must have room for to be a candidate.
    pub(crate) fn need(&self) -> u32 {
        if self.mode().divides() { self.demand.replicas.min(1) } else { self.demand.replicas }
    }

    pub(crate) fn share(&self, slot: Slot) -> Option<&'a Share> {
        let index = self.shares.binary_search_by_key(&slot, |share| share.slot).ok()?;
        self.shares.get(index)
    }
}

/// What grants, policies, other placements and quotas mean for one placement.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Surroundings {
    /// The targets that it may use and asks for. No other appears in any result.
    pub visible: TargetSet,
    /// Visible incumbents whose grant could not be confirmed. They are held.
    pub unconfirmed: TargetSet,
    /// The targets of providers that it does not trust. Incumbents are held.
    pub untrusted: TargetSet,
    /// The part of `untrusted` whose trust was taken back, so that an incumbent leaves.
    pub revoked: TargetSet,
    /// The Require and Forbid rules, in the order that they run in.
    pub rules: Vec<RuleVerdicts>,
    /// The preferences besides its own `preferences`: each a weight, and where it holds.
    pub preferred: Vec<(u32, TargetSet)>,
    /// Where a required affinity term is not met.
    pub affinity_unmet: TargetSet,
    /// Where a required anti-affinity term keeps it out.
    pub conflicts: TargetSet,
    /// The part of `conflicts` where the other placement comes first, so that an incumbent leaves.
    pub outranked: TargetSet,
    /// The most that it may hold of each limited resource, on all targets together.
    pub allowance: Vec<(Arc<str>, i64)>,
}

impl Surroundings {
    /// These targets are visible, and nothing else stands in the way.
    pub fn seeing(visible: TargetSet) -> Self {
        Self { visible, ..Self::default() }
    }
}

/// What one Require or Forbid rule says of each target.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RuleVerdicts {
    /// The targets that it rejects.
    pub denied: TargetSet,
    /// The targets on which it fails. They admit no newcomer and lose no incumbent.
    pub failed: TargetSet,
    /// The incumbents that it rejects, and that are held all the same.
    pub spared: TargetSet,
    /// Whether it judges only newcomers.
    pub on_entry: bool,
}

/// What a filter, a scorer or a strategy can see.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Context<'a> {
    /// The targets, and what the other placements hold on them.
    pub fleet: &'a Fleet,
    /// The placement whose turn it is.
    pub request: Request<'a>,
}

/// A count that validation has shown not to be negative.
pub(crate) fn count(value: i32) -> u32 {
    value.try_into().unwrap_or(0)
}
