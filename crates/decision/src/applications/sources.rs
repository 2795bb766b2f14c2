//! Manifests coming and going, alone or inside Workloads.
//!
//! A hub lets several Workloads hold one manifest. It stays while any of them does, and cannot be placed while their copies differ.

use std::collections::BTreeMap;

use berth_manifests::{Application, Catalog};
use berth_placement_api::{
    FieldError, FieldPath, Manifest, ManifestId, ObjectId, Workload, WorkloadPlacementSpec,
    WorkspacePath,
};
use foldhash::HashMap;

use super::{ManifestIndex, Store, wrapped_at};

/// Where the manifests of a catalog came from.
#[derive(Clone, Debug, Default)]
pub(super) struct Sources {
    contents_by_wrapper: HashMap<ObjectId, Vec<ManifestId>>,
    /// Whose copy the catalog has, unless that was given alone.
    wrapper_by_manifest: HashMap<ManifestId, ObjectId>,
    /// The other copies.
    spares: HashMap<ManifestId, BTreeMap<ObjectId, Manifest>>,
    /// Workloads that have never been read in full, with what was left out, where that has an identity.
    unreadable: BTreeMap<ObjectId, Vec<Option<ManifestId>>>,
}

impl Store {
    /// A selector that might match something in a Workload that cannot be read, and that Workload.
    pub(super) fn unreadable_within(
        &self,
        namespace: &str,
        spec: &WorkloadPlacementSpec,
    ) -> Option<(&'static str, &ObjectId)> {
        let may_be_cluster_scoped = |id: &Option<ManifestId>| {
            id.as_ref().is_none_or(|id| self.catalog.canonical(id).namespace.is_empty())
        };
        self.sources.unreadable.iter().find_map(|(wrapper, left_out)| {
            if spec.workload_selector.is_some() && wrapper.namespace == namespace {
                return Some(("spec.workloadSelector", wrapper));
            }
            (spec.cluster_scoped_selector.is_some() && left_out.iter().any(may_be_cluster_scoped))
                .then_some(("spec.clusterScopedSelector", wrapper))
        })
    }
}

impl ManifestIndex {
    /// The identity under which a catalog stores a manifest, whatever CRDs come and go.
    fn slot(&self, id: &ManifestId) -> ManifestId {
        self.nothing.canonical(id)
    }

    /// The fault of an application that has an object of which two Workloads hold different copies.
    pub(super) fn ambiguity(&self, store: &Store, application: &Application) -> Option<FieldError> {
        let Sources { wrapper_by_manifest, spares, .. } = &store.sources;
        if spares.is_empty() {
            return None;
        }
        application.objects.iter().find_map(|id| {
            let slot = self.slot(id);
            let (first, used) = (wrapper_by_manifest.get(&slot)?, store.catalog.get(&slot)?);
            let (other, _) =
                spares.get(&slot)?.iter().find(|(_, it)| it.object() != used.object())?;
            let cause = format!(
                "{first} and {other} hold different copies of {id}: take it out of one of them"
            );
            Some(FieldError::new(FieldPath::of("spec"), cause))
        })
    }

    fn put(&mut self, workspace: &WorkspacePath, manifest: Manifest) -> Vec<FieldError> {
        self.touch(workspace, manifest.id(), Some(&manifest));
        self.store_mut(workspace).catalog.insert(manifest)
    }

    /// Takes a manifest that is in no Workload. It comes before any that is.
    pub(crate) fn insert(
        &mut self,
        workspace: &WorkspacePath,
        manifest: Manifest,
    ) -> Vec<FieldError> {
        self.set_aside(workspace, &self.slot(manifest.id()));
        self.put(workspace, manifest)
    }

    pub(crate) fn remove(&mut self, workspace: &WorkspacePath, id: &ManifestId) {
        self.withdraw(workspace, None, &self.slot(id));
    }

    /// Makes a spare of the catalog's copy, if that came from a Workload.
    fn set_aside(&mut self, workspace: &WorkspacePath, slot: &ManifestId) {
        let sources = &mut self.store_mut(workspace).sources;
        let Some(wrapper) = sources.wrapper_by_manifest.remove(slot) else { return };
        self.touch(workspace, slot, None);
        let Store { catalog, sources, .. } = self.store_mut(workspace);
        if let Some(copy) = catalog.remove(slot) {
            sources.spares.entry(slot.clone()).or_default().insert(wrapper, copy);
        }
    }

