//! Places inside an object, and what is wrong there.

use std::fmt;

/// One step of a [`FieldPath`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// A field of an object, or a key of a map.
    Key(String),
    /// An item of a list, from 0.
    Index(usize),
}

/// A place inside an object, such as `spec.tiers[1].selector`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(Vec<Segment>);

impl FieldPath {
    /// The path of these fields, separated by dots. The empty text is the object itself.
    pub fn of(dotted: &str) -> Self {
        dotted.split('.').filter(|key| !key.is_empty()).fold(Self::default(), Self::key)
    }

    /// This path, continued by a field or a map key.
    pub fn key(mut self, key: &str) -> Self {
        self.0.push(Segment::Key(key.to_owned()));
        self
    }

    /// This path, continued by a list index.
    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Segment::Index(index));
        self
    }

    /// This path, continued by another.
    pub fn join(mut self, rest: &Self) -> Self {
        self.0.extend_from_slice(&rest.0);
        self
    }

    /// The steps, outermost first.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }
}

impl FromIterator<Segment> for FieldPath {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |key: &str| {
            !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Key(key) if !plain(key) => write!(f, "[{key:?}]")?,
                Segment::Key(key) if position == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}

/// What is wrong with one field of an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[non_exhaustive]
pub struct FieldError {
    /// The field.
    pub path: FieldPath,
    /// The cause, and where it helps, the cure.
    pub message: String,
    /// The valid name that is nearest to what was written.
    pub suggestion: Option<String>,
    /// Lines to show under the message as they are, such as an expression with a caret.
    pub excerpt: Option<String>,
}

impl FieldError {
    /// An error with no suggestion and no excerpt.
    pub fn new(path: FieldPath, message: impl Into<String>) -> Self {
        Self { path, message: message.into(), suggestion: None, excerpt: None }
    }

    /// Suggests the one of `valid` that is nearest to `written`, if any is near.
    pub fn suggesting<'a>(
        mut self,
        written: &str,
        valid: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        self.suggestion = nearest(written, valid).map(str::to_owned);
        self
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.0.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)?;
        match &self.suggestion {
            Some(name) => write!(f, " (did you mean {name:?}?)"),
            None => Ok(()),
        }
    }
}

/// The one of `valid` that `written` most likely was meant to be, if any is near.
pub fn nearest<'a>(written: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // No name is longer, and the distance is quadratic.
    const LONGEST_NAME: usize = 320;
    if written.len() > LONGEST_NAME {
        return None;
    }
    let written = written.to_lowercase();
    valid
        .into_iter()
        .filter(|name| name.len() <= LONGEST_NAME)
        .filter_map(|name| {
            let lower = name.to_lowercase();
            let distance = strsim::osa_distance(&written, &lower);
            let part = written.len().min(lower.len()) >= 3
                && (lower.contains(&written) || written.contains(&lower));
            (part || distance <= written.len().max(lower.len()).div_ceil(3))
                .then_some((distance, name))
        })
        .min()
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_quotes_keys_that_are_no_plain_words() {
        let path = FieldPath::of("spec.cells").index(0).key("capacity").key("nvidia.com/gpu");
        assert_eq!(path.to_string(), r#"spec.cells[0].capacity["nvidia.com/gpu"]"#);
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        let valid = ["BestFit", "Binpack", "Spread"];
        assert_eq!(nearest("Binpak", valid), Some("Binpack"));
        assert_eq!(nearest("SPREAD", valid), Some("Spread"));
        assert_eq!(nearest("best", valid), Some("BestFit"));
        assert_eq!(nearest("Random", valid), None);
    }
}
