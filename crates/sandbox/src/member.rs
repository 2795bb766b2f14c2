//! A member cluster: a whole control plane, with nodes that exist only as objects.

use std::collections::BTreeMap;
use std::path::Path;

use k8s_openapi::api::core::v1::Node as NodeObject;
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::api_server::within_deadline;
use crate::{ApiServer, Error, Readiness, Sandbox, kubelet};

const CONTROLLERS: &[&str] = &[
    "cronjob-controller",
    "daemonset-controller",
    "deployment-controller",
    "garbage-collector-controller",
    "job-controller",
    "namespace-controller",
    "persistentvolumeclaim-protection-controller",
    "replicaset-controller",
    "root-ca-certificate-publisher-controller",
    "serviceaccount-controller",
    "statefulset-controller",
    "ttl-after-finished-controller",
];

/// A cluster whose controllers and scheduler are real, and whose pods are only reported on.
///
/// A stand-in for the kubelet gives each pod that is bound to a node the status that it would have:
///
/// | pod | status |
/// |---|---|
/// | an image with the tag `missing`, or from a registry under `.invalid` | `ErrImagePull`, then `ImagePullBackOff` |
/// | an image whose name is malformed | `InvalidImageName` |
/// | a variable from a Secret or ConfigMap that is missing | `CreateContainerConfigError`, until it exists |
/// | a volume from one that is missing | `ContainerCreating`, until it exists |
/// | a `restartPolicy` other than `Always`, as a Job's has | Succeeded |
/// | any other | Running and Ready |
///
/// Annotations of the pod change that. They may be edited while it runs.
///
/// | `sandbox.berth.dev/…` | effect |
/// |---|---|
/// | `ready-seconds` | it runs for so long before it is Ready |
/// | `run-seconds` | it runs for so long before it exits |
/// | `exit-code` | unless it is 0, the pod fails, or is in `CrashLoopBackOff` if it would be restarted |
/// | `restart-seconds` | its containers crash this often, and are back before the pod is seen to be not Ready |
/// | `stop-seconds` | it takes so long to stop once it is deleted |
///
/// Nothing provides volumes, so a pod with a PersistentVolumeClaim stays Pending.
#[derive(Clone, Debug)]
pub struct Member {
    server: ApiServer,
    settings: watch::Sender<kubelet::Settings>,
}

/// A Ready node, with room for 110 pods unless it is told otherwise.
#[derive(Clone, Debug)]
pub struct Node {
    name: String,
    resources: BTreeMap<String, String>,
    labels: BTreeMap<String, String>,
}

impl Sandbox {
    /// Starts a member cluster. Its kubelet runs on the caller's runtime, until the sandbox ends.
    ///
    /// # Errors
    /// If the name is taken or unfit for a file, a server does not start, or a node is refused.
    pub async fn member(&self, name: &str, nodes: &[Node]) -> Result<Member, Error> {
        let server = self.api_server(self.shared_etcd().await?, name, &[]).await?;
        let controllers = self.controller_manager(&server, CONTROLLERS)?;
        self.spawn(&format!("{name}-scheduler"), self.component("kube-scheduler", &server))?;
        let (settings, told) = watch::channel(kubelet::Settings::default());
        let kubelet = kubelet::run(server.control_plane(), told);
        tokio::spawn(self.shared.ended.clone().run_until_cancelled_owned(kubelet));
        let member = Member { server, settings };
        for node in nodes {
            member.add_node(node).await?;
        }
        // No pod is admitted before its account exists.
        let account = "/api/v1/namespaces/default/serviceaccounts/default";
        controllers.started(|| member.server.get(account)).await?;
        Ok(member)
    }
}

impl Member {
    /// The name that it was given.
    pub fn name(&self) -> &str {
        self.server.name()
    }

    /// Its API server.
    pub fn server(&self) -> &ApiServer {
        &self.server
    }

    /// The administrator's client.
    pub fn client(&self) -> Client {
        self.server.client()
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        self.server.kubeconfig()
    }

    /// Adds a node.
    ///
    /// # Errors
    /// If the API server refuses it.
    pub async fn add_node(&self, node: &Node) -> Result<(), Error> {
        let action = format!("add the node {} to {}", node.name, self.name());
        let answer = self.server.create("/api/v1/nodes", &node.manifest()).await;
        answer.map(drop).map_err(|cause| Error::Api { action, cause })
    }

    /// Says when the pods that are not Ready yet become so. Those that are Ready stay so.
    pub fn set_readiness(&self, readiness: Readiness) {
        self.settings.send_modify(|settings| settings.readiness = readiness);
    }

    /// Makes every pod on this member crash-loop, or fail if it is never restarted. With `false` they recover.
    pub fn set_crashing(&self, crashing: bool) {
        self.settings.send_modify(|settings| settings.crashing = crashing);
    }

    /// Makes all nodes NotReady, or Ready again, while the API server stays up.
    ///
    /// On nodes that are NotReady, no pod is Ready, is scheduled, starts or finishes stopping.
    ///
    /// # Errors
    /// If the API server refuses a change.
    pub async fn set_nodes_ready(&self, ready: bool) -> Result<(), Error> {
        const TAINT: &str = "node.kubernetes.io/not-ready";
        self.settings.send_modify(|settings| settings.nodes_down = !ready);
        let (status, reason) =
            if ready { ("True", "KubeletReady") } else { ("False", "KubeletNotReady") };
        let conditions = json!([{"type": "Ready", "status": status, "reason": reason}]);
        let (nodes, params) = (Api::<NodeObject>::all(self.client()), PatchParams::default());
        let change = within_deadline(Box::pin(async {
            for node in nodes.list(&ListParams::default()).await? {
                let name = node.name_any();
                let taints = node.spec.and_then(|spec| spec.taints).into_iter().flatten();
                let mut taints: Vec<_> =
                    taints.filter(|it| it.key != TAINT).map(|it| json!(it)).collect();
                taints.extend((!ready).then(|| json!({"key": TAINT, "effect": "NoSchedule"})));
                let status = Patch::Merge(json!({"status": {"conditions": conditions}}));
                nodes.patch_status(&name, &params, &status).await?;
                let spec = Patch::Merge(json!({"spec": {"taints": taints}}));
                nodes.patch(&name, &params, &spec).await?;
            }
            Ok(())
        }));
        let action = format!("set the readiness of the nodes of {}", self.name());
        change.await.map_err(|cause| Error::Api { action, cause })
    }
}

impl Node {
    /// A node with so much CPU and memory, as Kubernetes writes quantities.
    pub fn new(name: &str, cpu: &str, memory: &str) -> Self {
        Self { name: name.to_owned(), resources: BTreeMap::new(), labels: BTreeMap::new() }
            .resource("cpu", cpu)
            .resource("memory", memory)
            .resource("pods", "110")
            .label("kubernetes.io/hostname", name)
            .label("kubernetes.io/os", "linux")
            .label("kubernetes.io/arch", "amd64")
    }

    /// Sets how much it has of a resource.
    pub fn resource(mut self, name: &str, quantity: &str) -> Self {
        self.resources.insert(name.to_owned(), quantity.to_owned());
        self
    }

    /// Sets a label.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.to_owned(), value.to_owned());
        self
    }

    fn manifest(&self) -> Value {
        json!({
            "metadata": {"name": self.name, "labels": self.labels},
            "status": {
                "capacity": self.resources,
                "allocatable": self.resources,
                "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            },
        })
    }
}
