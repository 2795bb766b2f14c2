//! A plain hub and three members, with the controller and the syncers under the accounts that berth gave them.

use std::path::Path;

use berth_sandbox::{ApiServer, Member, Node, Port, Process, Proxy, Signal};
use futures::future::join_all;
use kube::Client;
use serde_json::{Value, json};

use super::history::History;
use super::{
    DEADLINE, Lab, Rest, Run, condition, eventually, fetch, mentions, metric, paths, patience, same,
};

/// The targets' names. Each has the label `name`, and one node.
pub(crate) const MEMBERS: [&str; 3] = ["a", "b", "c"];
const NODE_CPU: &str = "10";
/// The flags of a controller that no busy machine, and no restart of the hub, makes lose its Lease.
pub(crate) const PATIENT: &str = "--leader-elect-lease-duration 10m \
    --leader-elect-renew-deadline 9m --leader-elect-retry-period 500ms";
/// The waits of a minute and of half a minute, cut short unless a scenario gives these flags itself.
const BRISK: [(&str, &str); 2] = [("--soak", "1s"), ("--target-edit-delay", "3s")];
/// A syncer with this heartbeat is taken for dead only after two minutes.
const CALM: &str = "30s";

pub(crate) struct Fleet {
    pub(crate) lab: Lab,
    pub(crate) hub: ApiServer,
    /// In the order of [`MEMBERS`], as are the syncers and their links.
    pub(crate) members: Vec<Member>,
    pub(crate) syncers: Vec<Process>,
    /// Each syncer's way to the hub.
    pub(crate) links: Vec<Proxy>,
    /// A scenario that replaces it leaves one with the [`PATIENT`] flags.
    pub(crate) controller: Controller,
    pub(crate) history: History,
    /// The scenario's namespace, on the hub and on the members.
    pub(crate) namespace: String,
    /// When the scenario began, in the history.
    pub(crate) began: u64,
}

/// A berth-controller, and where it serves its probes and its metrics.
pub(crate) struct Controller {
    pub(crate) process: Process,
    pub(crate) probes: Port,
    pub(crate) metrics: Port,
}

impl Controller {
    fn start(lab: &Lab, name: &str, flags: &str) -> Self {
        let [probes, metrics] = [(); 2].map(|()| lab.sandbox.port().unwrap());
        let brisk = BRISK.iter().filter(|(flag, _)| !flags.contains(flag));
        let brisk =
            brisk.map(|(flag, time)| format!("{flag} {time}")).collect::<Vec<_>>().join(" ");
        let line = format!(
            "--kubeconfig controller.kubeconfig --log-level debug {flags} {brisk} \
             --health-probe-bind-address {} --metrics-bind-address {}",
            probes.address(),
            metrics.address(),
        );
        Self { process: lab.daemon(name, "berth-controller", &line), probes, metrics }
    }

    /// Stops it as Kubernetes would, and insists that it ends well.
    pub(crate) async fn stop(&self) {
        terminate(&self.process).await;
    }
}

impl Fleet {
    pub(super) async fn start() -> Self {
        let lab = Lab::new().await;
        let nodes = [Node::new("node-1", NODE_CPU, "64Gi")];
        let hub = async {
            let hub = lab.sandbox.hub("hub").await.unwrap();
            let init = "init --controller-kubeconfig-out controller.kubeconfig";
            lab.berth(hub.kubeconfig(), init).ok().await;
            hub
        };
        let members = join_all(MEMBERS.map(|name| lab.sandbox.member(name, &nodes)));
        let (hub, members) = tokio::join!(hub, members);
        let members: Vec<Member> = members.into_iter().map(Result::unwrap).collect();
        let links = join_all(MEMBERS.map(|_| Proxy::start(hub.address()))).await;
        let mut fleet = Self {
            controller: Controller::start(&lab, "controller", PATIENT),
            history: History::record(&hub, &members),
            links: links.into_iter().map(Result::unwrap).collect(),
            syncers: Vec::new(),
            namespace: String::new(),
            began: 0,
            lab,
            hub,
            members,
        };
        fleet.syncers = join_all((0..MEMBERS.len()).map(|member| fleet.join(member))).await;
        fleet.until_targets_are_ready().await;
        fleet
    }

