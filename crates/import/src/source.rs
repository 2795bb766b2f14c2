//! Reads an object field by field, and remembers what was read, so that nothing is lost silently.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::ptr;
use std::str::FromStr;

use berth_placement_api::names::misspelt_resource;
use berth_placement_api::{
    FieldPath, Manifest, Quantity, ResourceList, Segment, Timestamp, nearest,
};
use serde_json::Value;

use crate::{Loss, Note};

/// One object of a peer.
pub(crate) struct Source<'a> {
    input: usize,
    pub(crate) manifest: &'a Manifest,
    /// By the address of each value that was looked at.
    seen: RefCell<HashMap<*const Value, Seen>>,
    notes: RefCell<Vec<Note>>,
    is_invalid: Cell<bool>,
    /// Whether an unknown field of its spec may be a restriction.
    is_policy: Cell<bool>,
}

enum Seen {
    /// It is dealt with, with all below it.
    Whole,
    /// A list, or a map in which these keys were looked up.
    Parts(BTreeSet<&'static str>),
}

impl<'a> Source<'a> {
    pub(crate) fn new(input: usize, manifest: &'a Manifest) -> Self {
        let (seen, notes, is_invalid, is_policy) = Default::default();
        Self { input, manifest, seen, notes, is_invalid, is_policy }
    }

    pub(crate) fn is(&self, group: &str, kind: &str) -> bool {
        self.manifest.id().group == group && self.manifest.id().kind == kind
    }

    pub(crate) fn name(&self) -> &'a str {
        &self.manifest.id().name
    }

    pub(crate) fn namespace(&self) -> &'a str {
        &self.manifest.id().namespace
    }

    pub(crate) fn is_invalid(&self) -> bool {
        self.is_invalid.get()
    }

    /// Makes every unknown field of its spec [`Loss::Unfaithful`].
    pub(crate) fn require_known_spec(&self) {
        self.is_policy.set(true);
    }

    pub(crate) fn root(&self) -> SourceField<'_> {
        SourceField { source: self, value: self.manifest.object(), path: FieldPath::default() }
    }

    /// The notes, with one for each field that nothing has read.
    pub(crate) fn finish(self) -> Vec<Note> {
        let root = self.root();
        if self.seen.borrow().is_empty() {
            root.dropped("berth does not import this kind");
        }
        root.get("apiVersion").take();
        root.get("kind").take();
        root.note_unread();
        self.notes.into_inner()
    }
}

/// A place in a source. It may hold nothing.
#[derive(Clone)]
pub(crate) struct SourceField<'a> {
    source: &'a Source<'a>,
    value: &'a Value,
    path: FieldPath,
}

