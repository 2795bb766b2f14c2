//! The copy that is SIG Multicluster's PlacementDecision, in slices.
//!
//! Its readers remove a workload as soon as no slice lists its cluster. Slices are written one by one,
//! so an entry stays in the slice that it is in, and a slice that gains one is written first.

use std::collections::BTreeMap;

use berth_placement_api::ClusterProfileRef;
use berth_placement_api::multicluster::{API_VERSION, GROUP};
use serde_json::{Value, json};

use super::{Destination, PublishedTarget};

pub(super) const MOST_ENTRIES: usize = 100;

/// The namespace and the name of a ClusterProfile. With no namespace, it is that of the slice.
type Reference<'a> = (Option<&'a str>, &'a str);

#[derive(Default)]
struct Slice<'a> {
    /// With whether each is leaving.
    entries: BTreeMap<Reference<'a>, bool>,
    gains: bool,
}

/// Every slice that there is to be, with its number, in the order in which to write them.
pub(super) fn render(
    destination: &Destination,
    uid: &str,
    listed: &[(&PublishedTarget, Option<&ClusterProfileRef>)],
    held: &BTreeMap<usize, Value>,
) -> Vec<(usize, Value)> {
    let mut wanted = BTreeMap::new();
    for (it, profile) in listed {
        let own = profile.map(|it| (Some(&*it.namespace), &*it.name));
        *wanted.entry(own.unwrap_or((None, &*it.target.name))).or_insert(true) &= it.is_leaving;
    }
    let mut slices: Vec<_> = assign_to_slices(wanted, held).into_iter().enumerate().collect();
    slices.sort_by_key(|(_, slice)| !slice.gains);
    slices.iter().map(|(index, slice)| (*index, object(destination, uid, *index, slice))).collect()
}

fn assign_to_slices<'a>(
    mut wanted: BTreeMap<Reference<'a>, bool>,
    held: &'a BTreeMap<usize, Value>,
) -> Vec<Slice<'a>> {
    let mut slices = vec![Slice::default()];
    for (&index, object) in held {
        let staying = references(object).filter_map(|it| wanted.remove_entry(&it));
        let entries: BTreeMap<_, _> = staying.take(MOST_ENTRIES).collect();
        if !entries.is_empty() {
            slices.resize_with(index + 1, Slice::default);
            slices[index].entries = entries;
        }
    }
    let mut index = 0;
    for (reference, is_leaving) in wanted {
        while slices.get(index).is_some_and(|it| it.entries.len() == MOST_ENTRIES) {
            index += 1;
        }
        slices.resize_with(slices.len().max(index + 1), Slice::default);
        slices[index].entries.insert(reference, is_leaving);
        slices[index].gains = true;
    }
    slices
}

fn references(object: &Value) -> impl Iterator<Item = Reference<'_>> {
    let all = object["decisions"].as_array().into_iter().flatten();
    all.map(|it| &it["clusterProfileRef"])
        .filter_map(|it| Some((it["namespace"].as_str(), it["name"].as_str()?)))
}

fn object(destination: &Destination, uid: &str, index: usize, slice: &Slice<'_>) -> Value {
    let entry = |(&(namespace, name), &is_leaving): (&Reference<'_>, &bool)| {
        let reason = if is_leaving { "Leaving" } else { "Scheduled" };
        let mut entry = json!({"clusterProfileRef": {"name": name}, "reason": reason});
        if let Some(namespace) = namespace {
            entry["clusterProfileRef"]["namespace"] = namespace.into();
        }
        entry
    };
    let mut metadata = destination.metadata(index, uid);
    for (label, value) in [
        ("decision-key", destination.key()),
        ("placement-key", destination.key()),
        ("decision-index", index.to_string()),
    ] {
        metadata["labels"][format!("{GROUP}/{label}")] = value.into();
    }
    json!({
        "apiVersion": API_VERSION,
        "kind": "PlacementDecision",
        "metadata": metadata,
        "schedulerName": "berth",
        "decisions": slice.entries.iter().map(entry).collect::<Value>(),
    })
}
