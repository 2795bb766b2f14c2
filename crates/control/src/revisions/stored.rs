//! A stable revision as the hub keeps it: immutable Secrets, since it holds the data of the placement's own.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_manifests::{Content, Destination, SavedRevision, vault};
use berth_placement_api::layout::{REVISIONS_NAMESPACE, hashed, record_name};
use berth_placement_api::names::SECRET_REVISION;
use berth_placement_api::{Labels, PlacementKey};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::convert::SecretData;

/// One placement's stable revision.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stable {
    pub(crate) placement_uid: Option<String>,
    pub(crate) manifests: Arc<SavedRevision>,
    /// By name.
    pub(crate) secrets: BTreeMap<String, SecretData>,
    /// The last copies of what its pods refer to, and the hub had lost before.
    #[serde(default)]
    pub(crate) lost: Content,
}

/// Tells the stored revisions of a placement apart. The greatest is the newest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct StoredVersion {
    pub(super) sequence: u64,
    digest: String,
    pub(super) parts: usize,
}

/// One Secret of a stored version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PartId {
    pub(super) stored_version: StoredVersion,
    pub(super) index: usize,
}

impl Stable {
    fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(super) fn stored_version(&self, sequence: u64) -> StoredVersion {
        let text = self.text();
        StoredVersion {
            sequence,
            digest: hashed("", &[&text]),
            parts: vault::parts(text.as_bytes()).len(),
        }
    }

    /// The Secret that holds one part.
    pub(super) fn part(&self, key: &PlacementKey, part: &PartId) -> Value {
        let text = self.text();
        let bytes = vault::parts(text.as_bytes()).nth(part.index).unwrap_or_default();
        vault::secret(REVISIONS_NAMESPACE, &part.name(key), SECRET_REVISION, key, bytes)
    }

    /// All of its objects, as a target with no labels would get them.
    pub(crate) fn content(&self, namespace: &str) -> Content {
        let (mut content, labels) = (self.lost.clone(), Labels::new());
        let to = Destination::new(namespace, 1, &labels);
        let rendered = self
            .manifests
            .open()
            .and_then(|it| it.catalog.render(namespace, &it.spec, &it.application, &to).ok());
        content.manifests.extend(rendered.into_iter().flatten());
        content
            .secrets
            .extend(self.secrets.iter().map(|(name, it)| (name.clone(), it.data.clone())));
        content
    }
}

impl StoredVersion {
    pub(super) fn part_ids(&self) -> impl Iterator<Item = PartId> {
        (0..self.parts).map(|index| PartId { stored_version: self.clone(), index })
    }
}

impl PartId {
    pub(super) fn name(&self, key: &PlacementKey) -> String {
        let StoredVersion { sequence, digest, parts } = &self.stored_version;
        format!("{}.{sequence}.{digest}.{}.{parts}", record_name(key), self.index)
    }

    pub(super) fn parse(key: &PlacementKey, name: &str) -> Option<Self> {
        let [_, sequence, digest, index, parts] = name.split('.').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (sequence, parts) = (sequence.parse().ok()?, parts.parse().ok()?);
        let stored_version = StoredVersion { sequence, digest: digest.to_owned(), parts };
        Some(Self { stored_version, index: index.parse().ok()? }).filter(|it| it.name(key) == name)
    }
}