    /// Joins a member to the hub, and starts its syncer.
    pub(crate) async fn join(&self, member: usize) -> Process {
        let (name, server) = (MEMBERS[member], self.members[member].server());
        let line = format!(
            "join {name} --label name={name} --hub-kubeconfig-out {name}-hub.kubeconfig --cluster-kubeconfig"
        );
        self.lab.berth(self.hub.kubeconfig(), &line).arg(server.kubeconfig()).ok().await;
        let file = format!("{name}-hub.kubeconfig");
        let direct = std::fs::read_to_string(self.lab.path(&file)).unwrap();
        let [direct_address, proxied] =
            [self.hub.address(), self.links[member].address()].map(|it| it.to_string());
        self.lab.write(&file, &direct.replace(&direct_address, &proxied));

        let account = server.kubeconfig_of("berth-system", "berth-syncer").await.unwrap();
        self.lab.write(&format!("{name}.kubeconfig"), &account);
        self.start_syncer(member, CALM)
    }

    /// Starts a member's syncer. The caller has stopped the one before, and puts this one in `syncers`.
    pub(crate) fn start_syncer(&self, member: usize, heartbeat: &str) -> Process {
        let name = MEMBERS[member];
        let line = format!(
            "--target {name} --hub-kubeconfig {name}-hub.kubeconfig --kubeconfig {name}.kubeconfig \
             --heartbeat {heartbeat} --log-level debug"
        );
        self.lab.daemon(&format!("syncer-{name}"), "berth-syncer", &line)
    }

    /// Replaces a member's syncer by one that is missed after two seconds, or by a calm one again.
    pub(crate) async fn set_hasty(&mut self, member: usize, hasty: bool) {
        terminate(&self.syncers[member]).await;
        let (heartbeat, silence) = if hasty { ("500ms", 2) } else { (CALM, 120) };
        self.syncers[member] = self.start_syncer(member, heartbeat);
        let namespace = format!("berth-target-{}", MEMBERS[member]);
        let lease = paths::named(paths::LEASES, &namespace, "heartbeat");
        eventually("the new syncer's heart beats", async || {
            same(self.client().read(&lease).await["spec"]["leaseDurationSeconds"].take(), silence)
        })
        .await;
    }

    /// Starts one more controller.
    pub(crate) fn start_controller(&self, name: &str, flags: &str) -> Controller {
        Controller::start(&self.lab, name, flags)
    }

    /// Replaces the controller by a [`PATIENT`] one with these further flags.
    pub(crate) async fn restart_controller(&mut self, flags: &str) {
        self.controller.stop().await;
        self.controller = self.start_controller("controller", &format!("{PATIENT} {flags}"));
    }

    /// Deletes every decision while no controller runs, so that the next one remembers none.
    pub(crate) async fn lose_decisions_and_leader(&mut self) {
        self.controller.stop().await;
        self.kubectl("delete placementdecisions.placement.kcp.io -n berth-system --all").ok().await;
        self.restart_controller("").await;
    }

    /// The hub's administrator.
    pub(crate) fn client(&self) -> Client {
        self.hub.client()
    }

    /// `berth` on the hub, in the scenario's namespace.
    pub(crate) fn berth(&self, line: &str) -> Run {
        self.lab.berth(&self.lab.path("user.kubeconfig"), line)
    }

    /// `kubectl` on the hub, in the scenario's namespace.
    pub(crate) fn kubectl(&self, line: &str) -> Run {
        self.lab.kubectl(&self.lab.path("user.kubeconfig"), line)
    }

    /// `berth apply` of these documents.
    pub(crate) async fn apply(&self, documents: &str) {
        self.berth("apply -f -").input(documents).ok().await;
    }

    /// `kubectl wait` for a placement to be Ready.
    pub(crate) async fn wait_ready(&self, name: &str) {
        let seconds = patience().as_secs();
        let line =
            format!("wait --for=condition=Ready workloadplacement/{name} --timeout={seconds}s");
        self.kubectl(&line).ok().await;
    }

