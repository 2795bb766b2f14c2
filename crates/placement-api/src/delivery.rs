//! What a decision lets each target run now.

use crate::{NegotiatedApi, PlacementDecisionSpec, TargetKey};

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
}

impl PlacementDecisionSpec {
    /// What each target is to run now, by workspace and name. Any other target is to run nothing.
    ///
    /// A placement that only decides has no deliveries.
    pub fn deliveries(&self) -> Vec<Delivery> {
        let deliveries = self.clusters.iter().filter_map(|share| {
            Some(Delivery {
                target: TargetKey::new(&share.workspace, &share.cluster_name),
                cluster_uid: share.cluster_uid.clone(),
                replicas: share.replicas.unsigned_abs(),
                revision: share.revision.clone()?,
                apis: self.apis_with(&share.apis),
            })
        });
        deliveries.collect()
    }

    /// Every target that it names, with its uid.
    pub fn targets(&self) -> Vec<(TargetKey, Option<String>)> {
        let named = self.clusters.iter();
        named.map(|it| (TargetKey::new(&it.workspace, &it.cluster_name), it.cluster_uid.clone())).collect()
    }

    /// The decision's API versions, with these exceptions.
    fn apis_with(&self, exceptions: &[NegotiatedApi]) -> Vec<NegotiatedApi> {
        let is_excepted = |api: &&NegotiatedApi| {
            exceptions.iter().any(|own| own.group == api.group && own.kind == api.kind)
        };
        self.apis.iter().filter(|api| !is_excepted(api)).chain(exceptions).cloned().collect()
    }
}
