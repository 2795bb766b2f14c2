//! The objects that a placement takes.

use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::{
    FieldError, FieldPath, Kind, LabelSelector, ManifestId, ObjectRef, WorkloadPlacementSpec,
};

use super::Findings;
use super::described::DescribedObjects;
use crate::catalog::{Entry, Wanted};
use crate::read::Link;
use crate::{Catalog, kinds};

/// No real chain of controllers is this long, so one that is must be a cycle.
const LONGEST_CHAIN: usize = 8;
/// Kubernetes puts these in every namespace.
const ALWAYS_THERE: [(&str, &str); 2] =
    [("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")];

pub(super) struct Selection<'a> {
    catalog: &'a Catalog,
    namespace: &'a str,
    by_id: BTreeMap<&'a ManifestId, &'a Entry>,
    /// Whether every name and selector found something, and all its pods can be counted.
    pub(super) is_complete: bool,
    pub(super) described: DescribedObjects<'a>,
}

impl<'a> Selection<'a> {
    pub(super) fn new(
        catalog: &'a Catalog,
        namespace: &'a str,
        spec: &WorkloadPlacementSpec,
        findings: &mut Findings,
    ) -> Self {
        let (by_id, described) = Default::default();
        let mut selection = Self { catalog, namespace, by_id, is_complete: true, described };
        for (index, object) in spec.workloads.iter().enumerate() {
            let path = || FieldPath::of("spec.workloads").index(index);
            match findings.take(selection.named(object, path)) {
                Some(entry) => selection.add(entry, path, findings),
                None => selection.is_complete = false,
            }
        }
        if let Some(selector) = &spec.workload_selector {
            selection.add_matching("spec.workloadSelector", namespace, selector, findings);
        }
        if let Some(selector) = &spec.cluster_scoped_selector {
            selection.add_matching("spec.clusterScopedSelector", "", selector, findings);
        }
        let errors = findings.errors.len();
        selection.described = DescribedObjects::new(catalog, namespace, selection.all(), findings);
        selection.is_complete &= findings.errors.len() == errors;
        selection
    }

