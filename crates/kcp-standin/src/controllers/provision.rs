//! Starts and stops the API server of a logical cluster, and has it serve kinds.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use http::Method;
use serde_json::{Value, json};

use super::tenancy;
use crate::json::{Lenient, set};
use crate::kinds::{
    self, PATH_ANNOTATION, PHASE_LABEL, SHARD_ANNOTATION, SYSTEM_LABEL, WORKSPACES,
};
use crate::state::State;
use crate::store::{Bound, Cluster, Server};
use crate::{Error, Shard, admission};

const FLAGS: [&str; 5] = [
    // The log is read from etcd.
    "--storage-media-type=application/json",
    // No finalizer for foreground or orphaning deletion is added, as nothing here would remove it.
    "--enable-garbage-collector=false",
    "--watch-cache=false",
    // The front hides what kcp lacks. Most of it is not even served, which makes a start cheaper.
    "--runtime-config=apps/v1=false,autoscaling/v1=false,autoscaling/v2=false,batch/v1=false,policy/v1=false,\
     node.k8s.io/v1=false,resource.k8s.io/v1=false,storage.k8s.io/v1=false",
    "--disable-admission-plugins=DefaultStorageClass,PersistentVolumeClaimResize,RuntimeClass",
];
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const ACCESS_ROLE: &str = "system:kcp:workspace:access";
const READER_ROLE: &str = "system:kcp:tenancy:reader";
const PATIENCE: Duration = Duration::from_mins(2);

/// A logical cluster that is to be made.
#[derive(Debug)]
pub(crate) struct Birth {
    pub(crate) name: String,
    pub(crate) path: String,
    pub(crate) shard: Shard,
    /// The `spec.owner` of its LogicalCluster.
    pub(crate) owner: Value,
    /// The user who becomes its administrator.
    pub(crate) creator: Option<String>,
}

/// Enters a logical cluster in the world, so that its first writes are recorded and it is not made twice.
pub(crate) fn reserve(state: &State, birth: &Birth) {
    let cluster = Cluster {
        name: birth.name.clone(),
        path: birth.path.clone(),
        shard: birth.shard,
        owner: birth.owner["uid"].text().to_owned(),
        server: None,
        closing: state.stopping.child_token(),
        bound: BTreeMap::new(),
        objects: BTreeMap::new(),
    };
    state.world.lock().clusters.insert(birth.name.clone(), cluster);
}

pub(crate) async fn start(state: &State, birth: &Birth) -> Result<(), Error> {
    let Birth { name, shard, .. } = birth;
    let process = state.sandbox.api_server(&state.shard(*shard).process, name, &FLAGS).await?;
    let server = Server(process.client());
    state.processes.lock().insert(name.clone(), process);

    let webhooks = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    server.call(Method::POST, webhooks, &admission::webhook(state, name)).await?;
    try_join_all(roles(birth).iter().map(|(path, object)| server.call(Method::POST, path, object)))
        .await?;
    try_join_all(kinds::own().iter().map(|spec| serve(&server, spec))).await?;
    describe(state, birth, &server).await?;
    tenancy::bind(state, birth, &server).await?;

    state.catch_up(*shard).await?;
    if let Some(cluster) = state.world.lock().clusters.get_mut(name) {
        cluster.server = Some(server);
    }
    state.changed.send_replace(());
    Ok(())
}

/// Stops a logical cluster. Watches see what is left in it deleted.
pub(crate) async fn stop(state: &State, name: &str) -> Result<(), Error> {
    let shard = state.world.lock().clusters.get(name).map(|cluster| cluster.shard);
    kill(state, name).await;
    if let Some(shard) = shard {
        state.shard(shard).etcd.erase(name).await?;
        state.catch_up(shard).await?;
    }
    forget(state, name);
    Ok(())
}

/// Takes a logical cluster out of the world, with no event.
pub(crate) fn forget(state: &State, name: &str) {
    if let Some(cluster) = state.world.lock().clusters.remove(name) {
        cluster.closing.cancel();
    }
    state.changed.send_replace(());
}

pub(crate) async fn kill(state: &State, name: &str) {
    let process = state.processes.lock().remove(name);
    if let Some(process) = process {
        process.stop().await;
    }
}

/// Serves a kind from an APIResourceSchema.
pub(super) async fn bind(
    state: &State,
    cluster: &str,
    server: &Server,
    bound: Bound,
) -> Result<(), Error> {
    let spec = &bound.schema["spec"];
    serve(server, spec).await?;
    let resource = (spec["group"].text().to_owned(), spec["names"]["plural"].text().to_owned());
    if let Some(cluster) = state.world.lock().clusters.get_mut(cluster) {
        cluster.bound.insert(resource, bound);
    }
    Ok(())
}

