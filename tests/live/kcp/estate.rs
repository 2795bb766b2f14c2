//! berth on the tree, with two members. Both tenants may use `fleet`, and only `shop` may use `edge`.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Mutex;

use berth_sandbox::{Member, Node, Port, Process, Signal};
use futures::future::join_all;
use serde_json::{Value, json};

use super::tree::{Tree, user_of};
use super::{EDGE, FLEET, HOME, LAB, SHOP};
use crate::harness::{PATIENT, Rest, Run, condition, eventually, metric, paths, same};

/// The name of the target in each provider's workspace.
pub(super) const TARGET: &str = "metal-1";
/// Of the placement, the Deployment and the Secret in each tenant's namespace `default`.
pub(super) const APP: &str = "web";
/// Each provider, and the label `jurisdiction` of its target.
const PROVIDERS: [(&str, &str); 2] = [(FLEET, "eu"), (EDGE, "us")];

pub(super) struct Estate {
    tree: Tree,
    /// Of `fleet` and of `edge`. Each has room for ten of the tests' pods.
    pub(super) members: Vec<Member>,
    /// The controller, and then the syncer of each member.
    daemons: Mutex<Vec<Process>>,
    metrics: Port,
}

impl Deref for Estate {
    type Target = Tree;

    fn deref(&self) -> &Tree {
        &self.tree
    }
}

/// A tenant's application, whose pods take one CPU each. `placement` is the rest of the placement's spec.
pub(super) fn application(tenant: &str, replicas: usize, placement: &Value) -> String {
    let labels = json!({"app": APP, "tenant": short(tenant)});
    let container = json!({
        "name": APP, "image": "example.com/web:1", "resources": {"requests": {"cpu": "1"}},
        "envFrom": [{"secretRef": {"name": APP}}],
    });
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let mut spec = placement.clone();
    spec["workloadSelector"] = json!({"matchLabels": {"app": APP}});
    let metadata = json!({"name": APP, "namespace": "default", "labels": labels});
    let objects = [
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": secret(tenant)}}),
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
            "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
        }),
        json!({"apiVersion": "placement.kcp.io/v1alpha1", "kind": "WorkloadPlacement", "metadata": metadata, "spec": spec}),
    ];
    objects.map(|object| format!("---\n{object}\n")).concat()
}

/// The spec of a placement that runs on one provider.
pub(super) fn only(provider: &str) -> Value {
    json!({"workspaces": {"paths": [provider]}})
}

/// The spec of a placement that runs on every target that it may.
pub(super) fn everywhere() -> Value {
    json!({"constraints": {"maxClusters": "All"}})
}

/// The data of a tenant's Secret.
pub(super) fn secret(tenant: &str) -> String {
    format!("only-for-{}", short(tenant))
}

pub(super) fn placement_path() -> String {
    paths::named(paths::PLACEMENTS, "default", APP)
}

fn short(workspace: &str) -> &str {
    workspace.rsplit(':').next().unwrap()
}

fn controller(tree: &Tree, kubeconfig: &str, metrics: &Port) -> Process {
    let line = format!(
        "--kubeconfig {kubeconfig} --log-level debug --review-interval 1s --cluster-profiles {EDGE}/default {PATIENT} --metrics-bind-address {}",
        metrics.address()
    );
    tree.lab.daemon(kubeconfig.trim_end_matches(".kubeconfig"), "berth-controller", &line)
}

/// Runs `berth enable`, which has nothing to warn of on this tree.
async fn enable(line: Run) {
    let outcome = line.arg("--home").arg(HOME).outcome().await;
    assert!(outcome.code == Some(0) && !outcome.stderr.contains("warning"), "{outcome:?}");
}

