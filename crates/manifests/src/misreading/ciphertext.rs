//! Values that SOPS has encrypted.

use berth_placement_api::{FieldError, FieldPath, Segment};
use serde_json::Value;

const PREFIX: &str = "ENC[AES256_GCM,";
/// What a chart or a generator makes of it in a Secret's `data`.
const PREFIX_IN_BASE64: &str = "RU5DW0FFUzI1Nl9HQ00s";

/// An error at the first encrypted value, or else at the metadata of SOPS.
pub(super) fn find(object: &Value) -> Option<FieldError> {
    // An operator on the member decrypts this kind.
    if object["kind"] == "SopsSecret" {
        return None;
    }
    let path = innermost_first(object).map(|path| path.into_iter().rev().collect());
    let path = path.or_else(|| object["sops"].is_object().then(|| FieldPath::of("sops")))?;
    Some(FieldError::new(path, "is encrypted with SOPS: decrypt it first, as with sops --decrypt"))
}

fn innermost_first(value: &Value) -> Option<Vec<Segment>> {
    let (mut path, segment) = match value {
        Value::String(text) => {
            return (text.starts_with(PREFIX) || text.starts_with(PREFIX_IN_BASE64)).then(Vec::new);
        }
        Value::Array(items) => (items.iter().enumerate())
            .find_map(|(index, item)| Some((innermost_first(item)?, Segment::Index(index))))?,
        Value::Object(map) => (map.iter())
            .find_map(|(key, item)| Some((innermost_first(item)?, Segment::Key(key.clone()))))?,
        _ => return None,
    };
    path.push(segment);
    Some(path)
}
