//! YAML: from granit-parser's events to a tree.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::Engine;
use granit_parser::{Event, Marker, Parser, ScalarStyle, Tag};

use super::explain::{explain, invalid};
use super::scalar::{self, Scalar};
use super::tree::{Chars, SyntaxNode, Tree, Value};
use super::{SyntaxError, merge};
use crate::NESTING_LIMIT;
use crate::text::Span;

/// About the bytes of memory that a value takes once it is read, apart from its text.
const VALUE_BYTES: usize = 32;
/// The same for a map, whose first entry allocates room for several.
const MAP_BYTES: usize = 512;

pub(crate) struct Document {
    pub(crate) root: SyntaxNode,
    /// The bytes of memory that its aliases stand for.
    pub(crate) expansion: usize,
}

/// Parses one document, which lies inside `depth` lists and maps. Aliases are counted against
/// `allowance` without being expanded, so a refusal costs nothing.
pub(crate) fn parse(
    text: &str,
    span: Span,
    depth: usize,
    allowance: usize,
    tree: &mut Tree,
) -> Result<Document, SyntaxError> {
    let mut builder = Builder::new(text, tree, NESTING_LIMIT - depth, allowance);
    let offset = |marker: &Marker| span.start() + marker.byte_offset().unwrap_or_default();
    for next in Parser::new_from_str(span.of(text)) {
        let (event, place) = next.map_err(|error| explain(text, offset(error.marker()), &error))?;
        builder.take(event, Span::new(offset(&place.start), offset(&place.end)))?;
    }
    Ok(builder.finish(span))
}

/// How large a value is with its aliases expanded.
#[derive(Clone, Copy)]
struct Size {
    bytes: usize,
    height: usize,
}

struct Open {
    is_map: bool,
    at: usize,
    first: usize,
    anchor: usize,
    size: Size,
    merge_keys: Vec<usize>,
}

