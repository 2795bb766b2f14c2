//! The JSON of a plan. Scripts rely on it, so keys are only ever added.

use std::collections::BTreeMap;

use berth_placement_api::Resources;
use berth_scheduler_core::Usage;
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{Cluster, Outcome, Scores, TargetLoad};

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("workspace", &self.placement.workspace)?;
        map.serialize_entry("namespace", &self.placement.namespace)?;
        map.serialize_entry("name", &self.placement.name)?;
        map.serialize_entry("phase", &self.phase)?;
        map.serialize_entry("change", &self.change)?;
        if self.manifests_changed {
            map.serialize_entry("manifestsChanged", &true)?;
        }
        if self.resized {
            map.serialize_entry("resized", &true)?;
        }
        map.serialize_entry("clusters", &self.clusters)?;
        if let Some(reason) = &self.reason {
            let mut counts = BTreeMap::<_, usize>::new();
            self.rejected.iter().for_each(|it| *counts.entry(&it.reason).or_default() += it.count);
            map.serialize_entry("reason", reason)?;
            map.serialize_entry("message", &self.message)?;
            map.serialize_entry("rejected", &counts)?;
            map.serialize_entry("rejections", &self.rejected)?;
        }
        // An outcome is for its tenant to read, and another workspace's names are not.
        let (own, others): (Vec<_>, Vec<_>) =
            self.preempted_by.iter().partition(|it| it.workspace == self.placement.workspace);
        unless_empty(&mut map, "preemptedBy", &own)?;
        if !others.is_empty() {
            map.serialize_entry("preemptedFromElsewhere", &true)?;
        }
        unless_empty(&mut map, "violations", &self.violations)?;
        unless_empty(&mut map, "audited", &self.audited)?;
        map.end()
    }
}

fn unless_empty<M: SerializeMap>(
    map: &mut M,
    key: &str,
    items: &[impl Serialize],
) -> Result<(), M::Error> {
    if items.is_empty() { Ok(()) } else { map.serialize_entry(key, items) }
}

impl Serialize for Cluster {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("workspace", &self.target.workspace)?;
        map.serialize_entry("clusterName", &self.target.name)?;
        map.serialize_entry("replicas", &self.replicas)?;
        map.serialize_entry("weight", &self.weight)?;
        map.serialize_entry("resources", &self.resources)?;
        if let Some(scores) = &self.scores {
            scores.add_to(&mut map)?;
        }
        if let Some(revision) = &self.revision {
            map.serialize_entry("revision", revision)?;
        }
        unless_empty(&mut map, "apis", &self.apis)?;
        unless_empty(&mut map, "held", &self.held)?;
        map.end()
    }
}

impl Scores {
    fn add_to<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        map.serialize_entry("score", &self.total())?;
        map.serialize_entry("scores", &Pairs(|| self.parts()))
    }
}

/// Serialises as the keys `score` and `scores`.
impl Serialize for Scores {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.add_to(&mut map)?;
        map.end()
    }
}

impl Serialize for TargetLoad {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let figures = |pick: fn(&Usage) -> Option<i64>| {
            Pairs(move || {
                let known =
                    self.resources.iter().filter_map(move |(name, it)| Some((name, pick(it)?)));
                known.map(|(name, amount)| (name, Resources::quantity(name, amount)))
            })
        };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("workspace", &self.target.workspace)?;
        map.serialize_entry("name", &self.target.name)?;
        map.serialize_entry("ready", &self.ready)?;
        map.serialize_entry("draining", &self.draining)?;
        map.serialize_entry("cordoned", &self.cordoned)?;
        map.serialize_entry("placements", &self.placements)?;
        map.serialize_entry("total", &figures(|usage| usage.total))?;
        map.serialize_entry("reserved", &figures(|usage| Some(usage.reserved)))?;
        map.serialize_entry("free", &figures(|usage| usage.free))?;
        map.end()
    }
}

/// A map, in the order of its pairs.
struct Pairs<F>(F);

impl<F: Fn() -> I, I: Iterator<Item = (K, V)>, K: Serialize, V: Serialize> Serialize for Pairs<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0())
    }
}
