//! The functions that only lowered expressions call. No user can write their names.

use std::collections::HashMap;

use cel_interpreter::common::types::{
    CelInt, CelList, CelMap, CelMapKey, CelOptional, DYN_TYPE as DYN, INT_TYPE as INT,
    LIST_TYPE as LIST, STRING_TYPE as STRING,
};
use cel_interpreter::common::value::{CowVal, Val};
use cel_interpreter::{Env, ExecutionError};

use super::convert::{boolean, sorted};
use super::library::{Args, Declared, Outcome, cast, function, text, unexpected};
use super::{Pattern, meter};

/// `(value)`: pays for its size, and gives it back.
pub(crate) const PAY: &str = "@pay";
/// `(range, steps)`: pays the steps for each item, and gives the items or the sorted keys.
pub(crate) const ITEMS: &str = "@items";
/// `(range, steps)`: the same, but gives `[index, item]` or `[key, value]`.
pub(crate) const PAIRS: &str = "@pairs";
/// `(pairs)`: the map of them.
pub(crate) const TO_MAP: &str = "@toMap";
/// `(object, name, absent)`: a field, or what it reads as when it is not set.
pub(crate) const FIELD_OR: &str = "@fieldOr";
/// `(value)`: gives it back, unless it is a map.
pub(crate) const ADDEND: &str = "@addend";
/// `(labels, key)`: the optional value.
pub(crate) const LABEL: &str = "@label";
/// `(value)`: true for the target, and otherwise an error.
pub(crate) const IS_TARGET: &str = "@isTarget";
/// `(workspace, ancestor)`
pub(crate) const UNDER: &str = "@under";
/// `(text, pattern)`
pub(crate) const MATCHES: &str = "@matches";

pub(super) fn declare(env: &mut Env) -> Declared {
    function(env, PAY, &[DYN], |mut args| meter::pay_for(&*args[0]).map(|_| args.swap_remove(0)))?;
    function(env, ITEMS, &[DYN, INT], items)?;
    function(env, PAIRS, &[DYN, INT], pairs)?;
    function(env, TO_MAP, &[LIST], to_map)?;
    function(env, FIELD_OR, &[DYN, STRING, DYN], field_or)?;
    function(env, ADDEND, &[DYN], |mut args| match args[0].downcast_ref::<CelMap>() {
        Some(_) => Err(ExecutionError::function_error("+", "a map cannot be added")),
        None => Ok(args.swap_remove(0)),
    })?;
    function(env, LABEL, &[DYN, DYN], |args| {
        text(&*args[1])?;
        let found = CelOptional::from(entry(&*args[0], &*args[1])?.map(CowVal::into_owned));
        meter::pay_for(&found).map(|_| CowVal::owned(found))
    })?;
    function(env, IS_TARGET, &[DYN], |args| {
        let kind = cast::<CelMap>(&*args[0])?.inner().get(&CelMapKey::from("kind"));
        let is_target = kind.is_some_and(|kind| text(kind.as_ref()) == Ok("SyncTarget"));
        is_target.then(|| boolean(true)).ok_or_else(|| unexpected(&*args[0], "the target"))
    })?;
    function(env, UNDER, &[DYN, DYN], |args| {
        let rest = text(&*args[0])?.strip_prefix(text(&*args[1])?);
        Ok(boolean(rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))))
    })?;
    function(env, MATCHES, &[DYN, DYN], |args| {
        cast::<Pattern>(&*args[1])?.matches(text(&*args[0])?).map(boolean)
    })
}

fn pay_for_turns(args: &Args<'_, '_>) -> Result<(), ExecutionError> {
    let range = &*args[0];
    let sizer = range.as_iterable().and(range.as_sizer());
    let turns = sizer.ok_or_else(|| unexpected(range, "a list or a map"))?.size();
    meter::pay(turns.saturating_mul(**cast::<CelInt>(&*args[1])?).unsigned_abs())
}

fn items<'b, 'v>(mut args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    pay_for_turns(&args)?;
    let Some(map) = args[0].downcast_ref::<CelMap>() else { return Ok(args.swap_remove(0)) };
    let keys: Vec<_> = sorted(map).map(|(key, _)| key.clone_as_boxed()).collect();
    Ok(CowVal::owned(CelList::from(keys)))
}

#[expect(clippy::needless_pass_by_value, reason = "the library sets the signature")]
fn pairs<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    pay_for_turns(&args)?;
    let pair = |key: &(dyn Val + 'v), value: &(dyn Val + 'v)| -> Box<dyn Val + 'v> {
        Box::new(CelList::from(vec![key.clone_as_boxed(), value.clone_as_boxed()]))
    };
    let pairs: Vec<_> = match args[0].downcast_ref::<CelMap>() {
        Some(map) => sorted(map).map(|(key, value)| pair(key, value)).collect(),
        None => (0..)
            .zip(cast::<CelList>(&*args[0])?.inner())
            .map(|(index, item)| pair(&CelInt::from(index), item.as_ref()))
            .collect(),
    };
    Ok(CowVal::owned(CelList::from(pairs)))
}

#[expect(clippy::needless_pass_by_value, reason = "the library sets the signature")]
fn to_map<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let mut map = HashMap::new();
    for pair in cast::<CelList>(&*args[0])?.inner() {
        if let [key, value] = cast::<CelList>(pair.as_ref())?.inner() {
            map.insert(CelMapKey::try_from(key.clone())?, value.clone());
        }
    }
    Ok(CowVal::owned(CelMap::from(map)))
}

fn field_or<'b, 'v>(mut args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let found = match &args[0] {
        CowVal::Borrowed(object) => entry(*object, &*args[1])?,
        CowVal::Owned(object) => entry(&**object, &*args[1])?.map(|it| it.into_owned().into()),
    };
    Ok(found.unwrap_or_else(|| args.swap_remove(2)))
}

fn entry<'b, 'v>(
    map: &'b (dyn Val + 'v),
    key: &dyn Val,
) -> Result<Option<CowVal<'b, 'v>>, ExecutionError> {
    cast::<CelMap>(map)?;
    Ok(map.as_indexer().and_then(|map| map.get(key).ok()))
}
