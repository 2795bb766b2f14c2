//! Bytes that berth keeps on a hub for a placement. They may hold the data of Secrets, so they are kept in Secrets.

use std::slice::Chunks;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use berth_placement_api::PlacementKey;
use berth_placement_api::names::{SECRET_LABEL, STORED_FOR_ANNOTATION};
use serde_json::{Value, json};

/// A Secret holds 1 MiB.
const PART_BYTES: usize = 768 << 10;
const DATA_KEY: &str = "part";

/// Cuts bytes into parts that fit a Secret each.
pub fn parts(bytes: &[u8]) -> Chunks<'_, u8> {
    bytes.chunks(PART_BYTES)
}

/// The immutable Secret that holds one part. `role` is the value of its label `berth.dev/secret`.
pub fn secret(namespace: &str, name: &str, role: &str, owner: &PlacementKey, part: &[u8]) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": name,
            "namespace": namespace,
            "labels": {SECRET_LABEL: role},
            "annotations": {STORED_FOR_ANNOTATION: format!("{}/{}/{}", owner.workspace, owner.namespace, owner.name)},
        },
        "type": "Opaque",
        "immutable": true,
        "data": {DATA_KEY: STANDARD.encode(part)},
    })
}

/// The placement that such a Secret is kept for.
pub fn owner(secret: &Value) -> Option<PlacementKey> {
    let owner = secret["metadata"]["annotations"][STORED_FOR_ANNOTATION].as_str()?;
    let [workspace, namespace, name] = owner.split('/').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(PlacementKey::new(&workspace.parse().ok()?, namespace, name))
}

/// The part that such a Secret holds.
pub fn bytes(secret: &Value) -> Vec<u8> {
    STANDARD.decode(secret["data"][DATA_KEY].as_str().unwrap_or_default()).unwrap_or_default()
}
