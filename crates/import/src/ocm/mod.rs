//! Open Cluster Management's clusters, cluster sets and placements.

mod cluster;
mod placement;
mod predicates;
mod sets;

use self::sets::Sets;
use crate::health::Dialect;
use crate::metadata::label_word;
use crate::output::Output;
use crate::source::Source;

const GROUP: &str = "cluster.open-cluster-management.io";

const DIALECT: Dialect = Dialect {
    effects: [
        ("NoSelect", "NoExecute"),
        ("NoSelectIfNew", "NoSchedule"),
        ("PreferNoSelect", "PreferNoSchedule"),
    ],
    outage_taints: [
        "cluster.open-cluster-management.io/unavailable",
        "cluster.open-cluster-management.io/unreachable",
    ],
    ready: "ManagedClusterConditionAvailable",
};

pub(crate) fn convert(sources: &[Source<'_>], output: &mut Output<'_>) {
    let sets = Sets::read(sources);
    for source in sources {
        if source.is(GROUP, "ManagedCluster") {
            cluster::convert(source, output);
        } else if source.is(GROUP, "Placement") {
            placement::convert(source, &sets, output);
        }
    }
}

/// The label that holds a cluster claim.
fn claim_label(name: &str) -> String {
    format!("claim.open-cluster-management.io/{}", label_word(name))
}
