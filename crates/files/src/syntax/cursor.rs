//! Reading a tree.

use std::collections::HashMap;

use serde_json::Number;

use super::tree::{SyntaxNode, Tree, Value};
use crate::text::Span;

/// A node, with all that is needed to read it.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    text: &'a str,
    tree: &'a Tree,
    node: &'a SyntaxNode,
}

/// What a node is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum View<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Decimal(&'a str),
    Text(&'a str),
    List,
    Map,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str, tree: &'a Tree, node: &'a SyntaxNode) -> Self {
        Self { text, tree, node }
    }

    pub(crate) fn node(self) -> SyntaxNode {
        *self.node
    }

    pub(crate) fn span(self) -> Span {
        self.node.span
    }

    /// A scalar as it stands in the file.
    pub(crate) fn written(self) -> &'a str {
        self.span().of(self.text)
    }

    #[inline]
    pub(crate) fn view(self) -> View<'a> {
        match self.node.value {
            Value::Null => View::Null,
            Value::Bool(value) => View::Bool(value),
            Value::Int(value) => View::Int(value),
            Value::Decimal(chars) => View::Decimal(self.tree.chars(self.text, chars)),
            Value::Text(chars) => View::Text(self.tree.chars(self.text, chars)),
            Value::List(_) => View::List,
            Value::Map(_) => View::Map,
        }
    }

    #[inline]
    pub(crate) fn is_null(self) -> bool {
        matches!(self.node.value, Value::Null)
    }

    #[inline]
    pub(crate) fn as_str(self) -> Option<&'a str> {
        match self.node.value {
            Value::Text(chars) => Some(self.tree.chars(self.text, chars)),
            _ => None,
        }
    }

    /// The text of a key.
    #[inline]
    pub(crate) fn name(self) -> &'a str {
        self.as_str().unwrap_or_default()
    }

    /// A number as kubectl sends it: `1.0` and `1e3` are whole.
    pub(crate) fn as_number(self) -> Option<Number> {
        let digits = match self.view() {
            View::Int(value) => return Some(value.into()),
            View::Decimal(digits) => digits,
            _ => return None,
        };
        if let Ok(large) = digits.parse::<u64>() {
            return Some(large.into());
        }
        let float = digits.parse::<f64>().ok()?;
        let whole = if float.fract() == 0.0 { float.to_string().parse::<i64>().ok() } else { None };
        whole.map(Number::from).or_else(|| Number::from_f64(float))
    }

    fn elements(self) -> &'a [SyntaxNode] {
        match self.node.value {
            Value::List(children) => &self.tree.nodes[children.range()],
            _ => &[],
        }
    }

    /// The items of a list. Anything else has none.
    pub(crate) fn items(self) -> impl ExactSizeIterator<Item = Self> {
        self.elements().iter().map(move |node| Self { node, ..self })
    }

    pub(crate) fn item_at(self, index: usize) -> Option<Self> {
        self.elements().get(index).map(|node| Self { node, ..self })
    }

    #[inline]
    fn pairs(self) -> &'a [[SyntaxNode; 2]] {
        match self.node.value {
            Value::Map(children) => self.tree.nodes[children.range()].as_chunks().0,
            _ => &[],
        }
    }

    /// The keys and values of a map, repeated ones included. Anything else has none.
    #[inline]
    pub(crate) fn entries(
        self,
    ) -> impl ExactSizeIterator<Item = (Self, Self)> + DoubleEndedIterator {
        self.pairs().iter().map(move |pair| self.pair(pair))
    }

    #[inline]
    fn pair(self, [key, value]: &'a [SyntaxNode; 2]) -> (Self, Self) {
        (Self { node: key, ..self }, Self { node: value, ..self })
    }

    #[inline]
    pub(crate) fn entry_at(self, index: usize) -> Option<(Self, Self)> {
        self.pairs().get(index).map(|pair| self.pair(pair))
    }

    /// The last entry with this key.
    pub(crate) fn entry(self, name: &str) -> Option<(Self, Self)> {
        self.entries().rfind(|(key, _)| key.name() == name)
    }

    /// The value of a key, where null means absent.
    pub(crate) fn get(self, name: &str) -> Option<Self> {
        self.entry(name).map(|(_, value)| value).filter(|value| !value.is_null())
    }

    /// The text of a key, unless it is empty.
    pub(crate) fn get_str(self, name: &str) -> Option<&'a str> {
        self.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    /// The index of each entry whose key comes again, with the index of that next entry, in order.
    pub(crate) fn repeats(self) -> Vec<(usize, usize)> {
        const FEW: usize = 12;
        let mut repeats = Vec::new();
        let keys = self.entries().map(|(key, _)| key.name()).enumerate();
        if keys.len() <= FEW {
            let mut seen = [""; FEW];
            for (index, key) in keys {
                let earlier = seen[..index].iter().rposition(|&other| other == key);
                repeats.extend(earlier.map(|earlier| (earlier, index)));
                seen[index] = key;
            }
        } else {
            let mut seen = HashMap::with_capacity(keys.len());
            for (index, key) in keys {
                repeats.extend(seen.insert(key, index).map(|earlier| (earlier, index)));
            }
        }
        repeats.sort_unstable();
        repeats
    }

    /// Where to point for the entry with this key: at a scalar next to it, or else at the key.
    pub(crate) fn place_of_entry(self, value: Self) -> Span {
        const NEAR: usize = 256;
        let both = Span::new(self.span().start(), value.span().end());
        let is_scalar = !matches!(value.view(), View::Null | View::List | View::Map);
        let beside = (1..NEAR).contains(&both.len()) && !both.of(self.text).contains('\n');
        if is_scalar && beside { value.span() } else { self.span() }
    }

    /// The node as JSON. Of a repeated key, the last value counts.
    pub(crate) fn to_json(self) -> serde_json::Value {
        use serde_json::Value as Json;
        match self.view() {
            View::Null => Json::Null,
            View::Bool(value) => value.into(),
            View::Int(_) | View::Decimal(_) => self.as_number().map_or(Json::Null, Json::Number),
            View::Text(text) => text.into(),
            View::List => self.items().map(Self::to_json).collect(),
            View::Map => {
                let mut map = serde_json::Map::new();
                for (key, value) in self.entries() {
                    map.insert(key.name().to_owned(), value.to_json());
                }
                map.into()
            }
        }
    }
}