    /// Waits until a placement says that something is held back, and gives the command that it names.
    pub(crate) async fn until_held(&self, name: &str, reason: &str) -> String {
        let message = eventually(&format!("{name} is held for {reason}"), async || {
            let placement = self.placement(name).await;
            let held = condition(&placement, "Held");
            same(&held["reason"], reason).map(|()| held["message"].as_str().unwrap().to_owned())
        })
        .await;
        let command = message.split_once(", run: ").unwrap().1.lines().next().unwrap();
        eventually("an event, a metric and berth status say so too", async || {
            let events = self.client().items(&paths::within(paths::EVENTS, &self.namespace)).await;
            let tells = |it: &Value| it["regarding"]["name"] == name && it["reason"] == reason;
            same(events.iter().any(tells), true)?;
            same(self.held_count(reason).await? > 0.0, true)?;
            let status = self.berth(&format!("status {name}")).outcome().await.stdout;
            mentions(&status, &format!("is held: {reason}"))?;
            mentions(&status, command)
        })
        .await;
        command.to_owned()
    }

    /// Runs the command that a hold names, as a shell would, and waits until nothing is held for that reason.
    pub(crate) async fn release(&self, reason: &str, command: &str) {
        let (words, quoted) = match command.split_once('\'') {
            Some((words, rest)) => (words, rest.strip_suffix('\'')),
            None => (command, None),
        };
        let run = match words.split_once(' ').unwrap() {
            ("berth", line) => self.berth(line),
            ("kubectl", line) => self.kubectl(line),
            _ => panic!("{command} is no command of berth or kubectl"),
        };
        quoted.into_iter().fold(run, Run::arg).ok().await;
        eventually(&format!("nothing is held for {reason}"), async || {
            same(self.held_count(reason).await?, 0.0)
        })
        .await;
    }

    /// How many placements the controller's metric counts as held for a reason.
    pub(crate) async fn held_count(&self, reason: &str) -> Result<f64, String> {
        // A controller that is still starting serves no metrics.
        mentions(fetch(&self.controller.metrics, "/metrics").await?, reason)?;
        Ok(metric(&self.controller.metrics, &["berth_placements_held", reason]).await)
    }

    /// The path of an object in the scenario's namespace.
    pub(crate) fn path(&self, collection: &str, name: &str) -> String {
        paths::named(collection, &self.namespace, name)
    }

    /// A placement of the scenario, or null.
    pub(crate) async fn placement(&self, name: &str) -> Value {
        self.client().read(&self.path(paths::PLACEMENTS, name)).await
    }

    /// A target, or null.
    pub(crate) async fn target(&self, name: &str) -> Value {
        self.client().read(&format!("{}/{name}", paths::TARGETS)).await
    }

    /// The shares that are allocated to all targets.
    pub(crate) async fn shares(&self) -> Vec<Value> {
        self.client().shares(paths::ALLOCATIONS).await
    }

    /// What each member has at a path, or null.
    pub(crate) async fn on_members(&self, path: &str) -> Vec<Value> {
        join_all(self.members.iter().map(async |member| member.client().read(path).await)).await
    }

    /// For each member, how many of the scenario's pods with the label `app` are Ready, and how many exist.
    pub(crate) async fn pods(&self, app: &str) -> Vec<(usize, usize)> {
        let path =
            format!("{}?labelSelector=app%3D{app}", paths::within(paths::PODS, &self.namespace));
        let count = |list: &Value| {
            let pods = list["items"].as_array().unwrap();
            let ready = pods.iter().filter(|pod| condition(pod, "Ready")["status"] == "True");
            (ready.count(), pods.len())
        };
        self.on_members(&path).await.iter().map(count).collect()
    }

    /// Waits until the members run just so many pods with the label `app`, and all are Ready.
    pub(crate) async fn until_pods(&self, app: &str, wanted: [usize; 3]) {
        let all_ready = wanted.map(|count| (count, count));
        let what = format!("the members run {wanted:?} of {app}");
        eventually(&what, async || same(self.pods(app).await, all_ready)).await;
    }

