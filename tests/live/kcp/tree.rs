//! kcp or its stand-in, with the tests' workspaces.

use std::path::{Path, PathBuf};

use berth_kcp_standin::{Fault, Options, StandIn};
use futures::future::join_all;
use http::Method;
use kube::Client;
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use super::{EDGE, FLEET, HOME, LAB, SHOP};
use crate::harness::{Lab, Rest, Run, eventually, same};

pub(super) const WORKSPACES: &str = "/apis/tenancy.kcp.io/v1alpha1/workspaces";
pub(super) const EXPORTS: &str = "/apis/apis.kcp.io/v1alpha2/apiexports";
pub(super) const API_BINDINGS: &str = "/apis/apis.kcp.io/v1alpha2/apibindings";
pub(super) const SCHEMAS: &str = "/apis/apis.kcp.io/v1alpha1/apiresourceschemas";
pub(super) const SLICES: &str = "/apis/apis.kcp.io/v1alpha1/apiexportendpointslices";
pub(super) const LOGICAL_CLUSTER: &str = "/apis/core.kcp.io/v1alpha1/logicalclusters/cluster";
pub(super) const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

pub(super) struct Tree {
    pub(super) lab: Lab,
    stand_in: Option<StandIn>,
    /// For `kcp-admin`, with only its current context.
    admin: Kubeconfig,
    /// The address to which `/clusters/…` is appended.
    pub(super) url: String,
}

impl Tree {
    pub(super) async fn stand_in() -> Self {
        let lab = Lab::new().await;
        let stand_in = StandIn::start(lab.sandbox.programs(), Options::default()).await.unwrap();
        stand_in.inject(Fault::Conflicts);
        let admin = Kubeconfig::read_from(stand_in.kubeconfig()).unwrap();
        Self::grow(lab, Some(stand_in), admin).await
    }

    pub(super) async fn real(binary: &Path) -> Self {
        let lab = Lab::new().await;
        let ports = [(); 3].map(|()| lab.sandbox.port().unwrap());
        let [secure, client, peer] = ports.each_ref().map(|port| port.address().port());
        let line = format!(
            "start --root-directory kcp --bind-address 127.0.0.1 --secure-port {secure} \
             --embedded-etcd-client-port {client} --embedded-etcd-peer-port {peer}"
        );
        let binary = binary.canonicalize().expect("BERTH_TEST_KCP is the path of kcp");
        // kcp binds its ports without sharing them.
        drop(ports);
        let process = lab.sandbox.spawn("kcp", lab.command(&binary, &line)).unwrap();
        let file = lab.path("kcp/admin.kubeconfig");
        eventually("kcp serves workspaces", async || {
            assert_eq!(process.exited(), None, "kcp has ended");
            let outcome = lab.kubectl(&file, "get workspacetype universal").outcome().await;
            if outcome.code == Some(0) { Ok(()) } else { Err(outcome.stderr) }
        })
        .await;
        let admin = Kubeconfig::read_from(&file).unwrap();
        Self::grow(lab, None, admin).await
    }

    async fn grow(lab: Lab, stand_in: Option<StandIn>, mut admin: Kubeconfig) -> Self {
        admin.contexts.retain(|context| Some(&context.name) == admin.current_context.as_ref());
        let context = admin.contexts[0].context.clone().unwrap();
        admin.clusters.retain(|cluster| cluster.name == context.cluster);
        admin.auth_infos.retain(|user| Some(&user.name) == context.user.as_ref());
        let server = admin.clusters[0].cluster.clone().unwrap().server.unwrap();
        let tree = Self {
            lab,
            stand_in,
            admin,
            url: server.strip_suffix("/clusters/root").unwrap().to_owned(),
        };
        let branches = [&[HOME, SHOP][..], &[FLEET], &[LAB], &[EDGE]];
        join_all(branches.map(async |branch| {
            for workspace in branch {
                tree.make(workspace).await;
            }
        }))
        .await;
        tree
    }

    /// The stand-in, for its faults.
    pub(super) fn faults(&self) -> &StandIn {
        self.stand_in.as_ref().expect("the test runs on_stand_in")
    }

    /// Makes a workspace, and waits until it is ready.
    pub(super) async fn make(&self, workspace: &str) {
        let (parent, name) = workspace.rsplit_once(':').unwrap();
        let shard = if self.stand_in.is_some() && [LAB, EDGE].contains(&workspace) {
            "beta"
        } else {
            "root"
        };
        let object = json!({
            "apiVersion": "tenancy.kcp.io/v1alpha1", "kind": "Workspace", "metadata": {"name": name},
            "spec": {"location": {"selector": {"matchLabels": {"name": shard}}}},
        });
        let parent = self.client(parent).await;
        parent.create(WORKSPACES, &object).await;
        eventually(&format!("{workspace} is ready"), async || {
            same(&parent.read(&format!("{WORKSPACES}/{name}")).await["status"]["phase"], "Ready")
        })
        .await;
    }

