//! The guide to Argo CD, on real clusters.
//!
//! The test plays Argo CD's part, unless `BERTH_TEST_ARGOCD` has the path of the real program.

mod played;
mod real;

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use berth_sandbox::{Member, Node, Readiness};
use futures::future::{Either, join, join_all, pending, select};
use serde_json::{Value, json};

use crate::harness::bare::{Bare, until_says};
use crate::harness::{Lab, Rest, alone, condition, eventually, mentions, paths, same};

const GUIDE: &str = include_str!("../../../../docs/tasks/argo-cd.md");
const ARGO_CD: &str = "/apis/argoproj.io/v1alpha1/namespaces/argocd";
const COPY: &str = "/apis/placement.kcp.io/v1alpha1/namespaces/argocd/publisheddecisions/shop.web";
/// A move that went by this timer would be over before any of the story's waits.
const FLAGS: &str = "--publish-namespace argocd --overlap 1s";
const PAST_THE_OVERLAP: Duration = Duration::from_secs(3);

/// What the example's chart renders.
fn deployment(replicas: &Value) -> Value {
    let labels = json!({"app": "web"});
    let pod = json!({"containers": [{"name": "web", "image": "web:1"}]});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {
            "replicas": replicas, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    })
}

/// Argo CD's kinds, with no schemas.
async fn define_kinds(hub: &Bare<'_>) {
    for (kind, subresources) in [
        ("Application", json!({})),
        ("ApplicationSet", json!({"status": {}})),
        ("AppProject", json!({})),
    ] {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let version = json!({
            "name": "v1alpha1", "served": true, "storage": true, "schema": schema, "subresources": subresources,
        });
        let definition = json!({
            "metadata": {"name": format!("{plural}.argoproj.io")},
            "spec": {
                "group": "argoproj.io", "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural}, "versions": [version],
            },
        });
        hub.client()
            .create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition)
            .await;
    }
    hub.kubectl("wait --for=condition=Established crd --all").ok().await;
}

/// Puts the shipped files where the guide has them, with the example edited for this repository and for haste.
fn check_out(lab: &Lab) {
    let shipped = Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy/argocd");
    std::fs::create_dir_all(lab.path("deploy/argocd")).unwrap();
    for name in ["generator.yaml", "example.yaml"] {
        let text = (std::fs::read_to_string(shipped.join(name)).unwrap())
            .replace(
                "https://git.example.com/shop.git",
                &format!("file://{}", lab.path("shop").display()),
            )
            .replace("requeueAfterSeconds: 30", "requeueAfterSeconds: 1");
        lab.write(&format!("deploy/argocd/{name}"), &text);
    }
}

async fn pods(member: &Member) -> Vec<Value> {
    member.client().items(&paths::within(paths::PODS, "shop")).await
}

async fn ready_pods(members: &[Member]) -> usize {
    let is_ready = |pod: &&Value| {
        pod["metadata"]["deletionTimestamp"].is_null()
            && condition(pod, "Ready")["status"] == "True"
    };
    join_all(members.iter().map(pods)).await.iter().flatten().filter(is_ready).count()
}

struct Story<'a> {
    hub: &'a Bare<'a>,
    members: &'a [Member; 2],
    /// How many pods must be ready at every moment.
    least: Cell<usize>,
}

