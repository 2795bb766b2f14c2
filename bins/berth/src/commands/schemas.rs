//! `berth schemas`: the CRDs' schemas, in the dialect that editors read.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};

use crate::exit::{Refusal, Status, error};

const EXAMPLES: &str = "\
Examples:
  berth schemas --out .schemas

  # Then, in the first line of a file, for yaml-language-server:
  # yaml-language-server: $schema=.schemas/berth.json";

const DIALECT: &str = "http://json-schema.org/draft-07/schema#";

/// Write JSON Schemas of berth's kinds, for editors and linters
#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Schemas {
    /// The folder to write to. It gets a file for each kind, and berth.json for files that mix kinds
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Schemas {
    pub(super) fn run(&self) -> Result<Status, Refusal> {
        let cannot = |cause| error(format!("cannot write to {}: {cause}", self.out.display()));
        fs::create_dir_all(&self.out).map_err(cannot)?;
        for (name, mut schema) in files() {
            schema["$schema"] = DIALECT.into();
            fs::write(self.out.join(name), format!("{schema:#}\n")).map_err(cannot)?;
        }
        Ok(Status::Fine)
    }
}

fn files() -> Vec<(String, Value)> {
    let list_of = |item: &str| json!({"properties": {"items": {"items": {"$ref": item}}}});
    let mut cases = vec![case(&[("apiVersion", "v1"), ("kind", "List")], &list_of("#"))];
    let (mut files, mut definitions) = (Vec::new(), json!({}));
    let mut kinds = BTreeMap::<String, Vec<String>>::new();
    for crd in berth_placement_api::crds() {
        let text = |pointer| crd.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let (kind, version) = (text("/spec/names/kind"), text("/spec/versions/0/name"));
        let api_version = format!("{}/{version}", text("/spec/group"));
        let mut schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
        schema["properties"]["apiVersion"]["const"] = json!(api_version);
        schema["properties"]["kind"]["const"] = kind.into();
        schema["properties"]["metadata"] = metadata();
        // The items of a typed List need no apiVersion or kind.
        schema["required"] = json!(["metadata"]);
        translate(&mut schema);

        let (list, place) = (text("/spec/names/listKind"), format!("#/definitions/{kind}"));
        cases.push(case(&[("apiVersion", &api_version), ("kind", kind)], &json!({"$ref": place})));
        cases.push(case(&[("apiVersion", &api_version), ("kind", list)], &list_of(&place)));
        kinds.entry(api_version).or_default().extend([kind, list].map(str::to_owned));
        definitions[kind] = schema.clone();
        schema["required"] = json!(["apiVersion", "kind", "metadata"]);
        files.push((format!("{}_{version}.json", kind.to_lowercase()), schema));
    }
    cases.extend(kinds.keys().map(|api_version| only_version(api_version)));
    cases.extend(kinds.into_iter().map(|(api_version, kinds)| {
        case(&[("apiVersion", &api_version)], &json!({"properties": {"kind": {"enum": kinds}}}))
    }));
    let description = "Any of berth's kinds. Other objects pass unchecked.";
    let all = json!({"description": description, "allOf": cases, "definitions": definitions});
    files.push(("berth.json".to_owned(), all));
    files
}

/// Applies a schema to the objects that have these fields.
fn case(fields: &[(&str, &str)], schema: &Value) -> Value {
    let names: Vec<&str> = fields.iter().map(|(name, _)| *name).collect();
    let values: Value =
        fields.iter().map(|&(name, value)| (name, json!({"const": value}))).collect();
    json!({"if": {"type": "object", "required": names, "properties": values}, "then": schema})
}

/// Refuses any other version of this one's group, and the group without a version.
fn only_version(api_version: &str) -> Value {
    let group = api_version.split('/').next().unwrap_or_default().replace('.', r"\.");
    let of_group = json!({"apiVersion": {"type": "string", "pattern": format!("^{group}(/|$)")}});
    json!({
        "if": {"type": "object", "required": ["apiVersion"], "properties": of_group},
        "then": {"properties": {"apiVersion": {"const": api_version}}},
    })
}

/// A CRD leaves this to the API server.
fn metadata() -> Value {
    let texts =
        json!({"type": "object", "nullable": true, "additionalProperties": {"type": "string"}});
    let mut properties = json!({
        "name": {"type": "string"},
        "namespace": {"type": "string", "nullable": true},
        "labels": texts,
        "annotations": texts,
    });
    let recorded = "creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers \
                    generateName generation managedFields ownerReferences resourceVersion selfLink uid";
    recorded.split(' ').for_each(|field| properties[field] = json!({}));
    json!({"type": "object", "required": ["name"], "properties": properties})
}

/// Spells Kubernetes' extensions in plain JSON Schema, and refuses unknown fields.
fn translate(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let mut has = |keyword| keywords.remove(keyword).is_some_and(|it| it == true);
    let (is_nullable, is_open) = (has("nullable"), has("x-kubernetes-preserve-unknown-fields"));
    let is_int_or_string = has("x-kubernetes-int-or-string");
    keywords.retain(|keyword, value| {
        let is_foreign_format = keyword == "format" && *value != "date-time";
        !(keyword.starts_with("x-kubernetes-") || keyword == "default" || is_foreign_format)
    });
    let mut types: Vec<Value> = keywords.remove("type").into_iter().collect();
    if is_int_or_string {
        types = vec!["integer".into(), "string".into()];
    } else if is_open && keywords.contains_key("pattern") {
        // A quantity, whose two types a CRD can state only by ruling out the others.
        keywords.retain(|it, _| matches!(it.as_str(), "description" | "minimum" | "pattern"));
        types = vec!["number".into(), "string".into()];
    }
    if is_nullable && !types.is_empty() {
        types.push("null".into());
        let words = keywords.get_mut("enum").and_then(Value::as_array_mut);
        words
            .into_iter()
            .filter(|it| !it.contains(&Value::Null))
            .for_each(|it| it.push(Value::Null));
    }
    if !types.is_empty() {
        keywords.insert(
            "type".to_owned(),
            if let [one] = &types[..] { one.clone() } else { types.into() },
        );
    }
    if keywords.contains_key("properties") && !is_open {
        keywords.entry("additionalProperties").or_insert(false.into());
    }
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(translate),
            ("items" | "additionalProperties", inner) => translate(inner),
            _ => {}
        }
    }
}
