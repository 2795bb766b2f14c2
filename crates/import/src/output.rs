//! The objects that are made, each checked as berth will check it.

use std::collections::HashSet;

use berth_manifests::Catalog;
use berth_placement_api::names::DEFAULT_NAMESPACE;
use berth_placement_api::{
    Kind, Object, ObjectId, PlacementPriorityClass, SyncTarget, WorkloadPlacement, WorkspacePath,
};
use serde_json::{Value, from_value, json};

use crate::Loss;
use crate::metadata::Metadata;
use crate::source::Source;

/// Leaves room for a number in the 253 characters of a name.
const LONGEST_STEM: usize = 240;

pub(crate) struct Output<'a> {
    pub(crate) workspace: &'a WorkspacePath,
    taken: HashSet<ObjectId>,
    objects: Vec<(Kind, Value)>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(workspace: &'a WorkspacePath) -> Self {
        Self { workspace, taken: HashSet::new(), objects: Vec::new() }
    }

    /// Keeps an identity for an object that passes through.
    pub(crate) fn reserve(&mut self, id: &ObjectId) {
        self.taken.insert(id.clone());
    }

    pub(crate) fn target(&mut self, source: &Source<'_>, metadata: &Metadata, mut target: Value) {
        if !self.taken.insert(ObjectId::new(Kind::SyncTarget, "", source.name())) {
            return source.root().note(Loss::Invalid, "another cluster has this name");
        }
        target["metadata"] = metadata.named(source.name(), None);
        // Both peers keep the names of namespaces.
        if target["spec"]["noSyncer"] != true {
            target["spec"]["namespaces"] = "Same".into();
        }
        self.add(source, Kind::SyncTarget, target);
    }

    /// Adds a placement under this name, or the nearest that is valid and free.
    pub(crate) fn placement(
        &mut self,
        source: &Source<'_>,
        (namespace, wanted): (&str, &str),
        metadata: &Metadata,
        spec: Value,
    ) {
        let stem = valid_name(wanted);
        let (mut name, mut number) = (stem.clone(), 1);
        while !self.taken.insert(ObjectId::new(Kind::WorkloadPlacement, namespace, &name)) {
            number += 1;
            name = format!("{stem}-{number}");
        }
        if name != wanted {
            let field = source.root().get("metadata").get("name");
            field.changed("a placement gets another name, because its own is taken or not valid");
        }
        let mut placement = json!({"metadata": metadata.named(&name, Some(namespace))});
        placement["spec"] = spec;
        self.add(source, Kind::WorkloadPlacement, placement);
    }

    /// Adds a class that preempts nobody, unless one has that name.
    pub(crate) fn priority_class(&mut self, source: &Source<'_>, name: &str, value: i64) {
        if self.taken.insert(ObjectId::new(Kind::PlacementPriorityClass, "", name)) {
            let spec = json!({"value": value, "preemptionPolicy": "Never"});
            let class = json!({"metadata": {"name": name}, "spec": spec});
            self.add(source, Kind::PlacementPriorityClass, class);
        }
    }

    fn add(&mut self, source: &Source<'_>, kind: Kind, mut object: Value) {
        if source.is_invalid() {
            return;
        }
        remove_nulls(&mut object);
        let typed = match kind {
            Kind::SyncTarget => from_value::<SyncTarget>(object).map(Object::from),
            Kind::WorkloadPlacement => from_value::<WorkloadPlacement>(object).map(Object::from),
            _ => from_value::<PlacementPriorityClass>(object).map(Object::from),
        };
        let faults = match &typed {
            Ok(object) => object.validate().iter().map(ToString::to_string).collect(),
            Err(cause) => vec![cause.to_string()],
        };
        for fault in faults {
            let message = format!("would give an invalid {}: {fault}", kind.name());
            source.root().note(Loss::Invalid, message);
        }
        self.objects.extend(typed.ok().as_ref().and_then(Object::own_json).map(|it| (kind, it)));
    }

    /// The targets come first.
    pub(crate) fn finish(mut self) -> impl Iterator<Item = Value> {
        self.objects.sort_by_key(|(kind, _)| *kind);
        self.objects.into_iter().map(|(_, object)| object)
    }
}

/// An object as it came, in the namespace that it was read into.
pub(crate) fn unchanged(object: &Object, catalog: &Catalog) -> Option<Value> {
    let Object::Manifest(manifest) = object else { return object.own_json() };
    let (mut json, namespace) =
        (manifest.object().clone(), catalog.canonical(manifest.id()).namespace);
    if !namespace.is_empty() && namespace != DEFAULT_NAMESPACE {
        json["metadata"]["namespace"] = namespace.into();
    }
    Some(json)
}

pub(crate) fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, it| !it.is_null());
            map.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}

fn valid_name(wanted: &str) -> String {
    let spell = |it: char| if it.is_ascii_alphanumeric() || it == '.' { it } else { '-' };
    let name: String = wanted.to_lowercase().chars().map(spell).take(LONGEST_STEM).collect();
    let parts = name.split('.').map(|it| it.trim_matches('-')).filter(|it| !it.is_empty());
    parts.collect::<Vec<_>>().join(".")
}
