//! A hub that loses berth's objects, or is restored from a backup, under running syncers.

use berth_placement_api::layout::record_name;
use berth_placement_api::{PlacementKey, WorkspacePath};
use berth_sandbox::{ApiServer, Etcd, Member, Node, Process};
use serde_json::{Value, json};

use crate::harness::documents::{deployment, evenly, first_of, only_on, placement, stream};
use crate::harness::{
    Lab, PATIENT, Rest, Run, alone, condition, eventually, mentions, paths, same,
};

const NAMES: [&str; 2] = ["a", "b"];
const CLAIMS: &str = "/api/v1/persistentvolumeclaims";

/// A hub with an etcd of its own, and two members.
struct Site<'a> {
    lab: &'a Lab,
    etcd: Etcd,
    hub: ApiServer,
    members: [Member; 2],
    processes: Vec<Process>,
}

impl<'a> Site<'a> {
    async fn start(lab: &'a Lab) -> Self {
        let (sandbox, nodes) = (&lab.sandbox, [Node::new("node-1", "10", "64Gi")]);
        let etcd = sandbox.etcd().await.unwrap();
        let (hub, a, b) = tokio::join!(
            sandbox.hub_on(&etcd, "hub"),
            sandbox.member("a", &nodes),
            sandbox.member("b", &nodes)
        );
        let members = [a.unwrap(), b.unwrap()];
        let mut site = Self { lab, etcd, hub: hub.unwrap(), members, processes: Vec::new() };
        site.init_and_start_controller().await;
        let class = json!({"metadata": {"name": "late"}, "provisioner": "example.com/none",
            "volumeBindingMode": "WaitForFirstConsumer"});
        for index in 0..2 {
            site.members[index]
                .client()
                .create("/apis/storage.k8s.io/v1/storageclasses", &class)
                .await;
            site.join(index).await;
            site.processes.push(site.syncer(index));
        }
        site.until_targets_are_ready().await;
        site
    }

    fn berth(&self, line: &str) -> Run {
        self.lab.berth(self.hub.kubeconfig(), line)
    }

    async fn delete(&self, what: &str) {
        self.lab.kubectl(self.hub.kubeconfig(), &format!("delete {what}")).ok().await;
    }

    async fn apply(&self, documents: &[Value]) {
        self.berth("apply -f -").input(&stream(documents)).ok().await;
    }

    /// The controller is the first of the processes.
    async fn init_and_start_controller(&mut self) {
        if !self.processes.is_empty() {
            self.processes.remove(0).kill().await;
        }
        // Nobody waits for the Lease of the one that was killed.
        let lease = paths::named(paths::LEASES, "berth-system", "berth-controller");
        let _ = self.hub.client().call(http::Method::DELETE, &lease, &Value::Null).await;
        self.berth("init --controller-kubeconfig-out controller.kubeconfig").ok().await;
        let line = format!("--kubeconfig controller.kubeconfig --soak 1s {PATIENT}");
        self.processes.insert(0, self.lab.daemon("controller", "berth-controller", &line));
    }

    async fn join(&self, index: usize) {
        let name = NAMES[index];
        let line = format!(
            "join {name} --label name={name} --hub-kubeconfig-out {name}.hub --cluster-kubeconfig"
        );
        self.berth(&line).arg(self.members[index].kubeconfig()).ok().await;
    }

    fn syncer(&self, index: usize) -> Process {
        let (name, member) = (NAMES[index], self.members[index].kubeconfig().display());
        let line = format!(
            "--target {name} --hub-kubeconfig {name}.hub --kubeconfig {member} --heartbeat 5s"
        );
        self.lab.daemon(&format!("syncer-{name}"), "berth-syncer", &line)
    }

    async fn until_targets(&self, what: &str, check: impl Fn(&Value) -> Result<(), String>) {
        eventually(what, async || {
            self.hub.client().items(paths::TARGETS).await.iter().try_for_each(&check)
        })
        .await;
    }

