//! The manifests of one share, as its target gets them.

mod namespace;

use berth_placement_api::matching::selects;
use berth_placement_api::names::WORKLOAD_KIND_ANNOTATION;
use berth_placement_api::{
    FieldError, FieldPath, Labels, ManifestRef, NegotiatedApi, WorkloadPlacementSpec,
};
use serde_json::Value;

use crate::catalog::Entry;
use crate::clean::authored;
use crate::kinds::Role;
use crate::resolve::{Patched, is_named};
use crate::{Application, Catalog, Description, redact};

/// The target of a share, and what it gets.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Destination<'a> {
    /// The namespace on the member.
    pub namespace: &'a str,
    /// The replicas of the share.
    pub replicas: u32,
    /// The share's part of the scaled Job's `completions`. Without it, the manifest's own stay.
    pub completions: Option<u32>,
    /// The target's labels, which choose the overrides.
    pub labels: &'a Labels,
    /// The version in which each kind is delivered. Any other kind keeps its own.
    pub apis: &'a [NegotiatedApi],
}

impl<'a> Destination<'a> {
    /// So many replicas in this namespace, on a target with these labels.
    pub fn new(namespace: &'a str, replicas: u32, labels: &'a Labels) -> Self {
        Self { namespace, replicas, completions: None, labels, apis: &[] }
    }
}

impl Catalog {
    /// The whole objects of one share, by id. A Secret has no data, as [`redact`] leaves it.
    ///
    /// `application` is what [`resolve`](Self::resolve) gave for `namespace` and `spec`, with the catalog as it is now.
    ///
    /// # Errors
    /// If the overrides that match this target do not apply on top of each other.
    pub fn render(
        &self,
        namespace: &str,
        spec: &WorkloadPlacementSpec,
        application: &Application,
        to: &Destination<'_>,
    ) -> Result<Vec<Value>, FieldError> {
        let delivered = application.delivered.iter().filter_map(|id| self.entry(id));
        let rendered = delivered.map(|entry| {
            let mut object = authored(overridden(entry, spec, to.labels)?);
            if entry.id.group.is_empty() && entry.id.kind == "Secret" {
                object = redact(&object, "");
            }
            let description = self.description(&entry.id).ok().flatten();
            annotate(&mut object, description.as_deref());
            if application.autoscaled.contains(&entry.id) {
                object["spec"].as_object_mut().map(|spec| spec.remove("replicas"));
            } else if application.scaled.as_deref() == Some(&entry.id) {
                set_at(
                    &mut object,
                    count_keys(entry.facts.role, description.as_deref()),
                    to.replicas,
                );
                let job = entry.facts.role.job_spec().and_then(|spec| object.pointer_mut(spec));
                if let Some((Value::Object(job), completions)) = job.zip(to.completions) {
                    job.insert("completions".to_owned(), completions.into());
                }
            }
            negotiate(&mut object, entry, spec, to.apis);
            namespace::follow(&mut object, namespace, to.namespace);
            if !entry.id.namespace.is_empty() {
                object["metadata"]["namespace"] = to.namespace.into();
            }
            Ok(object)
        });
        rendered.collect()
    }
}

/// Gives rendered manifests another count. An autoscaled workload keeps having none.
pub fn rescale(manifests: &mut [Value], scaled: &ManifestRef, replicas: u32) {
    for object in manifests.iter_mut().filter(|object| ManifestRef::of(object) == *scaled) {
        let role = Role::of(scaled);
        let description =
            (role == Role::Custom).then(|| Description::of_delivered(scaled, object)).flatten();
        let keys = count_keys(role, description.as_deref());
        if keys.iter().fold(&*object, |at, key| &at[key]).is_number() {
            set_at(object, keys, replicas);
        }
    }
}

/// The keys that lead to the count of an object.
fn count_keys(role: Role, description: Option<&Description>) -> Vec<&str> {
    match role {
        Role::Custom => Description::replicas_path(description).split('/').skip(1).collect(),
        _ => role.count_field().unwrap_or_default().to_vec(),
    }
}

/// Only the hub may tell a syncer how to judge an object, so an author's own annotation is dropped.
fn annotate(object: &mut Value, description: Option<&Description>) {
    if let Some(text) = description.and_then(|it| it.annotation.as_deref()) {
        object["metadata"]["annotations"][WORKLOAD_KIND_ANNOTATION] = text.into();
    } else if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.remove(WORKLOAD_KIND_ANNOTATION);
    }
}

fn overridden(
    entry: &Entry,
    spec: &WorkloadPlacementSpec,
    labels: &Labels,
) -> Result<Value, FieldError> {
    let mut patched = Patched::new(entry.manifest.object());
    for (index, change) in spec.overrides.iter().enumerate() {
        let reaches = change.cluster_selector.as_ref().is_none_or(|it| selects(it, labels));
        if reaches && is_named(&change.object, &entry.id) {
            patched.apply(&change.patch).map_err(|error| {
                let path = FieldPath::of("spec.overrides").index(index).key("patch");
                let cause = format!("does not apply to {}: {}", entry.name(), error.message);
                FieldError::new(path.join(&error.path), cause)
            })?;
        }
    }
    Ok(patched.object)
}

/// Sets the count that these keys lead to.
pub(crate) fn set_at<'k>(
    object: &mut Value,
    keys: impl IntoIterator<Item = &'k str>,
    replicas: u32,
) {
    let mut place = Some(object);
    for key in keys {
        place = place.filter(|it| it.is_object() || it.is_null()).map(|it| &mut it[key]);
    }
    if let Some(count) = place.filter(|it| it.is_number() || it.is_null()) {
        *count = replicas.into();
    }
}

fn negotiate(
    object: &mut Value,
    entry: &Entry,
    spec: &WorkloadPlacementSpec,
    apis: &[NegotiatedApi],
) {
    let (group, kind) = (&entry.id.group, &entry.id.kind);
    let chosen = || apis.iter().filter(|api| api.group == *group && api.kind == *kind);
    if chosen().any(|api| api.version == entry.manifest.version()) {
        return;
    }
    let declared = spec.compatible_versions.iter();
    let declared = declared.filter(|it| it.group == *group && it.kind == *kind);
    let is_usable = |version: &String| declared.clone().any(|it| it.versions.contains(version));
    if let Some(NegotiatedApi { version, .. }) = chosen().find(|api| is_usable(&api.version)) {
        object["apiVersion"] =
            if group.is_empty() { version.clone() } else { format!("{group}/{version}") }.into();
    }
}
