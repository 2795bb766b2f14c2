//! The rules for an APIResourceSchema.

use http::Method;
use serde_json::Value;

use super::Attempt;
use crate::front::Refusal;
use crate::json::Lenient;
use crate::kinds;
use crate::state::State;

pub(super) async fn check(state: &State, attempt: &Attempt<'_>) -> Result<(), Refusal> {
    let spec = &attempt.new["spec"];
    if !attempt.old.is_null() {
        return if *spec == attempt.old["spec"] {
            Ok(())
        } else {
            Err(Refusal::forbidden("spec is immutable"))
        };
    }
    shape(attempt.new["metadata"]["name"].text(), spec).map_err(Refusal::forbidden)?;
    // The rest are the rules of a CRD. An API server checks those before it looks for the name.
    let path =
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All&fieldValidation=Strict";
    let answer =
        state.server(attempt.cluster)?.ask(Method::POST, path, &kinds::definition(spec)).await?;
    if answer["status"] == "Failure" && answer["reason"] != "AlreadyExists" {
        return Err(Refusal::forbidden(answer["message"].text()));
    }
    Ok(())
}

fn shape(name: &str, spec: &Value) -> Result<(), String> {
    let suffix = suffix(spec["names"]["plural"].text(), spec["group"].text());
    let prefix = name.strip_suffix(&suffix).unwrap_or_default();
    if !is_label(prefix) || prefix.starts_with(|c: char| c.is_ascii_digit()) {
        return Err(format!(
            "metadata.name must be a DNS label that starts with a letter, followed by {suffix}"
        ));
    }
    if let Some(field) =
        ["singular", "listKind"].into_iter().find(|field| spec["names"][field].text().is_empty())
    {
        return Err(format!("spec.names.{field} is required"));
    }
    let versions = spec["versions"].items();
    if versions.len() > 1 && spec["conversion"].is_null() {
        return Err("spec.conversion is required with several versions".into());
    }
    if versions.iter().any(|version| version["schema"]["type"] != "object") {
        return Err(
            "a version's schema must be of type object, with no openAPIV3Schema around it".into()
        );
    }
    Ok(())
}

/// How the names of a resource's schemas end.
pub(super) fn suffix(plural: &str, group: &str) -> String {
    format!(".{plural}.{}", if group.is_empty() { "core" } else { group })
}

pub(super) fn is_label(name: &str) -> bool {
    let plain = name.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-');
    plain && (1..=63).contains(&name.len()) && !name.starts_with('-') && !name.ends_with('-')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_has_kcps_shape_and_not_that_of_a_crd() {
        let names = json!({"plural": "cats", "singular": "cat", "listKind": "CatList"});
        let version = json!({"schema": {"type": "object"}});
        let good = json!({"group": "pets.dev", "names": names, "versions": [version]});
        assert_eq!(shape("v1.cats.pets.dev", &good), Ok(()));
        for name in ["cats.pets.dev", "1a.cats.pets.dev", "a.b.cats.pets.dev", "v1.dogs.pets.dev"] {
            assert!(shape(name, &good).is_err(), "{name}");
        }
        for (place, value) in [
            ("/names/listKind", Value::Null),
            ("/versions", json!([version, version])),
            ("/versions/0/schema", json!({"openAPIV3Schema": {"type": "object"}})),
        ] {
            let mut bad = good.clone();
            *bad.pointer_mut(place).unwrap() = value;
            assert!(shape("v1.cats.pets.dev", &bad).is_err(), "{place}");
        }
    }
}
