//! What kubectl's parser takes and YAML 1.2 forbids.
//!
//! Where the parser stops at such a spelling, it is mended in a copy, and the copy is parsed.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::ErrorKind;

/// Each mend costs another parse, so their number and the bytes parsed again are bounded.
const MOST_MENDS: usize = 64;
const MOST_BYTES_AGAIN: usize = 32 << 20;

/// A document, and the way back from offsets in it to those in the original.
pub(super) struct Mended<'a> {
    pub(super) text: Cow<'a, str>,
    /// The start of each edit, with its length before and after.
    edits: Vec<(usize, usize, usize)>,
}

impl<'a> Mended<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text: text.into(), edits: Vec::new() }
    }

    pub(super) fn original_offset(&self, offset: usize) -> usize {
        self.edits.iter().rev().fold(offset, |offset, &(start, before, after)| {
            if offset >= start + after {
                offset + before - after
            } else {
                offset.min(start + before)
            }
        })
    }

    /// Mends what the parser refused at this offset, if kubectl would take it.
    pub(super) fn mend(&mut self, error: &ErrorKind, at: usize, in_brackets: bool) -> bool {
        let mends = self.edits.len();
        if mends >= MOST_MENDS || mends.saturating_mul(self.text.len()) > MOST_BYTES_AGAIN {
            return false;
        }
        let Some((range, new)) = cure(&self.text, error, at, in_brackets) else { return false };
        self.edits.push((range.start, range.len(), new.len()));
        self.text.to_mut().replace_range(range, &new);
        true
    }
}

fn cure(
    text: &str,
    error: &ErrorKind,
    at: usize,
    in_brackets: bool,
) -> Option<(Range<usize>, String)> {
    let (before, rest) = text.split_at_checked(at)?;
    let line_start = before.rfind('\n').map_or(0, |end| end + 1);
    let begins_line = before[line_start..].trim_ascii_start().is_empty();
    let space_at = |at: usize| Some((at..at, " ".to_owned()));
    match error {
        // "a"# note
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => space_at(at),
        // args: [-f, -]
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => {
            Some((at..at + 1, "'-'".to_owned()))
        }
        // *name: value
        ErrorKind::UnknownAnchor => {
            let name = rest.split([' ', '\t', '\r', '\n']).next()?;
            space_at(at + name.strip_suffix(':')?.len())
        }
        // A block's | on a line of its own, no deeper than its key.
        ErrorKind::SimpleKeyExpected if rest.starts_with(['|', '>']) => {
            space_at(at).filter(|_| before.trim_ascii_end().ends_with(':'))
        }
        // "it\'s"
        ErrorKind::UnknownQuotedScalarEscape if rest.starts_with('"') => {
            let (length, new) = without_escaped_apostrophes(rest)?;
            Some((at..at + length, new))
        }
        // JSON that is indented with tabs, inside YAML.
        ErrorKind::TabInBlockIndentation | ErrorKind::TabInPlainScalar
            if in_brackets && begins_line =>
        {
            let lines = text[line_start..].split_inclusive('\n');
            let new: String = lines.map_while(indented_with_spaces).collect();
            (!new.is_empty()).then(|| (line_start..line_start + new.len(), new))
        }
        _ => None,
    }
}

/// The length of the quoted text that begins here, and its new spelling, if that differs.
fn without_escaped_apostrophes(quoted: &str) -> Option<(usize, String)> {
    let mut new = String::from('"');
    let mut characters = quoted.char_indices().skip(1);
    loop {
        match characters.next()? {
            (end, '"') => return (new.len() < end).then_some((end, new)),
            (_, '\\') => match characters.next()?.1 {
                '\'' => new.push('\''),
                other => new.extend(['\\', other]),
            },
            (_, other) => new.push(other),
        }
    }
}

fn indented_with_spaces(line: &str) -> Option<String> {
    let content = line.trim_start_matches([' ', '\t']);
    let margin = &line[..line.len() - content.len()];
    margin.contains('\t').then(|| margin.replace('\t', " ") + content)
}
