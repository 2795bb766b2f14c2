//! The objects that the simulated users write, and how to read the controller's.

use berth_control::{Address, Resource};
use berth_manifests::{Content, SecretData, content_names, vault};
use berth_placement_api::layout::{
    CONTENT_NAMESPACE, HEARTBEAT, SYSTEM_NAMESPACE, page_name, record_name, target_namespace,
};
use berth_placement_api::{
    AllocatedShare, ContentRef, PlacementKey, PlacementRef, TargetKey, WorkspacePath,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::hub::Hub;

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

/// The policy by which every tenant trusts every provider.
pub(crate) fn of_trust() -> Address {
    Address::new(Resource::Policy, &WorkspacePath::root(), "", "trust")
}

pub(crate) fn of_heartbeat(key: &TargetKey) -> Address {
    Address::new(Resource::Heartbeat, &key.workspace, &target_namespace(&key.name), HEARTBEAT)
}

pub(crate) fn of_page(key: &TargetKey, index: u32) -> Address {
    Address::new(
        Resource::Allocation,
        &key.workspace,
        &target_namespace(&key.name),
        &page_name(index),
    )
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

/// One replica of a Workload, or of some content.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pod {
    /// That of its first Deployment, or a bad one of any other.
    pub(crate) image: String,
    /// The names of the Deployments.
    pub(crate) workloads: Vec<String>,
    pub(crate) cpu: u64,
    /// The data of the Secret that it reads, if that is delivered with it.
    pub(crate) secret: Option<SecretData>,
    /// Whether a member that has that Secret is told to keep it.
    pub(crate) keeps_secret: bool,
}

impl Pod {
    pub(crate) fn of(manifests: &[Value]) -> Self {
        let deployments = || manifests.iter().filter(|it| it["kind"] == "Deployment");
        let containers = || deployments().map(|it| it.pointer(CONTAINER).unwrap());
        let container = containers().min_by_key(|it| it["image"] != BAD_IMAGE).unwrap();
        let text = |it: &Value| it.as_str().unwrap().to_owned();
        Self {
            image: text(&container["image"]),
            workloads: deployments().map(|it| text(&it["metadata"]["name"])).collect(),
            cpu: container["resources"]["requests"]["cpu"].as_u64().unwrap(),
            ..Self::default()
        }
    }

    /// That of the content in this Secret. None here is so large as to need two.
    pub(crate) fn of_content(secret: &Value) -> Self {
        let Content { manifests, secrets, missing } =
            serde_json::from_slice(&vault::bytes(secret)).unwrap();
        assert_eq!(manifests.iter().filter(|it| it["kind"] == "Secret").count(), secrets.len());
        let reads = |it: &Value| it.pointer(CONTAINER).is_some_and(|it| it["envFrom"].is_array());
        let keeps_secret = !secrets.is_empty()
            || missing.iter().any(|it| it.kind == "Secret")
            || !manifests.iter().any(reads);
        Self { keeps_secret, secret: secrets.into_values().next(), ..Self::of(&manifests) }
    }

    /// That of some content, if the hub has it.
    pub(crate) fn stored(
        hub: &Hub,
        workspace: &WorkspacePath,
        content: &ContentRef,
    ) -> Option<Self> {
        let name = content_names(content).next()?;
        hub.get(&Address::new(Resource::Content, workspace, CONTENT_NAMESPACE, &name))
            .map(Self::of_content)
    }
}

/// The replicas that a share is to run.
pub(crate) fn given(share: &AllocatedShare) -> u64 {
    if share.is_ending() { 0 } else { share.replicas.unsigned_abs().into() }
}

/// The placement of a decision.
pub(crate) fn placement_of(decision: &Value) -> PlacementKey {
    PlacementRef::deserialize(&decision["spec"]["placementRef"]).unwrap().key()
}

/// The shares of a decision: the target, the replicas and the cpu.
pub(crate) fn shares(decision: &Value) -> impl Iterator<Item = (TargetKey, u64, u64)> {
    decision["spec"]["clusters"].as_array().into_iter().flatten().map(|share| {
        let text = |field: &str| share[field].as_str().unwrap();
        let cpu = millicpu_of(share);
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

/// The thousandths of a cpu in the `resources` of a share or a commitment.
pub(crate) fn millicpu_of(holder: &Value) -> u64 {
    let text = holder["resources"]["cpu"].as_str().unwrap_or("0");
    match text.strip_suffix('m') {
        Some(milli) => milli.parse().unwrap(),
        None => text.parse::<u64>().unwrap() * 1000,
    }
}
