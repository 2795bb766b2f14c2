//! kcp or its stand-in, with the tests' workspaces.

use std::path::PathBuf;

use berth_kcp_standin::{Fault, Options, Shard, StandIn};
use berth_sandbox::{ClientCertificate, Kcp, KcpPrograms, Signal};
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

pub(super) enum Server {
    StandIn(StandIn),
    Real(Kcp),
}

pub(super) struct Tree {
    pub(super) lab: Lab,
    pub(super) server: Server,
    /// For `kcp-admin`.
    admin: Kubeconfig,
    /// The address to which `/clusters/…` is appended.
    pub(super) url: String,
}

/// The real kcp that the tests are to use, if any.
pub(crate) fn real_kcp() -> Option<KcpPrograms> {
    let programs = KcpPrograms::at(std::env::var_os("BERTH_TEST_KCP")?.as_ref()).unwrap();
    let is_single = std::env::var("BERTH_TEST_KCP_SHARDS").is_ok_and(|it| it == "1");
    assert!(
        is_single || programs.shards().len() == 2,
        "put kcp-front-proxy and cache-server beside kcp, or set BERTH_TEST_KCP_SHARDS=1"
    );
    Some(if is_single { programs.with_one_shard() } else { programs })
}

/// The ordinary user who administers a workspace, and no other.
pub(super) fn user_of(workspace: &str) -> String {
    format!("admin-of-{}", workspace.replace(':', "-"))
}

impl Tree {
    /// A real kcp or the stand-in, with no workspace but `root`.
    pub(super) async fn bare(real: Option<KcpPrograms>) -> Self {
        let lab = Lab::new().await;
        let (url, admin, server) = if let Some(programs) = real {
            let kcp = lab.sandbox.kcp(&programs).await.unwrap();
            (kcp.url().to_owned(), kcp.kubeconfig_for("root").unwrap(), Server::Real(kcp))
        } else {
            let kcp = StandIn::start(lab.sandbox.programs(), Options::default()).await.unwrap();
            kcp.inject(Fault::Conflicts);
            (kcp.url().to_owned(), kcp.kubeconfig_for("root"), Server::StandIn(kcp))
        };
        Self { lab, server, admin: Kubeconfig::from_yaml(&admin).unwrap(), url }
    }

    /// The same with the tests' workspaces.
    pub(super) async fn grow(real: Option<KcpPrograms>) -> Self {
        let tree = Self::bare(real).await;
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
        let Server::StandIn(stand_in) = &self.server else { panic!("run the test on_stand_in") };
        stand_in
    }

    /// Has the shard `beta` take requests and answer none, or go on.
    pub(super) fn set_beta_hung(&self, is_hung: bool) {
        match &self.server {
            Server::StandIn(it) if is_hung => it.inject(Fault::ShardHung(Shard::Beta)),
            Server::StandIn(it) => it.clear(Fault::ShardHung(Shard::Beta)),
            Server::Real(it) => {
                it.shard("beta").unwrap().signal(if is_hung { Signal::STOP } else { Signal::CONT });
            }
        }
    }

    /// Takes all of kcp away while `meanwhile` runs. No watch can be resumed on the stand-in afterwards.
    pub(super) async fn restart(&self, meanwhile: impl Future<Output = ()>) {
        match &self.server {
            Server::StandIn(it) => {
                let shards = [Shard::Root, Shard::Beta];
                shards.into_iter().for_each(|shard| it.inject(Fault::ShardDown(shard)));
                meanwhile.await;
                for shard in shards {
                    it.expire_watches(shard);
                    it.clear(Fault::ShardDown(shard));
                }
            }
            Server::Real(it) => {
                it.stop().await;
                meanwhile.await;
                it.start().await.unwrap();
            }
        }
    }

    /// Has the front know the keys with which the shards sign tokens, or not.
    pub(super) async fn set_accepts_tokens(&self, accepts: bool) {
        match &self.server {
            Server::StandIn(it) if accepts => it.clear(Fault::UnknownSigningKey),
            Server::StandIn(it) => it.inject(Fault::UnknownSigningKey),
            Server::Real(it) => it.set_accepts_tokens(accepts).await.unwrap(),
        }
    }

    /// A client certificate of an ordinary user. That of `fleet` is in the group `platform-team`.
    pub(super) fn certificate_of(&self, user: &str) -> ClientCertificate {
        let group = (user == user_of(FLEET)).then_some("platform-team");
        match &self.server {
            Server::StandIn(it) => it.issue_to(user, group).unwrap(),
            Server::Real(_) => self.lab.sandbox.certificate().issue_to(user, group).unwrap(),
        }
    }

    /// The kubeconfig of an ordinary user for a workspace.
    pub(super) fn kubeconfig_of(&self, user: &str, workspace: &str) -> PathBuf {
        let name = format!("{user}-in-{}.kubeconfig", workspace.replace(':', "-"));
        if self.lab.path(&name).exists() {
            return self.lab.path(&name);
        }
        let authority = match &self.server {
            Server::StandIn(it) => it.certificate(),
            Server::Real(_) => self.lab.sandbox.certificate(),
        };
        let url = format!("{}/clusters/{workspace}", self.url);
        self.lab.write(&name, &authority.kubeconfig_with(user, &url, &self.certificate_of(user)))
    }

    /// `berth` as the ordinary user who administers a workspace from [`Self::make`].
    pub(super) fn user(&self, workspace: &str, line: &str) -> Run {
        self.lab.berth(&self.kubeconfig_of(&user_of(workspace), workspace), line)
    }

    /// Lets a workspace's [user](user_of) administer it.
    pub(super) async fn appoint(&self, workspace: &str) {
        let (client, user) = (self.client(workspace).await, user_of(workspace));
        if client.read(&format!("{RBAC}/clusterrolebindings/{user}")).await.is_null() {
            bind_role(&client, &user, "cluster-admin", &json!({"kind": "User", "name": user}))
                .await;
            let kubeconfig = self.kubeconfig_of(&user, workspace);
            eventually(&format!("{user} may enter"), async || {
                let asked = self.lab.kubectl(&kubeconfig, "get --raw /api/v1/namespaces/default");
                let outcome = asked.outcome().await;
                same(outcome.code, Some(0)).map_err(|_| outcome.stderr)
            })
            .await;
        }
    }

    /// Makes a workspace with a [user](user_of) of its own, and waits until it is ready.
    pub(super) async fn make(&self, workspace: &str) {
        let (parent, name) = workspace.rsplit_once(':').unwrap();
        let has_beta = !matches!(&self.server, Server::Real(it) if it.shard("beta").is_none());
        let shard = if has_beta && [LAB, EDGE].contains(&workspace) { "beta" } else { "root" };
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
        self.appoint(workspace).await;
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
