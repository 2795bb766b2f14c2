//! Reading JSON so that one object cannot spoil the list or the watch that it comes in.

use serde_json::Value;

use crate::Error;

/// `serde_json` refuses 128 levels, which an API server accepts.
const DEEPEST: usize = 100;
/// It takes the place of a `spec` or a `status`, which makes the object malformed for whoever reads that.
const TOO_DEEP: &str = "a value that is nested more than 100 levels deep";

/// Parses a document whose objects lie `wrapping` levels down: 0 for an object, 1 for an event, 2 for a list.
///
/// A field of an object that is nested too deeply to be read becomes a text.
///
/// # Errors
/// If it is not JSON. The error quotes none of it.
pub fn parse(text: &[u8], wrapping: usize) -> Result<Value, Error> {
    serde_json::from_slice(text)
        .or_else(|_| serde_json::from_slice(&without_deep_fields(text, wrapping)))
        .map_err(|cause| Error::unreadable(&cause))
}

/// Drops what takes much memory and is never read.
pub(crate) fn tidy(object: &mut Value) {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
}

/// Replaces each field of an object that is too deep. Of `metadata` it replaces only the part that is.
fn without_deep_fields(text: &[u8], wrapping: usize) -> Vec<u8> {
    let mut kept: Vec<u8> = Vec::with_capacity(text.len());
    // Where each open bracket is in `kept`.
    let mut open: Vec<usize> = Vec::new();
    // The depth of the bracket whose value is to be replaced.
    let mut spoilt = None;
    let (mut quoted, mut escaped) = (false, false);
    for &byte in text {
        kept.push(byte);
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'{' | b'[' => {
                open.push(kept.len() - 1);
                if open.len() > wrapping + DEEPEST && spoilt.is_none() {
                    let field = wrapping + 1;
                    let in_metadata =
                        kept[..open[field]].trim_ascii_end().ends_with(b"\"metadata\":");
                    spoilt = Some(field + usize::from(in_metadata));
                }
            }
            b'}' | b']' => {
                if let Some(start) = open.pop()
                    && spoilt.take_if(|depth| *depth == open.len()).is_some()
                {
                    kept.truncate(start);
                    kept.extend(format!("{TOO_DEEP:?}").bytes());
                }
            }
            _ => {}
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn deep() -> String {
        format!("{}\"]\\\"\"{}", "[".repeat(500), "]".repeat(500))
    }

    #[test]
    fn a_deep_object_spoils_only_its_own_field() {
        let text = format!(
            r#"{{"items":[{{"metadata":{{"name":"a"}},"spec":{{"x":{}}},"status":{{}}}},{{"spec":[1]}}]}}"#,
            deep()
        );
        let items =
            json!([{"metadata": {"name": "a"}, "spec": TOO_DEEP, "status": {}}, {"spec": [1]}]);
        assert_eq!(parse(text.as_bytes(), 2).unwrap()["items"], items);
    }

    #[test]
    fn deep_managed_fields_leave_the_name() {
        let text = format!(r#"{{"metadata":{{"managedFields":{},"name":"a"}}}}"#, deep());
        let mut object = parse(text.as_bytes(), 0).unwrap();
        tidy(&mut object);
        assert_eq!(object, json!({"metadata": {"name": "a"}}));
    }

    #[test]
    fn an_error_quotes_nothing() {
        for text in ["{\"data\": hunter2}", "]]hunter2", "{\"hunter2"] {
            assert!(!parse(text.as_bytes(), 0).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
