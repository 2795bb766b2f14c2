//! Objects that a placement runs, and that its selectors have stopped selecting without an order.
//!
//! A misspelt label or a deleted CRD looks just like a wish to remove a workload. So a decision remembers what was
//! selected, and an object leaves only when it is deleted, another placement takes it, or the selectors are edited.

use std::borrow::Cow;
use std::sync::Arc;

use berth_manifests::{Application, Catalog};
use berth_placement_api::layout::hashed;
use berth_placement_api::matching::selects;
use berth_placement_api::{
    FieldError, FieldPath, HoldReason, Labels, Manifest, ManifestId, ManifestRef, ObjectRef,
    Selection, WorkloadPlacementSpec,
};
use serde::Deserialize;

use crate::holds::listed;

/// What is known of the Workload CRD, whose deletion takes every Workload with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Definition {
    /// Nothing has been said, as in files and on kcp.
    #[default]
    Untracked,
    Missing,
    Present(String),
}

impl Definition {
    /// Whether what existed under the CRD with this uid went with it.
    fn has_replaced(&self, uid: Option<&String>) -> bool {
        match self {
            Self::Untracked => false,
            Self::Missing => true,
            Self::Present(current) => uid.is_some_and(|uid| uid != current),
        }
    }
}

/// The objects that keep running though no selector finds them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Retained {
    /// [`HoldReason::ObjectsUnselected`] or [`HoldReason::ManifestsLost`].
    pub(crate) reason: HoldReason,
    pub(crate) objects: Vec<ManifestRef>,
    /// Whether the placement is invalid without them, so that letting them go would remove nothing.
    pub(crate) are_needed: bool,
}

impl Retained {
    pub(crate) fn message(&self) -> String {
        let objects = listed(&self.objects);
        if self.reason == HoldReason::ManifestsLost {
            format!(
                "objects were deleted with the Workload CRD. They keep running until they are applied again: {objects}"
            )
        } else {
            format!(
                "objects have stopped matching its selector. They keep running until their labels are fixed or they are deleted: {objects}"
            )
        }
    }
}

/// A placement, resolved with the objects that it retains.
pub(crate) struct Resolution<'a> {
    /// Its spec, which also names the retained objects.
    pub(crate) spec: Cow<'a, WorkloadPlacementSpec>,
    pub(crate) application: Result<Application, Vec<FieldError>>,
    pub(crate) retained: Option<Box<Retained>>,
    /// What its decision is to remember, if it has selectors and is valid.
    pub(crate) selection: Option<Arc<Selection>>,
}

/// A digest of the fields that select objects.
pub(crate) fn selection_digest(spec: &WorkloadPlacementSpec) -> String {
    let fields = (&spec.workloads, &spec.workload_selector, &spec.cluster_scoped_selector);
    hashed("", &[&serde_json::to_string(&fields).unwrap_or_default()])
}

/// Resolves the placements of one namespace.
pub(crate) struct Resolver<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) namespace: &'a str,
    pub(crate) definition: &'a Definition,
}

impl Resolver<'_> {
    /// `is_taken` says whether another placement selects an object.
    pub(crate) fn resolve<'s>(
        &self,
        spec: &'s WorkloadPlacementSpec,
        remembered: Option<&Selection>,
        is_taken: impl Fn(&RetentionCandidate) -> bool,
    ) -> Resolution<'s> {
        let application = self.catalog.resolve(self.namespace, spec);
        let mut resolution =
            Resolution { spec: Cow::Borrowed(spec), application, retained: None, selection: None };
        if spec.workload_selector.is_none() && spec.cluster_scoped_selector.is_none() {
            return resolution;
        }
        let digest = selection_digest(spec);
        if let Some(remembered) = remembered.filter(|it| it.digest == digest) {
            self.retain(&mut resolution, remembered, is_taken);
        }
        resolution.selection = resolution.application.as_ref().ok().map(|application| {
            let mut selection = Selection::default();
            selection.digest = digest;
            selection.objects = application.objects.iter().map(ManifestRef::from).collect();
            selection.definition_uid = match self.definition {
                Definition::Present(uid) => Some(uid.clone()),
                _ => remembered.and_then(|it| it.definition_uid.clone()),
            };
            Arc::new(selection)
        });
        resolution
    }

    fn retain(
        &self,
        resolution: &mut Resolution<'_>,
        remembered: &Selection,
        is_taken: impl Fn(&RetentionCandidate) -> bool,
    ) {
        let (mut unselected, mut lost) = (Vec::new(), Vec::new());
        let is_replaced = self.definition.has_replaced(remembered.definition_uid.as_ref());
        for object in &remembered.objects {
            let id = self.catalog.canonical(&object.within(self.namespace));
            let is_delivered = resolution.application.as_ref().is_ok_and(|it| {
                [&it.objects, &it.dependencies].iter().any(|ids| ids.binary_search(&id).is_ok())
            });
            if is_delivered {
                continue;
            }
            match self.catalog.get(&id).map(|manifest| RetentionCandidate::new(id, &manifest)) {
                Some(it)
                    if it.is_selected_by(self.namespace, &resolution.spec) || is_taken(&it) => {}
                Some(it) => unselected.push(it),
                None if is_replaced => lost.push(object.clone()),
                None => {}
            }
        }
        let are_needed = resolution.application.is_err();
        let retained = if !lost.is_empty() {
            Retained { reason: HoldReason::ManifestsLost, objects: lost, are_needed }
        } else if !unselected.is_empty() {
            let objects = unselected.iter().map(|it| ManifestRef::from(&it.id)).collect();
            Retained { reason: HoldReason::ObjectsUnselected, objects, are_needed }
        } else {
            return;
        };
        let finding = FieldError::new(FieldPath::of("spec.workloadSelector"), retained.message());
        if retained.reason == HoldReason::ManifestsLost {
            resolution.application = Err(vec![finding]);
        } else {
            resolution
                .spec
                .to_mut()
                .workloads
                .extend(unselected.into_iter().map(|it| it.reference));
            resolution.application = self.catalog.resolve(self.namespace, &resolution.spec);
            resolution.application.iter_mut().for_each(|it| it.warnings.push(finding.clone()));
        }
        resolution.retained = Some(Box::new(retained));
    }
}

/// An object that may have to be retained.
pub(crate) struct RetentionCandidate {
    id: ManifestId,
    labels: Labels,
    reference: ObjectRef,
}

impl RetentionCandidate {
    fn new(id: ManifestId, manifest: &Manifest) -> Self {
        let object = manifest.object();
        let mut reference = ObjectRef::default();
        reference.api_version = object["apiVersion"].as_str().map(str::to_owned);
        (reference.kind, reference.name) = (id.kind.clone(), id.name.clone());
        let labels = Labels::deserialize(&object["metadata"]["labels"]).unwrap_or_default();
        Self { id, labels, reference }
    }

    /// Whether a placement of this namespace selects it.
    pub(crate) fn is_selected_by(&self, namespace: &str, spec: &WorkloadPlacementSpec) -> bool {
        let selector = match self.id.namespace.as_str() {
            "" => &spec.cluster_scoped_selector,
            own if own == namespace => &spec.workload_selector,
            _ => return false,
        };
        selector.as_ref().is_some_and(|selector| selects(selector, &self.labels))
            || spec
                .workloads
                .iter()
                .any(|it| (&it.kind, &it.name) == (&self.id.kind, &self.id.name))
    }
}