    /// Waits until every target is Ready, with no more than the node that it began with.
    pub(crate) async fn until_targets_are_ready(&self) {
        eventually("the targets are Ready", async || {
            for process in self.syncers.iter().chain([&self.controller.process]) {
                assert_eq!(process.exited(), None, "{} has ended", process.name());
            }
            for name in MEMBERS {
                let status = self.target(name).await["status"].take();
                same(&status["phase"], "Ready")?;
                same(&status["availableResources"]["cpu"], NODE_CPU)?;
            }
            Ok(())
        })
        .await;
    }

    /// Waits until a target is in a phase.
    pub(crate) async fn until_phase(&self, target: &str, phase: &str) {
        eventually(&format!("{target} is {phase}"), async || {
            same(&self.target(target).await["status"]["phase"], phase)
        })
        .await;
    }

    /// Waits until the controller knows a target's spec. Changes of different kinds reach it in no fixed order.
    pub(crate) async fn until_controller_has_seen(&self, target: &str) {
        eventually(&format!("the controller has seen {target}"), async || {
            let target = self.target(target).await;
            same(
                &condition(&target, "Ready")["observedGeneration"],
                &target["metadata"]["generation"],
            )
        })
        .await;
    }

    pub(super) async fn enter(&mut self, namespace: &str) {
        namespace.clone_into(&mut self.namespace);
        self.client().create("/api/v1/namespaces", &json!({"metadata": {"name": namespace}})).await;
        let mut kubeconfig = read_json(self.hub.kubeconfig());
        kubeconfig["contexts"][0]["context"]["namespace"] = json!(namespace);
        self.lab.write("user.kubeconfig", &kubeconfig.to_string());
        self.began = self.history.now().await;
    }

    pub(super) async fn leave(&mut self) {
        self.client().remove(&paths::within(paths::PLACEMENTS, &self.namespace)).await;
        eventually("nothing is left of the placements", async || {
            same(self.shares().await, Vec::<Value>::new())?;
            for path in [paths::PLACEMENTS, paths::DECISIONS, paths::CONTENT] {
                same(self.client().items(path).await.len(), 0)
                    .map_err(|e| format!("{path}: {e}"))?;
            }
            for member in &self.members {
                let pods =
                    member.client().items(&paths::within(paths::PODS, &self.namespace)).await;
                same(pods.len(), 0).map_err(|e| format!("pods on {}: {e}", member.name()))?;
            }
            Ok(())
        })
        .await;
        self.history.assert_never_overcommitted(self.began).await;

        for path in [paths::WORKLOADS, paths::SECRETS] {
            self.client().remove(&paths::within(path, &self.namespace)).await;
        }
        for member in &self.members {
            let added = "?labelSelector=kubernetes.io/hostname!%3Dnode-1";
            member.client().remove(&format!("{}{added}", paths::NODES)).await;
            let open = json!({"spec": {"draining": null, "unschedulable": null}});
            self.client().merge(&format!("{}/{}", paths::TARGETS, member.name()), &open).await;
        }
        self.until_targets_are_ready().await;
    }

    /// Prints what the hub says of everything.
    pub(super) async fn describe(&self) {
        for path in [paths::PLACEMENTS, paths::DECISIONS, paths::ALLOCATIONS, paths::TARGETS] {
            let objects = self.client().items(path).await;
            println!("--- {} of {path}", objects.len());
            let (ready, others): (Vec<_>, Vec<_>) =
                objects.into_iter().partition(|it| condition(it, "Ready")["status"] == "True");
            for mut object in others.into_iter().chain(ready).take(6) {
                object["status"]["apis"].take();
                let Value::Object(metadata) = &mut object["metadata"] else { continue };
                metadata.retain(|key, _| key != "managedFields");
                println!("{object}");
            }
        }
    }
}

async fn terminate(process: &Process) {
    process.signal(Signal::TERM);
    let status = tokio::time::timeout(DEADLINE, process.wait()).await;
    assert!(status.is_ok_and(|status| status.success()), "{} ended badly", process.name());
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}
