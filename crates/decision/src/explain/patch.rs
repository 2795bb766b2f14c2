//! A short JSON Patch between two specs.
//!
//! It must apply to the file that the user wrote, which may spell out defaults or leave them out.
//! So a list loses or gains whole items, and is never shifted field by field.

use berth_placement_api::WorkloadPlacementSpec;
use serde_json::{Map, Value, json};

pub(super) fn between(old: &WorkloadPlacementSpec, new: &WorkloadPlacementSpec) -> Value {
    let [old, new] = [old, new].map(|spec| serde_json::to_value(spec).unwrap_or_default());
    let mut operations = Vec::new();
    if old.as_object().is_some_and(Map::is_empty) {
        operations.push(json!({"op": "add", "path": "/spec", "value": new}));
    } else {
        compare("/spec", &old, &new, &mut operations);
    }
    Value::Array(operations)
}

fn compare(path: &str, old: &Value, new: &Value, operations: &mut Vec<Value>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(old), Value::Object(new)) => {
            let below = |key: &str| format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"));
            let removed = old.keys().filter(|key| !new.contains_key(*key));
            operations.extend(removed.map(|key| json!({"op": "remove", "path": below(key)})));
            for (key, value) in new {
                match old.get(key) {
                    Some(before) => compare(&below(key), before, value, operations),
                    None => {
                        operations.push(json!({"op": "add", "path": below(key), "value": value}));
                    }
                }
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(&format!("{path}/{index}"), old, new, operations);
            }
        }
        (Value::Array(old), Value::Array(new)) if new.starts_with(old) => {
            let added = new[old.len()..].iter();
            operations
                .extend(added.map(
                    |value| json!({"op": "add", "path": format!("{path}/-"), "value": value}),
                ));
        }
        (Value::Array(old), Value::Array(new))
            if old.iter().filter(|it| new.contains(it)).eq(new) =>
        {
            let removed = (0..old.len()).rev().filter(|&index| !new.contains(&old[index]));
            operations.extend(
                removed.map(|index| json!({"op": "remove", "path": format!("{path}/{index}")})),
            );
        }
        _ => operations.push(json!({"op": "replace", "path": path, "value": new})),
    }
}
