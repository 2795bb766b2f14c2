//! Why a field could not be read, in users' words.

use std::fmt::Display;

use serde::de::{self, Expected, Unexpected};

use crate::syntax::{Cursor, View};
use crate::text::clipped;

const LONGEST_VALUE: usize = 80;

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("a field was left out, so its struct must be read again")]
    Retry,
    #[error("the fault is noted")]
    Reported,
    #[error("{0} is required")]
    Missing(&'static str),
    /// The value is not of the kind that is described.
    #[error("must be {0}")]
    Expected(Box<str>),
    #[error("{0}")]
    Other(Box<str>),
}

impl Problem {
    pub(super) fn expected(what: &str) -> Self {
        Self::Expected(what.into())
    }
}

impl de::Error for Problem {
    fn custom<T: Display>(message: T) -> Self {
        Self::Other(message.to_string().into())
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        match expected.to_string().as_str() {
            "IntOrString" => Self::expected("a whole number or a percentage"),
            words => Self::expected(words),
        }
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Missing(field)
    }
}

/// A value, as it is named after "must be a list, not".
pub(crate) fn describe(node: Cursor<'_>) -> String {
    let written = || clipped(node.written(), LONGEST_VALUE);
    match node.view() {
        View::Null => "empty".to_owned(),
        View::Bool(_) => format!("the boolean {}", written()),
        View::Int(_) | View::Decimal(_) => format!("the number {}", written()),
        // It may be a whole manifest, and so a Secret.
        View::Text(text) if text.contains('\n') => "a block of text".to_owned(),
        View::Text(text) => format!("the text {:?}", clipped(text, LONGEST_VALUE)),
        View::List => "a list".to_owned(),
        View::Map => "a map".to_owned(),
    }
}

pub(super) fn not_one_of(node: Cursor<'_>, words: &[&str]) -> String {
    let written = node.as_str().unwrap_or(node.written());
    format!("{:?} is not one of {}", clipped(written, LONGEST_VALUE), words.join(", "))
}