impl Estate {
    pub(super) async fn start(tree: impl Future<Output = Tree>) -> Self {
        let tree = tree.await;
        let nodes = [Node::new("node-1", "10400m", "64Gi")];
        let members = join_all(PROVIDERS.map(async |(provider, _)| {
            tree.lab.sandbox.member(short(provider), &nodes).await.unwrap()
        }));
        let metrics = tree.lab.sandbox.port().unwrap();
        let install = async {
            let [fleet, edge] = [FLEET, EDGE].map(user_of);
            let line = format!(
                "init --controller-kubeconfig-out controller.kubeconfig --provider-user {fleet} --provider-user {edge}"
            );
            tree.user(HOME, &line).ok().await;
            // It starts before any shard has an endpoint.
            let controller = controller(&tree, "controller.kubeconfig", &metrics);
            enable(tree.berth("root", "enable --governance")).await;
            enable(tree.user(HOME, "enable --governance")).await;
            let roles = [(SHOP, ""), (LAB, ""), (FLEET, "--provider"), (EDGE, "--provider")];
            join_all(roles.map(async |(workspace, flag)| {
                enable(tree.user(workspace, &format!("enable {flag}"))).await;
            }))
            .await;
            controller
        };
        let (members, controller) = tokio::join!(members, install);
        let estate = Self { tree, members, daemons: Mutex::new(vec![controller]), metrics };
        let syncers = join_all([0, 1].map(|member| estate.join(member))).await;
        estate.daemons.lock().unwrap().extend(syncers);
        for (provider, tenant) in [(FLEET, SHOP), (FLEET, LAB), (EDGE, SHOP)] {
            // The provider may not look the path of `shop` up.
            estate.user(provider, "grant").arg(estate.cluster(tenant).await).ok().await;
            estate.user(tenant, "trust").arg(provider).ok().await;
        }
        estate.until_targets_are_ready().await;
        // A shard serves a kind only some time after its first binding, which is no fault.
        let log = estate.daemons.lock().unwrap()[0].log();
        let complaint = log.lines().find(|it| it.contains("WARN") && it.contains("HTTP 404"));
        assert_eq!(complaint, None);
        estate
    }

    async fn join(&self, member: usize) -> Process {
        let ((provider, jurisdiction), server) = (PROVIDERS[member], self.members[member].server());
        let name = short(provider);
        let line = format!(
            "join {TARGET} --label jurisdiction={jurisdiction} --hub-kubeconfig-out {name}-hub.kubeconfig --cluster-kubeconfig"
        );
        self.user(provider, &line).arg(server.kubeconfig()).ok().await;
        let kubeconfig = server.kubeconfig_of("berth-system", "berth-syncer").await.unwrap();
        self.lab.write(&format!("{name}.kubeconfig"), &kubeconfig);
        let line = format!(
            "--target {TARGET} --hub-kubeconfig {name}-hub.kubeconfig --kubeconfig {name}.kubeconfig --heartbeat 30s --log-level debug"
        );
        self.lab.daemon(&format!("syncer-{name}"), "berth-syncer", &line)
    }

    async fn until_targets_are_ready(&self) {
        for (provider, _) in PROVIDERS {
            let client = self.client(provider).await;
            eventually("the target is Ready", async || {
                same(
                    &client.read(&format!("{}/{TARGET}", paths::TARGETS)).await["status"]["phase"],
                    "Ready",
                )
            })
            .await;
        }
    }

    /// `berth` as a workspace's user, who has no right in any other.
    pub(super) async fn tenant(&self, workspace: &str, line: &str) -> Run {
        self.appoint(workspace).await;
        self.user(workspace, line)
    }

    /// Has a tenant apply its [`application`].
    pub(super) async fn deploy(&self, tenant: &str, replicas: usize, placement: &Value) {
        self.tenant(tenant, "apply -f -")
            .await
            .input(&application(tenant, replicas, placement))
            .ok()
            .await;
    }

    /// Waits until a condition of a tenant's placement has a status, and its reason or message has these words.
    pub(super) async fn until(
        &self,
        tenant: &str,
        type_: &str,
        status: &str,
        words: &str,
    ) -> Value {
        let client = self.client(tenant).await;
        eventually(&format!("{type_} is {status} in {tenant} {words}"), async || {
            let placement = client.read(&placement_path()).await;
            let found = condition(&placement, type_);
            if found["status"] == status && found.to_string().contains(words) {
                Ok(placement)
            } else {
                Err(placement["status"].to_string())
            }
        })
        .await
    }

