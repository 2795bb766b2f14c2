//! `berth schemas`.

use std::fs;

use serde_json::{Value, json};

use crate::scratch::Scratch;

/// Every schema that describes a field, or an item of one. Wrapped manifests are open.
fn parts(schema: &Value) -> Vec<&Value> {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let fields = fields.filter(|(name, _)| *name != "manifests").map(|(_, it)| it);
    let inner = fields.chain([&schema["items"], &schema["additionalProperties"]]);
    inner.filter(|it| it.is_object()).flat_map(parts).chain([schema]).collect()
}

#[test]
fn each_kind_has_a_strict_schema_in_plain_json_schema() {
    let scratch = Scratch::new();
    scratch.run("schemas --out a/b").exits(0);
    let read = |name: &str| -> Value {
        serde_json::from_slice(&fs::read(scratch.path("a/b").join(name)).unwrap()).unwrap()
    };
    let all = read("berth.json");
    for crd in berth_placement_api::crds() {
        let kind = crd["spec"]["names"]["kind"].as_str().unwrap();
        let schema = read(&format!("{}_v1alpha1.json", kind.to_lowercase()));
        assert_eq!(all["definitions"][kind]["properties"], schema["properties"]);
        for part in parts(&schema) {
            let mut keywords = part.as_object().unwrap().keys();
            assert!(keywords.all(|it| !it.starts_with("x-") && it != "nullable"), "{part}");
            assert!(
                part["properties"].is_null() || part["additionalProperties"] == false,
                "{part}"
            );
        }
    }
    let target = read("synctarget_v1alpha1.json");
    let amount = &target["properties"]["status"]["properties"]["allocatedResources"];
    assert_eq!(amount["additionalProperties"]["type"], json!(["number", "string"]));
}

#[test]
fn the_schema_of_all_kinds_takes_one_version_of_each_group() {
    let scratch = Scratch::new();
    scratch.run("schemas --out .").exits(0);
    let all: Value =
        serde_json::from_slice(&fs::read(scratch.path("berth.json")).unwrap()).unwrap();
    for group in ["placement", "workload"] {
        let pattern = format!(r"^{group}\.kcp\.io(/|$)");
        let mut cases = all["allOf"].as_array().unwrap().iter();
        let case = cases.find(|it| it["if"]["properties"]["apiVersion"]["pattern"] == pattern);
        let version = &case.unwrap()["then"]["properties"]["apiVersion"]["const"];
        assert_eq!(*version, format!("{group}.kcp.io/v1alpha1"));
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    Scratch::with(&[]).run("schemas --out in.yaml").refuses(&["cannot write to in.yaml"]);
}
