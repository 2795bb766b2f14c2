//! The line of the source that a diagnostic shows.

use super::Diagnostic;
use crate::text::{File, Span};

/// The most bytes that are shown before, in and after the marked part.
const CONTEXT: usize = 60;
const ELLIPSIS: &str = "...";

/// A line, or the part of a long one around the mark.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct SourceLine {
    pub(super) before: String,
    pub(super) marked: String,
    pub(super) after: String,
}

/// Whether a text may hold a Secret. It goes by the word, since broken text has no structure.
pub(crate) fn mentions_secret(text: &str) -> bool {
    let bytes = text.as_bytes();
    memchr::memmem::find_iter(bytes, b"ecret").any(|at| {
        let after = &bytes[at + "ecret".len()..];
        let after = after.strip_prefix(b"List").unwrap_or(after);
        let is_word = match &bytes[..at] {
            [b'S'] => true,
            [.., before, b'S'] => !before.is_ascii_alphanumeric(),
            [before @ .., b's'] => before.ends_with(b"kind: "),
            _ => false,
        };
        is_word && !after.first().is_some_and(u8::is_ascii_alphanumeric)
    })
}

/// Gives diagnostics their place in one piece of a file. It shows nothing from outside the piece,
/// and nothing at all of a piece that may hold a Secret.
pub(crate) struct Quoter<'a> {
    file: &'a File,
    piece: Span,
    is_private: Option<bool>,
}

impl<'a> Quoter<'a> {
    /// Unless the piece is known to be a Secret, it is searched at the first diagnostic.
    pub(crate) fn new(file: &'a File, piece: Span, is_secret: bool) -> Self {
        Self { file, piece, is_private: is_secret.then_some(true) }
    }

    pub(crate) fn decided(file: &'a File, piece: Span, is_private: bool) -> Self {
        Self { file, piece, is_private: Some(is_private) }
    }

    pub(crate) fn is_known_private(&self) -> bool {
        self.is_private == Some(true)
    }

    /// Sets the file, the line and the column.
    pub(crate) fn place(&self, diagnostic: &mut Diagnostic, span: Span) {
        let (line, column) = self.file.position(span.start());
        diagnostic.file = Some(self.file.name.clone());
        (diagnostic.line, diagnostic.column) = (Some(line), Some(column));
    }

    /// Sets the place, and the line to show.
    pub(crate) fn quote(&mut self, diagnostic: &mut Diagnostic, span: Span) {
        self.place(diagnostic, span);
        let text = self.piece.of(&self.file.text);
        if !*self.is_private.get_or_insert_with(|| mentions_secret(text)) {
            let within =
                |at: usize| text.floor_char_boundary(at.saturating_sub(self.piece.start()));
            diagnostic.source_line = source_line(text, within(span.start()), within(span.end()));
        }
    }
}

fn source_line(text: &str, start: usize, end: usize) -> Option<SourceLine> {
    let first = text.ceil_char_boundary(start.saturating_sub(CONTEXT));
    let before = match text[first..start].rsplit_once('\n') {
        Some((_, line)) => line.to_owned(),
        None if first == 0 => text[..start].to_owned(),
        None => format!("{ELLIPSIS}{}", &text[first..start]),
    };
    let end = text.floor_char_boundary(end.min(start + CONTEXT));
    let last = text.floor_char_boundary(end + CONTEXT);
    let (rest, ellipsis) = match text[start..last].split_once(['\r', '\n']) {
        Some((line, _)) => (line, ""),
        None => (&text[start..last], if last == text.len() { "" } else { ELLIPSIS }),
    };
    let (marked, after) = rest.split_at(rest.len().min(end - start));
    (!before.is_empty() || !rest.is_empty()).then(|| SourceLine {
        before,
        marked: marked.to_owned(),
        after: format!("{after}{ellipsis}"),
    })
}
