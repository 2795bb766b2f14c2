//! What a decision lets each target run now.

use crate::{Interim, NegotiatedApi, PlacementDecisionSpec, ResourceList, Resources, TargetKey};

/// What one target is to run at this moment. During a move or a rollout, that differs from its share.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivery {
    /// The target.
    pub target: TargetKey,
    /// Its uid.
    pub cluster_uid: Option<String>,
    /// The replicas.
    pub replicas: u32,
    /// The revision of the manifests.
    pub revision: String,
    /// The version in which each kind is delivered.
    pub apis: Vec<NegotiatedApi>,
    /// The most that may be running there, stopping replicas included.
    pub resources: Resources,
    /// Whether those resources are also enough for the replicas that it had before, which may still be stopping.
    pub covers_earlier: bool,
}

fn counted(list: &ResourceList) -> Resources {
    Resources::from_list(list).unwrap_or_default()
}

impl PlacementDecisionSpec {
    /// What each target is to run now, by workspace and name. Any other target is to run nothing.
    ///
    /// A placement that only decides has no deliveries.
    pub fn deliveries(&self) -> Vec<Delivery> {
        let passing = |target: TargetKey, uid: &Option<String>, index: i32| {
            let interim = self.interim_at(index)?;
            Some(Delivery {
                target,
                cluster_uid: uid.clone(),
                replicas: interim.replicas.unsigned_abs(),
                revision: interim.revision.clone()?,
                apis: interim.apis.clone(),
                resources: counted(&interim.resources),
                covers_earlier: interim.mixed || interim.sized_for > 0,
            })
        };
        let staying = self.clusters.iter().filter_map(|share| {
            let target = TargetKey::new(&share.workspace, &share.cluster_name);
            match share.interim {
                Some(index) => passing(target, &share.cluster_uid, index),
                None => Some(Delivery {
                    target,
                    cluster_uid: share.cluster_uid.clone(),
                    replicas: share.replicas.unsigned_abs(),
                    revision: share.revision.clone()?,
                    apis: self.apis_with(&share.apis),
                    resources: share.resources.as_ref().map(counted).unwrap_or_default(),
                    covers_earlier: false,
                }),
            }
        });
        let leaving = self.leaving.iter().filter_map(|it| {
            passing(TargetKey::new(&it.workspace, &it.cluster_name), &it.cluster_uid, it.interim)
        });
        let mut deliveries: Vec<Delivery> = staying.chain(leaving).collect();
        deliveries.sort_by(|a, b| a.target.cmp(&b.target));
        deliveries
    }

    /// Every target that it names, with its uid: those with a share, and then those that are leaving.
    pub fn targets(&self) -> Vec<(TargetKey, Option<String>)> {
        let staying =
            self.clusters.iter().map(|it| (&it.workspace, &it.cluster_name, &it.cluster_uid));
        let leaving =
            self.leaving.iter().map(|it| (&it.workspace, &it.cluster_name, &it.cluster_uid));
        let named = staying.chain(leaving);
        named.map(|(workspace, name, uid)| (TargetKey::new(workspace, name), uid.clone())).collect()
    }

    /// The targets from which all of it is being removed.
    pub fn withdrawn(&self) -> impl Iterator<Item = TargetKey> {
        let staying = self.clusters.iter().map(|it| (&it.workspace, &it.cluster_name, it.interim));
        let leaving =
            self.leaving.iter().map(|it| (&it.workspace, &it.cluster_name, Some(it.interim)));
        let is_withdrawn = |index| self.interim_at(index).is_some_and(|it| it.withdrawn);
        let withdrawn = staying.chain(leaving).filter(move |it| it.2.is_some_and(is_withdrawn));
        withdrawn.map(|(workspace, name, _)| TargetKey::new(workspace, name))
    }

    /// The entry of `interim` that a share refers to. In a valid decision there is one.
    pub fn interim_at(&self, index: i32) -> Option<&Interim> {
        self.interim.get(usize::try_from(index).ok()?)
    }

    /// The decision's API versions, with these exceptions.
    fn apis_with(&self, exceptions: &[NegotiatedApi]) -> Vec<NegotiatedApi> {
        let is_excepted = |api: &&NegotiatedApi| {
            exceptions.iter().any(|own| own.group == api.group && own.kind == api.kind)
        };
        let common = self.apis.iter().filter(|api| !is_excepted(api));
        let mut apis: Vec<NegotiatedApi> = common.chain(exceptions).cloned().collect();
        apis.sort();
        apis.shrink_to_fit();
        apis
    }
}
