//! The bindings on the hub, put together from their parts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_placement_api::layout::part_name;
use berth_placement_api::{
    ManifestRef, PlacementBinding, PlacementBindingSpec, PlacementBindingStatus, Time,
};
use serde_json::Value;

use super::item::Autoscaling;
use super::{Item, Stage};
use crate::client::text;

/// One PlacementBinding.
#[derive(Debug)]
pub(crate) struct Part {
    pub(crate) uid: String,
    pub(crate) generation: i64,
    pub(crate) version: String,
    created: Option<Time>,
    /// Without its manifests.
    pub(crate) spec: PlacementBindingSpec,
    pub(crate) status: PlacementBindingStatus,
    items: Vec<Arc<Item>>,
}

impl Part {
    /// The name of a binding, and the binding unless it is malformed.
    pub(crate) fn read(mut object: Value) -> (String, Option<Self>) {
        let name = text(&object["metadata"]["name"]).to_owned();
        // A status that cannot be read is simply written again.
        let status = object.as_object_mut().and_then(|fields| fields.remove("status"));
        let status = status.and_then(|it| serde_json::from_value(it).ok()).unwrap_or_default();
        let part = serde_json::from_value(object).ok().map(|binding: PlacementBinding| {
            let (metadata, mut spec) = (binding.metadata, binding.spec);
            let manifests = std::mem::take(&mut spec.manifests);
            Self {
                uid: metadata.uid.unwrap_or_default(),
                generation: metadata.generation.unwrap_or_default(),
                version: metadata.resource_version.unwrap_or_default(),
                created: metadata.creation_timestamp,
                items: manifests.into_iter().map(|it| Arc::new(Item::new(it))).collect(),
                spec,
                status,
            }
        });
        (name, part)
    }
}

/// A binding whose parts agree.
#[derive(Debug)]
pub(crate) struct Share {
    pub(crate) uid: String,
    pub(crate) generation: i64,
    pub(crate) created: Option<Time>,
    pub(crate) spec: PlacementBindingSpec,
    /// In the order in which they are applied.
    pub(crate) items: Vec<Arc<Item>>,
}

impl Share {
    /// The tenant and its namespace on the hub.
    pub(crate) fn owner(&self) -> String {
        format!("{}/{}", self.spec.tenant, self.spec.placement_ref.namespace)
    }

    pub(crate) fn item(&self, id: &ManifestRef) -> Option<&Item> {
        let place = (Stage::of(id), id);
        let index = self.items.binary_search_by(|it| (Stage::of(&it.id), &it.id).cmp(&place));
        index.ok().map(|index| &*self.items[index])
    }

    /// Whether an absent `replicas` in this manifest leaves the count to an autoscaler.
    pub(crate) fn is_autoscaled(&self, id: &ManifestRef) -> bool {
        self.spec.scaled.as_ref() == Some(id) || self.autoscalers(id).next().is_some()
    }

    /// The count at which an autoscaled workload is created, if the binding gives one.
    pub(crate) fn initial_replicas(&self, id: &ManifestRef) -> Option<i64> {
        let given = self.spec.initial_replicas.iter().find(|it| it.object == *id)?;
        Some(self.autoscalers(id).fold(given.replicas.into(), |count, it| it.bound(count)))
    }

    /// This member's part of the completions, if the object is a divided Job.
    pub(crate) fn completions(&self, id: &ManifestRef) -> Option<i64> {
        self.spec.completions.filter(|_| self.spec.scaled.as_ref() == Some(id)).map(i64::from)
    }

    fn autoscalers(&self, id: &ManifestRef) -> impl Iterator<Item = &Autoscaling> {
        self.items.iter().filter_map(|item| item.autoscaling.as_ref()).filter(|it| it.scales(id))
    }
}

/// What the hub says of one share.
#[derive(Clone, Debug)]
pub(crate) enum Wanted {
    Share(Arc<Share>),
    Gone,
    /// It is not listed yet, malformed, short of parts, or another target's.
    Unknown,
}

/// All the bindings of the target.
#[derive(Debug, Default)]
pub(crate) struct Bindings {
    /// How often they have been listed.
    listing: u64,
    is_current: bool,
    parts: BTreeMap<String, Option<Part>>,
    /// Each share as it was when its parts last agreed.
    agreed: BTreeMap<String, Arc<Share>>,
}

impl Bindings {
    pub(crate) fn is_listed(&self) -> bool {
        self.listing > 0
    }

    pub(crate) fn listing(&self) -> u64 {
        self.listing
    }

