//! A placement that is renamed restarts nothing.

use berth_decision::{Health, Observed};
use berth_placement_api::{TargetKey, WorkspacePath};

use super::live::Live;
use super::{EVEN, app, deployment, on, placement, target, target_with};
use crate::world::key;

fn renamed(replicas: u32, spec: &str) -> String {
    placement("web", replicas, spec).replace("WorkloadPlacement web", "WorkloadPlacement www")
}

fn rename(live: &mut Live, new: &str) {
    live.apply(new);
    live.renamed.insert(key("web"));
    live.delete("WorkloadPlacement web");
}

#[test]
fn the_new_name_takes_over_a_full_and_cordoned_cluster_whoever_leads() {
    for restarts in [false, true] {
        let mut live = Live::running(&[&target("b", 2), &app("web", 2, "")]);
        live.apply(&(target("a", 10) + &target_with("b", 2, "", "unschedulable: true")));
        rename(&mut live, &renamed(2, ""));
        if restarts {
            live.elect();
            live.settle();
            live.done("web", "b");
        }
        assert_eq!([live.runs("web"), live.runs("www")], ["b=2", "b=2"]);
        assert_eq!(live.waits("web"), "b:WaitingForReplacement");
        assert!(live.planner.has_successor(&key("web")));

        live.done("www", "b");
        assert_eq!([live.runs("web"), live.runs("www")], ["", "b=2"]);
        live.converge();
        assert_eq!(live.stored.keys().collect::<Vec<_>>(), [&key("www")]);
        live.restart();
    }
}

#[test]
fn what_the_new_name_does_not_keep_stays_until_its_replacement_is_ready() {
    let mut live = Live::running(&[&target("a", 4), &target("b", 4), &app("web", 4, EVEN)]);
    live.apply(&target("c", 4));
    rename(&mut live, &renamed(4, &format!("{EVEN}, {}", on("b, c"))));
    live.done("www", "b");
    live.starting("www", "c", 0);
    assert_eq!([live.runs("web"), live.runs("www")], ["a=2", "b=2 c=2"]);
    live.done("www", "c");
    assert_eq!(live.runs("web"), "");
}

#[test]
fn a_successor_that_cannot_run_keeps_the_old_replicas_and_orphans_them_if_it_is_deleted() {
    let mut live = Live::running(&[&target("a", 4), &app("web", 2, "")]);
    rename(&mut live, &renamed(2, "priorityClassName: missing"));
    assert_eq!([live.runs("web"), live.runs("www")], ["a=2", ""]);
    live.delete("WorkloadPlacement www");
    assert!(!live.planner.orphan_if_abandoned(&key("web")));
    live.pass(5);
    assert_eq!(live.runs("web"), "a=2");
    assert!(live.planner.orphan_if_abandoned(&key("web")));
}

#[test]
fn a_new_name_that_misspells_the_workload_removes_nothing_until_that_is_acknowledged() {
    let named = "workloads: [{kind: Deployment, name: web}]";
    let slips = [
        "workloads: [{kind: Deployment, name: wbe}]",
        "workloads: [{kind: Deploymnet, name: web}]",
        "workloadSelector: {matchLabels: {app: wbe}}",
        "workloadSelector: {matchLabels: {ap: web}}",
    ];
    for slip in slips {
        let labelled = deployment("web", "v1", 1).replace("web |", "web, labels: {app: web} |");
        let mut live = Live::running(&[&target("a", 4), &labelled, &placement("web", 2, "")]);
        rename(&mut live, &renamed(2, "").replace(named, slip));
        live.pass(600);
        assert_eq!([live.runs("web"), live.held("web")], ["a=2", "HandoverBlocked"], "{slip}");

        live.planner.acknowledge_deleted(&key("web"), "HandoverBlocked/1");
        live.settle();
        assert_eq!([live.runs("web"), live.held("web")], ["", ""]);
    }
}

#[test]
fn an_invalid_placement_of_something_else_delays_no_removal() {
    let mut live = Live::running(&[&target("a", 4), &app("web", 2, "")]);
    rename(&mut live, &placement("search", 2, ""));
    assert_eq!(live.runs("web"), "");
}

#[test]
fn a_job_that_has_ended_stays_under_the_new_name_and_does_not_run_again() {
    let job = "Job web | spec: {template: {spec: {containers: [{name: main, image: v1}]}}}\n";
    let of_job = |text: String| text.replace("Deployment", "Job");
    let mut live = Live::running(&[&target("a", 4), job, &of_job(placement("web", 1, ""))]);
    live.report("web", "a", |it| it.health = Health::Completed);
    rename(&mut live, &of_job(renamed(1, "")));
    assert_eq!([live.runs("web"), live.runs("www")], ["a=1", "a=1"]);
    live.report("www", "a", |it| it.health = Health::Completed);
    assert_eq!([live.runs("web"), live.waits("www")], ["", "a:Retained"]);
    assert_eq!(live.state("www"), "Completed");
    live.restart();
    live.pass(24 * 3600 + 1);
    assert_eq!(live.runs("www"), "");
}

#[test]
fn of_two_placements_made_in_one_second_the_one_that_runs_keeps_the_workload() {
    let stamped = |text: String, name: &str| {
        let metadata = format!(
            "WorkloadPlacement {name}, uid: {name}, creationTimestamp: '2025-01-01T00:00:00Z'"
        );
        text.replace("WorkloadPlacement web", &metadata)
    };
    let mut live = Live::running(&[&target("a", 4), &stamped(app("web", 2, ""), "web")]);
    live.apply(&stamped(placement("web", 2, ""), "first"));
    live.restart();
    assert_eq!([live.runs("web"), live.runs("first")], ["a=2", ""]);
}

