//! The manifests of every workspace, and which placement claims which.

mod deselected;
mod sources;

use std::borrow::Cow;
use std::collections::BTreeSet;

use berth_manifests::{Catalog, WorkloadKinds};
use berth_placement_api::{
    FieldError, FieldPath, Manifest, ManifestId, PlacementKey, Selection, WorkloadPlacementSpec,
    WorkspacePath,
};
use foldhash::HashMap;

pub(crate) use self::deselected::{Definition, Resolution, Resolver, Retained, selection_digest};
use self::sources::Sources;
use crate::Id;
use crate::placement_index::{MatchKey, PlacementIndex, match_keys_of};

#[derive(Clone, Debug, Default)]
pub(crate) struct ManifestIndex {
    by_workspace: HashMap<WorkspacePath, Store>,
    /// The workspaces whose manifests changed, with the namespaces. The empty one stands for all.
    changed: BTreeSet<(WorkspacePath, String)>,
    /// If placements are indexed by what they read: the same for single manifests, by their traits.
    changed_traits: Option<BTreeSet<(WorkspacePath, String, MatchKey)>>,
    nothing: Catalog,
    definition: Definition,
    kinds: WorkloadKinds,
}

#[derive(Clone, Debug, Default)]
struct Store {
    catalog: Catalog,
    sources: Sources,
    /// The placements that select objects.
    selecting: BTreeSet<Id>,
    /// Those of them that retain an object, which another placement may come to select.
    retaining: BTreeSet<Id>,
    placement_index: PlacementIndex,
    /// The namespaces in which a manifest has named an owner or another manifest, which is looked up whoever selects it.
    with_links: BTreeSet<String>,
    claimants: HashMap<ManifestId, Vec<Id>>,
    /// Whether its Secrets cannot be read, so that neither their absence nor their last content says anything.
    hides_secrets: bool,
}

pub(crate) fn selects_objects(spec: &WorkloadPlacementSpec) -> bool {
    !spec.workloads.is_empty()
        || spec.workload_selector.is_some()
        || spec.cluster_scoped_selector.is_some()
}

/// The place of a manifest inside its Workload.
pub(crate) fn wrapped_at(index: usize) -> FieldPath {
    FieldPath::of("spec.manifests").index(index)
}

/// The error of a placement that names, selects or refers to a Secret while those cannot be read.
#[cold]
fn hidden_secret(
    spec: &WorkloadPlacementSpec,
    remembered: Option<&Selection>,
    resolution: &Resolution<'_>,
) -> Option<FieldError> {
    let named = spec.workloads.iter().map(|it| (&it.kind, &it.name));
    let selected = remembered.iter().flat_map(|it| &it.objects).map(|it| (&it.kind, &it.name));
    let found = resolution.application.iter();
    let found = found.flat_map(|it| [&it.objects, &it.dependencies, &it.absent]).flatten();
    let mut all = named.chain(selected).chain(found.map(|it| (&it.kind, &it.name)));
    let (_, name) = all.find(|(kind, _)| *kind == "Secret")?;
    let cause = format!(
        "it needs the Secret {name}, and this workspace does not accept berth's permission claim \
         on secrets. What runs stays as it is. To accept the claim, run: berth enable"
    );
    Some(FieldError::new(FieldPath::default(), cause))
}

impl ManifestIndex {
    /// An index pays when manifests come one by one, and not when all are loaded at once.
    pub(crate) fn new(indexed: bool) -> Self {
        Self { changed_traits: indexed.then(BTreeSet::new), ..Self::default() }
    }

    fn store_mut(&mut self, workspace: &WorkspacePath) -> &mut Store {
        self.by_workspace.entry(workspace.clone()).or_insert_with(|| {
            let mut store = Store::default();
            store.catalog.set_kinds(self.kinds.clone());
            store
        })
    }

