//! Short ways to write manifests and to ask about them.

use berth_manifests::{Application, Catalog};
use berth_placement_api::{FieldError, Manifest, ManifestId, PodCount};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub(crate) fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub(crate) trait With {
    /// Sets the field at a dotted path, in which a number is an index.
    fn with(self, path: &str, value: impl Into<Value>) -> Value;
}

impl With for Value {
    fn with(mut self, path: &str, value: impl Into<Value>) -> Value {
        let place = path.split('.').fold(&mut self, |place, key| match key.parse::<usize>() {
            Ok(index) => &mut place[index],
            Err(_) => &mut place[key],
        });
        *place = value.into();
        self
    }
}

pub(crate) fn pod_spec() -> Value {
    json!({"containers": [{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "1"}}}]})
}

/// A workload whose pods request one cpu.
pub(crate) fn workload(kind: &str, name: &str) -> Value {
    let (api_version, path) = match kind {
        "Pod" => ("v1", "spec"),
        "ReplicationController" => ("v1", "spec.template.spec"),
        "Job" => ("batch/v1", "spec.template.spec"),
        "CronJob" => ("batch/v1", "spec.jobTemplate.spec.template.spec"),
        _ => ("apps/v1", "spec.template.spec"),
    };
    object(api_version, kind, name).with(path, pod_spec())
}

pub(crate) fn web() -> Value {
    workload("Deployment", "web").with("spec.replicas", 3).with("metadata.labels.app", "web")
}

pub(crate) fn widget(name: &str) -> Value {
    object("example.com/v1", "Widget", name)
}

pub(crate) fn widget_definition(scope: &str) -> Value {
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com")
        .with("spec", json!({"group": "example.com", "names": {"kind": "Widget"}, "scope": scope}))
}

pub(crate) fn autoscaler(name: &str, most: u32) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    object("autoscaling/v2", "HorizontalPodAutoscaler", name)
        .with("spec", json!({"scaleTargetRef": target, "maxReplicas": most}))
}

pub(crate) fn all() -> Value {
    json!({"workloadSelector": {}})
}

pub(crate) fn only(kind: &str, name: &str) -> Value {
    json!({"workloads": [{"kind": kind, "name": name}]})
}

pub(crate) fn manifest(object: &Value) -> Manifest {
    Manifest::new(object.clone(), "default").unwrap()
}

pub(crate) fn catalog(objects: &[Value]) -> Catalog {
    let mut catalog = Catalog::default();
    for object in objects {
        catalog.insert(manifest(object));
    }
    catalog
}

pub(crate) fn resolve(catalog: &Catalog, spec: Value) -> Result<Application, Vec<FieldError>> {
    catalog.resolve("default", &serde_json::from_value(spec).unwrap())
}

#[track_caller]
pub(crate) fn application(objects: &[Value], spec: Value) -> Application {
    resolve(&catalog(objects), spec).unwrap()
}

/// Asserts that there is one finding, at this path and with these words.
#[track_caller]
pub(crate) fn assert_one(findings: &[FieldError], path: &str, words: &str) {
    assert_eq!(findings.len(), 1, "{findings:#?}");
    assert_eq!(findings[0].path.to_string(), path, "{}", findings[0]);
    assert!(findings[0].to_string().contains(words), "{}", findings[0]);
}

#[track_caller]
pub(crate) fn assert_refused(objects: &[Value], spec: Value, path: &str, words: &str) {
    assert_one(&resolve(&catalog(objects), spec).unwrap_err(), path, words);
}

pub(crate) fn names(ids: &[ManifestId]) -> Vec<String> {
    ids.iter().map(ToString::to_string).collect()
}

pub(crate) fn base(application: &Application) -> Vec<(&str, PodCount)> {
    application.demand.base.iter().map(|pods| (&*pods.workload, pods.count)).collect()
}
