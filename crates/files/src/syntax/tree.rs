//! A parsed piece, in flat arrays that are used again for the next piece.

use crate::text::Span;

/// Where the characters of a scalar are.
#[derive(Clone, Copy, Debug)]
pub(super) enum Chars {
    /// In the file, as they stand.
    Written(Span),
    /// In the tree, because they differ from what was written.
    Stored(Span),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Value {
    Null,
    Bool(bool),
    Int(i64),
    /// Any other finite number, in decimal digits.
    Decimal(Chars),
    Text(Chars),
    /// A range of the tree's nodes.
    List(Span),
    /// A range of the tree's nodes: keys, which are texts, and values in turn.
    Map(Span),
}

/// A value and its place. An alias is a copy of its anchor's node, and shares the children.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SyntaxNode {
    pub(super) value: Value,
    /// All of a scalar, or the start of a list or a map.
    pub(crate) span: Span,
}

#[derive(Default)]
pub(crate) struct Tree {
    pub(super) nodes: Vec<SyntaxNode>,
    /// The children of the lists and maps that are still open.
    pub(super) pending: Vec<SyntaxNode>,
    pub(super) stored: String,
}

impl Tree {
    pub(super) fn clear(&mut self) {
        self.nodes.clear();
        self.pending.clear();
        self.stored.clear();
    }

    pub(super) fn store(&mut self, text: &str) -> Chars {
        let start = self.stored.len();
        self.stored.push_str(text);
        Chars::Stored(Span::new(start, self.stored.len()))
    }

    /// Refers to the file for characters that are a part of its text, and stores any others.
    #[inline]
    pub(super) fn refer(&mut self, text: &str, chars: &str) -> Chars {
        let start = chars.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
        if start < text.len() {
            Chars::Written(Span::new(start, start + chars.len()))
        } else {
            self.store(chars)
        }
    }

    /// Ends a list or a map, whose children are the pending nodes from `first` on.
    pub(super) fn close(&mut self, first: usize) -> Span {
        let start = self.nodes.len();
        self.nodes.extend_from_slice(&self.pending[first..]);
        self.pending.truncate(first);
        Span::new(start, self.nodes.len())
    }

    #[inline]
    pub(super) fn chars<'a>(&'a self, text: &'a str, chars: Chars) -> &'a str {
        match chars {
            Chars::Written(span) => span.of(text),
            Chars::Stored(span) => span.of(&self.stored),
        }
    }
}
