//! One manifest, with what was read from it.

use std::cmp::Ordering;
use std::sync::OnceLock;

use berth_placement_api::{Manifest, ManifestId, PodCount};
use serde_json::Value;

use super::packed::Packed;
use crate::kinds::Role;
use crate::read::{Facts, named};
use crate::revision::{self, Digest};

#[derive(Debug)]
pub(crate) struct Entry {
    /// The canonical identity.
    pub(crate) id: ManifestId,
    pub(crate) manifest: Packed,
    pub(crate) facts: Facts,
    /// Whether it is a hook for deletion, rollback or tests, which no placement gets.
    pub(crate) is_inactive_hook: bool,
    digest: OnceLock<Digest>,
}

impl Entry {
    pub(super) fn new(id: ManifestId, manifest: Manifest) -> Self {
        let facts = Facts::of(&id, manifest.object());
        let is_inactive_hook = manifest.is_inactive_hook();
        Self {
            id,
            manifest: Packed::new(manifest),
            facts,
            is_inactive_hook,
            digest: OnceLock::new(),
        }
    }

    /// The digest of all that its author wrote, but for its count.
    pub(crate) fn digest(&self) -> &Digest {
        self.digest.get_or_init(|| revision::of_object(self.facts.role, &self.manifest.object()))
    }

    /// The count that its digest leaves out.
    pub(crate) fn count(&self) -> Option<Value> {
        match (self.facts.role, &self.facts.pods) {
            (Role::Custom, _) => Some(self.manifest.object()["spec"]["replicas"].clone()),
            (_, Some((_, PodCount::Fixed(count)))) => Some((*count).into()),
            _ => None,
        }
    }

    /// Its kind and name, for messages.
    pub(crate) fn name(&self) -> String {
        named(&self.id)
    }
}

/// Entries are told apart by the identity that they were given with, which a CRD does not change.
impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        self.manifest.id().cmp(other.manifest.id())
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.manifest.id() == other.manifest.id()
    }
}

impl Eq for Entry {}
