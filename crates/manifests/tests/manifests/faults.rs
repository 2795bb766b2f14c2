//! What is wrong in a manifest.

use berth_manifests::Catalog;
use berth_placement_api::FieldError;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::*;

fn faults(object: Value) -> Vec<FieldError> {
    Catalog::default().insert(manifest(&object))
}

#[test]
fn a_bad_field_of_a_pod_is_named() {
    let cpu = "containers.0.resources.requests.cpu";
    for (path, value, words) in [
        (cpu, json!("-1"), "negative"),
        (cpu, json!(true), "a quantity"),
        (cpu, json!("1E"), "too large"),
        ("containers.0.resources.limits.memory", json!("1GB"), "did you mean \"1G\""),
        ("containers.0.resources.limits.memroy", json!("1G"), "did you mean \"memory\""),
        ("containers.0.resources.request", json!({}), "did you mean \"requests\""),
        ("containers.0.resources", json!([]), "must be a map, not a list"),
        ("containers", json!([]), "at least one"),
        ("containers", json!({}), "must be a list"),
        ("resources.requests.ephemeral-storage", json!("1Gi"), "move it to a container"),
        ("nodeSelector.gpu", json!(true), "in quotes"),
    ] {
        let expected = format!("spec.{}", path.replace(".0", "[0]"));
        let pod = object("v1", "Pod", "one").with("spec", pod_spec().with(path, value));
        assert_one(&faults(pod), &expected, words);
    }
    let pod = workload("Pod", "one").with("spec.tolerations", json!([{"operator": "Exist"}]));
    assert_one(&faults(pod), "spec.tolerations[0].operator", "did you mean \"Exists\"");
}

#[test]
fn a_bad_count_is_named() {
    for (value, words) in [
        (json!("3"), "a whole number, not a text"),
        (json!(1.5), "a whole number, not 1.5"),
        (json!(-1), "not -1"),
        (json!(1_000_001), "limit of 1000000"),
        (json!(u64::MAX), "limit of 1000000"),
    ] {
        assert_one(&faults(web().with("spec.replicas", value)), "spec.replicas", words);
    }
    assert_eq!(faults(web().with("spec.replicas", 1_000_000)), []);
    assert_one(&faults(autoscaler("web", 0)), "spec.maxReplicas", "at least 1");
    assert_one(
        &faults(workload("Job", "a").with("spec.completions", -1)),
        "spec.completions",
        "-1",
    );
}

#[test]
fn a_workload_needs_a_pod_template() {
    assert_one(&faults(object("apps/v1", "Deployment", "web")), "spec.template.spec", "required");
    assert_eq!(faults(widget("any").with("spec", "anything")), []);
}

#[test]
fn sums_too_large_are_refused() {
    let large = json!({"resources": {"requests": {"memory": "4Ei"}}});
    let pod = workload("Pod", "one").with("spec.containers", json!([large, large]));
    assert_one(&faults(pod), "spec", "too large");
    let three = web().with("spec.template.spec.containers.0", large);
    assert_one(&faults(three), "spec.template.spec", "3 such pods");
}

#[test]
fn all_faults_are_found_and_a_placement_names_the_manifest() {
    let broken = web().with("spec.replicas", "3").with("metadata.labels.version", 1);
    assert_eq!(faults(broken.clone()).len(), 2);
    let objects = [broken, workload("Job", "fine")];
    let spec = all().with("workloadSelector.matchLabels.version", "1");
    assert_refused(
        &objects,
        spec,
        "spec.workloadSelector",
        "selects Deployment web, which is invalid",
    );
    assert_eq!(application(&objects, only("Job", "fine")).demand.base.len(), 1);
}

fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(map) => map.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(i, it)| (i.to_string(), it)).collect()
        }
        _ => Vec::new(),
    };
    for (key, child) in children {
        found.push(format!("{at}/{key}"));
        pointers(child, &format!("{at}/{key}"), found);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_placement_fails_exactly_if_its_manifest_has_a_fault(
        mut object in prop::sample::select(vec![web(), workload("CronJob", "a"), autoscaler("a", 2)]),
        place: prop::sample::Index,
        value in prop::sample::select(vec![
            json!(null), json!(""), json!("x"), json!(-1), json!(1e300), json!(2), json!([[]]), json!({}),
        ]),
    ) {
        let mut places = vec!["/spec".to_owned()];
        pointers(&object["spec"], "/spec", &mut places);
        *object.pointer_mut(place.get::<String>(&places)).unwrap() = value;
        let resolved = resolve(&catalog(&[object.clone()]), all());
        prop_assert_eq!(resolved.is_ok(), faults(object).is_empty());
    }
}
