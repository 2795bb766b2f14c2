//! From a `ManagedCluster` to a SyncTarget.

use berth_placement_api::names::{REGION_LABEL, ZONE_LABEL};
use serde_json::json;

use super::{DIALECT, claim_label};
use crate::metadata::{Metadata, RECORDED};
use crate::output::Output;
use crate::source::Source;

pub(super) fn convert(source: &Source<'_>, output: &mut Output<'_>) {
    let (spec, status) = (source.root().get("spec"), source.root().get("status"));
    let mut metadata = Metadata::of_cluster(source);
    for claim in status.get("clusterClaims").items() {
        let (name, field) = (claim.get("name").required(), claim.get("value"));
        let value = field.text().unwrap_or_default();
        metadata.label(&claim_label(name), value, &field);
        match name {
            "region.open-cluster-management.io" => metadata.locate(REGION_LABEL, value),
            "zone.open-cluster-management.io" => metadata.locate(ZONE_LABEL, value),
            _ => {}
        }
    }
    spec.drop_each(
        &["leaseDurationSeconds", "managedClusterClientConfigs"],
        "a cluster connects to berth with berth join",
    );
    status.get("capacity").dropped("berth counts what is allocatable");
    status.get("managedNamespaces").dropped(RECORDED);

    let allocatable = status.get("allocatable");
    let available = allocatable.resources();
    allocatable.changed(if available.is_empty() {
        "it is empty, so nothing with requests fits there"
    } else {
        "the hub does not know what is in use, so all of it counts as free"
    });
    let mut health = DIALECT.health(&spec.get("taints"), &status.get("conditions"));
    if spec.get("hubAcceptsClient").flag() == Some(false) {
        spec.get("hubAcceptsClient")
            .changed("a cluster that is not accepted has the phase Pending");
        health.phase = Some("Pending");
    }
    let target = json!({
        "spec": {"taints": health.taints},
        "status": {
            "phase": health.phase,
            "conditions": health.conditions,
            "kubernetesVersion": status.get("version").get("kubernetes").text(),
            "availableResources": available,
        },
    });
    output.target(source, &metadata, target);
}
