//! Errors and warnings, with their place.

mod quote;
mod render;

use berth_placement_api::FieldError;
use serde::Serialize;

use self::quote::SourceLine;
pub(crate) use self::quote::{Quoter, mentions_secret};
pub use self::render::Style;
use crate::text::clipped;

const LONGEST_NAME: usize = 512;
const LONGEST_MESSAGE: usize = 4096;

/// Whether a diagnostic stops the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The work goes on.
    Warning,
    /// The input is refused.
    Error,
}

/// One error or warning. It prints as [`Diagnostic::render`] does with [`Style::Plain`].
///
/// Its fields hold users' text as it is. Only printing escapes control characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether it stops the work.
    pub severity: Severity,
    /// The name of the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The column, in characters from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
    /// The object, as in `SyncTarget fra-1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    /// The field, as in `spec.tiers[1].selector`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The cause, and where it helps, the cure.
    pub message: String,
    /// The valid name that is nearest to what was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<String>,
    /// Lines to show under the message, such as an expression with a caret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
    #[serde(skip)]
    source_line: Option<SourceLine>,
}

impl Diagnostic {
    /// A message with no place.
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self {
            severity,
            file: None,
            line: None,
            column: None,
            object: None,
            field: None,
            message: message.into(),
            suggestion: None,
            excerpt: None,
            source_line: None,
        }
    }

    /// Makes it speak of this file.
    pub fn in_file(mut self, name: impl Into<String>) -> Self {
        self.file = Some(name.into());
        self
    }

    pub(crate) fn of_field(severity: Severity, object: Option<String>, error: &FieldError) -> Self {
        let has_field = !error.path.segments().is_empty();
        Self {
            object: object.map(|title| clipped(title.trim_end(), LONGEST_NAME)),
            field: has_field.then(|| clipped(&error.path.to_string(), LONGEST_NAME)),
            suggestion: error.suggestion.clone(),
            excerpt: error.excerpt.clone(),
            ..Self::new(severity, clipped(&error.message, LONGEST_MESSAGE))
        }
    }
}
