//! Karmada's clusters and propagation policies.

mod affinity;
mod bindings;
mod claims;
mod cluster;
mod division;
mod policy;

use berth_manifests::Catalog;

use self::affinity::Zones;
use self::claims::Claimant;
use crate::health::Dialect;
use crate::output::Output;
use crate::source::Source;

const POLICY_GROUP: &str = "policy.karmada.io";
const PROVIDER_LABEL: &str = "cluster.karmada.io/provider";
const REGION_LABEL: &str = "cluster.karmada.io/region";
const ZONE_LABEL: &str = "cluster.karmada.io/zone";

const DIALECT: Dialect = Dialect {
    effects: [
        ("NoSchedule", "NoSchedule"),
        ("NoExecute", "NoExecute"),
        ("PreferNoSchedule", "PreferNoSchedule"),
    ],
    outage_taints: ["cluster.karmada.io/not-ready", "cluster.karmada.io/unreachable"],
    ready: "Ready",
};

pub(crate) fn convert(sources: &[Source<'_>], catalog: &Catalog, output: &mut Output<'_>) {
    let clusters = || sources.iter().filter(|it| it.is("cluster.karmada.io", "Cluster"));
    let zones: Zones<'_> = clusters().map(|it| (it.name(), cluster::zones(it))).collect();
    let policies: Vec<Claimant<'_>> = sources.iter().filter_map(Claimant::read).collect();
    let claims = claims::settle(&policies, catalog);

    let mut placed = Vec::new();
    for (policy, claim) in policies.iter().zip(&claims) {
        placed.extend(policy::convert(policy.source, claim, &zones, catalog, output));
    }
    let managed = bindings::managed_resources(sources, &placed);
    let has_cluster_scoped = placed.iter().any(|id| id.namespace.is_empty());
    for source in clusters() {
        cluster::convert(source, managed.as_ref(), has_cluster_scoped, output);
    }
}

/// The label that holds one of a cluster's fields.
fn label_of(field: &str) -> &'static str {
    match field {
        "provider" => PROVIDER_LABEL,
        "region" => REGION_LABEL,
        _ => ZONE_LABEL,
    }
}
