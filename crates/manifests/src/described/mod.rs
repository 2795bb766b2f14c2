//! Custom kinds that a `WorkloadKind` describes: those that berth ships, and a hub's own.

mod description;
mod pod_sets;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};

use berth_files::{Options, Source};
use berth_placement_api::names::WORKLOAD_KIND_ANNOTATION;
use berth_placement_api::{FieldError, ManifestRef, Object, WorkloadKind, WorkloadKindSpec};
use serde_json::Value;

pub use self::description::{Description, Progress};
pub(crate) use self::pod_sets::PodSets;

const SHIPPED: &str = include_str!("shipped.yaml");

/// The `WorkloadKind`s of a hub. Each replaces the description that berth ships for its kind.
#[derive(Clone, Debug, Default)]
pub struct WorkloadKinds {
    by_name: BTreeMap<String, Arc<Own>>,
}

#[derive(Debug)]
struct Own {
    spec: WorkloadKindSpec,
    description: Result<Arc<Description>, Vec<FieldError>>,
}

impl WorkloadKinds {
    /// Takes a `WorkloadKind`, and returns what is wrong with its spec. An invalid one makes the placements of its kind invalid.
    pub fn insert(&mut self, name: &str, spec: &WorkloadKindSpec) -> Vec<FieldError> {
        let description = Description::compile(spec, true).map(Arc::new);
        let errors = description.as_ref().err().cloned().unwrap_or_default();
        self.by_name.insert(name.to_owned(), Arc::new(Own { spec: spec.clone(), description }));
        errors
    }

    /// Forgets the `WorkloadKind` of this name.
    pub fn remove(&mut self, name: &str) {
        self.by_name.remove(name);
    }

    /// The descriptions that berth ships.
    pub fn shipped() -> impl Iterator<Item = &'static WorkloadKind> {
        shipped().iter().map(|(kind, _)| &**kind)
    }

    /// The hub's own descriptions of a kind, by name.
    pub(crate) fn own<'a>(
        &'a self,
        group: &'a str,
        kind: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a WorkloadKindSpec)> {
        let all = self.by_name.iter().map(|(name, it)| (name, &it.spec));
        all.filter(move |(_, spec)| spec.group == group && spec.kind == kind)
    }

    /// The description of a kind, or why it has none that can be used.
    pub(crate) fn get(&self, group: &str, kind: &str) -> Result<Option<Arc<Description>>, String> {
        let mut names = self.own(group, kind).map(|(name, _)| name);
        match (names.next(), names.next()) {
            (None, _) => Ok(shipped_description(group, kind)),
            (Some(one), Some(other)) => Err(format!(
                "the WorkloadKinds {one} and {other} both describe its kind: delete one"
            )),
            (Some(name), None) => {
                self.by_name[name].description.clone().map(Some).map_err(|errors| {
                    let first = errors.first().map(ToString::to_string).unwrap_or_default();
                    format!("the WorkloadKind {name} is invalid: {first}")
                })
            }
        }
    }
}

impl Description {
    /// That of an object which berth has rendered: the hub's own, which travels in an annotation, or else berth's.
    pub fn of_delivered(id: &ManifestRef, object: &Value) -> Option<Arc<Self>> {
        match object["metadata"]["annotations"][WORKLOAD_KIND_ANNOTATION].as_str() {
            Some(text) => Self::compile(&serde_json::from_str(text).ok()?, true).ok().map(Arc::new),
            None => shipped_description(&id.group, &id.kind),
        }
    }
}

/// Each is compiled when it is first needed.
type Shipped = (Arc<WorkloadKind>, OnceLock<Option<Arc<Description>>>);

fn shipped() -> &'static [Shipped] {
    static ALL: LazyLock<Vec<Shipped>> = LazyLock::new(|| {
        let source = Source::new("shipped.yaml", SHIPPED.into());
        let loaded = berth_files::read(vec![source], &Options::default());
        let kinds = loaded.inputs().iter().filter_map(|input| match &input.object {
            Object::WorkloadKind(kind) => Some((kind.clone(), OnceLock::new())),
            _ => None,
        });
        kinds.collect()
    });
    &ALL
}

fn shipped_description(group: &str, kind: &str) -> Option<Arc<Description>> {
    let (it, compiled) =
        shipped().iter().find(|(it, _)| it.spec.group == group && it.spec.kind == kind)?;
    compiled.get_or_init(|| Description::compile(&it.spec, false).ok().map(Arc::new)).clone()
}
