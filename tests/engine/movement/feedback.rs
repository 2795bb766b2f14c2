//! Reports and timers that change where a placement should be.

use berth_decision::{Health, Running};

use super::live::Live;
use super::{EVEN, app, on, silent, target};
use crate::world::at;

fn one_pending(running: &mut Running) {
    (running.ready, running.unschedulable) = (running.given - 1, 1);
    running.health = Health::Progressing;
}

#[test]
fn replicas_that_find_no_node_are_placed_elsewhere_for_a_while() {
    let mut live = Live::running(&[&target("a", 8), &target("b", 8), &app("web", 6, EVEN)]);
    live.report("web", "a", one_pending);
    assert_eq!(live.wake_at, Some(at(120)));
    live.pass(119);
    assert_eq!(live.runs("web"), "a=3 b=3");
    live.pass(1);
    assert_eq!((&*live.runs("web"), live.writes), ("a=2 b=4", 1));
    live.converge();
    live.restart();
    assert_eq!(live.wake_at, Some(at(720)));
    live.pass(600);
    live.converge();
    assert_eq!((&*live.runs("web"), live.spec("web").clusters[0].room_limit), ("a=3 b=3", None));
}

#[test]
fn a_replica_that_finds_a_node_in_time_sets_no_limit() {
    let mut live = Live::running(&[&target("a", 8), &target("b", 8), &app("web", 6, EVEN)]);
    live.report("web", "a", one_pending);
    live.pass(100);
    live.done("web", "a");
    assert_eq!(live.wake_at, None);
    live.report("web", "a", one_pending);
    live.pass(100);
    assert_eq!(live.writes, 0);
}

fn fallen_back(failover: &str) -> Live {
    let tiers = "tiers: [{selector: {matchLabels: {name: a}}}, {selector: {}}]";
    let web = app("web", 2, &format!("{tiers}, failover: {{{failover}}}"));
    let mut live = Live::running(&[&silent("a", 4, "Silent", ""), &target("b", 4), &web]);
    live.apply(&target("a", 4));
    live
}

#[test]
fn a_placement_fails_back_only_if_it_asks_to() {
    for (failover, expected) in [("failbackAfterSeconds: 60", "a=2 b=2"), ("", "b=2")] {
        let mut live = fallen_back(failover);
        live.pass(59);
        assert_eq!(live.runs("web"), "b=2");
        live.pass(1);
        assert_eq!(live.runs("web"), expected);
    }
}

#[test]
fn the_wait_for_failback_starts_again_when_the_room_was_taken() {
    let mut live = fallen_back("failbackAfterSeconds: 60");
    live.pass(30);
    live.apply(&app("other", 4, &on("a")));
    live.pass(10);
    live.delete("WorkloadPlacement other");
    assert_eq!(live.wake_at, Some(at(100)));
    live.pass(60);
    live.converge();
    assert_eq!(live.runs("web"), "a=2");
}