    fn named(
        &self,
        object: &ObjectRef,
        path: impl Fn() -> FieldPath,
    ) -> Result<&'a Entry, FieldError> {
        let wanted = wanted(object);
        let mut found = self.catalog.find(self.namespace, wanted);
        let is_own = || match wanted.group {
            Some(group) => kinds::is_berths(group),
            None => Kind::ALL.iter().any(|kind| kind.name() == object.kind),
        };
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => Err(ambiguous(path(), one, other)),
            (Some(entry), None) if entry.is_inactive_hook => {
                let cause = "is a hook for deletion, rollback or tests, which berth never delivers";
                Err(FieldError::new(path(), format!("{} {cause}", entry.name())))
            }
            (Some(entry), None) if !kinds::is_berths(&entry.id.group) => Ok(entry),
            (None, _) if !is_own() => Err(self.catalog.missing(path(), self.namespace, wanted)),
            _ => Err(FieldError::new(
                path().key("kind"),
                format!("{:?} is berth's own kind: name the manifests to place", object.kind),
            )),
        }
    }

    fn add_matching(
        &mut self,
        field: &str,
        namespace: &str,
        selector: &LabelSelector,
        findings: &mut Findings,
    ) {
        let matches = self.catalog.matching(namespace, selector);
        if matches.is_empty() {
            let message = match namespace {
                "" => "matches no cluster-scoped object".to_owned(),
                _ => format!("matches no workload or other object in namespace {namespace:?}"),
            };
            // "And whatever is cluster-scoped" cannot be misspelt, and leaves something to place.
            if namespace.is_empty() && *selector == LabelSelector::default() && !self.is_empty() {
                return findings.warn(field, message);
            }
            let mut error = FieldError::new(FieldPath::of(field), message);
            let nearest = self.catalog.nearest_label(namespace, selector);
            error.suggestion = nearest.map(|(_, (key, value))| format!("{key}: {value}"));
            findings.errors.push(error);
            self.is_complete = false;
        }
        for entry in matches {
            self.add(entry, || FieldPath::of(field), findings);
        }
    }

    fn add(&mut self, entry: &'a Entry, path: impl Fn() -> FieldPath, findings: &mut Findings) {
        if self.by_id.insert(&entry.id, entry).is_some() {
            return;
        }
        let mut refuse = |cause: String| {
            let message = format!("selects {}, which {cause}", entry.name());
            findings.errors.push(FieldError::new(path(), message));
        };
        if let Some(fault) = entry.facts.faults.first() {
            refuse(format!("is invalid: {fault}"));
        }
        let differs = |twin: &Entry| {
            let count = |entry: &Entry| entry.manifest.object()["spec"]["replicas"].as_f64();
            twin != entry && (twin.digest() != entry.digest() || count(twin) != count(entry))
        };
        if self.catalog.twins(entry).any(differs) {
            refuse(
                "is cluster-scoped, but is given twice, in two namespaces, and differs".to_owned(),
            );
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    /// Every selected object, by id.
    pub(super) fn all(&self) -> impl Iterator<Item = &'a Entry> {
        self.by_id.values().copied()
    }

    fn among(&self, wanted: Wanted<'_>) -> impl Iterator<Item = &'a Entry> {
        let found = self.catalog.find(self.namespace, wanted);
        found.filter_map(|entry| self.by_id.get(&entry.id).copied())
    }

    /// The selected object that another one refers to.
    pub(super) fn referred(&self, reference: &Link) -> Option<&'a Entry> {
        self.among(reference.into()).next()
    }

    /// The selected object that a field of the placement names.
    pub(super) fn get(&self, object: &ObjectRef, path: FieldPath) -> Result<&'a Entry, FieldError> {
        let mut found = self.among(wanted(object));
        match (found.next(), found.next()) {
            (Some(entry), None) => Ok(entry),
            (Some(one), Some(other)) => Err(ambiguous(path, one, other)),
            (None, _) => Err(match self.named(object, || path.clone()) {
                Ok(entry) => {
                    let cure = "add it to workloads, or to what a selector matches";
                    FieldError::new(path, format!("{} is not selected: {cure}", entry.name()))
                }
                Err(error) => error,
            }),
        }
    }

    /// The selected objects, less those that a selected workload made and already accounts for.
    pub(super) fn authored(&self, scaled: Option<&Entry>) -> Vec<&'a Entry> {
        self.all().filter(|entry| !self.is_derived(entry, scaled)).collect()
    }

    pub(super) fn is_derived(&self, entry: &'a Entry, scaled: Option<&Entry>) -> bool {
        let mut derived = false;
        let mut chain = std::iter::successors(self.maker(entry), |&made| self.maker(made));
        for maker in chain.by_ref().take(LONGEST_CHAIN) {
            let is_counted = maker.facts.pods.is_some()
                || scaled == Some(maker)
                || self.described.get(maker).is_some();
            derived |= is_counted && self.by_id.contains_key(&maker.id);
        }
        derived && chain.next().is_none()
    }

    fn maker(&self, entry: &Entry) -> Option<&'a Entry> {
        let controller = entry.facts.controller.as_ref()?;
        self.catalog.find(self.namespace, controller.into()).next().or_else(|| {
            // A ReplicaSet that was not given is named after its Deployment and this label.
            let hash = entry.facts.labels.get("pod-template-hash")?;
            let name = controller.name.strip_suffix(hash.as_str())?.strip_suffix('-')?;
            let deployment = Wanted { group: Some("apps"), kind: "Deployment", name };
            self.catalog.find(self.namespace, deployment).next()
        })
    }

    /// The objects of the catalog that these references lead to and that are not selected, and
    /// those that it lacks.
    pub(super) fn dependencies<'r>(
        &self,
        references: impl Iterator<Item = &'r (&'static str, String)>,
    ) -> (Vec<&'a Entry>, Vec<ManifestId>)
    where
        'a: 'r,
    {
        let (mut found, mut absent) = (BTreeMap::new(), BTreeSet::new());
        let mut pending: Vec<_> = references.collect();
        while let Some((kind, name)) = pending.pop() {
            let mut named =
                self.catalog.find(self.namespace, Wanted { group: Some(""), kind, name });
            match named.find(|entry| !entry.is_inactive_hook) {
                Some(entry) if self.by_id.contains_key(&entry.id) => {}
                Some(entry) if found.insert(&entry.id, entry).is_none() => {
                    pending.extend(&entry.facts.references);
                }
                None if !ALWAYS_THERE.contains(&(kind, name)) => {
                    let [namespace, kind, name] = [self.namespace, kind, name].map(str::to_owned);
                    absent.insert(ManifestId { namespace, group: String::new(), kind, name });
                }
                _ => {}
            }
        }
        (found.into_values().collect(), absent.into_iter().collect())
    }
}

/// Whether a field of a placement names this selected object.
pub(crate) fn is_named(object: &ObjectRef, id: &ManifestId) -> bool {
    let Wanted { group, kind, name } = wanted(object);
    (kind, name) == (&id.kind, &id.name) && group.is_none_or(|group| group == id.group)
}

fn wanted(object: &ObjectRef) -> Wanted<'_> {
    let group = object.api_version.as_deref().filter(|it| !it.is_empty()).map(kinds::group_of);
    Wanted { group, kind: &object.kind, name: &object.name }
}

impl<'a> From<&'a Link> for Wanted<'a> {
    fn from(reference: &'a Link) -> Self {
        Self { group: reference.group.as_deref(), kind: &reference.kind, name: &reference.name }
    }
}

fn ambiguous(path: FieldPath, one: &Entry, other: &Entry) -> FieldError {
    let (name, one, other) = (one.name(), &one.id.group, &other.id.group);
    FieldError::new(path, format!("{name} is in the groups {one:?} and {other:?}: set apiVersion"))
}
