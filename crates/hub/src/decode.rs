//! Reading JSON so that one object cannot spoil the list or the watch that it comes in.

use std::ops::Range;

use serde_json::Value;

use crate::Error;

/// `serde_json` refuses 128 levels, which an API server accepts.
const DEEPEST: usize = 100;
/// It takes the place of a `spec` or a `status`, which makes the object malformed for whoever reads that.
const TOO_DEEP: &str = "a value that is nested more than 100 levels deep";

/// Parses a document whose objects lie `wrapping` levels down: 0 for an object, and 1 for an event.
///
/// A field of an object that is nested too deeply to be read becomes a text.
///
/// # Errors
/// If it is not JSON. The error quotes none of it.
pub(crate) fn parse(text: &[u8], wrapping: usize) -> Result<Value, Error> {
    serde_json::from_slice(text)
        .or_else(|_| serde_json::from_slice(&without_deep_fields(text, wrapping)))
        .map_err(|cause| Error::unreadable(&cause))
}

/// A list whose items are read one by one, since all at once would take ten times the memory of their text.
pub(crate) struct List {
    /// The list, with each item replaced by its place in the text.
    pub(crate) outline: Value,
    text: Vec<u8>,
    items: std::vec::IntoIter<Range<usize>>,
}

impl List {
    pub(crate) fn new(text: Vec<u8>) -> Result<Self, Error> {
        let (mut outline, mut open, mut copied) = (Vec::new(), Vec::new(), 0);
        for (at, bracket) in brackets(&text) {
            if matches!(bracket, b'{' | b'[') {
                open.push(at);
            } else if let Some(start) = open.pop()
                && matches!(open[..], [_, array] if text[array] == b'[')
            {
                outline.extend(&text[copied..start]);
                outline.extend(format!("[{start},{}]", at + 1).bytes());
                copied = at + 1;
            }
        }
        outline.extend(&text[copied..]);
        let outline = parse(&outline, 0)?;
        let places = outline.get("items").cloned().map(serde_json::from_value);
        let Some(Ok::<Option<Vec<_>>, _>(places)) = places else {
            return Err(Error::Broken("the answer is no list".into()));
        };
        let items: Vec<_> = places.into_iter().flatten().map(|(start, end)| start..end).collect();
        Ok(Self { outline, text, items: items.into_iter() })
    }

    /// What asks for the next page, unless this is the last.
    pub(crate) fn continue_token(&self) -> Option<String> {
        let token = self.outline["metadata"]["continue"].as_str();
        token.filter(|token| !token.is_empty()).map(str::to_owned)
    }

    pub(crate) fn next_item(&mut self) -> Result<Option<Value>, Error> {
        let Some(place) = self.items.next() else { return Ok(None) };
        let mut item = parse(self.text.get(place).unwrap_or_default(), 0)?;
        let kind = self.outline["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
        // The items of Kubernetes' own kinds leave these out.
        if let (Value::Object(fields), Some(kind)) = (&mut item, kind) {
            fields.entry("kind").or_insert_with(|| kind.into());
            fields.entry("apiVersion").or_insert_with(|| self.outline["apiVersion"].clone());
        }
        Ok(Some(item))
    }
}

/// Drops what takes much memory and is never read.
pub(crate) fn tidy(object: &mut Value) {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
}

/// The brackets outside strings, with their places.
fn brackets(text: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let (mut quoted, mut escaped) = (false, false);
    text.iter().copied().enumerate().filter(move |&(_, byte)| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            _ => return !quoted && matches!(byte, b'{' | b'[' | b'}' | b']'),
        }
        false
    })
}

/// Replaces each field of an object that is too deep. Of `metadata` it replaces only the part that is.
fn without_deep_fields(text: &[u8], wrapping: usize) -> Vec<u8> {
    let (mut kept, mut open, mut copied) = (Vec::new(), Vec::new(), 0);
    // The depth of the bracket whose value is to be replaced.
    let mut spoilt = None;
    for (at, bracket) in brackets(text) {
        if matches!(bracket, b'{' | b'[') {
            open.push(at);
            if open.len() > wrapping + DEEPEST && spoilt.is_none() {
                let field = wrapping + 1;
                let in_metadata = text[..open[field]].trim_ascii_end().ends_with(b"\"metadata\":");
                spoilt = Some(field + usize::from(in_metadata));
            }
        } else if let Some(start) = open.pop()
            && spoilt.take_if(|depth| *depth == open.len()).is_some()
        {
            kept.extend(&text[copied..start]);
            kept.extend(format!("{TOO_DEEP:?}").bytes());
            copied = at + 1;
        }
    }
    kept.extend(&text[copied..]);
    kept
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn items_of(text: &str) -> Result<Value, Error> {
        let mut list = List::new(text.into())?;
        std::iter::from_fn(|| list.next_item().transpose()).collect()
    }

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
        assert_eq!(items_of(&text).unwrap(), items);
    }

    #[test]
    fn only_a_whole_list_has_items() {
        let text = r#"{"other":[{}],"items":[ {"a":"}]\""} ,{}],"kind":"AList","apiVersion":"v1"}"#;
        let items = json!([
            {"a": "}]\"", "kind": "A", "apiVersion": "v1"},
            {"kind": "A", "apiVersion": "v1"},
        ]);
        assert_eq!(items_of(text).unwrap(), items);
        for end in 0..text.len() {
            assert!(items_of(&text[..end]).is_err(), "{end}");
        }
        assert_eq!(items_of(r#"{"items":null}"#).unwrap(), json!([]));
        for text in ["{}", "[[{}]]", r#"{"items":{}}"#, r#"{"items":[1]}"#, r#"{"items":[{a}]}"#] {
            assert!(items_of(text).is_err(), "{text}");
        }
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
