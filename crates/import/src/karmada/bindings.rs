//! What Karmada has placed on each cluster, so that a plan does not count it twice.

use std::collections::{BTreeMap, HashSet};

use berth_placement_api::names::PODS;
use berth_placement_api::{ManifestId, Quantity, ResourceList};

use super::cluster::add;
use crate::source::Source;

/// By the name of the cluster.
pub(super) type Managed<'a> = BTreeMap<&'a str, ResourceList>;

/// What the replicas of the `placed` objects request, if there is any `ResourceBinding`.
pub(super) fn managed_resources<'a>(
    sources: &'a [Source<'a>],
    placed: &[&ManifestId],
) -> Option<Managed<'a>> {
    let placed: HashSet<[&str; 3]> =
        placed.iter().map(|id| [&*id.kind, &*id.namespace, &*id.name]).collect();
    let mut managed = None;
    for source in sources.iter().filter(|it| it.is("work.karmada.io", "ResourceBinding")) {
        let (managed, spec) = (managed.get_or_insert_with(Managed::new), source.root().get("spec"));
        source.root().take();
        source.root().changed(
            "only the requests of its replicas are kept, as room that the plan may use again",
        );
        let resource = spec.get("resource");
        let id =
            ["kind", "namespace", "name"].map(|it| resource.get(it).text().unwrap_or_default());
        if !placed.contains(&id) {
            continue;
        }
        let mut replica = spec.get("replicaRequirements").get("resourceRequest").resources();
        replica.insert(PODS.to_owned(), Quantity::from_units(1));
        for share in spec.get("clusters").items() {
            if let Some(replicas @ 1..) = share.get("replicas").number() {
                add(managed.entry(share.get("name").required()).or_default(), &replica, replicas);
            }
        }
    }
    managed
}