    /// A tenant's pods on each member.
    pub(super) async fn pods(&self, tenant: &str) -> Vec<Vec<Value>> {
        let path = format!("{}?labelSelector=tenant%3D{}", paths::PODS, short(tenant));
        join_all(self.members.iter().map(async |member| member.client().items(&path).await)).await
    }

    /// The uids of a tenant's pods that nobody has told to stop.
    pub(super) async fn running(&self, tenant: &str) -> BTreeSet<String> {
        let pods = self.pods(tenant).await.concat();
        let running = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        running.map(|pod| pod["metadata"]["uid"].to_string()).collect()
    }

    /// Waits until the members have just so many of a tenant's pods, and all are Ready.
    pub(super) async fn until_pods(&self, tenant: &str, wanted: [usize; 2]) {
        eventually(&format!("{tenant} runs {wanted:?}"), async || {
            let ready = |pod: &&Value| condition(pod, "Ready")["status"] == "True";
            let count = |pods: &Vec<Value>| (pods.iter().filter(ready).count(), pods.len());
            same(
                self.pods(tenant).await.iter().map(count).collect::<Vec<_>>(),
                wanted.map(|count| (count, count)),
            )
        })
        .await;
    }

    /// Stops the controller, and starts one with this kubeconfig.
    pub(super) async fn replace_controller(&self, kubeconfig: &str) -> Process {
        let old = self.daemons.lock().unwrap()[0].clone();
        old.signal(Signal::TERM);
        old.wait().await;
        let new = controller(&self.tree, kubeconfig, &self.metrics);
        self.daemons.lock().unwrap()[0] = new.clone();
        new
    }

    /// Stops the syncer of a member, joins that again, and starts a new one.
    pub(super) async fn join_again(&self, member: usize) {
        let old = self.daemons.lock().unwrap()[1 + member].clone();
        old.kill().await;
        let new = self.join(member).await;
        self.daemons.lock().unwrap()[1 + member] = new;
        self.until_targets_are_ready().await;
    }

    /// The sum of the controller's samples whose lines have all these words.
    pub(super) async fn metric(&self, words: &[&str]) -> f64 {
        metric(&self.metrics, words).await
    }

    /// Deletes the tenants' applications, and checks that nothing is left of them anywhere.
    pub(super) async fn tidy(&self) {
        let sources =
            format!("{}?labelSelector=berth.dev/secret", paths::within(paths::SECRETS, "default"));
        let workloads = paths::within("/apis/workload.kcp.io/v1alpha1/workloads", "default");
        for tenant in [SHOP, LAB] {
            let client = self.client(tenant).await;
            for path in [&paths::within(paths::PLACEMENTS, "default"), &workloads, &sources] {
                client.remove(path).await;
            }
        }
        let content = format!("{}?labelSelector=berth.dev/secret", paths::SECRETS);
        for provider in [FLEET, EDGE] {
            let client = self.client(provider).await;
            eventually(&format!("{provider} allocates nothing"), async || {
                same(client.shares(paths::ALLOCATIONS).await, Vec::<Value>::new())
            })
            .await;
        }
        let others =
            [(SHOP, paths::PLACEMENTS), (LAB, paths::PLACEMENTS), (HOME, paths::DECISIONS)];
        for (workspace, path) in others.into_iter().chain([FLEET, EDGE].map(|it| (it, &*content))) {
            let client = self.client(workspace).await;
            eventually(&format!("{workspace} has no {path}"), async || {
                same(client.items(path).await, Vec::<Value>::new())
            })
            .await;
        }
        for tenant in [SHOP, LAB] {
            self.until_pods(tenant, [0, 0]).await;
        }
        for process in self.daemons.lock().unwrap().iter() {
            assert_eq!(process.exited(), None, "{} has ended", process.name());
            assert!(!process.log().contains("only-for-"), "{} logs a Secret", process.name());
        }
    }
}