    /// Changes the hub's own descriptions of kinds.
    pub(crate) fn edit_kinds<T>(&mut self, edit: impl FnOnce(&mut WorkloadKinds) -> T) -> T {
        let result = edit(&mut self.kinds);
        for (workspace, Store { catalog, with_links, .. }) in &mut self.by_workspace {
            catalog.set_kinds(self.kinds.clone());
            let custom =
                catalog.ids().filter(|id| berth_manifests::may_hide_pods(&id.group, &id.kind));
            for manifest in custom.filter_map(|id| catalog.get(id)) {
                if catalog.depends_on_another(&manifest) {
                    with_links.extend([manifest.id().namespace.clone(), String::new()]);
                }
                self.changed
                    .insert((workspace.clone(), catalog.canonical(manifest.id()).namespace));
            }
        }
        result
    }

    pub(crate) fn catalog(&self, workspace: &WorkspacePath) -> &Catalog {
        self.by_workspace.get(workspace).map_or(&self.nothing, |store| &store.catalog)
    }

    /// To be called before a manifest is replaced by a new one, or by none.
    fn touch(&mut self, workspace: &WorkspacePath, id: &ManifestId, new: Option<&Manifest>) {
        self.store_mut(workspace);
        let Some(store) = self.by_workspace.get_mut(workspace) else { return };
        let namespace = store.catalog.canonical(id).namespace;
        if let Some(traits) = &mut self.changed_traits {
            if new.is_some_and(|it| it.object()["metadata"]["ownerReferences"].is_array()) {
                store.with_links.insert(namespace.clone());
            }
            if new.is_some_and(|it| store.catalog.depends_on_another(it)) {
                store.with_links.extend([namespace.clone(), String::new()]);
            }
            // A CRD can change the scope of other manifests.
            if id.kind != "CustomResourceDefinition" && !store.with_links.contains(&namespace) {
                let old = store.catalog.get(id);
                let found = old.iter().chain(new).flat_map(match_keys_of);
                return traits.extend(found.map(|it| (workspace.clone(), namespace.clone(), it)));
            }
        }
        self.changed.insert((workspace.clone(), namespace));
    }

