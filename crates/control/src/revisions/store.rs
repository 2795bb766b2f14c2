//! Each placement's stable revision, and what the hub holds of it.

use std::collections::BTreeMap;

use berth_decision::Planner;
use berth_placement_api::PlacementKey;
use serde_json::Value;

use super::stored::{PartId, Stable, StoredVersion};
use crate::records::{Placement, Record};
use crate::sorted::SortedMap;

#[derive(Debug, Default)]
pub(crate) struct Revisions(BTreeMap<PlacementKey, Box<Kept>>);

#[derive(Debug, Default)]
struct Kept {
    stable: Option<(StoredVersion, Stable)>,
    /// The parts that the hub holds.
    on_hub: SortedMap<PartId, ()>,
    /// The parts of newer versions, until one of those is whole.
    arriving: SortedMap<PartId, Vec<u8>>,
}

/// The next call that brings the hub up to date.
pub(super) enum Write {
    Create(String, Value),
    Delete(String),
}

impl Revisions {
    /// A placement's stable revision. One that an earlier placement of its name left behind does not count.
    pub(crate) fn stable(&self, key: &PlacementKey, record: Option<&Record>) -> Option<&Stable> {
        let uid = record?.placement.as_ref()?.uid();
        self.newest(key).filter(|it| it.placement_uid.as_deref() == uid)
    }

    /// Tells the Planner a placement's stable revision.
    pub(crate) fn feed(&self, planner: &mut Planner, key: &PlacementKey, record: Option<&Record>) {
        planner.set_stable_revision(key, self.stable(key, record).map(|it| it.manifests.clone()));
    }

    /// Whether neither a placement nor a decision is left that a stored revision could be for.
    pub(crate) fn is_abandoned(&self, key: &PlacementKey, record: Option<&Record>) -> bool {
        let placement = record.and_then(|it| it.placement.as_ref()).map(Placement::uid);
        let decided =
            record.and_then(|it| it.on_hub.as_ref()).map(|it| it.placement.uid.as_deref());
        let saved = self.newest(key).map(|it| it.placement_uid.as_deref());
        self.0.contains_key(key)
            && !placement.into_iter().chain(decided).any(|uid| saved.is_none_or(|it| it == uid))
    }

    pub(super) fn newest(&self, key: &PlacementKey) -> Option<&Stable> {
        self.0.get(key)?.stable.as_ref().map(|(_, stable)| stable)
    }

    pub(crate) fn placements(&self) -> impl Iterator<Item = &PlacementKey> {
        self.0.keys()
    }

    pub(super) fn replace(&mut self, key: &PlacementKey, stable: Stable) {
        let kept = self.0.entry(key.clone()).or_default();
        let known =
            kept.on_hub.keys().next_back().map(|it| &it.stored_version).max(kept.stored_version());
        let sequence = known.map_or(0, |it| it.sequence).saturating_add(1);
        kept.stable = Some((stable.stored_version(sequence), stable));
        kept.arriving = SortedMap::default();
    }

    pub(super) fn forget(&mut self, key: &PlacementKey) {
        if let Some(kept) = self.0.get_mut(key) {
            (kept.stable, kept.arriving) = (None, SortedMap::default());
            self.tidy(key);
        }
    }

    /// Takes a part that the hub holds, and says whether it completes a newer stable revision.
    pub(super) fn take_part(&mut self, key: &PlacementKey, part: PartId, bytes: Vec<u8>) -> bool {
        let kept = self.0.entry(key.clone()).or_default();
        let stored_version = part.stored_version.clone();
        kept.on_hub.insert(part.clone(), ());
        if Some(&stored_version) <= kept.stored_version() {
            return false;
        }
        kept.arriving.insert(part, bytes);
        let parts: Option<Vec<_>> =
            stored_version.part_ids().map(|it| kept.arriving.get(&it).map(Vec::as_slice)).collect();
        let Some(parts) = parts else { return false };
        let read = serde_json::from_slice(&parts.concat());
        kept.arriving.retain(|it, _| it.stored_version > stored_version);
        let Ok(stable) = read else {
            // The error could quote the data of a Secret.
            tracing::warn!(placement = %key, "its stored revision cannot be read");
            return false;
        };
        kept.stable = Some((stored_version, stable));
        true
    }

