//! Counts the steps of one evaluation.

use std::cell::Cell;

use cel_interpreter::ExecutionError;
use cel_interpreter::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString};
use cel_interpreter::common::value::Val;

use crate::limits;

const BYTES_PER_STEP: usize = 16;
/// Values are copied and compared by recursion, and a chain of loops can nest them without end.
const DEEPEST_VALUE: usize = 2 * limits::NESTING;

thread_local! {
    /// The steps that are left, or none once they have run out.
    /// The library's functions are plain `fn`s, which can reach no other state.
    static LEFT: Cell<Option<u64>> = const { Cell::new(None) };
    /// The steps of all evaluations on this thread.
    static SPENT: Cell<u64> = const { Cell::new(0) };
}

/// The result of `work`, and the steps that the evaluations in it took.
pub(crate) fn counted<T>(work: impl FnOnce() -> T) -> (T, u64) {
    let before = SPENT.get();
    (work(), SPENT.get().wrapping_sub(before))
}

/// The result of `work`, unless it ran out of steps.
pub(super) fn metered<T>(work: impl FnOnce() -> T) -> Option<T> {
    // A caller's `Usage` may evaluate another expression in the middle of this one.
    let outer = LEFT.replace(Some(limits::STEPS));
    let result = work();
    let left = LEFT.replace(outer);
    SPENT.set(SPENT.get().wrapping_add(limits::STEPS - left.unwrap_or(0)));
    left.map(|_| result)
}

pub(super) fn pay(steps: u64) -> Result<(), ExecutionError> {
    let left = LEFT.get().and_then(|left| left.checked_sub(steps));
    LEFT.set(left);
    left.map(drop).ok_or_else(|| ExecutionError::InternalError(String::new()))
}

/// Pays for the size of a value, and returns it.
pub(super) fn pay_for(value: &dyn Val) -> Result<u64, ExecutionError> {
    // Measuring is work too, so it must not go on after the steps have run out.
    pay(0)?;
    let steps = size(value, DEEPEST_VALUE);
    pay(steps).map(|()| steps)
}

pub(crate) fn text_steps(bytes: usize) -> u64 {
    (bytes / BYTES_PER_STEP) as u64
}

fn size(value: &dyn Val, levels: usize) -> u64 {
    let Some(levels) = levels.checked_sub(1) else { return u64::MAX };
    let inside = if let Some(text) = value.downcast_ref::<CelString>() {
        text_steps(text.len())
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| size(item.as_ref(), levels)).fold(0, u64::saturating_add)
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        let parts = map.inner().iter().flat_map(|(key, value)| [key.inner(), value.as_ref()]);
        parts.map(|part| size(part, levels)).fold(0, u64::saturating_add)
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.option().map_or(0, |inner| size(inner, levels))
    } else {
        value.downcast_ref::<CelBytes>().map_or(0, |bytes| text_steps(bytes.len()))
    };
    inside.saturating_add(1)
}
