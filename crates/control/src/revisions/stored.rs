//! A stable revision as the hub keeps it: immutable Secrets, since it holds the data of the placement's own.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use berth_manifests::SavedRevision;
use berth_placement_api::PlacementKey;
use berth_placement_api::layout::{REVISIONS_NAMESPACE, hashed, record_name};
use berth_placement_api::names::{SECRET_LABEL, SECRET_REVISION};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::intake::SecretData;

/// A Secret holds 1 MiB.
const PART_BYTES: usize = 768 << 10;
/// The annotation that names the placement: workspace/namespace/name.
const OWNER_ANNOTATION: &str = "berth.dev/placement";
const DATA_KEY: &str = "revision";

/// One placement's stable revision.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stable {
    pub(crate) placement_uid: Option<String>,
    pub(crate) manifests: Arc<SavedRevision>,
    /// By name.
    pub(crate) secrets: BTreeMap<String, SecretData>,
}

/// Tells the stored revisions of a placement apart. The greatest is the newest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Edition {
    pub(super) sequence: u64,
    digest: String,
    pub(super) parts: usize,
}

/// One Secret of an edition.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PartId {
    pub(super) edition: Edition,
    pub(super) index: usize,
}

impl Stable {
    fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(super) fn edition(&self, sequence: u64) -> Edition {
        let text = self.text();
        Edition { sequence, digest: hashed("", &[&text]), parts: text.len().div_ceil(PART_BYTES) }
    }

    /// The Secret that holds one part.
    pub(super) fn part(&self, key: &PlacementKey, part: &PartId) -> Value {
        let text = self.text();
        let bytes = text.as_bytes().chunks(PART_BYTES).nth(part.index).unwrap_or_default();
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "name": part.name(key),
                "namespace": REVISIONS_NAMESPACE,
                "labels": {SECRET_LABEL: SECRET_REVISION},
                "annotations": {OWNER_ANNOTATION: format!("{}/{}/{}", key.workspace, key.namespace, key.name)},
            },
            "type": "Opaque",
            "immutable": true,
            "data": {DATA_KEY: STANDARD.encode(bytes)},
        })
    }
}

impl Edition {
    pub(super) fn part_ids(&self) -> impl Iterator<Item = PartId> {
        (0..self.parts).map(|index| PartId { edition: self.clone(), index })
    }
}

impl PartId {
    pub(super) fn name(&self, key: &PlacementKey) -> String {
        let Edition { sequence, digest, parts } = &self.edition;
        format!("{}.{sequence}.{digest}.{}.{parts}", record_name(key), self.index)
    }

    pub(super) fn parse(key: &PlacementKey, name: &str) -> Option<Self> {
        let [_, sequence, digest, index, parts] = name.split('.').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (sequence, parts) = (sequence.parse().ok()?, parts.parse().ok()?);
        let edition = Edition { sequence, digest: digest.to_owned(), parts };
        Some(Self { edition, index: index.parse().ok()? }).filter(|it| it.name(key) == name)
    }
}

/// The placement that a Secret holds a part for.
pub(super) fn owner_of(secret: &Value) -> Option<PlacementKey> {
    let owner = secret["metadata"]["annotations"][OWNER_ANNOTATION].as_str()?;
    let [workspace, namespace, name] = owner.split('/').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(PlacementKey::new(&workspace.parse().ok()?, namespace, name))
}

pub(super) fn bytes_of(secret: &Value) -> Vec<u8> {
    STANDARD.decode(secret["data"][DATA_KEY].as_str().unwrap_or_default()).unwrap_or_default()
}
