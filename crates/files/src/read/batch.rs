//! What was found in a stretch of input.

use berth_placement_api::Input;

use crate::loaded::Origin;
use crate::{Diagnostic, ERROR_LIMIT};

/// A file of data may have millions of values that are no objects. The first few make the point.
const MOST_STRAYS: usize = 100;

#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) inputs: Vec<Input>,
    /// One for each input.
    pub(crate) origins: Vec<Origin>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The errors for what is no object, which count unless the whole file is skipped.
    pub(crate) strays: Vec<Diagnostic>,
    /// How many objects and Lists there were, faulty ones included.
    pub(crate) objects: usize,
    /// What its aliases took of their limit.
    pub(crate) expansion: usize,
}

impl Batch {
    pub(crate) fn is_full(&self) -> bool {
        self.diagnostics.len() > ERROR_LIMIT
    }

    pub(crate) fn wants_strays(&self) -> bool {
        self.strays.len() < MOST_STRAYS
    }

    pub(super) fn append(&mut self, next: Self) {
        join(&mut self.inputs, next.inputs);
        join(&mut self.origins, next.origins);
        // How far other threads got past the limit differs from run to run.
        if !self.is_full() {
            join(&mut self.diagnostics, next.diagnostics);
            self.strays.extend(next.strays);
            self.strays.truncate(MOST_STRAYS);
        }
        self.objects += next.objects;
        self.expansion += next.expansion;
    }
}

fn join<T>(first: &mut Vec<T>, second: Vec<T>) {
    if first.is_empty() {
        *first = second;
    } else {
        first.extend(second);
    }
}
