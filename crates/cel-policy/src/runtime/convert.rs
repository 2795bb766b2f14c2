//! Between JSON and the CEL library's values.

use std::collections::HashMap;

use cel_interpreter::common::types::{
    CelBool, CelBytes, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelOptional,
    CelString, CelType, CelUInt,
};
use cel_interpreter::common::value::{CowVal, Val};
use serde_json::Value;

use super::library::{environment, text};
use super::quantity::Amount;
use crate::EvalError;
use crate::check::Type;

/// A bool that takes no allocation.
pub(super) fn boolean<'b, 'v>(value: bool) -> CowVal<'b, 'v> {
    CowVal::Borrowed(if value { &CelBool::TRUE } else { &CelBool::FALSE })
}

/// The entries of a map, in the order of their keys.
pub(super) fn sorted<'b, 'v>(
    map: &'b CelMap<'v>,
) -> impl Iterator<Item = (&'b (dyn Val + 'v), &'b (dyn Val + 'v))> {
    let mut entries: Vec<_> = map.inner().iter().collect();
    entries.sort_unstable_by_key(|&(key, _)| key);
    entries.into_iter().map(|(key, value)| (key.inner(), value.as_ref()))
}

/// An object becomes a map of the fields that are set.
pub(super) fn from_json(json: Value, ty: &Type) -> Box<dyn Val> {
    match json {
        Value::Null => Box::new(CelNull),
        Value::Bool(value) => Box::new(CelBool::from(value)),
        Value::Number(number) => match number.as_i64().filter(|_| *ty != Type::Double) {
            Some(int) => Box::new(CelInt::from(int)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => parsed(&text, ty).unwrap_or_else(|| Box::new(CelString::from(text))),
        Value::Array(items) => {
            let ty = if let Type::List(item) = ty { item } else { &Type::Dyn };
            let items: Vec<_> = items.into_iter().map(|item| from_json(item, ty)).collect();
            Box::new(CelList::from(items))
        }
        Value::Object(entries) => {
            let entries = entries.into_iter().map(|(key, value)| {
                let ty = match ty {
                    Type::Map(_, value) => value,
                    Type::Object(object) => object.fields.get(&key).map_or(&Type::Dyn, |it| &it.ty),
                    _ => &Type::Dyn,
                };
                (CelMapKey::from(key), from_json(value, ty))
            });
            Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
        }
    }
}

/// The value of a type that JSON spells as text.
fn parsed(text: &str, ty: &Type) -> Option<Box<dyn Val>> {
    match ty {
        Type::Quantity => Some(Box::new(Amount(text.parse().ok()?))),
        Type::Timestamp => cel_interpreter::Value::Timestamp(text.parse().ok()?).try_into().ok(),
        _ => None,
    }
}

pub(crate) fn to_bool(value: &dyn Val) -> Result<bool, EvalError> {
    value.downcast_ref::<CelBool>().map(|value| *value.inner()).ok_or_else(|| {
        let ty = value.get_type().name();
        EvalError::Failed(format!("the expression must give a bool, but gives {ty}"))
    })
}

pub(crate) fn to_json(value: &dyn Val) -> Value {
    if let Some(value) = value.downcast_ref::<CelBool>() {
        (*value.inner()).into()
    } else if let Some(number) = value.downcast_ref::<CelInt>() {
        (*number.inner()).into()
    } else if let Some(number) = value.downcast_ref::<CelUInt>() {
        (*number.inner()).into()
    } else if let Some(number) = value.downcast_ref::<CelDouble>() {
        match *number.inner() {
            f64::INFINITY => "Infinity".into(),
            f64::NEG_INFINITY => "-Infinity".into(),
            number if number.is_nan() => "NaN".into(),
            number => number.into(),
        }
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| to_json(item.as_ref())).collect()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        sorted(map).map(|(key, value)| (key_text(key), to_json(value))).collect()
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.option().map_or(Value::Null, to_json)
    } else if let Some(ty) = value.downcast_ref::<CelType>() {
        ty.name().into()
    } else {
        spelled(value).into()
    }
}

pub(super) fn key_text(key: &dyn Val) -> String {
    spelled(key).unwrap_or_default()
}

/// The value as CEL itself would turn it into text.
fn spelled(value: &dyn Val) -> Option<String> {
    let name = if value.downcast_ref::<CelBytes>().is_some() { "base64.encode" } else { "string" };
    let args = vec![CowVal::Borrowed(value)];
    let spelled = environment().ok()?.find_overload(name, &args)?(args).ok()?;
    text(&*spelled).ok().map(str::to_owned)
}
