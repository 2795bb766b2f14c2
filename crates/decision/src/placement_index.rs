//! Which placements a changed manifest can matter to, so that the others are not resolved again.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use berth_placement_api::{Manifest, ManifestId, WorkloadPlacementSpec};
use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::Id;

/// A digest of a name or a label. Two that collide only cause needless work.
pub(crate) type MatchKey = u64;

/// The trait that every manifest has.
const ANY: MatchKey = 0;

fn digest(value: impl Hash) -> MatchKey {
    FixedState::default().hash_one(value)
}

/// All by which a placement can find a manifest.
pub(crate) fn match_keys_of(manifest: &Manifest) -> impl Iterator<Item = MatchKey> {
    let labels = manifest.object()["metadata"]["labels"].as_object().into_iter().flatten();
    let labels = labels.map(|(key, value)| digest((key, value.as_str().unwrap_or_default())));
    labels.chain([ANY, digest(&manifest.id().name)])
}

/// The placements of one workspace, by the traits of the manifests that they may read.
#[derive(Clone, Debug, Default)]
pub(crate) struct PlacementIndex {
    by_trait: HashMap<MatchKey, BTreeSet<Id>>,
    by_placement: HashMap<Id, Vec<MatchKey>>,
}

impl PlacementIndex {
    pub(crate) fn of(&self, wanted: MatchKey) -> impl Iterator<Item = Id> {
        self.by_trait.get(&wanted).into_iter().flatten().copied()
    }

    pub(crate) fn remove(&mut self, id: Id) {
        for old in self.by_placement.remove(&id).unwrap_or_default() {
            if self.by_trait.get_mut(&old).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                self.by_trait.remove(&old);
            }
        }
    }

    /// Takes a placement that has just been resolved, and the objects that it has `found` besides those that it selects.
    pub(crate) fn set<'a>(
        &mut self,
        id: Id,
        spec: &WorkloadPlacementSpec,
        found: impl Iterator<Item = &'a ManifestId>,
    ) {
        self.remove(id);
        let overridden = spec.overrides.iter().map(|it| &it.object);
        let listed = spec.workloads.iter().chain(&spec.scale_target).chain(overridden);
        let names = listed.map(|it| digest(&it.name)).chain(found.map(|it| digest(&it.name)));
        // What a selector matches has each of its labels, so the least watched one will do.
        let selectors = spec.workload_selector.iter().chain(&spec.cluster_scoped_selector);
        let labels = selectors.map(|selector| {
            let labels = selector.match_labels.iter().flatten().map(digest);
            labels.min_by_key(|it| self.by_trait.get(it).map_or(0, BTreeSet::len)).unwrap_or(ANY)
        });
        let match_keys: Vec<MatchKey> = names.chain(labels).collect();
        for &new in &match_keys {
            self.by_trait.entry(new).or_default().insert(id);
        }
        self.by_placement.insert(id, match_keys);
    }
}
