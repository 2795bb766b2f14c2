//! Both charts on one cluster, which is its own member.
//!
//! The sandbox starts no containers, so the test starts each program with its pod's arguments and account.

use berth_sandbox::{ApiServer, Node, Port, Process};
use serde_json::{Value, json};

use crate::harness::documents::{only_on, placed};
use crate::harness::{Lab, Rest, alone, eventually, fetch, mentions, paths, same};
use crate::prometheus::Prometheus;
use crate::{REPOSITORY, generated, helm, monitoring, tool};

const NAMESPACE: &str = "berth-system";
const CONTROLLER: &str = "berth-controller";
const SYNCER: &str = "berth-syncer";
const POD: &str = "/spec/template/spec";

#[test]
fn the_charts_run_under_restricted_and_serve_the_metrics_that_are_watched() {
    alone(async |lab| {
        generated::check_hub();
        let cluster = lab.sandbox.member("a", &[Node::new("n1", "4", "16Gi")]).await.unwrap();
        let site = Site { lab, server: cluster.server() };
        site.restrict().await;
        site.install(CONTROLLER, CONTROLLER, "").await;
        site.kubectl("wait --for=condition=Established --timeout=2m crd --all").await;

        let refusal = lab.berth(cluster.kubeconfig(), "join a").fails().await;
        mentions(refusal, "give --image").unwrap();
        assert_eq!(site.kubectl("get synctargets -o name").await, "");

        let image = format!("{REPOSITORY}:{}", env!("CARGO_PKG_VERSION"));
        let joins = site.berth(&format!("join a --image {image} --dry-run -o json")).await;
        let joins: Value = serde_json::from_str(&joins).unwrap();
        let mut ours = joins["items"].as_array().unwrap().clone();
        ours.retain(|it| {
            let namespace = it["metadata"]["namespace"].as_str().unwrap_or(NAMESPACE);
            it["metadata"]["name"] == SYNCER && namespace == NAMESPACE
        });
        let deployment = ours.pop().unwrap();
        generated::check(SYNCER, "account.yaml", &ours);

        site.berth("join a --label name=a --hub-kubeconfig-out hub.yaml").await;
        site.kubectl("create secret generic berth-hub --from-file=kubeconfig=hub.yaml").await;
        site.install(SYNCER, SYNCER, "--set target=a").await;
        let [controller, syncer] = [site.ready(CONTROLLER, 2).await, site.ready(SYNCER, 1).await];
        assert_within(&deployment["spec"], &syncer["spec"], "the syncer's spec");
        assert_eq!(container(&controller)["image"], container(&syncer)["image"]);

        let programs = [site.start(&controller).await, site.start(&syncer).await];
        let files = placed("fits", 1, json!({})) + &placed("lost", 1, only_on("nowhere"));
        lab.berth(cluster.kubeconfig(), "apply -f -").input(&files).ok().await;
        eventually("every watched metric is served", async || {
            let mut served = String::new();
            for program in &programs {
                served += &fetch(&program.metrics, "/metrics").await?;
            }
            monitoring::check(&served)
        })
        .await;

        site.watched_by_prometheus(&programs).await;
        site.with_a_hub_elsewhere().await;
        let uninstall = format!("uninstall -n {NAMESPACE} {CONTROLLER}");
        lab.run(&tool("helm"), cluster.kubeconfig(), &uninstall).ok().await;
        assert_eq!(cluster.client().items(paths::PLACEMENTS).await.len(), 1);
        let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        let crds = cluster.client().items(crds).await;
        assert!(crds.iter().all(|it| it["metadata"]["deletionTimestamp"].is_null()));
    });
}

struct Site<'a> {
    lab: &'a Lab,
    server: &'a ApiServer,
}

/// A program that runs, and its ports.
struct Program {
    process: Process,
    metrics: Port,
    _probes: Port,
}

