//! The content of shares, which is stored once in each workspace that has a target for it.
//!
//! Its name is its digest, so a late write or deletion can only add what is unused, or remove what is then written again.

use std::collections::BTreeSet;
use std::time::Duration;

use berth_manifests::{PackedContent, content_names, content_part, vault};
use berth_placement_api::layout::CONTENT_NAMESPACE;
use berth_placement_api::{ContentRef, PlacementKey, TargetKey, Timestamp, WorkspacePath};
use foldhash::HashMap;
use serde_json::Value;

use super::render::RenderKey;
use super::{Allocator, Obstacle};
use crate::sorted::SortedMap;
use crate::store::{CallResult, Store, Urgency, Work};
use crate::{Address, Resource, after};

/// One look at a placement's shares then covers the changes of many.
const COLLECTED_AFTER: Duration = Duration::from_millis(500);
/// Content that this leader has never seen in use may belong to a lost page, of which a syncer is about to tell.
const UNEXPLAINED_KEPT_FOR: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(crate) struct Contents(HashMap<PlacementKey, PlacementContents>);

#[derive(Debug, Default)]
struct PlacementContents {
    rendered: SortedMap<RenderKey, PackedContent>,
    /// A provider can write these, so what is read in one workspace never goes to another.
    stored: SortedMap<WorkspacePath, SortedMap<ContentRef, Stored>>,
}

#[derive(Debug, Default)]
struct Stored {
    /// All of it, if that has been rendered or read.
    packed: Option<PackedContent>,
    /// By index, the parts that the hub holds. They have their bytes only until all have been read.
    on_hub: SortedMap<usize, Vec<u8>>,
    was_used: bool,
    unused_since: Option<Timestamp>,
}

impl Stored {
    /// The first part that the hub lacks, with its name.
    fn missing(&self, content: &ContentRef) -> Option<(usize, String)> {
        content_names(content).enumerate().find(|(index, _)| !self.on_hub.contains_key(index))
    }
}

impl Contents {
    fn get(
        &self,
        key: &PlacementKey,
        workspace: &WorkspacePath,
        content: &ContentRef,
    ) -> Option<&Stored> {
        self.0.get(key)?.stored.get(workspace)?.get(content)
    }

    fn open(
        &mut self,
        key: &PlacementKey,
        workspace: &WorkspacePath,
    ) -> &mut SortedMap<ContentRef, Stored> {
        self.0.entry(key.clone()).or_default().stored.open(workspace.clone())
    }

    pub(super) fn packed(
        &self,
        key: &PlacementKey,
        workspace: &WorkspacePath,
        content: &ContentRef,
    ) -> Option<&PackedContent> {
        self.get(key, workspace, content)?.packed.as_ref()
    }

    /// Whether the hub holds all of it.
    pub(super) fn is_stored(
        &self,
        key: &PlacementKey,
        workspace: &WorkspacePath,
        content: &ContentRef,
    ) -> bool {
        let parts = content.further_parts.unsigned_abs() as usize + 1;
        self.get(key, workspace, content).is_some_and(|it| it.on_hub.len() == parts)
    }

    pub(super) fn rendered(
        &self,
        key: &PlacementKey,
        render_key: &RenderKey,
    ) -> Option<&PackedContent> {
        self.0.get(key)?.rendered.get(render_key)
    }

    /// Keeps what was rendered for a target in this workspace.
    pub(super) fn keep(
        &mut self,
        key: &PlacementKey,
        workspace: &WorkspacePath,
        render_key: RenderKey,
        packed: PackedContent,
    ) {
        let stored = self.open(key, workspace).open(packed.reference().clone());
        (stored.packed, stored.was_used) = (Some(packed.clone()), true);
        self.0.entry(key.clone()).or_default().rendered.insert(render_key, packed);
    }

    pub(super) fn placements_in(&self, workspace: &WorkspacePath) -> BTreeSet<PlacementKey> {
        self.0
            .iter()
            .filter(|(_, it)| it.stored.contains_key(workspace))
            .map(|(key, _)| key.clone())
            .collect()
    }

    pub(super) fn forget_workspace(&mut self, workspace: &WorkspacePath) {
        for key in self.placements_in(workspace) {
            *self.open(&key, workspace) = SortedMap::default();
            self.tidy(&key);
        }
    }

    fn tidy(&mut self, key: &PlacementKey) {
        let Some(PlacementContents { rendered, stored }) = self.0.get_mut(key) else { return };
        stored.retain(|_, all| !all.is_empty());
        rendered.retain(|_, it| stored.iter().any(|(_, all)| all.contains_key(it.reference())));
        if stored.is_empty() {
            self.0.remove(key);
        }
    }
}

