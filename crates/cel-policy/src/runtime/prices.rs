//! What the functions pay in advance whose work or result can outgrow their arguments.

use std::collections::HashSet;

use cel_interpreter::common::functions::Function;
use cel_interpreter::common::types::{CelInt, CelList, CelMap, DYN_TYPE};
use cel_interpreter::common::value::Val;
use cel_interpreter::{Env, ExecutionError};

use super::convert::{boolean, key_text};
use super::library::{Declared, Outcome, cast, function, text};
use super::meter::{self, text_steps};

/// The functions, the name of their price, how many of their arguments it takes, and the price.
const PRICES: [(&[&str], &str, usize, Function); 7] = [
    (&["replace"], "@replace", 3, |args| {
        let found = text(&*args[0])?.matches(text(&*args[1])?).count();
        paid(text_steps(found.saturating_mul(text(&*args[2])?.len() + 1)))
    }),
    (&["split"], "@split", 2, |args| {
        paid(text(&*args[0])?.matches(text(&*args[1])?).count() as u64)
    }),
    (&["join"], "@join", 2, |args| {
        let items = cast::<CelList>(&*args[0])?.inner().len();
        paid(text_steps(items.saturating_mul(text(&*args[1])?.len())))
    }),
    (&["indexOf", "lastIndexOf"], "@search", 2, |args| {
        // Each place is tried in turn, on a copy with four bytes to the character.
        let at_each_place = 4 + text(&*args[1])?.len() / 16;
        paid(text_steps(text(&*args[0])?.len().saturating_mul(at_each_place)))
    }),
    (&["distinct"], "@distinct", 1, |args| {
        // Each item is compared with all before it, which is far quicker than a step.
        let items = cast::<CelList>(&*args[0])?.inner().len() as u64;
        paid(meter::pay_for(&*args[0])?.saturating_mul(items) / 16)
    }),
    (&["format"], "@format", 2, |args| {
        const LONGEST_NUMBER: usize = 416;
        let outcome = paid(meter::pay_for(&*args[1])? * text_steps(LONGEST_NUMBER))?;
        if has_lookalike_keys(&*args[1]) {
            return Err(ExecutionError::function_error("format", "two keys of a map print alike"));
        }
        Ok(outcome)
    }),
    (&["lists.range"], "@range", 1, |args| {
        paid(u64::try_from(**cast::<CelInt>(&*args[0])?).unwrap_or(0))
    }),
];

/// The function that pays for this call, and how many of the arguments it takes.
pub(crate) fn price_of(function: &str, arguments: usize) -> Option<(&'static str, usize)> {
    let (_, price, arity, _) = PRICES.iter().find(|(names, ..)| names.contains(&function))?;
    (*arity <= arguments).then_some((price, *arity))
}

pub(super) fn declare(env: &mut Env) -> Declared {
    PRICES
        .into_iter()
        .try_for_each(|(_, name, arity, price)| function(env, name, &[DYN_TYPE; 3][..arity], price))
}

fn paid<'b, 'v>(steps: u64) -> Outcome<'b, 'v> {
    meter::pay(steps).map(|()| boolean(true))
}

/// `format` sorts a map by its printed keys, so `1` and `'1'` would come in any order.
fn has_lookalike_keys(value: &dyn Val) -> bool {
    if let Some(list) = value.downcast_ref::<CelList>() {
        return list.inner().iter().any(|item| has_lookalike_keys(item.as_ref()));
    }
    value.downcast_ref::<CelMap>().is_some_and(|map| {
        let mut seen = HashSet::new();
        (map.inner().iter())
            .any(|(key, value)| !seen.insert(key_text(key.inner())) || has_lookalike_keys(&**value))
    })
}
