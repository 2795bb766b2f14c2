//! The servers that the syncer's tests share, and the manifests that they use.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use berth_sandbox::{ApiServer, Member, Node, Process, Proxy, Signal};
use http::Method;
use kube::Client;
use serde_json::{Value, json};

use crate::harness::{
    Lab, Rest, block_on, condition, documents, eventually, mentions, paths, same,
};

/// The target's namespace on the hub.
pub(super) const HOME: &str = "berth-target-m";
pub(super) const TARGET: &str = "/apis/workload.kcp.io/v1alpha1/synctargets/m";
pub(super) const CLAIMS: &str = "/api/v1/persistentvolumeclaims";
pub(super) const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const FLAGS: &str = "--target m --kubeconfig member.yaml --heartbeat 500ms";
const ACCOUNT: &str = ":berth-syncer";

pub(super) struct Rig {
    pub(super) lab: Lab,
    pub(super) hub: ApiServer,
    pub(super) member: Member,
    pub(super) link: Proxy,
    pub(super) syncer: Process,
    /// The test's namespace on the member.
    pub(super) namespace: &'static str,
}

/// Runs a test on the shared servers, and then withdraws its bindings. A failure throws the servers away.
pub(super) fn with_rig(namespace: &'static str, test: impl AsyncFnOnce(&mut Rig)) {
    static SHARED: Mutex<Option<Rig>> = Mutex::new(None);
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    let mut rig = shared.take().unwrap_or_else(|| block_on(Rig::start()));
    rig.namespace = namespace;
    block_on(test(&mut rig));
    block_on(rig.clear());
    *shared = Some(rig);
}

impl Rig {
    async fn start() -> Self {
        let lab = Lab::new().await;
        let nodes = ["one", "two"].map(|name| Node::new(name, "4", "16Gi"));
        let (hub, member) = tokio::join!(lab.sandbox.hub("hub"), lab.sandbox.member("m", &nodes));
        let (hub, member) = (hub.unwrap(), member.unwrap());
        lab.berth(hub.kubeconfig(), "init").ok().await;
        let link = Proxy::start(hub.address()).await.unwrap();
        join(&lab, &hub, &member, &link, "").await;

        let account = member.server().kubeconfig_of("berth-system", "berth-syncer").await;
        lab.write("member.yaml", &account.unwrap());
        let syncer = start_syncer(&lab);
        Self { lab, hub, member, link, syncer, namespace: "" }
    }

    async fn clear(&self) {
        for binding in self.hub.client().items(&paths::within(paths::BINDINGS, HOME)).await {
            let path = binding_path(binding["metadata"]["name"].as_str().unwrap());
            let ending = json!({"spec": {"withdrawn": true, "deleteData": false}});
            self.hub.client().merge(&path, &ending).await;
        }
        let records = format!("{}?labelSelector=berth.dev/record", paths::CONFIG_MAPS);
        eventually("no record is left", async || {
            same(self.client().items(&records).await.len(), 0)
        })
        .await;
        self.hub.client().remove(&paths::within(paths::BINDINGS, HOME)).await;
        assert_eq!(self.syncer.exited(), None);
    }

    pub(super) async fn join_again(&self, flags: &str) {
        join(&self.lab, &self.hub, &self.member, &self.link, flags).await;
    }

    pub(super) async fn stop_syncer(&self) {
        eventually("it handles signals", async || mentions(self.syncer.log(), "starting")).await;
        self.syncer.signal(Signal::TERM);
        assert!(self.syncer.wait().await.success());
    }

    pub(super) fn start_syncer(&mut self) {
        self.syncer = start_syncer(&self.lab);
    }

    /// The member's administrator.
    pub(super) fn client(&self) -> Client {
        self.member.client()
    }

    /// The path of an object in the test's namespace.
    pub(super) fn path(&self, collection: &str, name: &str) -> String {
        paths::named(collection, self.namespace, name)
    }

    pub(super) async fn read(&self, collection: &str, name: &str) -> Value {
        self.client().read(&self.path(collection, name)).await
    }

    pub(super) async fn pods(&self) -> Vec<Value> {
        self.client().items(&paths::within(paths::PODS, self.namespace)).await
    }

    /// The uids of the pods that are not stopping.
    pub(super) async fn pod_uids(&self) -> Vec<Value> {
        let pods = self.pods().await.into_iter();
        let staying = pods.filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        staying.map(|mut pod| pod["metadata"]["uid"].take()).collect()
    }

    /// Creates or replaces a binding, with `more` laid over the usual spec. Its first Deployment is the scaled one.
    pub(super) async fn bind(&self, name: &str, manifests: &[Value], more: Value) {
        let mut spec = json!({
            "placementRef": {"workspace": "root", "namespace": self.namespace, "name": name, "uid": name},
            "tenant": "root", "clusterName": "m", "memberNamespace": self.namespace, "namespaces": "Same",
            "revision": "r", "digest": "d", "replicas": 1, "manifests": manifests,
        });
        if let Some(scaled) = manifests.iter().find(|it| it["kind"] == "Deployment") {
            spec["scaled"] =
                json!({"group": "apps", "kind": "Deployment", "name": scaled["metadata"]["name"]});
            spec["replicas"] = scaled["spec"]["replicas"].as_i64().unwrap_or(1).into();
        }
        let Value::Object(more) = more else { panic!("{more} is no spec") };
        spec.as_object_mut().unwrap().extend(more);
        eventually("the binding is written", async || {
            let mut binding = self.binding(name).await;
            let (method, path) = if binding.is_null() {
                binding = object("placement.kcp.io/v1alpha1", "PlacementBinding", name);
                (Method::POST, paths::within(paths::BINDINGS, HOME))
            } else {
                (Method::PUT, binding_path(name))
            };
            binding["spec"] = spec.clone();
            match self.hub.client().call(method, &path, &binding).await {
                Err((409, words)) => Err(words),
                other => Ok(other.unwrap()),
            }
        })
        .await;
    }

