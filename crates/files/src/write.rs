//! Writing YAML that every reader takes the same way.

use berth_placement_api::terminal::{harmless_json, is_harmful};
use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_saphyr::DoubleQuoted;

use crate::syntax::{Cursor, Tree, View, json};
use crate::text::Span;

/// A value that cannot be written as YAML.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot write YAML: {0}")]
pub struct WriteError(String);

/// One YAML document in kubectl's layout, with fields in the order that they are serialized in.
/// It ends in a line feed and has no `---`.
///
/// ```
/// let labels = std::collections::BTreeMap::from([("country", "no"), ("tier", "gold")]);
/// assert_eq!(berth_files::to_yaml(&labels)?, "country: \"no\"\ntier: gold\n");
/// # Ok::<(), berth_files::WriteError>(())
/// ```
///
/// # Errors
/// If the value cannot be JSON, or is nested deeper than [`NESTING_LIMIT`](crate::NESTING_LIMIT).
pub fn to_yaml<T: Serialize + ?Sized>(value: &T) -> Result<String, WriteError> {
    // By way of JSON, so that every value means what it means to the API server.
    from_json(&serde_json::to_string(value).map_err(|error| WriteError(error.to_string()))?)
}

fn from_json(text: &str) -> Result<String, WriteError> {
    if u32::try_from(text.len()).is_err() {
        return Err(WriteError("one document is larger than 4 GiB".to_owned()));
    }
    let mut tree = Tree::default();
    let root = json::parse(text, Span::new(0, text.len()), 0, &mut tree)
        .map_err(|error| WriteError(error.message))?;
    let root = Cursor::new(text, &tree, &root);
    // serde-saphyr cannot be told to quote a key, and JSON is YAML too.
    if has_harmful_key(root) {
        return Ok(format!("{}\n", harmless_json(text)));
    }
    // A folded line could not be found with grep.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    let yaml = serde_saphyr::to_string_with_options(&Yaml(root), options)
        .map_err(|error| WriteError(error.to_string()))?;
    // What could harm a terminal is now in double quotes, where JSON's escapes are also YAML's.
    Ok(harmless_json(&yaml).into_owned())
}

/// Whether any key has a character beyond ASCII that must be escaped.
fn has_harmful_key(node: Cursor<'_>) -> bool {
    let is_bad = |key: Cursor<'_>| key.name().contains(|it: char| !it.is_ascii() && is_harmful(it));
    node.items().any(has_harmful_key)
        || node.entries().any(|(key, value)| is_bad(key) || has_harmful_key(value))
}

/// A node, with its keys in their order.
struct Yaml<'a>(Cursor<'a>);

impl Serialize for Yaml<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(node) = *self;
        match node.view() {
            View::Null => serializer.serialize_unit(),
            View::Bool(value) => serializer.serialize_bool(value),
            View::Int(value) => serializer.serialize_i64(value),
            View::Decimal(digits) => match digits.parse() {
                Ok(large) => serializer.serialize_u64(large),
                Err(_) => serializer.serialize_f64(digits.parse().map_err(S::Error::custom)?),
            },
            // That includes tabs: kubectl refuses a block that begins with one.
            View::Text(text) if text.contains(|it| it != '\n' && is_harmful(it)) => {
                DoubleQuoted(text).serialize(serializer)
            }
            View::Text(text) => serializer.serialize_str(text),
            View::List => serializer.collect_seq(node.items().map(Self)),
            View::Map => {
                serializer.collect_map(node.entries().map(|(key, value)| (Self(key), Self(value))))
            }
        }
    }
}