    /// Whether their watch works.
    pub(crate) fn is_current(&self) -> bool {
        self.is_current
    }

    pub(crate) fn lose(&mut self) {
        self.is_current = false;
    }

    pub(crate) fn replace(&mut self, all: Vec<(String, Option<Part>)>) {
        (self.listing, self.is_current) = (self.listing + 1, true);
        self.parts = all.into_iter().collect();
        let names: BTreeSet<_> = self.parts.keys().chain(self.agreed.keys()).cloned().collect();
        names.iter().for_each(|name| self.agree(name));
    }

    /// Returns the name of the share that the part belongs to.
    pub(crate) fn put(&mut self, name: String, part: Option<Part>) -> String {
        let share = match (&part, name.rsplit_once('.')) {
            (Some(part), Some((first, _))) if part.spec.part > 0 => first.to_owned(),
            _ => name.clone(),
        };
        self.parts.insert(name, part);
        self.agree(&share);
        share
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.parts.remove(name);
        self.agreed.remove(name);
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.agreed.keys()
    }

    pub(crate) fn part(&self, name: &str) -> Option<&Part> {
        self.parts.get(name)?.as_ref()
    }

    pub(crate) fn wanted(&self, name: &str, target_uid: &str) -> Wanted {
        match self.agreed.get(name) {
            Some(share) if share.spec.cluster_uid.as_ref().is_none_or(|uid| uid == target_uid) => {
                Wanted::Share(share.clone())
            }
            _ if self.is_listed() && !self.parts.contains_key(name) => Wanted::Gone,
            _ => Wanted::Unknown,
        }
    }

    fn agree(&mut self, name: &str) {
        let first = self.part(name).filter(|first| first.spec.part == 0);
        if let Some(share) = first.and_then(|first| self.assemble(name, first)) {
            self.agreed.insert(name.to_owned(), Arc::new(share));
        } else if first.map(|it| &it.uid) != self.agreed.get(name).map(|it| &it.uid) {
            self.agreed.remove(name);
        }
    }

    fn assemble(&self, name: &str, first: &Part) -> Option<Share> {
        let mut items = first.items.clone();
        // Removal goes by the member's own record, so it needs no further part.
        for index in (1..=first.spec.further_parts).take_while(|_| !first.spec.is_ending()) {
            let part = self.part(&part_name(name, index));
            let part =
                part.filter(|it| it.spec.digest == first.spec.digest && it.spec.part == index)?;
            items.extend(part.items.iter().cloned());
        }
        items.sort_by(|a, b| (Stage::of(&a.id), &a.id).cmp(&(Stage::of(&b.id), &b.id)));
        items.dedup_by(|a, b| a.id == b.id);
        let (uid, spec) = (first.uid.clone(), first.spec.clone());
        Some(Share {
            uid,
            generation: first.generation,
            created: first.created.clone(),
            spec,
            items,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::share::fixtures::{config, part};

    fn state(bindings: &Bindings) -> String {
        match bindings.wanted("a", "target") {
            Wanted::Share(share) => format!("{} of {}", share.items.len(), share.generation),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn a_share_changes_only_when_its_parts_agree() {
        let first =
            |digest| json!({"digest": digest, "furtherParts": 1, "manifests": [config("x", "")]});
        let second = |digest| json!({"digest": digest, "part": 1, "manifests": [config("y", "")]});
        let mut bindings = Bindings::default();
        bindings.replace(vec![("a".into(), Some(part("a", 1, &first("1"))))]);
        assert_eq!(state(&bindings), "Unknown");
        assert_eq!(bindings.put("a.1".into(), Some(part("a.1", 1, &second("1")))), "a");
        assert_eq!(state(&bindings), "2 of 1");
        bindings.put("a".into(), Some(part("a", 2, &first("2"))));
        assert_eq!(state(&bindings), "2 of 1");
        bindings.put("a.1".into(), Some(part("a.1", 2, &second("2"))));
        assert_eq!(state(&bindings), "2 of 2");
    }

    #[test]
    fn only_a_complete_list_proves_a_binding_gone() {
        let mut bindings = Bindings::default();
        assert_eq!(state(&bindings), "Unknown");
        bindings.replace(vec![Part::read(json!({"metadata": {"name": "a"}, "spec": 3}))]);
        assert_eq!(state(&bindings), "Unknown");
        bindings.put("a".into(), Some(part("a", 1, &json!({"clusterUid": "another"}))));
        assert_eq!(state(&bindings), "Unknown");
        bindings.replace(Vec::new());
        assert_eq!(state(&bindings), "Gone");
    }
}
