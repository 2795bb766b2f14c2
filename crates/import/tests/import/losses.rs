//! Nothing is lost silently, whichever field it is.

use std::collections::BTreeSet;

use berth_import::{Imported, Loss, import};
use berth_placement_api::{FieldPath, Input, Manifest, Object};
use serde_json::{Value, json};

use crate::{noted, object, read};

const DUMPS: [&str; 2] = [include_str!("karmada.yaml"), include_str!("ocm.yaml")];

/// Every place in a value, with its JSON pointer.
fn places(value: &Value, path: FieldPath, pointer: String, all: &mut Vec<(FieldPath, String)>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        places(inner, path.clone().key(key), format!("{pointer}/{}", key.replace('/', "~1")), all);
    }
    for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
        places(inner, path.clone().index(index), format!("{pointer}/{index}"), all);
    }
    all.push((path, pointer));
}

/// The places at which `edit` changes something, and neither the objects nor a note show it.
fn silent(edit: impl Fn(&mut Value) -> bool) -> BTreeSet<String> {
    let mut silent = BTreeSet::new();
    for inputs in DUMPS.map(read) {
        let before = import(&inputs);
        for (index, input) in inputs.iter().enumerate() {
            let Object::Manifest(manifest) = &input.object else { continue };
            let mut all = Vec::new();
            places(manifest.object(), FieldPath::default(), String::new(), &mut all);
            for (path, pointer) in all {
                let mut edited = manifest.object().clone();
                if !edit(edited.pointer_mut(&pointer).unwrap()) {
                    continue;
                }
                let Ok(edited) = Manifest::new(edited, "default") else { continue };
                let mut inputs = inputs.clone();
                inputs[index] = Input::new(input.workspace.clone(), edited);
                let after = import(&inputs);
                if after == before && !is_noted(&after, index, &path) {
                    silent.insert(path.to_string());
                }
            }
        }
    }
    silent
}

fn is_noted(imported: &Imported, input: usize, path: &FieldPath) -> bool {
    (imported.notes.iter())
        .any(|it| it.input == input && path.segments().starts_with(it.field.segments()))
}

#[test]
fn an_unknown_field_is_listed_wherever_it_stands() {
    let add = |value: &mut Value| {
        value.as_object_mut().map(|it| it.insert("novel".into(), json!("1"))).is_some()
    };
    assert_eq!(silent(add), BTreeSet::new());
}

#[test]
fn every_value_reaches_the_output_or_a_note() {
    let alter = |value: &mut Value| {
        *value = match &*value {
            Value::String(text) => json!(format!("{text}1")),
            Value::Number(number) => json!(number.as_i64().unwrap() + 1),
            Value::Bool(flag) => json!(!flag),
            _ => return false,
        };
        true
    };
    // Any version is read alike, a priority counts only against a rival, and this one only for what has dependencies.
    let harmless = ["apiVersion", "spec.priority", "spec.propagateDeps"];
    assert_eq!(Vec::from_iter(silent(alter)), harmless);
}

#[test]
fn a_value_of_the_wrong_type_is_never_passed_over() {
    for wrong in [json!([[]]), json!(-1.5)] {
        let silent = silent(|value| {
            value.clone_from(&wrong);
            true
        });
        assert_eq!(silent, BTreeSet::new());
    }
}

#[test]
fn another_kind_of_a_peers_is_listed_and_left_out() {
    let policy = object("policy.karmada.io/v1alpha1", "OverridePolicy", "name: o", "spec: {}");
    assert_eq!(noted(&policy, Loss::Unfaithful), [""]);
    let work = object("work.karmada.io/v1alpha1", "Work", "name: w", "spec: {}");
    assert_eq!(noted(&work, Loss::Dropped), [""]);
    assert!(import(&read(&policy)).objects.is_empty());
}

#[test]
fn a_value_that_cannot_be_meant_is_named_with_its_cure() {
    let said = |spec: &str| {
        let api = "cluster.open-cluster-management.io/v1beta1";
        let notes =
            import(&read(&object(api, "Placement", "name: p", &format!("spec: {{{spec}}}"))));
        let invalid = notes.notes.into_iter().filter(|it| it.loss == Loss::Invalid);
        invalid.map(|it| it.message).collect::<Vec<_>>()
    };
    assert_eq!(said("numberOfClusters: '2'"), ["must be a whole number; remove the quotes"]);
    assert_eq!(said("numberOfClusters: two"), ["must be a whole number"]);
    // Several predicates become CEL, which no later check reads as a selector.
    let term = "{key: k, operator: Exists, values: [v]}";
    let one =
        format!("{{requiredClusterSelector: {{labelSelector: {{matchExpressions: [{term}]}}}}}}");
    assert_eq!(said(&format!("predicates: [{one}, {one}]")), ["Exists takes no values"; 2]);
}
