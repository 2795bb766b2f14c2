//! Kubernetes' library of quantities.

use berth_placement_api::Quantity;
use cel_interpreter::common::types::{CelDouble, CelInt, INT_TYPE, Kind, STRING_TYPE, Type};
use cel_interpreter::common::value::{CowVal, Val};
use cel_interpreter::{Env, ExecutionError};

use super::convert::boolean;
use super::library::{Args, Declared, Outcome, cast, function, method, ordered_value, text};

const QUANTITY: Type = Type::simple_type(Kind::Opaque, "quantity");
const NANO: i128 = 1_000_000_000;

#[derive(Clone, Debug)]
pub(super) struct Amount(pub(super) Quantity);

ordered_value!(Amount, QUANTITY);

pub(super) fn declare(env: &mut Env) -> Declared {
    Amount::declare_common(env)?;
    function(env, "quantity", &[QUANTITY], |mut args| Ok(args.swap_remove(0)))?;
    function(env, "quantity", &[STRING_TYPE], |args| {
        let parsed = text(&*args[0])?.parse().map(|it| CowVal::owned(Amount(it)));
        parsed.map_err(|error| ExecutionError::function_error("quantity", error))
    })?;
    function(env, "isQuantity", &[STRING_TYPE], |args| {
        Ok(boolean(text(&*args[0])?.parse::<Quantity>().is_ok()))
    })?;
    method(env, "sign", &[QUANTITY], |args| {
        Ok(CowVal::owned(CelInt::from(nanos(&*args[0])?.signum() as i64)))
    })?;
    method(env, "isInteger", &[QUANTITY], |args| Ok(boolean(nanos(&*args[0])? % NANO == 0)))?;
    method(env, "asInteger", &[QUANTITY], |args| match nanos(&*args[0])? {
        nanos if nanos % NANO == 0 => Ok(CowVal::owned(CelInt::from((nanos / NANO) as i64))),
        _ => Err(ExecutionError::function_error("asInteger", "the quantity is no whole number")),
    })?;
    method(env, "asApproximateFloat", &[QUANTITY], |args| {
        let nanos = nanos(&*args[0])?;
        // A whole number stays exact, as it would not as a large count of billionths.
        let units = if nanos % NANO == 0 { (nanos / NANO) as f64 } else { nanos as f64 / 1e9 };
        Ok(CowVal::owned(CelDouble::from(units)))
    })?;
    for types in [[QUANTITY, QUANTITY], [QUANTITY, INT_TYPE]] {
        method(env, "add", &types, |args| sum("add", &args, 1))?;
        method(env, "sub", &types, |args| sum("sub", &args, -1))?;
    }
    Ok(())
}

/// A quantity or an int, in billionths.
fn nanos(value: &dyn Val) -> Result<i128, ExecutionError> {
    match value.downcast_ref::<CelInt>() {
        Some(units) => Ok(i128::from(*units.inner()) * NANO),
        None => Ok(cast::<Amount>(value)?.0.nanos()),
    }
}

fn sum<'b, 'v>(name: &str, args: &Args<'b, 'v>, sign: i128) -> Outcome<'b, 'v> {
    let sum = Quantity::from_nanos(nanos(&*args[0])? + sign * nanos(&*args[1])?);
    sum.map(|sum| CowVal::owned(Amount(sum)))
        .ok_or_else(|| ExecutionError::function_error(name, "the result is out of range"))
}
