//! From text to the CEL library's syntax tree, with errors that people can read.

mod scan;

use cel_interpreter::common::ast::SourceInfo;
use cel_interpreter::{Env, IdedExpr, ParseError};

use crate::error::{Span, tidy};
use crate::{Problem, limits};

/// Refuses a text that is too long, before anything else looks at it.
pub(crate) fn check_size(source: &str) -> Result<(), Problem> {
    if source.len() <= limits::SOURCE_BYTES {
        return Ok(());
    }
    let message = format!(
        "the expression has {} bytes, over the limit of {} KiB",
        source.len(),
        limits::SOURCE_BYTES / 1024
    );
    Err(Problem::new(source, &(0..1), message))
}

/// Parses without macros: the checker gives better errors on what the user wrote.
pub(crate) fn parse(source: &str) -> Result<(IdedExpr, SourceInfo), Problem> {
    scan::scan(source)?;
    let parser = Env::default().parser().enable_ident_escape_syntax(true).error_recovery_limit(1);
    // Errors after the first are mostly echoes of it.
    parser.parse_with_source_info(source).map_err(|all| match all.errors.first() {
        Some(error) => reword(source, error),
        None => Problem::new(source, &(0..1), "syntax error"),
    })
}

pub(crate) fn too_deep(source: &str, span: &Span) -> Problem {
    let message = format!("the expression is over the nesting limit of {}", limits::NESTING);
    Problem::new(source, span, message)
}

fn reword(source: &str, error: &ParseError) -> Problem {
    let start = offset(source, error.pos);
    let rest = &source[start..];
    let word = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
    let token = &rest[..rest.ceil_char_boundary(word.max(1))];
    let span = start..start + token.len();
    let said = error.msg.as_str();
    let cause = if said.contains("Recursion limit of") && !said.contains("input '") {
        return too_deep(source, &span);
    } else if source.trim().is_empty() {
        "the expression is empty".to_owned()
    } else if token.is_empty() {
        let end = source.trim_end().len();
        return Problem::new(source, &(end..end), "syntax error: the expression ends too soon");
    } else if said.starts_with("reserved identifier") {
        format!("{token:?} is a reserved word")
    } else if ["invalid int", "invalid uint", "invalid double"].iter().any(|s| said.starts_with(s))
    {
        "this number is out of range".to_owned()
    } else if (rest.starts_with(['\'', '"']) && said.contains("token recognition"))
        || said.starts_with("invalid")
    {
        r"this text has an invalid escape; write \\ for a backslash, or use r'...'".to_owned()
    } else {
        format!("unexpected {:?}{}", tidy(token), advice(token))
    };
    Problem::new(source, &span, format!("syntax error: {cause}"))
}

fn advice(token: &str) -> &'static str {
    match token {
        "=" => "; write == to compare",
        "&" | "and" | "AND" => "; write && for \"and\"",
        "|" | "or" | "OR" => "; write || for \"or\"",
        "not" | "NOT" => "; write !(...) for \"not\"",
        _ => "",
    }
}

/// The byte at a line and a character, both from 1.
fn offset(source: &str, (line, column): (isize, isize)) -> usize {
    let from_zero = |position: isize| usize::try_from(position).unwrap_or(0).saturating_sub(1);
    let start: usize = source.split_inclusive('\n').take(from_zero(line)).map(str::len).sum();
    source[start..].char_indices().nth(from_zero(column)).map_or(source.len(), |(at, _)| start + at)
}
