//! The upgrade of a hub and its members from the first release.
//!
//! `stored.jsonl` has what the binaries of that release stored on a hub and on two members, in the middle of a move
//! of `mover` from `a` to `b`, and of a rollout of `web` that has reached only `a`. Both wait for pods to be Ready.
//! Left out are the pods, the schema of the CRD, most APIs of the targets, and what `berth init` makes again.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_placement_api::Timestamp;
use berth_sandbox::{ApiServer, Member, Node, Process};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::harness::{
    Lab, PATIENT, Rest, Run, alone, condition, eventually, mentions, paths, same,
};

/// On each line, an object as JSON, with its key in etcd.
const STORED: &str = include_str!("stored.jsonl");
const NAMES: [&str; 2] = ["a", "b"];
/// While a pod has this annotation, it does not become Ready.
const SLOW: &str = "sandbox.berth.dev/ready-seconds";

struct Site<'a> {
    lab: &'a Lab,
    hub: ApiServer,
    members: [Member; 2],
}

#[test]
fn in_the_middle_of_a_move_and_of_a_rollout_restarts_no_pod() {
    alone(async |lab| {
        let site = Site::start(lab).await;
        site.berth("init").ok().await;
        site.load().await;
        site.until_pods([(3, 4), (2, 3)]).await;
        upgrade(&site).await;
    });
}

async fn upgrade(site: &Site<'_>) {
    let (client, before) = (site.hub.client(), site.state().await);
    let init = site.berth("init --controller-kubeconfig-out controller.kubeconfig").outcome().await;
    mentions(init.stderr, "run `berth migrate`").unwrap();
    mentions(
        site.berth("join a --renew --hub-kubeconfig-out unused").fails().await,
        "berth migrate",
    )
    .unwrap();

    let lease = paths::named(paths::LEASES, "berth-system", "berth-controller");
    let renewed = format!("{:.6}", Timestamp::now());
    let held = json!({"holderIdentity": "old", "renewTime": renewed, "leaseDurationSeconds": 600});
    client.merge(&lease, &json!({"spec": held})).await;
    mentions(site.berth("migrate").fails().await, "the controller old leads").unwrap();
    client.merge(&lease, &json!({"spec": {"holderIdentity": null}})).await;

    // The controller and one syncer are replaced before the migration, and the other syncer after it.
    let line = format!("--kubeconfig controller.kubeconfig --soak 1s {PATIENT}");
    let _controller = site.lab.daemon("controller", "berth-controller", &line);
    let _a = site.syncer(0).await;
    eventually("the controller has claimed both targets", async || {
        same(client.items(paths::ALLOCATIONS).await.len(), 2)
    })
    .await;
    mentions(site.berth("status").ok().await, "berth migrate").unwrap();

    mentions(site.berth("migrate").ok().await, "again: a; b.").unwrap();
    let contents = site.contents().await;
    assert_eq!(contents.len(), 3, "two revisions of web, and mover: {contents:?}");
    site.until_answered("a").await;
    mentions(site.berth("migrate").ok().await, "again: b.").unwrap();
    let left = client.items(paths::BINDINGS).await;
    let left: Vec<_> = left.iter().map(|it| &it["spec"]["clusterName"]).collect();
    assert_eq!(left, ["b", "b"]);

    let _b = site.syncer(1).await;
    site.until_answered("b").await;
    for _ in 0..2 {
        mentions(site.berth("migrate").ok().await, "Nothing is left").unwrap();
    }
    eventually("nothing old is left", async || {
        same(client.read(paths::BINDINGS).await, Value::Null)?;
        same(client.items(&paths::within(paths::SECRETS, "berth-target-b")).await.len(), 0)?;
        same(site.berth("status").ok().await.contains("migrate"), false)
    })
    .await;
    assert_eq!(site.state().await, before);
    // The controller renders the very content that the migration has stored.
    assert_eq!(site.contents().await, contents);

    eventually("the move and the rollout have ended", async || {
        for member in &site.members {
            release(member, "app").await;
        }
        same(site.pods().await, [(2, 2), (3, 3)])?;
        for placement in client.items(paths::PLACEMENTS).await {
            same(&condition(&placement, "Ready")["status"], "True")?;
        }
        let web = paths::named(paths::DEPLOYMENTS, "default", "web");
        mentions(&site.members[1].client().read(&web).await["spec"], "web:2")?;
        same(client.shares(paths::ALLOCATIONS).await.len(), 3)
    })
    .await;
}

/// Lets the pods that a selector matches become Ready.
async fn release(member: &Member, selector: &str) {
    let pods = paths::within(paths::PODS, "default");
    for pod in member.client().items(&format!("{pods}?labelSelector={selector}")).await {
        let path = format!("{pods}/{}", pod["metadata"]["name"].as_str().unwrap());
        let ready = json!({"metadata": {"annotations": {SLOW: null}}});
        // It may be gone by now.
        let _ = member.client().call(http::Method::PATCH, &path, &ready).await;
    }
}

