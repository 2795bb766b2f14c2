//! An outcome as the object that is stored.

use std::collections::BTreeMap;

use berth_placement_api::names::WORKSPACE_ANNOTATION;
use berth_placement_api::{
    ClusterShare, NegotiatedApi, PlacementDecision, PlacementDecisionSpec, PlacementRef, RoomLimit,
};

use super::{Cluster, Outcome, Phase, Scores};

/// Only so many shares record their scores, to keep a decision within a hub's size limit.
const SCORED_SHARES: usize = 20;

impl Outcome {
    /// The decision to store, with its workspace in the annotation that files use. A deleted placement has none.
    pub fn decision(&self) -> Option<PlacementDecision> {
        (self.phase != Phase::Deleted).then(|| self.to_decision())
    }

    /// The decision, which a deleted placement has too while its replicas are leaving.
    pub(crate) fn to_decision(&self) -> PlacementDecision {
        let mut spec = PlacementDecisionSpec::default();
        spec.placement_ref = self.uid.as_ref().map(|uid| {
            let mut placement = PlacementRef::from(&self.placement);
            placement.uid = Some(uid.clone());
            placement
        });
        spec.apis = self.common_apis();
        spec.preempted_by = self.preempted_by.iter().map(PlacementRef::from).collect();
        spec.clusters = self.clusters.iter().map(|cluster| share(cluster, &spec.apis)).collect();

        let mut scored: Vec<(usize, &Scores)> = (0..)
            .zip(&self.clusters)
            .filter_map(|(i, it)| Some((i, it.scores.as_ref()?)))
            .collect();
        scored.sort_by(|(_, a), (_, b)| b.total().total_cmp(&a.total()));
        let thousandths = |points: f64| (points * 1000.0).round() as i32;
        for (index, scores) in scored.into_iter().take(SCORED_SHARES) {
            let share = &mut spec.clusters[index];
            share.milli_score = Some(thousandths(scores.total()));
            share.milli_scores =
                scores.parts().map(|(name, it)| (name.to_owned(), thousandths(it))).collect();
        }
        for (target, most) in &self.room_limits {
            if let Ok(index) = self.clusters.binary_search_by(|cluster| cluster.target.cmp(target))
            {
                spec.clusters[index].room_limit = Some(most.cast_signed());
            } else {
                let mut limit = RoomLimit::default();
                (limit.workspace, limit.cluster_name) =
                    (target.workspace.clone(), target.name.to_string());
                limit.room_limit = most.cast_signed();
                spec.room_limits.push(limit);
            }
        }
        self.notes.iter().for_each(|notes| notes.write(&mut spec));

        let (key, mut decision) =
            (&self.placement, PlacementDecision::new(&self.placement.name, spec));
        decision.metadata.namespace = Some(key.namespace.to_string());
        decision.metadata.annotations = (!key.workspace.is_root())
            .then(|| [(WORKSPACE_ANNOTATION.to_owned(), key.workspace.to_string())].into());
        decision
    }

    /// For each kind of which every share has exactly one version, the version that most have.
    fn common_apis(&self) -> Vec<NegotiatedApi> {
        let mut by_kind: BTreeMap<_, (usize, BTreeMap<&NegotiatedApi, usize>)> = BTreeMap::new();
        for cluster in &self.clusters {
            for versions in cluster.apis.chunk_by(|a, b| (&a.group, &a.kind) == (&b.group, &b.kind))
            {
                if let [api] = versions {
                    let (shares, counts) = by_kind.entry((&api.group, &api.kind)).or_default();
                    *shares += 1;
                    *counts.entry(api).or_default() += 1;
                }
            }
        }
        let everywhere = by_kind.into_values().filter(|(shares, _)| *shares == self.clusters.len());
        let usual =
            everywhere.filter_map(|(_, counts)| counts.into_iter().max_by_key(|&(_, count)| count));
        usual.map(|(api, _)| api.clone()).collect()
    }
}

fn share(cluster: &Cluster, common_apis: &[NegotiatedApi]) -> ClusterShare {
    let mut share = ClusterShare::default();
    share.workspace = cluster.target.workspace.clone();
    share.cluster_name = cluster.target.name.to_string();
    share.cluster_uid.clone_from(&cluster.target_uid);
    share.replicas = cluster.replicas.cast_signed();
    share.weight = Some(cluster.weight.cast_signed());
    share.resources = (!cluster.is_unsized).then(|| cluster.resources.to_list());
    share.revision = cluster.revision.as_deref().map(str::to_owned);
    share.apis = cluster.apis.iter().filter(|api| !common_apis.contains(api)).cloned().collect();
    share
}
