//! What an author wrote, without what servers and tools have added.

use berth_placement_api::names::{CLUSTER_ANNOTATION, WORKSPACE_ANNOTATION};
use serde_json::{Map, Value, json};

/// The annotations that say how an object was read or stored.
pub(crate) const INCIDENTAL_ANNOTATIONS: [&str; 5] = [
    CLUSTER_ANNOTATION,
    WORKSPACE_ANNOTATION,
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kubectl.kubernetes.io/last-applied-configuration",
];

/// The labels and the annotations by which tools keep track of what they have applied, as prefixes.
const BOOKKEEPING: [&str; 11] = [
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/installation-id",
    "argocd.argoproj.io/instance",
    ARGO_CD_TRACKING_ID,
    "config.k8s.io/owning-inventory",
    "helm.toolkit.fluxcd.io/",
    "kapp.k14s.io/",
    "kustomize.toolkit.fluxcd.io/name",
    "meta.helm.sh/",
    "objectset.rio.cattle.io/",
    "reconcile.fluxcd.io/",
];
const ARGO_CD_TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
/// Charts set it too, so it is Argo CD's only where it names the Application that tracks the object.
const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";

/// The metadata of a Secret without the bookkeeping of the tool that applied it to the hub, and `None` for any other kind.
///
/// Only Secrets are objects of their own there. On a member, the same tool would take them for its own, and prune them.
pub(crate) fn untracked_metadata(object: &Value) -> Option<Value> {
    if object["kind"] != "Secret" || object["apiVersion"] != "v1" {
        return None;
    }
    let mut metadata = object["metadata"].clone();
    let tracking_id = object["metadata"]["annotations"][ARGO_CD_TRACKING_ID].as_str();
    let application = tracking_id.and_then(|it| it.split(':').next());
    for field in ["labels", "annotations"] {
        let Some(entries) = metadata.get_mut(field).and_then(Value::as_object_mut) else {
            continue;
        };
        entries.retain(|key, value| {
            let names_application =
                key == INSTANCE_LABEL && application.is_some_and(|it| value == it);
            !names_application && !BOOKKEEPING.iter().any(|it| key.starts_with(it))
        });
    }
    Some(metadata)
}

/// The name, the labels and the annotations, less those that mean something only where they were.
pub(crate) fn authored_metadata(metadata: &Value) -> Value {
    let mut authored = json!({"name": metadata["name"]});
    for field in ["labels", "annotations"] {
        let entries = metadata[field].as_object().into_iter().flatten();
        let kept: Map<String, Value> = entries
            .filter(|(key, _)| !is_kcps(key) && !INCIDENTAL_ANNOTATIONS.contains(&key.as_str()))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        if !kept.is_empty() {
            authored[field] = kept.into();
        }
    }
    authored
}

fn is_kcps(key: &str) -> bool {
    key.split_once('/').is_some_and(|(domain, _)| domain == "kcp.io" || domain.ends_with(".kcp.io"))
}

/// An object without its status and its stored metadata. If it was read from a cluster, also without
/// what that cluster allocated to it, which another would refuse.
pub(crate) fn authored(mut object: Value) -> Value {
    let was_stored = object["metadata"]["uid"].is_string();
    let untracked = untracked_metadata(&object);
    object["metadata"] = authored_metadata(untracked.as_ref().unwrap_or(&object["metadata"]));
    remove(&mut object, "", &["status"]);
    if !was_stored {
        return object;
    }
    let name = |field: &str| object[field].as_str().unwrap_or_default().to_owned();
    match (name("apiVersion").as_str(), name("kind").as_str()) {
        ("v1", "Service") if object["spec"]["clusterIP"] != "None" => {
            remove(&mut object, "/spec", &["clusterIP", "clusterIPs", "healthCheckNodePort"]);
        }
        ("v1", "Pod") => remove(&mut object, "/spec", &["nodeName", "priority"]),
        ("v1", "ServiceAccount") => remove(&mut object, "", &["secrets"]),
        ("v1", "PersistentVolumeClaim") => {
            remove(&mut object, "/spec", &["volumeName"]);
            remove(&mut object, "/metadata/annotations", &CLAIM_BINDING);
        }
        ("batch/v1", "Job") if object["spec"]["manualSelector"] != true => {
            remove(&mut object, "/spec", &["selector"]);
            remove(&mut object, "/metadata/labels", &JOB_UID_LABELS);
            remove(&mut object, "/spec/template/metadata/labels", &JOB_UID_LABELS);
        }
        _ => {}
    }
    object
}

const JOB_UID_LABELS: [&str; 2] = ["batch.kubernetes.io/controller-uid", "controller-uid"];
const CLAIM_BINDING: [&str; 3] = [
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.kubernetes.io/selected-node",
];

fn remove(object: &mut Value, pointer: &str, fields: &[&str]) {
    if let Some(map) = object.pointer_mut(pointer).and_then(Value::as_object_mut) {
        map.retain(|key, _| !fields.contains(&key.as_str()));
    }
}