impl<'a> Site<'a> {
    async fn start(lab: &'a Lab) -> Self {
        let (sandbox, nodes) = (&lab.sandbox, [Node::new("node-1", "10", "64Gi")]);
        let (hub, a, b) = tokio::join!(
            sandbox.hub("hub"),
            sandbox.member("a", &nodes),
            sandbox.member("b", &nodes)
        );
        Self { lab, hub: hub.unwrap(), members: [a.unwrap(), b.unwrap()] }
    }

    fn berth(&self, line: &str) -> Run {
        self.lab.berth(self.hub.kubeconfig(), line)
    }

    /// Writes the objects into etcd itself, so that they keep their uids, on which revisions and records depend.
    async fn load(&self) {
        let put = |line: &str| {
            let (key, object): (String, Value) = serde_json::from_str(line).unwrap();
            let [key, value] = [key, object.to_string()].map(|it| BASE64_STANDARD.encode(it));
            json!({"request_put": {"key": key, "value": value}})
        };
        let body = json!({"success": STORED.lines().map(put).collect::<Value>()}).to_string();
        let request =
            format!("POST /v3/kv/txn HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        let etcd = self.lab.sandbox.shared_etcd().await.unwrap();
        let (mut stream, mut answer) =
            (UnixStream::connect(etcd.socket()).await.unwrap(), String::new());
        stream.write_all(request.as_bytes()).await.unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        mentions(answer, "\"succeeded\":true").unwrap();
    }

    async fn syncer(&self, index: usize) -> Process {
        let (name, member) = (NAMES[index], self.members[index].kubeconfig().display());
        let account = self.hub.kubeconfig_of(&format!("berth-target-{name}"), "berth-syncer").await;
        self.lab.write(&format!("{name}.hub"), &account.unwrap());
        let line = format!("--target {name} --hub-kubeconfig {name}.hub --kubeconfig {member}");
        self.lab.daemon(&format!("syncer-{name}"), "berth-syncer", &line)
    }

    async fn until_answered(&self, target: &str) {
        let (client, pages) = (self.hub.client(), paths::of_target(target));
        eventually(
            &format!("the new syncer of {target} has reported on both shares"),
            async || {
                let status =
                    client.read(&format!("{}/{target}", paths::TARGETS)).await["status"].take();
                same(status["observedClaim"].is_string(), true)?;
                let shares = client.shares(&pages).await;
                let reported =
                    shares.iter().map(|it| it["report"]["state"].as_str().unwrap_or("none"));
                same(reported.collect::<BTreeSet<_>>(), ["NotReady", "Ready"].into())
            },
        )
        .await;
    }

    /// For each member, how many pods are Ready, and how many exist.
    async fn pods(&self) -> Vec<(usize, usize)> {
        let count = async |member: &Member| {
            let pods = member.client().items(paths::PODS).await;
            (
                pods.iter().filter(|it| condition(it, "Ready")["status"] == "True").count(),
                pods.len(),
            )
        };
        join_all(self.members.iter().map(count)).await
    }

    /// Waits for such pods, of which only that of `mover` on `a` is let become Ready.
    async fn until_pods(&self, wanted: [(usize, usize); 2]) {
        eventually(&format!("the members run {wanted:?}"), async || {
            release(&self.members[0], "app%3Dmover").await;
            same(self.pods().await, wanted)
        })
        .await;
    }

    /// What the upgrade must not change: the pods, the members' objects, and where each placement is decided to run.
    async fn state(&self) -> Vec<Value> {
        let mut all = Vec::new();
        for member in &self.members {
            for path in [paths::PODS, paths::DEPLOYMENTS, paths::SECRETS] {
                for it in member.client().items(&paths::within(path, "default")).await {
                    let metadata = &it["metadata"];
                    all.push(json!([
                        metadata["uid"],
                        metadata["deletionTimestamp"],
                        it["spec"],
                        it["data"]
                    ]));
                }
            }
        }
        for decision in self.hub.client().items(paths::DECISIONS).await {
            let shares = decision["spec"]["clusters"].as_array().unwrap().iter();
            all.extend(shares.map(|it| json!([it["clusterName"], it["replicas"]])));
        }
        all
    }

    /// The digests of the content that the pages name.
    async fn contents(&self) -> BTreeSet<String> {
        let shares = self.hub.client().shares(paths::ALLOCATIONS).await;
        shares.iter().map(|it| it["content"]["digest"].as_str().unwrap().to_owned()).collect()
    }
}
