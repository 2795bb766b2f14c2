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
