//! The real Argo CD, as processes beside the hub.
//!
//! It needs `git`, `helm`, `redis-server` and Argo CD's `git-verify-wrapper.sh` on the `PATH`.

use std::path::Path;

use berth_sandbox::{Member, Port, Process};
use serde_json::{Value, json};

use super::{ARGO_CD, deployment};
use crate::harness::bare::Bare;
use crate::harness::{Lab, Rest, eventually, paths};

/// It ends when it is dropped.
pub(super) struct Running {
    _processes: Vec<Process>,
    _ports: [Port; 7],
}

/// Makes the repository `shop`, with the example's chart.
fn commit_chart(lab: &Lab) {
    std::fs::create_dir_all(lab.path("shop/charts/web/templates")).unwrap();
    lab.write("shop/charts/web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    let template = deployment(&"COUNT".into())
        .to_string()
        .replace("\"COUNT\"", " {{ .Values.replicaCount }} ");
    lab.write("shop/charts/web/templates/web.yaml", &template);
    for line in
        ["init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm chart"]
    {
        let mut git = lab.command(Path::new("git"), &format!("-C shop {line}"));
        assert!(git.env("PATH", std::env::var_os("PATH").unwrap()).status().unwrap().success());
    }
}

/// Stores what an installation has, and the members as its clusters.
async fn configure(lab: &Lab, hub: &Bare<'_>, members: &[Member]) {
    let (client, secrets) = (hub.client(), paths::within(paths::SECRETS, "argocd"));
    let named = |name| json!({"name": name, "labels": {"app.kubernetes.io/part-of": "argocd"}});
    let settings =
        json!({"metadata": named("argocd-cm"), "data": {"cluster.inClusterEnabled": "false"}});
    client.create(&paths::within(paths::CONFIG_MAPS, "argocd"), &settings).await;
    client.create(&secrets, &json!({"metadata": named("argocd-secret"), "stringData": {"server.secretkey": "test"}})).await;
    let project = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "default"},
        "spec": {
            "sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "", "kind": "Namespace"}],
        },
    });
    client.create(&format!("{ARGO_CD}/appprojects"), &project).await;
    for member in members {
        let kubeconfig =
            lab.kubectl(member.kubeconfig(), "config view --raw --flatten -o json").ok().await;
        let kubeconfig: Value = serde_json::from_str(&kubeconfig).unwrap();
        let config = json!({
            "bearerToken": kubeconfig["users"][0]["user"]["token"],
            "tlsClientConfig": {"caData": kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"]},
        });
        let cluster = json!({
            "metadata": {"name": member.name(), "labels": {"argocd.argoproj.io/secret-type": "cluster"}},
            "stringData": {"name": member.name(), "server": member.server().url(), "config": config.to_string()},
        });
        client.create(&secrets, &cluster).await;
    }
}

pub(super) async fn start(
    lab: &Lab,
    program: &Path,
    hub: &Bare<'_>,
    members: &[Member],
) -> Running {
    commit_chart(lab);
    configure(lab, hub, members).await;
    let ports = [(); 7].map(|()| lab.sandbox.port().unwrap());
    let [redis, repo, repo_metrics, metrics, set_metrics, probe, webhook] =
        ports.each_ref().map(Port::address);
    let spawn = |name: &str, program: &Path, line: String| {
        let mut command = lab.command(program, &line);
        command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("KUBECONFIG", hub.server.kubeconfig());
        command.env("ARGOCD_BINARY_NAME", name).env("ARGOCD_GPG_ENABLED", "false");
        command
            .env("TMPDIR", lab.sandbox.dir())
            .env("ARGOCD_ASK_PASS_SOCK", lab.path("ask-pass.sock"));
        command.env("ARGOCD_PLUGINSOCKFILEPATH", lab.sandbox.dir().join("shop"));
        lab.sandbox.spawn(name, command).unwrap()
    };
    let mut processes = Vec::new();
    let line = format!("--bind {} --port {}", redis.ip(), redis.port());
    processes.push(spawn("redis", Path::new("redis-server"), line));
    let line = format!(
        "--redis {redis} --disable-tls --client-ca-path= --address {0} --port {1} --metrics-address {0} --metrics-port {2}",
        repo.ip(),
        repo.port(),
        repo_metrics.port()
    );
    processes.push(spawn("argocd-repo-server", program, line));
    for address in [redis, repo] {
        let connect =
            async || tokio::net::TcpStream::connect(address).await.map_err(|it| it.to_string());
        eventually(&format!("{address} listens"), connect).await;
    }
    let common = "--namespace argocd --repo-server-plaintext";
    let line =
        format!("{common} --redis {redis} --repo-server {repo} --metrics-port {}", metrics.port());
    processes.push(spawn("argocd-application-controller", program, line));
    let line = format!(
        "{common} --argocd-repo-server {repo} --metrics-addr {set_metrics} --probe-addr {probe} --webhook-addr {webhook}"
    );
    processes.push(spawn("argocd-applicationset-controller", program, line));
    Running { _processes: processes, _ports: ports }
}
