//! What the API server is to refuse.

use serde_json::{Value, json};

use crate::matching::{NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE};

/// Adds the bounds that the types do not state, so that the server refuses what berth would.
pub(super) fn tighten(field: &str, schema: &mut Value) {
    // The server does not enforce the format, and berth could not read a larger number.
    if schema["format"] == "int32" || schema["x-kubernetes-int-or-string"] == true {
        for (bound, value) in [("minimum", i32::MIN), ("maximum", i32::MAX)] {
            if schema[bound].is_null() {
                schema[bound] = value.into();
            }
        }
    }
    let mut allow = |name: &str, words: &[&str]| {
        schema["items"]["properties"][name]["enum"] = words.into();
    };
    match field {
        "conditions" => allow("status", &["True", "False", "Unknown"]),
        "matchExpressions" => allow("operator", &["In", "NotIn", "Exists", "DoesNotExist"]),
        "taints" => allow("effect", &[NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE]),
        "tolerations" => {
            allow("operator", &["", "Equal", "Exists"]);
            allow("effect", &["", NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE]);
        }
        "latencies" | "scoreWeights" => schema["additionalProperties"]["minimum"] = 0.into(),
        "maxUnavailable" => {
            schema["minimum"] = 1.into();
            schema["pattern"] = "^0*([1-9][0-9]?|100)%$".into();
        }
        "constraints" => {
            schema["x-kubernetes-validations"] = json!([{
                "rule": "!has(self.minClusters) || !has(self.maxClusters) \
                         || type(self.maxClusters) == string || self.minClusters <= self.maxClusters",
                "message": "minClusters is above maxClusters",
            }]);
        }
        _ => {}
    }
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (name, property) in properties.into_iter().flatten() {
        tighten(name, property);
    }
    for key in ["items", "additionalProperties"] {
        if let Some(inner) = schema.get_mut(key).filter(|inner| inner.is_object()) {
            tighten("", inner);
        }
    }
}
