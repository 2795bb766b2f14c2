//! Jobs and Pods that run to completion.

use berth_manifests::Destination;
use berth_placement_api::Labels;
use serde_json::{Value, json};

use crate::fixtures::*;

fn job() -> Value {
    workload("Job", "it")
}

fn divided(kind: &str) -> Value {
    all().with("scaleTarget", json!({"kind": kind, "name": "it"})).with("division.mode", "Even")
}

fn patching(pointer: &str, value: Value) -> Value {
    let patch = json!([{"op": "add", "path": pointer, "value": value}]);
    json!([{"object": {"kind": "Job", "name": "it"}, "patch": patch}])
}

#[test]
fn the_digest_of_a_job_follows_only_its_work() {
    let digest = |job: Value, spec: Value| application(&[job], spec).jobs[0].digest.clone();
    let patched = |path, value| digest(job(), all().with("overrides", patching(path, value)));
    let plain = digest(job(), all());
    for same in [
        digest(job().with("spec.parallelism", 3).with("spec.suspend", true), all()),
        digest(job().with("spec.ttlSecondsAfterFinished", 5), all()),
        digest(job().with("metadata.labels.a", "b").with("metadata.annotations.a", "b"), all()),
        patched("/metadata/labels", json!({"a": "b"})),
        patched("/spec/suspend", json!(true)),
    ] {
        assert_eq!(same, plain);
    }
    assert_ne!(digest(job().with("spec.template.spec.containers.0.image", "app:2"), all()), plain);
    assert_ne!(patched("/spec/backoffLimit", json!(1)), plain);
}

#[test]
fn an_application_runs_to_completion_if_all_its_pods_end() {
    let once = workload("Pod", "once").with("spec.restartPolicy", "Never");
    let job = job().with("spec.ttlSecondsAfterFinished", 30);
    let found = application(&[job.clone(), once, object("v1", "Secret", "key")], all());
    assert!(found.runs_to_completion);
    let jobs: Vec<_> = found.jobs.iter().map(|it| (it.id.to_string(), it.ttl_seconds)).collect();
    assert_eq!(jobs, [("Pod once".to_owned(), None), ("Job it".to_owned(), Some(30))]);

    for other in [web(), widget("it"), workload("Pod", "always"), workload("CronJob", "it")] {
        let found = application(&[job.clone(), other], all());
        assert_eq!((found.runs_to_completion, found.jobs.len()), (false, 1));
    }
    assert!(!application(&[object("v1", "Secret", "key")], all()).runs_to_completion);
}

#[test]
fn an_indexed_job_cannot_be_divided() {
    for (kind, at) in [("Job", "spec"), ("CronJob", "spec.jobTemplate.spec")] {
        let indexed = [workload(kind, "it").with(&format!("{at}.completionMode"), "Indexed")];
        assert_refused(&indexed, divided(kind), "spec.division.mode", "Indexed");
        application(&indexed, divided(kind).with("division.mode", "Duplicate"));
    }
    let spec = divided("Job").with("overrides", patching("/spec/completionMode", json!("Indexed")));
    assert_refused(&[job()], spec, "spec.overrides[0].patch", "completionMode");
}

#[test]
fn a_share_of_a_job_gets_its_part_of_the_completions() {
    for (kind, at) in [("Job", "spec"), ("CronJob", "spec.jobTemplate.spec")] {
        let catalog = catalog(&[workload(kind, "it").with(&format!("{at}.completions"), 6)]);
        let spec = divided(kind).with("replicas", 10);
        let found = resolve(&catalog, spec.clone()).unwrap();
        assert_eq!((found.completions, found.demand.replicas), (Some(6), 6));

        let labels = Labels::new();
        let mut to = Destination::new("default", 2, &labels);
        to.completions = Some(4);
        let spec = serde_json::from_value(spec).unwrap();
        let rendered = catalog.render("default", &spec, &found, &to).unwrap();
        let job = at.split('.').fold(&rendered[0], |value, key| &value[key]);
        assert_eq!([&job["parallelism"], &job["completions"]], [2, 4]);
    }
}