impl Story<'_> {
    async fn keep_watch(&self) {
        loop {
            // Two clusters cannot be read at one instant, so a shortfall must show twice.
            if ready_pods(self.members).await < self.least.get() {
                let (least, ready) = (self.least.get(), ready_pods(self.members).await);
                assert!(ready >= least, "only {ready} replicas are ready");
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn add_target(&self, name: &str) {
        let target = json!({
            "apiVersion": "workload.kcp.io/v1alpha1", "kind": "SyncTarget",
            "metadata": {"name": name, "labels": {"env": "prod"}}, "spec": {"noSyncer": true},
        });
        self.hub.client().create(paths::TARGETS, &target).await;
        until_says(&self.hub.client(), &format!("{}/{name}", paths::TARGETS), "Ready", "True")
            .await;
    }

    async fn until_listed(&self, wanted: &str) {
        eventually(&format!("the copy lists {wanted}"), async || {
            let copy = self.hub.client().call(http::Method::GET, COPY, &Value::Null).await;
            let copy = copy.map_err(|(_, message)| message)?;
            let entry =
                |it: &Value| format!("{}={}", it["clusterName"], it["replicas"]).replace('"', "");
            let entries: Vec<_> =
                copy["status"]["decisions"].as_array().unwrap().iter().map(entry).collect();
            same(entries.join(" "), wanted)
        })
        .await;
    }

    async fn until_ready_says(&self, words: &str) {
        let web = paths::named(paths::PLACEMENTS, "shop", "web");
        until_says(&self.hub.client(), &web, "Ready", words).await;
    }

    /// Waits until a move is over, with so many pods on each member.
    async fn until_runs(&self, listed: &str, counts: [usize; 2]) {
        self.until_listed(listed).await;
        eventually(&format!("the members run {counts:?}"), async || {
            same(
                join_all(self.members.iter().map(pods))
                    .await
                    .iter()
                    .map(Vec::len)
                    .collect::<Vec<_>>(),
                counts,
            )
        })
        .await;
        self.until_ready_says("all ready").await;
    }

    async fn follow_the_guide(&self) {
        let section = GUIDE.split_once("\n## Set it up\n").unwrap().1;
        let steps = section.split("```").nth(1).unwrap().strip_prefix("sh\n").unwrap();
        for step in steps.lines() {
            let line = step.split('#').next().unwrap().strip_prefix("kubectl ").unwrap();
            self.hub.kubectl(line).ok().await;
        }
    }

    async fn tell(&self) {
        let (hub, [_, b]) = (self.hub, self.members);
        self.add_target("a").await;
        self.follow_the_guide().await;
        self.until_runs("a=6", [6, 0]).await;
        self.least.set(6);

        // It widens to a cluster whose pods do not start.
        b.set_readiness(Readiness::Held);
        self.add_target("b").await;
        self.until_ready_says("b: the Application web-b is Synced and Progressing").await;
        tokio::time::sleep(PAST_THE_OVERLAP).await;
        self.until_listed("a=6 b=3").await;
        b.set_readiness(Readiness::default());
        self.until_runs("a=3 b=3", [3, 3]).await;

        // A drain picks a target that Argo CD does not know, which is then deleted.
        self.add_target("unknown").await;
        let refusal = hub.berth("drain b --timeout 4s").fails().await;
        mentions(refusal, "shop/web").unwrap();
        self.until_ready_says("unknown: the ApplicationSet web has made no Application").await;
        self.until_listed("a=3 b=3 unknown=3").await;
        hub.kubectl("delete synctarget unknown").ok().await;
        hub.berth("drain b").ok().await;
        assert_eq!(hub.client().items(&format!("{ARGO_CD}/applications")).await.len(), 1);
        self.until_runs("a=6", [6, 0]).await;

        // Its only cluster is said to be down, though it still serves.
        hub.berth("uncordon b").ok().await;
        let edit = |spec: &str| {
            hub.kubectl("-n shop patch workloadplacement web --type merge -p")
                .arg(format!("{{\"spec\":{spec}}}"))
        };
        edit(r#"{"failover":{"afterSeconds":0}}"#).ok().await;
        let phase = |phase: &str| {
            hub.kubectl("patch synctarget a --subresource status --type merge -p")
                .arg(json!({"status": {"phase": phase}}).to_string())
        };
        phase("NotReady").ok().await;
        self.until_runs("b=6", [0, 6]).await;

        // A selector is mistyped, and then the target on which it runs is deleted.
        edit(r#"{"clusterSelector":{"matchLabels":{"env":"porod"}}}"#).ok().await;
        phase("Ready").ok().await;
        hub.kubectl("delete synctarget b").ok().await;
        until_says(
            &hub.client(),
            &paths::named(paths::PLACEMENTS, "shop", "web"),
            "Held",
            "NoReplacement",
        )
        .await;
        edit(r#"{"clusterSelector":{"matchLabels":{"env":"prod"}}}"#).ok().await;
        self.until_runs("a=6", [6, 0]).await;

        // The placement is deleted. A new one could only go to the other cluster.
        self.add_target("b").await;
        self.until_runs("a=3 b=3", [3, 3]).await;
        hub.berth("cordon a").ok().await;
        hub.kubectl("-n shop delete workloadplacement web").ok().await;
        hub.kubectl("apply -f deploy/argocd/example.yaml").ok().await;
        self.until_runs("a=3 b=3", [3, 3]).await;
    }
}

#[test]
fn no_drain_failover_widening_or_mistake_loses_a_replica_that_argo_cd_deploys() {
    alone(async |lab| {
        let nodes = [Node::new("node", "8", "16Gi")];
        let member = async |name| lab.sandbox.member(name, &nodes).await.unwrap();
        let (hub, (a, b)) =
            join(Bare::start(lab, &["argocd"], ""), join(member("a"), member("b"))).await;
        let (members, _controller) = ([a, b], hub.controller("controller", FLAGS));
        define_kinds(&hub).await;
        check_out(lab);
        let real = match std::env::var_os("BERTH_TEST_ARGOCD") {
            Some(program) => Some(real::start(lab, Path::new(&program), &hub, &members).await),
            None => None,
        };
        let argo_cd = match real {
            Some(_) => Either::Left(pending()),
            None => Either::Right(played::play(hub.client(), &members)),
        };
        let story = Story { hub: &hub, members: &members, least: Cell::new(0) };
        select(Box::pin(story.tell()), Box::pin(join(story.keep_watch(), argo_cd))).await;
        hub.assert_nothing_was_forbidden();
    });
}
