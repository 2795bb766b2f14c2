//! The objects that the simulated users write, and how to read the controller's.

use berth_control::{Address, Resource};
use berth_placement_api::layout::{HEARTBEAT, SYSTEM_NAMESPACE, record_name, target_namespace};
use berth_placement_api::{PlacementKey, PlacementRef, TargetKey, WorkspacePath};
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) const BAD_IMAGE: &str = "app:missing";
const CONTAINER: &str = "/spec/template/spec/containers/0";

pub(crate) fn path(text: &str) -> WorkspacePath {
    text.parse().unwrap()
}

/// The address of a placement, or of the Workload or the Secret that has its name.
pub(crate) fn of_tenant(resource: Resource, key: &PlacementKey) -> Address {
    Address::new(resource, &key.workspace, &key.namespace, &key.name)
}

pub(crate) fn of_target(key: &TargetKey) -> Address {
    Address::new(Resource::Target, &key.workspace, "", &key.name)
}

pub(crate) fn of_heartbeat(key: &TargetKey) -> Address {
    Address::new(Resource::Heartbeat, &key.workspace, &target_namespace(&key.name), HEARTBEAT)
}

pub(crate) fn of_decision(key: &PlacementKey) -> Address {
    Address::new(Resource::Decision, &WorkspacePath::root(), SYSTEM_NAMESPACE, &record_name(key))
}

pub(crate) fn object(kind: &str, spec: Value) -> Value {
    let group = if matches!(kind, "SyncTarget" | "Workload") { "workload" } else { "placement" };
    let mut object = json!({"apiVersion": format!("{group}.kcp.io/v1alpha1"), "kind": kind});
    object["spec"] = spec;
    object
}

/// A Workload with one Deployment, which reads the Secret of its own name.
pub(crate) fn workload(name: &str, image: &str, cpu: u64) -> Value {
    let container = json!({
        "name": "app", "image": image,
        "resources": {"requests": {"cpu": cpu}},
        "envFrom": [{"secretRef": {"name": name}}],
    });
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"template": {"spec": {"containers": [container]}}},
    });
    object("Workload", json!({"manifests": [deployment]}))
}

pub(crate) fn secret(data: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": data}})
}

/// The image and the cpu of one replica, of a Workload or a binding. One that withdraws a reported share has none.
pub(crate) fn pod_of(object: &Value) -> (&str, u64) {
    let mut manifests = object["spec"]["manifests"].as_array().into_iter().flatten();
    manifests.find_map(|manifest| manifest.pointer(CONTAINER)).map_or(("", 0), |container| {
        let cpu = &container["resources"]["requests"]["cpu"];
        (container["image"].as_str().unwrap(), cpu.as_u64().unwrap())
    })
}

/// The replicas that a binding asks for.
pub(crate) fn given(binding: &Value) -> u64 {
    if binding["spec"]["withdrawn"] == true {
        0
    } else {
        binding["spec"]["replicas"].as_u64().unwrap()
    }
}

/// The placement of a binding or a decision.
pub(crate) fn placement_of(object: &Value) -> PlacementKey {
    PlacementRef::deserialize(&object["spec"]["placementRef"]).unwrap().key()
}

pub(crate) fn target_of(address: &Address, binding: &Value) -> TargetKey {
    TargetKey::new(&address.workspace, binding["spec"]["clusterName"].as_str().unwrap())
}

/// The shares of a decision: the target, the replicas and the cpu.
pub(crate) fn shares(decision: &Value) -> impl Iterator<Item = (TargetKey, u64, u64)> {
    decision["spec"]["clusters"].as_array().into_iter().flatten().map(|share| {
        let text = |field: &str| share[field].as_str().unwrap();
        let cpu = share["resources"]["cpu"].as_str().map_or(0, |cpu| cpu.parse().unwrap());
        (
            TargetKey::new(&path(text("workspace")), text("clusterName")),
            share["replicas"].as_u64().unwrap(),
            cpu,
        )
    })
}

pub(crate) fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let mut all = object["status"]["conditions"].as_array().into_iter().flatten();
    all.find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
}
