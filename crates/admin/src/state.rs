//! What a hub holds, as far as a command has read it.

use std::collections::BTreeMap;

use berth_files::{Options, Source};
use berth_manifests::{Catalog, redact};
use berth_placement_api::names::{
    DEFAULT_NAMESPACE, SECRET_LABEL, SECRET_SOURCE, SET_LABEL, WORKSPACE_ANNOTATION,
};
use berth_placement_api::{Input, Manifest, WorkspacePath};
use serde_json::Value;

use crate::Error;
use crate::api::kinds::{SECRET, WORKLOAD, WORKLOAD_KIND};
use crate::api::{Api, Kind};
use crate::error::or_unserved;
use crate::json::{LAST_APPLIED, Parts};

/// Where an object is on a hub.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address {
    pub(crate) workspace: WorkspacePath,
    pub(crate) kind: Kind,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl Address {
    pub(crate) fn new(workspace: &WorkspacePath, kind: Kind, object: &Value) -> Self {
        let [namespace, name] = [object.namespace(), object.name()].map(str::to_owned);
        Self { workspace: workspace.clone(), kind, namespace, name }
    }
}

/// Stored objects. It never holds the data of a Secret.
#[derive(Clone, Debug, Default)]
pub(crate) struct State(pub(crate) BTreeMap<Address, Value>);

/// An object as a [`State`] holds it: a Secret is redacted, and keeps its uid, its set and its managers.
pub(crate) fn held(object: Value) -> Value {
    if !SECRET.is_of(&object) {
        return object;
    }
    let mut redacted = redact(&object, object.uid());
    redacted["metadata"]["uid"] = object.uid().into();
    if let Some(managers) = object["metadata"].get("managedFields") {
        redacted["metadata"]["managedFields"] = managers.clone();
    }
    if let Some(set) = object.label(SET_LABEL) {
        redacted["metadata"]["labels"][SET_LABEL] = set.into();
    }
    redacted
}

/// All that berth reads of a kind. A workspace that does not serve the kind has none.
pub(crate) async fn list(api: &Api, kind: Kind, namespace: &str) -> Result<Vec<Value>, Error> {
    or_unserved(api.list(kind, namespace, &selector(kind)).await)
}

/// The labels of those objects of a kind that are berth's to read.
pub(crate) fn selector(kind: Kind) -> String {
    if kind == SECRET { format!("{SECRET_LABEL}={SECRET_SOURCE}") } else { String::new() }
}

impl State {
    pub(crate) fn add(&mut self, workspace: &WorkspacePath, kind: Kind, objects: Vec<Value>) {
        self.0.extend(objects.into_iter().map(|it| (Address::new(workspace, kind, &it), held(it))));
    }

    pub(crate) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (&Address, &Value)> {
        self.0.iter().filter(move |(address, _)| address.kind == kind)
    }

    /// The manifests of each workspace, as the controller sees them.
    pub(crate) fn catalogs(&self) -> BTreeMap<WorkspacePath, Catalog> {
        catalogs_of(&self.0)
    }

    /// The objects as files have them.
    pub(crate) fn documents(&self) -> impl Iterator<Item = Value> {
        self.0.iter().map(|(address, object)| document(address, object))
    }
}

/// The manifests that some stored objects stand for, by workspace.
pub(crate) fn catalogs_of<'a>(
    objects: impl IntoIterator<Item = (&'a Address, &'a Value)>,
) -> BTreeMap<WorkspacePath, Catalog> {
    let (mut catalogs, mut kinds) =
        (BTreeMap::<_, Catalog>::new(), berth_manifests::WorkloadKinds::default());
    for (address, object) in objects {
        if address.kind == WORKLOAD_KIND
            && let Ok(spec) = serde::Deserialize::deserialize(&object["spec"])
        {
            kinds.insert(&address.name, &spec);
        }
        for manifest in manifests_of(address.kind, object) {
            catalogs.entry(address.workspace.clone()).or_default().insert(manifest);
        }
    }
    catalogs.values_mut().for_each(|it| it.set_kinds(kinds.clone()));
    catalogs
}

/// The manifests that a stored object stands for.
pub(crate) fn manifests_of(kind: Kind, object: &Value) -> Vec<Manifest> {
    let namespace = Some(object.namespace()).filter(|it| !it.is_empty());
    let manifest = |it| Manifest::new(it, namespace.unwrap_or(DEFAULT_NAMESPACE)).ok();
    match kind {
        SECRET => manifest(redact(object, "")).into_iter().collect(),
        WORKLOAD => object.items("/spec/manifests").iter().cloned().filter_map(manifest).collect(),
        _ => Vec::new(),
    }
}

/// A stored object as a file has it.
pub(crate) fn document(address: &Address, object: &Value) -> Value {
    // With the uid of a Secret, anybody could test guesses of its data against its token.
    let mut document = if address.kind == SECRET { redact(object, "") } else { object.clone() };
    for field in ["managedFields", "resourceVersion", "finalizers"] {
        document.discard("/metadata", field);
    }
    document.discard("/metadata/annotations", LAST_APPLIED);
    document.discard("/metadata/annotations", WORKSPACE_ANNOTATION);
    document["metadata"]["annotations"][WORKSPACE_ANNOTATION] = address.workspace.as_str().into();
    document
}

/// Reads documents as `berth plan` would, and so makes a malformed object an invalid one.
pub(crate) fn inputs(documents: impl Iterator<Item = Value>) -> Result<Vec<Input>, Error> {
    let text: String =
        documents.flat_map(|it| ["---\n".to_owned(), it.to_string(), "\n".to_owned()]).collect();
    if text.is_empty() {
        return Ok(Vec::new());
    }
    let loaded = berth_files::read(vec![Source::new("<hub>", text.into())], &Options::default());
    match loaded.diagnostics().iter().find(|it| it.severity == berth_files::Severity::Error) {
        Some(error) => {
            let object = error.object.as_deref().unwrap_or("the state");
            Err(Error::Declined(format!("cannot read {object} of the hub: {}", error.message)))
        }
        None => Ok(loaded.inputs().to_vec()),
    }
}