/// To be called when a share may have let go of some content.
pub(super) fn look_for_garbage(store: &mut Store, key: &PlacementKey, target: &TargetKey) {
    store.queue_after(Work::Content(key.clone(), target.workspace.clone()), COLLECTED_AFTER);
}

impl Allocator<'_> {
    /// Takes one Secret of some content, or its deletion.
    pub(crate) fn take_content(&mut self, address: &Address, secret: Option<&Value>) {
        let part = content_part(&address.name).filter(|_| address.namespace == CONTENT_NAMESPACE);
        let Some((content, index)) = part else { return };
        let owner =
            secret.and_then(vault::owner).map(|key| Work::Content(key, address.workspace.clone()));
        let earlier = self.store.set_owner(address, owner.clone());
        let Some(Work::Content(key, workspace)) = owner.or(earlier) else { return };
        let all = self.contents.open(&key, &workspace);
        let stored = all.open(content.clone());
        match secret {
            Some(_) if stored.packed.is_some() => stored.on_hub.insert(index, Vec::new()),
            Some(secret) => {
                stored.on_hub.insert(index, vault::bytes(secret));
                if stored.missing(&content).is_none() {
                    let parts: Vec<_> =
                        stored.on_hub.iter_mut().map(|(_, it)| std::mem::take(it)).collect();
                    stored.packed = Some(PackedContent::from_parts(content, &parts));
                }
            }
            None => {
                stored.on_hub.remove(&index);
                // A standby does no work that would forget it.
                if stored.on_hub.is_empty() && self.store.term.is_none() {
                    all.remove(&content);
                    self.contents.tidy(&key);
                }
            }
        }
        self.store.queue_if_leading(Work::Content(key, workspace));
    }

    /// Makes the next write of a placement's content in one workspace, and lets the shares go on that waited for it.
    pub(crate) fn store_content(
        &mut self,
        work: &Work,
        key: &PlacementKey,
        workspace: &WorkspacePath,
    ) {
        if !self.store.sees(workspace, |sight| sight.provider) {
            return;
        }
        let (mut used, mut ready) = (BTreeSet::new(), Vec::new());
        for (target, share) in
            self.allocations.shares_of(key).filter(|(it, _)| it.workspace == *workspace)
        {
            used.extend(share.contents());
            let awaited = share.next_content.as_ref().filter(|_| !share.is_being_written);
            if awaited.is_some_and(|it| self.contents.is_stored(key, workspace, it)) {
                ready.push(target.clone());
            }
        }
        let address =
            |name: &str| Address::new(Resource::Content, workspace, CONTENT_NAMESPACE, name);
        let (now, all) = (self.store.now, self.contents.open(key, workspace));
        all.retain(|content, stored| used.contains(content) || !stored.on_hub.is_empty());
        let (mut creation, mut deletion) = (None, None);
        for (content, stored) in all.iter_mut() {
            if used.contains(content) {
                (stored.was_used, stored.unused_since) = (true, None);
                let missing = stored.packed.as_ref().zip(stored.missing(content));
                creation = creation.or_else(|| {
                    missing.map(|(packed, (index, name))| (name, packed.secret(key, index)))
                });
                continue;
            }
            match after(*stored.unused_since.get_or_insert(now), UNEXPLAINED_KEPT_FOR) {
                until if now < until && !stored.was_used => {
                    self.store.queue.add_at(work.clone(), until);
                }
                _ => {
                    deletion =
                        stored.on_hub.keys().find_map(|&index| content_names(content).nth(index));
                }
            }
        }
        self.contents.tidy(key);
        if let Some((name, secret)) = creation {
            self.store.put(work, address(&name), secret);
        } else if let Some(name) = deletion {
            self.store.delete(work, address(&name));
        }
        for target in &ready {
            self.allocations.open(target).mark_due(key);
            self.store.queue.add(Work::Allocation(target.clone()));
        }
    }

    pub(crate) fn content_answered(
        &mut self,
        key: &PlacementKey,
        workspace: &WorkspacePath,
        call_result: CallResult,
    ) {
        let CallResult::Refused(cause) = call_result else { return };
        let shares = self.allocations.shares_of(key);
        let waiting =
            shares.filter(|(it, share)| it.workspace == *workspace && share.next_content.is_some());
        for target in waiting.map(|(it, _)| it.clone()).collect::<Vec<_>>() {
            self.allocations.open_share(key, &target).obstacle =
                Some(Obstacle::Refused(cause.clone()));
        }
        self.store.enqueue_status(key, Urgency::Later);
    }
}