    fn offer(
        &mut self,
        workspace: &WorkspacePath,
        wrapper: ObjectId,
        manifest: Manifest,
    ) -> Vec<FieldError> {
        let (slot, catalog) = (self.slot(manifest.id()), self.catalog(workspace));
        let is_taken = catalog.get(&slot).is_some_and(|it| self.slot(it.id()) == slot);
        let sources = &mut self.store_mut(workspace).sources;
        if sources.wrapper_by_manifest.get(&slot).map_or(is_taken, |other| *other < wrapper) {
            sources.spares.entry(slot.clone()).or_default().insert(wrapper, manifest.clone());
            self.touch(workspace, &slot, None);
            return Catalog::default().insert(manifest);
        }
        self.set_aside(workspace, &slot);
        self.store_mut(workspace).sources.wrapper_by_manifest.insert(slot, wrapper);
        self.put(workspace, manifest)
    }

    /// Takes out one copy of a manifest. If the catalog had that one, it gets the next.
    fn withdraw(&mut self, workspace: &WorkspacePath, from: Option<&ObjectId>, slot: &ManifestId) {
        let sources = &mut self.store_mut(workspace).sources;
        let mut spares = sources.spares.remove(slot).unwrap_or_default();
        spares.retain(|wrapper, _| Some(wrapper) != from);
        let is_in_catalog = sources.wrapper_by_manifest.get(slot) == from;
        self.touch(workspace, slot, None);
        if is_in_catalog {
            self.store_mut(workspace).sources.wrapper_by_manifest.remove(slot);
            self.store_mut(workspace).catalog.remove(slot);
            if let Some((wrapper, manifest)) = spares.pop_first() {
                self.offer(workspace, wrapper, manifest);
            }
        }
        if !spares.is_empty() {
            self.store_mut(workspace).sources.spares.insert(slot.clone(), spares);
        }
    }

    /// Takes the manifests of a Workload. One that cannot be read in full leaves its last contents.
    pub(crate) fn insert_wrapped(
        &mut self,
        workspace: &WorkspacePath,
        wrapper: &ObjectId,
        workload: Option<&Workload>,
    ) -> Vec<FieldError> {
        let (manifests, mut errors) = workload.map(berth_manifests::unwrap).unwrap_or_default();
        let readable = workload.is_some() && errors.is_empty();
        let sources = &self.store_mut(workspace).sources;
        if !readable && sources.contents_by_wrapper.contains_key(wrapper) {
            return errors;
        }
        self.remove_wrapped(workspace, wrapper);
        let slots = manifests.iter().map(|(_, it)| self.slot(it.id())).collect();
        let sources = &mut self.store_mut(workspace).sources;
        sources.contents_by_wrapper.insert(wrapper.clone(), slots);
        if !readable {
            let left_out = workload.map_or(vec![None], |it| left_out(it, wrapper, &manifests));
            sources.unreadable.insert(wrapper.clone(), left_out);
            self.changed.insert((workspace.clone(), String::new()));
        }
        for (index, manifest) in manifests {
            let faults = self.offer(workspace, wrapper.clone(), manifest);
            errors.extend(faults.into_iter().map(|mut error| {
                error.path = wrapped_at(index).join(&error.path);
                error
            }));
        }
        errors
    }

    pub(crate) fn remove_wrapped(&mut self, workspace: &WorkspacePath, wrapper: &ObjectId) {
        let sources = &mut self.store_mut(workspace).sources;
        let slots = sources.contents_by_wrapper.remove(wrapper).unwrap_or_default();
        if sources.unreadable.remove(wrapper).is_some() {
            self.changed.insert((workspace.clone(), String::new()));
        }
        slots.iter().for_each(|slot| self.withdraw(workspace, Some(wrapper), slot));
    }
}

/// The identities of a Workload's manifests that are not among those that were `read`.
fn left_out(
    workload: &Workload,
    wrapper: &ObjectId,
    read: &[(usize, Manifest)],
) -> Vec<Option<ManifestId>> {
    let all = workload.spec.manifests.iter().enumerate();
    all.filter(|(index, _)| read.binary_search_by_key(index, |it| it.0).is_err())
        .map(|(_, it)| Some(Manifest::new(it.clone(), &wrapper.namespace).ok()?.id().clone()))
        .collect()
}