pub(super) async fn unbind(
    state: &State,
    cluster: &str,
    resource: &(String, String),
) -> Result<(), Error> {
    let (server, path) = (state.server(cluster)?, format!("{CRDS}/{}.{}", resource.1, resource.0));
    server.ask(Method::DELETE, &path, &Value::Null).await?;
    until(&server, &path, |answer| answer["code"] == 404).await?;
    if let Some(cluster) = state.world.lock().clusters.get_mut(cluster) {
        cluster.bound.remove(resource);
    }
    Ok(())
}

async fn serve(server: &Server, spec: &Value) -> Result<(), Error> {
    let definition = kinds::definition(spec);
    let path = format!("{CRDS}/{}", definition["metadata"]["name"].text());
    server.call(Method::PATCH, &format!("{path}?fieldManager=kcp&force=true"), &definition).await?;
    let established =
        |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
    let crd =
        until(server, &path, |crd| crd["status"]["conditions"].items().iter().any(established))
            .await?;
    // An API server delays each creation by two seconds while the CRD is new.
    let mut conditions = crd["status"]["conditions"].items().to_vec();
    conditions
        .iter_mut()
        .for_each(|condition| set(condition, &["lastTransitionTime"], "2000-01-01T00:00:00Z"));
    server
        .call(
            Method::PATCH,
            &format!("{path}/status"),
            &json!({"status": {"conditions": conditions}}),
        )
        .await?;
    for version in spec["versions"].items().iter().filter(|version| version["served"] == true) {
        let listed = |listing: &Value| {
            listing["resources"]
                .items()
                .iter()
                .any(|entry| entry["name"] == spec["names"]["plural"])
        };
        until(
            server,
            &format!("/apis/{}/{}", spec["group"].text(), version["name"].text()),
            listed,
        )
        .await?;
    }
    Ok(())
}

/// Reads a path until the answer is the one wanted.
async fn until(
    server: &Server,
    path: &str,
    wanted: impl Fn(&Value) -> bool,
) -> Result<Value, Error> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        if let Some(answer) = server.ask(Method::GET, path, &Value::Null).await.ok().filter(&wanted)
        {
            return Ok(answer);
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Err(Error::Server(format!("{path} did not change as it should")))
}

/// Makes the LogicalCluster.
async fn describe(state: &State, birth: &Birth, server: &Server) -> Result<(), Error> {
    let path = "/apis/core.kcp.io/v1alpha1/logicalclusters";
    let annotations = json!({PATH_ANNOTATION: birth.path, SHARD_ANNOTATION: birth.shard.name()});
    let object = json!({
        "apiVersion": "core.kcp.io/v1alpha1", "kind": "LogicalCluster",
        "metadata": {"name": "cluster", "annotations": annotations, "labels": {PHASE_LABEL: "Ready"}},
        "spec": if birth.owner.is_null() { json!({}) } else { json!({"owner": birth.owner}) },
    });
    server.call(Method::POST, path, &object).await?;
    let status =
        json!({"phase": "Ready", "URL": format!("{}/clusters/{}", state.front_url, birth.name)});
    server
        .call(Method::PATCH, &format!("{path}/cluster/status"), &json!({"status": status}))
        .await?;
    Ok(())
}

/// The roles and bindings that kcp gives a workspace, each with where it is posted.
fn roles(birth: &Birth) -> Vec<(String, Value)> {
    let metadata = |name: &str| json!({"name": name, "labels": {SYSTEM_LABEL: "true"}});
    let role = |name, rules: Value| {
        (format!("{RBAC}/clusterroles"), json!({"metadata": metadata(name), "rules": rules}))
    };
    let binding = |name: &str, role: &str, kind: &str, subject: &str| {
        let role = json!({"kind": "ClusterRole", "name": role});
        let binding = json!({"metadata": metadata(name), "roleRef": role, "subjects": [{"kind": kind, "name": subject}]});
        (format!("{RBAC}/clusterrolebindings"), binding)
    };
    let read = [WORKSPACES, kinds::LOGICAL_CLUSTERS]
        .map(|(group, name)| json!({"apiGroups": [group], "resources": [name], "verbs": ["get", "list", "watch"]}));
    let mut objects = vec![
        role(ACCESS_ROLE, json!([{"nonResourceURLs": ["/"], "verbs": ["access"]}])),
        role(READER_ROLE, json!(read)),
        binding("system:kcp:admin:cluster-admin", "cluster-admin", "Group", "system:kcp:admin"),
    ];
    objects.extend(
        birth.creator.iter().map(|user| binding("workspace-admin", "cluster-admin", "User", user)),
    );
    if birth.owner.is_null() {
        objects.extend(
            [ACCESS_ROLE, READER_ROLE]
                .map(|role| binding(role, role, "Group", "system:authenticated")),
        );
    }
    objects
}
