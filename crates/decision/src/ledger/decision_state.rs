//! What a decision remembers besides its shares.

use std::sync::Arc;

use berth_pacing::Commitment;
use berth_placement_api::{
    LeavingShare, PlacementDecisionSpec, PolicyEvictions, TargetKey, Time, Timestamp, WorkspacePath,
};
use berth_scheduler_core::{Fleet, Slot};
use foldhash::HashMap;

use super::History;

/// Its lists are sorted, those of targets by `T`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DecisionState<T = Slot> {
    /// The targets that are to run something else than their share, or have none.
    pub(crate) transit: Vec<AllowedShare<T>>,
    /// When each room limit ends, if it does.
    pub(crate) limits_until: Vec<(T, Timestamp)>,
    pub(crate) completed: Option<Arc<str>>,
    pub(crate) rebalanced: Option<String>,
    pub(crate) evictions: Vec<EvictedShares>,
    pub(crate) history: History,
}

/// What one target may run now.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AllowedShare<T = Slot> {
    pub(crate) target: T,
    pub(crate) uid: Option<String>,
    pub(crate) commitment: Commitment,
}

/// One generation of one policy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PolicyGeneration {
    pub(crate) workspace: WorkspacePath,
    pub(crate) policy: String,
    pub(crate) uid: Option<String>,
    pub(crate) generation: i64,
}

/// The shares that a placement has lost to a policy generation, and how many of all were under that.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EvictedShares {
    pub(crate) policy_generation: PolicyGeneration,
    /// When it last lost one.
    pub(crate) at: Option<Timestamp>,
    pub(crate) shares: usize,
    pub(crate) out_of: usize,
}

impl PolicyGeneration {
    /// Whether both are of a policy of the same name.
    pub(crate) fn is_of_policy(&self, other: &Self) -> bool {
        (&self.workspace, &self.policy) == (&other.workspace, &other.policy)
    }
}

impl Default for DecisionState {
    fn default() -> Self {
        Self::NONE.clone()
    }
}

impl DecisionState {
    pub(crate) const NONE: &Self = &Self {
        transit: Vec::new(),
        limits_until: Vec::new(),
        completed: None,
        rebalanced: None,
        evictions: Vec::new(),
        history: History::NONE,
    };

    pub(super) fn read(
        spec: &PlacementDecisionSpec,
        mut slot_for: impl FnMut(&TargetKey) -> Slot,
    ) -> Self {
        let mut slot = |workspace, name: &String| slot_for(&TargetKey::new(workspace, name));
        let staying = spec
            .clusters
            .iter()
            .filter_map(|it| Some((&it.workspace, &it.cluster_name, &it.cluster_uid, it.interim?)));
        let leaving = spec.leaving.iter();
        let leaving =
            leaving.map(|it| (&it.workspace, &it.cluster_name, &it.cluster_uid, it.interim));
        let runs = staying.chain(leaving).filter_map(|(workspace, name, uid, index)| {
            let commitment = Commitment::from(spec.interim_at(index)?);
            Some(AllowedShare { target: slot(workspace, name), uid: uid.clone(), commitment })
        });
        let mut transit: Vec<AllowedShare> = runs.collect();
        transit.sort_by_key(|run| run.target);

        let limited = spec.clusters.iter().filter(|it| it.room_limit.is_some());
        let ends = limited
            .map(|it| (&it.workspace, &it.cluster_name, &it.room_limit_until))
            .chain(spec.room_limits.iter().map(|it| (&it.workspace, &it.cluster_name, &it.until)))
            .filter_map(|(workspace, name, end)| {
                end.as_ref().map(|end| (slot(workspace, name), end.0))
            });
        let mut limits_until: Vec<_> = ends.collect();
        limits_until.sort_unstable();
        limits_until.dedup_by_key(|&mut (slot, _)| slot);

        let losses = spec.evictions.iter().filter(|it| it.shares > 0).map(|it| EvictedShares {
            policy_generation: PolicyGeneration {
                workspace: it.workspace.clone(),
                policy: it.policy.clone(),
                uid: it.uid.clone(),
                generation: it.generation,
            },
            at: it.at.as_ref().map(|time| time.0),
            shares: it.shares.unsigned_abs() as usize,
            out_of: it.out_of.unsigned_abs() as usize,
        });
        let mut evictions: Vec<EvictedShares> = losses.collect();
        evictions.sort();
        let (completed, rebalanced) =
            (spec.completed.as_deref().map(Arc::from), spec.rebalanced.clone());
        Self {
            transit,
            limits_until,
            completed,
            rebalanced,
            evictions,
            history: History::read(spec),
        }
    }

