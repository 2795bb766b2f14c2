//! A place in a manifest, which records what is wrong as it is read.

use std::cell::RefCell;

use berth_placement_api::{FieldError, FieldPath, Labels, limits};
use serde::Deserialize;
use serde_json::Value;
use smallvec::SmallVec;

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// As in Kubernetes, a null is the same as an absent field.
#[derive(Clone)]
pub(super) struct ManifestField<'a> {
    pub(super) value: &'a Value,
    path: SmallVec<[Step<'a>; 10]>,
    errors: &'a RefCell<Vec<FieldError>>,
}

impl<'a> ManifestField<'a> {
    pub(super) fn root(value: &'a Value, errors: &'a RefCell<Vec<FieldError>>) -> Self {
        Self { value, path: SmallVec::new(), errors }
    }

    fn child(&self, step: Step<'a>, value: &'a Value) -> Self {
        let mut path = SmallVec::from_slice(&self.path);
        path.push(step);
        Self { value, path, errors: self.errors }
    }

    pub(super) fn error(&self, message: impl Into<String>) -> FieldError {
        let path = self.path.iter().fold(FieldPath::default(), |path, step| match *step {
            Step::Key(key) => path.key(key),
            Step::Index(index) => path.index(index),
        });
        FieldError::new(path, message)
    }

    pub(super) fn report(&self, error: FieldError) {
        self.errors.borrow_mut().push(error);
    }

    pub(super) fn fail(&self, message: impl Into<String>) {
        self.report(self.error(message));
    }

    fn expect<T>(&self, what: &str, found: Option<T>) -> Option<T> {
        if found.is_none() {
            let instead = match self.value {
                Value::Null => return None,
                Value::String(_) => "a text".to_owned(),
                Value::Array(_) => "a list".to_owned(),
                Value::Object(_) => "a map".to_owned(),
                plain => plain.to_string(),
            };
            self.fail(format!("must be {what}, not {instead}"));
        }
        found
    }

    pub(super) fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub(super) fn get(&self, key: &'a str) -> Self {
        let value = self.expect("a map", self.value.as_object()).and_then(|map| map.get(key));
        self.child(Step::Key(key), value.unwrap_or(&Value::Null))
    }

    pub(super) fn at(&self, keys: &[&'a str]) -> Self {
        keys.iter().fold(self.clone(), |field, key| field.get(key))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> {
        let map = self.expect("a map", self.value.as_object()).into_iter().flatten();
        map.map(|(key, value)| (key.as_str(), self.child(Step::Key(key), value)))
    }

    pub(super) fn items(&self) -> impl Iterator<Item = Self> {
        let list = self.expect("a list", self.value.as_array()).into_iter().flatten();
        list.enumerate().map(|(index, value)| self.child(Step::Index(index), value))
    }

    pub(super) fn text(&self) -> Option<&'a str> {
        self.expect("a text in quotes", self.value.as_str()).filter(|text| !text.is_empty())
    }

    pub(super) fn required_text(&self) -> &'a str {
        if !self.is_set() || self.value == "" {
            self.fail("is required");
        }
        self.text().unwrap_or_default()
    }

    pub(super) fn flag(&self) -> bool {
        self.expect("true or false", self.value.as_bool()).unwrap_or(false)
    }

    /// A number of pods.
    pub(super) fn count(&self) -> Option<u32> {
        let whole = self.value.as_f64().filter(|number| number.fract() == 0.0);
        let number = self.expect("a whole number", whole)?;
        let count = u32::try_from(number as i64).ok().filter(|&count| count <= limits::REPLICAS);
        if count.is_none() {
            let (most, value) = (limits::REPLICAS, self.value);
            self.fail(format!("must be from 0 to the limit of {most}, not {value}"));
        }
        count
    }

    /// A value that lacks its quotes is kept, so that a selector finds the object and its fault.
    pub(super) fn labels(&self) -> Labels {
        let value = |field: Self| match (field.text(), field.value) {
            (None, Value::Bool(_) | Value::Number(_)) => field.value.to_string(),
            (text, _) => text.unwrap_or_default().to_owned(),
        };
        self.entries().map(|(key, field)| (key.to_owned(), value(field))).collect()
    }

    pub(super) fn parsed<T: Deserialize<'a>>(&self) -> Option<T> {
        let parsed = self.is_set().then(|| T::deserialize(self.value))?;
        parsed.map_err(|error| self.fail(error.to_string())).ok()
    }

    pub(super) fn one_of(&self, word: &str, valid: &[&str]) -> bool {
        let known = valid.contains(&word);
        if !known {
            let error = self.error(format!("{word:?} is not one of {}", valid.join(", ")));
            self.report(error.suggesting(word, valid.iter().copied()));
        }
        known
    }
}
