//! From a Cluster to a SyncTarget.

use std::collections::BTreeMap;

use berth_placement_api::{Quantity, ResourceList, names};
use serde_json::{Value, json};

use super::bindings::Managed;
use super::{DIALECT, PROVIDER_LABEL, REGION_LABEL, ZONE_LABEL};
use crate::metadata::{Metadata, RECORDED};
use crate::output::Output;
use crate::source::{Source, SourceField};

const CONNECTION: [&str; 8] = [
    "apiEndpoint",
    "id",
    "impersonatorSecretRef",
    "insecureSkipTLSVerification",
    "proxyHeader",
    "proxyURL",
    "secretRef",
    "syncMode",
];
const NODES: &str = "it does not say what is free on each node, so only totals are checked";

/// `zone` is the older spelling, which counts where `zones` is not set.
pub(super) fn zones<'a>(source: &'a Source<'a>) -> Vec<&'a str> {
    let spec = source.root().get("spec");
    let (zones, zone) = (spec.get("zones").texts(), spec.get("zone").text());
    if zones.is_empty() {
        return zone.into_iter().collect();
    }
    if zone.is_some_and(|it| !zones.contains(&it)) {
        spec.get("zone").dropped("zones counts instead");
    }
    zones
}

pub(super) fn convert(
    source: &Source<'_>,
    managed: Option<&Managed<'_>>,
    takes_cluster_scoped: bool,
    output: &mut Output<'_>,
) {
    let (spec, status) = (source.root().get("spec"), source.root().get("status"));
    let metadata = located(source);
    spec.drop_each(&CONNECTION, "a cluster connects to berth with berth join");
    let summary = status.get("resourceSummary");
    spec.get("resourceModels").dropped(NODES);
    summary.get("allocatableModelings").dropped(NODES);
    status.get("nodeSummary").dropped(NODES);
    status.get("remedyActions").dropped(RECORDED);

    let available = summary.get("allocatable").resources();
    if available.is_empty() {
        summary.get("allocatable").changed("it is empty, so nothing with requests fits there");
    }
    let mut allocated = summary.get("allocated").resources();
    add(&mut allocated, &summary.get("allocating").resources(), 1);
    if managed.is_none() && !allocated.is_empty() {
        summary.get("allocated").changed(
            "it includes what Karmada placed, which a plan then counts twice: \
             import the ResourceBindings too",
        );
    }
    let health = DIALECT.health(&spec.get("taints"), &status.get("conditions"));
    let tenants = takes_cluster_scoped.then(|| [output.workspace.to_string()]);
    let target = json!({
        "spec": {"taints": health.taints, "allowClusterScoped": tenants},
        "status": {
            "phase": health.phase,
            "conditions": health.conditions,
            "kubernetesVersion": status.get("kubernetesVersion").text(),
            "availableResources": available,
            "allocatedResources": allocated,
            "managedResources": managed.and_then(|it| it.get(source.name())),
            "apis": apis(&status),
        },
    });
    output.target(source, &metadata, target);
}

fn located(source: &Source<'_>) -> Metadata {
    let (mut metadata, spec) = (Metadata::of_cluster(source), source.root().get("spec"));
    if let Some(provider) = spec.get("provider").text() {
        metadata.label(PROVIDER_LABEL, provider, &spec.get("provider"));
    }
    if let Some(region) = spec.get("region").text() {
        metadata.label(REGION_LABEL, region, &spec.get("region"));
        metadata.locate(names::REGION_LABEL, region);
    }
    if let [zone, others @ ..] = &zones(source)[..] {
        metadata.label(ZONE_LABEL, zone, &spec.get("zones"));
        metadata.locate(names::ZONE_LABEL, zone);
        if !others.is_empty() {
            spec.get("zones").changed("a target lies in one zone, which is the first");
        }
    }
    metadata
}

fn apis(status: &SourceField<'_>) -> Vec<Value> {
    let is_partial = |it: &Value| it["type"] == "CompleteAPIEnablements" && it["status"] == "False";
    if status.peek()["conditions"].as_array().is_some_and(|all| all.iter().any(is_partial)) {
        let why = "the list is incomplete, so the cluster is taken to serve every kind";
        status.get("apiEnablements").dropped(why);
        return Vec::new();
    }
    let mut kinds = BTreeMap::<_, (&str, Vec<&str>)>::new();
    for api in status.get("apiEnablements").items() {
        let written = api.get("groupVersion").required();
        let (group, version) = written.split_once('/').unwrap_or(("", written));
        for resource in api.get("resources").items() {
            let (kind, plural) = (resource.get("kind").required(), resource.get("name").required());
            let (_, versions) = kinds.entry((group, kind)).or_insert((plural, Vec::new()));
            if !versions.contains(&version) {
                versions.push(version);
            }
        }
    }
    let served = kinds.into_iter().map(|((group, kind), (resource, versions))| {
        json!({"group": group, "kind": kind, "resource": resource, "versions": versions})
    });
    served.collect()
}

/// Adds `times` of `more`. A sum that is too large for a quantity keeps its old value.
pub(super) fn add(sum: &mut ResourceList, more: &ResourceList, times: i64) {
    for (name, amount) in more {
        let old = sum.get(name).map_or(0, |it| it.nanos());
        let nanos = old.saturating_add(amount.nanos().saturating_mul(times.into()));
        sum.extend(Quantity::from_nanos(nanos).map(|it| (name.clone(), it)));
    }
}
