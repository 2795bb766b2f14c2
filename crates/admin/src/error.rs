//! Why a command fails.

use berth_placement_api::FieldError;

/// Why a command failed. The texts hold a server's words as they are: escape them for a terminal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no client for the hub, or for one of its workspaces.
    #[error(transparent)]
    Hub(#[from] berth_hub::Error),
    /// A server gave no answer.
    #[error("cannot {action}: {cause}")]
    Unreachable {
        /// What was tried.
        action: String,
        /// What went wrong.
        cause: String,
    },
    /// A server said no.
    #[error("cannot {action}: {message}")]
    Refused {
        /// What was tried.
        action: String,
        /// The HTTP status.
        code: u16,
        /// The server's words.
        message: String,
    },
    /// The hub, or this workspace of it, does not serve a kind.
    #[error("{place} does not serve {kind}: {cure}")]
    NotServed {
        /// The hub or the workspace.
        place: String,
        /// The kind.
        kind: &'static str,
        /// What to do.
        cure: &'static str,
    },
    /// What was asked for makes no sense, or would do harm. The text says what to do.
    #[error("{0}")]
    Declined(String),
    /// Some of the given objects cannot be stored. Nothing was written.
    #[error("{}", .0.iter().map(|it| it.error.to_string()).collect::<Vec<_>>().join("; "))]
    Input(Vec<Problem>),
    /// All was written, and what should follow from it did not, or not in time.
    #[error("{0}")]
    Unfinished(String),
    /// Several calls failed.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))]
    Several(Vec<Error>),
}

/// Something to say about one of the given objects.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Problem {
    /// The index of the object.
    pub input: usize,
    /// The field and the cause.
    pub error: FieldError,
}

impl Problem {
    pub(crate) fn new(input: usize, field: &str, message: impl Into<String>) -> Self {
        Self { input, error: FieldError::new(berth_placement_api::FieldPath::of(field), message) }
    }
}

impl Error {
    pub(crate) fn has_code(&self, wanted: u16) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted)
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        self.has_code(403)
    }

    /// Whether the same call may well succeed in a moment.
    pub(crate) fn is_passing(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Refused { code: 429 | 500.., .. })
    }

    /// Fails if there are any errors.
    pub(crate) fn of_all(mut errors: Vec<Self>) -> Result<(), Self> {
        match errors.len() {
            0 => Ok(()),
            1 => Err(errors.remove(0)),
            _ => Err(Self::Several(errors)),
        }
    }
}

/// Takes a kind that is not served for one that has no objects.
pub(crate) fn or_unserved<T: Default>(result: Result<T, Error>) -> Result<T, Error> {
    match result {
        Err(Error::NotServed { .. }) => Ok(T::default()),
        other => other,
    }
}

/// Gives `None` for what the user may not do.
pub(crate) fn if_allowed<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_forbidden() => Ok(None),
        other => other.map(Some),
    }
}
