//! JSON: from jiter's tokens to a tree. `serde_json` gives no positions, and errors need them.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::SyntaxError;
use super::tree::{Chars, SyntaxNode, Tree, Value};
use crate::NESTING_LIMIT;
use crate::text::Span;

type Result<T> = std::result::Result<T, Box<SyntaxError>>;

/// Parses the value at the start of `span`, which lies inside `depth` lists and maps.
pub(crate) fn parse(text: &str, span: Span, depth: usize, tree: &mut Tree) -> Result<SyntaxNode> {
    Builder::new(text, span, tree, false).root(depth)
}

/// A value without the items that make it large.
pub(crate) struct Outline {
    /// The value, in which the list of items is empty.
    pub(crate) root: SyntaxNode,
    /// The items of a list at the top, or of the field `items`. They are not yet held to the limits.
    pub(crate) items: Vec<Span>,
    pub(crate) end: usize,
}

/// Passes over the value at the start of `span`, and keeps only its outline.
pub(crate) fn outline(text: &str, span: Span, tree: &mut Tree) -> Result<Outline> {
    let mut builder = Builder::new(text, span, tree, true);
    let root = builder.root(0)?;
    Ok(Outline { root, end: builder.at(), items: builder.items })
}

struct Builder<'a> {
    text: &'a str,
    span: Span,
    tokens: Jiter<'a>,
    tree: &'a mut Tree,
    outlining: bool,
    items: Vec<Span>,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str, span: Span, tree: &'a mut Tree, outlining: bool) -> Self {
        tree.clear();
        let tokens = Jiter::new(span.of(text).as_bytes());
        Self { text, span, tokens, tree, outlining, items: Vec::new() }
    }

    fn at(&self) -> usize {
        self.span.start() + self.tokens.current_index()
    }

    fn root(&mut self, depth: usize) -> Result<SyntaxNode> {
        let next = self.tokens.peek().map_err(invalid(self.text, self.span))?;
        self.value(next, depth, self.outlining)
    }

    /// With `set_aside`, the items of a list go to `self.items` and not into the tree.
    #[inline]
    fn value(&mut self, next: Peek, depth: usize, set_aside: bool) -> Result<SyntaxNode> {
        let (start, invalid) = (self.at(), invalid(self.text, self.span));
        let value = match next {
            Peek::String => {
                Value::Text(self.tree.refer(self.text, self.tokens.known_str().map_err(invalid)?))
            }
            Peek::Object | Peek::Array if depth >= NESTING_LIMIT => {
                return Err(SyntaxError::too_deep(start).into());
            }
            Peek::Object => {
                return Ok(SyntaxNode { value: self.map(depth)?, span: Span::point(start) });
            }
            Peek::Array => {
                return Ok(SyntaxNode {
                    value: self.list(depth, set_aside)?,
                    span: Span::point(start),
                });
            }
            Peek::True | Peek::False => Value::Bool(self.tokens.known_bool(next).map_err(invalid)?),
            Peek::Null => self.tokens.known_null().map(|()| Value::Null).map_err(invalid)?,
            _ => {
                self.tokens.known_number_bytes(next).map_err(invalid)?;
                number(self.text, Span::new(start, self.at()))?
            }
        };
        Ok(SyntaxNode { value, span: Span::new(start, self.at()) })
    }

    fn map(&mut self, depth: usize) -> Result<Value> {
        let (first, invalid) = (self.tree.pending.len(), invalid(self.text, self.span));
        let mut from = self.at();
        let mut next_key = self.tokens.known_object().map_err(invalid)?;
        while let Some(name) = next_key {
            let is_items = depth == 0 && self.outlining && name == "items";
            let key = self.tree.refer(self.text, name);
            let span = match key {
                Chars::Written(inside) => Span::new(inside.start() - 1, inside.end() + 1),
                Chars::Stored(_) => quoted_part(self.text, Span::new(from, self.at())),
            };
            self.tree.pending.push(SyntaxNode { value: Value::Text(key), span });
            if is_items {
                self.items.clear();
            }
            let next = self.tokens.peek().map_err(invalid)?;
            let value = self.value(next, depth + 1, is_items)?;
            self.tree.pending.push(value);
            from = self.at();
            next_key = self.tokens.next_key().map_err(invalid)?;
        }
        Ok(Value::Map(self.tree.close(first)))
    }

    fn list(&mut self, depth: usize, set_aside: bool) -> Result<Value> {
        let (first, invalid) = (self.tree.pending.len(), invalid(self.text, self.span));
        let mut next_item = self.tokens.known_array().map_err(invalid)?;
        while let Some(next) = next_item {
            if set_aside {
                let start = self.at();
                self.tokens.known_skip(next).map_err(invalid)?;
                self.items.push(Span::new(start, self.at()));
            } else {
                let item = self.value(next, depth + 1, false)?;
                self.tree.pending.push(item);
            }
            next_item = self.tokens.array_step().map_err(invalid)?;
        }
        Ok(Value::List(self.tree.close(first)))
    }
}

/// From the first quote of a span to its last.
fn quoted_part(text: &str, span: Span) -> Span {
    let is_outside = |character| character != '"';
    let rest = span.of(text).trim_start_matches(is_outside);
    let start = span.end() - rest.len();
    Span::new(start, start + rest.trim_end_matches(is_outside).len())
}

/// A number that is not whole keeps its digits, so that a quantity loses none.
fn number(text: &str, span: Span) -> Result<Value> {
    let digits = span.of(text);
    match digits.parse() {
        Ok(whole) => Ok(Value::Int(whole)),
        Err(_) if digits.parse().is_ok_and(f64::is_finite) => {
            Ok(Value::Decimal(Chars::Written(span)))
        }
        Err(_) => Err(SyntaxError::new(span.start(), "this number is too large").into()),
    }
}

/// Places an error of the piece at `span` in its file.
fn invalid(text: &str, span: Span) -> impl Fn(JiterError) -> Box<SyntaxError> + Copy {
    move |JiterError { error_type, index }| {
        let at = text
            .floor_char_boundary(span.start() + index.min(span.of(text).trim_ascii_end().len()));
        Box::new(match error_type {
            JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
                SyntaxError::too_deep(at)
            }
            _ if matches!(text.as_bytes()[at..], [b'/', b'/' | b'*', ..]) => {
                SyntaxError::new(at, "invalid JSON: JSON has no comments; remove this one")
            }
            cause => SyntaxError::new(at, format!("invalid JSON: {cause}")),
        })
    }
}
