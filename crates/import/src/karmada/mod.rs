//! Karmada's clusters and propagation policies.

mod affinity;
mod bindings;
mod claims;
mod cluster;
mod companions;
mod division;
mod policy;
mod settings;

use berth_manifests::Catalog;

use self::affinity::Zones;
use self::claims::Claimant;
use self::policy::Policy;
use crate::health::Dialect;
use crate::output::Output;
use crate::source::Source;

const POLICY_GROUP: &str = "policy.karmada.io";
const PROVIDER_LABEL: &str = "cluster.karmada.io/provider";
const REGION_LABEL: &str = "cluster.karmada.io/region";
const ZONE_LABEL: &str = "cluster.karmada.io/zone";

const UNCHANGED: &str = "the manifests would go out unchanged: write spec.overrides";
const UNSCALED: &str = "its workload would not be scaled";
/// The kinds that change what runs or where, each with the effect of leaving it out.
const NOT_IMPORTED: [(&str, &str, &str); 6] = [
    (POLICY_GROUP, "OverridePolicy", UNCHANGED),
    (POLICY_GROUP, "ClusterOverridePolicy", UNCHANGED),
    (POLICY_GROUP, "FederatedResourceQuota", "its limits would not hold: write a PlacementQuota"),
    (POLICY_GROUP, "ClusterTaintPolicy", "clusters would not get its taints"),
    ("autoscaling.karmada.io", "FederatedHPA", UNSCALED),
    ("autoscaling.karmada.io", "CronFederatedHPA", UNSCALED),
];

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
    let propagated = claims.iter().flat_map(|claim| claim.objects.iter().copied()).collect();
    for (policy, claim) in policies.iter().zip(&claims) {
        policy.source.require_known_spec();
        let policy = Policy::read(policy.source, &zones, catalog, &propagated, output);
        placed.extend(policy.convert(claim, output));
    }
    for source in sources {
        if let Some((.., effect)) = NOT_IMPORTED.iter().find(|it| source.is(it.0, it.1)) {
            source.root().unfaithful(format!("berth does not import this kind, so {effect}"));
        }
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
