//! What runs once, runs once.

use serde_json::{Value, json};

use super::application::field;
use crate::harness::documents::{evenly, only_on, placement, stream};
use crate::harness::{Fleet, condition, eventually, same, scenario};

const JOBS: &str = "/apis/batch/v1/jobs";

/// A Job that reads a Secret, and its placement.
fn documents(
    name: &str,
    exit_code: &str,
    password: &str,
    fields: &Value,
    mut spec: Value,
) -> String {
    let container = json!({"name": "main", "image": "example.com/job:1", "envFrom": [{"secretRef": {"name": name}}]});
    let mut job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {
            "backoffLimit": 0,
            "template": {
                "metadata": {"labels": {"app": name}, "annotations": {"sandbox.berth.dev/exit-code": exit_code}},
                "spec": {"restartPolicy": "Never", "containers": [container]},
            },
        },
    });
    job["spec"].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"password": password}});
    let own = json!({"kind": "Job", "name": name});
    (spec["workloads"], spec["scaleTarget"]) = (json!([own]), own);
    stream(&[job, secret, placement(name, spec)])
}

/// Waits for a phase at a revision other than this one, and gives that revision.
async fn until_phase(fleet: &Fleet, name: &str, phase: &str, other_than: &Value) -> Value {
    eventually(&format!("{name} is {phase}"), async || {
        let mut status = fleet.placement(name).await["status"].take();
        same(&status["phase"], phase)?;
        same(status["revision"] == *other_than, false).map(|()| status["revision"].take())
    })
    .await
}

#[test]
fn an_ended_job_stays_with_its_logs_and_a_rotated_secret_does_not_run_it_again() {
    scenario("run-once", async |fleet| {
        for (name, exit_code, phase, ready) in
            [("good", "0", "Completed", "True"), ("bad", "1", "Failed", "False")]
        {
            fleet.apply(&documents(name, exit_code, "one", &json!({}), only_on("a"))).await;
            let revision = until_phase(fleet, name, phase, &Value::Null).await;
            let (before, uids) =
                (fleet.history.now().await, field(fleet, JOBS, name, "/metadata/uid").await);
            assert!(uids[0].is_string());

            fleet.apply(&documents(name, exit_code, "two", &json!({}), json!({}))).await;
            until_phase(fleet, name, phase, &revision).await;
            let placement = fleet.placement(name).await;
            assert_eq!(
                (&condition(&placement, "Ready")["status"], &placement["status"]["replicas"]),
                (&json!(ready), &json!(0))
            );
            assert_eq!(field(fleet, JOBS, name, "/metadata/uid").await, uids);
            assert_eq!(fleet.history.pod_churn("run-once", before).await, [(0, 0); 3]);
        }
    });
}

#[test]
fn a_failed_job_leaves_a_target_that_is_applied_again() {
    scenario("failed-target", async |fleet| {
        fleet.apply(&documents("bad", "1", "one", &json!({}), only_on("c"))).await;
        until_phase(fleet, "bad", "Failed", &Value::Null).await;
        fleet.kubectl("delete synctarget c").ok().await;
        let target = json!({"apiVersion": "workload.kcp.io/v1alpha1", "kind": "SyncTarget", "metadata": {"name": "c", "labels": {"name": "c"}}});
        fleet.kubectl("apply -f -").input(&stream(&[target])).ok().await;
        fleet.set_hasty(2, true).await;
        fleet.until_targets_are_ready().await;
        fleet.set_hasty(2, false).await;
        fleet.berth("drain c").ok().await;
        assert_eq!(fleet.placement("bad").await["status"]["phase"], "Failed");
        fleet.berth("uncordon c").ok().await;
        fleet.until_controller_has_seen("c").await;
    });
}

#[test]
fn a_job_goes_on_and_then_stays_when_its_placement_is_renamed() {
    scenario("renamed-job", async |fleet| {
        let code = "sandbox.berth.dev/exit-code";
        let slow = documents("work", "8", "one", &json!({}), json!({}))
            .replace(code, "sandbox.berth.dev/run-seconds");
        fleet.apply(&slow).await;
        let running = async || field(fleet, JOBS, "work", "/metadata/uid").await;
        eventually("it runs", async || same(running().await.iter().any(Value::is_string), true))
            .await;
        let uids = running().await;

        let own = json!({"kind": "Job", "name": "work"});
        for (old, new) in [("work", "task"), ("task", "done")] {
            let renamed =
                stream(&[placement(new, json!({"workloads": [own], "scaleTarget": own}))]);
            fleet.kubectl("apply -f -").input(&renamed).ok().await;
            fleet.kubectl(&format!("delete workloadplacement {old}")).ok().await;
            until_phase(fleet, new, "Completed", &Value::Null).await;
            assert_eq!(running().await, uids, "as {new}");
        }

        fleet.kubectl("delete workloadplacement done").ok().await;
        eventually("it goes with its last placement", async || {
            same(running().await.iter().all(Value::is_null), true)
        })
        .await;
    });
}

#[test]
fn a_divided_job_runs_its_completions_once_in_all() {
    scenario("divided-job", async |fleet| {
        fleet
            .apply(&documents(
                "sweep",
                "0",
                "one",
                &json!({"parallelism": 3, "completions": 7}),
                evenly(),
            ))
            .await;
        until_phase(fleet, "sweep", "Completed", &Value::Null).await;
        assert_eq!(field(fleet, JOBS, "sweep", "/status/succeeded").await, [3, 2, 2]);
    });
}
