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
fn a_workload_that_nobody_takes_is_removed() {
    let mut live = running(&holding("one", &["api", "cart"], &on("a")));
    live.apply(&holding("one", &["api"], &on("a")));
    live.pass(5);
    assert_eq!(live.updated("one"), "a");
}

/// A placement with an acknowledgement of its blocked handover.
fn acknowledged(placement: &str) -> String {
    placement.replacen(" |", ", annotations: {berth.dev/acknowledged: HandoverBlocked/1} |", 1)
}

#[test]
fn two_workloads_that_are_swapped_run_on_until_one_is_let_go() {
    let (one, two) = (holding("one", &["cart"], &on("a")), holding("two", &["api"], &on("a")));
    let mut live =
        running(&(holding("one", &["api"], &on("a")) + &holding("two", &["cart"], &on("a"))));
    live.apply(&(one.clone() + &two));
    live.pass(600);
    assert_eq!([live.updated("one"), live.updated("two")], ["", ""]);
    assert_eq!([live.held("one"), live.held("two")], ["HandoverBlocked", "HandoverBlocked"]);

    live.apply(&acknowledged(&one));
    assert_eq!([live.updated("one"), live.updated("two")], ["a", ""]);
    assert_eq!([live.held("one"), live.held("two")], ["", ""]);
    live.converge();
    assert_eq!(live.updated("two"), "a");
    live.save_stable_revisions();

    live.apply(
        &(acknowledged(&holding("one", &["api"], &on("a"))) + &holding("two", &["cart"], &on("a"))),
    );
    assert_eq!(live.held("one"), "HandoverBlocked", "the next swap is held again");
}

#[test]
fn a_chain_of_workloads_passes_from_its_far_end() {
    let mut live = running(
        &(holding("one", &["api", "cart"], &on("a")) + &holding("two", &["shop"], &on("a"))),
    );
    let after = [("one", "api"), ("two", "cart"), ("three", "shop")];
    live.apply(&after.map(|(name, workload)| holding(name, &[workload], &on("a"))).concat());
    let updated = |live: &mut Live| after.map(|(name, _)| live.updated(name) + &live.held(name));
    assert_eq!(updated(&mut live), ["", "", "a"]);
    live.done("three", "a");
    assert_eq!(updated(&mut live), ["", "a", "a"]);
    live.done("two", "a");
    assert_eq!(updated(&mut live), ["a", "a", "a"]);
}

#[test]
fn a_workload_waits_for_a_placement_that_has_misspelt_it_whoever_leads() {
    let mut live = never_saved(&holding("one", &["api", "cart"], &on("a")));
    live.feed(&(holding("one", &["api"], &on("a")) + &holding("two", &["carts"], &on("a"))));
    // No leader has seen the edit of a placement that was never Ready.
    live.elect();
    live.settle();
    live.pass(600);
    assert_eq!([live.updated("one"), live.held("one")], ["", "HandoverBlocked"]);
    assert!(live.planner.has_successor(&key("one")));

    live.apply(&holding("two", &["cart"], &on("a")));
    assert_eq!([live.updated("one"), live.held("one")], ["", ""]);
    live.done("two", "a");
    assert_eq!(live.updated("one"), "a");
}

#[test]
fn a_placement_whose_workload_was_deleted_does_not_hold_up_one_with_a_like_name() {
    let carts = deployment("carts", "v1", 1) + &holding("two", &["carts"], &on("a"));
    let mut live = running(&(holding("one", &["api", "cart"], &on("a")) + &carts));
    live.delete("Deployment carts");
    live.apply(&holding("one", &["api"], &on("a")));
    live.pass(6);
    assert_eq!([live.updated("one"), live.held("one")], ["a", ""]);
    assert_eq!(live.runs("two"), "a=1");
}

#[test]
fn a_placement_keeps_a_workload_that_it_runs_though_an_older_one_claims_it() {
    let mut live =
        running(&(holding("one", &["api"], &on("a")) + &holding("two", &["cart"], &on("a"))));
    let revision = |live: &Live| live.spec("one").deliveries()[0].revision.clone();
    let before = revision(&live);
    live.apply(&holding("one", &["api", "cart"], &on("a")));
    assert_eq!(revision(&live), before);
    assert!(live.state("one").starts_with("Invalid") && !live.state("two").starts_with("Invalid"));
    live.elect();
    live.settle();
    assert_eq!(revision(&live), before);

    live.renamed.insert(key("two"));
    live.delete("WorkloadPlacement two");
    assert_eq!([live.updated("one"), live.runs("two")], ["a", "a=1"]);
}

fn database() -> String {
    let volumes = "volumes: [{name: data, hostPath: {path: /data}}], containers: [{volumeMounts: [{name: data, mountPath: /data}], ";
    deployment("db", "v1", 1).replace("containers: [{", volumes)
}

#[test]
fn a_workload_with_data_that_is_split_off_says_that_it_is_not_where_it_was_asked_to_be() {
    let mut live = running(&(database() + &holding("one", &["api", "db"], &on("a"))));
    live.apply(&(holding("one", &["api"], &on("a")) + &holding("two", &["db"], &on("b"))));
    live.converge();
    assert_eq!([live.runs("two"), live.held("two")], ["a=1", "Pinned"]);
}

#[test]
fn a_workload_whose_data_was_left_on_another_cluster_does_not_start_empty_in_a_running_placement() {
    let kept = "volumes: [{workspace: root, namespace: default, object: {group: apps, kind: Deployment, name: db}}], ";
    let mut live = running(&(database() + &holding("two", &["shop"], &on("b"))));
    live.apply(&target("a", 16).replace("status: {", &format!("status: {{{kept}")));
    live.apply(&holding("two", &["shop", "db"], &on("b")));
    assert_eq!([live.updated("two"), live.held("two")], ["", "DataElsewhere"]);

    live.apply(&target("a", 16));
    assert_eq!([live.updated("two"), live.held("two")], ["b", ""]);
}

#[test]
fn a_workload_with_data_does_not_move_to_a_placement_on_another_cluster() {
    // It has no stable revision, as if it had never been Ready.
    let mut live = never_saved(
        &(database()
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

#[test]
fn a_workload_that_a_rename_leaves_out_runs_until_it_is_selected_deleted_or_let_go() {
    for ending in ["selected", "deleted", "let go"] {
        let mut live = running(&holding("one", &["api", "cart"], &on("a")));
        live.feed(&holding("two", &["api"], &on("a")));
        live.renamed.insert(key("one"));
        live.delete("WorkloadPlacement one");
        live.converge();
        live.elect();
        live.pass(600);
        assert_eq!([live.runs("one"), live.held("one")], ["a=1", "HandoverBlocked"]);

        match ending {
            "selected" => live.apply(&holding("three", &["cart"], &on("a"))),
            "deleted" => live.delete("Deployment cart"),
            _ => live.planner.acknowledge_deleted(&key("one"), "HandoverBlocked/1"),
        }
        live.pass(5);
        live.converge();
        assert_eq!([live.runs("one"), live.runs("two")], ["", "a=1"], "{ending}");
    }
}
