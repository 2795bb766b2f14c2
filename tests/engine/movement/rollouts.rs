//! New revisions, wave by wave, and `suspend`.

use berth_decision::Health;

use super::live::Live;
use super::{EVEN, app, deployment, on, placement, silent, target};

pub(super) const ALL: &str = "constraints: {maxClusters: All}";

pub(super) fn on_four(spec: &str) -> Live {
    let fleet = ["a", "b", "c", "d"].map(|name| target(name, 8)).concat();
    Live::running(&[&fleet, &app("web", 2, &format!("{ALL}, {spec}"))])
}

#[test]
fn one_cluster_soaks_and_then_a_quarter_change_at_a_time() {
    let fleet = ["a", "b", "c", "d", "e", "f", "g", "h"].map(|name| target(name, 8)).concat();
    let mut live = Live::running(&[&fleet, &app("web", 2, ALL)]);
    live.apply(&deployment("web", "v2", 1));
    live.restart();
    live.done("web", "a");
    live.pass(59);
    assert_eq!([live.updated("web"), live.held("web")], ["a", "Soaking"]);
    live.pass(1);
    for (wave, updated) in
        [(["b", "c"], "a b c"), (["d", "e"], "a b c d e"), (["f", "g"], "a b c d e f g")]
    {
        live.restart();
        assert_eq!([live.updated("web"), live.held("web")], [updated, ""]);
        wave.iter().for_each(|it| live.done("web", it));
    }
    live.done("web", "h");
    assert_eq!((live.spec("web").interim.len(), &live.spec("web").rollout), (0, &None));
}

#[test]
fn the_order_is_that_of_a_label_with_numbers_as_numbers() {
    let mut live = on_four("rollout: {maxUnavailable: 2, orderBy: ring, soakSeconds: 0}");
    for (name, ring) in [("b", 10), ("c", 9), ("d", 1)] {
        live.feed(&target(name, 8).replace("labels: {", &format!("labels: {{ring: '{ring}', ")));
    }
    live.apply(&deployment("web", "v2", 1));
    assert_eq!(live.updated("web"), "d");
    live.done("web", "d");
    assert_eq!(live.updated("web"), "b c d");
}

#[test]
fn a_cluster_without_room_for_a_revision_holds_back_only_those_that_are_ordered_after_it() {
    for (order, updated) in [("", "b"), (", orderBy: ring", "")] {
        let ring = |name, cpu, ring| {
            target(name, cpu).replace("labels: {", &format!("labels: {{ring: '{ring}', "))
        };
        let fleet = [ring("a", 5, 1), ring("b", 8, 2)].concat();
        let spec = format!("{ALL}, rollout: {{soakSeconds: 0{order}}}");
        let mut live = Live::running(&[&fleet, &app("web", 2, &spec)]);
        // The old replicas of `other` still take the room that the new revision needs on a.
        live.apply(&app("other", 3, &on("a")));
        live.done("other", "a");
        live.apply(&app("other", 1, &on("a")));
        live.apply(&deployment("web", "v2", 2));
        assert_eq!(live.updated("web"), updated);
    }
}

#[test]
fn it_stops_at_the_first_cluster_that_does_not_become_ready() {
    let mut live = on_four("rollout: {maxUnavailable: 50%, soakSeconds: 0}");
    live.apply(&deployment("web", "bad", 1));
    live.done("web", "a");
    live.starting("web", "b", 2);
    live.done("web", "c");
    live.pass(100_000);
    assert_eq!(live.updated("web"), "a b c");
}

#[test]
fn a_newer_revision_goes_first_where_the_last_one_is_stuck() {
    let mut live = on_four("rollout: {soakSeconds: 0}");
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
    assert_eq!(live.updated("web"), "a c d");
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