impl<'a> SourceField<'a> {
    pub(crate) fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// Its value, which the caller must still deal with.
    pub(crate) fn peek(&self) -> &'a Value {
        self.value
    }

    /// Its value, which the caller carries over.
    pub(crate) fn take(&self) -> &'a Value {
        self.source.seen.borrow_mut().insert(ptr::from_ref(self.value), Seen::Whole);
        self.value
    }

    fn enter(&self, key: Option<&'static str>) {
        let mut seen = self.source.seen.borrow_mut();
        let seen = seen.entry(ptr::from_ref(self.value)).or_insert(Seen::Parts(BTreeSet::new()));
        if let Seen::Parts(keys) = seen {
            keys.extend(key);
        }
    }

    fn at(&self, value: &'a Value, path: FieldPath) -> Self {
        Self { source: self.source, value, path }
    }

    fn typed<T>(&self, what: &str, read: impl FnOnce(&'a Value) -> Option<T>) -> Option<T> {
        let found = read(self.value);
        if found.is_none() && self.is_set() {
            self.invalid(format!("must be {what}"));
        }
        found
    }

    pub(crate) fn get(&self, key: &'static str) -> Self {
        self.enter(Some(key));
        self.typed("a map", Value::as_object);
        self.at(&self.value[key], self.path.clone().key(key))
    }

    pub(crate) fn entries(&self) -> Vec<(&'a str, Self)> {
        self.enter(None);
        let entries = self.typed("a map", Value::as_object).into_iter().flatten();
        entries.map(|(key, it)| (key.as_str(), self.at(it, self.path.clone().key(key)))).collect()
    }

    pub(crate) fn items(&self) -> Vec<Self> {
        self.enter(None);
        let items = self.typed("a list", Value::as_array).into_iter().flatten().enumerate();
        items.map(|(index, it)| self.at(it, self.path.clone().index(index))).collect()
    }

    /// As in Go, an empty text is one that is not set.
    pub(crate) fn text(&self) -> Option<&'a str> {
        self.take();
        self.typed("a text; put it in quotes", Value::as_str).filter(|it| !it.is_empty())
    }

    pub(crate) fn required(&self) -> &'a str {
        if self.value.as_str().map_or(!self.is_set(), str::is_empty) {
            self.invalid("is required");
        }
        self.text().unwrap_or_default()
    }

    pub(crate) fn texts(&self) -> Vec<&'a str> {
        self.items().iter().map(|it| it.text().unwrap_or_default()).collect()
    }

    /// One of `words`, if it is set.
    pub(crate) fn word(&self, words: &[&str]) -> Option<&'a str> {
        let word = self.text()?;
        if !words.contains(&word) {
            self.invalid(format!("must be one of {}", words.join(", ")));
            return None;
        }
        Some(word)
    }

    pub(crate) fn number(&self) -> Option<i64> {
        self.take();
        self.typed(&self.unquoted::<i64>("a whole number"), Value::as_i64)
    }

    pub(crate) fn flag(&self) -> Option<bool> {
        self.take();
        self.typed(&self.unquoted::<bool>("true or false"), Value::as_bool)
    }

    /// What it must be, with the cure if only its quotes are wrong.
    fn unquoted<T: FromStr>(&self, what: &str) -> String {
        let would_fit = self.value.as_str().is_some_and(|text| text.parse::<T>().is_ok());
        format!("{what}{}", if would_fit { "; remove the quotes" } else { "" })
    }

    pub(crate) fn time(&self) -> Option<&'a str> {
        self.take();
        let is_time = |text: &&str| text.parse::<Timestamp>().is_ok();
        self.typed("a time such as 2026-01-01T00:00:00Z", |it| it.as_str().filter(is_time))
    }

    pub(crate) fn resources(&self) -> ResourceList {
        let read = |(name, amount): (&str, Self)| {
            if let Some(meant) = misspelt_resource(name) {
                amount.dropped(format!("berth takes this name for a misspelling of {meant}"));
                return None;
            }
            amount.take();
            let parse = |it: &Value| serde_json::from_value::<Quantity>(it.clone()).ok();
            Some((name.to_owned(), amount.typed("a quantity such as 500m or 4Gi", parse)?))
        };
        self.entries().into_iter().filter_map(read).collect()
    }

    /// Says something of it, whether or not it is set, and leaves its parts to be read.
    pub(crate) fn note(&self, loss: Loss, message: impl Into<String>) {
        self.source.is_invalid.update(|was| was || loss == Loss::Invalid);
        let (input, field) = (self.source.input, self.path.clone());
        self.source.notes.borrow_mut().push(Note { input, field, loss, message: message.into() });
    }

    pub(crate) fn changed(&self, message: impl Into<String>) {
        self.note(Loss::Changed, message);
    }

    pub(crate) fn invalid(&self, message: impl Into<String>) {
        self.take();
        self.note(Loss::Invalid, message);
    }

    /// Leaves it out with all its parts, and says so if it is set.
    pub(crate) fn dropped(&self, message: impl Into<String>) {
        if !self.take().is_null() {
            self.note(Loss::Dropped, message);
        }
    }

    /// Leaves out what changes the result, and says so if it is set.
    pub(crate) fn unfaithful(&self, message: impl Into<String>) {
        let value = self.take();
        if !value.is_null() && !value.as_array().is_some_and(Vec::is_empty) {
            self.note(Loss::Unfaithful, message);
        }
    }

    pub(crate) fn drop_each(&self, keys: &[&'static str], message: &str) {
        keys.iter().for_each(|key| self.get(key).dropped(message));
    }

    fn note_unread(&self) {
        let known = match self.source.seen.borrow().get(&ptr::from_ref(self.value)) {
            Some(Seen::Whole) => return,
            Some(Seen::Parts(keys)) => keys.clone(),
            None => BTreeSet::new(),
        };
        let parts: Vec<(&str, Self)> = match self.value {
            Value::Object(_) => self.entries(),
            Value::Array(_) => self.items().into_iter().map(|it| ("", it)).collect(),
            _ => Vec::new(),
        };
        for (key, part) in parts.into_iter().filter(|(_, part)| part.is_set()) {
            if self.source.seen.borrow().contains_key(&ptr::from_ref(part.value)) {
                part.note_unread();
                continue;
            }
            let hint = nearest(key, known.iter().copied().filter(|it| *it != key));
            let hint = hint.map(|name| format!("; did you mean {name:?}?")).unwrap_or_default();
            let top = part.path.segments().first();
            let is_record =
                matches!(top, Some(Segment::Key(key)) if key == "metadata" || key == "status");
            if self.source.is_policy.get() && !is_record {
                let cause = "berth does not know this field, and it may be a restriction";
                part.note(Loss::Unfaithful, format!("{cause}{hint}"));
            } else {
                part.note(Loss::Unknown, format!("berth does not know this field{hint}"));
            }
        }
    }
}
