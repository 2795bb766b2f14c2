//! Secrets without their data.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use berth_placement_api::layout::hashed;
use berth_placement_api::names::{
    SECRET_LABEL, SECRET_TOKEN_ANNOTATION, SECRET_TYPE_ANNOTATION, SET_LABEL,
};
use serde_json::{Value, json};

use crate::clean::authored_metadata;

/// The annotations in which tools keep a compressed copy of what they applied.
const PACKED_COPIES: [&str; 2] =
    ["banzaicloud.com/last-applied", "objectset.rio.cattle.io/applied"];

/// The data of a Secret in base64, with its `stringData` laid over it as an API server does.
pub fn secret_data(secret: &Value) -> BTreeMap<String, String> {
    let texts = |field: &str| {
        let entries = secret[field].as_object().into_iter().flatten();
        entries.map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default()))
    };
    let encoded = texts("data").map(|(key, text)| (key, text.replace(['\r', '\n'], "")));
    encoded.chain(texts("stringData").map(|(key, text)| (key, STANDARD.encode(text)))).collect()
}

/// A Secret with an opaque token in place of its data. The token changes when the data does.
///
/// `uid` is that of the Secret on its hub. It is left out of the result, so only those who may read the
/// Secret can test a guess of the data against the token. What has a token already keeps it.
///
/// ```
/// use serde_json::json;
///
/// let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"},
///                     "stringData": {"password": "hunter2"}});
/// let redacted = berth_manifests::redact(&secret, "8f1c");
/// assert!(!redacted.to_string().contains("password"));
/// ```
pub fn redact(secret: &Value, uid: &str) -> Value {
    let mut metadata = authored_metadata(&secret["metadata"]);
    if let Some(namespace) = secret["metadata"].get("namespace") {
        metadata["namespace"] = namespace.clone();
    }
    if let Some(labels) = metadata.get_mut("labels").and_then(Value::as_object_mut) {
        labels.remove(SECRET_LABEL);
        labels.remove(SET_LABEL);
    }
    if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, value| !is_copy(key, value));
    }
    metadata.as_object_mut().into_iter().for_each(|all| all.retain(|_, it| *it != json!({})));
    let annotations = metadata.get_mut("annotations").and_then(Value::as_object_mut);
    let real_type = annotations.and_then(|all| all.remove(SECRET_TYPE_ANNOTATION));
    let data = secret_data(secret);
    if !data.is_empty() || metadata["annotations"].get(SECRET_TOKEN_ANNOTATION).is_none() {
        let entries = data.iter().flat_map(|(key, value)| [key.as_str(), value]);
        let identity: Vec<&str> = std::iter::once(uid).chain(entries).collect();
        metadata["annotations"][SECRET_TOKEN_ANNOTATION] = hashed("", &identity).into();
    }
    let type_ = real_type.as_ref().unwrap_or(&secret["type"]).as_str();
    let type_ = type_.filter(|it| !it.is_empty()).unwrap_or("Opaque");
    let mut redacted =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": type_});
    if secret["immutable"] == true {
        redacted["immutable"] = true.into();
    }
    redacted
}

/// Whether an annotation holds the whole Secret, as kapp's does.
fn is_copy(key: &str, value: &Value) -> bool {
    let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    PACKED_COPIES.contains(&key) || parsed.is_some_and(|it| it["kind"] == "Secret")
}
