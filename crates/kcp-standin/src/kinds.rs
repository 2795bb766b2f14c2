//! The kinds of a workspace: kcp's own, and those of Kubernetes that it keeps.

use serde_json::{Value, json};

use crate::json::Lenient;

/// An API group and the plural name of a resource in it.
pub(crate) type Resource<'a> = (&'a str, &'a str);

pub(crate) const WORKSPACES: Resource = ("tenancy.kcp.io", "workspaces");
pub(crate) const WORKSPACE_TYPES: Resource = ("tenancy.kcp.io", "workspacetypes");
pub(crate) const LOGICAL_CLUSTERS: Resource = ("core.kcp.io", "logicalclusters");
pub(crate) const SCHEMAS: Resource = ("apis.kcp.io", "apiresourceschemas");
pub(crate) const EXPORTS: Resource = ("apis.kcp.io", "apiexports");
pub(crate) const BINDINGS: Resource = ("apis.kcp.io", "apibindings");
pub(crate) const SLICES: Resource = ("apis.kcp.io", "apiexportendpointslices");
pub(crate) const NAMESPACES: Resource = ("", "namespaces");
pub(crate) const CLUSTER_ROLES: Resource = ("rbac.authorization.k8s.io", "clusterroles");
pub(crate) const CRDS: Resource = ("apiextensions.k8s.io", "customresourcedefinitions");
pub(crate) const WEBHOOKS: Resource =
    ("admissionregistration.k8s.io", "mutatingwebhookconfigurations");
pub(crate) const REVIEWS: Resource = ("authorization.k8s.io", "subjectaccessreviews");

pub(crate) const CLUSTER_ANNOTATION: &str = "kcp.io/cluster";
pub(crate) const PATH_ANNOTATION: &str = "kcp.io/path";
pub(crate) const SHARD_ANNOTATION: &str = "core.kcp.io/shard";
pub(crate) const OWNER_ANNOTATION: &str = "experimental.tenancy.kcp.io/owner";
pub(crate) const PHASE_LABEL: &str = "tenancy.kcp.io/phase";
/// Marks the stand-in's own CRDs, webhook and roles. Clients never see the first two.
pub(crate) const SYSTEM_LABEL: &str = "standin.kcp.io/system";

const CORE: [&str; 6] =
    ["configmaps", "events", "namespaces", "resourcequotas", "secrets", "serviceaccounts"];

const LACKING_GROUPS: [&str; 13] = [
    "apiregistration.k8s.io",
    "apps",
    "autoscaling",
    "batch",
    "discovery.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "internal.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "policy",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

/// Whether a workspace can have this group at all.
pub(crate) fn has_group(group: &str) -> bool {
    !LACKING_GROUPS.contains(&group)
}

/// Whether a workspace can have this resource at all.
pub(crate) fn has_resource((group, name): Resource) -> bool {
    if group.is_empty() { CORE.contains(&name) } else { has_group(group) }
}

/// Whether an export may claim this resource without an identity hash.
pub(crate) fn is_built_in((group, name): Resource) -> bool {
    match group {
        "" => CORE.contains(&name),
        "authorization.k8s.io" | "authentication.k8s.io" => !name.starts_with("self"),
        "core.kcp.io" => name == LOGICAL_CLUSTERS.1,
        "admissionregistration.k8s.io"
        | "apiextensions.k8s.io"
        | "apis.kcp.io"
        | "certificates.k8s.io"
        | "coordination.k8s.io"
        | "events.k8s.io"
        | "rbac.authorization.k8s.io" => true,
        _ => false,
    }
}

/// The CRD that serves the `spec` of an APIResourceSchema.
pub(crate) fn definition(spec: &Value) -> Value {
    let versions = spec["versions"].items().iter().filter_map(Value::as_object).map(|version| {
        let mut version = version.clone();
        let schema = version.remove("schema");
        version.insert("schema".into(), json!({"openAPIV3Schema": schema}));
        version
    });
    let name = format!("{}.{}", spec["names"]["plural"].text(), spec["group"].text());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": name, "labels": {SYSTEM_LABEL: "true"}},
        "spec": {
            "group": spec["group"], "names": spec["names"], "scope": spec["scope"],
            "versions": versions.collect::<Vec<_>>(),
        },
    })
}