    async fn until_targets_are_ready(&self) {
        self.until_targets("the targets are Ready, and hold nothing back", |it| {
            same(&it["status"]["phase"], "Ready")?;
            same(&it["status"]["unmatchedShares"], &Value::Null)?;
            same(&it["status"]["restoreDetected"], &Value::Null)
        })
        .await;
    }

    /// Waits until so many placements, their decisions and so many shares are there and Ready.
    async fn until_in_control(&self, placements: usize, shares: usize) {
        let client = self.hub.client();
        eventually("berth is in control", async || {
            same(client.items(paths::DECISIONS).await.len(), placements)?;
            let allocated = client.shares(paths::ALLOCATIONS).await;
            same(allocated.len(), shares).map_err(|it| format!("shares: {it}"))?;
            for it in allocated {
                same(&it["report"]["state"], "Ready").map_err(|_| it.to_string())?;
                let content = format!(
                    "{}/{}.0.0",
                    paths::CONTENT,
                    it["content"]["digest"].as_str().unwrap_or("none")
                );
                same(client.read(&content).await.is_object(), true)
                    .map_err(|_| format!("no content: {it}"))?;
            }
            let all = client.items(paths::PLACEMENTS).await;
            same(all.len(), placements)?;
            for it in all {
                same(&condition(&it, "Ready")["status"], "True")
                    .map_err(|_| format!("{}: {}", it["metadata"]["name"], it["status"]))?;
            }
            Ok(())
        })
        .await;
        self.until_targets_are_ready().await;
    }

    /// Each object of a kind in the members' namespace `default`, as `MEMBER NAME UID`.
    async fn on_members(&self, collection: &str) -> Vec<String> {
        let mut all = Vec::new();
        for member in &self.members {
            for it in member.client().items(&paths::within(collection, "default")).await {
                let [name, uid] =
                    ["name", "uid"].map(|field| it["metadata"][field].as_str().unwrap());
                let state =
                    if it["metadata"]["deletionTimestamp"].is_null() { uid } else { "deleted" };
                all.push(format!("{} {name} {state}", member.name()));
            }
        }
        all
    }

    async fn pods_and_claims(&self) -> [Vec<String>; 2] {
        [self.on_members(paths::PODS).await, self.on_members(CLAIMS).await]
    }

    async fn until_pods(&self, count: usize) {
        eventually(&format!("{count} pods are left"), async || {
            same(self.on_members(paths::PODS).await.len(), count)
        })
        .await;
    }

    /// Applies what prefers `a` while only `b` can take it, so that deciding it afresh would move it.
    async fn apply_to_b(&self, documents: &[Value], placements: usize, shares: usize) {
        self.berth("cordon a").ok().await;
        self.until_targets("the controller has seen the cordon", |it| {
            same(&it["status"]["observedGeneration"], &it["metadata"]["generation"])
        })
        .await;
        self.apply(documents).await;
        self.until_in_control(placements, shares).await;
        self.berth("uncordon a").ok().await;
    }

    async fn restore(&self, backup: &std::path::Path) {
        self.hub.stop().await;
        self.lab.sandbox.restore(&self.etcd, backup).await.unwrap();
        self.hub.start().await.unwrap();
    }
}

fn web(version: u32) -> [Value; 2] {
    [deployment("web", 2, &format!("example.com/web:{version}")), placement("web", evenly())]
}

fn single(name: &str) -> [Value; 2] {
    [deployment(name, 1, "example.com/web:1"), placement(name, first_of(NAMES))]
}

/// A Deployment beside these claims, whose placement has `deleteData`.
fn database(claims: &[&str]) -> Vec<Value> {
    let claim = |name| {
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim",
            "metadata": {"name": name, "labels": {"app": "db"}},
            "spec": {"storageClassName": "late", "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": "1Gi"}}}})
    };
    let mut spec = first_of(NAMES);
    (spec["workloadSelector"], spec["deleteData"]) =
        (json!({"matchLabels": {"app": "db"}}), true.into());
    claims
        .iter()
        .map(claim)
        .chain([deployment("db", 1, "example.com/db:1"), placement("db", spec)])
        .collect()
}

