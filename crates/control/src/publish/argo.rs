//! The copy for Argo CD's cluster decision generator.

use berth_placement_api::{PlacementRef, PublishedCluster, PublishedDecision};
use serde_json::{Value, json};

use super::{Destination, PublishedTarget};

pub(super) fn render(destination: &Destination, uid: &str, listed: &[PublishedTarget]) -> Value {
    let entry = |it: &PublishedTarget| {
        let mut entry = PublishedCluster::default();
        entry.cluster_name = it.target.name.to_string();
        entry.workspace = it.target.workspace.to_string();
        entry.replicas = it.replicas.to_string();
        entry.leaving = it.is_leaving.to_string();
        entry
    };
    let mut copy = PublishedDecision::default();
    copy.spec.placement_ref = Some(PlacementRef::from(&destination.placement));
    let mut copy = json!(copy);
    copy["metadata"] = destination.metadata(0, uid);
    // The type would leave out a status that is empty, and the list must always be there.
    copy["status"] = json!({"decisions": listed.iter().map(entry).collect::<Vec<_>>()});
    copy
}
