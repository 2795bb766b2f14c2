//! The files of the charts that come from the code.

use std::{env, fs};

use berth_placement_api::layout::SYSTEM_NAMESPACE;
use serde_json::Value;

use crate::harness::documents::stream;
use crate::shipped;

const HEADER: &str =
    "# Generated from berth's code. Do not edit it: CONTRIBUTING.md says how to rewrite it.\n";

/// Insists that a chart's generated file holds these objects, or else rewrites it if that is asked for.
pub(crate) fn check(chart: &str, name: &str, objects: &[Value]) {
    let path = shipped(&format!("charts/{chart}/generated/{name}"));
    let wanted = HEADER.to_owned() + &stream(objects);
    if env::var_os("BERTH_UPDATE_CHARTS").is_some_and(|it| it == "1") {
        fs::write(&path, &wanted).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap() == wanted,
        "{} differs from the code: run this test with BERTH_UPDATE_CHARTS=1",
        path.display()
    );
}

/// Checks the controller's file, and gives its objects: those of `berth init`, but for the release's namespace.
pub(crate) fn check_hub() -> Vec<Value> {
    let mut objects = berth_admin::kubernetes_objects();
    objects.retain(|it| it["kind"] != "Namespace" || it["metadata"]["name"] != SYSTEM_NAMESPACE);
    for crd in objects.iter_mut().filter(|it| it["kind"] == "CustomResourceDefinition") {
        // To delete a CRD is to delete every placement, and so every workload.
        crd["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep".into();
    }
    check("berth-controller", "hub.yaml", &objects);
    objects
}