const TWO: &str = "constraints: {minClusters: 2}";

fn on_a_and_b() -> Live {
    Live::running(&[&target("a", 8), &target("b", 8), &app("web", 2, TWO)])
}

#[test]
fn a_failed_revision_stays_on_its_cluster_under_the_new_name_whoever_leads() {
    for restarts in [false, true] {
        let mut live = on_a_and_b();
        live.apply(&deployment("web", "bad", 1));
        live.failing("web", "a", 0, false);
        rename(&mut live, &renamed(2, TWO));
        if restarts {
            live.elect();
            live.settle();
        }
        assert_eq!([live.runs("www"), live.held("www")], ["a=2", "RevisionFailed"]);
        live.failing("www", "a", 0, false);
        live.pass(600);
        assert_eq!([live.runs("web"), live.runs("www")], ["b=2", "a=2"]);
        assert_eq!(live.waits("www"), "b:Rollout");

        live.apply(&deployment("web", "v3", 1));
        live.converge();
        assert_eq!([live.runs("web"), live.updated("www"), live.held("www")], ["", "a b", ""]);
        live.restart();
    }
}

#[test]
fn a_revision_that_comes_with_the_new_name_is_rolled_out_in_waves() {
    let mut live = on_a_and_b();
    live.feed(&(deployment("web", "v2", 1) + &renamed(2, TWO)));
    live.renamed.insert(key("web"));
    live.delete("WorkloadPlacement web");
    assert_eq!([live.runs("web"), live.runs("www")], ["a=2 b=2", "a=2"]);
    live.done("www", "a");
    live.pass(59);
    assert_eq!([live.runs("web"), live.runs("www"), live.held("www")], ["b=2", "a=2", "Soaking"]);
    live.pass(1);
    assert_eq!(live.updated("www"), "a b");
}

#[test]
fn a_revision_that_the_old_name_never_delivered_is_tried_under_the_new_one() {
    let mut live = on_a_and_b();
    let delivered = live.spec("web").deliveries()[0].revision.clone();
    live.apply(&deployment("web", "v2", 1));
    live.report("web", "a", |it| it.revision = delivered.into());
    rename(&mut live, &renamed(2, TWO));
    assert_eq!([live.updated("www"), live.held("www")], ["a", ""]);
}

#[test]
fn old_replicas_outlast_the_soak_of_a_new_name_and_revision_on_another_cluster() {
    let mut live = Live::running(&[&target("a", 4), &target("b", 4), &app("web", 2, &on("a"))]);
    live.feed(&(deployment("web", "v2", 1) + &renamed(2, &on("b"))));
    live.renamed.insert(key("web"));
    live.delete("WorkloadPlacement web");
    live.done("www", "b");
    live.pass(59);
    assert_eq!([live.runs("web"), live.runs("www")], ["a=2", "b=2"]);
    live.pass(1);
    assert_eq!(live.runs("web"), "");
}

#[test]
fn the_old_name_leaves_a_cluster_that_is_drained_by_force_while_the_revision_is_held() {
    let mut live = on_a_and_b();
    live.apply(&(target("c", 8) + &deployment("web", "v2", 1)));
    rename(&mut live, &renamed(2, TWO));
    live.starting("www", "a", 0);
    let forced = "annotations: {berth.dev/force-drain: 'true'}";
    live.apply(&target_with("b", 8, "", "draining: true"));
    assert_eq!(live.runs("web"), "b=2");
    live.apply(&target_with("b", 8, forced, "draining: true"));
    assert_eq!(live.runs("web"), "");
}

#[test]
fn a_second_rename_during_a_failed_rollout_spreads_nothing() {
    let mut live = on_a_and_b();
    live.apply(&deployment("web", "bad", 1));
    live.failing("web", "a", 0, false);
    rename(&mut live, &renamed(2, TWO));
    live.failing("www", "a", 0, false);
    live.apply(&renamed(2, TWO).replace("www", "again"));
    live.renamed.insert(key("www"));
    live.delete("WorkloadPlacement www");
    live.failing("again", "a", 0, false);
    live.pass(600);
    assert_eq!([live.runs("web"), live.runs("www"), live.runs("again")], ["b=2", "", "a=2"]);
    assert_eq!(live.held("again"), "RevisionFailed");
}

#[test]
fn the_old_name_runs_on_while_the_manifests_are_lost_whoever_leads() {
    let mut live = on_a_and_b();
    live.apply(&deployment("web", "bad", 1));
    rename(&mut live, &renamed(2, TWO));
    live.delete("Deployment web");
    assert_eq!(live.runs("web"), "a=2 b=2");
    live.elect();
    live.settle();
    assert_eq!(live.runs("web"), "a=2 b=2");
    live.delete("WorkloadPlacement www");
    assert_eq!(live.runs("web"), "");
}

#[test]
fn a_cluster_that_the_new_name_has_yet_to_reach_does_not_pass_for_a_new_one() {
    let mut live = on_a_and_b();
    live.save_stable_revisions();
    live.apply(&deployment("web", "v2", 1));
    rename(&mut live, &renamed(2, TWO));
    live.done("www", "a");
    live.inherit_stable_revision("web", "www");
    assert_eq!([live.runs("www"), live.updated("www")], ["a=2 b=2", "a"]);
    // Its allocation is written a moment after its decision.
    let b = TargetKey::new(&WorkspacePath::root(), "b");
    live.planner.observe(&key("www"), &b, Observed::Absent);
    live.settle();
    assert_eq!([live.updated("www"), live.held("www")], ["a", "Soaking"]);
}
