//! A Job runs once for each thing that it is told to do.

use serde_json::{Value, json};

use super::rig::{Rig, object, with_rig};
use crate::harness::Rest;

const JOBS: &str = "/apis/batch/v1/jobs";

fn job(image: &str, exit_code: u32, ttl: Option<u32>) -> Value {
    let mut job = object("batch/v1", "Job", "once");
    let annotations = json!({"sandbox.berth.dev/run-seconds": "1", "sandbox.berth.dev/exit-code": exit_code.to_string()});
    job["spec"] = json!({"backoffLimit": 0, "template": {
        "metadata": {"annotations": annotations},
        "spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]},
    }});
    if let Some(ttl) = ttl {
        job["spec"]["ttlSecondsAfterFinished"] = ttl.into();
    }
    job
}

#[test]
fn a_finished_job_is_remembered_and_a_changed_one_replaced() {
    with_rig("jobs", async |rig| {
        let path = rig.path(JOBS, "once");
        rig.allocate("app", &[job("example.com/job:1", 0, None)], json!({})).await;
        rig.until("app", "Completed", "").await;
        let first = rig.client().read(&path).await["metadata"]["uid"].take();

        rig.allocate("app", &[job("", 0, None)], json!({})).await;
        rig.until("app", "NotApplied", "Invalid").await;
        assert_eq!(rig.client().read(&path).await["metadata"]["uid"], first);

        // Its TTL deletes it at once, and the failure must not be lost with it.
        rig.allocate("app", &[job("example.com/job:2", 1, Some(0))], json!({})).await;
        rig.until("app", "Failed", "BackoffLimitExceeded").await;
        rig.until_gone(&path).await;
        rig.stop_syncer().await;
        rig.start_syncer();
        rig.allocate("app", &[job("example.com/job:2", 1, Some(0))], json!({"revision": "later"}))
            .await;
        rig.until("app", "Failed", "BackoffLimitExceeded").await;
        assert!(rig.client().read(&path).await.is_null());
    });
}

#[test]
fn a_job_that_expires_while_the_syncer_is_away_is_not_run_again() {
    with_rig("expired", async |rig| {
        let path = rig.path(JOBS, "once");
        for (code, type_, reason) in [(0, "Completed", ""), (1, "Failed", "BackoffLimitExceeded")] {
            let mut waiting = job("example.com/job:1", code, Some(0));
            waiting["spec"]["suspend"] = true.into();
            rig.allocate("app", &[waiting], json!({})).await;
            rig.until_ready("app").await;
            rig.stop_syncer().await;
            rig.client().merge(&path, &json!({"spec": {"suspend": false}})).await;
            rig.until_gone(&path).await;
            rig.start_syncer();
            rig.until("app", type_, reason).await;
            assert!(rig.client().read(&path).await.is_null());
        }
    });
}

#[test]
fn an_ended_job_runs_again_only_for_a_change_of_its_work() {
    with_rig("ended", async |rig| {
        let mut manifest = job("example.com/job:1", 0, Some(0));
        rig.allocate("app", &[manifest.clone()], json!({})).await;
        rig.until("app", "Completed", "").await;
        rig.until_gone(&rig.path(JOBS, "once")).await;

        manifest["metadata"]["labels"] = json!({"edited": "yes"});
        manifest["spec"]["parallelism"] = 2.into();
        manifest["spec"]["ttlSecondsAfterFinished"] = 600.into();
        let placement = json!({"namespace": rig.namespace, "name": "app", "uid": "applied-again"});
        rig.allocate("app", &[manifest], json!({"revision": "later", "placementRef": placement}))
            .await;
        rig.until("app", "Completed", "").await;
        assert!(rig.read(JOBS, "once").await.is_null());
    });
}

/// Gives the member this part of a divided Job.
async fn bind_part(rig: &Rig, completions: u32, is_suspended: bool) {
    let mut manifest = job("example.com/job:1", 0, None);
    manifest["spec"]["completions"] = completions.into();
    manifest["spec"]["parallelism"] = 2.into();
    manifest["spec"]["suspend"] = is_suspended.into();
    let scaled = json!({"group": "batch", "kind": "Job", "name": "once"});
    let more = json!({"scaled": scaled, "replicas": 2, "completions": completions});
    rig.allocate("app", &[manifest], more).await;
}

#[test]
fn more_completions_are_run_after_those_under_way() {
    with_rig("completions", async |rig| {
        let uid = async || rig.read(JOBS, "once").await["metadata"]["uid"].take();
        bind_part(rig, 0, false).await;
        rig.until("app", "Completed", "").await;
        assert!(rig.pods().await.is_empty());

        bind_part(rig, 2, true).await;
        rig.until_ready("app").await;
        let first = uid().await;
        for completions in [1, 3] {
            bind_part(rig, completions, true).await;
            rig.until_ready("app").await;
            assert_ne!(rig.report("app").await["state"], "Completed");
            assert_eq!(uid().await, first);
        }

        bind_part(rig, 3, false).await;
        rig.until("app", "Completed", "").await;
        let last = rig.read(JOBS, "once").await;
        assert_eq!([&last["spec"]["completions"], &last["status"]["succeeded"]], [1, 1]);
        rig.stop_syncer().await;
        rig.start_syncer();
        bind_part(rig, 2, false).await;
        rig.until("app", "Completed", "").await;
        assert_eq!(rig.read(JOBS, "once").await["metadata"]["uid"], last["metadata"]["uid"]);
    });
}
