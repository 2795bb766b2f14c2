//! A share is Ready when it serves, and only then.

use serde_json::json;

use super::rig::{DEFINITIONS, claim, definition, object, owned_by, web, with_rig};
use crate::harness::{Rest, paths};

#[test]
fn a_restart_ends_ready_and_the_last_ready_revision_is_kept() {
    with_rig("restarts", async |rig| {
        rig.allocate("app", &[web(1)], json!({"revision": "good"})).await;
        assert_eq!(rig.until_ready("app").await["readyRevision"], "good");

        let pod = rig.path(paths::PODS, rig.pods().await[0]["metadata"]["name"].as_str().unwrap());
        let annotations = json!({"sandbox.berth.dev/restart-seconds": "2"});
        rig.client().merge(&pod, &json!({"metadata": {"annotations": annotations}})).await;
        rig.until("app", "NotReady", "Restarted").await;

        rig.stop_syncer().await;
        rig.member.set_crashing(true);
        let mut edited = web(1);
        edited["spec"]["template"]["spec"]["containers"][0]["image"] = "example.com/web:2".into();
        rig.allocate("app", &[edited], json!({"revision": "next"})).await;
        rig.start_syncer();
        assert_eq!(rig.until("app", "NotReady", "CrashLoopBackOff").await["readyRevision"], "good");
        rig.member.set_crashing(false);
    });
}

#[test]
fn a_custom_object_is_ready_when_its_status_or_its_pods_say_so() {
    with_rig("silent", async |rig| {
        let mut definition = definition("Engine");
        definition["spec"]["versions"][0]["subresources"] = json!({"status": {}});
        rig.client().create(DEFINITIONS, &definition).await;
        rig.allocate("app", &[object("example.com/v1", "Engine", "e")], json!({})).await;
        rig.until("app", "NotReady", "NoStatus").await;

        let path = rig.path("/apis/example.com/v1/engines", "e");
        let workload = owned_by(&rig.client().read(&path).await, web(1));
        rig.client().create(&paths::within(paths::DEPLOYMENTS, rig.namespace), &workload).await;
        rig.until_ready("app").await;
        let report = async |phase: &str| {
            rig.client()
                .merge(&format!("{path}/status"), &json!({"status": {"phase": phase}}))
                .await;
        };
        report("Upgrading").await;
        rig.until("app", "NotReady", "Phase").await;
        rig.client().remove(&rig.path(paths::DEPLOYMENTS, "web")).await;
        report("Running").await;
        rig.until_ready("app").await;
    });
}

#[test]
fn a_claim_that_waits_for_its_first_consumer_is_no_obstacle() {
    with_rig("consumer", async |rig| {
        let mut claim = claim("data");
        claim["spec"]["storageClassName"] = "late".into();
        rig.allocate("app", &[claim.clone()], json!({})).await;
        rig.until("app", "NotReady", "Unbound").await;

        let mut class = object("storage.k8s.io/v1", "StorageClass", "late");
        class["provisioner"] = "example.com/disks".into();
        class["volumeBindingMode"] = "WaitForFirstConsumer".into();
        rig.client().create("/apis/storage.k8s.io/v1/storageclasses", &class).await;
        rig.until_ready("app").await;
    });
}
