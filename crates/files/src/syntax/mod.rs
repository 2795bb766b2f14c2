//! From text to trees, with the meaning that kubectl gives it.

mod cursor;
mod explain;
pub(crate) mod json;
mod merge;
pub(crate) mod scalar;
pub(crate) mod split;
mod tree;
pub(crate) mod yaml;

pub(crate) use self::cursor::{Cursor, View};
pub(crate) use self::tree::{SyntaxNode, Tree};
use crate::text::Span;
use crate::{ALIAS_LIMIT, NESTING_LIMIT};

/// The language of a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Syntax {
    Json,
    Yaml,
}

/// A part of a file that can be parsed alone: a document, or an item of a List.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Piece {
    pub(crate) span: Span,
    pub(crate) syntax: Syntax,
}

impl Piece {
    /// The same tree as when it was first read, so that a [`SyntaxNode`] from then is valid in it,
    /// and its root.
    pub(crate) fn parse_again(self, text: &str) -> Option<(Tree, SyntaxNode)> {
        let mut tree = Tree::default();
        let root = match self.syntax {
            Syntax::Json => json::parse(text, self.span, 0, &mut tree).ok()?,
            Syntax::Yaml => yaml::parse(text, self.span, 0, ALIAS_LIMIT, &mut tree).ok()?.root,
        };
        Some((tree, root))
    }
}

/// Why a piece has no tree.
#[derive(Debug)]
pub(crate) struct SyntaxError {
    pub(crate) at: usize,
    pub(crate) message: String,
}

impl SyntaxError {
    fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }

    fn too_deep(at: usize) -> Self {
        let message = format!("lists and maps are nested deeper than the limit of {NESTING_LIMIT}");
        Self { at, message }
    }

    pub(crate) fn too_many_aliases(at: usize) -> Self {
        let message = format!("aliases expand past the limit of {} MiB", ALIAS_LIMIT >> 20);
        Self { at, message }
    }
}