    pub(super) fn lose_part(&mut self, key: &PlacementKey, part: &PartId) {
        if let Some(kept) = self.0.get_mut(key) {
            kept.on_hub.remove(part);
            kept.arriving.remove(part);
            self.tidy(key);
        }
    }

    /// Whether more parts of a placement's revision may be on their way.
    pub(super) fn is_arriving(&self, key: &PlacementKey) -> bool {
        self.0.get(key).is_some_and(|it| !it.arriving.is_empty())
    }

    /// An earlier revision is deleted only once the stable one is whole on the hub.
    pub(super) fn next_write(&self, key: &PlacementKey) -> Option<Write> {
        let kept = self.0.get(key)?;
        if let Some((stored_version, stable)) = &kept.stable
            && let Some(missing) =
                stored_version.part_ids().find(|it| !kept.on_hub.contains_key(it))
        {
            return Some(Write::Create(missing.name(key), stable.part(key, &missing)));
        }
        let outdated =
            kept.on_hub.keys().find(|it| Some(&it.stored_version) != kept.stored_version());
        outdated.map(|it| Write::Delete(it.name(key)))
    }

    fn tidy(&mut self, key: &PlacementKey) {
        if self.0.get(key).is_some_and(|it| it.stable.is_none() && it.on_hub.is_empty()) {
            self.0.remove(key);
        }
    }
}

impl Kept {
    fn stored_version(&self) -> Option<&StoredVersion> {
        self.stable.as_ref().map(|(stored_version, _)| stored_version)
    }
}

#[cfg(test)]
mod tests {
    use berth_manifests::{Catalog, Content, vault};
    use berth_placement_api::{Manifest, WorkspacePath};
    use serde_json::json;

    use super::*;

    fn key() -> PlacementKey {
        PlacementKey::new(&WorkspacePath::root(), "shop", "web")
    }

    fn stable(letter: &str) -> Stable {
        let data = json!({"text": letter.repeat(1 << 20)});
        let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "big"}, "data": data});
        let mut catalog = Catalog::default();
        catalog.insert(Manifest::new(config, "shop").unwrap());
        let spec = serde_json::from_value(json!({"workloadSelector": {}})).unwrap();
        let saved = catalog.save("shop", &spec, &catalog.resolve("shop", &spec).unwrap());
        Stable {
            placement_uid: None,
            manifests: saved.unwrap().into(),
            secrets: BTreeMap::new(),
            lost: Content::default(),
        }
    }

    fn take(revisions: &mut Revisions, name: &str, secret: &Value) {
        revisions.take_part(&key(), PartId::parse(&key(), name).unwrap(), vault::bytes(secret));
    }

    #[test]
    fn the_hub_holds_a_whole_revision_after_every_write() {
        let (mut leader, mut hub, mut read) =
            (Revisions::default(), BTreeMap::new(), String::new());
        let letters = ["ä", "ö"];
        let digests = letters.map(|it| stable(it).manifests.revision().clone());
        for letter in letters {
            leader.replace(&key(), stable(letter));
            while let Some(write) = leader.next_write(&key()) {
                match write {
                    Write::Create(name, secret) => {
                        take(&mut leader, &name, &secret);
                        hub.insert(name, secret);
                    }
                    Write::Delete(name) => {
                        leader.lose_part(&key(), &PartId::parse(&key(), &name).unwrap());
                        hub.remove(&name);
                    }
                }
                let mut next = Revisions::default();
                hub.iter().rev().for_each(|(name, secret)| take(&mut next, name, secret));
                let found = next.newest(&key()).map(|it| it.manifests.revision());
                read +=
                    digests.iter().position(|it| Some(it) == found).map_or("-", |it| letters[it]);
            }
        }
        assert_eq!((read.as_str(), hub.len()), ("--äääöööö", 3));
    }
}
