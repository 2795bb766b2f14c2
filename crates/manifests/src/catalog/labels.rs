//! Finds objects by label, without visiting the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_placement_api::LabelSelector;
use berth_placement_api::matching::selects;

use super::Entry;

type Entries = BTreeSet<Arc<Entry>>;

/// The selectable objects of one namespace, or the cluster-scoped ones.
#[derive(Clone, Debug, Default)]
pub(super) struct LabelIndex {
    all: Entries,
    by_key: BTreeMap<String, Labelled>,
}

#[derive(Clone, Debug, Default)]
struct Labelled {
    all: Entries,
    by_value: BTreeMap<String, Entries>,
}

impl LabelIndex {
    pub(super) fn insert(&mut self, entry: &Arc<Entry>) {
        self.all.insert(entry.clone());
        for (key, value) in &entry.facts.labels {
            let labelled = self.by_key.entry(key.clone()).or_default();
            labelled.all.insert(entry.clone());
            labelled.by_value.entry(value.clone()).or_default().insert(entry.clone());
        }
    }

    pub(super) fn remove(&mut self, entry: &Entry) {
        self.all.remove(entry);
        for (key, value) in &entry.facts.labels {
            super::shrink(&mut self.by_key, key, |labelled| {
                labelled.all.remove(entry);
                super::shrink(&mut labelled.by_value, value, |entries| {
                    entries.remove(entry);
                    entries.is_empty()
                });
                labelled.all.is_empty()
            });
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Tests only the objects that meet the rarest term of the selector.
    pub(super) fn matching(&self, selector: &LabelSelector) -> Vec<&Entry> {
        let with = |key: &str, values: &[String]| -> Vec<&Entries> {
            let labelled = self.by_key.get(key);
            values.iter().filter_map(|value| labelled?.by_value.get(value)).collect()
        };
        let equalities = selector.match_labels.iter().flatten();
        let equalities = equalities.map(|(key, value)| with(key, std::slice::from_ref(value)));
        let expressions = selector.match_expressions.iter().flatten().filter_map(|term| match term
            .operator
            .as_str()
        {
            "In" => Some(with(&term.key, term.values.as_deref().unwrap_or(&[]))),
            "Exists" => Some(Vec::from_iter(self.by_key.get(&term.key).map(|it| &it.all))),
            _ => None,
        });
        let size = |sets: &Vec<&Entries>| sets.iter().map(|set| set.len()).sum::<usize>();
        let rarest = equalities.chain(expressions).min_by_key(size);
        let candidates = rarest.unwrap_or_else(|| vec![&self.all]).into_iter().flatten();
        candidates.map(|entry| &**entry).filter(|it| selects(selector, &it.facts.labels)).collect()
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.by_key.keys().map(String::as_str).take(2 * super::NEIGHBOURS)
    }

    /// Some values of a label that sort near this one, unless no object has the label.
    pub(super) fn values_near(&self, key: &str, value: &str) -> Option<Vec<&str>> {
        let near = super::neighbours(&self.by_key.get(key)?.by_value, value);
        Some(near.map(|(value, _)| value.as_str()).collect())
    }
}
