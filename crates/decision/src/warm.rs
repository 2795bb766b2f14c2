//! Fetching from memory what is about to be read.
//!
//! Taking an object, or a turn, reads a dozen cache lines, and would wait for each in turn. Read
//! in a tight loop over several objects, they all arrive at once. Nothing here affects a result.
//!
//! Without it, the benchmarks of `tools/speed` take 6% (`mixed`) to 22% (`spread`) longer, at the best of eleven
//! alternating runs of two release builds.

use std::hint::black_box;

use berth_placement_api::{LabelSelector, Object, ResourceList, WorkloadPlacement};

use crate::Placer;
use crate::placer::Entry;

/// So many objects are fetched at a time.
pub(crate) const AT_ONCE: usize = 16;

pub(crate) fn upcoming(placer: &Placer) {
    let entries = || placer.queue.upcoming(AT_ONCE).iter().map(|&id| &placer.entries[id]);
    let placements = || entries().filter_map(Entry::object);
    entries().for_each(entry);
    placements().for_each(|placement| fields(placement));
    placements().filter_map(|it| it.spec.cluster_selector.as_ref()).for_each(selector);
    for spec in placements().map(|placement| &placement.spec) {
        let spread = spec.constraints.as_ref().and_then(|it| it.spread.first());
        spread.iter().for_each(|entry| text(&entry.topology_key));
        black_box(spec.rules.first().map(|rule| rule.effect));
    }
}

/// Fetches what admitting these objects reads.
pub(crate) fn objects<'a>(all: impl Iterator<Item = &'a Object> + Clone) {
    for object in all.clone() {
        match object {
            Object::WorkloadPlacement(it) => {
                let spec = &it.spec;
                fields(it);
                black_box((spec.rules.len(), spec.workloads.len(), spec.affinity.len()));
                black_box((spec.overrides.len(), spec.priority_class_name.is_some()));
                black_box((spec.workload_selector.is_some(), spec.scale_target.is_some()));
                it.metadata.name.iter().for_each(|name| text(name));
            }
            Object::SyncTarget(it) => {
                black_box((it.spec.taints.len(), it.status.apis.len(), it.status.conditions.len()));
                black_box((it.status.allocated_resources.len(), it.metadata.labels.is_some()));
                it.metadata.name.iter().for_each(|name| text(name));
            }
            _ => {}
        }
    }
    for object in all {
        match object {
            Object::WorkloadPlacement(it) => {
                it.spec.resource_requirements.iter().for_each(|it| list(&it.requests));
                it.spec.rules.first().into_iter().for_each(|rule| text(&rule.cel_expression));
            }
            Object::SyncTarget(it) => {
                it.status.available_resources.iter().for_each(list);
                list(&it.status.allocated_resources);
                let label = it.metadata.labels.as_ref().and_then(|all| all.first_key_value());
                label
                    .into_iter()
                    .for_each(|(key, value)| [key, value].into_iter().for_each(|it| text(it)));
            }
            _ => {}
        }
    }
}

fn list(list: &ResourceList) {
    black_box(list.first_key_value().map(|(name, amount)| (name.bytes().next(), amount.units())));
}

fn entry(entry: &Entry) {
    black_box((entry.is_in_doubt(), entry.class().is_some()));
    black_box(entry.rules().first().map(|rule| std::sync::Arc::as_ptr(rule.program())));
    if let Some(it) = entry.application() {
        black_box((
            it.demand.replicas,
            it.demand.replica.requests.common()[0],
            it.demand.base.len(),
        ));
        black_box((it.apis.len(), it.revision.is_some(), it.pinned));
    }
}

fn fields(placement: &WorkloadPlacement) {
    let (metadata, spec) = (&placement.metadata, &placement.spec);
    black_box((metadata.uid.is_some(), metadata.annotations.is_some(), spec.division.mode));
    black_box((spec.workspaces.is_some(), spec.latency.is_some(), spec.strategy.is_some()));
    black_box((spec.tiers.len(), spec.tolerations.len(), spec.preferences.len()));
    black_box((spec.score_weights.len(), spec.failover.enabled, spec.constraints.is_some()));
    black_box(spec.cluster_selector.is_some());
}

fn selector(selector: &LabelSelector) {
    if let Some((key, value)) = selector.match_labels.as_ref().and_then(|it| it.first_key_value()) {
        text(key);
        text(value);
    }
    if let Some(term) = selector.match_expressions.as_ref().and_then(|terms| terms.first()) {
        text(&term.key);
        term.values.iter().filter_map(|values| values.first()).for_each(|value| text(value));
    }
}

fn text(text: &str) {
    black_box(text.bytes().next());
}
