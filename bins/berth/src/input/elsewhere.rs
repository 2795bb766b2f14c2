//! A hint for a placement that names an object of another namespace.
//!
//! The Planner does not give it, because on a hub that namespace may be another tenant's. Here the user has read both.

use std::collections::BTreeMap;

use berth_decision::Problem;
use berth_placement_api::{FieldPath, Input, Object, Segment};

/// Adds to each error about a missing object the namespace that has one of that kind and name.
pub(super) fn add_hints(errors: &mut [Problem], world: &[Input]) {
    if errors.is_empty() {
        return;
    }
    let mut namespaces = BTreeMap::new();
    for Input { workspace, object, .. } in world {
        if let Object::Manifest(manifest) = object {
            let id = manifest.id();
            namespaces.entry((workspace, &id.kind, &id.name)).or_insert(&id.namespace);
        }
    }
    for Problem { input, error, .. } in errors {
        let Input { workspace, object, .. } = &world[*input];
        if let Object::WorkloadPlacement(placement) = object
            && let Some(&Segment::Index(index)) = error.path.segments().last()
            && error.path == FieldPath::of("spec.workloads").index(index)
            && error.message.starts_with("there is no ")
            && let Some(named) = placement.spec.workloads.get(index)
            && let Some(other) = namespaces.get(&(workspace, &named.kind, &named.name))
        {
            error.message = format!("{}, but one in {other:?}", error.message);
        }
    }
}