async fn until_orphans_are_held(site: &Site<'_>) {
    eventually("the status and an event say that they are held", async || {
        let status = site.berth("status").outcome().await.stdout;
        mentions(&status, "The cluster a is held: Orphaned")?;
        mentions(&status, "berth recover --remove-orphans")?;
        let events = site.hub.client().items(paths::EVENTS).await;
        same(
            events.iter().any(|it| it["reason"] == "Orphaned" && it["regarding"]["name"] == "a"),
            true,
        )
    })
    .await;
}

/// What nobody applies again runs until it is removed by hand, and even then its volumes stay.
async fn remove_orphans_by_hand(site: &mut Site<'_>) {
    let [pods, claims] = site.pods_and_claims().await;
    site.delete("crd workloadplacements.placement.kcp.io").await;
    site.delete("crd placementdecisions.placement.kcp.io").await;
    site.init_and_start_controller().await;
    site.until_targets("both are held", |it| same(&condition(it, "Held")["reason"], "Orphaned"))
        .await;
    assert_eq!(site.pods_and_claims().await[0], pods);
    site.berth("recover --remove-orphans").ok().await;
    site.until_pods(0).await;
    site.until_targets("nothing is held", |it| same(condition(it, "Held"), &Value::Null)).await;
    assert_eq!(site.on_members(CLAIMS).await, claims);
}

#[test]
fn nothing_that_the_hub_loses_is_an_order() {
    alone(async |lab| {
        let mut site = Site::start(lab).await;
        let on_b = [database(&["data"]), single("solo").into()].concat();
        site.apply_to_b(&on_b, 2, 2).await;
        site.apply(&web(1)).await;
        site.until_in_control(3, 4).await;
        let before = site.pods_and_claims().await;
        let check = async |site: &Site<'_>| {
            site.until_in_control(3, 4).await;
            assert_eq!(site.pods_and_claims().await, before);
        };

        site.delete("targetallocations --all --all-namespaces").await;
        check(&site).await;

        site.delete("crd placementdecisions.placement.kcp.io targetallocations.placement.kcp.io")
            .await;
        eventually("the status says that nothing is known of the replicas", async || {
            let status = site.berth("status").outcome().await.stdout;
            ["AllocationLost", "berth init", "b (?/1)"]
                .iter()
                .try_for_each(|it| mentions(&status, it))
        })
        .await;
        site.berth("init").ok().await;
        check(&site).await;

        // A syncer that starts meanwhile has no manifests, and no right to read any.
        site.delete("namespace berth-content").await;
        site.processes[2].kill().await;
        site.processes[2] = site.syncer(1);
        eventually("the syncer says what it lacks", async || {
            mentions(
                json!(site.hub.client().shares(&paths::of_target("b")).await),
                "ContentMissing",
            )
        })
        .await;
        site.berth("init").ok().await;
        check(&site).await;

        site.delete("namespace berth-target-b").await;
        let renew = "join b --renew --cluster-kubeconfig";
        eventually("the status names the command", async || {
            mentions(site.berth("status").outcome().await.stdout, &format!("berth {renew} FILE"))
        })
        .await;
        site.berth(renew).arg(site.members[1].kubeconfig()).ok().await;
        check(&site).await;

        site.delete("namespace berth-system berth-revisions").await;
        mentions(site.berth("status").ok().await, "No controller seems to run").unwrap();
        mentions(site.berth("init").outcome().await.stderr, "no earlier token").unwrap();
        site.init_and_start_controller().await;
        check(&site).await;

        // With no controller left to remember anything, only the members know what runs.
        let crds = site.berth("crds").ok().await;
        lab.kubectl(site.hub.kubeconfig(), "delete -f -").input(&crds).ok().await;
        site.init_and_start_controller().await;
        tokio::join!(site.join(0), site.join(1));
        eventually("berth recover lists every share", async || {
            same(site.berth("recover").ok().await.matches("does not allocate it").count(), 4)
        })
        .await;
        site.until_targets("the targets are Ready", |it| same(&it["status"]["phase"], "Ready"))
            .await;
        until_orphans_are_held(&site).await;
        site.apply(&[on_b, web(1).into()].concat()).await;
        check(&site).await;
        assert!(!site.berth("status").ok().await.contains("is held"));
        mentions(
            lab.berth(site.members[0].kubeconfig(), "migrate").fails().await,
            "check that it is the hub",
        )
        .unwrap();

        // What is given up while its member is away is withdrawn when that returns.
        site.processes[2].kill().await;
        site.delete("workloadplacement solo --wait=false").await;
        site.processes[0].kill().await;
        let solo = paths::named(paths::PLACEMENTS, "default", "solo");
        site.hub.client().merge(&solo, &json!({"metadata": {"finalizers": null}})).await;
        site.delete("targetallocations --all --namespace berth-target-b").await;
        let decision = record_name(&PlacementKey::new(&WorkspacePath::root(), "default", "solo"));
        site.hub.client().remove(&paths::named(paths::DECISIONS, "berth-system", &decision)).await;
        site.init_and_start_controller().await;
        eventually("the hub has forgotten it", async || {
            same(site.hub.client().items(&paths::of_target("b")).await.len(), 1)?;
            same(site.hub.client().items(paths::DECISIONS).await.len(), 2)
        })
        .await;
        site.processes[2] = site.syncer(1);
        site.until_pods(3).await;
        site.until_in_control(2, 3).await;
        let [pods, claims] = site.pods_and_claims().await;
        assert!(pods.iter().all(|it| before[0].contains(it) && !it.contains("solo")), "{pods:?}");
        assert_eq!(claims, before[1]);

        remove_orphans_by_hand(&mut site).await;
    });
}

