//! The manifests of one workspace, by identity and by label.

mod entry;
mod labels;
mod packed;
mod search;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use berth_placement_api::{FieldError, Manifest, ManifestId};

pub(crate) use self::entry::Entry;
use self::labels::LabelIndex;
pub(crate) use self::search::Wanted;
use crate::read::Definition;
use crate::{Description, Role, WorkloadKinds, kinds};

/// How many names on each side are tried for a suggestion. With all of them, many mistakes in a
/// large namespace would take quadratic time.
const NEIGHBOURS: usize = 32;

/// The manifests of one workspace. What it answers does not depend on the order they came in.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// By kind, and then by group.
    families: BTreeMap<String, BTreeMap<String, Family>>,
    /// By canonical namespace.
    labels: BTreeMap<String, LabelIndex>,
    kinds: WorkloadKinds,
}

/// The objects of one kind.
#[derive(Clone, Debug, Default)]
struct Family {
    /// The names of the CRDs that make the kind cluster-scoped.
    scoped_by: BTreeSet<String>,
    by_name: BTreeMap<String, Namesakes>,
}

/// Objects of one kind and name, by namespace. A CRD may come and go, so objects that only a CRD
/// makes cluster-scoped keep the namespace that they were read into.
type Namesakes = BTreeMap<String, Arc<Entry>>;

impl Family {
    fn get(&self, namespace: &str, name: &str) -> Option<&Arc<Entry>> {
        let namesakes = self.by_name.get(name)?;
        let first = namesakes.values().next()?;
        if first.id.namespace.is_empty() { Some(first) } else { namesakes.get(namespace) }
    }

    fn is_empty(&self) -> bool {
        self.by_name.is_empty() && self.scoped_by.is_empty()
    }
}

impl Catalog {
    /// Stores a manifest in place of any with the same identity, and returns what is wrong in the
    /// fields that berth reads. A faulty one is stored too: a placement that selects it fails.
    ///
    /// Where only a CRD makes a kind cluster-scoped, objects of one name that were read into
    /// different namespaces count as one, and a placement that selects it fails if they differ.
    pub fn insert(&mut self, manifest: Manifest) -> Vec<FieldError> {
        let entry = Arc::new(Entry::new(self.canonical(manifest.id()), manifest));
        self.take(&entry.id, slot(entry.manifest.id()));
        self.put(&entry);
        self.note_definition(&entry, true);
        entry.facts.faults.clone()
    }

    /// Takes out the manifest with this identity, which need not be canonical.
    pub fn remove(&mut self, id: &ManifestId) -> Option<Manifest> {
        if let Some(entry) = self.take(id, slot(id)) {
            return entry.manifest.unpack();
        }
        let first = self.get(id)?;
        while let Some(twin) = self.entry(id).map(|it| it.manifest.id().clone()) {
            self.take(id, slot(&twin))?;
        }
        Some(first)
    }

    /// A copy of the manifest with this identity, which need not be canonical.
    pub fn get(&self, id: &ManifestId) -> Option<Manifest> {
        self.entry(id)?.manifest.unpack()
    }

    /// The ConfigMaps, Secrets, ServiceAccounts and claims that a manifest refers to, whether or not they exist.
    pub fn references(&self, id: &ManifestId) -> Vec<ManifestId> {
        let references = self.entry(id).into_iter().flat_map(|it| &it.facts.references);
        let reference = |(kind, name): &(&str, String)| ManifestId {
            namespace: id.namespace.clone(),
            group: String::new(),
            kind: (*kind).to_owned(),
            name: name.clone(),
        };
        references.map(reference).collect()
    }

    pub(crate) fn entry(&self, id: &ManifestId) -> Option<&Entry> {
        Some(self.family(&id.group, &id.kind)?.get(&id.namespace, &id.name)?)
    }

    /// The canonical identity of every manifest, by kind, group, name and namespace.
    pub fn ids(&self) -> impl Iterator<Item = &ManifestId> {
        self.families.values().flat_map(BTreeMap::values).flat_map(|family| {
            let most = if family.scoped_by.is_empty() { usize::MAX } else { 1 };
            family.by_name.values().flat_map(move |all| all.values().take(most).map(|it| &it.id))
        })
    }

    /// Has it count the pods of custom kinds by a hub's own descriptions too, and not only by those that berth ships.
    pub fn set_kinds(&mut self, kinds: WorkloadKinds) {
        self.kinds = kinds;
    }

    pub(crate) fn kinds(&self) -> &WorkloadKinds {
        &self.kinds
    }

    /// The description of an object's kind, or why it has none that can be used.
    pub(crate) fn description(&self, id: &ManifestId) -> Result<Option<Arc<Description>>, String> {
        if Role::of_kind(&id.group, &id.kind) == Role::Custom {
            self.kinds.get(&id.group, &id.kind)
        } else {
            Ok(None)
        }
    }

