//! The CustomResourceDefinitions, made from the same types that berth reads.

use k8s_openapi::Resource;
use kube_core::schema::{OptionalEnum, OptionalIntOrString, StructuralSchemaRewriter};
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::matching::{NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE};
use crate::{
    Kind, PlacementDecision, PlacementPolicy, PlacementPriorityClass, PlacementQuota, SyncTarget,
    Workload, WorkloadPlacement,
};

/// The CustomResourceDefinition of each of berth's kinds, as a whole object.
pub fn crds() -> Vec<Value> {
    let phase = ("Phase", "string", ".status.phase");
    vec![
        crd::<SyncTarget>(
            Kind::SyncTarget,
            "st",
            &[phase, ("Version", "string", ".status.kubernetesVersion")],
        ),
        crd::<Workload>(Kind::Workload, "wl", &[]),
        crd::<WorkloadPlacement>(
            Kind::WorkloadPlacement,
            "wp",
            &[
                phase,
                ("Replicas", "integer", ".status.replicas"),
                ("Ready", "integer", ".status.readyReplicas"),
            ],
        ),
        crd::<PlacementDecision>(Kind::PlacementDecision, "pd", &[]),
        crd::<PlacementPolicy>(Kind::PlacementPolicy, "ppol", &[("Mode", "string", ".spec.mode")]),
        crd::<PlacementPriorityClass>(
            Kind::PlacementPriorityClass,
            "ppc",
            &[("Value", "integer", ".spec.value")],
        ),
        crd::<PlacementQuota>(Kind::PlacementQuota, "pq", &[]),
    ]
}

fn crd<K: Resource + JsonSchema>(kind: Kind, short: &str, columns: &[(&str, &str, &str)]) -> Value {
    let schema = structural_schema::<K>();
    let columns: Vec<Value> = columns
        .iter()
        .chain(&[("Age", "date", ".metadata.creationTimestamp")])
        .map(|(name, type_, path)| json!({"name": name, "type": type_, "jsonPath": path}))
        .collect();
    let has_status = schema["properties"]["status"].is_object();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", K::URL_PATH_SEGMENT, K::GROUP)},
        "spec": {
            "group": K::GROUP,
            "scope": if kind.is_namespaced() { "Namespaced" } else { "Cluster" },
            "names": {
                "kind": K::KIND,
                "plural": K::URL_PATH_SEGMENT,
                "singular": K::KIND.to_lowercase(),
                "shortNames": [short],
                "categories": ["berth"],
            },
            "versions": [{
                "name": K::VERSION,
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": schema},
                "subresources": if has_status { json!({"status": {}}) } else { json!({}) },
                "additionalPrinterColumns": columns,
            }],
        },
    })
}

fn structural_schema<K: JsonSchema>() -> Value {
    let mut schema = SchemaSettings::openapi3()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(StructuralSchemaRewriter)
        .with_transform(OptionalEnum)
        .with_transform(OptionalIntOrString)
        .into_generator()
        .into_root_schema_for::<K>();
    // berth applies the defaults itself. Stored by the server, they would show as drift in GitOps.
    RecursiveTransform(|schema: &mut Schema| drop(schema.remove("default"))).transform(&mut schema);
    let mut schema = schema.to_value();
    tighten("", &mut schema);
    // The API server knows the metadata, and refuses a schema that describes it.
    schema["properties"]["metadata"] = json!({"type": "object"});
    schema
}

/// Adds the bounds that the types do not state, so that the server refuses what berth would.
fn tighten(field: &str, schema: &mut Value) {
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
