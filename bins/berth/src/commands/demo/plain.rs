//! The demo on a plain Kubernetes hub.

use berth_hub::Hub;

use super::advice::{Advice, quoted};
use super::failure;
use super::stage::Stage;
use crate::console::Console;
use crate::exit::Refusal;

pub(super) async fn set_up(stage: &Stage) -> Result<Advice, Refusal> {
    Console::note("Starting a hub and three member clusters");
    let hub = async {
        let server = stage.sandbox.hub("hub").await.map_err(failure)?;
        let hub = Hub::from_config(server.config().clone()).await.map_err(failure)?;
        stage.install(&hub).await?;
        Ok((server, hub))
    };
    let ((server, hub), members) = tokio::try_join!(hub, stage.start_members())?;
    stage.join(&hub, &members).await?;
    let application = stage.place_application(&hub).await?;
    // Last, so that a script which waits for this file finds everything in place.
    stage.publish("hub", server.kubeconfig())?;

    let mut advice = stage.advice();
    let (berth, kubectl) = (advice.berth.clone(), advice.kubectl.clone());
    let [hub, member] = ["hub", "fra-1"].map(|name| quoted(&stage.kubeconfig(name)));
    advice.suggest(
        "See where it runs, and why:",
        &[
            format!("export KUBECONFIG={hub}"),
            format!("{berth} status"),
            format!("{berth} status web"),
            format!("{berth} explain web --live"),
            format!("{kubectl} --kubeconfig {member} get pods"),
        ],
    );
    advice.suggest(
        "Scale it:",
        &[
            format!("{kubectl} scale workloadplacement web --replicas 9"),
            format!("{kubectl} wait workloadplacement web --for condition=Ready --timeout 2m"),
        ],
    );
    advice.suggest(
        "Empty a cluster without an outage, and fill it again:",
        &[format!("{berth} drain fra-1"), format!("{berth} uncordon fra-1")],
    );
    advice.suggest(
        "Edit its manifests and apply them. An image with the tag `missing` cannot be pulled:",
        &[format!("{berth} apply --wait -f {}", quoted(&application))],
    );
    Ok(advice)
}