    /// The same with each target under its name.
    pub(crate) fn named(&self, fleet: &Fleet) -> DecisionState<TargetKey> {
        let runs =
            self.transit.iter().map(|AllowedShare { target, uid, commitment }| AllowedShare {
                target: fleet.key(*target).clone(),
                uid: uid.clone(),
                commitment: commitment.clone(),
            });
        let ends = self.limits_until.iter().map(|&(slot, end)| (fleet.key(slot).clone(), end));
        let mut named = DecisionState {
            transit: runs.collect(),
            limits_until: ends.collect(),
            completed: self.completed.clone(),
            rebalanced: self.rebalanced.clone(),
            evictions: self.evictions.clone(),
            history: self.history.clone(),
        };
        named.transit.sort_by(|a, b| a.target.cmp(&b.target));
        named.limits_until.sort();
        named
    }
}

impl DecisionState<TargetKey> {
    /// Adds them to a decision that has its shares, in order, and its room limits.
    pub(crate) fn write(&self, spec: &mut PlacementDecisionSpec) {
        let share_of = |spec: &PlacementDecisionSpec, target: &TargetKey| {
            let wanted = (&target.workspace, &*target.name);
            spec.clusters.binary_search_by(|it| (&it.workspace, &*it.cluster_name).cmp(&wanted))
        };
        let mut indices: HashMap<&Commitment, i32> = HashMap::default();
        for AllowedShare { target, uid, commitment } in &self.transit {
            let interim = *indices.entry(commitment).or_insert_with(|| {
                spec.interim.push(commitment.into());
                count(spec.interim.len() - 1)
            });
            if let Ok(index) = share_of(spec, target) {
                spec.clusters[index].interim = Some(interim);
            } else {
                let mut leaving = LeavingShare::default();
                (leaving.workspace, leaving.cluster_name) =
                    (target.workspace.clone(), target.name.to_string());
                (leaving.cluster_uid, leaving.interim) = (uid.clone(), interim);
                spec.leaving.push(leaving);
            }
        }
        let end_of = |workspace: &WorkspacePath, name: &str| {
            let ends = &self.limits_until;
            let found =
                ends.binary_search_by(|(it, _)| (&it.workspace, &*it.name).cmp(&(workspace, name)));
            found.ok().map(|index| Time(ends[index].1))
        };
        for share in &mut spec.clusters {
            share.room_limit_until = end_of(&share.workspace, &share.cluster_name);
        }
        for limit in &mut spec.room_limits {
            limit.until = end_of(&limit.workspace, &limit.cluster_name);
        }
        spec.completed = self.completed.as_deref().map(str::to_owned);
        spec.rebalanced.clone_from(&self.rebalanced);
        spec.evictions = self.evictions.iter().map(EvictedShares::write).collect();
        self.history.write(spec);
    }
}

impl EvictedShares {
    fn write(&self) -> PolicyEvictions {
        let (mut lost, policy_generation) =
            (PolicyEvictions::default(), self.policy_generation.clone());
        (lost.workspace, lost.policy) = (policy_generation.workspace, policy_generation.policy);
        (lost.uid, lost.generation) = (policy_generation.uid, policy_generation.generation);
        (lost.shares, lost.out_of) = (count(self.shares), count(self.out_of));
        lost.at = self.at.map(Time);
        lost
    }
}

fn count(number: usize) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}
