//! A source as text, and places in it.

mod encoding;
mod lines;

use std::ops::Range;
use std::sync::OnceLock;

use self::lines::LineIndex;
use crate::Source;

/// A range of bytes. The limit on input keeps every offset within 32 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end.max(start) as u32 }
    }

    pub(crate) fn point(at: usize) -> Self {
        Self::new(at, at)
    }

    pub(crate) fn start(self) -> usize {
        self.start as usize
    }

    pub(crate) fn end(self) -> usize {
        self.end as usize
    }

    pub(crate) fn len(self) -> usize {
        self.end() - self.start()
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start()..self.end()
    }

    #[inline]
    pub(crate) fn of(self, text: &str) -> &str {
        text.get(self.range()).unwrap_or_default()
    }
}

/// One source, in UTF-8.
pub(crate) struct File {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) in_folder: bool,
    /// Where the first bytes were that are no character.
    pub(crate) damage: Option<usize>,
    /// Whether it has a NUL, which neither YAML nor JSON allows.
    pub(crate) has_nul: bool,
    lines: OnceLock<LineIndex>,
}

impl File {
    pub(crate) fn new(source: Source) -> Self {
        let (text, damage) = encoding::decode(&source.bytes);
        Self {
            name: source.name,
            has_nul: memchr::memchr(0, text.as_bytes()).is_some(),
            text,
            in_folder: source.in_folder,
            damage,
            lines: OnceLock::new(),
        }
    }

    /// The line and the column of an offset, both from 1.
    pub(crate) fn position(&self, offset: usize) -> (usize, usize) {
        let bytes = self.text.as_bytes();
        self.lines.get_or_init(|| LineIndex::new(bytes)).position(bytes, offset)
    }
}

/// The start of a text that may be too long to show.
pub(crate) fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
