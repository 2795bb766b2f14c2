//! The demo on kcp, or on the stand-in for it: a provider, a tenant with a grant, and one without.

use std::path::PathBuf;
use std::time::Duration;

use berth_admin::{EnableOptions, Reach};
use berth_hub::Hub;
use berth_kcp_standin::{Options, StandIn};
use berth_placement_api::terminal::escaped;
use berth_sandbox::{Kcp, KcpPrograms};
use http::Method;
use serde_json::json;

use super::advice::{Advice, quoted};
use super::failure;
use super::stage::{PATIENCE, Stage};
use crate::console::Console;
use crate::exit::Refusal;

/// The workspaces below `root`, each of which gets a kubeconfig of its name.
pub(super) const WORKSPACES: [&str; 3] = ["fleet", "shop", "guest"];

/// The hub, which ends when this is dropped.
pub(super) enum Server {
    Real(Kcp),
    StandIn(StandIn),
}

impl Server {
    async fn start(stage: &Stage, real: Option<&KcpPrograms>) -> Result<Self, Refusal> {
        if let Some(programs) = real {
            return stage.sandbox.kcp(programs).await.map(Self::Real).map_err(failure);
        }
        let started = StandIn::start(stage.sandbox.programs(), Options::default()).await;
        started.map(Self::StandIn).map_err(failure)
    }

    /// Writes the administrator's kubeconfig for a workspace into the sandbox.
    fn kubeconfig(&self, stage: &Stage, workspace: &str) -> Result<PathBuf, Refusal> {
        let text = match self {
            Self::Real(kcp) => kcp.kubeconfig_for(workspace).map_err(failure)?,
            Self::StandIn(kcp) => kcp.kubeconfig_for(workspace),
        };
        stage.keep(&format!("{}-admin", workspace.replace(':', "-")), &text)
    }
}

fn describe(real: Option<&KcpPrograms>) -> String {
    let Some(programs) = real else {
        return "a stand-in for kcp, because there is no kcp on PATH".to_owned();
    };
    let shards = match programs.shards() {
        [_] => "one shard, because kcp-front-proxy and cache-server are not beside it",
        _ => "two shards behind a front-proxy",
    };
    format!("the real kcp at {}, with {shards}", quoted(programs.path()))
}

pub(super) async fn set_up(stage: &Stage) -> Result<(Server, Advice), Refusal> {
    let real = KcpPrograms::on_path();
    Console::note(&escaped(&format!("The hub is {}", describe(real.as_ref()))));
    Console::note("Starting it with four workspaces, and three member clusters");
    let far = real.as_ref().and_then(|it| it.shards().last()).unwrap_or(&"beta");
    let hub = async {
        let kcp = Box::pin(Server::start(stage, real.as_ref())).await?;
        let root =
            Hub::connect(Some(&kcp.kubeconfig(stage, "root")?), None).await.map_err(failure)?;
        let [fleet, shop, guest] = WORKSPACES;
        let ((), fleet, shop, guest) = tokio::try_join!(
            stage.install(&root),
            workspace(stage, &kcp, &root, fleet, far),
            workspace(stage, &kcp, &root, shop, "root"),
            workspace(stage, &kcp, &root, guest, "root"),
        )?;
        Console::note("Enabling the workspaces");
        for (hub, provider) in [(&fleet, true), (&shop, false), (&guest, false)] {
            let mut options = EnableOptions::default();
            options.provider = provider;
            berth_admin::enable(hub, &options, &|_| {}).await?;
        }
        berth_admin::grant(&fleet, &[shop.workspace().clone()], Reach::Workspace, &|_| {}).await?;
        berth_admin::trust(&shop, &[fleet.workspace().clone()], Reach::Workspace, &|_| {}).await?;
        Ok((kcp, fleet, shop))
    };
    let ((kcp, fleet, shop), members) = tokio::try_join!(hub, stage.start_members())?;
    stage.join(&fleet, &members).await?;
    let application = quoted(&stage.place_application(&shop).await?);
    // Last, so that a script which waits for this file finds everything in place.
    stage.publish("hub", &kcp.kubeconfig(stage, "root")?)?;
    Ok((kcp, advice(stage, &application)))
}

/// Makes a workspace below `root`, and waits until it is ready.
async fn workspace(
    stage: &Stage,
    kcp: &Server,
    root: &Hub,
    name: &str,
    shard: &str,
) -> Result<Hub, Refusal> {
    let (client, all) = (root.client(), "/apis/tenancy.kcp.io/v1alpha1/workspaces");
    let object = json!({
        "apiVersion": "tenancy.kcp.io/v1alpha1", "kind": "Workspace", "metadata": {"name": name},
        "spec": {"location": {"selector": {"matchLabels": {"name": shard}}}},
    });
    let ready = async {
        let mut stored =
            berth_hub::call(&client, Method::POST, all, Some(&object), PATIENCE).await?;
        while stored["status"]["phase"] != "Ready" {
            tokio::time::sleep(Duration::from_millis(200)).await;
            stored =
                berth_hub::call(&client, Method::GET, &format!("{all}/{name}"), None, PATIENCE)
                    .await?;
        }
        Ok::<_, berth_hub::Error>(())
    };
    let late = |_| failure(format!("the workspace root:{name} did not become ready"));
    tokio::time::timeout(PATIENCE, ready).await.map_err(late)?.map_err(failure)?;
    let kubeconfig = kcp.kubeconfig(stage, &format!("root:{name}"))?;
    stage.publish(name, &kubeconfig)?;
    Hub::connect(Some(&kubeconfig), None).await.map_err(failure)
}

fn advice(stage: &Stage, application: &str) -> Advice {
    let mut advice = stage.advice();
    let (berth, kubectl) = (advice.berth.clone(), advice.kubectl.clone());
    let flag = |name| format!("--kubeconfig {}", quoted(&stage.kubeconfig(name)));
    let [hub, member] = ["hub", "fra-1"].map(flag);
    let [fleet, shop, guest] = WORKSPACES.map(flag);
    advice.suggest(
        "See the tree from root, the application from root:shop, and its namespace on a member:",
        &[
            format!("{berth} {hub} status"),
            format!("{berth} {shop} status web"),
            format!("{kubectl} {member} get pods --all-namespaces"),
        ],
    );
    advice.suggest(
        "root:guest has no grant, so the same application gets nothing there:",
        &[
            format!("{berth} {guest} apply -f {application}"),
            format!("{kubectl} {guest} wait workloadplacement web --for 'jsonpath={{.status.phase}}=Unschedulable' --timeout 1m"),
            format!("{berth} {guest} status web"),
        ],
    );
    advice.suggest(
        "Let it use the targets of root:fleet, which takes both sides, and take that back:",
        &[
            format!("{berth} {fleet} grant root:guest"),
            format!("{berth} {guest} trust root:fleet"),
            format!(
                "{kubectl} {guest} wait workloadplacement web --for condition=Ready --timeout 2m"
            ),
            format!("{berth} {fleet} grant --revoke --force root:guest"),
        ],
    );
    advice.suggest(
        "Every kubeconfig here is an administrator's, and differs only in the workspace that it starts in.",
        &[],
    );
    advice
}
