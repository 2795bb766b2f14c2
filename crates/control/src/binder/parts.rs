//! Cutting a binding into parts, and the order in which to write them.

use std::collections::BTreeMap;

use berth_placement_api::layout::hashed;
use berth_placement_api::{ManifestId, ManifestRef, PlacementBindingSpec};
use serde_json::Value;

/// A third of what a hub stores in one object, which leaves room for the status.
const PART_BYTES: usize = 512 << 10;

/// The last delivered copies of what the pods refer to and the hub has lost, each with the parts that hold it.
pub(super) struct Kept(BTreeMap<ManifestRef, (Value, Vec<i32>)>);

impl Kept {
    pub(super) fn find(
        absent: &[ManifestId],
        stored: impl Iterator<Item = PlacementBindingSpec>,
    ) -> Self {
        let mut all = BTreeMap::new();
        for part in stored.take_while(|_| !absent.is_empty()) {
            for object in part.manifests {
                all.entry(ManifestRef::of(&object))
                    .or_insert((object, Vec::new()))
                    .1
                    .push(part.part);
            }
        }
        let mut pending: Vec<_> =
            absent.iter().map(|id| ManifestRef::new(&id.group, &id.kind, &id.name)).collect();
        let mut kept = BTreeMap::new();
        while let Some(id) = pending.pop() {
            let Some(found) = all.remove(&id) else { continue };
            // Only this copy of a ServiceAccount still tells that the pods need these.
            let pulls = found.0["imagePullSecrets"].as_array().into_iter().flatten();
            let names = pulls.filter_map(|it| it["name"].as_str());
            pending.extend(names.map(|name| ManifestRef::new("", "Secret", name)));
            kept.insert(id, found);
        }
        Self(kept)
    }

    /// The parts for these manifests and the kept ones. One whose write would lose an only copy comes last.
    pub(super) fn split_with(
        &self,
        spec: &PlacementBindingSpec,
        mut manifests: Vec<Value>,
    ) -> Vec<PlacementBindingSpec> {
        manifests.extend(self.0.values().map(|(object, _)| object.clone()));
        manifests.sort_by_cached_key(ManifestRef::of);
        manifests.dedup_by_key(|object| ManifestRef::of(object));
        let mut parts = split(spec, manifests);
        parts.sort_by_cached_key(|part| {
            let holds =
                |id: &ManifestRef| part.manifests.iter().any(|it| ManifestRef::of(it) == *id);
            self.0.iter().any(|(id, (_, holders))| *holders == [part.part] && !holds(id))
        });
        parts
    }
}

/// The parts that hold these manifests, from the last to the first. There is at least one.
pub(super) fn split(
    spec: &PlacementBindingSpec,
    manifests: Vec<Value>,
) -> Vec<PlacementBindingSpec> {
    let texts: Vec<String> = manifests.iter().map(Value::to_string).collect();
    let (mut groups, mut group, mut bytes) = (Vec::new(), Vec::new(), 0);
    for (manifest, text) in manifests.into_iter().zip(&texts) {
        if bytes + text.len() > PART_BYTES && !group.is_empty() {
            groups.push(std::mem::take(&mut group));
            bytes = 0;
        }
        bytes += text.len();
        group.push(manifest);
    }
    groups.push(group);
    let digest = hashed("", &texts.iter().map(String::as_str).collect::<Vec<_>>());
    let further_parts = i32::try_from(groups.len() - 1).unwrap_or(i32::MAX);
    let parts =
        (0..=further_parts).rev().zip(groups.into_iter().rev()).map(|(index, manifests)| {
            let mut part = spec.clone();
            (part.part, part.further_parts, part.manifests) = (index, further_parts, manifests);
            part.digest.clone_from(&digest);
            part
        });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn config(name: &str, bytes: usize) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": "x".repeat(bytes)})
    }

    #[test]
    fn a_kept_account_keeps_its_pull_secret() {
        let object =
            |kind, name| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
        let mut account = object("ServiceAccount", "app");
        account["imagePullSecrets"] = json!([{"name": "pull"}]);
        let stored = vec![object("Secret", "other"), object("Secret", "pull"), account];
        let [namespace, group, kind, name] =
            ["shop", "", "ServiceAccount", "app"].map(str::to_owned);
        let absent = [ManifestId { namespace, group, kind, name }];
        let kept = Kept::find(&absent, split(&PlacementBindingSpec::default(), stored).into_iter());
        assert_eq!(kept.0.keys().map(|it| &it.name).collect::<Vec<_>>(), ["pull", "app"]);
    }

    #[test]
    fn a_kept_copy_survives_a_move_to_another_part() {
        let spec = PlacementBindingSpec::default();
        let [namespace, group, kind] = ["shop", "", "ConfigMap"].map(str::to_owned);
        let id = ManifestId { namespace, group, kind, name: String::new() };
        let absent = ["b", "d"].map(|name| ManifestId { name: name.to_owned(), ..id.clone() });
        let others =
            |[a, c]: [usize; 2]| vec![config("a", a * PART_BYTES), config("c", c * PART_BYTES)];
        let sizes = [[0, 0], [0, 1], [1, 0], [1, 1]];
        for (old, new) in sizes.into_iter().flat_map(|old| sizes.map(|new| (old, new))) {
            let mut all = others(old);
            all.insert(1, config("b", 1));
            all.push(config("d", 1));
            let mut stored: BTreeMap<_, _> =
                split(&spec, all).into_iter().map(|it| (it.part, it)).collect();
            loop {
                let kept = Kept::find(&absent, stored.values().cloned());
                assert_eq!(kept.0.len(), 2, "from {old:?} to {new:?}");
                let mut parts = kept.split_with(&spec, others(new)).into_iter();
                let Some(due) = parts.find(|it| stored.get(&it.part) != Some(it)) else { break };
                stored.insert(due.part, due);
            }
        }
    }
}
