//! What can be told to be wrong from one object alone.

mod kubernetes;
mod others;
mod placement;

use std::fmt::Display;
use std::ops::RangeInclusive;

pub(crate) use self::kubernetes::{is_dns_label, is_label};
use crate::{FieldError, Object, Segment};

pub(crate) fn object(object: &Object) -> Vec<FieldError> {
    let mut check = Check::default();
    if let Some((kind, metadata)) = object.header() {
        check.at("metadata", |check| kubernetes::metadata(check, kind, metadata));
    }
    match object {
        Object::SyncTarget(target) => others::target(&mut check, target),
        Object::WorkloadPlacement(it) => check.at("spec", |c| placement::spec(c, &it.spec)),
        Object::PlacementDecision(it) => check.at("spec", |c| others::decision(c, &it.spec)),
        Object::PlacementPolicy(it) => check.at("spec", |c| others::policy(c, &it.spec)),
        Object::PlacementQuota(it) => check.at("spec", |c| others::quota(c, &it.spec)),
        Object::WorkloadKind(it) => check.at("spec", |c| others::workload_kind(c, &it.spec)),
        Object::Malformed(malformed) => return malformed.errors.clone(),
        Object::PlacementPriorityClass(_)
        | Object::Workload(_)
        | Object::Workspace(_)
        | Object::Manifest(_) => {}
    }
    check.errors.into_iter().map(Found::into_error).collect()
}

/// Collects errors. Paths are built only for errors, on the way out, so valid objects cost little.
#[derive(Default)]
struct Check {
    errors: Vec<Found>,
}

struct Found {
    innermost_first: Vec<Segment>,
    error: FieldError,
}

impl Found {
    fn into_error(self) -> FieldError {
        let outer: crate::FieldPath = self.innermost_first.into_iter().rev().collect();
        FieldError { path: outer.join(&self.error.path), ..self.error }
    }
}

impl Check {
    fn within(&mut self, segment: impl Fn() -> Segment, body: impl FnOnce(&mut Self)) {
        let before = self.errors.len();
        body(self);
        for found in &mut self.errors[before..] {
            found.innermost_first.push(segment());
        }
    }

    fn at(&mut self, key: &str, body: impl FnOnce(&mut Self)) {
        self.within(|| Segment::Key(key.to_owned()), body);
    }

    fn some<T>(&mut self, key: &str, value: Option<T>, body: impl FnOnce(&mut Self, T)) {
        if let Some(value) = value {
            self.at(key, |check| body(check, value));
        }
    }

    fn each<'a, T>(&mut self, key: &str, items: &'a [T], mut body: impl FnMut(&mut Self, &'a T)) {
        self.at(key, |check| {
            for (index, item) in items.iter().enumerate() {
                check.within(|| Segment::Index(index), |check| body(check, item));
            }
        });
    }

    fn push(&mut self, error: FieldError) {
        self.errors.push(Found { innermost_first: Vec::new(), error });
    }

    /// Reports the field `key`, or with an empty key the present place.
    fn fail(&mut self, key: &str, message: impl Into<String>) {
        self.push(FieldError::new(crate::FieldPath::of(key), message));
    }

    fn required(&mut self, key: &str, text: &str) {
        if text.is_empty() {
            self.fail(key, "is required");
        }
    }

    fn one_of(&mut self, key: &str, text: &str, valid: &[&str]) {
        if !valid.contains(&text) {
            let message = format!("{text:?} is not one of {}", valid.join(", "));
            let error = FieldError::new(crate::FieldPath::of(key), message);
            self.push(error.suggesting(text, valid.iter().copied()));
        }
    }

    fn range<N: Into<i64>>(&mut self, key: &str, value: Option<N>, range: RangeInclusive<i64>) {
        match (value.map(Into::into), range.into_inner()) {
            (Some(value), (least, i64::MAX)) if value < least => {
                self.fail(key, format!("must be at least {least}, not {value}"));
            }
            (Some(value), (least, most)) if value < least || value > most => {
                self.fail(key, format!("must be from {least} to the limit of {most}, not {value}"));
            }
            _ => {}
        }
    }

    fn at_most<T>(&mut self, key: &str, items: &[T], most: usize) {
        if items.len() > most {
            self.fail(key, format!("has {} entries, and the limit is {most}", items.len()));
        }
    }

    /// Reports each item of the list `key` that has the identity of an earlier one.
    fn distinct<'a, T, I: Ord + Display>(
        &mut self,
        key: &str,
        items: &'a [T],
        identity: impl Fn(&'a T) -> I,
    ) {
        if items.len() < 2 {
            return;
        }
        let mut seen = std::collections::BTreeSet::new();
        self.each(key, items, |check, item| {
            if let Some(repeated) = seen.replace(identity(item)) {
                check.fail("", format!("{:?} is listed twice", repeated.to_string()));
            }
        });
    }
}
