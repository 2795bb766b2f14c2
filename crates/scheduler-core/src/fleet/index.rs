//! The targets by state, taint, permission, API and latency.

use std::collections::BTreeMap;

use berth_placement_api::{ApiNeed, SyncTarget, Taint};
use foldhash::HashMap;

use super::latency::Latencies;
use super::posting::Posting;
use crate::{Slot, TargetSet};

#[derive(Clone, Debug, Default)]
pub(crate) struct Index {
    pub(crate) not_ready: TargetSet,
    pub(crate) draining: TargetSet,
    pub(crate) cordoned: TargetSet,
    pub(crate) without_syncer: TargetSet,
    pub(crate) listing_nodes: TargetSet,
    pub(crate) listing_apis: TargetSet,
    /// By key, value and effect. The taint is one of those that have them.
    taints: BTreeMap<(String, String, String), (Taint, Posting)>,
    by_cluster_scoped_tenant: HashMap<String, Posting>,
    apis_by_kind: HashMap<String, Vec<Served>>,
    latencies_by_place: HashMap<String, Latencies>,
}

#[derive(Clone, Debug)]
struct Served {
    group: String,
    version: String,
    by: Posting,
}

impl Index {
    /// Enters a target, or takes out one that was entered.
    pub(super) fn mark(&mut self, slot: Slot, target: &SyncTarget, member: bool) {
        let (spec, status) = (&target.spec, &target.status);
        self.not_ready.set(slot, member && !target.is_ready());
        self.draining.set(slot, member && spec.draining);
        self.cordoned.set(slot, member && spec.unschedulable);
        self.without_syncer.set(slot, member && spec.no_syncer);
        self.listing_nodes.set(slot, member && !status.node_groups.is_empty());
        self.listing_apis.set(slot, member && !status.apis.is_empty());

        for taint in &spec.taints {
            let key =
                (taint.key.clone(), taint.value.clone().unwrap_or_default(), taint.effect.clone());
            let entry = self.taints.entry(key.clone());
            let (_, tainted) = entry.or_insert_with(|| (taint.clone(), Posting::default()));
            tainted.set(slot, member);
            if !member && tainted.is_empty() {
                self.taints.remove(&key);
            }
        }
        for tenant in &spec.allow_cluster_scoped {
            entry(&mut self.by_cluster_scoped_tenant, tenant, |allowed| allowed.set(slot, member));
        }
        for api in status.apis.iter() {
            entry(&mut self.apis_by_kind, &api.kind, |served| {
                for version in &api.versions {
                    mark_served(served, &api.group, version, slot, member);
                }
            });
        }
        for (place, &milliseconds) in &status.latencies {
            entry(&mut self.latencies_by_place, place, |all| {
                all.set(slot, member.then_some(milliseconds));
            });
        }
    }

    pub(crate) fn taints(&self) -> impl Iterator<Item = &(Taint, Posting)> {
        self.taints.values()
    }

    pub(crate) fn allowing_cluster_scoped(&self, tenant: &str) -> Option<&Posting> {
        self.by_cluster_scoped_tenant.get(tenant)
    }

    /// Each usable version that some target serves, with those targets.
    pub(crate) fn serving(&self, need: &ApiNeed) -> impl Iterator<Item = (&str, &Posting)> {
        let served = self.apis_by_kind.get(&need.kind).into_iter().flatten();
        served
            .filter(|served| served.group == need.group && need.versions.contains(&served.version))
            .map(|served| (served.version.as_str(), &served.by))
    }

    pub(crate) fn latencies(&self, place: &str) -> Option<&Latencies> {
        self.latencies_by_place.get(place)
    }
}

/// Copies the key only when it is new.
fn entry<V: Default>(map: &mut HashMap<String, V>, key: &str, change: impl FnOnce(&mut V)) {
    match map.get_mut(key) {
        Some(value) => change(value),
        None => change(map.entry(key.to_owned()).or_default()),
    }
}

fn mark_served(served: &mut Vec<Served>, group: &str, version: &str, slot: Slot, member: bool) {
    let known = served.iter().position(|known| known.group == group && known.version == version);
    let index = known.unwrap_or_else(|| {
        let (group, version) = (group.to_owned(), version.to_owned());
        served.push(Served { group, version, by: Posting::default() });
        served.len() - 1
    });
    served[index].by.set(slot, member);
}