    pub(super) async fn binding(&self, name: &str) -> Value {
        self.hub.client().read(&binding_path(name)).await
    }

    pub(super) async fn unbind(&self, name: &str) {
        self.hub.client().remove(&binding_path(name)).await;
    }

    /// Withdraws a binding, and waits until it is reported Removed.
    pub(super) async fn withdraw(&self, name: &str) {
        self.hub.client().merge(&binding_path(name), &json!({"spec": {"withdrawn": true}})).await;
        self.until(name, "Removed", "Removed").await;
    }

    /// Waits until a condition of the binding's present generation has this reason. Gives the status.
    pub(super) async fn until(&self, name: &str, type_: &str, reason: &str) -> Value {
        eventually(&format!("{type_} of {name} is {reason}"), async || {
            let binding = self.binding(name).await;
            same(&condition(&binding, type_)["reason"], reason)
                .map_err(|_| binding["status"].to_string())?;
            println!("{}", binding["status"]);
            Ok(binding["status"].clone())
        })
        .await
    }

    pub(super) async fn until_ready(&self, name: &str) -> Value {
        self.until(name, "Ready", "Ready").await
    }

    /// Waits until a field of an object on the member has this value. All of a missing object is null.
    pub(super) async fn until_field(&self, path: &str, pointer: &str, wanted: Value) {
        eventually(&format!("{pointer} of {path} is {wanted}"), async || {
            same(self.client().read(path).await.pointer(pointer).unwrap_or(&Value::Null), &wanted)
        })
        .await;
    }

    pub(super) async fn until_gone(&self, path: &str) {
        self.until_field(path, "/metadata/name", Value::Null).await;
    }

    /// Waits until a field of the target's status passes a test. Gives the status.
    pub(super) async fn until_target(&self, pointer: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("the target's {pointer} is as expected"), async || {
            let status = self.hub.client().read(TARGET).await["status"].take();
            let found = status.pointer(pointer).unwrap_or(&Value::Null);
            if test(found) { Ok(status) } else { Err(found.to_string()) }
        })
        .await
    }

    /// When the Lease was last renewed.
    pub(super) async fn heartbeat(&self) -> Value {
        self.hub.client().read(&paths::named(paths::LEASES, HOME, "heartbeat")).await["spec"]["renewTime"].take()
    }

    /// Lets the syncer run for so many heartbeats.
    pub(super) async fn let_beat(&self, beats: usize) {
        for _ in 0..beats {
            let last = self.heartbeat().await;
            eventually("the heart beats", async || same(self.heartbeat().await == last, false))
                .await;
        }
    }
}

async fn join(lab: &Lab, hub: &ApiServer, member: &Member, link: &Proxy, flags: &str) {
    let words = format!("join m {flags} --hub-kubeconfig-out direct.yaml --cluster-kubeconfig");
    lab.berth(hub.kubeconfig(), &words).arg(member.kubeconfig()).ok().await;
    let direct = std::fs::read_to_string(lab.path("direct.yaml")).unwrap();
    lab.write("hub.yaml", &direct.replace(&hub.address().to_string(), &link.address().to_string()));
}

fn start_syncer(lab: &Lab) -> Process {
    syncer_with(lab, "--hub-kubeconfig hub.yaml")
}

/// Starts a syncer with a log of its own.
pub(super) fn syncer_with(lab: &Lab, flags: &str) -> Process {
    static STARTS: AtomicUsize = AtomicUsize::new(0);
    let name = format!("syncer-{:02}", STARTS.fetch_add(1, Ordering::Relaxed));
    lab.daemon(&name, "berth-syncer", &format!("{FLAGS} {flags}"))
}

fn binding_path(name: &str) -> String {
    paths::named(paths::BINDINGS, HOME, name)
}

/// What the syncer has written to a server, but for heartbeats, each as `RESOURCE NAME`.
pub(super) fn writes(server: &ApiServer) -> Vec<String> {
    let requests = server.audit().unwrap().into_iter();
    let own = requests
        .filter(|it| it.user.ends_with(ACCOUNT) && it.is_write() && it.resource != "leases");
    own.map(|it| format!("{} {}", it.resource, it.name)).collect()
}

pub(super) fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub(super) fn config(name: &str, value: &str) -> Value {
    let mut config = object("v1", "ConfigMap", name);
    config["data"] = json!({"key": value});
    config
}

pub(super) fn web(replicas: u32) -> Value {
    documents::deployment("web", replicas, "example.com/web:1")
}

pub(super) fn claim(name: &str) -> Value {
    let mut claim = object("v1", "PersistentVolumeClaim", name);
    claim["spec"] =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    claim
}

/// A StatefulSet of one pod, whose claim is named `data-NAME-0`.
pub(super) fn stateful_set(name: &str) -> Value {
    let mut set = documents::deployment(name, 1, "example.com/web:1");
    set["kind"] = "StatefulSet".into();
    set["spec"]["volumeClaimTemplates"] = json!([claim("data")]);
    set
}

/// The CRD of a namespaced kind in `example.com/v1` that takes any fields.
pub(super) fn definition(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let name = format!("{plural}.example.com");
    let mut definition = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    definition["spec"] = json!({
        "group": "example.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    definition
}

/// `object` with an owner reference to `owner`, as the member has that.
pub(super) fn owned_by(owner: &Value, mut object: Value) -> Value {
    object["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": true,
        "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"],
    }]);
    object
}
