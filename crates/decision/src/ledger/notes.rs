//! What a decision remembers besides its shares.

use std::sync::Arc;

use berth_placement_api::{
    Interim, LeavingShare, NegotiatedApi, PlacementDecisionSpec, PolicyEvictions, Resources,
    TargetKey, Time, Timestamp, WorkspacePath,
};
use berth_scheduler_core::{Fleet, Share, Slot};
use foldhash::HashMap;

use super::{Detail, History};

/// Its lists are sorted, those of targets by `T`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Notes<T = Slot> {
    /// The targets that are to run something else than their share, or have none.
    pub(crate) transit: Vec<Run<T>>,
    /// When each room limit ends, if it does.
    pub(crate) limits_until: Vec<(T, Timestamp)>,
    pub(crate) completed: Option<Arc<str>>,
    pub(crate) rebalanced: Option<String>,
    pub(crate) evictions: Vec<Losses>,
    pub(crate) history: History,
}

/// What one target may run now.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Run<T = Slot> {
    pub(crate) target: T,
    pub(crate) uid: Option<String>,
    pub(crate) stage: Stage,
}

/// An [`Interim`], in the Planner's terms. The default is nothing at all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub(crate) struct Stage {
    pub(crate) replicas: u32,
    pub(crate) revision: Option<Arc<str>>,
    pub(crate) apis: Vec<NegotiatedApi>,
    pub(crate) resources: Resources,
    pub(crate) sized_for: u32,
    pub(crate) withdrawn: bool,
    pub(crate) mixed: bool,
    pub(crate) on_trial: bool,
    pub(crate) was_unhealthy: bool,
    pub(crate) preempted: bool,
    pub(crate) until: Option<Timestamp>,
}

/// One generation of one policy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Edition {
    pub(crate) workspace: WorkspacePath,
    pub(crate) policy: String,
    pub(crate) uid: Option<String>,
    pub(crate) generation: i64,
}

/// The shares that a placement has lost to an edition, and how many of all were under that.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Losses {
    pub(crate) edition: Edition,
    /// When it last lost one.
    pub(crate) at: Option<Timestamp>,
    pub(crate) shares: usize,
    pub(crate) out_of: usize,
}

impl Edition {
    /// Whether both are of a policy of the same name.
    pub(crate) fn is_of_policy(&self, other: &Self) -> bool {
        (&self.workspace, &self.policy) == (&other.workspace, &other.policy)
    }
}

impl Default for Notes {
    fn default() -> Self {
        Self::NONE.clone()
    }
}

impl Notes {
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
            let stage = Stage::read(spec.interim_at(index)?);
            Some(Run { target: slot(workspace, name), uid: uid.clone(), stage })
        });
        let mut transit: Vec<Run> = runs.collect();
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

        let losses = spec.evictions.iter().filter(|it| it.shares > 0).map(|it| Losses {
            edition: Edition {
                workspace: it.workspace.clone(),
                policy: it.policy.clone(),
                uid: it.uid.clone(),
                generation: it.generation,
            },
            at: it.at.as_ref().map(|time| time.0),
            shares: it.shares.unsigned_abs() as usize,
            out_of: it.out_of.unsigned_abs() as usize,
        });
        let mut evictions: Vec<Losses> = losses.collect();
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
    pub(crate) fn named(&self, fleet: &Fleet) -> Notes<TargetKey> {
        let runs = self.transit.iter().map(|Run { target, uid, stage }| Run {
            target: fleet.key(*target).clone(),
            uid: uid.clone(),
            stage: stage.clone(),
        });
        let ends = self.limits_until.iter().map(|&(slot, end)| (fleet.key(slot).clone(), end));
        let mut named = Notes {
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

impl Notes<TargetKey> {
    /// Adds them to a decision that has its shares, in order, and its room limits.
    pub(crate) fn write(&self, spec: &mut PlacementDecisionSpec) {
        let share_of = |spec: &PlacementDecisionSpec, target: &TargetKey| {
            let wanted = (&target.workspace, &*target.name);
            spec.clusters.binary_search_by(|it| (&it.workspace, &*it.cluster_name).cmp(&wanted))
        };
        let mut indices: HashMap<&Stage, i32> = HashMap::default();
        for Run { target, uid, stage } in &self.transit {
            let interim = *indices.entry(stage).or_insert_with(|| {
                spec.interim.push(stage.write());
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
        spec.evictions = self.evictions.iter().map(Losses::write).collect();
        self.history.write(spec);
    }
}

impl Stage {
    /// That of a target which runs just its share.
    pub(crate) fn of(share: &Share, detail: &Detail) -> Self {
        Self {
            replicas: share.replicas,
            revision: detail.revision.clone(),
            apis: detail.apis.clone(),
            resources: share.resources.clone(),
            ..Self::default()
        }
    }

    /// Whether it is only there for the logs of Jobs that have ended.
    pub(crate) fn is_retained(&self) -> bool {
        self.revision.is_some() && self.until.is_some()
    }

    fn read(interim: &Interim) -> Self {
        Self {
            replicas: interim.replicas.unsigned_abs(),
            revision: interim.revision.as_deref().map(Arc::from),
            apis: interim.apis.clone(),
            resources: Resources::from_list(&interim.resources).unwrap_or_default(),
            sized_for: interim.sized_for.unsigned_abs(),
            withdrawn: interim.withdrawn,
            mixed: interim.mixed,
            on_trial: interim.on_trial,
            was_unhealthy: interim.was_unhealthy,
            preempted: interim.preempted,
            until: interim.until.as_ref().map(|time| time.0),
        }
    }

    fn write(&self) -> Interim {
        let mut interim = Interim::default();
        interim.replicas = self.replicas.cast_signed();
        interim.revision = self.revision.as_deref().map(str::to_owned);
        interim.apis.clone_from(&self.apis);
        interim.resources = self.resources.to_list();
        interim.sized_for = self.sized_for.cast_signed();
        (interim.withdrawn, interim.mixed) = (self.withdrawn, self.mixed);
        (interim.on_trial, interim.preempted) = (self.on_trial, self.preempted);
        (interim.was_unhealthy, interim.until) = (self.was_unhealthy, self.until.map(Time));
        interim
    }
}

impl Losses {
    fn write(&self) -> PolicyEvictions {
        let (mut lost, edition) = (PolicyEvictions::default(), self.edition.clone());
        (lost.workspace, lost.policy) = (edition.workspace, edition.policy);
        (lost.uid, lost.generation) = (edition.uid, edition.generation);
        (lost.shares, lost.out_of) = (count(self.shares), count(self.out_of));
        lost.at = self.at.map(Time);
        lost
    }
}

fn count(number: usize) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}
