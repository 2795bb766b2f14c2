//! The CustomResourceDefinitions, made from the same types that berth reads.

mod checks;

use k8s_openapi::Resource;
use kube_core::schema::{OptionalEnum, OptionalIntOrString, StructuralSchemaRewriter};
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::{
    PlacementDecision, PlacementPolicy, PlacementPriorityClass, PlacementQuota, PublishedDecision,
    SyncTarget, TargetAllocation, Workload, WorkloadKind, WorkloadPlacement,
};

/// A column of `kubectl get`: its heading, its type and the path of its value.
type Column = (&'static str, &'static str, &'static str);

const READY: Column = ("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#);
const REASON: Column = ("Reason", "string", r#".status.conditions[?(@.type=="Ready")].reason"#);
const MESSAGE: Column = ("Message", "string", r#".status.conditions[?(@.type=="Ready")].message"#);
const PHASE: Column = ("Phase", "string", ".status.phase");
const AGE: Column = ("Age", "date", ".metadata.creationTimestamp");

/// The CustomResourceDefinition of each of berth's kinds, as a whole object.
pub fn crds() -> Vec<Value> {
    let placement = ("Placement", "string", ".spec.placementRef.name");
    let tenant = ("Tenant", "string", ".spec.placementRef.namespace");
    let workspace = ("Workspace", "string", ".spec.placementRef.workspace");
    let available = ("Available", "integer", ".status.readyReplicas");
    vec![
        crd::<SyncTarget>(
            Scope::Cluster,
            "st",
            &[
                PHASE,
                ("Cordoned", "boolean", ".spec.unschedulable"),
                ("Draining", "boolean", ".spec.draining"),
                ("Version", "string", ".status.kubernetesVersion"),
            ],
            &[REASON, MESSAGE],
        ),
        crd::<Workload>(
            Scope::Namespaced,
            "wl",
            &[
                ("Kind", "string", ".spec.manifests[0].kind"),
                ("Object", "string", ".spec.manifests[0].metadata.name"),
            ],
            &[],
        ),
        crd::<WorkloadPlacement>(
            Scope::Namespaced,
            "wp",
            &[
                PHASE,
                READY,
                REASON,
                ("Clusters", "integer", ".status.clusters"),
                ("Replicas", "integer", ".status.replicas"),
                available,
            ],
            &[("Revision", "string", ".status.revision"), MESSAGE],
        ),
        crd::<PlacementDecision>(Scope::Namespaced, "pd", &[workspace, tenant, placement], &[]),
        crd::<TargetAllocation>(
            Scope::Namespaced,
            "ta",
            &[("Target", "string", ".spec.clusterName"), ("Ready", "string", ".status.ready")],
            &[("Term", "integer", ".spec.term")],
        ),
        crd::<PlacementPolicy>(
            Scope::Cluster,
            "ppol",
            &[("Mode", "string", ".spec.mode"), READY, REASON],
            &[MESSAGE],
        ),
        crd::<PlacementPriorityClass>(
            Scope::Cluster,
            "ppc",
            &[("Value", "integer", ".spec.value")],
            &[("Description", "string", ".spec.description")],
        ),
        crd::<PlacementQuota>(Scope::Cluster, "pq", &[READY, REASON], &[MESSAGE]),
        crd::<PublishedDecision>(Scope::Namespaced, "pubd", &[tenant, placement], &[]),
        crd::<WorkloadKind>(
            Scope::Cluster,
            "wk",
            &[("Group", "string", ".spec.group"), ("Kind", "string", ".spec.kind")],
            &[],
        ),
    ]
}

#[derive(Clone, Copy, serde::Serialize)]
enum Scope {
    Cluster,
    Namespaced,
}

fn crd<K: Resource + JsonSchema>(
    scope: Scope,
    short: &str,
    columns: &[Column],
    wide_columns: &[Column],
) -> Value {
    let schema = structural_schema::<K>();
    let column = |(name, type_, path): &Column, priority: u8| json!({"name": name, "type": type_, "jsonPath": path, "priority": priority});
    let usual = columns.iter().chain([&AGE]).map(|it| column(it, 0));
    let columns: Vec<Value> = usual.chain(wide_columns.iter().map(|it| column(it, 1))).collect();
    let mut subresources = json!({});
    // Argo CD takes an object that has no status yet for a list of no clusters.
    if schema["properties"]["status"].is_object() && K::KIND != PublishedDecision::KIND {
        subresources["status"] = json!({});
    }
    if K::KIND == WorkloadPlacement::KIND {
        subresources["scale"] = json!({
            "specReplicasPath": ".spec.replicas",
            "statusReplicasPath": ".status.replicas",
        });
    }
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", K::URL_PATH_SEGMENT, K::GROUP)},
        "spec": {
            "group": K::GROUP,
            "scope": scope,
            "names": {
                "kind": K::KIND,
                "listKind": format!("{}List", K::KIND),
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
                "subresources": subresources,
                "additionalPrinterColumns": columns,
            }],
        },
    })
}

fn structural_schema<K: Resource + JsonSchema>() -> Value {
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
    checks::tighten(K::KIND, &mut schema);
    // The API server knows the metadata, and refuses a schema that describes it.
    schema["properties"]["metadata"] = json!({"type": "object"});
    // Tools take an object with no status for a healthy one.
    if let Some(status) = schema["properties"].get_mut("status")
        && status["properties"]["observedGeneration"].is_object()
    {
        status["default"] = json!({"observedGeneration": -1});
    }
    schema
}
