//! Finds the objects that a placement means, and says what it may have meant.

use berth_placement_api::{
    FieldError, FieldPath, LabelSelector, ManifestId, WorkloadPlacementSpec, nearest,
};

use super::{Catalog, Entry, NEIGHBOURS, neighbours};
use crate::kinds;

/// An object as seen from a namespace. Without a group, any matches.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub(crate) group: Option<&'a str>,
    pub(crate) kind: &'a str,
    pub(crate) name: &'a str,
}

impl Catalog {
    /// The objects of the namespace, or cluster-scoped ones, that fit: one for each group.
    pub(crate) fn find<'a>(
        &'a self,
        namespace: &str,
        wanted: Wanted<'_>,
    ) -> impl Iterator<Item = &'a Entry> {
        let groups = self.families.get(wanted.kind).into_iter().flatten();
        groups
            .filter(move |(group, _)| wanted.group.is_none_or(|wanted| wanted == *group))
            .filter_map(move |(_, family)| family.get(namespace, wanted.name))
            .map(|entry| &**entry)
    }

    /// The objects that a selector takes. The empty namespace holds the cluster-scoped ones.
    pub(crate) fn matching(&self, namespace: &str, selector: &LabelSelector) -> Vec<&Entry> {
        self.labels.get(namespace).map(|index| index.matching(selector)).unwrap_or_default()
    }

    /// Every object that was given under the identity of this one, itself included.
    pub(crate) fn twins<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        let id = &entry.id;
        let family = id.namespace.is_empty().then(|| self.family(&id.group, &id.kind)).flatten();
        let namesakes = family.and_then(|family| family.by_name.get(&id.name));
        namesakes.into_iter().flatten().map(|(_, twin)| &**twin)
    }

    /// Why `find` found nothing. It tells nothing of other namespaces, which may be other tenants'.
    pub(crate) fn missing(
        &self,
        path: FieldPath,
        namespace: &str,
        wanted: Wanted<'_>,
    ) -> FieldError {
        let Wanted { kind, name, .. } = wanted;
        let what = format!("{} {}", kind.escape_debug(), name.escape_debug());
        if let Some(found) = self.find(namespace, Wanted { group: None, ..wanted }).next() {
            let object = found.manifest.object();
            let message = format!("{what} has another API group");
            let mut error = FieldError::new(path.key("apiVersion"), message);
            error.suggestion = object["apiVersion"].as_str().map(str::to_owned);
            return error;
        }
        let groups = self.families.get(kind);
        let families = || groups.into_iter().flatten().map(|(_, family)| family);
        let message = if kinds::is_cluster_scoped(wanted.group.unwrap_or_default(), kind) {
            format!("there is no {what}")
        } else {
            format!("there is no {what} in namespace {namespace:?}")
        };
        let error = FieldError::new(path, message);
        if groups.is_none() {
            // Where the manifest has the misspelt kind, its own fault says so.
            let is_sound =
                |it: &Entry| it.facts.faults.iter().all(|it| it.path != FieldPath::of("kind"));
            let kinds = self.families.keys().take(8 * NEIGHBOURS).map(String::as_str);
            let has_namesake = |kind: &&str| {
                self.find(namespace, Wanted { group: None, kind, name }).any(is_sound)
            };
            return error.suggesting(kind, kinds.filter(has_namesake));
        }
        let names = families().flat_map(|family| {
            let near = neighbours(&family.by_name, name).map(|(name, _)| name.as_str());
            near.filter(|name| family.get(namespace, name).is_some())
        });
        error.suggesting(name, names)
    }

    /// The label that a selector which matches nothing may have misspelt: the key that it has, and the right key and value.
    pub(crate) fn nearest_label<'a>(
        &'a self,
        namespace: &str,
        selector: &'a LabelSelector,
    ) -> Option<(&'a str, (&'a str, &'a str))> {
        let index = self.labels.get(namespace)?;
        selector.match_labels.iter().flatten().find_map(|(key, value)| {
            let label = match index.values_near(key, value) {
                None => (nearest(key, index.keys())?, value.as_str()),
                Some(values) if values.contains(&value.as_str()) => return None,
                Some(values) => (key.as_str(), nearest(value, values)?),
            };
            Some((key.as_str(), label))
        })
    }

    /// The objects that a placement names or selects. Unlike [`resolve`](Self::resolve), it answers for one that is invalid.
    pub fn selected_by(&self, namespace: &str, spec: &WorkloadPlacementSpec) -> Vec<ManifestId> {
        let named = spec.workloads.iter().flat_map(|object| {
            self.find(namespace, Wanted { group: None, kind: &object.kind, name: &object.name })
        });
        let selected = spec.workload_selector.iter().flat_map(|it| self.matching(namespace, it));
        named.chain(selected).map(|entry| entry.id.clone()).collect()
    }

    /// The further objects that it would select if a misspelt kind, name or label were corrected.
    pub fn misspelt_by(&self, namespace: &str, spec: &WorkloadPlacementSpec) -> Vec<ManifestId> {
        let mut found = Vec::new();
        for object in &spec.workloads {
            let wanted = Wanted { group: None, kind: &object.kind, name: &object.name };
            if self.find(namespace, wanted).next().is_none()
                && let Some(word) =
                    &self.missing(FieldPath::default(), namespace, wanted).suggestion
            {
                found.extend(self.find(namespace, Wanted { name: word, ..wanted }));
                found.extend(self.find(namespace, Wanted { kind: word, ..wanted }));
            }
        }
        if let Some(selector) = &spec.workload_selector
            && let Some((misspelt, (key, value))) = self.nearest_label(namespace, selector)
        {
            let mut corrected = selector.clone();
            let labels = corrected.match_labels.get_or_insert_default();
            labels.remove(misspelt);
            labels.insert(key.to_owned(), value.to_owned());
            found.extend(self.matching(namespace, &corrected));
        }
        found.into_iter().map(|entry| entry.id.clone()).collect()
    }
}
