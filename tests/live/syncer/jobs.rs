//! A Job runs once for each thing that it is told to do.

use serde_json::{Value, json};

use super::rig::{object, with_rig};
use crate::harness::{Rest, mentions};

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
        rig.bind("app", &[job("example.com/job:1", 0, None)], json!({})).await;
        rig.until("app", "Completed", "Completed").await;
        let first = rig.client().read(&path).await["metadata"]["uid"].take();

        rig.bind("app", &[job("", 0, None)], json!({})).await;
        rig.until("app", "Applied", "Invalid").await;
        assert_eq!(rig.client().read(&path).await["metadata"]["uid"], first);

        // Its TTL deletes it at once, and the failure must not be lost with it.
        rig.bind("app", &[job("example.com/job:2", 1, Some(0))], json!({})).await;
        mentions(rig.until("app", "Ready", "BackoffLimitExceeded").await, "Failing").unwrap();
        rig.until_gone(&path).await;
        rig.stop_syncer().await;
        rig.start_syncer();
        rig.bind("app", &[job("example.com/job:2", 1, Some(0))], json!({"revision": "later"}))
            .await;
        rig.until("app", "Ready", "BackoffLimitExceeded").await;
        assert!(rig.client().read(&path).await.is_null());
    });
}

#[test]
fn a_job_that_expires_while_the_syncer_is_away_is_not_run_again() {
    with_rig("expired", async |rig| {
        let path = rig.path(JOBS, "once");
        let mut waiting = job("example.com/job:1", 0, Some(0));
        waiting["spec"]["suspend"] = true.into();
        rig.bind("app", &[waiting], json!({})).await;
        rig.until_ready("app").await;
        rig.stop_syncer().await;
        rig.client().merge(&path, &json!({"spec": {"suspend": false}})).await;
        rig.until_gone(&path).await;
        rig.start_syncer();
        rig.until("app", "Completed", "Completed").await;
        assert!(rig.client().read(&path).await.is_null());
    });
}
