//! The servers that the syncer's tests share, and the manifests that they use.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use berth_manifests::{Content, content_names};
use berth_placement_api::layout::CONTENT_NAMESPACE;
use berth_placement_api::{ManifestRef, PlacementRef};
use berth_sandbox::{ApiServer, Member, Node, Process, Proxy, Signal};
use http::Method;
use kube::Client;
use serde_json::{Value, json};

use crate::harness::{Lab, Rest, block_on, documents, eventually, mentions, paths, same};

/// The target's namespace on the hub.
pub(super) const HOME: &str = "berth-target-m";
const PAGES: &str = "/apis/placement.kcp.io/v1alpha1/namespaces/berth-target-m/targetallocations";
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

/// Runs a test on the shared servers, and then withdraws its shares. A failure throws the servers away.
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
        for share in self.page().await["spec"]["shares"].as_array().into_iter().flatten() {
            self.amend(
                share["name"].as_str().unwrap(),
                &json!({"withdrawn": true, "deleteData": false}),
            )
            .await;
        }
        eventually("no record is left", async || same(self.record_maps().await.len(), 0)).await;
        self.edit_page(|shares, _| shares.clear()).await;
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

    /// Stores a share's content, and lists it with `more` laid over the usual. Its first Deployment is the scaled one.
    pub(super) async fn allocate(&self, name: &str, manifests: &[Value], more: Value) {
        let content = Content { manifests: manifests.to_vec(), ..Content::default() };
        let (share, secrets) = self.pack(name, content, &more);
        for secret in &secrets {
            self.store(secret).await;
        }
        self.list(&share).await;
    }

    /// A share, and the Secrets that hold its content.
    pub(super) fn pack(&self, name: &str, content: Content, more: &Value) -> (Value, Vec<Value>) {
        let mut share = json!({
            "name": name, "placementRef": {"workspace": "root", "namespace": self.namespace, "name": name, "uid": name},
            "tenant": "root", "memberNamespace": self.namespace, "namespaces": "Same", "revision": "r", "replicas": 1,
        });
        if let Some(scaled) = content.manifests.iter().find(|it| it["kind"] == "Deployment") {
            share["scaled"] = json!(ManifestRef::of(scaled));
            share["replicas"] = scaled["spec"]["replicas"].as_i64().unwrap_or(1).into();
        }
        share.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let placement: PlacementRef =
            serde_json::from_value(share["placementRef"].clone()).unwrap();
        let packed = content.pack(&placement, None);
        share["content"] = json!(packed.reference());
        let parts = 0..content_names(packed.reference()).count();
        (share, parts.map(|index| packed.secret(&placement.key(), index)).collect())
    }

    pub(super) async fn store(&self, secret: &Value) {
        let secrets = paths::within(paths::SECRETS, CONTENT_NAMESPACE);
        let stored = self.hub.client().call(Method::POST, &secrets, secret).await;
        assert!(matches!(stored, Ok(_) | Err((409, _))), "{stored:?}");
    }

    /// Adds a share to the page, or replaces it there.
    pub(super) async fn list(&self, share: &Value) {
        self.edit_page(|shares, generation| {
            shares.retain(|it| it["name"] != share["name"]);
            let mut share = share.clone();
            share["generation"] = generation.into();
            shares.push(share);
        })
        .await;
    }

    async fn amend(&self, name: &str, fields: &Value) {
        let mut share = named(&self.page().await["spec"], name);
        share.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.list(&share).await;
    }

    /// Writes the page as a controller does. `edit` gets its shares, and the generation that it will have.
    async fn edit_page(&self, edit: impl Fn(&mut Vec<Value>, i64)) {
        eventually("the page is written", async || {
            let mut page = self.page().await;
            let (method, path) = if page.is_null() {
                page = object("placement.kcp.io/v1alpha1", "TargetAllocation", "page-0");
                (Method::POST, PAGES.to_owned())
            } else {
                (Method::PUT, format!("{PAGES}/page-0"))
            };
            let mut shares = page["spec"]["shares"].as_array().cloned().unwrap_or_default();
            edit(&mut shares, page["metadata"]["generation"].as_i64().unwrap_or(0) + 1);
            page["spec"] = json!({"clusterName": "m", "shares": shares});
            match self.hub.client().call(method, &path, &page).await {
                Err((409, words)) => Err(words),
                other => Ok(other.unwrap()),
            }
        })
        .await;
    }

    async fn page(&self) -> Value {
        self.hub.client().read(&format!("{PAGES}/page-0")).await
    }

    /// The syncer's last report on a share.
    pub(super) async fn report(&self, name: &str) -> Value {
        named(&self.page().await["status"], name)
    }

    /// Takes a share off the page, without withdrawing it.
    pub(super) async fn unlist(&self, name: &str) {
        self.edit_page(|shares, _| shares.retain(|it| it["name"] != name)).await;
    }

    pub(super) async fn lose_allocation(&self) {
        self.hub.client().remove(PAGES).await;
    }

    /// Withdraws a share, and waits until it is reported Removed.
    pub(super) async fn withdraw(&self, name: &str) {
        self.amend(name, &json!({"withdrawn": true})).await;
        self.until(name, "Removed", "").await;
    }

    /// Waits until the report on a share's present generation has this state and reason, and gives it.
    pub(super) async fn until(&self, name: &str, state: &str, reason: &str) -> Value {
        let is_it = |report: &Value| {
            report["state"] == state && report["reason"].as_str().unwrap_or_default() == reason
        };
        self.until_report(name, &format!("{state} {reason}"), is_it).await
    }

    pub(super) async fn until_applied(&self, name: &str) -> Value {
        self.until_report(name, "applied", |report| report["state"] != "NotApplied").await
    }

    pub(super) async fn until_ready(&self, name: &str) -> Value {
        self.until_report(name, "ready", |report| {
            report["state"] == "Ready" || report["state"] == "Completed"
        })
        .await
    }

    async fn until_report(&self, name: &str, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{name} is {what}"), async || {
            let page = self.page().await;
            let [share, report] = ["spec", "status"].map(|part| named(&page[part], name));
            let is_it = report["observedGeneration"] == share["generation"] && test(&report);
            if is_it { Ok(report) } else { Err(report.to_string()) }
        })
        .await
    }

    /// The ConfigMaps that hold the records of shares.
    pub(super) async fn record_maps(&self) -> Vec<Value> {
        self.client().items(&format!("{}?labelSelector=berth.dev/record", paths::CONFIG_MAPS)).await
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

/// The share or the report of this name in a page's spec or status.
fn named(part: &Value, name: &str) -> Value {
    part["shares"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|it| it["name"] == name)
        .cloned()
        .unwrap_or_default()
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