/// The kinds that are built into kcp, each as the `spec` of an APIResourceSchema.
pub(crate) fn own() -> Vec<Value> {
    let selector = object(
        json!({"matchAll": flag(), "matchLabels": open(), "matchExpressions": list(&open())}),
    );
    let claim = json!({
        "group": {"type": "string", "default": ""}, "identityHash": {"type": "string", "default": ""},
        "resource": text(), "verbs": list(&text()), "defaultSelector": selector,
    });
    let mut answer = claim.clone();
    answer["selector"] = frozen(selector);
    answer["state"] = json!({"type": "string", "enum": ["Accepted", "Rejected"]});
    let export = requiring(json!({"path": text(), "name": text()}), &["name"]);

    let schema = requiring(
        json!({
            "group": text(), "names": open(), "scope": text(), "versions": list(&open()),
            "nameValidation": text(), "conversion": open(),
        }),
        &["group", "names", "scope", "versions"],
    );
    let exported = requiring(
        json!({"group": text(), "name": text(), "schema": text(), "storage": open()}),
        &["group", "name", "schema"],
    );
    let offer = object(json!({
        "resources": keyed(&exported, &["name", "group"]),
        "permissionClaims": keyed(&requiring(claim, &["resource", "verbs"]), &["group", "resource"]),
    }));
    let answer = requiring(answer, &["resource", "selector", "state", "verbs"]);
    let binding = requiring(
        json!({
            "reference": frozen(object(json!({"export": export}))),
            "permissionClaims": keyed(&answer, &["group", "resource", "identityHash"]),
        }),
        &["reference"],
    );
    let slice = requiring(json!({"export": frozen(export)}), &["export"]);
    vec![
        kind(LOGICAL_CLUSTERS, "v1alpha1", "LogicalCluster", &open()),
        kind(SCHEMAS, "v1alpha1", "APIResourceSchema", &schema),
        kind(EXPORTS, "v1alpha2", "APIExport", &offer),
        kind(BINDINGS, "v1alpha2", "APIBinding", &binding),
        kind(SLICES, "v1alpha1", "APIExportEndpointSlice", &slice),
        kind(WORKSPACE_TYPES, "v1alpha1", "WorkspaceType", &open()),
    ]
}

/// The `spec` of the APIResourceSchema of Workspaces.
pub(crate) fn workspaces() -> Value {
    let type_ = requiring(json!({"path": text(), "name": text()}), &["name"]);
    let spec = json!({"type": type_, "location": open(), "mount": open(), "cluster": text(), "URL": text()});
    kind(WORKSPACES, "v1alpha1", "Workspace", &object(spec))
}

fn kind(resource: Resource, version: &str, kind: &str, spec: &Value) -> Value {
    let short_names = if resource == WORKSPACES { vec!["ws"] } else { vec![] };
    let phased = [WORKSPACES, LOGICAL_CLUSTERS, BINDINGS].contains(&resource);
    let phase =
        phased.then(|| json!({"name": "Phase", "type": "string", "jsonPath": ".status.phase"}));
    let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    json!({
        "group": resource.0, "scope": "Cluster",
        "names": {"plural": resource.1, "kind": kind, "shortNames": short_names},
        "versions": [{
            "name": version, "served": true, "storage": true, "subresources": {"status": {}},
            "additionalPrinterColumns": phase.into_iter().chain([age]).collect::<Vec<_>>(),
            "schema": object(json!({"spec": spec, "status": open()})),
        }],
    })
}

fn text() -> Value {
    json!({"type": "string"})
}

fn flag() -> Value {
    json!({"type": "boolean"})
}

fn open() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn object(properties: Value) -> Value {
    requiring(properties, &[])
}

fn requiring(properties: Value, required: &[&str]) -> Value {
    let mut schema = json!({"type": "object", "required": required});
    schema["properties"] = properties;
    schema
}

fn list(items: &Value) -> Value {
    json!({"type": "array", "items": items})
}

fn keyed(items: &Value, keys: &[&str]) -> Value {
    json!({
        "type": "array", "items": items, "maxItems": 64,
        "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys,
    })
}

fn frozen(mut schema: Value) -> Value {
    schema["x-kubernetes-validations"] =
        json!([{"rule": "self == oldSelf", "message": "is immutable"}]);
    schema
}
