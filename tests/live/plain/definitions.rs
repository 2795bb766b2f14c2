//! What `berth init` installs so that a hub can tell why a placement is being deleted.

use berth_sandbox::Signal;
use serde_json::json;

use crate::harness::bare::{Bare, decide, until_says};
use crate::harness::{Rest, alone, eventually, same, scenario};

#[test]
fn the_controller_outlives_its_crds() {
    alone(async |lab| {
        let hub = Bare::start(lab, &["shop"], "").await;
        let (client, controller) = (hub.client(), hub.controller("controller", ""));
        let place = async || {
            let spec = json!({"workloads": [{"kind": "Deployment", "name": "web"}]});
            let web = decide(&client, "shop", "web", spec).await;
            until_says(&client, &web, "Ready", "False").await;
            assert_eq!(client.read(&web).await["metadata"]["finalizers"][0], "berth.dev/workloads");
        };
        place().await;
        // The finalizer must be removed while Workloads cannot be listed, or the second deletion hangs.
        hub.kubectl("delete crd workloads.workload.kcp.io").ok().await;
        hub.kubectl("delete crd workloadplacements.placement.kcp.io").ok().await;
        hub.berth("init").ok().await;
        place().await;

        // An init that comes while a CRD is still terminating leaves one that works.
        drop(controller);
        hub.kubectl("delete crd workloadplacements.placement.kcp.io --wait=false").ok().await;
        let restart = async {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            hub.controller("successor", "")
        };
        let (_, _controller) = tokio::join!(hub.berth("init").ok(), restart);
        place().await;
        hub.assert_nothing_was_forbidden();
    });
}

#[test]
fn the_garbage_collector_cannot_drop_the_orphan_finalizer_before_the_controller_has_seen_it() {
    scenario("cascade", async |fleet| {
        fleet.controller.process.signal(Signal::STOP);
        let client = fleet.client();
        let web = decide(&client, "cascade", "web", json!({})).await;
        let finalizers = |all| json!({"metadata": {"finalizers": all}});
        let held = json!(["berth.dev/workloads"]);
        eventually("the policy is in force", async || {
            client.merge(&web, &finalizers(json!(["berth.dev/workloads", "orphan"]))).await;
            let answer = client.call(http::Method::PATCH, &web, &finalizers(held.clone())).await;
            same(answer.err().map(|(code, _)| code), Some(422))
        })
        .await;

        let line = "delete workloadplacement web --cascade=orphan --wait=false";
        fleet.kubectl(line).ok().await;
        eventually("the garbage collector has been refused", async || {
            let mut logs =
                fleet.lab.logs().into_iter().filter(|(name, _)| name.contains("manager"));
            same(logs.any(|(_, log)| log.contains("the finalizer orphan must stay")), true)
        })
        .await;
        assert_eq!(client.read(&web).await["metadata"]["finalizers"][1], "orphan");

        client.merge(&web, &json!({"spec": {"deletionPolicy": "Orphan"}})).await;
        eventually("the garbage collector gets through", async || {
            same(&client.read(&web).await["metadata"]["finalizers"], &held)
        })
        .await;
        client.merge(&web, &finalizers(json!([]))).await;
        fleet.controller.process.signal(Signal::CONT);
    });
}