#[test]
fn a_restored_hub_changes_nothing_until_it_is_brought_up_to_date_or_accepted() {
    alone(async |lab| {
        let site = Site::start(lab).await;
        site.apply(&[database(&["data"]), web(1).into(), single("moved").into()].concat()).await;
        site.until_in_control(3, 4).await;
        let backups = [(); 2].map(|()| lab.sandbox.back_up(&site.etcd).unwrap());

        let newer = [database(&["data", "logs"]), web(2).into(), single("late").into()].concat();
        site.apply_to_b(&newer, 4, 5).await;
        let moved = paths::named(paths::PLACEMENTS, "default", "moved");
        let original = json!({"spec": {"clusterSelector": null}});
        site.hub.client().merge(&moved, &json!({"spec": only_on("b")})).await;
        site.until_in_control(4, 5).await;
        site.hub.client().merge(&moved, &original).await;
        site.until_in_control(4, 5).await;
        site.until_pods(5).await;
        let before = site.pods_and_claims().await;
        let restore = async |backup| {
            site.restore(backup).await;
            site.until_targets("both targets are held", |it| {
                same(&condition(it, "Held")["reason"], "HubRestored")
            })
            .await;
            let web = paths::named(paths::PLACEMENTS, "default", "web");
            eventually("the placement is held", async || {
                same(
                    &condition(&site.hub.client().read(&web).await, "Held")["reason"],
                    "HubRestored",
                )
            })
            .await;
            let differences = site.berth("recover").ok().await;
            mentions(&differences, "default/moved on a: the cluster runs nothing").unwrap();
            mentions(&differences, "default/late on b: the cluster runs 1 replica").unwrap();
            mentions(site.berth("status").outcome().await.stdout, "berth recover").unwrap();
            assert_eq!(site.pods_and_claims().await, before);
        };

        restore(&backups[0]).await;
        site.berth("recover --adopt").ok().await;
        site.apply(&newer).await;
        site.until_in_control(4, 5).await;
        assert_eq!(site.pods_and_claims().await, before);

        restore(&backups[1]).await;
        site.berth("recover --accept-hub").ok().await;
        site.until_in_control(3, 4).await;
        site.until_pods(4).await;
        let web = paths::named(paths::DEPLOYMENTS, "default", "web");
        mentions(site.members[0].client().read(&web).await, "web:1").unwrap();
        assert_eq!(site.on_members(CLAIMS).await, before[1]);
    });
}
