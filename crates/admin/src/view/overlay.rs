//! The state that a hub would have after an apply.

use std::collections::BTreeSet;

use berth_placement_api::names::SECRET_TOKEN_ANNOTATION;
use berth_placement_api::{Input, Object, PlacementRef};
use serde::Deserialize;
use serde_json::Value;

use super::part::is_frozen;
use super::snapshot::Snapshot;
use crate::ApplyOptions;
use crate::Error;
use crate::api::kinds::{DECISION, NAMESPACE, WORKLOAD};
use crate::api::{Kind, MANAGER};
use crate::apply::draft::{Draft, Twin};
use crate::apply::wrap::{Item, housed};
use crate::json::Parts;
use crate::state::{Address, State, held, inputs, manifests_of};

/// Some files laid over a [`Snapshot`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Overlay {
    /// The given objects in their order, and then those of the hub that stay. Validate these, since
    /// the errors of a stored object are only warnings.
    pub given: Vec<Input>,
    /// What the hub would hold. Plan these.
    pub stored: Vec<Input>,
}

/// Leaves out the objects, which may be Secrets.
impl std::fmt::Debug for Overlay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Overlay").field("stored", &self.stored.len()).finish_non_exhaustive()
    }
}

impl Snapshot {
    /// Lays objects over the hub's as [`apply`](crate::apply) would. Of the options, `prune` and `set` count.
    ///
    /// Unlike `apply`, it takes Workspaces and decisions, and the status of a new target, for a what-if.
    ///
    /// # Errors
    /// If an object could not be stored.
    pub fn overlay(&self, objects: &[Input], options: &ApplyOptions) -> Result<Overlay, Error> {
        let objects = housed(objects, &self.workspace);
        let draft = Draft::new(&objects, &self.state, options)?;
        let mut rest = self.state.clone();
        for Twin { workload, manifest, .. } in draft.twins(&self.state) {
            let Some(workload) = rest.0.get_mut(&workload) else { continue };
            let mut others = manifests_of(WORKLOAD, workload);
            others.retain(|it| *it.id() != manifest);
            workload["spec"]["manifests"] = others.iter().map(|it| it.object().clone()).collect();
        }
        rest.0.retain(|address, _| draft.spares(address));
        let supposed = self.supposed(&objects, &mut rest);
        let given = [objects.clone(), inputs(rest.documents())?].concat();

        // A Secret from a snapshot leaves the stored one as it is.
        let kept =
            draft.given.iter().filter_map(|it| Some((it.clone(), self.state.0.get(it)?.clone())));
        rest.0.extend(kept.chain(supposed));
        for Item { input, address, mut object, .. } in draft.items {
            match (self.state.0.get(&address), &objects[input].object) {
                // The controller would not see the edit either.
                (Some(stored), _) if is_frozen(stored) => continue,
                (Some(stored), _) => merge(&mut object, stored),
                (None, Object::SyncTarget(target)) => {
                    object["status"] = serde_json::json!(target.status);
                }
                (None, _) => {}
            }
            if address.kind != NAMESPACE {
                rest.0.insert(address, held(object));
            }
        }
        Ok(Overlay { given, stored: inputs(rest.documents())? })
    }

    /// The Workspaces and decisions among the objects, whose stored twins it takes out of `rest`.
    fn supposed(&self, objects: &[Input], rest: &mut State) -> Vec<(Address, Value)> {
        let (mut supposed, mut decided) = (Vec::new(), BTreeSet::new());
        for Input { workspace, object, .. } in objects {
            match object {
                Object::PlacementDecision(it) => drop(decided.insert(it.placement(workspace))),
                Object::Workspace(_) => {}
                _ => continue,
            }
            let Some((kind, mut whole)) =
                object.own_json().and_then(|it| Some((Kind::of(&it)?, it)))
            else {
                continue;
            };
            let address = Address::new(workspace, kind, &whole);
            let stored = self.state.0.get(&address).map(|it| &it["metadata"]["annotations"]);
            for (key, value) in stored.and_then(Value::as_object).into_iter().flatten() {
                fill(&mut whole["metadata"]["annotations"][key], value);
            }
            rest.0.remove(&address);
            supposed.push((address, whole));
        }
        rest.0.retain(|address, object| {
            let of = || PlacementRef::deserialize(&object["spec"]["placementRef"]);
            address.kind != DECISION || !of().is_ok_and(|it| decided.contains(&it.key()))
        });
        supposed
    }
}

fn fill(place: &mut Value, value: &Value) {
    if place.is_null() {
        value.clone_into(place);
    }
}

/// Gives an applied object what it would keep of the stored one: its identity, its status, and the
/// labels, annotations and fields of its spec that others have set, as by `join` or `cordon`.
fn merge(object: &mut Value, stored: &Value) {
    let mut managers = stored.items("/metadata/managedFields").iter();
    let applied = managers.find(|it| it["manager"] == MANAGER && it["operation"] == "Apply");
    let applied = applied.map_or(&Value::Null, |it| &it["fieldsV1"]);
    for path in [&["metadata", "labels"][..], &["metadata", "annotations"], &["spec"]] {
        let owned = path.iter().fold(applied, |it, key| &it[format!("f:{key}")]);
        let entries = path.iter().fold(stored, |it, key| &it[key]).as_object();
        let entries =
            entries.into_iter().flatten().filter(|(key, _)| *key != SECRET_TOKEN_ANNOTATION);
        for (key, value) in entries.filter(|(key, _)| owned[format!("f:{key}")].is_null()) {
            fill(&mut path.iter().fold(&mut *object, |it, key| &mut it[key])[key], value);
        }
    }
    for field in ["uid", "creationTimestamp"] {
        if let Some(value) = stored["metadata"].get(field) {
            object["metadata"][field] = value.clone();
        }
    }
    if let Some(generation) = stored["metadata"]["generation"].as_i64() {
        let is_edited = object["spec"] != stored["spec"];
        object["metadata"]["generation"] = (generation + i64::from(is_edited)).into();
    }
    if let Some(status) = stored.get("status") {
        object["status"] = status.clone();
    }
}
