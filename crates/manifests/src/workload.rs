//! The manifests inside a Workload.

use std::collections::BTreeMap;

use berth_placement_api::names::DEFAULT_NAMESPACE;
use berth_placement_api::{FieldError, FieldPath, Manifest, Workload};
use serde_json::Value;

use crate::kinds;

/// The manifests of a Workload, each with its index, and what is wrong with those left out.
///
/// The manifests are in the Workload's namespace. The paths of the errors are the Workload's.
pub fn unwrap(workload: &Workload) -> (Vec<(usize, Manifest)>, Vec<FieldError>) {
    let namespace = workload.metadata.namespace.as_deref().filter(|name| !name.is_empty());
    let namespace = namespace.unwrap_or(DEFAULT_NAMESPACE);
    let (mut manifests, mut errors) = (Vec::new(), Vec::new());
    let mut seen = BTreeMap::new();
    for (index, object) in workload.spec.manifests.iter().enumerate() {
        let unwrapped = one(object, namespace).and_then(|manifest| {
            let id = manifest.id();
            let identity = (id.group.clone(), id.kind.clone(), id.name.clone());
            match *seen.entry(identity).or_insert(index) {
                first if first == index => Ok(manifest),
                first => Err(FieldError::new(
                    FieldPath::of("metadata.name"),
                    format!("{} is also at spec.manifests[{first}]", crate::read::named(id)),
                )),
            }
        });
        match unwrapped {
            Ok(manifest) => manifests.push((index, manifest)),
            Err(mut error) => {
                error.path = FieldPath::of("spec.manifests").index(index).join(&error.path);
                errors.push(error);
            }
        }
    }
    (manifests, errors)
}

fn one(object: &Value, namespace: &str) -> Result<Manifest, FieldError> {
    let refuse = |field, message: String| Err(FieldError::new(FieldPath::of(field), message));
    if !object.is_object() {
        return refuse("", "must be a whole object, with apiVersion, kind and metadata".into());
    }
    let manifest = Manifest::new(object.clone(), namespace)?;
    let id = manifest.id();
    if kinds::is_berths(&id.group) {
        refuse("kind", format!("{:?} is berth's own, and cannot be in a Workload", id.kind))
    } else if id.namespace != namespace && !kinds::is_cluster_scoped(&id.group, &id.kind) {
        let message =
            format!("must be the Workload's own, {namespace:?}, and not {:?}", id.namespace);
        refuse("metadata.namespace", message)
    } else {
        Ok(manifest)
    }
}
