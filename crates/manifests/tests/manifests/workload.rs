//! The manifests inside a Workload.

use berth_manifests::unwrap;
use berth_placement_api::Workload;
use serde_json::{Value, json};

use crate::fixtures::*;

fn wrapped(manifests: &[Value]) -> Workload {
    let workload = json!({"metadata": {"name": "all", "namespace": "shop"}});
    serde_json::from_value(workload.with("spec.manifests", manifests)).unwrap()
}

#[test]
fn manifests_take_the_namespace_of_their_workload() {
    let stated = widget("a").with("metadata.namespace", "shop");
    let (manifests, errors) = unwrap(&wrapped(&[web(), stated]));
    assert_eq!(errors, []);
    let found: Vec<_> = manifests.iter().map(|(index, it)| (*index, &*it.id().namespace)).collect();
    assert_eq!(found, [(0, "shop"), (1, "shop")]);
}

#[test]
fn a_bad_manifest_is_left_out_and_the_others_stay() {
    for (bad, path, words) in [
        (widget("a").with("metadata.namespace", "other"), ".metadata.namespace", "\"shop\""),
        (json!("text"), "", "whole object"),
        (widget(""), ".metadata.name", "required"),
        (object("workload.kcp.io/v1alpha1", "Workload", "inner"), ".kind", "berth's own"),
        (web(), ".metadata.name", "also at spec.manifests[0]"),
    ] {
        let (manifests, errors) = unwrap(&wrapped(&[web(), bad, widget("last")]));
        assert_one(&errors, &format!("spec.manifests[1]{path}"), words);
        assert_eq!(manifests.iter().map(|it| it.0).collect::<Vec<_>>(), [0, 2]);
    }
}
