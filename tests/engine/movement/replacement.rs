//! Replicas that a reachable cluster does not run: unready ones, and the extra pods of a rolling update.

use berth_decision::{Health, Running};

use super::live::Live;
use super::{EVEN, acknowledged, app, deployment, on, placement, target};
use crate::world::key;

fn on_three(replicas: u32, spec: &str) -> Live {
    let fleet = ["a", "b", "c"].map(|name| target(name, 8)).concat();
    Live::running(&[&fleet, &app("web", replicas, spec)])
}

#[test]
fn replicas_that_stay_unready_are_replaced_new_before_old() {
    let mut live = on_three(2, "");
    live.failing("web", "a", 0, true);
    live.pass(200);
    // A crash loop is Ready for a moment at each restart.
    live.done("web", "a");
    live.pass(2);
    live.failing("web", "a", 0, true);
    live.pass(97);
    assert_eq!(live.runs("web"), "a=2");
    live.pass(1);
    assert_eq!([live.state("web"), live.runs("web")], ["Scheduled b=2", "a=2 b=2"]);
    live.done("web", "b");
    assert_eq!((&*live.runs("web"), &live.spec("web").replacement), ("b=2", &None));
}

#[test]
fn a_divided_placement_replaces_only_the_unready_replicas() {
    let mut live = on_three(9, &format!("{EVEN}, failover: {{unhealthySeconds: 10}}"));
    live.failing("web", "a", 1, true);
    live.pass(10);
    assert_eq!([live.state("web"), live.runs("web")], ["Scheduled a=1 b=4 c=4", "a=3 b=4 c=4"]);
}

#[test]
fn it_stops_and_says_so_when_the_replacement_fails_too() {
    let mut live = on_three(2, "");
    live.failing("web", "a", 0, true);
    live.pass(300);
    live.failing("web", "b", 0, false);
    live.elect();
    live.settle();
    for _ in 0..10 {
        live.pass(300);
        assert_eq!([live.runs("web"), live.held("web")], ["a=2 b=2", "ReplacementFailed"]);
    }
    live.apply(&acknowledged(&placement("web", 2, &on("b, c")), "ReplacementFailed"));
    assert_eq!([live.state("web"), live.held("web")], ["Scheduled c=2", ""]);
}

#[test]
fn nothing_moves_that_never_ran_or_may_not_move_or_has_nowhere_to_go() {
    let nowhere = on("a");
    for (spec, was_ready) in [
        ("", false),
        ("movement: Pinned", true),
        ("failover: {enabled: false}", true),
        ("constraints: {maxClusters: All}", true),
        (&nowhere, true),
    ] {
        let mut live = on_three(2, spec);
        live.failing("web", "a", 0, was_ready);
        live.pass(100_000);
        assert_eq!(live.writes, 0, "{spec}");
    }
}

#[test]
fn the_surge_of_a_rolling_update_is_reserved_until_it_is_done() {
    let mut live = Live::running(&[&target("a", 4), &app("web", 3, "")]);
    live.apply(&deployment("web", "v2", 1));
    live.apply(&app("api", 1, ""));
    live.starting("web", "a", 3);
    assert_eq!(live.waits("api"), "a:WaitingForRoom");
    live.done("web", "a");
    assert_eq!(live.runs("api"), "a=1");
}

fn surge_pod_pending(running: &mut Running) {
    (running.present, running.unschedulable, running.health) =
        (running.given + 1, 1, Health::Failing);
}

#[test]
fn a_share_with_no_room_to_surge_says_what_is_missing_and_moves_once_it_can() {
    let mut live = Live::running(&[&target("a", 3), &app("web", 3, "")]);
    live.apply(&deployment("web", "v2", 1));
    live.report("web", "a", surge_pod_pending);
    assert_eq!([live.state("web"), live.held("web")], ["Scheduled a=3", "NoSurgeCapacity"]);
    let message = live.planner.held_back(&key("web")).remove(0).message;
    assert!(message.contains("lacks cpu 1 ") && message.ends_with("--replicas 2"), "{message}");

    live.apply(&target("b", 3));
    live.pass(30);
    assert_eq!([live.runs("web"), live.held("web")], ["a=3 b=3", ""]);
    live.done("web", "b");
    assert_eq!(live.runs("web"), "b=3");
}

#[test]
fn a_reserved_surge_that_waits_for_an_old_pod_to_stop_moves_nothing() {
    let mut live = Live::running(&[&target("a", 4), &app("web", 3, "")]);
    live.apply(&deployment("web", "v2", 1));
    live.apply(&(app("api", 1, &on("a")) + &target("b", 3)));
    live.report("web", "a", surge_pod_pending);
    live.pass(119);
    assert_eq!([live.state("web"), live.held("web")], ["Scheduled a=3", ""]);
    live.pass(1);
    assert_eq!(live.state("web"), "Scheduled b=3");
}

#[test]
fn scaling_down_is_not_advised_where_it_would_stop_everything_or_free_nothing() {
    let autoscaler = "HorizontalPodAutoscaler web | spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 3}\n";
    let everything = "WorkloadPlacement web | spec: {workloadSelector: {}}\n";
    for (cpu, beside) in
        [(1, String::new()), (3, autoscaler.to_owned()), (2, deployment("api", "v1", 1))]
    {
        let mut live =
            Live::running(&[&target("a", cpu), &deployment("web", "v1", 1), &beside, everything]);
        live.apply(&deployment("web", "v2", 1));
        live.report("web", "a", surge_pod_pending);
        let message = live.planner.held_back(&key("web")).remove(0).message;
        assert!(message.contains("maxUnavailable") && !message.contains("scale"), "{message}");
    }
}