struct Builder<'a> {
    text: &'a str,
    tree: &'a mut Tree,
    room: usize,
    allowance: usize,
    expansion: usize,
    open: Vec<Open>,
    anchors: HashMap<usize, (SyntaxNode, Size)>,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str, tree: &'a mut Tree, room: usize, allowance: usize) -> Self {
        tree.clear();
        let (open, anchors) = Default::default();
        Self { text, tree, room, allowance, expansion: 0, open, anchors }
    }

    fn finish(self, span: Span) -> Document {
        let root = self.tree.pending.pop().unwrap_or(SyntaxNode { value: Value::Null, span });
        Document { root, expansion: self.expansion }
    }

    fn take(&mut self, event: Event<'_>, span: Span) -> Result<(), SyntaxError> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                if self.wants_key() && is_plain && span.of(self.text).contains('\n') {
                    return Err(invalid(
                        self.text,
                        span.start(),
                        "a key goes on to the next line; is a ':' or a ',' missing?",
                    ));
                }
                let may_merge = tag.as_ref().map_or(is_plain, |tag| tag.suffix() == "merge");
                if may_merge && value == "<<" && self.wants_key() {
                    let index = self.tree.pending.len();
                    self.open.last_mut().into_iter().for_each(|map| map.merge_keys.push(index));
                }
                let node = SyntaxNode {
                    value: self.scalar(&value, is_plain, tag.as_deref(), span)?,
                    span,
                };
                self.add(node, Size { bytes: VALUE_BYTES + value.len(), height: 0 }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span),
            Event::SequenceStart { anchor_id, .. } => self.begin(false, anchor_id, span.start()),
            Event::MappingStart { anchor_id, .. } => self.begin(true, anchor_id, span.start()),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(),
            Event::DocumentStart { .. } if !self.tree.pending.is_empty() => Err(invalid(
                self.text,
                span.start(),
                "a second document needs a line of --- before it",
            )),
            _ => Ok(()),
        }
    }

    fn wants_key(&self) -> bool {
        let pending = self.tree.pending.len();
        self.open.last().is_some_and(|open| open.is_map && (pending - open.first).is_multiple_of(2))
    }

    fn scalar(
        &mut self,
        text: &str,
        is_plain: bool,
        tag: Option<&Tag>,
        span: Span,
    ) -> Result<Value, SyntaxError> {
        let refuse = |cause: &str| Err(SyntaxError::new(span.start(), cause));
        let name = tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
        let scalar = match name.as_deref() {
            None if is_plain && tag.is_none() => scalar::resolve(text),
            Some("binary") => {
                let digits: String = text.split_ascii_whitespace().collect();
                return match base64::engine::general_purpose::STANDARD.decode(digits) {
                    Ok(bytes) => Ok(Value::Text(self.tree.store(&String::from_utf8_lossy(&bytes)))),
                    Err(_) => refuse("this !!binary value is not base64"),
                };
            }
            Some(name @ ("null" | "bool" | "int" | "float")) => match (name, scalar::resolve(text))
            {
                ("null", scalar @ Scalar::Null)
                | ("bool", scalar @ Scalar::Bool(_))
                | ("int" | "float", scalar @ Scalar::Int(_))
                | ("float", scalar @ (Scalar::Decimal(_) | Scalar::NotFinite(_))) => scalar,
                _ => return refuse(&format!("this value is no !!{name}")),
            },
            _ => Scalar::Text,
        };
        Ok(match scalar {
            Scalar::Null => Value::Null,
            Scalar::Bool(value) => Value::Bool(value),
            Scalar::Int(value) => Value::Int(value),
            Scalar::Decimal(digits) => Value::Decimal(self.tree.refer(self.text, &digits)),
            Scalar::NotFinite(word) if self.wants_key() => Value::Text(self.tree.store(word)),
            Scalar::NotFinite(_) => {
                return refuse(
                    "Kubernetes has only finite numbers; if this is text, put it in quotes",
                );
            }
            Scalar::Text => Value::Text(self.tree.refer(self.text, text)),
        })
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<(), SyntaxError> {
        let Some(&(mut node, size)) = self.anchors.get(&anchor) else {
            return Err(invalid(self.text, span.start(), "this alias is inside its own anchor"));
        };
        if self.open.len() + size.height > self.room {
            return Err(SyntaxError::too_deep(span.start()));
        }
        self.expand(size.bytes, span.start())?;
        // A scalar keeps the anchor's place, where its spelling is.
        if size.height > 0 {
            node.span = span;
        }
        self.add(node, size, 0)
    }

    fn expand(&mut self, bytes: usize, at: usize) -> Result<(), SyntaxError> {
        self.expansion = self.expansion.saturating_add(bytes);
        if self.expansion > self.allowance {
            Err(SyntaxError::too_many_aliases(at))
        } else {
            Ok(())
        }
    }

    fn begin(&mut self, is_map: bool, anchor: usize, at: usize) -> Result<(), SyntaxError> {
        if self.open.len() >= self.room {
            return Err(SyntaxError::too_deep(at));
        }
        let size = Size { bytes: if is_map { MAP_BYTES } else { VALUE_BYTES }, height: 1 };
        let first = self.tree.pending.len();
        self.open.push(Open { is_map, at, first, anchor, size, merge_keys: Vec::new() });
        Ok(())
    }

    fn end(&mut self) -> Result<(), SyntaxError> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        if !open.merge_keys.is_empty() {
            merge::apply(self.text, self.tree, open.first, &open.merge_keys)?;
            // Merges inside merges copy entries again and again, even with no alias.
            self.expand((self.tree.pending.len() - open.first) * size_of::<SyntaxNode>(), open.at)?;
        }
        let children = self.tree.close(open.first);
        let value = if open.is_map { Value::Map(children) } else { Value::List(children) };
        self.add(SyntaxNode { value, span: Span::point(open.at) }, open.size, open.anchor)
    }

    fn add(&mut self, mut node: SyntaxNode, size: Size, anchor: usize) -> Result<(), SyntaxError> {
        if anchor != 0 {
            self.anchors.insert(anchor, (node, size));
        }
        if self.wants_key() {
            node.value = Value::Text(self.key(node)?);
        }
        if let Some(parent) = self.open.last_mut() {
            parent.size.bytes = parent.size.bytes.saturating_add(size.bytes);
            parent.size.height = parent.size.height.max(size.height + 1);
        }
        self.tree.pending.push(node);
        Ok(())
    }

    /// A key is first read like any value, and then spelt as text: `y` becomes `true`.
    fn key(&mut self, node: SyntaxNode) -> Result<Chars, SyntaxError> {
        let refuse = |cause| Err(invalid(self.text, node.span.start(), cause));
        let spelling: Cow<'_, str> = match node.value {
            Value::Text(chars) => return Ok(chars),
            Value::Bool(value) => if value { "true" } else { "false" }.into(),
            Value::Int(value) => value.to_string().into(),
            Value::Decimal(digits) => {
                scalar::decimal_key(self.tree.chars(self.text, digits)).into()
            }
            Value::Null => return refuse("a key cannot be empty or null"),
            Value::List(_) | Value::Map(_) => return refuse("a key cannot be a list or a map"),
        };
        Ok(self.tree.store(&spelling))
    }
}
