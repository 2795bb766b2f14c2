//! Which targets hold the data of which objects, as their syncers report it.

use std::cmp::Reverse;

use berth_placement_api::{
    KeptVolume, ManifestId, ManifestRef, PlacementKey, SyncTarget, Timestamp, WorkspacePath,
};
use berth_scheduler_core::{Fleet, Slot};
use foldhash::HashMap;

/// A tenant's workspace and namespace, and its object.
type Owner = (WorkspacePath, String, ManifestRef);

#[derive(Clone, Debug, Default)]
pub(crate) struct Volumes {
    /// Each target with the time until which the data was in use there.
    by_owner: HashMap<Owner, Vec<(Slot, Timestamp)>>,
    /// What counts in place of the reports of targets that have been deleted.
    remembered: HashMap<Slot, Vec<KeptVolume>>,
}

fn reported(target: Option<&SyncTarget>) -> &[KeptVolume] {
    target.map_or(&[], |it| &it.status.volumes)
}

impl Volumes {
    /// Takes a target that has changed, and says whether its volumes have.
    pub(crate) fn replace(
        &mut self,
        slot: Slot,
        old: Option<&SyncTarget>,
        new: Option<&SyncTarget>,
    ) -> bool {
        !self.remembered.contains_key(&slot) && self.reindex(slot, reported(old), reported(new))
    }

    /// Has these count in place of a target's report, unless there are none. Says whether that changes anything.
    pub(crate) fn remember(
        &mut self,
        slot: Slot,
        target: Option<&SyncTarget>,
        volumes: &[KeptVolume],
    ) -> bool {
        let earlier = self.remembered.remove(&slot);
        let old = earlier.as_deref().unwrap_or(reported(target));
        if volumes.is_empty() {
            return self.reindex(slot, old, reported(target));
        }
        self.remembered.insert(slot, volumes.to_vec());
        self.reindex(slot, old, volumes)
    }

    fn reindex(&mut self, slot: Slot, old: &[KeptVolume], new: &[KeptVolume]) -> bool {
        if old == new {
            return false;
        }
        let owner =
            |it: &KeptVolume| (it.workspace.clone(), it.namespace.clone(), it.object.clone());
        for owner in old.iter().map(owner) {
            let mut sites = self.by_owner.remove(&owner).unwrap_or_default();
            sites.retain(|&(site, _)| site != slot);
            self.by_owner.extend((!sites.is_empty()).then_some((owner, sites)));
        }
        for volume in new {
            let used_until = volume.unused_since.as_ref().map_or(Timestamp::MAX, |time| time.0);
            self.by_owner.entry(owner(volume)).or_default().push((slot, used_until));
        }
        true
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_owner.is_empty()
    }

    /// The targets on which an object of a placement is using its data.
    pub(crate) fn in_use_on(
        &self,
        key: &PlacementKey,
        object: &ManifestId,
    ) -> impl Iterator<Item = Slot> {
        let owner = (key.workspace.clone(), key.namespace.to_string(), object.into());
        let sites = self.by_owner.get(&owner).into_iter().flatten();
        sites.filter(|&&(_, used_until)| used_until == Timestamp::MAX).map(|&(slot, _)| slot)
    }

    /// The targets that hold data of any of a placement's objects, those that used it last first.
    pub(crate) fn sites(
        &self,
        fleet: &Fleet,
        key: &PlacementKey,
        objects: &[ManifestId],
    ) -> Vec<Slot> {
        let owners =
            objects.iter().map(|id| (key.workspace.clone(), key.namespace.to_string(), id.into()));
        let mut sites: Vec<(Slot, Timestamp)> =
            owners.filter_map(|owner| self.by_owner.get(&owner)).flatten().copied().collect();
        sites.sort_by_key(|&(slot, used_until)| (slot, Reverse(used_until)));
        sites.dedup_by_key(|&mut (slot, _)| slot);
        sites.sort_by_key(|&(slot, used_until)| (Reverse(used_until), fleet.position(slot)));
        sites.into_iter().map(|(slot, _)| slot).collect()
    }
}
