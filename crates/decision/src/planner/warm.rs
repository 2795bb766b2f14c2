//! Fetching from memory what the next turns will read.
//!
//! A turn reads a dozen cache lines of its placement, and would wait for each in turn. Read in a
//! tight loop over several placements, they all arrive at once. Nothing here affects a result.

use std::hint::black_box;

use berth_placement_api::{LabelSelector, WorkloadPlacement};

use super::Entry;
use crate::Planner;

/// So many placements are fetched at a time.
pub(super) const AT_ONCE: usize = 16;

impl Planner {
    pub(super) fn warm_upcoming(&self) {
        let entries = || self.agenda.upcoming(AT_ONCE).iter().map(|&id| &self.entries[id]);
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
