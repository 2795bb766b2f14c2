//! A file's text with one object changed.

use serde_json::Value;

use crate::loaded::Origin;
use crate::syntax::{Cursor, Syntax, View, split};
use crate::text::Span;
use crate::to_yaml;

/// `text` with the piece of this object written anew. `edit` gets the object as it was written.
pub(crate) fn rewrite(
    text: &str,
    origin: &Origin,
    edit: impl FnOnce(Value) -> Option<Value>,
) -> Option<String> {
    let (tree, root) = origin.piece.parse_again(text)?;
    let root = Cursor::new(text, &tree, &root);
    let mut whole = root.to_json();
    let object = whole.pointer_mut(&pointer(root, origin.node.span)?)?;
    *object = edit(object.take())?;

    let old = split::skip_blanks(text, origin.piece.span);
    let mut result = text.get(..old.start())?.to_owned();
    let lead = result.rsplit('\n').next().unwrap_or_default();
    let margin = if lead.trim_ascii().is_empty() { Some(lead.to_owned()) } else { None };
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let (new, before, after) = match origin.piece.syntax {
        Syntax::Json => (format!("{whole:#}"), "", ""),
        // A map in lines cannot begin on the line of its `---`.
        Syntax::Yaml => {
            (to_yaml(&whole).ok()?, if margin.is_none() { line_end } else { "" }, line_end)
        }
    };
    let between = format!("{line_end}{}", margin.unwrap_or_default());
    result.extend([
        before,
        &new.lines().collect::<Vec<_>>().join(&between),
        after,
        text.get(old.end()..)?,
    ]);
    Some(result)
}

/// The JSON Pointer to the object at `place`, through any Lists around it.
fn pointer(node: Cursor<'_>, place: Span) -> Option<String> {
    match node.view() {
        View::Map if node.span() == place => Some(String::new()),
        View::Map => Some(format!("/items{}", pointer(node.get("items")?, place)?)),
        _ => (node.items().enumerate())
            .find_map(|(index, item)| Some(format!("/{index}{}", pointer(item, place)?))),
    }
}