    /// Whether the pods of this manifest depend on another one, whoever selects that.
    pub fn depends_on_another(&self, manifest: &Manifest) -> bool {
        let description = self.description(manifest.id()).ok().flatten();
        description.is_some_and(|it| it.reference(manifest.object()).is_ok_and(|it| it.is_some()))
    }

    /// The manifest on which the pods of an object depend.
    pub(crate) fn referenced_by(&self, namespace: &str, entry: &Entry) -> Option<&Entry> {
        let link =
            self.description(&entry.id).ok()??.reference(&entry.manifest.object()).ok()??;
        self.find(namespace, (&link).into()).next()
    }

    /// Whether it holds no manifest.
    pub fn is_empty(&self) -> bool {
        self.families.is_empty()
    }

    /// This identity, with an empty namespace if the kind is cluster-scoped: in Kubernetes, in a
    /// common add-on, or by a CustomResourceDefinition of the catalog.
    pub fn canonical(&self, id: &ManifestId) -> ManifestId {
        let by_definition = |family: &Family| !family.scoped_by.is_empty();
        let mut id = id.clone();
        if kinds::is_cluster_scoped(&id.group, &id.kind)
            || self.family(&id.group, &id.kind).is_some_and(by_definition)
        {
            id.namespace.clear();
        }
        id
    }

    fn family(&self, group: &str, kind: &str) -> Option<&Family> {
        self.families.get(kind)?.get(group)
    }

    /// Changes a family, which exists only while it holds something.
    fn edit<T>(&mut self, group: &str, kind: &str, change: impl FnOnce(&mut Family) -> T) -> T {
        let groups = self.families.entry(kind.to_owned()).or_default();
        let family = groups.entry(group.to_owned()).or_default();
        let result = change(family);
        if family.is_empty() {
            groups.remove(group);
            shrink(&mut self.families, kind, |groups| groups.is_empty());
        }
        result
    }

    fn put(&mut self, entry: &Arc<Entry>) {
        let id = &entry.id;
        self.edit(&id.group, &id.kind, |family| {
            let namesakes = family.by_name.entry(id.name.clone()).or_default();
            namesakes.insert(slot(entry.manifest.id()).to_owned(), entry.clone());
        });
        if kinds::is_selectable(id) && !entry.is_inactive_hook {
            self.labels.entry(id.namespace.clone()).or_default().insert(entry);
        }
    }

    fn take(&mut self, id: &ManifestId, slot: &str) -> Option<Arc<Entry>> {
        let entry = self.family(&id.group, &id.kind)?.by_name.get(&id.name)?.get(slot)?.clone();
        self.edit(&id.group, &id.kind, |family| {
            shrink(&mut family.by_name, &id.name, |namesakes| {
                namesakes.remove(slot);
                namesakes.is_empty()
            });
        });
        shrink(&mut self.labels, &entry.id.namespace, |index| {
            index.remove(&entry);
            index.is_empty()
        });
        self.note_definition(&entry, false);
        Some(entry)
    }

    /// If a CRD that came or went changes the scope of its kind, files the kind's objects anew.
    fn note_definition(&mut self, entry: &Entry, came: bool) {
        let Some(Definition { group, kind, cluster_scoped: true }) = &entry.facts.defines else {
            return;
        };
        // A CRD cannot redefine a kind of Kubernetes itself.
        if !group.contains('.') || kinds::is_cluster_scoped(group, kind) {
            return;
        }
        let affected: Vec<Manifest> = self.edit(group, kind, |family| {
            let was_namespaced = family.scoped_by.is_empty();
            if came {
                family.scoped_by.insert(entry.id.name.clone());
            } else {
                family.scoped_by.remove(&entry.id.name);
            }
            let changed = was_namespaced != family.scoped_by.is_empty();
            let entries = family.by_name.values().take_while(|_| changed);
            entries.flat_map(BTreeMap::values).filter_map(|it| it.manifest.unpack()).collect()
        });
        for manifest in affected {
            self.insert(manifest);
        }
    }
}

/// The key of an object among its namesakes.
fn slot(id: &ManifestId) -> &str {
    if kinds::is_cluster_scoped(&id.group, &id.kind) { "" } else { &id.namespace }
}

/// Changes the value at a key, and drops it if `change` says that it is now empty.
fn shrink<V>(map: &mut BTreeMap<String, V>, key: &str, change: impl FnOnce(&mut V) -> bool) {
    if map.get_mut(key).is_some_and(change) {
        map.remove(key);
    }
}

fn neighbours<'a, V>(
    map: &'a BTreeMap<String, V>,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a V)> + use<'a, V> {
    let before = map.range::<str, _>((Unbounded, Excluded(key))).rev().take(NEIGHBOURS);
    before.chain(map.range::<str, _>((Included(key), Unbounded)).take(NEIGHBOURS))
}