    /// Deletes a workspace, and waits until it is gone.
    pub(super) async fn delete(&self, workspace: &str) {
        let (parent, name) = workspace.rsplit_once(':').unwrap();
        gone(&self.client(parent).await, &format!("{WORKSPACES}/{name}")).await;
    }

    /// The name of a workspace's logical cluster.
    pub(super) async fn cluster(&self, workspace: &str) -> String {
        let own = self.client(workspace).await.read(LOGICAL_CLUSTER).await;
        own["metadata"]["annotations"]["kcp.io/cluster"].as_str().unwrap().to_owned()
    }

    /// kcp's administrator in a workspace.
    pub(super) async fn client(&self, workspace: &str) -> Client {
        self.client_at(&format!("{}/clusters/{workspace}", self.url), None).await
    }

    /// A client of any API root: the administrator's, or with a token.
    pub(super) async fn client_at(&self, server: &str, token: Option<&str>) -> Client {
        let options = KubeConfigOptions::default();
        let mut config =
            kube::Config::from_custom_kubeconfig(self.settings(server, token), &options)
                .await
                .unwrap();
        config.default_retry = false;
        config.proxy_url = None;
        Client::try_from(config).unwrap()
    }

    /// A kubeconfig for a workspace: the administrator's, or with a token.
    pub(super) fn kubeconfig(&self, workspace: &str, token: Option<&str>) -> PathBuf {
        let settings = self.settings(&format!("{}/clusters/{workspace}", self.url), token);
        let user = token.map_or("admin", |token| &token[token.len() - 12..]);
        // A colon would separate two files in KUBECONFIG.
        let name = format!("{}-{user}.kubeconfig", workspace.replace(':', "-"));
        let text = serde_json::to_string(&settings).unwrap();
        if self.lab.path(&name).exists() {
            self.lab.path(&name)
        } else {
            self.lab.write(&name, &text)
        }
    }

    /// `berth` as the administrator.
    pub(super) fn berth(&self, workspace: &str, line: &str) -> Run {
        self.lab.berth(&self.kubeconfig(workspace, None), line)
    }

    /// `kubectl` as the administrator.
    pub(super) fn kubectl(&self, workspace: &str, line: &str) -> Run {
        self.lab.kubectl(&self.kubeconfig(workspace, None), line)
    }

    /// A token of the account `default/owner`, which may do everything in its workspace and nothing elsewhere.
    pub(super) async fn owner(&self, workspace: &str) -> String {
        let client = self.client(workspace).await;
        let accounts = "/api/v1/namespaces/default/serviceaccounts";
        if client.read(&format!("{accounts}/owner")).await.is_null() {
            client.create(accounts, &json!({"metadata": {"name": "owner"}})).await;
            let subject =
                json!({"kind": "ServiceAccount", "namespace": "default", "name": "owner"});
            bind_role(&client, "owner", "cluster-admin", &subject).await;
        }
        let answer = client.create(&format!("{accounts}/owner/token"), &json!({"spec": {}})).await;
        answer["status"]["token"].as_str().unwrap().to_owned()
    }

    fn settings(&self, server: &str, token: Option<&str>) -> Kubeconfig {
        let mut settings = self.admin.clone();
        settings.clusters[0].cluster.as_mut().unwrap().server = Some(server.to_owned());
        if let Some(token) = token {
            let user = AuthInfo { token: Some(token.to_owned().into()), ..AuthInfo::default() };
            settings.auth_infos[0].auth_info = Some(user);
        }
        settings
    }
}

/// Binds a cluster role to a subject.
pub(super) async fn bind_role(client: &Client, name: &str, role: &str, subject: &Value) {
    let role = json!({"kind": "ClusterRole", "name": role});
    let binding = json!({"metadata": {"name": name}, "roleRef": role, "subjects": [subject]});
    client.create(&format!("{RBAC}/clusterrolebindings"), &binding).await;
}

/// Deletes an object, and waits for its finalizers.
pub(super) async fn gone(client: &Client, path: &str) {
    client.remove(path).await;
    eventually(&format!("{path} is gone"), async || same(client.read(path).await, Value::Null))
        .await;
}

/// The HTTP status of a request's refusal, or 200.
pub(super) async fn code(client: &Client, method: Method, path: &str, body: &Value) -> u16 {
    client.call(method, path, body).await.map_or_else(|(code, _)| code, |_| 200)
}
