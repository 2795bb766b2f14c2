//! The cluster sets that a placement may use.

use std::collections::{BTreeMap, BTreeSet};

use super::GROUP;
use crate::Loss;
use crate::metadata::RECORDED;
use crate::selector::Selector;
use crate::source::{Source, SourceField};

const SET_LABEL: &str = "cluster.open-cluster-management.io/clusterset";
/// Every hub has this set, of all its clusters.
const GLOBAL: &str = "global";

pub(super) struct Sets<'a> {
    /// A set without a selector has the clusters that carry its name in [`SET_LABEL`].
    selectors: BTreeMap<&'a str, Option<Selector>>,
    /// By namespace.
    bound: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Sets<'a> {
    pub(super) fn read(sources: &'a [Source<'a>]) -> Self {
        let mut sets = Self { selectors: BTreeMap::new(), bound: BTreeMap::new() };
        for source in sources {
            if source.is(GROUP, "ManagedClusterSet") {
                sets.selectors.insert(source.name(), selector(&source.root().get("spec")));
            } else if source.is(GROUP, "ManagedClusterSetBinding") {
                let set = source.root().get("spec").get("clusterSet").required();
                sets.bound.entry(source.namespace()).or_default().insert(set);
            } else {
                continue;
            }
            source.require_known_spec();
            source.root().get("metadata").take();
            source.root().get("status").dropped(RECORDED);
            source
                .root()
                .changed("it lives on only in the selectors of placements, and guards nothing");
        }
        sets
    }

    /// Selectors of which a cluster must match one.
    pub(super) fn usable(&self, namespace: &str, field: &SourceField<'_>) -> Vec<Selector> {
        let mut names: BTreeSet<&str> = field.texts().into_iter().collect();
        if self.bound.is_empty() {
            let cause = "the input has no ManagedClusterSetBinding, so every set counts as bound";
            // With no sets either, the input is no dump of a hub, and nothing suggests a restriction.
            if names.is_empty()
                && self.selectors.keys().any(|&set| set != GLOBAL && set != "default")
            {
                field.note(Loss::Unfaithful, format!("{cause}: import the bindings too"));
            } else {
                field.changed(cause);
            }
            if names.is_empty() {
                return vec![Selector::default()];
            }
        } else {
            let bound = self.bound.get(namespace).into_iter().flatten().copied();
            let usable = bound.filter(|it| names.is_empty() || names.contains(it)).collect();
            if !names.is_subset(&usable) {
                field.changed("a set that is not bound to the namespace is left out");
            }
            names = usable;
        }
        let (mut selectors, mut by_label) = (Vec::new(), Vec::new());
        for name in names {
            match self.selectors.get(name) {
                Some(Some(selector)) => selectors.push(selector.clone()),
                Some(None) => by_label.push(name),
                None if name == GLOBAL => selectors.push(Selector::default()),
                None => {
                    field.changed(
                        "a set that the input lacks is taken to go by the clusterset label",
                    );
                    by_label.push(name);
                }
            }
        }
        if selectors.is_empty() && by_label.is_empty() {
            field.changed(
                "no set that it may use is bound to its namespace, so it selects no cluster",
            );
        }
        if selectors.is_empty() || !by_label.is_empty() {
            selectors.push(Selector::any_of(SET_LABEL, &by_label));
        }
        selectors
    }
}

fn selector(spec: &SourceField<'_>) -> Option<Selector> {
    spec.get("managedNamespaces")
        .dropped("berth makes a namespace where something is placed in it");
    let (kind, labels) = {
        let selector = spec.get("clusterSelector");
        (selector.get("selectorType"), selector.get("labelSelector"))
    };
    if kind.word(&["ExclusiveClusterSetLabel", "LegacyClusterSetLabel", "LabelSelector"])
        != Some("LabelSelector")
    {
        labels.dropped("it counts only with selectorType: LabelSelector");
        return None;
    }
    Some(if labels.is_set() { Selector::read(&labels) } else { Selector::nothing() })
}
