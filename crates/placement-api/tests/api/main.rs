//! Kubernetes' rules as berth applies them, and what each kind refuses.

#![allow(clippy::unwrap_used, clippy::panic, clippy::needless_pass_by_value)]

mod crds;
mod matching;
mod quantities;
mod validate_others;
mod validate_placement;

use berth_placement_api::Object;
use serde::de::DeserializeOwned;
use serde_json::Value;

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// The errors of a valid object of this kind, once the field at a dotted path is set.
fn errors<K: DeserializeOwned + Into<Object>>(path: &str, value: Value) -> Vec<String> {
    let mut object = serde_json::json!({"metadata": {"name": "one"}});
    *path.split('.').fold(&mut object, |place, key| &mut place[key]) = value;
    parse::<K>(object).into().validate().iter().map(ToString::to_string).collect()
}

/// Asserts that the value gives one error, which begins with the path and then with `rest`.
#[track_caller]
fn refused<K: DeserializeOwned + Into<Object>>(path: &str, value: Value, rest: &str) {
    let errors = errors::<K>(path, value);
    assert!(
        matches!(&errors[..], [one] if one.starts_with(&format!("{path}{rest}"))),
        "{errors:#?}"
    );
}

#[track_caller]
fn accepted<K: DeserializeOwned + Into<Object>>(path: &str, value: Value) {
    assert_eq!(errors::<K>(path, value), [""; 0]);
}