impl Site<'_> {
    async fn berth(&self, line: &str) -> String {
        self.lab.berth(self.server.kubeconfig(), line).ok().await
    }

    async fn kubectl(&self, line: &str) -> String {
        self.lab.kubectl(self.server.kubeconfig(), &format!("-n {NAMESPACE} {line}")).ok().await
    }

    async fn install(&self, release: &str, chart: &str, flags: &str) {
        let line =
            format!("install -n {NAMESPACE} --set image.repository={REPOSITORY} {flags} {release}");
        helm(self.lab, self.server.kubeconfig(), &line, chart).ok().await;
    }

    /// Makes the namespace, and sees that it refuses an ordinary pod.
    async fn restrict(&self) {
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let namespace = json!({"metadata": {"name": NAMESPACE, "labels": labels}});
        let client = self.server.client();
        client.create("/api/v1/namespaces", &namespace).await;
        let containers = json!([{"name": "main", "image": "example.com/web:1"}]);
        let pod = json!({"metadata": {"name": "ordinary"}, "spec": {"containers": containers}});
        let pods = paths::within(paths::PODS, NAMESPACE) + "?dryRun=All";
        eventually("an ordinary pod is refused", async || {
            let answer = client.call(http::Method::POST, &pods, &pod).await;
            mentions(format!("{answer:?}"), "violates PodSecurity")
        })
        .await;
    }

    /// A Deployment, once so many of its pods have been admitted and have found their Secrets.
    async fn ready(&self, name: &str, replicas: i64) -> Value {
        let path = paths::named(paths::DEPLOYMENTS, NAMESPACE, name);
        let deployment = eventually(&format!("the pods of {name} run"), async || {
            let deployment = self.server.client().read(&path).await;
            same(&deployment["status"]["readyReplicas"], replicas).map(|()| deployment.clone())
        })
        .await;
        let container = container(&deployment);
        assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
        assert!(container["resources"]["requests"]["memory"].is_string());
        deployment
    }

    /// Starts a Deployment's program on loopback, and waits until it passes its probes.
    async fn start(&self, deployment: &Value) -> Program {
        let (pod, container) = (deployment.pointer(POD).unwrap(), container(deployment));
        let name = container["command"][0].as_str().unwrap();
        let port = || self.lab.sandbox.port().unwrap();
        let (metrics, probes) = (port(), port());
        let mut line = arguments(container);
        for (name, port) in [("metrics", &metrics), ("probes", &probes)] {
            let mut ports = container["ports"].as_array().unwrap().iter();
            let number = &ports.find(|it| it["name"] == name).unwrap()["containerPort"];
            let everywhere = format!("=:{number}");
            mentions(&line, &everywhere).unwrap();
            line = line.replace(&everywhere, &format!("={}", port.address()));
        }
        if let Some(mount) = container["volumeMounts"][0]["mountPath"].as_str() {
            line = line.replace(&format!("{mount}/kubeconfig"), "hub.yaml");
        }
        let account = pod["serviceAccountName"].as_str().unwrap();
        self.lab.write(name, &self.server.kubeconfig_of(NAMESPACE, account).await.unwrap());
        let process = self.lab.daemon(name, name, &format!("{line} --kubeconfig {name}"));
        for probe in ["livenessProbe", "readinessProbe"] {
            let request = &container[probe]["httpGet"];
            assert_eq!(request["port"], "probes");
            let path = request["path"].as_str().unwrap();
            eventually(&format!("{name} passes {path}"), async || fetch(&probes, path).await).await;
        }
        Program { process, metrics, _probes: probes }
    }

    /// Every panel has data, and the alerts name each trouble that is made, and no other.
    async fn watched_by_prometheus(&self, programs @ [controller, _]: &[Program; 2]) {
        let prometheus = Prometheus::start(self.lab, &programs.each_ref().map(|it| &it.metrics));
        for query in monitoring::dashboard_queries() {
            // A panel may hide what is zero.
            let query = query.trim_end_matches(" > 0").replace("$__rate_interval", "1m");
            eventually(&format!("{query} has data"), async || prometheus.has_data(&query).await)
                .await;
        }
        let until = async |wanted: &[&str]| {
            eventually("the alerts are right", async || same(prometheus.alerts().await?, wanted))
                .await;
        };
        // The placement that fits nowhere is too young to be stuck.
        eventually("it is counted", async || {
            prometheus.has_data("berth_placements_down > 0").await
        })
        .await;
        self.kubectl("delete workloadplacement lost -n default").await;
        until(&[]).await;

        controller.process.kill().await;
        until(&["BerthHasNoLeader: No berth controller leads."]).await;
    }

    /// A second release, as for kcp: its pods are admitted, and the program takes their arguments.
    async fn with_a_hub_elsewhere(&self) {
        self.kubectl(&format!("create secret generic kcp --from-file=kubeconfig={CONTROLLER}"))
            .await;
        let values = "--set hub.kubeconfigSecret=kcp,extraArgs={--root=root:fleet}";
        self.install("kcp", CONTROLLER, values).await;
        let deployment = self.ready("kcp", 2).await;
        let line = arguments(container(&deployment));
        let mount = container(&deployment)["volumeMounts"][0]["mountPath"].as_str().unwrap();
        mentions(&line, &format!("--kubeconfig={mount}/kubeconfig --root=root:fleet")).unwrap();
        let program = crate::harness::binary(CONTROLLER);
        let run = |line: String| self.lab.run(&program, self.server.kubeconfig(), &line);
        run(format!("{line} --help")).ok().await;
        // So `--help` does not excuse what stands before it.
        run(format!("{line} --nonsense --help")).fails().await;
    }
}

fn container(deployment: &Value) -> &Value {
    &deployment.pointer(POD).unwrap()["containers"][0]
}

fn arguments(container: &Value) -> String {
    let words = container["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    words.collect::<Vec<_>>().join(" ")
}

/// Insists that `whole` has every field of `part`. Annotations are each installer's own.
fn assert_within(part: &Value, whole: &Value, path: &str) {
    match part {
        Value::Object(fields) => {
            for (key, value) in fields.iter().filter(|(key, _)| *key != "annotations") {
                assert_within(value, &whole[key], &format!("{path}.{key}"));
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                assert_within(item, &whole[index], &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(whole, part, "{path} is not as `berth join` makes it"),
    }
}
