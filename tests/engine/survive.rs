//! What the loss of a cluster strands.

use crate::world::{at, key, loaded};

#[test]
fn a_suspended_placement_is_stranded_and_moves_nothing() {
    let mut planner = loaded(
        "SyncTarget a\n SyncTarget b
         WorkloadPlacement paused | spec: {suspend: true}
         PlacementDecision paused | spec: {clusters: [{clusterName: a, replicas: 1}]}
         WorkloadPlacement web | spec: {replicas: 2}
         PlacementDecision web | spec: {clusters: [{clusterName: a, replicas: 2}]}",
    );
    let losses = planner.survive(at(0), None);
    let losses: Vec<_> = losses.map(|it| (it.stranded, it.moved_replicas)).collect();
    assert_eq!(losses, [(vec![key("paused")], 2), (vec![], 0)]);
}
