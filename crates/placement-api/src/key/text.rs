//! The text of a workspace path.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::ROOT;

/// It behaves as its `str`. `root` is `None`: on a plain hub it is in every key, and all threads
/// would contend for the one count of its references.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Text(Option<Arc<str>>);

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self((text != ROOT).then(|| text.into()))
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.0.as_deref().unwrap_or(ROOT)
    }
}

impl Ord for Text {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (None, None) => Ordering::Equal,
            _ => (**self).cmp(other),
        }
    }
}

impl PartialOrd for Text {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn root_sorts_as_its_text() {
        let mut texts = ["zoo", "root:a", "root", "roo", "a"].map(Text::from);
        texts.sort();
        assert_eq!(texts.each_ref().map(|it| &**it), ["a", "roo", "root", "root:a", "zoo"]);
    }
}
