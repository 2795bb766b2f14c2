//! New revisions, wave by wave, and `suspend`.

use berth_decision::Health;

use super::live::Live;
use super::{EVEN, app, deployment, on, placement, silent, target};

const ALL: &str = "constraints: {maxClusters: All}";

fn on_four(spec: &str) -> Live {
    let fleet = ["a", "b", "c", "d"].map(|name| target(name, 8)).concat();
    Live::running(&[&fleet, &app("web", 2, &format!("{ALL}, {spec}"))])
}

#[test]
fn a_quarter_of_the_clusters_change_at_a_time() {
    let mut live = on_four("");
    live.apply(&deployment("web", "v2", 1));
    assert_eq!(live.waits("web"), "b:Rollout c:Rollout d:Rollout");
    for (next, updated) in [("a", "a"), ("b", "a b"), ("c", "a b c"), ("d", "a b c d")] {
        live.restart();
        assert_eq!(live.updated("web"), updated);
        live.done("web", next);
    }
    assert_eq!((live.writes, live.spec("web").interim.len()), (4, 0));
}

#[test]
fn the_order_is_that_of_a_label_with_numbers_as_numbers() {
    let mut live = on_four("rollout: {maxUnavailable: 2, orderBy: ring}");
    for (name, ring) in [("b", 10), ("c", 9), ("d", 1)] {
        live.feed(&target(name, 8).replace("labels: {", &format!("labels: {{ring: '{ring}', ")));
    }
    live.apply(&deployment("web", "v2", 1));
    assert_eq!(live.updated("web"), "c d");
}

#[test]
fn it_stops_at_the_first_cluster_that_does_not_become_ready() {
    let mut live = on_four("rollout: {maxUnavailable: 50%}");
    live.apply(&deployment("web", "bad", 1));
    live.starting("web", "a", 2);
    live.done("web", "b");
    live.pass(100_000);
    assert_eq!(live.updated("web"), "a b");
}

#[test]
fn a_newer_revision_goes_first_where_the_last_one_is_stuck() {
    let mut live = on_four("");
    live.apply(&deployment("web", "v2", 1));
    live.done("web", "a");
    live.starting("web", "b", 2);
    live.apply(&deployment("web", "v3", 1));
    assert_eq!(live.updated("web"), "b");
    live.converge();
    assert_eq!(live.updated("web"), "a b c d");
}

#[test]
fn going_back_repairs_a_stuck_cluster_though_another_is_unwell() {
    let mut live = on_four("");
    live.apply(&deployment("web", "bad", 1));
    live.starting("web", "a", 2);
    live.feed(&deployment("web", "v1", 1));
    live.report("web", "d", |it| (it.ready, it.health) = (1, Health::Failing));
    assert_eq!(live.updated("web"), "a b c d");
}

#[test]
fn clusters_that_are_broken_already_wait_for_no_wave() {
    let mut live = on_four("");
    live.starting("web", "c", 0);
    live.report("web", "d", |it| (it.ready, it.health) = (1, Health::Failing));
    live.apply(&deployment("web", "v2", 1));
    assert_eq!(live.updated("web"), "c d");
}

#[test]
fn scaling_reaches_the_old_revision_and_does_not_hurry_the_rollout() {
    let mut live = on_four("");
    live.apply(&(deployment("web", "v2", 1) + &placement("web", 3, ALL)));
    live.starting("web", "b", 2);
    assert_eq!([live.runs("web"), live.updated("web")], ["a=3 b=3 c=3 d=3", "a"]);
}

#[test]
fn a_silent_cluster_is_left_for_later() {
    let mut live = on_four("failover: {enabled: false}");
    live.apply(&(silent("a", 8, "Silent", "") + &deployment("web", "v2", 1)));
    live.converge();
    assert_eq!(live.updated("web"), "b c d");
    live.apply(&target("a", 8));
    assert_eq!(live.updated("web"), "a b c d");
}

#[test]
fn a_cluster_that_falls_silent_in_its_wave_stops_the_rollout_until_it_is_gone() {
    let mut live = on_four("failover: {enabled: false}");
    live.apply(&deployment("web", "v2", 1));
    live.apply(&silent("a", 8, "Silent", ""));
    live.pass(100_000);
    assert_eq!(live.updated("web"), "a");
    live.delete("SyncTarget a");
    live.converge();
    assert_eq!(live.updated("web"), "b c d");
}

#[test]
fn smaller_pods_free_room_only_once_the_larger_ones_are_gone() {
    let web = deployment("web", "v1", 2) + &placement("web", 2, "");
    let mut live = Live::running(&[&target("a", 4), &web]);
    live.apply(&(deployment("web", "v1", 1) + &app("api", 2, "")));
    live.starting("web", "a", 2);
    assert_eq!(live.runs("api"), "");
    live.done("web", "a");
    assert_eq!(live.runs("api"), "a=2");
}

#[test]
fn a_revision_that_does_not_fit_is_not_delivered() {
    let mut live = Live::running(&[&target("a", 4), &app("web", 2, "")]);
    live.apply(&deployment("web", "v2", 3));
    assert_eq!([live.runs("web"), live.updated("web")], ["a=2", ""]);
}

#[test]
fn a_suspended_placement_is_decided_and_nothing_is_delivered() {
    let mut live = Live::running(&[&target("a", 4), &target("b", 4), &app("web", 2, &on("a"))]);
    live.apply(
        &(deployment("web", "v2", 1) + &placement("web", 2, &format!("suspend: true, {EVEN}"))),
    );
    live.restart();
    assert_eq!(live.state("web"), "Scheduled a=1 b=1");
    assert_eq!([live.runs("web"), live.updated("web")], ["a=2", ""]);
    assert_eq!(live.waits("web"), "a:Suspended b:Suspended");
    live.apply(&placement("web", 2, EVEN));
    live.converge();
    assert_eq!([live.runs("web"), live.updated("web")], ["a=1 b=1", "a b"]);
}
