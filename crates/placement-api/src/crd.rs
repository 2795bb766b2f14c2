//! The CustomResourceDefinitions, made from the same types that berth reads.

use k8s_openapi::Resource;
use kube_core::schema::{OptionalEnum, OptionalIntOrString, StructuralSchemaRewriter};
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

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
    // The API server knows the metadata, and refuses a schema that describes it.
    schema["properties"]["metadata"] = json!({"type": "object"});
    schema
}
