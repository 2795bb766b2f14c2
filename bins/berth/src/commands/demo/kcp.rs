//! The demo on the stand-in for kcp: a provider, a tenant with a grant, and one without.

use std::time::Duration;

use berth_admin::{EnableOptions, Reach};
use berth_hub::Hub;
use berth_kcp_standin::{Options, Shard, StandIn};
use http::Method;
use serde_json::json;

use super::advice::{Advice, quoted};
use super::failure;
use super::stage::{PATIENCE, Stage};
use crate::console::Console;
use crate::exit::Refusal;

/// The workspaces below `root`, each of which gets a kubeconfig of its name.
pub(super) const WORKSPACES: [&str; 3] = ["fleet", "shop", "guest"];

pub(super) async fn set_up(stage: &Stage) -> Result<(StandIn, Advice), Refusal> {
    Console::note("Starting a stand-in for kcp with four workspaces, and three member clusters");
    let hub = async {
        let kcp =
            StandIn::start(stage.sandbox.programs(), Options::default()).await.map_err(failure)?;
        let root = Hub::connect(Some(kcp.kubeconfig()), None).await.map_err(failure)?;
        let [fleet, shop, guest] = WORKSPACES;
        let ((), fleet, shop, guest) = tokio::try_join!(
            stage.install(&root),
            workspace(stage, &kcp, &root, fleet, Shard::Beta),
            workspace(stage, &kcp, &root, shop, Shard::Root),
            workspace(stage, &kcp, &root, guest, Shard::Root),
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
    stage.publish("hub", kcp.kubeconfig())?;
    Ok((kcp, advice(stage, &application)))
}

/// Makes a workspace below `root`, and waits until it is ready.
async fn workspace(
    stage: &Stage,
    kcp: &StandIn,
    root: &Hub,
    name: &str,
    shard: Shard,
) -> Result<Hub, Refusal> {
    let (client, all) = (root.client(), "/apis/tenancy.kcp.io/v1alpha1/workspaces");
    let object = json!({
        "apiVersion": "tenancy.kcp.io/v1alpha1", "kind": "Workspace", "metadata": {"name": name},
        "spec": {"location": {"selector": {"matchLabels": {"name": shard.name()}}}},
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
    let kubeconfig =
        stage.keep(&format!("{name}-admin"), &kcp.kubeconfig_for(&format!("root:{name}")))?;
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
