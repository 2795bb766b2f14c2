//! SIG Multicluster's ClusterProfiles.

use berth_import::{Loss, import};
use serde_json::json;

use crate::{noted, object, planned, read};

fn profile(metadata: &str, healthy: &str) -> String {
    let rest = format!(
        "spec: {{clusterManager: {{name: m}}}}, status: {{version: {{kubernetes: v1.34.0}}, \
         properties: [{{name: location, value: eu}}, {{name: console, value: 'https://x'}}], \
         conditions: [{{type: ControlPlaneHealthy, status: '{healthy}'}}]}}"
    );
    object("multicluster.x-k8s.io/v1alpha1", "ClusterProfile", metadata, &rest)
}

#[test]
fn a_healthy_profile_takes_the_placements_that_only_decide() {
    let placement = |name: &str, spec: &str| {
        let spec = format!("spec: {{constraints: {{maxClusters: All}}, {spec}}}");
        object("placement.kcp.io/v1alpha1", "WorkloadPlacement", &format!("name: {name}"), &spec)
    };
    let text = [
        profile("name: a, namespace: fleet", "True"),
        profile("name: b, namespace: fleet", "False"),
        placement("decides", "clusterSelector: {matchLabels: {location: eu}}"),
        placement("delivers", "workloadSelector: {}"),
        object("v1", "ConfigMap", "name: c", "data: {}"),
    ];
    assert_eq!(planned(&text.concat()), ["default/decides a=1", "default/delivers"]);
}

#[test]
fn its_target_refers_to_it_and_the_losses_are_named() {
    let text = profile("name: a", "True");
    let spec = json!({"noSyncer": true, "clusterProfile": {"namespace": "default", "name": "a"}});
    assert_eq!(import(&read(&text)).objects[0]["spec"], spec);
    assert_eq!(noted(&text, Loss::Dropped), ["spec.clusterManager", "status.properties[1]"]);
    let namesakes = text + &profile("name: a, namespace: other", "True");
    assert_eq!(noted(&namesakes, Loss::Invalid), [""]);
}
