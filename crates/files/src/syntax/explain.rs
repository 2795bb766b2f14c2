//! YAML's syntax errors, with a cure where the cause is a usual one.

use granit_parser::{ErrorKind, ScanError};

use super::SyntaxError;

/// The bytes on either side of an error that are searched for its cause.
const NEAR: usize = 200;

pub(super) fn explain(text: &str, at: usize, error: &ScanError) -> SyntaxError {
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => SyntaxError::too_deep(at),
        ErrorKind::UnknownAnchor => {
            invalid(text, at, "this alias has no anchor before it in its document")
        }
        // kubectl takes the next three, so their authors may never have been told.
        ErrorKind::CommentNotSeparated => invalid(text, at, "a comment needs a space before its #"),
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
            invalid(text, at, "a - by itself needs quotes inside brackets, as in [-f, \"-\"]")
        }
        ErrorKind::UnknownQuotedScalarEscape => invalid(
            text,
            at,
            r"this text has an unknown escape; write \\ for a backslash, and ' with none",
        ),
        _ => invalid(text, at, &error.info()),
    }
}

pub(super) fn invalid(text: &str, at: usize, cause: &str) -> SyntaxError {
    let at = text.floor_char_boundary(at);
    let cure = cure(text, at).map(|cure| format!("; {cure}")).unwrap_or_default();
    SyntaxError::new(at, format!("invalid YAML: {cause}{cure}"))
}

/// The parser often notices a fault a line or two away from it.
fn cure(text: &str, at: usize) -> Option<&'static str> {
    let before = &text[text.floor_char_boundary(at.saturating_sub(NEAR))..at];
    let start = before.rfind('\n').map_or(0, |end| end + 1);
    let mut onward = text[at - (before.len() - start)..text.floor_char_boundary(at + NEAR)].lines();
    let line = onward.next().unwrap_or_default();
    let near = before[..start].lines().rev().take(2).chain([line]).chain(onward.next());
    if line.contains("{{") {
        return Some("if this is a template, render it first, as with helm template");
    }
    near.map(|line| line.trim_start_matches(' ')).find_map(|line| {
        if line.starts_with(['\t', '\u{a0}']) {
            Some("indent with plain spaces")
        } else if line.contains(":\u{a0}") {
            Some("write a plain space after the colon, not a no-break space")
        } else if line.starts_with("```") {
            Some("remove the Markdown fence")
        } else {
            line.starts_with("//").then_some("a comment begins with #, not //")
        }
    })
}
