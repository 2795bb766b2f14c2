//! Cutting text into pieces by its lines alone, which is far quicker than parsing it.

use crate::text::Span;

/// The lines of a span, with their offsets and without their ends.
fn lines(text: &str, span: Span) -> impl Iterator<Item = (usize, &str)> {
    let mut next = span.start();
    span.of(text).split_inclusive('\n').map(move |line| {
        let start = next;
        next += line.len();
        (start, line.trim_ascii_end())
    })
}

fn is_blank(line: &str) -> bool {
    matches!(line.trim_ascii_start().as_bytes(), [] | [b'#', ..])
}

/// The documents of a file that hold more than comments and directives.
pub(crate) fn documents(text: &str) -> Vec<Span> {
    let bytes = text.as_bytes();
    let is_marker = |&at: &usize| {
        matches!(
            bytes[at..],
            [b'-', b'-', b'-']
                | [b'.', b'.', b'.']
                | [b'-', b'-', b'-', b' ' | b'\t' | b'\r' | b'\n' | b'#', ..]
                | [b'.', b'.', b'.', b' ' | b'\t' | b'\r' | b'\n', ..]
        )
    };
    let line_starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', bytes).map(|end| end + 1));
    let mut start = 0;
    line_starts
        .filter(is_marker)
        .chain([text.len()])
        .map(|end| Span::new(std::mem::replace(&mut start, text.len().min(end + 3)), end))
        .filter(|&span| lines(text, span).any(|(_, line)| !is_blank(line) && !is_directive(line)))
        .collect()
}

fn is_directive(line: &str) -> bool {
    line.starts_with("%YAML ") || line.starts_with("%TAG ")
}

/// What is left of a span after white space and comments.
pub(crate) fn skip_blanks(text: &str, span: Span) -> Span {
    let mut rest = span.of(text);
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r', '\n', '\u{feff}']);
        if !rest.starts_with('#') {
            return Span::new(span.end() - rest.len(), span.end());
        }
        rest = rest.split_once('\n').map_or("", |(_, after)| after);
    }
}

/// Whether a document is JSON: it opens with brackets, and then a double quote or a `/` comment.
pub(crate) fn is_json(text: &str, document: Span) -> bool {
    let content = skip_blanks(text, document).of(text);
    content.starts_with(['{', '['])
        && content
            .trim_start_matches(['{', '[', '}', ']', ' ', '\t', '\r', '\n'])
            .starts_with(['"', '/'])
}

/// A YAML document that looks like a List, cut at its items.
///
/// The cuts are right if every part parses alone. One inside quotes or brackets leaves them
/// unclosed, and one between an anchor and its alias leaves the alias unknown.
pub(crate) struct CutList {
    /// Up to and with the line `items:`.
    pub(crate) head: Span,
    /// Each is a list of one item.
    pub(crate) items: Vec<Span>,
    pub(crate) tail: Span,
}

pub(crate) fn list(text: &str, document: Span) -> Option<CutList> {
    let mut lines = lines(text, document).filter(|(_, line)| !is_blank(line));
    lines.find(|&(_, line)| line == "items:")?;
    let mut starts = Vec::new();
    let mut margin = None;
    let mut end = document.end();
    for (start, line) in lines {
        let content = line.trim_start_matches(' ');
        let indent = line.len() - content.len();
        let margin = *margin.get_or_insert(indent);
        if indent == margin && (content == "-" || content.starts_with("- ")) {
            starts.push(start);
        } else if indent == 0 {
            end = start;
            break;
        } else if indent <= margin {
            return None;
        }
    }
    let head = Span::new(document.start(), *starts.first()?);
    starts.push(end);
    let items = starts.windows(2).map(|pair| Span::new(pair[0], pair[1])).collect();
    Some(CutList { head, items, tail: Span::new(end, document.end()) })
}
