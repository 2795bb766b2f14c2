//! A workload that passes between placements keeps running: in a split, a merge or a move.

use super::live::Live;
use super::{deployment, on, target};
use crate::world::key;

const TWO: &str = "constraints: {minClusters: 2}";

/// A placement of some Deployments. The first is the one that is scaled.
fn holding(name: &str, workloads: &[&str], spec: &str) -> String {
    let all: Vec<_> =
        workloads.iter().map(|it| format!("{{kind: Deployment, name: {it}}}")).collect();
    format!(
        "WorkloadPlacement {name} | spec: {{workloads: [{}], scaleTarget: {}, {spec}}}\n",
        all.join(", "),
        all[0]
    )
}

/// The Deployments `api`, `cart` and `shop` on the clusters `a` and `b`, under these placements.
fn never_saved(placements: &str) -> Live {
    let workloads = ["api", "cart", "shop"].map(|name| deployment(name, "v1", 1)).concat();
    Live::running(&[&target("a", 16), &target("b", 16), &workloads, placements])
}

fn running(placements: &str) -> Live {
    let mut live = never_saved(placements);
    live.save_stable_revisions();
    live
}

#[test]
fn a_merged_placement_runs_on_each_cluster_until_its_wave() {
    let mut live = running(&(holding("one", &["api"], TWO) + &holding("two", &["cart"], TWO)));
    live.feed(&(holding("one", &["api", "cart"], TWO) + &deployment("cart", "bad", 1)));
    live.renamed.insert(key("two"));
    live.delete("WorkloadPlacement two");
    live.failing("one", "a", 0, false);
    live.pass(600);
    assert_eq!(
        [live.runs("two"), live.updated("one"), live.held("one")],
        ["b=1", "a", "RevisionFailed"]
    );

    live.apply(&deployment("cart", "v2", 1));
    live.converge();
    assert_eq!([live.runs("two"), live.updated("one")], ["", "a b"]);
}

#[test]
fn a_workload_that_is_split_off_or_moved_stays_with_its_placement_until_it_is_taken_over() {
    for others in [&[][..], &["shop"]] {
        let before = if others.is_empty() { String::new() } else { holding("two", others, TWO) };
        let mut live = running(&(holding("one", &["api", "cart"], TWO) + &before));
        // The edit of the first is seen a moment before that of the second.
        live.apply(&(holding("one", &["api"], TWO) + &deployment("cart", "bad", 1)));
        live.pass(2);
        assert_eq!(live.updated("one"), "");
        live.apply(&holding("two", &[others, &["cart"]].concat(), TWO));
        live.failing("two", "a", 0, false);
        live.done("one", "a");
        live.pass(600);
        live.elect();
        live.settle();
        assert_eq!([live.updated("one"), live.waits("one")], ["a", "b:WaitingForHandover"]);
        assert_eq!([live.updated("two"), live.held("two")], ["a", "RevisionFailed"]);

        live.apply(&deployment("cart", "v2", 1));
        live.converge();
        assert_eq!([live.updated("one"), live.updated("two")], ["a b", "a b"]);
    }
}

#[test]
fn a_workload_that_moves_to_another_cluster_is_replaced_before_it_stops() {
    let mut live = running(
        &(holding("one", &["api", "cart"], &on("a")) + &holding("two", &["shop"], &on("b"))),
    );
    live.apply(
        &(holding("one", &["api"], &on("a")) + &holding("two", &["shop", "cart"], &on("b"))),
    );
    live.pass(600);
    assert_eq!([live.updated("one"), live.updated("two")], ["", "b"]);
    live.done("two", "b");
    live.pass(59);
    assert_eq!(live.updated("one"), "");
    live.pass(1);
    assert_eq!(live.updated("one"), "a");
}

#[test]
fn a_workload_that_nobody_takes_is_removed_and_two_that_are_swapped_wait_for_nothing() {
    let mut live = running(&holding("one", &["api", "cart"], &on("a")));
    live.apply(&holding("one", &["api"], &on("a")));
    live.pass(5);
    assert_eq!(live.updated("one"), "a");

    let mut live =
        running(&(holding("one", &["api"], &on("a")) + &holding("two", &["cart"], &on("a"))));
    live.apply(&(holding("one", &["cart"], &on("a")) + &holding("two", &["api"], &on("a"))));
    assert_eq!([live.updated("one"), live.updated("two")], ["a", "a"]);
}

#[test]
fn a_workload_with_data_does_not_move_to_a_placement_on_another_cluster() {
    let volumes = "volumes: [{name: data, hostPath: {path: /data}}], containers: [{volumeMounts: [{name: data, mountPath: /data}], ";
    let database = deployment("db", "v1", 1).replace("containers: [{", volumes);
    // It has no stable revision, as if it had never been Ready.
    let mut live = never_saved(
        &(database
            + &holding("one", &["api", "db"], &on("a"))
            + &holding("two", &["shop"], &on("b"))),
    );
    live.apply(&(holding("one", &["api"], &on("a")) + &holding("two", &["shop", "db"], &on("b"))));
    live.pass(600);
    assert_eq!(
        [live.updated("one"), live.updated("two"), live.held("two")],
        ["", "", "DataElsewhere"]
    );

    live.apply(&holding("two", &["shop", "db"], &(on("b") + ", movement: Free")));
    live.converge();
    assert_eq!([live.updated("one"), live.updated("two")], ["a", "b"]);
}

#[test]
fn a_failed_revision_is_still_held_after_the_manifests_were_lost_during_a_split() {
    let mut live = running(&holding("one", &["api", "cart"], TWO));
    let bad = deployment("cart", "bad", 1);
    live.apply(&(holding("one", &["api"], TWO) + &holding("two", &["cart"], TWO) + &bad));
    live.failing("two", "a", 0, false);
    live.delete("Deployment cart");
    assert_eq!(live.runs("two"), "a=1");
    live.apply(&bad);
    assert_eq!([live.runs("two"), live.held("two")], ["a=1", "RevisionFailed"]);
}
