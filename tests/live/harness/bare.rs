//! A hub and its controller with no members, which is all that placements that only decide need.

use berth_sandbox::{ApiServer, Process};
use kube::Client;
use serde_json::{Value, json};

use super::{Lab, Rest, Run, condition, eventually, mentions, paths};

pub(crate) struct Bare<'a> {
    lab: &'a Lab,
    pub(crate) server: ApiServer,
}

impl<'a> Bare<'a> {
    /// A hub with these namespaces, on which `berth init` has been run with these flags.
    pub(crate) async fn start(lab: &'a Lab, namespaces: &[&str], flags: &str) -> Self {
        let etcd = lab.sandbox.etcd().await.unwrap();
        let hub = Self { lab, server: lab.sandbox.api_server(&etcd, "hub", &[]).await.unwrap() };
        let init = format!("init --controller-kubeconfig-out controller.kubeconfig {flags}");
        hub.berth(&init).ok().await;
        for name in namespaces {
            hub.client().create("/api/v1/namespaces", &json!({"metadata": {"name": name}})).await;
        }
        hub
    }

    /// Starts the only controller, which ends when it is dropped.
    pub(crate) fn controller(&self, name: &str, flags: &str) -> Process {
        let line = format!("--kubeconfig controller.kubeconfig --leader-elect=false {flags}");
        self.lab.daemon(name, "berth-controller", &line)
    }

    pub(crate) fn client(&self) -> Client {
        self.server.client()
    }

    pub(crate) fn berth(&self, line: &str) -> Run {
        self.lab.berth(self.server.kubeconfig(), line)
    }

    pub(crate) fn kubectl(&self, line: &str) -> Run {
        self.lab.kubectl(self.server.kubeconfig(), line)
    }

    /// Insists that the roles that berth gave the controller were enough.
    pub(crate) fn assert_nothing_was_forbidden(&self) {
        let mut requests = self.server.audit().unwrap();
        requests.retain(|it| it.code == 403 && it.user.ends_with(":berth-controller"));
        assert_eq!(requests, []);
    }
}

/// Creates a placement that selects nothing, and gives its path.
pub(crate) async fn decide(client: &Client, namespace: &str, name: &str, spec: Value) -> String {
    let mut placement = json!({
        "apiVersion": "placement.kcp.io/v1alpha1", "kind": "WorkloadPlacement", "metadata": {"name": name},
    });
    placement["spec"] = spec;
    client.create(&paths::within(paths::PLACEMENTS, namespace), &placement).await;
    paths::named(paths::PLACEMENTS, namespace, name)
}

/// Waits until a condition of the object at a path has these words.
pub(crate) async fn until_says(client: &Client, path: &str, type_: &str, words: &str) {
    eventually(&format!("{type_} says {words}"), async || {
        mentions(condition(&client.read(path).await, type_), words)
    })
    .await;
}