    /// Notes what a placement read when it was resolved.
    pub(crate) fn watch<'a>(
        &mut self,
        id: Id,
        workspace: &WorkspacePath,
        spec: Option<&WorkloadPlacementSpec>,
        found: impl Iterator<Item = &'a ManifestId>,
    ) {
        if self.changed_traits.is_none() {
            return;
        }
        if let Some(spec) = spec.filter(|spec| selects_objects(spec)) {
            self.store_mut(workspace).placement_index.set(id, spec, found);
        } else if let Some(store) = self.by_workspace.get_mut(workspace) {
            store.placement_index.remove(id);
        }
    }

    /// Resolves a placement whose decision remembers this selection. `other` gives any other placement's namespace and spec.
    pub(crate) fn resolve<'s, 'o>(
        &self,
        key: &PlacementKey,
        spec: &'s WorkloadPlacementSpec,
        remembered: Option<&Selection>,
        other: impl Fn(Id) -> Option<(&'o str, &'o WorkloadPlacementSpec)>,
    ) -> Resolution<'s> {
        let plain = |application| Resolution {
            spec: Cow::Borrowed(spec),
            application,
            retained: None,
            selection: None,
        };
        let Some(store) =
            selects_objects(spec).then(|| self.by_workspace.get(&key.workspace)).flatten()
        else {
            return plain(self.nothing.resolve(&key.namespace, spec));
        };
        if let Some((field, wrapper)) = store.unreadable_within(&key.namespace, spec) {
            let cause = format!("{wrapper} cannot be read, so what this selects is unknown");
            return plain(Err(vec![FieldError::new(FieldPath::of(field), cause)]));
        }
        let resolver = Resolver {
            catalog: &store.catalog,
            namespace: &key.namespace,
            definition: &self.definition,
        };
        let resolution = resolver.resolve(spec, remembered, |object| {
            let mut others = store.selecting.iter().filter_map(|&id| other(id));
            others.any(|(namespace, spec)| object.is_selected_by(namespace, spec))
        });
        if store.hides_secrets
            && let Some(error) = hidden_secret(spec, remembered, &resolution)
        {
            return plain(Err(vec![error]));
        }
        match resolution.application.as_ref().ok().and_then(|it| self.ambiguity(store, it)) {
            Some(error) => {
                Resolution { application: Err(vec![error]), selection: None, ..resolution }
            }
            None => resolution,
        }
    }

    pub(crate) fn set_definition(&mut self, definition: Definition) {
        if self.definition != definition {
            self.definition = definition;
            self.changed.extend(self.by_workspace.keys().map(|it| (it.clone(), String::new())));
        }
    }

    pub(crate) fn set_secrets_hidden(&mut self, workspace: &WorkspacePath, are_hidden: bool) {
        if self.by_workspace.get(workspace).is_some_and(|it| it.hides_secrets) != are_hidden {
            self.store_mut(workspace).hides_secrets = are_hidden;
            self.changed.insert((workspace.clone(), String::new()));
        }
    }

    pub(crate) fn set_retaining(&mut self, workspace: &WorkspacePath, id: Id, retaining: bool) {
        let all = &mut self.store_mut(workspace).retaining;
        if retaining {
            all.insert(id)
        } else {
            all.remove(&id)
        };
    }

    pub(crate) fn retaining(&self, workspace: &WorkspacePath) -> impl Iterator<Item = Id> {
        self.by_workspace.get(workspace).into_iter().flat_map(|store| &store.retaining).copied()
    }

    pub(crate) fn set_selecting(&mut self, workspace: &WorkspacePath, id: Id, selecting: bool) {
        let all = &mut self.store_mut(workspace).selecting;
        if selecting {
            all.insert(id)
        } else {
            all.remove(&id)
        };
    }

    /// The placements that may select an object that has changed since the last call.
    pub(crate) fn take_affected<'a>(&mut self, namespace_of: impl Fn(Id) -> &'a str) -> Vec<Id> {
        let mut by_workspace: HashMap<WorkspacePath, BTreeSet<String>> = HashMap::default();
        for (workspace, namespace) in std::mem::take(&mut self.changed) {
            by_workspace.entry(workspace).or_default().insert(namespace);
        }
        let mut affected = Vec::new();
        for (workspace, changed) in by_workspace {
            let selecting = self.store_mut(&workspace).selecting.iter().copied();
            affected.extend(
                selecting.filter(|&id| changed.contains("") || changed.contains(namespace_of(id))),
            );
        }
        let traits = self.changed_traits.as_mut().map(std::mem::take).unwrap_or_default();
        for (workspace, namespace, changed) in traits {
            let placement_index = self.store_mut(&workspace).placement_index.of(changed);
            affected.extend(
                placement_index.filter(|&id| namespace.is_empty() || namespace_of(id) == namespace),
            );
        }
        affected
    }

    /// Moves a placement's claims, and returns the other claimants of all these workloads.
    pub(crate) fn reclaim(
        &mut self,
        workspace: &WorkspacePath,
        id: Id,
        old: &[ManifestId],
        new: &[ManifestId],
    ) -> Vec<Id> {
        let mut rivals = Vec::new();
        if old == new {
            return rivals;
        }
        let claimants = &mut self.store_mut(workspace).claimants;
        for workload in old {
            let mut others = claimants.remove(workload).unwrap_or_default();
            others.retain(|&other| other != id);
            rivals.extend(&others);
            claimants.extend((!others.is_empty()).then(|| (workload.clone(), others)));
        }
        for workload in new {
            let all = claimants.entry(workload.clone()).or_default();
            rivals.extend(all.iter());
            all.push(id);
        }
        rivals
    }

    pub(crate) fn claimants(&self, workspace: &WorkspacePath, workload: &ManifestId) -> &[Id] {
        let all = self.by_workspace.get(workspace).and_then(|store| store.claimants.get(workload));
        all.map_or(&[], Vec::as_slice)
    }
}
