//! The sandbox itself: what its kubelet reports, and that it leaves nothing behind.

use std::process::Command;

use berth_sandbox::{Readiness, Sandbox, Signal};
use serde_json::{Value, json};

use crate::harness::{Rest, alone, condition, eventually, paths, same, scenario};
use crate::processes::running_with;

#[test]
fn dropping_it_ends_stopped_processes_and_grandchildren() {
    alone(async |lab| {
        let sandbox = Sandbox::new(lab.sandbox.programs()).unwrap();
        let dir = sandbox.dir().to_owned();
        let mut family = Command::new("sh");
        family.args(["-c", r#"sh -c 'sleep 300; :' "$0" & wait"#]).arg(&dir);
        let parent = sandbox.spawn("family", family).unwrap();
        // The third is the shell that will remove the directory.
        eventually("both shells run", async || same(running_with(&dir).len(), 3)).await;
        parent.signal(Signal::STOP);
        drop(sandbox);
        assert!(!dir.exists() && parent.exited().is_some());
        eventually("none runs", async || same(running_with(&dir), [""; 0])).await;
    });
}

#[test]
fn a_server_that_cannot_start_says_why() {
    alone(async |lab| {
        let etcd = lab.sandbox.etcd().await.unwrap();
        let start = async |name| {
            lab.sandbox.api_server(&etcd, name, &["--no-such-flag"]).await.unwrap_err().to_string()
        };
        assert!(start("one").await.contains("unknown flag: --no-such-flag"));
        assert!(start("one").await.contains("cannot use the name"));
        assert!(start("../two").await.contains("cannot use the name"));
    });
}

#[test]
fn the_kubelet_reports_what_a_real_one_would() {
    scenario("kubelet", async |fleet| {
        let member = &fleet.members[0];
        let client = member.client();
        let pods = paths::within(paths::PODS, "default");
        let start = async |name: &str, image: &str, policy: &str, annotations: Value| {
            let from = json!([{"secretRef": {"name": "late", "optional": name != "needy"}}]);
            let containers = json!([{"name": "main", "image": image, "envFrom": from}]);
            let spec = json!({"restartPolicy": policy, "containers": containers});
            let metadata = json!({"name": name, "annotations": annotations});
            client.create(&pods, &json!({"metadata": metadata, "spec": spec})).await;
        };
        let until = async |name: &str, wanted: &str| {
            eventually(&format!("{name} is {wanted}"), async || {
                let pod = client.read(&format!("{pods}/{name}")).await;
                let waits = &pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"];
                let ready = (condition(&pod, "Ready")["status"] == "True").then_some("Ready");
                same(ready.or(waits.as_str()).or(pod["status"]["phase"].as_str()), Some(wanted))
            })
            .await;
        };

        member.set_readiness(Readiness::Held);
        start("plain", "web", "Always", json!({})).await;
        start("absent", "web:missing", "Always", json!({})).await;
        start("misnamed", "Web", "Always", json!({})).await;
        start("needy", "web", "Always", json!({})).await;
        start("done", "web", "Never", json!({})).await;
        start("failed", "web", "Never", json!({"sandbox.berth.dev/exit-code": "3"})).await;
        start("crashing", "web", "Always", json!({"sandbox.berth.dev/exit-code": "3"})).await;
        start("long", "web", "Never", json!({"sandbox.berth.dev/run-seconds": "3600"})).await;
        until("absent", "ImagePullBackOff").await;
        until("misnamed", "InvalidImageName").await;
        until("needy", "CreateContainerConfigError").await;
        until("done", "Succeeded").await;
        until("failed", "Failed").await;
        until("crashing", "CrashLoopBackOff").await;
        until("plain", "Running").await;
        until("long", "Running").await;

        member.set_readiness(Readiness::default());
        let secrets = paths::within(paths::SECRETS, "default");
        client.create(&secrets, &json!({"metadata": {"name": "late"}})).await;
        let shorter = json!({"metadata": {"annotations": {"sandbox.berth.dev/run-seconds": "0"}}});
        client.merge(&format!("{pods}/long"), &shorter).await;
        until("plain", "Ready").await;
        until("needy", "Ready").await;
        until("long", "Succeeded").await;

        client.remove(&pods).await;
        eventually("the pods are gone", async || same(client.items(&pods).await.len(), 0)).await;
    });
}
