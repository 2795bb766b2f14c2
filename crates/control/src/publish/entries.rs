//! The clusters that a copy on the hub lists, in either format.

use berth_placement_api::TargetKey;
use serde_json::{Value, json};

use super::Destination;
use crate::health::Targets;

/// One cluster of a copy.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a>(&'a Value);

impl<'a> Entry<'a> {
    /// The name of its target, or of that target's ClusterProfile.
    pub(super) fn name(self) -> &'a str {
        let name = self.0["clusterName"].as_str();
        name.or(self.0["clusterProfileRef"]["name"].as_str()).unwrap_or_default()
    }

    /// Its target's workspace, for which the SIG's format has no place.
    pub(super) fn workspace(self) -> Option<&'a str> {
        self.0["workspace"].as_str()
    }

    /// Its replicas, for which that has none either.
    pub(super) fn replicas(self) -> Option<u32> {
        self.0["replicas"].as_str()?.parse().ok()
    }
}

/// The [name](Entry::name) under which a destination's copies list a target.
pub(super) fn entry_name<'a>(
    destination: &Destination,
    target: &'a TargetKey,
    targets: &'a Targets,
) -> &'a str {
    let known = targets.target(target).filter(|_| destination.is_sliced());
    known.and_then(|it| it.spec.cluster_profile.as_ref()).map_or(&target.name, |it| &it.name)
}

pub(super) fn entries<'a>(
    destination: &Destination,
    copy: &'a Value,
) -> impl Iterator<Item = Entry<'a>> + use<'a> {
    let list =
        if destination.is_sliced() { &copy["decisions"] } else { &copy["status"]["decisions"] };
    list.as_array().into_iter().flatten().map(Entry)
}

/// The merge patch that leaves just these of its entries in a copy.
pub(super) fn keeping(
    destination: &Destination,
    kept: &[Entry<'_>],
    is_scaled_to_zero: bool,
) -> Value {
    let mut list: Vec<Value> = kept.iter().map(|it| it.0.clone()).collect();
    if destination.is_sliced() {
        return json!({"decisions": list});
    }
    // A scale to zero is an order, which needs no cluster to be dropped.
    for entry in list.iter_mut().filter_map(Value::as_object_mut).filter(|_| is_scaled_to_zero) {
        entry.insert("replicas".to_owned(), "0".into());
    }
    json!({"status": {"decisions": list}})
}
