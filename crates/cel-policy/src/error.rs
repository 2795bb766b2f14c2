//! What goes wrong when an expression is compiled, and when it is evaluated.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use berth_placement_api::terminal::is_harmful;
use berth_placement_api::{FieldError, FieldPath};

use crate::limits;

/// Bytes of the source text.
pub(crate) type Span = Range<usize>;

/// Everything that is wrong with an expression.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct CompileError(Arc<[Problem]>);

impl CompileError {
    pub(crate) fn new(mut problems: Vec<Problem>) -> Self {
        problems.sort_by_key(|problem| (problem.line, problem.column));
        Self(problems.into())
    }

    /// The problems, in the order of the text. There is at least one.
    pub fn problems(&self) -> &[Problem] {
        &self.0
    }

    /// The problems as errors of the field that holds the expression, each after these words.
    pub fn at(&self, field: &FieldPath, prefix: &str) -> Vec<FieldError> {
        let errors = self.0.iter().map(|problem| {
            let mut error = FieldError::new(field.clone(), format!("{prefix}{}", problem.message));
            error.suggestion.clone_from(&problem.suggestion);
            error.excerpt = Some(problem.excerpt.clone());
            error
        });
        errors.collect()
    }
}

impl From<Problem> for CompileError {
    fn from(problem: Problem) -> Self {
        Self::new(vec![problem])
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, problem) in self.0.iter().enumerate() {
            let gap = if position == 0 { "" } else { "\n" };
            write!(f, "{gap}{problem}\n{}", problem.excerpt)?;
        }
        Ok(())
    }
}

/// One mistake in an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// The cause, and where it helps, the cure.
    pub message: String,
    /// The valid name that is nearest to what was written.
    pub suggestion: Option<String>,
    /// The line of the expression, from 1.
    pub line: usize,
    /// The character in that line, from 1.
    pub column: usize,
    /// That line, or the near part of a long one, and under it a line with carets.
    pub excerpt: String,
}

impl Problem {
    pub(crate) fn new(source: &str, span: &Span, message: impl Into<String>) -> Self {
        const CONTEXT: usize = 60;
        let (before, after) = source.split_at(source.floor_char_boundary(span.start));
        let left = before.rsplit('\n').next().unwrap_or_default();
        let right = after.lines().next().unwrap_or_default();
        let column = left.chars().count();

        let hidden = column.saturating_sub(CONTEXT);
        let mut shown = String::from(if hidden > 0 { "..." } else { "" });
        shown.extend(left.chars().skip(hidden).map(printable));
        let indent = " ".repeat(shown.chars().count());
        shown.extend(right.chars().take(CONTEXT).map(printable));
        if right.chars().nth(CONTEXT).is_some() {
            shown.push_str("...");
        }
        let marked = right.char_indices().take(CONTEXT).filter(|&(at, _)| at < span.len()).count();
        Self {
            message: message.into(),
            suggestion: None,
            line: before.matches('\n').count() + 1,
            column: column + 1,
            excerpt: format!("{shown}\n{indent}{}", "^".repeat(marked.max(1))),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)?;
        match &self.suggestion {
            Some(name) => write!(f, " (did you mean {name:?}?)"),
            None => Ok(()),
        }
    }
}

/// Why an expression has no result for one target and placement.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EvalError {
    /// It took more than [`limits::STEPS`].
    #[error("the expression is over the cost limit of {} steps", limits::STEPS)]
    TooCostly,
    /// It read a key or a field that is not there. The text names it.
    #[error("{0}")]
    Missing(String),
    /// Anything else, such as a division by zero. The text says what.
    #[error("{0}")]
    Failed(String),
}

/// One character for one, so that carets stay in line and terminals take no orders.
fn printable(c: char) -> char {
    match c {
        '\t' | '\r' | '\n' => ' ',
        _ if is_harmful(c) => '\u{fffd}',
        _ => c,
    }
}

/// A text that may hold a user's words, made short and safe to print.
pub(crate) fn tidy(text: &str) -> String {
    const LONGEST: usize = 200;
    let cut = if text.chars().nth(LONGEST).is_some() { "..." } else { "" };
    text.chars().take(LONGEST).map(printable).chain(cut.chars()).collect()
}
