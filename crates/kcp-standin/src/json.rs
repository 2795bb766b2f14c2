//! Lenient reading and writing of Kubernetes objects as JSON.

use std::collections::BTreeMap;
use std::fmt::Write;

use bytes::Bytes;
use futures::{Stream, StreamExt, future, stream};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// Reads a value that may be missing or of another type as empty.
pub(crate) trait Lenient {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn strings(&self) -> BTreeMap<String, String>;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn strings(&self) -> BTreeMap<String, String> {
        let entries = self.as_object().into_iter().flatten();
        entries.map(|(key, value)| (key.clone(), value.text().to_owned())).collect()
    }
}

/// Sets a field, and makes the objects on the way to it.
pub(crate) fn set(object: &mut Value, path: &[&str], value: impl Into<Value>) {
    let mut place = object;
    for field in path {
        if !place.is_object() {
            *place = json!({});
        }
        place = &mut place[field];
    }
    *place = value.into();
}

/// Whether a merge patch would change nothing.
pub(crate) fn holds(object: &Value, patch: &Value) -> bool {
    match patch.as_object() {
        Some(fields) => fields.iter().all(|(name, field)| holds(&object[name], field)),
        None => object == patch,
    }
}

/// Fills in a schema's defaults, as an API server does when it reads from storage.
pub(crate) fn fill_defaults(value: &mut Value, schema: &Value) {
    match value {
        Value::Array(items) => {
            items.iter_mut().for_each(|item| fill_defaults(item, &schema["items"]));
        }
        Value::Object(fields) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            }
            for (name, field) in fields {
                let property = schema["properties"].get(name);
                fill_defaults(field, property.unwrap_or(&schema["additionalProperties"]));
            }
        }
        _ => {}
    }
}

/// The values of a body that has one on each line, until it ends or fails.
pub(crate) fn lines(body: impl hyper::body::Body<Data = Bytes>) -> impl Stream<Item = Value> {
    let chunks = body.into_data_stream().scan(Vec::new(), |line, chunk| {
        future::ready(chunk.ok().map(|chunk| {
            let mut values = Vec::new();
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if line.ends_with(b"\n") {
                    values.extend(serde_json::from_slice::<Value>(line));
                    line.clear();
                }
            }
            stream::iter(values)
        }))
    });
    chunks.flatten()
}

/// The SHA-256 of some texts, in hexadecimal.
pub(crate) fn digest(parts: &[&str]) -> String {
    Sha256::digest(parts.join("\0")).iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_reach_into_defaults_and_lists() {
        let schema = json!({"properties": {
            "status": {"default": {}, "properties": {"generation": {"default": -1}}},
            "ports": {"items": {"properties": {"protocol": {"default": "TCP"}}}},
        }});
        let mut object = json!({"ports": [{}, {"protocol": "UDP"}]});
        fill_defaults(&mut object, &schema);
        let ports = json!([{"protocol": "TCP"}, {"protocol": "UDP"}]);
        assert_eq!(object, json!({"status": {"generation": -1}, "ports": ports}));
    }

    #[test]
    fn a_patch_holds_when_it_would_change_nothing() {
        let object = json!({"a": {"b": 1, "c": [1, 2]}});
        assert!(holds(&object, &json!({"a": {"b": 1, "gone": null}})));
        assert!(!holds(&object, &json!({"a": {"b": null}})));
        assert!(!holds(&object, &json!({"a": {"c": [1]}})));
    }
}
